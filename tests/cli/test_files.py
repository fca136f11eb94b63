"""Workbooks, Parquet and survey tools' exports give the clean file's result, or name the cause."""

import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from openpyxl import load_workbook
from pyarrow import parquet

import mmfair as mf
from mmfair.tables.reading import read_table


@pytest.fixture
def same(run, case):
    """Check that a people file gives the clean one's audit."""
    clean = run(f"audit people.csv {case}", 1)

    def same(name):
        assert run(f"audit {name} {case}", 1) == clean.replace("people.csv", name)

    return same


def edited(people, edit):
    people.to_excel("p.xlsx", index=False)
    book = load_workbook("p.xlsx")
    edit(book.active)
    book.save("p.xlsx")
    return "p.xlsx"


def rewritten(name, *changes, rename=str):
    with ZipFile(name) as old:
        parts = {part: old.read(part).decode() for part in old.namelist()}
    with ZipFile(name, "w") as new:
        for part, xml in parts.items():
            for pattern, replacement in changes:
                xml = re.sub(pattern, replacement, xml)
            new.writestr(rename(part), xml)
    return name


def test_a_formula_with_no_value_is_refused_only_where_it_is_needed(run, case, people, same):
    same(edited(people, lambda sheet: sheet.cell(5, 4, "=1+1")))
    assert "such as in cell D5" in run(f"repair p.xlsx {case} --out f.csv")
    edited(people, lambda sheet: sheet.cell(62, 5, "=AVERAGE(E2:E61)"))
    assert "such as cell E62, were skipped" in run(f"audit p.xlsx {case}", 1)
    edited(people, lambda sheet: [sheet.cell(row, 2, '=IF(1,"f","m")') for row in (5, 9)])
    printed = run(f"audit p.xlsx {case}", 2)
    assert 'cell B5, column "sex": the formula has no stored value' in printed


@pytest.mark.parametrize("calculated", [True, False])
def test_a_formulas_value_is_read_unless_it_is_a_placeholder(run, case, people, same, calculated):
    with xlsxwriter.Workbook("p.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([people.columns, *people.to_numpy()]):
            sheet.write_row(row, 0, cells)
            if row:
                sheet.write_formula(row, 1, f'="{cells[1]}"', None, cells[1] if calculated else 0)
    if calculated:
        same("p.xlsx")
    else:
        assert "cell B2" in run(f"audit p.xlsx {case}", 2)


def test_merged_cells_hold_for_every_row_that_they_cover(people, same):
    people.sort_values("sex").set_index(["sex", "id"]).to_excel("p.xlsx")
    assert len(load_workbook("p.xlsx").active.merged_cells.ranges) == 2
    table = read_table(Path("p.xlsx"), ["id", "sex"])
    assert table.text("sex").tolist() == ["f"] * 30 + ["m"] * 30


def test_empty_rows_are_skipped_and_a_stray_cell_far_below_is_named(run, case, people, same):
    same(edited(people, lambda sheet: (sheet.insert_rows(9, 3), sheet.merge_cells("B10:B11"))))
    edited(people, lambda sheet: sheet.cell(100_000, 2, "x"))
    assert 'row 100000, column "id": a blank cell' in run(f"audit p.xlsx {case}", 2)


def test_a_hidden_copy_is_passed_over(run, case, people):
    with pd.ExcelWriter("p.xlsx", engine="openpyxl") as book:
        people.assign(score=0.5).to_excel(book, sheet_name="old", index=False)
        people.to_excel(book, sheet_name="new", index=False)
        book.book.active, book.sheets["old"].sheet_state = 1, "hidden"
    clean = run(f"audit people.csv {case}", 1).replace("people.csv", "p.xlsx")
    note = 'Warning: p.xlsx: only the sheet "new" was read, though "old" has its columns too. '
    assert run(f"audit p.xlsx {case}", 1) == note + clean


def test_strict_open_xml_is_read(people, same):
    people.to_excel("p.xlsx", index=False)
    usual, strict = "http://schemas.openxmlformats.org", "http://purl.oclc.org/ooxml"
    parts = "spreadsheetml", "officeDocument"
    same(rewritten("p.xlsx", *((f"{usual}/{part}/2006", f"{strict}/{part}") for part in parts)))


def test_errors_and_long_numbers_are_read_as_they_are_stored(people):
    edited(people, lambda sheet: (sheet.cell(2, 4, "#N/A"), sheet.cell(3, 4, 987654)))
    rewritten("p.xlsx", ("<v>987654</v>", "<v>12345678901234567</v>"))
    notes = read_table(Path("p.xlsx"), ["id"]).text("note")
    assert notes.tolist()[:3] == ["#N/A", "12345678901234567", "NA"]


def test_parquet_is_read_whatever_its_types(people, same):
    people.astype({"sex": "category", "score": "float32"}).set_index("id").to_parquet("p.parquet")
    same("p.parquet")


def test_a_very_long_cell_is_read(people, same):
    people.assign(note=["x" * 140_000] + [""] * 59).to_csv("p.csv", index=False)
    same("p.csv")


def test_letter_case_makes_no_new_group_and_no_new_rater(run, case, people, ratings):
    ratings.assign(rater=["ann", "bo"] * 400).to_csv("ratings.csv", index=False)
    clean = run(f"audit people.csv {case}", 1)
    people.loc[[1, 3], "sex"] = "M"
    people.to_csv("people.csv", index=False)
    ratings.assign(rater=["ANN", "bo"] + ["ann", "bo"] * 399).to_csv("ratings.csv", index=False)
    printed = run(f"audit people.csv {case}", 1)
    notes = [
        'Warning: people.csv, column "sex": "M", "m" differ only in letter case, '
        'and are read as "m". ',
        'The raters "ANN" are read as "ann". ',
    ]
    assert all(note in printed for note in notes)
    assert printed.replace(notes[0], "").replace(notes[1], "") == clean


def test_a_rule_knows_its_groups_in_any_letter_case(run, case, people):
    run(f"repair people.csv {case} --out f.csv --save rule.json")
    people.assign(sex=people["sex"].str.upper()).to_csv("upper.csv", index=False)
    for name in "people", "upper":
        assert "Warning" not in run(f"apply rule.json {name}.csv --out {name}-fair.csv")
    usual, upper = (pd.read_csv(f"{name}-fair.csv")["fair_score"] for name in ("people", "upper"))
    assert upper.equals(usual)


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet"])
def test_dates_are_cut_into_ranges(run, case, people, name):
    dated = people.assign(born=pd.date_range("2000-01-01", periods=60))
    {"p.csv": dated.to_csv, "p.xlsx": dated.to_excel, "p.parquet": dated.to_parquet}[name](name)
    run(f"repair {name} {case} --groups born --out f.csv --save rule.json")
    assert "born<=2000-01-15 ~ born>2000-02-14" in mf.load("rule.json").prices_
    dated[:1].to_csv("one.csv")
    assert "Warning" not in run("apply rule.json one.csv --out g.csv")


def test_times_with_zones_and_durations_are_cut_too(run, case, people):
    times = pd.date_range("2000-01-01 10:30", periods=60, tz="Europe/Paris")
    iso = [time.isoformat() for time in times]
    people.assign(a=times, b=times - times[0], c=iso).to_parquet("p.parquet")
    for name in "abc":
        assert "Made 21 comparison sets" in run(f"audit p.parquet {case} --groups {name}", 1)


def test_unusual_cells_survive(run, case, people):
    cells = {
        "code": ["1.1", "1.10"],
        "long": pa.array([Decimal(10**19 + 1), Decimal(10**19 + 2)]),
        "end": pa.array([datetime(9999, 12, 31), None]),
        "month": pa.array(pd.period_range("2020-01", periods=2, freq="M").array),
        "note": ["a", '{"ImportId":"7"}'],
    }
    table = pa.table({"sex": ["f", "m"], "score": [0.1, 0.2], **cells})
    parquet.write_table(table, "new.parquet", use_deprecated_int96_timestamps=True)
    run(f"repair people.csv {case} --out f.csv --save rule.json")
    run("apply rule.json new.parquet --out new.xlsx")
    run("apply rule.json new.parquet --out new.csv")
    pd.read_csv("new.csv", dtype=str).drop(columns="fair_score").to_csv("text.csv", index=False)
    run("apply rule.json text.csv --out text.xlsx")
    for name, end in ("new.xlsx", datetime(9999, 12, 31)), ("text.xlsx", "9999-12-31"):
        assert [row[2:7] for row in load_workbook(name).active.values][1:] == [
            ("1.1", str(10**19 + 1), end, "2020-01", "a"),
            ("1.10", str(10**19 + 2), None, "2020-02", '{"ImportId":"7"}'),
        ]
    endless = pa.array([3_000_000, 0], pa.date32())
    parquet.write_table(table.select([0, 1]).append_column("end", endless), "new.parquet")
    run("apply rule.json new.parquet --out new.csv")
    assert "10183-09-21" in Path("new.csv").read_text()


@pytest.fixture
def triplets():
    """Whole numbers as ids, and simulated answers of which the first is blank."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(101, 141), "x": rng.normal(size=40).round(2)})
    people.assign(owner=rng.random(40) < 0.5).to_csv("people.csv", index=False)
    asked = mf.datasets.simulate_triplets([[1.0]], people[["x"]], 90, random_state=0) + 101
    table = pd.DataFrame(asked, columns=["anchor", "left", "right"])
    return table.assign(chosen=["", *asked[1:, 1]], rater="a")


def qualtrics(table):
    extra = [
        ["Person", "A", "B", "Who is closer?", "You"],
        [f'{{"ImportId":"QID{k}"}}' for k in range(5)],
    ]
    return pd.concat([pd.DataFrame(extra, columns=table.columns), table])


TURK = {
    "anchor": "Input.anchor",
    "left": "Input.left",
    "chosen": "Answer.pick",
    "rater": "WorkerId",
}
EXPORTS = {
    "float ids": (lambda table: table.assign(chosen=pd.to_numeric(table["chosen"])), ""),
    "Qualtrics": (qualtrics, ""),
    "MTurk": (
        lambda table: table.rename(columns=TURK).assign(left="decoy"),
        " ".join(f"--column {ours}={theirs}" for ours, theirs in TURK.items()),
    ),
}
LEARN = "learn-metric people.csv --id id --features x,owner --rank 1 --out m.json --triplets"


@pytest.mark.parametrize(
    ("tool", "name"), [*((tool, "t.csv") for tool in EXPORTS), ("Qualtrics", "t.xlsx")]
)
def test_a_survey_tools_export_gives_the_clean_metric(run, triplets, tool, name):
    triplets.to_csv("clean.csv", index=False)
    clean, (export, flags) = run(f"{LEARN} clean.csv"), EXPORTS[tool]
    table = export(triplets)
    (table.to_csv if name == "t.csv" else table.to_excel)(name, index=False)
    assert run(f"{LEARN} {name} {flags}") == clean.replace("clean.csv", name)
    assert mf.load("m.json").categories_ == {"owner": ["False", "True"]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give --column OURS=THEIRS"),
        ("--column rater=Worker", 'no column "Worker"'),
        ("--column WorkerId=rater", "OURS is one of"),
        ("--column left=a --column left=b", "given twice"),
    ],
)
def test_a_wrong_column_name_is_named(run, triplets, flags, message):
    triplets.rename(columns=TURK).to_csv("t.csv", index=False)
    assert message in run(f"{LEARN} t.csv {flags}", 2)


def test_ratings_under_other_names_are_read(run, case, ratings):
    clean = run(f"audit people.csv {case}", 1)
    ratings.rename(columns={"distance": "Q1"}).to_csv("ratings.csv", index=False)
    assert run(f"audit people.csv {case} --column distance=Q1", 1) == clean


def test_a_date_is_a_feature_in_every_command(run, triplets):
    people = pd.read_csv("people.csv").assign(born=pd.date_range("2000-01-01", periods=40))
    people.to_csv("people.csv", index=False)
    triplets.to_csv("t.csv", index=False)
    run(f"{LEARN} t.csv --features born")
    assert "born" not in mf.load("m.json").categories_
    ask = "ask triplets people.csv --id id --show born --budget 3 --metric m.json --out s.csv"
    assert "Wrote 3 questions" in run(ask)


@pytest.mark.parametrize("form", ["{} - as I see it", '[{{"rating": {}}}]'])
def test_ratings_with_labels_or_in_json_give_the_clean_audit(run, case, ratings, form):
    steps = (1 + 10 * ratings["distance"]).round().astype("Int64").mask(ratings.index == 0)
    ratings.assign(distance=steps).to_csv("ratings.csv", index=False)
    command = f"audit people.csv {case} --rating-scale 1 5 --max-distance 0.4"
    clean = run(command, 1)
    worded = [form.format(step) for step in steps[1:]]
    ratings.assign(distance=["", *worded]).to_csv("ratings.csv", index=False)
    assert run(command, 1) == clean


def test_a_column_for_each_question_is_not_blamed_on_names(run, case):
    Path("ratings.csv").write_text("Who,Compare 001 with 002.,Compare 003 with 004.\nann,0.1,0.2\n")
    printed = run(f"audit people.csv {case}", 2)
    assert 'a column for each question, such as "Compare 001 with 002."' in printed
    assert "Each row must be one answer" in printed
    assert "--column" not in printed
    Path("ratings.csv").write_text("Who,Q1,Q2\nann,0.1,0.2\n")
    assert "Each row must be one answer" in run(f"audit people.csv {case}", 2)


def test_triplets_with_a_column_for_each_question_are_named_too(run, triplets):
    Path("t.csv").write_text("Is 101 nearer 102 or 103?,Is 104 nearer 105 or 106?\n102,106\n")
    assert "a column for each question" in run(f"{LEARN} t.csv", 2)


def moved(old, new):
    return lambda part: part.replace(old, new), [(re.escape(old), new)]


LAYOUTS = {
    "at the root": moved("xl/", ""),
    "in another folder": moved("xl/", "a/b/"),
    "workbook2": moved("workbook.xml", "workbook2.xml"),
    "styles2": moved("styles.xml", "styles2.xml"),
    "capitals": (str.upper, []),
    "backslashes": (lambda part: part.replace("/", "\\"), [("worksheets/", r"worksheets\\")]),
    "no namespace": (str, [(' xmlns="[^"]*/main"', "")]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_workbooks_parts_may_have_any_names(layout):
    with xlsxwriter.Workbook("p.xlsx") as book:
        book.add_worksheet().write("A1", "Read me")
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", 7, 12], book.add_format({"num_format": "000"}))
    rename, changes = LAYOUTS[layout]
    table = read_table(Path(rewritten("p.xlsx", *changes, rename=rename)), ["id"])
    assert table.ids("id").tolist() == ["007", "012"]


@pytest.mark.parametrize("cells", [["A1", "K1000000"], ["XFD1000000"]])
def test_a_nearly_empty_sheet_is_measured_from_its_first_cell(cells):
    with xlsxwriter.Workbook("p.xlsx") as book:
        book.add_worksheet().write_column("A1", ["id", 1])
        notes = book.add_worksheet("notes")
        for cell in cells:
            notes.write(cell, "x")
    with pytest.raises(mf.InputError, match=f'"notes" reaches to {cells[-1]}.* 10,000,000 cells'):
        read_table(Path("p.xlsx"), ["id"])


def test_a_far_format_and_a_well_filled_sheet_are_within_the_limit(people, same, monkeypatch):
    monkeypatch.setattr("mmfair.tables.workbooks.MOST_SPARSE_CELLS", 100)
    same(edited(people, lambda sheet: setattr(sheet["ZZ5000"], "number_format", "0.0")))


def test_a_sheet_whose_cells_have_no_addresses_is_limited_too():
    with xlsxwriter.Workbook("p.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", range(101))
        sheet.write("A1000000", 1)
    with pytest.raises(mf.InputError, match="limit of 100,000,000 cells"):
        read_table(Path(rewritten("p.xlsx", (r'<c r="\w+"', "<c"))), ["id"])
