"""Outputs keep their input's cells, are written whole, and never replace an input."""

import csv
import gzip
import os
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import load_workbook

from mmfair.cli.printing import BadInput
from mmfair.cli.reading import read_table
from mmfair.cli.writing import whole, write_scores


def rows_of(path, **options):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


def test_every_cell_is_written_back_unchanged(run, case, people):
    odd = ["", " a ", "=1+1", 'say "hi", twice', "two\nlines", "cr\rhere", "1.50", "TRUE", "é"]
    people.loc[: len(odd) - 1, "note"] = odd
    people.to_csv("people.csv", index=False, quoting=csv.QUOTE_ALL, lineterminator="\n")
    run(f"repair people.csv {case} --out fair.csv")
    written = rows_of("fair.csv")
    assert [row[:-1] for row in written] == rows_of("people.csv")
    assert written[0][-1] == "fair_score"


def test_a_european_file_comes_back_european(run, case, people):
    run(f"repair people.csv {case} --out plain.csv")
    options = {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "encoding": "utf-8-sig"}
    people.to_csv("people.csv", index=False, **options)
    run(f"repair people.csv {case} --out fair.csv.gz")
    plain = Path("plain.csv").read_text()
    expected = "\ufeff" + plain.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    assert gzip.decompress(Path("fair.csv.gz").read_bytes()).decode() == expected


@pytest.mark.parametrize("name", ["f.csv", "f.tsv", "f.csv.gz", "f.xlsx"])
def test_scores_are_read_back_to_the_last_bit(people, name):
    scores = (people["score"] / 3 + 0.1).to_numpy() ** 7
    write_scores(Path(name), read_table(Path("people.csv"), ["id"], "utf-8"), scores)
    assert read_table(Path(name), ["id"], "utf-8").numbers("fair_score").tolist() == list(scores)


def test_a_workbook_keeps_its_numbers_and_its_text(run, case, people):
    people.assign(day=pd.Timestamp("2024-02-01")).to_excel("people.xlsx", index=False)
    run(f"repair people.xlsx {case} --out fair.xlsx")
    before, after = (list(load_workbook(f).active.values) for f in ("people.xlsx", "fair.xlsx"))
    assert [row[:-1] for row in after] == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_overwritten_under_any_name(run, case, link):
    before = Path("people.csv").read_bytes()
    link("people.csv", "alias.csv")
    os.mkdir("sub")
    for out in ("people.csv", "sub/../people.csv", "alias.csv", "ratings.csv"):
        assert "would overwrite an input" in run(f"repair people.csv {case} --out {out}", 2)
    assert Path("people.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ("--out f.csv --save f.csv", "would overwrite the file for --out"),
        ("--out f.csv --report nowhere/r.html", "--report nowhere/r.html: the folder is missing"),
        ("--out f.csv --report r.pdf", ".html"),
        ("--out .", "is a directory"),
    ],
)
def test_outputs_are_checked_before_anything_is_read(run, case, outputs, message):
    printed = run(f"repair people.csv {case} {outputs}", 2)
    assert message in printed
    assert "Read 60" not in printed


def test_a_failed_write_leaves_the_old_file_and_nothing_else(folder):
    def fill_the_disk():
        with whole(Path("f.csv")) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    Path("f.csv").write_text("old")
    with pytest.raises(BadInput, match="could not be written: No space left"):
        fill_the_disk()
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_scores_are_not_added_twice(run, case):
    run(f"repair people.csv {case} --out fair.csv")
    assert 'already has a column "fair_score"' in run(f"repair fair.csv {case} --out again.csv", 2)


def test_a_sheet_holds_no_formula_and_keeps_codes(run):
    Path("p.csv").write_text("id,=g\n007,=1+1\n=2+2,-1\n@x,<b>x</b>\n")
    ask = "ask triplets p.csv --id id --show =g --budget 9 --seed 0 --out"
    assert "Use --out with .xlsx" in run(f"{ask} sheet.csv")
    cells = {cell for row in rows_of("sheet.csv") for cell in row}
    assert {"007", "'=1+1", "'=2+2", "'@x", "-1", "<b>x</b>"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)

    assert "Warning" not in run(f"{ask} sheet.xlsx")
    filled = [cell for row in load_workbook("sheet.xlsx").active for cell in row if cell.value]
    assert {"007", "=1+1", "=2+2"} <= {cell.value for cell in filled}
    assert {cell.data_type for cell in filled} == {"s"}
