"""Free scores as a `SeparableProgram`.

People whom a limit of 0 ties share one coordinate, and limits on moves are part of the domain.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression, minimize_scalar

from mmfair.comparisons.labels import representatives
from mmfair.core.checks import Indices, Matrix, Vector
from mmfair.model.constraints import by_constraint
from mmfair.model.losses import Absolute, Hinge, Huber, Log, Squared
from mmfair.model.problem import Problem
from mmfair.model.side import Moves
from mmfair.solving.program import ScoreProgram, best_multiple
from mmfair.solving.restoring import Links, shrink
from mmfair.solving.separable import bisect, original, prox, respond
from mmfair.solving.shortcuts import OfFairness, OfMoves, OfSets
from mmfair_solvers.cutting_plane import cutting_planes
from mmfair_solvers.oracles import Cut, Domain, Result
from mmfair_solvers.tracker import Tracker


class FreeProgram(ScoreProgram):
    """``x = scale * scores``, where ``scale²`` is the share of the people at each coordinate."""

    def __init__(self, problem: Problem, links: Links, cell: Indices | None = None) -> None:
        """``cell`` labels runs of interchangeable points, whose targets rise along each run."""
        super().__init__(problem)
        y, self.links = problem.targets, links
        self.coordinate, self.tied = np.arange(len(y)), bool(links.ties.max() >= 0)
        if self.tied:
            keys = np.where(links.ties < 0, self.coordinate, len(y) + links.ties)
            self.coordinate = np.unique(keys, return_inverse=True)[1]
        self.scale = np.sqrt(np.bincount(self.coordinate, self.masses))
        self.blocks = links.blocks[representatives(self.coordinate)]
        self.ordered = self.fair is not None
        self.plain = not self.tied and bool(problem.shares.all())  # one person's loss a coordinate

        # Two interchangeable people whose scores are in the opposite order to their targets can
        # both be given the mean. No gap widens, and no built-in loss rises.
        self._runs = None
        built_in = type(original(self.loss)) in (Squared, Absolute, Hinge, Log, Huber)
        if cell is not None and built_in and self.ordered and not self.tied:
            runs = np.r_[0, np.cumsum(np.diff(cell) != 0)]
            self._runs = runs if 2 * runs[-1] < len(runs) else None

        # Clipping to the targets' range narrows every gap, shortens every move and lowers the loss.
        clips = all(isinstance(own, OfFairness | OfMoves) for own in self.known)
        ends = (
            (y.min(), y.max()) if clips and original(self.loss).least_at_target else problem.bounds
        )
        self.ends = {
            side: np.full(len(self.scale), end) for side, end in zip((-1, 1), ends, strict=True)
        }
        if isinstance(original(self.loss), Log):  # it is infinite at a bound that is not the target
            low, high = np.array(problem.bounds) + np.array([1e-11, -1e-11]) * np.ptp(
                problem.bounds
            )
            for side, edge in (-1, low), (1, high):
                inside = self._tightest(side, side * np.maximum(side * y, side * edge))
                self.ends[side] = side * np.minimum(side * self.ends[side], side * inside)
        for _, side, end in self._move_limits:
            self.ends[side] = side * np.minimum(side * self.ends[side], side * end)
        self.box = self.ends[-1] * self.scale, self.ends[1] * self.scale

    @cached_property
    def _move_limits(self) -> list[tuple[int, int, Vector]]:
        return list(self._find_move_limits())

    def _find_move_limits(self) -> Iterator[tuple[int, int, Vector]]:
        """Each such row, its side, and the furthest score that it allows each coordinate."""
        terms = self.problem.terms
        for term, rows in zip(
            terms, by_constraint(terms, np.arange(len(self.limits))), strict=True
        ):
            for row, (side, end) in zip(
                rows, term.ends.items() if isinstance(term, Moves) else (), strict=False
            ):
                yield row, side, self._tightest(side, end)

    def _tightest(self, side: int, end: Vector) -> Vector:
        """Of the furthest scores that each coordinate's people may get on one side."""
        tightest = np.full(len(self.scale), np.inf)
        np.minimum.at(tightest, self.coordinate, side * end)
        return side * tightest

    @cached_property
    def domain(self) -> Domain:
        return Domain(len(self.scale), box=self.box if self.needs_interior else None)

    @cached_property
    def room(self) -> Vector:
        room = super().room.copy()
        room[[row for row, _, _ in self._move_limits]] = 0
        return room

    @cached_property
    def start(self) -> Vector:
        if self.tied and not self.quadratic:
            return self._respond(np.zeros(len(self.scale)))[0]
        return self.nearest(self.ideal)

    @cached_property
    def _basis(self) -> sparse.csr_array:
        people = np.arange(len(self.coordinate))
        return sparse.csr_array((1 / self.scale[self.coordinate], (people, self.coordinate)))

    def scores(self, x: Vector) -> Vector:
        return (x / self.scale)[self.coordinate] if self.tied else x / self.scale

    def pull_back(self, slopes: Matrix) -> Matrix:
        if self.tied or sparse.issparse(slopes):
            return slopes @ self._basis
        return slopes / self.scale

    def project(self, x: Vector) -> Vector:
        return np.clip(x, *self.box)

    def in_order(self, x: Vector) -> tuple[Vector, Vector]:
        if self._runs is None:
            return super().in_order(x)
        scores = x / self.scale
        apart = 2 * np.ptp(scores) * self._runs  # so that one regression never pools two runs
        fit = isotonic_regression(scores + apart, weights=self.masses)
        ordered = fit.x - apart
        # Built from a force of 0 or more between neighbours, the normal is valid despite rounding.
        force = np.maximum(np.cumsum(self.masses * (scores - ordered)), 0)
        force[fit.blocks[1:] - 1] = 0
        force[:-1] *= self._runs[1:] == self._runs[:-1]
        return ordered * self.scale, np.diff(force, prepend=0) / self.scale

    def least(self, slope: Vector) -> float:
        return float(slope @ np.where(slope > 0, *self.box))

    def shrunk(self, x: Vector) -> Vector:
        assert self.fair is not None
        of_sets = all(isinstance(own, OfSets) for own in self.fair)
        gaps = self.tangent(x).values if of_sets else None
        return self.nearest(
            shrink(self.problem, self.fair, self.links, self.ideal, self.scores(x), gaps)
        )

    def constant(self) -> Vector:
        level = np.clip(self.problem.shares @ self.ideal, self.ends[-1].max(), self.ends[1].min())
        return level * self.scale

    def prox(self, x: Vector, step: float) -> Vector:
        if not self.plain:
            return self._bisect(-x / step, curvature=1 / step)[0]
        box = self.ends[-1], self.ends[1]
        return self.scale * prox(self.loss, x / self.scale, self.problem.targets, step, box)

    def bound(self, cut: Cut) -> tuple[float, Vector]:
        if self.quadratic and not self.needs_interior:
            t = best_multiple(self.start, cut)
            bound = self.objective(self.start) + t**2 * float(cut.slope @ cut.slope) / 2
            return bound, self._with_tie_prices(t * cut.prices, self.lipschitz)
        x, bound = self._respond(cut.slope)
        bound -= cut.offset
        if cut.prices.any() and (self.quadratic or self._has_closed_form):
            search = minimize_scalar(
                lambda t: t * cut.offset - self._respond(t * cut.slope)[1],
                bounds=(0, 2),
                options={"xatol": 1e-3},
            )
            if -search.fun > bound:
                cut, bound = cut.scaled(search.x), -float(search.fun)
                x = self._respond(cut.slope)[0]
        if not self._move_limits:
            return bound, self._with_tie_prices(cut.prices, self.lipschitz)
        force = self.subgradient(x) + cut.slope
        return bound, self._with_tie_prices(cut.prices + self._holding(x, force), self.lipschitz)

    def cut(self, tracker: Tracker) -> Result:
        return cutting_planes(self, tracker)

    def conflict(self, cut: Cut) -> Vector:
        corner = np.where(cut.slope > 0, *self.box)
        return self._with_tie_prices(cut.prices + self._holding(corner, cut.slope), 0.0)

    def torn(self) -> tuple[Vector, float] | None:
        """Prices and excess, if tied people's limits on moves leave no score for them all."""
        worst = np.argmax(self.ends[-1] - self.ends[1])
        if (excess := float(self.ends[-1][worst] - self.ends[1][worst])) <= self.allowance:
            return None
        prices = np.zeros(len(self.limits))
        for row, side, end in self._move_limits:
            prices[row] = end[worst] == self.ends[side][worst]
        return self._with_tie_prices(prices, 0.0), excess

    @cached_property
    def _has_closed_form(self) -> bool:
        y = self.problem.targets
        return self.plain and self.loss.best_response(np.zeros(len(y)), y) is not None

    def _respond(self, slope: Vector) -> tuple[Vector, float]:
        """The minimiser of ``objective(x) + slope @ x``, and a lower bound on the minimum."""
        if self.plain:
            box = self.ends[-1], self.ends[1]
            scores, least = respond(self.loss, slope / self.scale, self.problem.targets, box)
            return self.scale * scores, float(self.masses @ least)
        x, excess = (
            (self.project(self.start - slope), 0.0) if self.quadratic else self._bisect(slope)
        )
        return x, self.objective(x) + float(slope @ x) - excess

    def _bisect(self, slope: Vector, curvature: float = 0.0) -> tuple[Vector, float]:
        """Minimise ``objective(x) + slope @ x + curvature |x|² / 2``, and say to within what."""
        x, excess = bisect(
            lambda x: self.subgradient(x) + slope + curvature * x, self.box, len(slope)
        )
        return x, float(excess.sum())

    def _holding(self, x: Vector, force: Vector) -> Vector:
        """The price of each limit on moves: the force on the people whom it alone holds back."""
        prices, taken = np.zeros(len(self.limits)), {-1: False, 1: False}
        for row, side, end in self._move_limits:
            held = (np.abs(x / self.scale - end) <= 1e-9) & np.logical_not(taken[side])
            prices[row] = np.maximum(-side * force * self.scale, 0) @ held
            taken[side] = taken[side] | held
        return prices

    def _with_tie_prices(self, prices: Vector, lipschitz: float) -> Vector:
        """Give each limit of 0 a price at which no tie would rather come apart."""
        if not self.tied:
            return prices
        costs = np.concatenate([own.tie_costs() for own in self.known])
        return prices + costs * (lipschitz * float(self.scale.max()) ** 2 / 2 + prices.sum())
