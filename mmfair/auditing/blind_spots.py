"""How far a group could be marked down before an audit noticed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from mmfair.auditing.evidence import Fair, marked_down
from mmfair.core.checks import Mask, Vector


def blind_spots(
    scores: Vector,
    constraints: Sequence[Fair],
    groups: Mapping[str, Mask],
    thresholds: tuple[Vector, Vector],
) -> pd.DataFrame:
    """For each group, the markdowns at which a gap first crosses each of the two thresholds."""
    reach = float(np.ptp(scores) or np.abs(scores).max() or 1)
    rows = {}
    for name, group in groups.items():
        parts = [marked_down(constraint, scores, group) for constraint in constraints]
        gaps = cache(lambda s, parts=parts: np.concatenate([part(s) for part in parts]))
        rows[name] = group.sum(), *(_first_crossing(gaps, top, reach) for top in thresholds)
    columns = ["people", "passes_up_to", "fails_from"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="group"), columns)


def _first_crossing(gaps: Callable[[float], Vector], top: Vector, reach: float) -> float:
    """Each gap is convex in the markdown, so it crosses its threshold once at most."""
    if (gaps(0.0) > top).any():
        return 0.0
    tries = reach * 16.0 ** np.arange(6)
    far = next((s for s in tries if (gaps(s) > top).any()), None)
    if far is None:
        return np.inf
    over = gaps(far) > top
    return float(brentq(lambda s: (gaps(s) - top)[over].max(), 0, far, xtol=1e-7 * reach))
