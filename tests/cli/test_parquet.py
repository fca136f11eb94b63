"""Parquet as databases and clusters write it gives the clean file's result."""

import json
import struct
import subprocess
import sys
from decimal import Decimal
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from mmfair import InputError
from mmfair.tables.reading import read_table
from mmfair.tables.writing import write_scores

ID_TYPES = {"float": (float, pa.float64()), "decimal": (Decimal, pa.decimal128(38, 10))}


@pytest.mark.parametrize("kind", ID_TYPES)
def test_whole_numbers_of_any_type_are_the_same_ids(run, case, people, ratings, kind):
    def lengthened(table, *names):
        return table.assign(**{name: "12345678" + table[name] for name in names})

    def typed(ids):
        number, arrow_type = ID_TYPES[kind]
        return pa.array(map(number, ids), arrow_type)

    people, ratings = lengthened(people, "id"), lengthened(ratings, "left", "right")
    people.to_csv("people.csv", index=False)
    ratings.to_csv("ratings.csv", index=False)
    clean = run(f"audit people.csv {case}", 1).replace("people.csv", "p.parquet")
    parquet.write_table(pa.table(people).set_column(0, "id", typed(people["id"])), "p.parquet")
    assert run(f"audit p.parquet {case}", 1) == clean
    run(f"repair p.parquet {case} --out f.csv")
    assert pd.read_csv("f.csv", dtype=str)["id"].tolist() == people["id"].tolist()

    # A sheet may hold 1.2345678001e+10, or 12345678001.0000000000.
    stored = {side: typed(ratings[side]).cast(pa.string()) for side in ("left", "right")}
    ratings.assign(**stored).to_csv("ratings.csv", index=False)
    assert run(f"audit p.parquet {case}", 1) == clean


def test_a_number_that_is_not_exactly_whole_keeps_its_spelling():
    cells = {"a": [0.5, 1e22, np.inf], "b": [Decimal("1.50"), Decimal("0.00"), None]}
    parquet.write_table(pa.table(cells), "p.parquet")
    table = read_table(Path("p.parquet"), [])
    assert table.text("a").tolist() == ["0.5", "1e+22", "inf"]
    assert table.text("b").tolist() == ["1.50", "0", ""]


def mark_as_interval(path, name):
    """Arrow cannot write Parquet's INTERVAL, so add that type to the column in the footer."""
    data, converted_type = path.read_bytes(), b"\x25\x2a"  # Thrift for field 6, with the value 21
    (footer,) = struct.unpack("<I", data[-8:-4])
    body = data[:-8].replace(name, name + converted_type, 1)
    path.write_bytes(body + struct.pack("<I", footer + len(converted_type)) + b"PAR1")


def test_intervals_and_bytes_are_written_as_text():
    waits = pa.array([struct.pack("<3I", 1, 2, 3500), None], pa.binary(12))
    table = pa.table({"wait": waits, "raw": [b"a\0b", b"c"]})
    parquet.write_table(table, "p.parquet", store_schema=False)
    mark_as_interval(Path("p.parquet"), b"wait")
    write_scores(Path("f.csv"), read_table(Path("p.parquet"), []), np.zeros(2))
    assert Path("f.csv").read_text().split()[1:] == [r"P1M2DT3.5S,a\x00b,0.0", ",c,0.0"]


def test_pandas_intervals_and_periods_are_text_in_a_fresh_process():
    cells = {"band": pd.interval_range(0, 1), "month": pd.PeriodIndex(["2020-01"], freq="M")}
    pd.DataFrame(cells).to_parquet("p.parquet")
    script = (
        "from pathlib import Path; from mmfair.tables.reading import read_table;"
        "table = read_table(Path('p.parquet'), []);"
        "print(*table.text('band'), *table.text('month'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(0, 1] 2020-01\n"


def in_parts(table, folder):
    """As Spark leaves them, with an empty part and its own records beside them."""
    Path(folder).mkdir()
    for k, rows in enumerate([table[:0], table[:25], table[25:]]):
        rows.to_parquet(f"{folder}/part-{k}.parquet", index=False)
    for name in "_SUCCESS", ".part-0.parquet.crc":
        Path(folder, name).write_text("no table")


@pytest.mark.parametrize("name", ["p.parquet", "export"])
def test_a_folder_of_parts_is_one_table(run, case, people, ratings, name):
    clean = run(f"audit people.csv {case} --json a.json", 1)
    in_parts(people, name)
    in_parts(ratings, "ratings.parquet")
    printed = run(f"audit {name} {case.replace('.csv', '.parquet')} --json a.json", 1)
    assert printed == clean.replace("people.csv", name).replace("ratings.csv", "ratings.parquet")
    inputs = json.loads(Path("a.json").read_text())["inputs"]
    digest = sha256(Path(name, "part-1.parquet").read_bytes()).hexdigest()
    assert len(inputs) == 6
    assert {"name": "part-1.parquet", "sha256": digest} in inputs


def test_apply_reads_a_folder_and_nothing_is_written_into_it(run, case, people):
    in_parts(people, "p")
    assert "overwrite an input" in run(f"repair p {case} --out p/part-1.parquet", 2)
    assert "a part of the input p" in run(f"repair p {case} --out p/fair.parquet", 2)
    run(f"repair people.csv {case} --out f.csv --save rule.json")
    run("apply rule.json p --out g.csv")
    assert pd.read_csv("g.csv", dtype=str)["id"].tolist() == people["id"].tolist()


def test_the_names_of_subfolders_are_columns():
    pd.DataFrame(
        {"id": [1, 2, 3], "zip": ["007", "08", None], "town": ["a b", "c/d", "e"]}
    ).to_parquet("p", partition_cols=["zip", "town"])
    table = read_table(Path("p"), [])
    assert table.text("zip").tolist() == ["007", "08", ""]
    assert table.text("town").tolist() == ["a b", "c/d", "e"]


def test_a_folder_that_is_not_one_table_is_refused():
    Path("p").mkdir()
    with pytest.raises(InputError, match="p is a folder with no Parquet files"):
        read_table(Path("p"), [])
    for name, ids in ("a", [1]), ("b", ["x"]):
        parquet.write_table(pa.table({"id": ids}), f"p/{name}.parquet")
    with pytest.raises(InputError, match=r"not parts of one table.*\bid\b"):
        read_table(Path("p"), [])
    Path("p/c.csv").write_text("id\n2\n")
    with pytest.raises(InputError, match=r"c\.csv is not a readable Parquet file"):
        read_table(Path("p"), [])


REPEATED = pa.array(["x" * 1000] * 1000)  # a megabyte, which a file stores in a few kilobytes


@pytest.mark.parametrize(
    "notes",
    [REPEATED, REPEATED.dictionary_encode(), pa.ListArray.from_arrays(range(1001), REPEATED)],
    ids=["text", "category", "list"],
)
def test_the_limit_is_on_the_size_in_memory_of_all_the_parts(monkeypatch, notes):
    monkeypatch.setattr("mmfair.core.limits.MOST_BYTES", 1_500_000)
    Path("p").mkdir()
    parquet.write_table(pa.table({"note": notes}), "p/a.parquet")
    assert len(read_table(Path("p"), [])) == 1000
    parquet.write_table(pa.table({"note": notes}), "p/b.parquet")
    with pytest.raises(InputError, match="expands to more than the limit"):
        read_table(Path("p"), [])
