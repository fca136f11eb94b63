"""The repair of any one person, from the curves of their groups. It approximates nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmfair.comparisons.subgroups import Placement
from mmfair.core.checks import Vector


@dataclass(frozen=True, eq=False)
class CurveRule:
    table: pd.DataFrame
    """As in `Solution.curves`."""

    def apply(self, y: Vector, placed: Placement, groups: Sequence[str]) -> Vector:
        """``y + Σ φ_g(y)``. ``groups`` names the rows of ``placed.members``."""
        grid, members = (
            np.unique(self.table["score"]),
            dict(zip(groups, placed.members, strict=True)),
        )
        totals = np.zeros((placed.members.shape[1], len(grid)))
        for group, curve in self.table.groupby("group", sort=False):
            totals[members[group]] += np.interp(grid, curve["score"], curve["move"])
        # Order was only enforced for the combinations of groups that were fitted.
        totals += np.maximum.accumulate(grid + totals, axis=1) - (grid + totals)
        moves = np.empty(len(y))
        for profile, people in pd.Series(y).groupby(placed.profile).indices.items():
            moves[people] = np.interp(y[people], grid, totals[profile])
        return y + moves
