"""From rated draws to each set's weighted sample, and from that to bounds on its mean."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mmfair.comparisons.family import Family
from mmfair.comparisons.sets import Comparisons
from mmfair.core.checks import Vector, listing
from mmfair.core.errors import FewRatingsWarning
from mmfair.distances.confidence import LOWER_BOUNDS, betting_lower
from mmfair.distances.copies import pair_labels
from mmfair.distances.design import planned_odds
from mmfair.distances.ratings import Draws, uniform_chance

_SPREADSHEET_ROUNDING = 6e-3  # a spreadsheet saves 1.23456e-8 as 1.23E-08
_FEW = 5  # this many ratings are few, whatever they say
_NEGLIGIBLE = 0.005  # of the scale, as half the distance between close counterparts is
_SCARCE = "Too few ratings for", "Rate more pairs from these sets, or merge small groups."
_UNCOVERED = (
    "The ratings were drawn for other sets, and cannot cover",
    "Use the groups and matching that the sheet was planned for, or plan a new sheet.",
)


class Sample(NamedTuple):
    """The ratings that fall in one set."""

    values: Vector
    weights: Vector
    """In [0, 1], and in proportion to multiplicity over probability."""
    importance: Vector | None = None
    """Where probabilities are given: weights whose mean over all ``draws`` is the share covered."""
    draws: int = 0
    foreign: bool = False
    """Whether the design is unknown, so that the scale of ``weights`` was not fixed in advance."""

    @property
    def misses_part_of_set(self) -> bool:
        """Whether the share of the set that could be drawn is evidently below 1."""
        if self.importance is None or len(self.importance) == 0:
            return False
        noise = 4 * np.linalg.norm(self.importance) + 4 * self.importance.max()
        return bool(self.importance.sum() + noise < self.draws)

    def lower(self, x: Vector, method: str, alpha: float) -> float:
        """A bound on the set's mean of some values in [0, 1]."""
        bound = LOWER_BOUNDS[method](x, self.weights, alpha)
        if self.importance is None or not self.foreign:
            return bound
        # This bound needs no scale, and assumes the worst of any pair that could not be drawn.
        elsewhere = self.draws - len(x)
        return min(bound, betting_lower(self.importance * x, np.ones(len(x)), alpha, elsewhere))


def rated_distances(
    sets: Comparisons, draws: Draws, max_distance: float, confidence: float, method: str
) -> dict[str, Any]:
    """The fields of `Distances`. Sheets of known and of foreign design share the error rate."""
    live = sets.sizes > 0
    for doubt in draws.doubts if draws.doubts and _sample_matters(draws, sets.family) else ():
        warnings.warn(doubt, stacklevel=3)
    table = np.tile([np.nan, 0.0, 1.0], (len(sets), 1))
    counts, uncovered = np.zeros(len(sets), dtype=int), np.zeros(len(sets), dtype=bool)
    for row, parts in enumerate(samples(draws, sets.family)):
        alpha = (1 - confidence) / max(int(live.sum()), 1) / max(len(parts), 1)
        counts[row] = sum(len(part.values) for part in parts)
        usable = [p for p in parts if p.weights.any() and not p.misses_part_of_set]
        uncovered[row] = not usable and any(part.misses_part_of_set for part in parts)
        if usable:
            shares = [(part, part.values / max_distance) for part in usable]
            table[row] = (
                sum(p.weights @ x for p, x in shares) / sum(p.weights.sum() for p in usable),
                max(p.lower(x, method, alpha) for p, x in shares),
                1 - max(p.lower(1 - x, method, alpha) for p, x in shares),
            )
    estimate, lower, upper = max_distance * table.T

    tight = (lower >= estimate / 2) | (estimate - lower <= _NEGLIGIBLE * max_distance)
    scarce = live & ((counts <= _FEW) | ~tight)
    for flagged, (cause, remedy) in (uncovered, _UNCOVERED), (scarce & ~uncovered, _SCARCE):
        if flagged.any():
            names = sets.names
            worst = [names[i] for i in np.argsort(counts, kind="stable") if flagged[i]]
            problem = f"{cause} {len(worst):,} of {len(sets):,} sets: {listing(worst, 20)}."
            effect = "Their limits fall towards $tau, so a repair may flatten their scores."
            warnings.warn(FewRatingsWarning(problem, remedy=f"{effect} {remedy}"), stacklevel=3)
    bounds = {"estimate": estimate, "lower": lower, "upper": np.maximum(upper, lower)}
    facts = {"names": sets.names, "confidence": confidence, "method": method}
    return bounds | facts | {"counts": counts, "scarce": scarce}


def _sample_matters(draws: Draws, family: Family) -> bool:
    """Whether some set is known from a part of its pairs, rather than from nearly all."""
    distinct = draws.pairs[np.unique(pair_labels(draws.pairs), return_index=True)[1]]
    rated = family.multiplicity(*distinct.T).sum(axis=1)
    return bool(((rated > 0) & (rated < 0.9 * family.sizes)).any())


def samples(draws: Draws, family: Family) -> Iterator[list[Sample]]:
    """For each set, a sample from the sheets of known design and one from the rest, if any."""
    multiplicity = family.multiplicity(*draws.pairs.T)
    multiplicity.eliminate_zeros()
    probability, floors, sure = draws.probability.copy(), {}, np.ones(len(draws), dtype=bool)
    # A sheet's floor on probability over multiplicity is known in advance for two designs.
    for sheet in np.unique(draws.sheet):
        rows, odds = draws.sheet == sheet, planned_odds(family)
        planned = (odds @ multiplicity)[rows]
        if np.allclose(probability[rows], uniform_chance(family.n), atol=0):
            floors[sheet] = uniform_chance(family.n) / family.multiplicity_range()[1]
        elif np.allclose(probability[rows], planned, rtol=_SPREADSHEET_ROUNDING, atol=0):
            probability[rows], floors[sheet] = planned, family.least_chance(odds)
            sure[rows] = False  # a sheet for nearly the same sets has nearly the same chances
    foreign = ~np.isin(draws.sheet, list(floors))
    absolute = _are_absolute(draws[foreign])
    floor = np.zeros((len(family.sizes), draws.sheet.max(initial=0) + 1))
    for sheet, least in floors.items():
        floor[:, sheet] = least

    for row, size in enumerate(family.sizes):
        span = slice(*multiplicity.indptr[row : row + 2])
        drawn = multiplicity.indices[span]
        ratio, other = multiplicity.data[span] / probability[drawn], foreign[drawn]
        weights = np.minimum(ratio * floor[row, draws.sheet[drawn]], 1)
        check = ratio[~sure[drawn]] / size, int((~sure).sum())
        parts = [Sample(draws.values[drawn[~other]], weights[~other], *check)] if floors else []
        if foreign.any():
            ratio, values = ratio[other], draws.values[drawn[other]]
            importance = ratio / size if absolute else None
            weights = ratio / ratio.max(initial=0)
            parts.append(Sample(values, weights, importance, int(foreign.sum()), foreign=True))
        yield parts


def _are_absolute(draws: Draws) -> bool:
    """Whether the probabilities can be chances, sheet by sheet, rather than relative weights."""
    distinct = np.unique(pair_labels(draws.pairs) + len(draws) * draws.sheet, return_index=True)[1]
    totals = np.bincount(draws.sheet[distinct], draws.probability[distinct])
    if absolute := bool(totals.max(initial=0) <= 1 + _SPREADSHEET_ROUNDING):
        return absolute
    warnings.warn(
        "The probabilities of the rated pairs add up to more than 1, so they are taken as "
        "relative. The bounds then assume that every pair could have been drawn, none less often "
        "than the rarest pair rated.",
        stacklevel=5,
    )
    return False
