"""The way that `plan_ratings` draws pairs: a non-empty set at random, then a pair from it.

The plan depends on the sets alone, so a sheet's probabilities show whether it was drawn for them.
"""

import numpy as np

from mmfair.comparisons.family import Family
from mmfair.core.checks import Indices, Vector


def planned_odds(family: Family) -> Vector:
    """``odds @ multiplicity`` is the chance that one draw gives a pair, in either order."""
    sizes = family.sizes
    total = sizes * np.count_nonzero(sizes)
    return np.divide(1, total, out=np.zeros(len(sizes)), where=sizes > 0)


def draw_planned(family: Family, size: int, rng: np.random.Generator) -> Indices:
    """Independent draws, in random order so that any first part of a sheet is a sheet too."""
    rows, counts = np.unique(rng.choice(np.flatnonzero(family.sizes), size), return_counts=True)
    drawn = [family.sample(row, count, rng) for row, count in zip(rows, counts, strict=True)]
    return rng.permuted(rng.permutation(np.concatenate(drawn)), axis=1)
