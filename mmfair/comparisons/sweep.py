"""Mean gaps of group products from one sort, without listing a pair.

Sort by stratum and then by score. The step ``h[k]`` from position ``k`` to the next is crossed by
every pair with one person at or below ``k`` and the other above it, so

    sum over A × B of |f_i - f_j| = Σ_k h[k] (below_A[k] above_B[k] + below_B[k] above_A[k]).

No term is negative, so nothing cancels and equal scores give exactly 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mmfair.core.checks import Indices, Mask, Matrix, Vector

_CHUNK = 50_000  # entries in a (groups, people) table that stays in the processor's cache
_LARGE = 100_000  # scores or cells
_KEPT = 4_000_000  # up to this many entries, the counts are kept for the subgradients


@dataclass(frozen=True)
class Layout:
    """Who is in which group and stratum. A cell is the people who agree on all of that."""

    members: Mask
    """Groups by cells."""
    stratum: Indices
    """Of each cell."""
    cell: Indices
    """Of each person."""
    counts: Vector | None = None
    """How many people each row stands for, once they have been merged."""

    @cached_property
    def cell_counts(self) -> Vector:
        return np.bincount(self.cell, self.counts, len(self.stratum)).astype(float)

    @cached_property
    def totals(self) -> Matrix:
        """Groups by strata."""
        cells = np.arange(len(self.stratum))
        by_stratum = sparse.csr_array((self.cell_counts, (self.stratum, cells)))
        return np.array([by_stratum @ group for group in self.members])

    @cached_property
    def strata(self) -> Indices:
        """Of each person, in as few bytes as will do: small integers sort in O(n)."""
        return self.stratum.astype(np.min_scalar_type(self.stratum.max()))[self.cell]

    def groups_of(self, cell: Indices) -> Matrix:
        """Groups by these cells. Once cells outgrow the cache, each is fetched in one piece."""
        if len(self.stratum) < _LARGE:
            return self.members.take(cell, axis=1).astype(float)
        return self._by_cell.take(cell, axis=0).T.astype(float, order="C")

    @cached_property
    def _by_cell(self) -> Mask:
        return np.ascontiguousarray(self.members.T)

    @cached_property
    def running_totals(self) -> Matrix:
        return np.cumsum(self.totals, axis=1)

    def overlaps(self, first: Indices, second: Indices) -> Vector:
        """The number of people in both groups of each set."""
        return paired_sums(self.members * self.cell_counts, self.members, first, second) / 2


def paired_sums(U: Matrix, V: Matrix | Mask, first: Indices, second: Indices) -> Vector:
    """``U[first[s]] @ V[second[s]] + U[second[s]] @ V[first[s]]`` for each set ``s``."""
    if len(U) ** 2 > 40 * len(first):  # so few of the products are wanted that BLAS would lose
        return (U[first] * V[second] + U[second] * V[first]).sum(axis=1)
    products = U @ V.T
    return products[first, second] + products[second, first]


def _argsort(scores: Vector) -> Indices:
    """Exact, and several times quicker than ``np.argsort`` once the scores outgrow the cache.

    A plain sort of integers, each a rounded score followed by its position, gives nearly the
    order. A stable sort, which is quick on nearly sorted input, finishes it.
    """
    if len(scores) < _LARGE:
        return np.argsort(scores)
    bits = len(scores).bit_length()
    rounded = (scores - scores.min()) / (np.ptp(scores) or 1) * 2.0 ** (62 - bits)
    nearly = np.sort(rounded.astype(np.int64) << bits | np.arange(len(scores))) & (2**bits - 1)
    return nearly[np.argsort(scores[nearly], kind="stable")]


class _Counts(NamedTuple):
    """Groups by people, for a run of positions in the sorted order."""

    span: slice
    own: Matrix
    below: Matrix
    above: Matrix


class Sweep:
    """The `Tangent` of the sets ``first[s] ~ second[s]``, whose sums are scaled by ``scale``."""

    def __init__(
        self, layout: Layout, first: Indices, second: Indices, scale: Vector, scores: Vector
    ) -> None:
        self.layout, self.first, self.second, self.scale = layout, first, second, scale
        self.order = _argsort(scores)
        if layout.totals.shape[1] > 1:
            self.order = self.order[np.argsort(layout.strata[self.order], kind="stable")]
        self._kept = list(self._count()) if len(scores) * len(layout.members) <= _KEPT else None

        ordered = scores[self.order]
        steps = np.diff(ordered, append=ordered[-1])  # nobody is above the last of a stratum
        self.values: Vector = scale * sum(
            paired_sums(c.below * steps[c.span], c.above, first, second) for c in self._counts()
        )

    def _counts(self) -> Iterable[_Counts]:
        return self._kept or self._count()

    def _count(self) -> Iterator[_Counts]:
        layout = self.layout
        width = max(_CHUNK // len(layout.members), 256)
        seen = np.zeros(len(layout.members))
        for start in range(0, len(self.order), width):
            span = slice(start, start + width)
            people = self.order[span]
            cell = layout.cell[people]
            own = layout.groups_of(cell)
            if layout.counts is not None:
                own *= layout.counts[people]
            running = np.cumsum(own, axis=1)
            stratum = layout.strata[people]
            if stratum[0] == stratum[-1]:
                stratum = stratum[:1]
            above = (layout.running_totals.take(stratum, axis=1) - seen[:, None]) - running
            seen = seen + running[:, -1]
            yield _Counts(span, own, layout.totals.take(stratum, axis=1) - above, above)

    def slopes(self, rows: Indices) -> Matrix:
        """A person's slope is their partners below less their partners above."""
        A, B = self.first[rows], self.second[rows]
        slopes = np.empty((len(rows), len(self.order)))
        for span, own, below, above in self._counts():
            balance = below - own - above
            slopes[:, span] = own[A] * balance[B] + own[B] * balance[A]
        position = np.empty_like(self.order)
        position[self.order] = np.arange(len(self.order))
        return slopes.take(position, axis=1) * self.scale[rows, None]

    def slope(self, weights: Vector) -> Vector:
        rows = np.flatnonzero(weights)
        groups, ends = np.unique(np.r_[self.first[rows], self.second[rows]], return_inverse=True)
        mixing = np.zeros((len(groups), len(groups)))
        np.add.at(mixing, (ends[: len(rows)], ends[len(rows) :]), (weights * self.scale)[rows])
        mixing = mixing + mixing.T
        slope = np.empty(len(self.order))
        for span, *counts in self._counts():
            own, below, above = (table[groups] for table in counts)
            slope[self.order[span]] = np.einsum("gk,gk->k", mixing @ own, below - own - above)
        return slope
