"""Nesterov's switching subgradient method.

Step on a violated constraint if there is one, and otherwise on the objective. The answer is the
average of the feasible iterates, and the constraint steps, summed, are a cut that proves its gap.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmfair_solvers.cuts import RecentCuts
from mmfair_solvers.interior import find_interior, step_near
from mmfair_solvers.oracles import Cut, FirstOrderOracle, Printed, Program, Result, Vector
from mmfair_solvers.tracker import Tracker

_ROUNDING = 1e-14
_FOCUS = 6  # tangents weigh as this power of their violations, so that the worst lead


class Step(NamedTuple):
    """A step from ``x``, on the constraint ``row`` or, if that is None, on the objective."""

    x: Vector
    row: int | None
    size: float
    direction: Vector


def algorithm_3_1(program: Program, oracle: FirstOrderOracle, tau: float) -> Iterator[Step]:
    """The steps of Kim, Reingold and Rothblum's Algorithm 3.1. The limits include ``tau``."""
    M, G = oracle.M, oracle.G
    w = program.project(program.start)
    while True:
        residuals = oracle.excess(w) + tau
        S = int(np.argmax(residuals))
        if residuals[S] > 4 * tau / 5:
            step = Step(w, S, tau / M**2, oracle.constraint_subgradient(w, S))
        else:
            step = Step(w, None, tau / (G * M), oracle.objective_subgradient(w))
        yield step
        w = program.project(w - step.size * step.direction)


def switching_as_printed(
    program: Program, tracker: Tracker, oracle: FirstOrderOracle, tau: float, *, sampled: bool
) -> Result:
    """Run Algorithm 3.1, and judge its average now and then.

    A sampled subgradient is not a cut. With ``sampled``, only the sizes of the steps are kept, as
    prices for exact tangents at the average.
    """
    total, count, objective_steps = np.zeros_like(program.start), 0, 0.0
    slope, offset, prices = np.zeros_like(total), 0.0, np.zeros(len(program.limits))

    def review(x: Vector) -> None:
        x = total / count if count else x  # the paper divides by a count that can be 0
        tracker.offer(x)
        if count:
            cut = program.linearize(x).cut(prices) if sampled else Cut(slope, offset, prices)
            tracker.certify(cut.scaled(1 / objective_steps))
        tracker.record()

    x, due = program.start, 1
    steps = algorithm_3_1(program, oracle, tau)
    for k, (x, row, size, direction) in zip(tracker.steps("Algorithm 3.1"), steps, strict=False):
        if row is None:
            total, count, objective_steps = total + x, count + 1, objective_steps + size
        else:
            prices[row] += size
            if not sampled:
                slope = slope + size * direction
                offset += size * (direction @ x - oracle.excess(x)[row])
        if k >= due:
            due = 2 * k if sampled else k + 10 + k // 10
            review(x)
    review(x)
    printed = Printed(total / count if count else x, oracle.M, oracle.G, tau)
    return replace(tracker.result(), printed=printed)


class _Averages:
    """Weighted sums of the feasible iterates and of the cuts that were stepped on."""

    def __init__(self, program: Program) -> None:
        self.x, self.weight = np.zeros_like(program.start), 0.0
        self.cut = Cut(np.zeros_like(self.x), 0.0, np.zeros(len(program.limits)))

    def mean(self, x: Vector) -> Vector:
        return self.x / self.weight if self.weight else x

    def review(self, tracker: Tracker, x: Vector) -> None:
        tracker.offer(self.mean(x))
        if self.weight:
            tracker.certify(self.cut.scaled(1 / self.weight))
        tracker.record()


def switching(program: Program, tracker: Tracker) -> Result:
    """The tuned method, which stops on a proven gap.

    Each step adds up the violated tangents into one cut, and ends by projecting onto the recent
    cuts: Polyak's step with a memory, without which tight limits leave few steps for the objective.
    Objective steps decay as 1/k for a quadratic objective and as 1/√k otherwise, and so does the
    violation that is let pass. Later iterates weigh more in the averages.
    """
    pool = find_interior(program, tracker)
    if tracker.x is None:
        return tracker.result()
    x = first = program.project(program.start)
    # An equation has no room, but restoring meets it, at a cost in proportion to the distance.
    reach, squares = tracker.reach, tracker.steepness**2
    steepest = np.inf if program.quadratic else tracker.steepness
    room = np.where(program.room > 0, program.room, program.needs_interior * reach / 10)
    overshoot = np.max(program.linearize(x).excess / (room + _ROUNDING))
    slack = np.clip(overshoot, 0.1 * program.needs_interior, 100) * room
    sums, feasible_steps, due = _Averages(program), 1, 10
    x = x if program.quadratic else tracker.x
    recent = RecentCuts(len(x), len(room))

    for k in tracker.steps("Switching"):
        if program.quadratic:
            size = decay = 2 / (feasible_steps + 2)
        else:
            size, decay = reach / (2 * squares**0.5), feasible_steps**-0.5
        weight = float(feasible_steps) ** 2
        here = program.linearize(x)
        if (worst := here.excess.max()) > _ROUNDING:
            recent.add(here.cut((np.maximum(here.excess, 0) / worst) ** _FOCUS))
        if passes := (here.excess <= decay * slack + _ROUNDING).all():
            sums.x, sums.weight = sums.x + weight * x, sums.weight + weight
            # A loss such as the log is as steep as one likes near its ends.
            gradient = np.clip(program.subgradient(x), -3 * steepest, 3 * steepest)
            x = x - size * gradient
            squares, feasible_steps = squares + float(gradient @ gradient), feasible_steps + 1
        cut = recent.project(x)
        x, normal = program.in_order(x - cut.slope)
        sums.cut = sums.cut.plus(cut._replace(slope=cut.slope + normal).scaled(weight / size))
        x = program.project(x)
        if passes:
            reach = max(reach, float(np.linalg.norm(x - first)))
        if k >= due:
            due = k + 10 + k // 10
            sums.review(tracker, x)
            if program.needs_interior and k > 100 and not tracker.proven:
                step_near(program, tracker, pool, sums.mean(x), rounds=10)
    if not tracker.proven:
        sums.review(tracker, x)
    return tracker.result()
