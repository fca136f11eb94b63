"""Any table survives reading and writing. The other side is always another library."""

import csv
import gzip
import io
import re
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook
from pyarrow import parquet

from mmfair.tables.reading import read_table
from mmfair.tables.writing import check_room_for_scores, write_scores

SEEDED = settings(max_examples=60, derandomize=True, deadline=None, database=None)
AWKWARD = [
    "",
    " a ",
    "=1+1",
    "007",
    '"',
    "a\r\nb",
    "\r",
    "<r>&</r>",
    "_x000D_",
    "NA",
    "1e5",
    ";,\t|",
]
ANY = st.characters(codec="utf-8", exclude_characters="\0")
FIT = st.characters(codec="utf-8", min_codepoint=32, exclude_characters="\ufffe\uffff")
HEADER = ["id", "a", "b"]


def tables(cells):
    rows = st.lists(st.tuples(cells, cells), min_size=1, max_size=5)
    return rows.map(lambda rows: [[f"p{k}", *row] for k, row in enumerate(rows)])


def words(characters):
    return st.sampled_from(AWKWARD) | st.text(characters, max_size=8)


def copied(source, target):
    table = read_table(source, HEADER)
    check_room_for_scores(target, table)
    write_scores(target, table, np.zeros(len(table)), "id")
    return target


def as_csv(folder, rows, delimiter=","):
    with open(folder / "in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([HEADER, *rows])
    return folder / "in.csv"


def from_csv(path, delimiter=","):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = io.StringIO(data.decode(), newline="")
    return [row[:3] for row in csv.reader(lines, delimiter=delimiter)][1:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@SEEDED
@given(tables(words(ANY)), st.sampled_from(",;\t|"), st.sampled_from(["out.txt", "out.txt.gz"]))
def test_text_keeps_every_cell(folder, rows, delimiter, name):
    assert from_csv(copied(as_csv(folder, rows, delimiter), folder / name), delimiter) == rows


@SEEDED
@given(
    tables(words(FIT) | st.floats().map(repr) | st.integers().map(str)),
    st.sampled_from(["xlsx", "parquet"]),
)
@example([["p0", "<r>&</r>", "_x000D_"], ["p1", "a\r\nb", " a "]], "xlsx")
def test_text_comes_back_from_a_typed_file_as_the_same_words_and_numbers(folder, rows, kind):
    typed = copied(as_csv(folder, rows), folder / f"out.{kind}")
    table = read_table(typed, HEADER)
    write_scores(folder / "back.csv", table, np.zeros(len(table)))
    for row, back in zip(rows, from_csv(folder / "back.csv"), strict=True):
        for cell, read in zip(row, back, strict=True):
            if read != cell:
                assert re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", cell)
                assert float(read) == float(cell)
                assert not cell.lstrip("-").isdecimal() or int(cell) == float(read)


DAYS = st.dates(date(1901, 1, 1))
COLUMNS = st.sampled_from(
    [
        st.integers(-(10**14), 10**14),
        st.floats(-1e300, 1e300),
        st.booleans(),
        st.text(FIT, min_size=1, max_size=8),
        DAYS.map(lambda day: datetime(day.year, day.month, day.day, 3, 4, 5)),
    ]
)


@SEEDED
@given(COLUMNS.flatmap(lambda cells: tables(cells | st.none())))
def test_typed_cells_keep_their_values_through_parquet_and_workbooks(folder, rows):
    given = pa.table(list(map(pa.array, zip(*rows, strict=True))), HEADER)
    parquet.write_table(given, folder / "in.parquet")
    again = parquet.read_table(copied(folder / "in.parquet", folder / "out.parquet"))
    assert again.select(HEADER).equals(given)
    book = copied(folder / "in.parquet", folder / "out.xlsx")
    write_scores(folder / "again.xlsx", read_table(book, HEADER), np.zeros(len(rows)))
    for path in book, folder / "again.xlsx":
        assert [list(row[:3]) for row in load_workbook(path).active.values][1:] == rows
