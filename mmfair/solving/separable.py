"""Any loss in the solvers' units, and minimised person by person."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmfair.core.checks import Vector
from mmfair.model.losses import Bounds, Kinked, Loss
from mmfair.model.problem import Problem
from mmfair_solvers import cp

Box = tuple[Vector | float, Vector | float]


@dataclass(frozen=True, eq=False)
class Rescaled(Loss):
    """``L(centre + unit * f, targets) / factor``: a change of variables, so valid for any loss."""

    loss: Loss
    targets: Vector
    centre: float
    unit: float
    factor: float
    within: Bounds
    """Scores that rounding alone has put outside are brought back."""

    def _scores(self, f: Vector) -> Vector:
        scores = self.centre + self.unit * f
        inside = np.clip(scores, *self.within)
        return np.where(np.abs(inside - scores) <= 1e-12 * np.ptp(self.within), inside, scores)

    def expression(self, f: cp.Expression, y: Vector) -> cp.Expression:
        return self.loss.expression(self.centre + self.unit * f, self.targets) / self.factor

    def value(self, f: Vector, y: Vector) -> Vector:
        return self.loss.value(self._scores(f), self.targets) / self.factor

    def subgradient(self, f: Vector, y: Vector) -> Vector:
        return self.loss.subgradient(self._scores(f), self.targets) * (self.unit / self.factor)

    def best_response(self, u: Vector, y: Vector) -> Vector | None:
        best = self.loss.best_response(u * (self.factor / self.unit), self.targets)
        return None if best is None else (best - self.centre) / self.unit

    def prox(self, v: Vector, y: Vector, step: float) -> Vector | None:
        near = self.loss.prox(
            self.centre + self.unit * v, self.targets, step * self.unit**2 / self.factor
        )
        return None if near is None else (near - self.centre) / self.unit

    def __str__(self) -> str:
        return str(self.loss)


def in_units(
    problem: Problem, y: Vector, weights: Vector, centre: float, unit: float
) -> tuple[Loss, float]:
    """The loss for scores ``(f - centre) / unit``, of order 1, and what it was divided by."""
    loss = problem.loss_function
    if loss.degree is not None:
        return loss, unit**loss.degree
    halfway = np.clip((y + centre + unit * (np.ptp(y) == 0)) / 2, *problem.bounds)
    at = [np.nan_to_num(loss.value(f, y), posinf=0) for f in (halfway, y)]
    factor = 2 * float(np.average(np.abs(at[0] - at[1]), weights=weights)) or 1.0
    return Rescaled(loss, y, centre, unit, factor, problem.bounds), factor


def original(loss: Loss) -> Loss:
    return loss.loss if isinstance(loss, Rescaled) else loss


def is_kinked(loss: Loss) -> bool:
    return isinstance(original(loss), Kinked)


def finite_range(problem: Problem) -> Bounds:
    """On each side, the bound if the loss is not finite beyond it, and otherwise ±∞."""
    loss, y, width = problem.loss_function, problem.targets, np.ptp(problem.bounds)

    def end(side: int, bound: float) -> float:
        with np.errstate(all="ignore"):
            finite = np.isfinite(loss.value(np.full(len(y), bound + side * width), y)).all()
        return side * np.inf if finite else bound

    return end(-1, problem.bounds[0]), end(1, problem.bounds[1])


def bisect(slope: Callable[[Vector], Vector], box: Box, size: int) -> tuple[Vector, Vector]:
    """Minimise a convex function of each coordinate, given its ``slope``.

    Returns the minimisers, and for each the most by which its value can be above the least.
    """
    low, high = (np.broadcast_to(end, size) for end in box)
    width = high - low
    for _ in range(44 + max(int(np.log2(width.max() + 1)), 0)):
        width = width / 2
        low = low + width * (slope(low + width) <= 0)
    middle = low + width / 2
    return middle, np.abs(slope(middle)) * width / 2


def respond(loss: Loss, u: Vector, y: Vector, box: Box) -> tuple[Vector, Vector]:
    """The ``f`` in the box that minimises ``L(f, y) + u f``, and a lower bound on that minimum."""
    best, excess = loss.best_response(u, y), np.zeros(1)
    if best is None:
        best, excess = bisect(lambda f: loss.subgradient(f, y) + u, box, len(y))
    best = np.clip(best, *box)
    return best, loss.value(best, y) + u * best - excess


def prox(loss: Loss, v: Vector, y: Vector, step: float, box: Box) -> Vector:
    """The ``f`` that minimises ``L(f, y) + (f - v)² / (2 step)``. Any search keeps to the box."""
    near = loss.prox(v, y, step)
    if near is None:
        near = bisect(lambda f: step * loss.subgradient(f, y) + f - v, box, len(y))[0]
    return near
