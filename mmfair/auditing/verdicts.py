"""From gaps and limits to verdicts, and the order in which to show them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mmfair.core.checks import Indices, Vector

VERDICTS = ("fail", "undecided", "pass", "empty")


def thresholds(table: pd.DataFrame, tolerance: float) -> tuple[Vector, Vector]:
    """The widest gap at which each set passes, and the widest at which it does not fail.

    Where the people are a sample, the whole interval on the gap must clear the limit.
    """
    above, below = (
        table.get(end, table["gap"]) - table["gap"] for end in ("gap_upper", "gap_lower")
    )
    passing, failing = table["limit"] - above, table["upper_limit"] - below
    return passing.to_numpy() + tolerance, failing.to_numpy() + tolerance


def verdicts(table: pd.DataFrame, tolerance: float) -> np.ndarray:
    passing, failing = thresholds(table, tolerance)
    cases = {
        "empty": table["pairs"] == 0,
        "pass": table["gap"] <= passing,
        "fail": table["gap"] > failing,
    }
    return np.select(list(cases.values()), list(cases), "undecided")


def worst_first(table: pd.DataFrame) -> Indices:
    """By verdict and then by excess, except that sets short of evidence come after the others.

    Such a set's limit is near tau whatever its people are like, so its excess means little.
    """
    scarce = table.get("scarce", table["pairs"] == 0).eq(True)
    return np.lexsort((-table["excess"], scarce, table["verdict"].map(VERDICTS.index)))
