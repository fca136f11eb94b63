"""Paragraphs, figures and tables for the terminal."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mmfair.cli.terminal import say, visible
from mmfair.core.wording import figure

_WIDTH = 100


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def explain(paragraph: str) -> None:
    say(*textwrap.wrap(paragraph, _WIDTH, break_on_hyphens=False, break_long_words=False))


def legend(meanings: Mapping[str, str]) -> None:
    width = max(map(len, meanings))
    say(*(f"  {term:<{width}}  {meaning}" for term, meaning in meanings.items()))


def show(table: pd.DataFrame, formats: Mapping[str, str] | None = None) -> None:
    """Print a table. Numbers with no format share their decimals, so that they can be compared."""
    table, formats, columns = table.reset_index(), formats or {}, []
    sizes = table.drop(columns=list(formats), errors="ignore").select_dtypes(float).abs()
    largest = sizes.where(sizes < np.inf).max()
    like = largest.fillna(0).clip(lower=largest.max() / 50).min()
    for name, values in table.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        if name in formats:
            cells = ["-" if pd.isna(value) else format(value, formats[name]) for value in values]
        elif pd.api.types.is_float_dtype(values):
            cells = [figure(value, like) for value in values]
        else:
            cells = [f"{value:,}" if numeric else visible(str(value)) for value in values]
        width = max(map(len, [name, *cells]))
        columns.append([c.rjust(width) if numeric else c.ljust(width) for c in [name, *cells]])
    say("", *("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)), "")
