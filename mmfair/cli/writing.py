"""The one place that writes files: whole or not at all, and never over an input."""

import csv
import gzip
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

import mmfair as mf
from mmfair.auditing.review import Review
from mmfair.cli.numbers import MARKS, parse
from mmfair.cli.printing import BadInput, say
from mmfair.cli.table import Style, Table
from mmfair.core.checks import Vector
from mmfair.core.files import replacing
from mmfair.search.finding import Findings

FAIR_SCORE = "fair_score"


def check_outputs(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """Refuse now, by flag, any path that could not or must not be written after the slow work."""
    taken = dict.fromkeys(inputs, "an input")
    for flag, path in outputs.items():
        for other, role in taken.items():
            linked = path.exists() and other.exists() and path.samefile(other)
            if linked or path.resolve() == other.resolve():
                raise BadInput(f"{flag} {path} would overwrite {role}. Choose another name.")
        folder = path.resolve().parent
        if path.exists() and not path.is_file():
            raise BadInput(f"{flag} {path} is not an ordinary file. Give a file name.")
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise BadInput(f"{flag} {path}: the folder is missing or read-only. Choose another.")
        taken[path] = f"the file for {flag}"


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of ``path`` only once it is complete."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise BadInput(f"{path} could not be written: {error.strerror or error}.") from None


def check_room_for_scores(table: Table) -> None:
    if FAIR_SCORE in table:
        raise BadInput(f'{table.path} already has a column "{FAIR_SCORE}". Rename or delete it.')


def write_scores(path: Path, table: Table, scores: Vector) -> None:
    """The input's rows and cells as they were, and one new column."""
    cells = table.values.itertuples(index=False, name=None)
    rows = (
        (*row, score if score == score else "")
        for row, score in zip(cells, scores.tolist(), strict=True)
    )
    _write(path, chain([[*table.header, FAIR_SCORE]], rows), table.style, table.decimal)


def write_sheet(path: Path, sheet: pd.DataFrame, like: Table | None = None) -> None:
    """A new table, to be opened in a spreadsheet. No cell of it is taken for a formula."""
    cells = sheet.astype(object).where(sheet.notna(), "").to_numpy().tolist()
    rows = [list(sheet.columns), *cells]
    if not is_workbook(path):
        rows = [[_defused(cell) for cell in row] for row in rows]
    style = like.style if like else Style()
    # Without the mark, Excel reads UTF-8 as the local code page.
    if style.encoding == "utf-8" and not all(str(cell).isascii() for cell in chain(*rows)):
        style = replace(style, byte_order_mark=True)
    _write(path, rows, style, like.decimal if like else ".")


def write_model(path: Path, model: mf.MultifairRepair | mf.TripletMetric) -> None:
    with whole(path) as draft:
        mf.save(model, draft)


def write_page(
    path: Path,
    review: Review,
    title: str,
    notes: list[str],
    search: Findings | None = None,
) -> None:
    from mmfair.report.page import render  # loads matplotlib

    with whole(path) as draft:
        draft.write_text(render(review, title, notes, search), "utf-8", "replace")
    say(f"Wrote {path}. Open it in a browser.")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _defused(cell: object) -> object:
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    return cell if any(pd.notna(parse([cell], mark)[0]) for mark in MARKS) else f"'{cell}"


def _write(path: Path, rows: Iterable[Sequence[object]], style: Style, decimal: str) -> None:
    with whole(path) as draft:
        if is_workbook(path):
            _write_workbook(draft, rows)
            return
        lines: list[str] = []
        delimiter = "\t" if ".tsv" in path.suffixes else style.delimiter
        # The writer ends lines with CRLF, which also makes it quote a cell that holds either.
        csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter).writerows(
            [repr(cell).replace(".", decimal) if type(cell) is float else cell for cell in row]
            for row in rows
        )
        text = "".join(line.removesuffix("\r\n") + style.newline for line in lines)
        data = ("\ufeff" * style.byte_order_mark + text).encode(style.encoding)
        draft.write_bytes(gzip.compress(data, 6, mtime=0) if path.suffix.lower() == ".gz" else data)


def _write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook()
    sheet = book.active
    sheet.freeze_panes = "A2"
    for number, row in enumerate(rows, start=1):
        for column, value in enumerate(row, start=1):
            try:
                # Given a float, openpyxl keeps 16 digits, and some need 17 to come back exactly.
                cell = sheet.cell(number, column, repr(value) if type(value) is float else value)
            except IllegalCharacterError:
                raise BadInput(
                    f'{path.name} cannot hold the control character in "{value}". Write a .csv.'
                ) from None
            if type(value) is float:
                cell.data_type = "n"
            elif value == "":
                cell.value = None
            elif isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"
            if number == 1:
                sheet.column_dimensions[cell.column_letter].width = max(len(str(value)) + 2, 12)
    book.save(path)


def write_plot(path: Path, draw: Callable[..., object], result: object) -> None:
    from matplotlib.figure import Figure  # slow to import, and most commands draw nothing

    figure = Figure(figsize=(8, 5), layout="constrained")
    draw(result, ax=figure.subplots())
    with whole(path) as draft:
        figure.savefig(draft, dpi=150)
    say(f"Wrote {path}.")
