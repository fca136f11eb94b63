"""The two stricter notions, which need a distance for each listed pair."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mmfair.comparisons.labels import connect, fingerprint, twins
from mmfair.comparisons.listed import PairTangent, difference_matrix
from mmfair.core.checks import (
    Indices,
    Mask,
    Matrix,
    Vector,
    as_distances,
    as_number,
    as_positions,
    refuse_rows,
)
from mmfair.model.constraints import Constraint, CvxpyForm, Listed, altered, dual
from mmfair_solvers.oracles import Cut


@dataclass(frozen=True, eq=False, init=False)
class _OnPairs(Constraint):
    pairs: Indices = field(repr=False)
    pair_distances: Vector = field(repr=False)

    def __init__(self, pairs: ArrayLike, pair_distances: ArrayLike) -> None:
        positions = as_positions(pairs, "pairs", None, 2)
        if len(positions) == 0:
            raise ValueError("pairs is empty. List at least one pair.")
        distances = as_distances(pair_distances, "pair_distances", len(positions))
        object.__setattr__(self, "pairs", positions)
        object.__setattr__(self, "pair_distances", distances)
        object.__setattr__(self, "_matrices", {})

    def _D(self, n: int) -> sparse.csr_array:
        matrices = vars(self)["_matrices"]
        if n not in matrices:
            matrices[n] = difference_matrix(self.pairs[:, 0], self.pairs[:, 1], n)
        return matrices[n]

    def leans(self, scores: Vector) -> Vector:
        return (self._D(len(scores)) @ scores).reshape(len(self.limits), -1).mean(axis=1)

    def listed(self, rows: Indices) -> Iterator[Listed]:
        if len(rows):
            own = rows if len(self.limits) > 1 else slice(None)
            yield Listed("listed pairs", self.pairs[own], self.pair_distances[own]).both_ways()

    def _check(self, n: int) -> None:
        problem = f"must be row positions, from 0 to {n - 1}."
        refuse_rows(self.pairs.max(axis=1) >= n, "pairs", self.pairs, problem)

    def _listing_cost(self) -> tuple[float, float]:
        return len(self.pairs), len(self.pairs)

    def _cells(self, n: int) -> Indices:
        return twins(self.pairs[:, 0], self.pairs[:, 1], fingerprint(self.pair_distances + 1), n)

    def _components(self, n: int, rows: Mask) -> Indices:
        chosen = self.pairs[np.broadcast_to(rows, len(self.pairs))]
        return connect(chosen[:, 0], chosen[:, 1], n)

    def _merged(self, point: Indices, counts: Vector, unit: float) -> "_OnPairs":
        distances = self.pair_distances / unit
        return altered(self, pairs=point[self.pairs], pair_distances=distances, _matrices={})


class MetricFair(_OnPairs):
    """``|f[i] - f[j]| <= δ(i, j)`` for every listed pair: the definition of Dwork et al.

    Parameters
    ----------
    pairs : row positions, shape (m, 2)
    pair_distances : shape (m,)
        ``δ``, in the units of the scores.

    Examples
    --------
    >>> MetricFair([(0, 1), (1, 2)], [0.1, 0.3]).names
    ['0 ~ 1', '1 ~ 2']
    """

    @property
    def names(self) -> list[str]:
        return [f"{i} ~ {j}" for i, j in self.pairs.tolist()]

    @property
    def limits(self) -> Vector:
        return self.pair_distances

    def _at(self, scores: Vector) -> PairTangent:
        D = self._D(len(scores))
        differences = D @ scores
        W = sparse.eye_array(len(self.pairs), format="csr")
        return PairTangent(W, D, np.abs(differences), np.sign(differences))

    def _to_cvxpy(self, scores: cp.Expression) -> CvxpyForm:
        D, delta = self._D(scores.size), self.pair_distances
        below, above = -delta <= D @ scores, D @ scores <= delta

        def cut() -> Cut:
            z = dual(above) - dual(below)
            return Cut(z @ D, float(np.abs(z) @ delta), np.abs(z))

        return CvxpyForm([below, above], cut)


@dataclass(frozen=True, eq=False, init=False)
class StrongMultifair(_OnPairs):
    """``mean over the pairs of max(0, |f[i] - f[j]| - δ(i, j)) <= epsilon``.

    This is equation 22 of Kim, Reingold and Rothblum. Unlike in `Multifair`, a pair treated more
    alike than it need be does not pay for another. With sampled pairs, the guarantee carries over
    to other pairs only for a `Linear` hypothesis.

    Parameters
    ----------
    pairs : row positions, shape (m, 2)
    pair_distances : shape (m,)
    epsilon : float
        Like the distances, in the units of the scores.

    Examples
    --------
    >>> StrongMultifair([(0, 1), (1, 2)], [0.1, 0.3], epsilon=0.01).limits
    array([0.01])
    """

    epsilon: float

    def __init__(self, pairs: ArrayLike, pair_distances: ArrayLike, epsilon: float) -> None:
        super().__init__(pairs, pair_distances)
        object.__setattr__(self, "epsilon", as_number(epsilon, "epsilon"))

    @property
    def names(self) -> list[str]:
        return ["mean excess over the pairs"]

    @property
    def limits(self) -> Vector:
        return np.array([self.epsilon])

    def _at(self, scores: Vector) -> PairTangent:
        D, m = self._D(len(scores)), len(self.pairs)
        differences = D @ scores
        excess = np.maximum(np.abs(differences) - self.pair_distances, 0)
        W = sparse.csr_array((np.full(m, 1 / m), np.arange(m), [0, m]))
        return PairTangent(W, D, excess, np.sign(differences) * (excess > 0))

    def _to_cvxpy(self, scores: cp.Expression) -> CvxpyForm:
        D, delta, m = self._D(scores.size), self.pair_distances, len(self.pairs)
        u = cp.Variable(m, nonneg=True, name="pair_excess")
        below, above = -(delta + u) <= D @ scores, D @ scores <= delta + u
        mean = cp.mean(u) <= self.epsilon

        def cut() -> Cut:
            price = dual(mean)
            z = np.clip(dual(above) - dual(below), -price / m, price / m)
            return Cut(z @ D, float(np.abs(z) @ delta + price @ self.limits), price)

        return CvxpyForm([below, above, mean], cut)

    def _headroom(self, scores: Vector, floor: float) -> float:
        # The mean excess of t * scores is the largest, over k, of the sum over the k pairs that
        # pass their distance first. Each such sum is linear in t.
        gaps = np.abs(self._D(len(scores)) @ scores)
        gaps, delta = gaps[gaps > 0], self.pair_distances[gaps > 0]
        order = np.argsort(delta / gaps)
        budget = len(self.pairs) * max(self.epsilon, floor)
        steps = (budget + np.cumsum(delta[order])) / np.cumsum(gaps[order])
        return float(np.min(steps, initial=np.inf))

    @property
    def _slack(self) -> float:
        return self.epsilon

    def _sample(self, size: int, rng: np.random.Generator) -> tuple[Indices, Matrix]:
        drawn = rng.integers(len(self.pairs), size=(1, size))
        return self.pairs[drawn], self.pair_distances[drawn]

    def _tie_costs(self) -> Vector:
        forced = self.epsilon == 0 and not self.pair_distances.all()
        return np.array([float(len(self.pairs) * forced)])

    def _ties(self, n: int) -> Indices:
        return self._components(n, (self.pair_distances == 0) & (self.epsilon == 0))

    def _merged(self, point: Indices, counts: Vector, unit: float) -> _OnPairs:
        return altered(super()._merged(point, counts, unit), epsilon=self.epsilon / unit)

    def _evidence(self) -> pd.DataFrame:
        return super()._evidence().assign(pairs=float(len(self.pairs)))
