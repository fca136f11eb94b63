"""Losses, person by person. Each keeps its cvxpy form and its NumPy form side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import cvxpy as cp
import numpy as np

from mmfair.core.checks import Vector

Bounds = tuple[float, float]
Slope = float | Vector


class Loss(Protocol):
    """``L(f, y)`` for scores ``f`` and targets ``y``. It is least at ``f = y``."""

    quadratic: ClassVar[bool]
    degree: ClassVar[int]
    """Multiplying scores, targets and bounds by ``s`` multiplies the loss by ``s ** degree``."""

    def expression(self, scores: cp.Expression, targets: Vector, shares: Vector) -> cp.Expression:
        """The mean loss, where ``shares`` sum to 1."""

    def value(self, scores: Vector, targets: Vector) -> Vector: ...

    def subgradient(self, scores: Vector, targets: Vector) -> Vector: ...

    def conjugate(self, u: Vector, targets: Vector, bounds: Bounds) -> Vector:
        """The maximum over ``f`` within ``bounds`` of ``u f - L(f, y)``."""

    def prox(self, scores: Vector, targets: Vector, step: float) -> Vector:
        """The minimiser over ``f`` of ``L(f, y) + (f - scores)² / (2 step)``."""


@dataclass(frozen=True)
class SquaredLoss:
    """``½ (f - y)²``: moves many people, each of them a little."""

    quadratic: ClassVar[bool] = True
    degree: ClassVar[int] = 2

    def expression(self, scores: cp.Expression, targets: Vector, shares: Vector) -> cp.Expression:
        return shares @ cp.square(scores - targets) / 2

    def value(self, scores: Vector, targets: Vector) -> Vector:
        return (scores - targets) ** 2 / 2

    def subgradient(self, scores: Vector, targets: Vector) -> Vector:
        return scores - targets

    def conjugate(self, u: Vector, targets: Vector, bounds: Bounds) -> Vector:
        best = np.clip(targets + u, *bounds)
        return u * best - self.value(best, targets)

    def prox(self, scores: Vector, targets: Vector, step: float) -> Vector:
        return (scores + step * targets) / (1 + step)


class _Kinked:
    """A loss made of two straight lines that meet at the target."""

    quadratic: ClassVar[bool] = False

    def slopes(self, targets: Vector) -> tuple[Slope, Slope]:
        """Below the target and above it."""
        raise NotImplementedError

    def value(self, scores: Vector, targets: Vector) -> Vector:
        below, above = self.slopes(targets)
        return np.maximum(below * (scores - targets), above * (scores - targets))

    def subgradient(self, scores: Vector, targets: Vector) -> Vector:
        below, above = self.slopes(targets)
        return below * (scores < targets) + above * (scores > targets)

    def conjugate(self, u: Vector, targets: Vector, bounds: Bounds) -> Vector:
        below, above = self.slopes(targets)
        down, up = np.maximum(below - u, 0), np.maximum(u - above, 0)
        return u * targets + down * (targets - bounds[0]) + up * (bounds[1] - targets)

    def prox(self, scores: Vector, targets: Vector, step: float) -> Vector:
        below, above = self.slopes(targets)
        return scores - np.clip(scores - targets, step * below, step * above)


@dataclass(frozen=True)
class AbsoluteLoss(_Kinked):
    """``|f - y|``: moves few people, each of them further."""

    degree: ClassVar[int] = 1

    def expression(self, scores: cp.Expression, targets: Vector, shares: Vector) -> cp.Expression:
        return shares @ cp.abs(scores - targets)

    def slopes(self, targets: Vector) -> tuple[Slope, Slope]:
        return -1.0, 1.0


@dataclass(frozen=True)
class HingeLoss(_Kinked):
    """``max(0, 1 - f̃ ỹ)``, where ~ maps the bounds onto [-1, 1] and each target is a bound."""

    bounds: Bounds
    degree: ClassVar[int] = 0

    def expression(self, scores: cp.Expression, targets: Vector, shares: Vector) -> cp.Expression:
        low, high = self.bounds
        signed = (2 * scores - low - high) / (high - low)
        return shares @ cp.pos(1 - cp.multiply(signed, np.sign(2 * targets - low - high)))

    def slopes(self, targets: Vector) -> tuple[Slope, Slope]:
        low, high = self.bounds
        slope = -np.sign(2 * targets - low - high) * 2 / (high - low)
        return np.minimum(slope, 0), np.maximum(slope, 0)


LOSSES: dict[str, Callable[[Bounds], Loss]] = {
    "squared": lambda bounds: SquaredLoss(),
    "absolute": lambda bounds: AbsoluteLoss(),
    "hinge": HingeLoss,
}
