"""Limits on input, far above real use. docs/commands.md states them."""

from __future__ import annotations

from mmfair.core.errors import InputError

MOST_BYTES = 1_500_000_000
"""Of a compressed table, a workbook or a Parquet file, once it is expanded."""
MOST_QUESTIONS = 10_000_000
MOST_NESTING = 10
"""Of lists and objects, in a saved file."""


def check_expanded(path: object, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path} expands to more than the limit of {MOST_BYTES / 1e9:g} GB. If it is really a "
            "table, leave out some columns, or give it as plain CSV, which has no limit."
        )
