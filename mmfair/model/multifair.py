"""Metric multifairness: on every comparison set, the mean gap is at most the mean distance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pandas as pd

from mmfair.comparisons.family import Tangent
from mmfair.comparisons.listed import ListedPairs
from mmfair.comparisons.sets import Comparisons, check_sets
from mmfair.core.checks import Indices, Mask, Matrix, Vector, as_number
from mmfair.distances import Distances
from mmfair.model.constraints import Constraint, CvxpyForm, Listed, altered, dual
from mmfair_solvers.oracles import Cut


@dataclass(frozen=True, eq=False)
class Multifair(Constraint):
    """``mean over (i, j) in S of |f[i] - f[j]| <= distances.lower[S] + tau`` for each set ``S``.

    This is Definition 2.2 of Kim, Reingold and Rothblum, enforced against a lower confidence
    bound on each mean distance.

    Parameters
    ----------
    sets : Comparisons
    distances : Distances
        One for each set.
    tau : float
        The slack ``τ >= 0``, in the units of the scores.

    Examples
    --------
    >>> sets = Comparisons.from_pairs({"twins": [(0, 1)]}, n=2)
    >>> Multifair(sets, Distances.known([0.1]), tau=0.05).limits
    array([0.15])
    """

    sets: Comparisons
    distances: Distances
    tau: float

    def __post_init__(self) -> None:
        check_sets(self.sets)
        if not isinstance(self.distances, Distances):
            raise TypeError(
                "distances must be Distances. For numbers, use Distances.known(values)."
            )
        object.__setattr__(self, "tau", as_number(self.tau, "tau"))
        if len(self.distances) != len(self.sets):
            raise ValueError(
                f"distances has {len(self.distances):,} values, but there are "
                f"{len(self.sets):,} sets. Give one for each of sets.names."
            )
        for ours, theirs in zip(self.names, self.distances.names or (), strict=False):
            if ours != theirs:
                raise ValueError(
                    f'distances has "{theirs}" where sets has "{ours}". Build the distances from '
                    "these sets, in the same order."
                )

    @property
    def names(self) -> list[str]:
        return self.sets.names

    @property
    def limits(self) -> Vector:
        return self.distances.lower + self.tau

    def _at(self, scores: Vector) -> Tangent:
        return self.sets.family.at(scores)

    def leans(self, scores: Vector) -> Vector:
        return self.sets.family.leans(scores)

    def listed(self, rows: Indices) -> Iterator[Listed]:
        family, measured, names = self.sets.family, self.distances.measured, self.names
        for row in rows:
            if (pairs := family.ordered_pairs(row)) is not None:
                known = measured is not None and measured.family is family
                one = Listed(
                    names[row], pairs, measured.allowed(pairs) if measured and known else None
                )
                sides = family.sides(row)
                yield one if sides and sides.counterparts else one.both_ways()

    def marked_down(self, scores: Vector, group: Mask) -> Callable[[float], Vector]:
        return self.sets.family.marked_down(scores, group)

    def _to_cvxpy(self, scores: cp.Expression) -> CvxpyForm:
        family = self.sets.family
        pairs = ListedPairs.collect(family.n, *family.pairs(), family.sizes)
        D, W, b = pairs.D, pairs.W, self.limits
        if D.shape[0] == 0:
            return CvxpyForm([], lambda: Cut(np.zeros(family.n), 0.0, np.zeros(len(b))))

        u = cp.Variable(D.shape[0], name="pair_gaps")
        below, above, mean = -u <= D @ scores, D @ scores <= u, W @ u <= b

        def cut() -> Cut:
            # Where |z| <= Wᵀλ, z·Df <= λ·W|Df| <= λ·b for every fair f.
            prices = dual(mean) * (family.sizes > 0)
            z = np.clip(dual(above) - dual(below), -prices @ W, prices @ W)
            return Cut(z @ D, float(prices @ b), prices)

        return CvxpyForm([below, above, mean], cut)

    def _check(self, n: int) -> None:
        if self.sets.n != n:
            raise ValueError(f"The sets are over {self.sets.n:,} people, but {n:,} have scores.")

    def _listing_cost(self) -> tuple[float, float]:
        return self.sets.family.listing_cost()

    def _cells(self, n: int) -> Indices:
        return self.sets.family.cells()

    def _components(self, n: int, rows: Mask) -> Indices:
        return self.sets.family.components(rows)

    @property
    def _slack(self) -> float:
        return self.tau

    def _sample(self, size: int, rng: np.random.Generator) -> tuple[Indices, Matrix]:
        family = self.sets.family
        pairs = np.zeros((len(self.sets), size, 2), dtype=np.intp)
        for row in np.flatnonzero(family.sizes):
            pairs[row] = family.sample(int(row), size, rng)
        return pairs, np.zeros(pairs.shape[:2])

    def _tie_costs(self) -> Vector:
        family = self.sets.family
        return (self.limits == 0) * family.sizes / family.multiplicity_range()[0]

    def _merged(self, point: Indices, counts: Vector, unit: float) -> "Multifair":
        return altered(
            self,
            sets=Comparisons(self.sets._names, self.sets.family.merged(point, counts)),
            distances=Distances.known(self.distances.lower / unit),
            tau=self.tau / unit,
        )

    def _evidence(self) -> pd.DataFrame:
        known = self.distances
        columns = {
            "upper_limit": known.upper + self.tau,
            "distance": known.estimate,
            "pairs": self.sets.sizes,
            "share": self.sets.shares,
        }
        return pd.DataFrame(
            columns
            | ({} if known.counts is None else {"ratings": known.counts, "scarce": known.scarce})
        )
