"""Each member's nearest people outside their group, with ties shared out by a hash of the id.

People at one place form a *site*, and only sites are searched. A member takes everyone who is
strictly nearer than their k-th counterpart. The rest come from the *shell* of people at exactly
that distance, starting at a place that the member's own hash picks.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mmfair.comparisons.labels import fingerprint, representatives
from mmfair.core.checks import Indices, Mask, Matrix, Vector
from mmfair.metric.space import Space

Search = Callable[[Indices, int], tuple[Matrix, Indices]]

_EXACT = 20_000  # sites; among more, a counterpart is at most twice as far as the true k-th nearest
_WIDEST_SHELL = 1_024  # sites
_MOST_ENTRIES = 20_000_000  # in one table of sites by their nearest


class Crowd:
    """People in a space, in an order that depends on their ids and never on their rows."""

    def __init__(self, space: Space, stratum: Indices, ids: pd.Index) -> None:
        # As text, so that the id 17 in a DataFrame is the id "17" in a file.
        texts = np.array([str(id_).removesuffix(".0") for id_ in ids.tolist()], dtype=object)
        hashes = pd.util.hash_array(texts, categorize=False)
        self.order = np.argsort(hashes, kind="stable")
        self.luck = (hashes[self.order] >> np.uint64(11)) / 2.0**53
        points, stratum = space.points[self.order] + 0.0, pd.factorize(stratum[self.order])[0]
        self.site = pd.factorize(fingerprint(stratum, *points.T))[0]
        person = representatives(self.site)
        # Numbering neighbours together keeps a search in the processor's cache.
        nearby = KDTree(points[person], balanced_tree=False, compact_nodes=False).indices
        self.site, person = np.argsort(nearby)[self.site], person[nearby]
        self.points, self.stratum, self.function = points[person], stratum[person], space.function
        self.diameter = float(np.linalg.norm(np.ptp(self.points, axis=0))) or 1.0

    def counterparts(self, group: Mask, k: int) -> Indices:
        """Pairs (member, counterpart), by member and then nearest first."""
        inside = group[self.order]
        members, others = np.flatnonzero(inside), np.flatnonzero(~inside)
        if len(members) == 0 or len(others) == 0:
            return np.empty((0, 2), dtype=np.intp)
        k = min(k, len(others))
        others = others[np.argsort(self.site[others], kind="stable")]
        sites, starts, counts = np.unique(self.site[others], return_index=True, return_counts=True)
        search, counts = self._search(sites), np.r_[counts, 0]

        found, width = [], k + 1
        while len(members):
            asked, row = np.unique(self.site[members], return_inverse=True)
            distances, nearest = search(asked, width)
            nearer, shell = _around_kth(
                distances, counts[nearest], k, np.abs(self.points[asked]).max(axis=1)
            )
            room = 4 * width <= min(_WIDEST_SHELL, _MOST_ENTRIES // len(asked))
            done = ~(shell[:, -1] & room)[row]  # otherwise the shell may go on past these sites

            sizes = counts[nearest] * (nearer | shell)
            ranks = _ranks(
                (sizes * nearer).sum(1), sizes.sum(1), row[done], self.luck[members[done]], k
            )
            who, turn = np.nonzero(ranks >= 0)
            ends = np.r_[0, np.cumsum(sizes)]
            place = ends[row[done][who] * width] + ranks[who, turn]
            entry = np.searchsorted(ends, place, "right") - 1
            chosen = others[starts[nearest.ravel()[entry]] + place - ends[entry]]
            found.append(np.column_stack([members[done][who], chosen]))
            members, width = members[~done], 4 * width
        pairs = self.order[np.concatenate(found)]
        return pairs[np.argsort(pairs[:, 0], kind="stable")]

    def _search(self, sites: Indices) -> Search:
        """The nearest ``sites`` in a stratum. Past the last come distance ∞ and ``len(sites)``."""
        if self.function is not None:  # it may break the triangle inequality, so no tree will do

            def scan(asked: Indices, width: int) -> tuple[Matrix, Indices]:
                table = cdist(self.points[asked], self.points[sites], self.function)
                table[self.stratum[asked, None] != self.stratum[sites]] = np.inf
                table = np.pad(table, [(0, 0), (0, width)], constant_values=np.inf)
                nearest = np.argsort(table, axis=1, kind="stable")[:, :width]
                distances = np.take_along_axis(table, nearest, axis=1)
                return distances, np.where(np.isfinite(distances), nearest, len(sites))

            return scan
        apart = [8 * self.diameter * self.stratum] * bool(self.stratum.any())
        points = np.column_stack([self.points, *apart])
        tree = KDTree(points[sites], balanced_tree=False)
        return lambda asked, width: tree.query(
            points[asked],
            width,
            eps=1.0 * (len(sites) > _EXACT),
            distance_upper_bound=4 * self.diameter,
        )


def _around_kth(distances: Matrix, counts: Indices, k: int, size: Vector) -> tuple[Mask, Mask]:
    """The sites that are nearer than the k-th person, and those that are as near.

    Rounding grows with the ``size`` of the asking site's coordinates.
    """
    needed = (np.cumsum(counts, axis=1) - counts < k) & (counts > 0)
    reach = np.max(distances, axis=1, where=needed, initial=0, keepdims=True)
    rounding = 1e-9 * reach + 1e-14 * size[:, None]
    return distances < reach - rounding, np.abs(distances - reach) <= rounding


def _ranks(nearer: Indices, within: Indices, row: Indices, luck: Vector, k: int) -> Indices:
    """Each member's k picks, as ranks among the people ``within`` reach. -1 where they run out."""
    nearer, within, turn = nearer[row, None], within[row, None], np.arange(k)
    shell = np.maximum(within - nearer, 1)
    in_shell = ((luck[:, None] * shell).astype(np.intp) + turn - nearer) % shell
    return np.select([turn < nearer, turn < within], [turn, nearer + in_shell], -1)
