"""Each set's mean of δ = min(max_distance, L · d), from a metric d that may itself be uncertain."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import stats

from mmfair._checks import Indices, Matrix, Vector
from mmfair.comparisons.family import Family, Union
from mmfair.comparisons.products import GroupProducts
from mmfair.distances.confidence import betting_lower
from mmfair.metric.space import Space

_DRAWS = 10_000  # from a set too large to list; a quarter of that for a Python function
_DRAWS_FOR_ERROR = 1_000  # the refits differ from the fit far less than pairs do from each other


def mean_distances(
    family: Family,
    space: Space,
    refits: Matrix | None,
    lipschitz: float,
    max_distance: float,
    confidence: float,
    rng: np.random.Generator,
) -> Matrix:
    """Three rows: each set's estimate, lower bound and upper bound.

    ``refits`` holds a fitted metric's bootstrap components, of shape (copies, rank, p). The
    error rate is shared out equally among the sets, and between the two sources of error.
    """

    def share_of_max(distances: Matrix) -> Matrix:
        return np.minimum(1, lipschitz * distances / max_distance)

    draws = _DRAWS if space.function is None else _DRAWS // 4
    sources = 1 if refits is None else 2
    alpha = (1 - confidence) / max(int(np.count_nonzero(family.sizes)), 1) / sources
    table = np.tile([np.nan, 0.0, 1.0], (len(family.sizes), 1))
    for row, listed in enumerate(_listings(family, most=4 * draws)):
        if family.sizes[row] == 0:
            continue
        pairs, weights = listed or (family.sample(row, draws, rng), np.ones(draws))
        x = share_of_max(space.distances(pairs))
        estimate = lower = upper = float(np.average(x, weights=weights))
        if listed is None:
            lower = betting_lower(x, weights, alpha)
            upper = 1 - betting_lower(1 - x, weights, alpha)
        if refits is not None:
            few, weights = _thin(weights, rng)
            gaps = space.features[pairs[few, 0]] - space.features[pairs[few, 1]]
            again = share_of_max(np.linalg.norm(refits @ gaps.T, axis=1))
            errors = np.average(again - x[few], axis=1, weights=weights)
            below, above = _allowance(errors, alpha if listed is None else 2 * alpha)
            lower, upper = lower - below, upper + above
        table[row] = estimate, lower, upper
    return max_distance * table.T.clip(0, 1)


def _allowance(errors: Vector, alpha: float) -> tuple[float, float]:
    """How far the truth may lie below and above the fit, given how the refits err about the fit.

    Noise in K lengthens distances on average. A bias widens its own side and never the other.
    """
    copies, bias = len(errors), errors.mean()
    spread = stats.t.isf(min(alpha, 0.5), copies - 1) * errors.std(ddof=1) * np.sqrt(1 + 1 / copies)
    return spread + max(bias, 0), spread - min(bias, 0)


def _thin(weights: Vector, rng: np.random.Generator) -> tuple[Indices, Vector]:
    if len(weights) <= _DRAWS_FOR_ERROR:
        return np.arange(len(weights)), weights
    drawn = rng.choice(len(weights), _DRAWS_FOR_ERROR, p=weights / weights.sum())
    return drawn, np.ones(_DRAWS_FOR_ERROR)


def _listings(family: Family, most: int) -> Iterator[tuple[Indices, Vector] | None]:
    """Each set's pairs and their weights, or None for a group product of over ``most`` pairs."""
    if isinstance(family, Union):
        for part in family.parts:
            yield from _listings(part, most)
    elif isinstance(family, GroupProducts):
        for start in range(0, len(family.sizes), 100):  # a hundred at a time, to bound memory
            rows = np.arange(start, min(start + 100, len(family.sizes)))
            small = family.sizes[rows] <= most
            s = rows[small]
            chosen = replace(
                family, first=family.first[s], second=family.second[s], sizes=family.sizes[s]
            )
            listed = _list_all(chosen)
            yield from (next(listed) if is_small else None for is_small in small)
    else:
        yield from _list_all(family)


def _list_all(family: Family) -> Iterator[tuple[Indices, Vector]]:
    left, right, weights = family.pairs()
    for start, end in zip(weights.indptr[:-1], weights.indptr[1:], strict=True):
        pair = weights.indices[start:end]
        yield np.column_stack([left[pair], right[pair]]), weights.data[start:end]
