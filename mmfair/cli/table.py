"""A table as its file holds it, and its columns as ids, numbers or group labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair.cli.numbers import MARKS, evident_marks, is_code, parse
from mmfair.cli.printing import BadInput, warn
from mmfair.comparisons import Subgroups
from mmfair.core.checks import listing


@dataclass(frozen=True)
class Style:
    """How a text file is written, so that an output can match its input."""

    delimiter: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"
    byte_order_mark: bool = False


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def header_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff\u200b]", "", _tidy(name)).casefold()


@dataclass(frozen=True, eq=False)
class Table:
    """Every column that it returns is indexed by the row numbers that a spreadsheet shows."""

    path: Path
    header: list[str]
    texts: pd.DataFrame = field(repr=False)
    values: pd.DataFrame = field(repr=False)
    """The cells to write back: the same text, or a workbook's numbers and dates."""
    style: Style

    def __post_init__(self) -> None:
        for name, count in Counter(self.names).items():
            if count > 1:
                raise BadInput(
                    f'{self.path} has {count} columns named "{name}". Rename or drop one.'
                )

    @property
    def names(self) -> list[str]:
        return [_tidy(name) for name in self.header if name.strip()]

    @property
    def rows(self) -> pd.Index:
        """The number that a spreadsheet shows for each row."""
        return self.texts.index

    def __len__(self) -> int:
        return len(self.texts)

    def __contains__(self, name: str) -> bool:
        return header_key(name) in map(header_key, self.header)

    def position(self, name: str, remedy: str = "") -> int:
        exact = [i for i, ours in enumerate(self.header) if _tidy(ours) == _tidy(name)]
        found = exact or [i for i, h in enumerate(self.header) if header_key(h) == header_key(name)]
        if len(found) != 1:
            problem = "several columns like" if found else "no column"
            raise BadInput(
                f'{self.path} has {problem} "{name}". Its columns are {listing(self.names, 20)}. '
                + remedy
            )
        return found[0]

    def require(self, names: Iterable[str], remedy: str) -> None:
        for name in names:
            self.position(name, remedy)

    def text(self, name: str) -> pd.Series:
        """A column without the spaces around its cells."""
        return self.texts[self.position(name)].map(_tidy).astype(object)

    def refuse(self, bad: ArrayLike, name: str, problem: str) -> None:
        """Raise for the first row where ``bad`` holds."""
        rows = self.texts.index[np.asarray(bad, dtype=bool)]
        if len(rows):
            cell = self.text(name)[rows[0]]
            shown = f'"{cell}"' if cell else "a blank cell"
            rest = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
            raise BadInput(f'{self.path}, row {rows[0]}, column "{name}": {shown} {problem}{rest}')

    def ids(self, name: str) -> pd.Index:
        ids = self.text(name)
        self.refuse(ids == "", name, "is no id. Give everyone one, or delete the row.")
        for repeated in ids[ids.duplicated()].head(1):
            problem = f"is the id in row {(ids == repeated).idxmax()} too. Ids must all differ."
            self.refuse(ids.duplicated(), name, f"{problem} Check --id.")
        if ids.iloc[-1].casefold() in ("total", "totals", "grand total", "sum", "average"):
            self.refuse(ids.index == ids.index[-1], name, "is not a person. Delete the row.")
        return pd.Index(ids, dtype=object)

    def numbers(self, name: str, *, blanks: bool = False) -> pd.Series:
        """A column of finite numbers, with NaN for blank cells if they are allowed."""
        numbers = self.parsed(name)
        if numbers.isna().any():
            bad = numbers.isna() & ((self.text(name) != "") | (not blanks))
            remedy = "leave the cell blank" if blanks else "delete the row"
            self.refuse(bad, name, f"is not a number. Give a plain number, or {remedy}.")
        return numbers

    def outcomes(self, name: str | None) -> np.ndarray | None:
        """A column of 0 and 1, which may be spelled false and true, or no and yes."""
        if name is None:
            return None
        self.require([name], "Check --label.")
        words = self.text(name).str.casefold().map({"false": 0, "no": 0, "true": 1, "yes": 1})
        outcomes = self.parsed(name).fillna(words.astype(float))
        self.refuse(~outcomes.isin([0, 1]), name, "is no outcome. Give 0 or 1 for everyone.")
        return outcomes.to_numpy()

    def holds_words(self, name: str) -> bool:
        """Whether a column is a category, and not numbers with a misprint or a blank among them."""
        numbers = self.parsed(name)
        words = numbers.isna() & (self.text(name) != "")
        return bool(words.any()) and numbers.nunique() <= Subgroups.max_levels

    def columns(self, labels: Iterable[str], numbers: Iterable[str] = ()) -> pd.DataFrame:
        """A column that is used both ways must be all numbers, and is then the same either way."""
        frame = {name: self.numbers(name) for name in numbers}
        frame |= {name: self.labels(name) for name in labels if name not in frame}
        return pd.DataFrame(frame, self.rows).reset_index(drop=True)

    def labels(self, name: str) -> pd.Series:
        """A column to make groups from. Only one that is all numbers can be cut into ranges.

        Each cell is converted on its own, so a person's group is the same in any file.
        """
        texts = self.text(name)
        distinct = texts[texts != ""].drop_duplicates()
        numbers = self.parsed(name).mask(texts.isin(distinct[distinct.map(is_code).astype(bool)]))
        words = distinct[numbers[distinct.index].isna()]
        if words.empty:
            return numbers
        if len(distinct) - len(words) > Subgroups.max_levels:
            warn(
                f'{self.path}, row {words.index[0]}, column "{name}": "{words.iloc[0]}" is not a '
                "plain number, so the column is not cut into ranges and each value is a group. "
                "If it means unknown, leave the cell blank."
            )
        spelling = words.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if len(alike := words[spelling.duplicated(keep=False)]):
            warn(
                f'{self.path}, column "{name}": {listing(sorted(alike, key=str.casefold), 4)} are '
                "different groups. If they are the same, spell them alike."
            )
        return numbers.astype(object).where(numbers.notna(), texts)

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks in evidence anywhere in the first rows."""
        return evident_marks(map(_tidy, set(self.texts.head(2_000).to_numpy().ravel())))

    @property
    def decimal(self) -> str:
        """The decimal mark to write numbers with."""
        usual = "," if self.style.delimiter == ";" else "."
        return next(iter(self._marks)) if len(self._marks) == 1 else usual

    def parsed(self, name: str) -> pd.Series:
        """NaN for anything but a number. 1,234 is read only if other cells show what it means."""
        texts = self.text(name)
        codes, distinct = pd.factorize(texts.to_numpy())
        marks = evident_marks(distinct)
        if len(marks) == 1:
            numbers = parse(distinct, marks.pop())
        else:
            point, comma = (parse(distinct, mark) for mark in MARKS)
            unclear = np.abs(point - comma) > 0
            numbers = np.where(np.isnan(point), comma, point)
            if unclear.any():
                marks = marks or self._marks
                # Between commas, an unquoted 1.234 is what every program means by a decimal.
                plain = self.style.delimiter == "," and not any("," in text for text in distinct)
                if len(marks) != 1 and not plain:
                    problem = (
                        "could have decimals or thousands. Save the file as .xlsx, or show the "
                        "column with 4 decimals and no thousands separator."
                    )
                    self.refuse(unclear[codes], name, problem)
                numbers = np.where(unclear & (marks == {","}), comma, numbers)
        return pd.Series(numbers[codes], texts.index)
