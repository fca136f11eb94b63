"""Nesterov's switching subgradient method.

Step on a violated constraint if there is one, and otherwise on the objective. The answer is the
average of the feasible iterates, and the constraint steps, summed, are a cut that proves its gap.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmfair_solvers.oracles import Cut, FirstOrderOracle, Program, Result, Stop, Vector
from mmfair_solvers.tracker import Tracker

C = float(os.environ.get("C", 0.25))
H = float(os.environ.get("H", 1))
P = float(os.environ.get("P", 1))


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
    program: Program, stop: Stop, oracle: FirstOrderOracle, tau: float, *, sampled: bool
) -> Result:
    """Run Algorithm 3.1, and judge its average now and then.

    A sampled subgradient is not a cut. With ``sampled``, only the sizes of the steps are kept, as
    prices for exact tangents at the average.
    """
    tracker = Tracker(program, stop, max_iter=20_000)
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
    return tracker.result()


class _Averages:
    """Weighted sums of the feasible iterates and of the cuts that were stepped on."""

    def __init__(self, program: Program) -> None:
        self.x, self.weight = np.zeros_like(program.start), 0.0
        self.cut = Cut(np.zeros_like(self.x), 0.0, np.zeros(len(program.limits)))

    def review(self, tracker: Tracker, x: Vector) -> None:
        tracker.offer(self.x / self.weight if self.weight else x)
        if self.weight:
            tracker.certify(self.cut.scaled(1 / self.weight))
        tracker.record()


def switching(program: Program, stop: Stop) -> Result:
    """The tuned method, which stops on a proven gap.

    Constraint steps are Polyak's, onto the sum of the violated tangents. Objective steps decay as
    1/k for a quadratic objective and as 1/√k otherwise, and so does the violation that is let
    pass. Later iterates weigh more in the averages.
    """
    tracker = Tracker(program, stop, max_iter=50_000)
    x = program.project(program.start)
    limits = np.maximum(program.limits, np.finfo(float).tiny)
    slack = (
        C
        * np.minimum(np.max(program.linearize(x).excess / (limits + 1e-12), initial=0), 1)
        * limits
    )
    reach = H * float(np.linalg.norm(tracker.x - x))
    sums, feasible_steps, due = _Averages(program), 0, 10

    for k in tracker.steps("Switching"):
        decay = 2 / (feasible_steps + 3) if program.quadratic else (feasible_steps + 1) ** -0.5
        size = decay if program.quadratic else decay * reach
        weight = (feasible_steps + 1.0) ** P
        here = program.linearize(x)
        if (here.excess > decay * slack).any():
            violations = np.maximum(here.excess, 0)
            cut = here.cut(violations)
            polyak = (violations @ violations) / (cut.slope @ cut.slope)
            sums.cut = sums.cut.plus(cut.scaled(polyak * weight / size))
            x = program.project(x - polyak * cut.slope)
        else:
            sums.x, sums.weight = sums.x + weight * x, sums.weight + weight
            x = program.project(x - size * program.subgradient(x))
            feasible_steps += 1
        if k >= due:
            due = k + 10 + k // 10
            sums.review(tracker, x)
    if not tracker.proven:
        sums.review(tracker, x)
    return tracker.result()
