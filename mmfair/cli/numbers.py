"""Numbers as spreadsheets write them: with either decimal mark, thousands marks or a per cent."""

import re
from collections.abc import Iterable

import numpy as np

from mmfair.core.checks import Vector

MARKS = (".", ",")


def _pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands}'’\s]\d{{3}})+"
    return re.compile(
        rf"([-+−]?)(?=[{mark}]?\d)({whole})(?:[{mark}](\d*))?(?:[eE]([-+]?\d{{1,3}}))?(\s?%)?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _number(text: str, mark: str) -> float:
    found = _PATTERNS[mark].fullmatch(text)
    if not found:
        return np.nan
    sign, whole, fraction, exponent, per_cent = found.groups("")
    digits = whole if whole.isdecimal() else re.sub(r"\D", "", whole)
    # One call to float rounds once, so a number written at full precision comes back exactly.
    value = float(f"{digits}.{fraction}e{int(exponent or 0) - 2 * bool(per_cent)}")
    return np.nan if value == np.inf else -value if sign in ("-", "−") else value


def parse(texts: Iterable[str], mark: str) -> Vector:
    """The numbers, if ``mark`` is the decimal mark. NaN for anything else.

    Examples
    --------
    >>> parse(["1.234,5", "1,23E-08", "12%", "0.5", "inf"], ",").tolist()
    [1234.5, 1.23e-08, 0.12, nan, nan]
    """
    return np.array([_number(text, mark) for text in texts], dtype=float)


def evident_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some cell cannot be read without.

    Examples
    --------
    >>> evident_marks(["1,234", "0,5"]), evident_marks(["1,234", "7"])
    ({','}, set())
    """
    marked = [text for text in texts if "." in text or "," in text]
    fits = {mark: {t for t in marked if _PATTERNS[mark].fullmatch(t)} for mark in MARKS}
    return {mark for mark, other in (MARKS, MARKS[::-1]) if fits[mark] - fits[other]}


def is_code(text: str) -> bool:
    """Whether these are digits that a number would not keep, as in 007 or a card number."""
    return re.fullmatch(r"0\d+|\d{16,}", text) is not None
