"""The one place that reads tables: from a file to its header and cells."""

import csv
import gzip
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from mmfair.cli.printing import BadInput, warn
from mmfair.cli.table import Style, Table, header_key

Row = Sequence[Any]

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # rows


def read_table(path: Path, wanted: Sequence[str], encoding: str) -> Table:
    """Read CSV, .gz or .xlsx. The header is the first row that names the most ``wanted`` columns.

    That one rule finds the delimiter, skips a title, and picks the sheet of a workbook.
    """
    if path.suffix.lower() == ".xlsx":
        rows, style = _workbook_rows(path, wanted), Style(encoding=encoding)
    else:
        rows, style = _text_rows(path, wanted, encoding)
    top = _find_header(rows[:_HEADER_WITHIN], wanted)[1]
    header = [_text(cell) for cell in rows[top]] if rows else []
    body = {
        number: row
        for number, row in enumerate(rows[top + 1 :], start=top + 2)
        if any(_text(cell).strip() for cell in row)
    }
    for number, row in body.items():
        if any(_text(cell).strip() for cell in row[len(header) :]):
            raise BadInput(
                f"{path}, row {number}: there are more cells than the {len(header)} of the header "
                f"in row {top + 1}. Name every column, and quote any cell that holds "
                f'"{style.delimiter}".'
            )
    if not body:
        raise BadInput(f"{path} has no rows of data. It needs a header row with rows below it.")
    cells = pd.DataFrame(list(body.values()), index=list(body), dtype=object)
    cells = cells.reindex(columns=range(len(header))).astype(object)
    values = cells.where(cells.notna(), "")
    texts = values.map(_text).astype(object) if path.suffix.lower() == ".xlsx" else values
    return Table(path, header, texts, values, style)


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        short = repr(cell).removesuffix(".0")
        # A workbook's 1.234 is a number for certain, so it must not look like one in the thousands.
        return short + "0" if short[-4:-3] == "." and abs(cell) >= 1 else short
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return "" if cell is None else str(cell)


def _find_header(rows: Sequence[Row], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How well the best row fits as a header, and its position."""
    keys = {header_key(name) for name in wanted}
    names = [{header_key(_text(cell)) for cell in row} - {""} for row in rows]
    fits = [(len(keys & found), len(found)) for found in names] or [(0, 0)]
    best = max(fits)
    return best, next(
        row for row, fit in enumerate(fits) if fit == best or fit[0] == best[0] == len(keys)
    )


def _text_rows(path: Path, wanted: Sequence[str], encoding: str) -> tuple[list[Row], Style]:
    data = path.read_bytes()
    if path.suffix.lower() == ".gz":
        try:
            data = gzip.decompress(data)
        except Exception as error:  # gzip and zlib share no base class
            raise BadInput(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    remedy = (
        f'{path} is not {encoding} text. Save it as "CSV UTF-8" or .xlsx, or name its encoding, '
        "such as --encoding cp1252 or --encoding utf-16."
    )
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise BadInput(remedy) from None
    if "\0" in text:
        raise BadInput(f"{remedy} If it is, delete the NUL characters in it.")
    marked, text = text.startswith("\ufeff"), text.removeprefix("\ufeff")
    lines = io.StringIO(text, newline="")

    def split(delimiter: str, strict: bool) -> Iterator[list[str]]:
        lines.seek(0)
        return csv.reader(lines, delimiter=delimiter, strict=strict)

    def fit(delimiter: str) -> tuple[int, int]:
        with suppress(csv.Error):
            return _find_header(list(islice(split(delimiter, False), _HEADER_WITHIN)), wanted)[0]
        return 0, 0

    delimiter = max(_DELIMITERS, key=fit)
    rows: list[Row] = []
    try:
        for row in split(delimiter, True):
            rows.append(tuple(map(sys.intern, row)))  # most cells repeat, so this saves memory
    except csv.Error as error:
        raise BadInput(
            f"{path}, row {len(rows) + 1}: a quotation mark is unclosed or out of place ({error}). "
            "Fix that cell."
        ) from None
    return rows, Style(delimiter, "\r\n" if "\r\n" in text else "\n", encoding, marked)


def _workbook_rows(path: Path, wanted: Sequence[str]) -> list[Row]:
    from openpyxl import load_workbook

    sheets: dict[str, list[Row]] = {}
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and drawings, not cells
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record the wrong size
                sheets[sheet.title] = [[_shown(cell) for cell in row] for row in sheet.rows]
    except Exception as error:  # a damaged workbook can fail in the zip, XML or cell layer
        raise BadInput(f"{path} is not a readable workbook ({error}). Save it again.") from None
    fits = {
        name: _find_header(rows[:_HEADER_WITHIN], wanted)[0][0] for name, rows in sheets.items()
    }
    first, *others = (name for name, fit in fits.items() if fit == max(fits.values()))
    if others and fits[first]:
        warn(
            f'{path}: only the sheet "{first}" was read, though "{others[0]}" has its columns too.'
        )
    return sheets[first]


def _shown(cell: Any) -> object:
    """A cell's value, with the zeros that a format such as 000 puts in front."""
    if type(cell.value) is int and len(cell.number_format) > 1 and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
