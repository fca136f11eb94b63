"""A user's own solver, run under the same restoring, bounds and limits as the built-in ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from mmfair.core.checks import Vector, as_distances, as_vector
from mmfair.model.problem import Problem
from mmfair.solving.presolve import Points, Presolve
from mmfair.solving.program import ScoreProgram
from mmfair_solvers.cutting_plane import ROUNDS
from mmfair_solvers.interior import find_interior
from mmfair_solvers.oracles import Cut, Result
from mmfair_solvers.tracker import Tracker

Guest = Callable[[Problem], Any]
"""It yields scores, or scores and prices, as often as it likes. Or it returns them once."""

_DUAL_STEPS = 300


@dataclass(frozen=True)
class Seat:
    """The problem that a guest is shown, in the user's units, and the way back to the program's."""

    whole: Problem
    points: Points

    @cached_property
    def _merged(self) -> Points | None:
        if len(self.points.cell) == len(self.whole.targets):
            return None
        return Presolve(self.whole, rescale=False).like(self.points)

    @property
    def problem(self) -> Problem:
        return self._merged.problem if self._merged else self.whole

    def read(self, offer: Any, step: int) -> tuple[Vector, Vector | None]:
        """Scores and prices, in the program's order and units."""
        priced = isinstance(offer, tuple) and len(offer) == 2 and np.ndim(offer[0]) == 1
        given, prices = offer if priced else (getattr(offer, "scores", offer), None)
        to, merged = self.points.to, self._merged
        scores = as_vector(given, f"The scores from step {step:,}", len(self.problem.targets))
        if prices is not None:
            prices = as_distances(prices, f"The prices from step {step:,}", len(self.whole.limits))
            prices = prices * self.points.row_units / self.points.loss_unit
            prices = prices * merged.loss_unit / merged.row_units if merged else prices
        return ((scores if merged else scores[to.person]) - to.centre) / to.unit, prices


def host(guest: Guest, seat: Seat, program: ScoreProgram, tracker: Tracker) -> Result:
    """Restore whatever the guest offers. Its prices prove a bound, and else cutting planes do.

    No scores but the guest's own, and the restored targets, can become the answer.
    """
    aside, began = Tracker(program, replace(tracker.stop, max_iter=None), ROUNDS), perf_counter()
    find_interior(program, aside)
    if aside.refutation:
        return aside.result()
    setup_seconds = perf_counter() - began
    if tracker.proven:
        return tracker.result()
    answer = guest(seat.problem)
    offers = answer if isinstance(answer, Iterator) else iter([answer])
    mean: Cut | None = None
    lent, k = False, 0
    for k, offer in zip(tracker.steps("Your solver"), offers, strict=False):
        scores, prices = seat.read(offer, k)
        x, before = program.nearest(scores), (tracker.loss, tracker.lower_bound)
        tracker.offer(x)
        if prices is not None:
            last = program.linearize(x).cut(
                np.r_[prices, np.zeros(len(program.limits) - len(prices))]
            )
            mean = _towards(mean or last, last, 3 / (k + 2))
            if k < 100 or k % 10 == 0:
                tracker.certify(last)
                tracker.certify(mean)
        elif mean is None and not lent:
            lent, setup_seconds = True, setup_seconds + _lend_bound(program, tracker)
        if (tracker.loss, tracker.lower_bound) != before:
            tracker.record()
    tracker.iteration = k  # a guest that ends has not taken the step that was counted for it
    if mean is not None and last.prices.any():
        _ascend(program, tracker, last)
        tracker.record()
        if not (tracker.proven or tracker.out_of_time or lent):
            setup_seconds += _lend_bound(program, tracker)
    return replace(tracker.result(), setup_seconds=setup_seconds)


def _towards(cut: Cut, other: Cut, share: float) -> Cut:
    return cut.scaled(1 - share).plus(other.scaled(share))


def _ascend(program: ScoreProgram, tracker: Tracker, cut: Cut) -> None:
    """Where scores tie, one tangent undersells its prices. Frank-Wolfe steps mix in others."""
    if not program.quadratic:
        return tracker.certify(cut)
    for k in range(_DUAL_STEPS):
        if k % 10 == 0:
            tracker.certify(cut)
        if tracker.proven or tracker.out_of_time:
            return
        best_reply = program.project(program.start - cut.slope)
        cut = _towards(cut, program.linearize(best_reply).cut(cut.prices), 2 / (k + 3))


def _lend_bound(program: ScoreProgram, tracker: Tracker) -> float:
    """Prove a bound by cutting planes, in up to half the time left. Returns the seconds taken."""
    stop, began = tracker.stop, perf_counter()
    left = stop.time_limit and max(stop.time_limit - (began - tracker.began), 1e-9) / 2
    stop = replace(
        stop, tol=stop.tol / 10, max_iter=None, time_limit=left, progress=False, patience=50
    )
    found = program.cut(Tracker(program, stop, ROUNDS))
    tracker.prove(found.lower_bound, found.prices)
    return perf_counter() - began
