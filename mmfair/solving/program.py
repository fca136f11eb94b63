"""A problem as the solvers see it: a `Program` over coordinates ``x``.

The coordinates are orthonormal for the mean over people, so the squared loss is always
``½ |x - start|²`` plus a constant, whatever the weights or the features.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmfair.comparisons.family import Tangent
from mmfair.core.checks import Indices, Matrix, Vector
from mmfair.model.problem import Problem
from mmfair_solvers.oracles import Cut


class ScoreProgram(ABC):
    """What all hypotheses share. Each adds its domain, its way to restore, and its bound."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.limits = problem._limits
        self.quadratic = problem._loss.quadratic

    @property
    @abstractmethod
    def start(self) -> Vector: ...

    @abstractmethod
    def scores(self, x: Vector) -> Vector: ...

    @abstractmethod
    def pull_back(self, slopes: Matrix) -> Matrix:
        """Gradients with respect to the scores, as gradients with respect to ``x``."""

    @abstractmethod
    def project(self, x: Vector) -> Vector: ...

    @abstractmethod
    def restore(self, x: Vector) -> Vector: ...

    @abstractmethod
    def bound(self, cut: Cut) -> tuple[float, Vector]: ...

    def nearest(self, scores: Vector) -> Vector:
        """The coordinates whose scores are nearest to these."""
        return self.pull_back(self.problem._shares * scores)

    def objective(self, x: Vector) -> float:
        return self.problem._mean_loss(self.scores(x))

    def subgradient(self, x: Vector) -> Vector:
        return self.nearest(self.problem._loss.subgradient(self.scores(x), self.problem.targets))

    def linearize(self, x: Vector) -> "Linearization":
        return Linearization(self, x, self.problem._at(self.scores(x)))

    @cached_property
    def lipschitz(self) -> float:
        """The steepest that a person's loss gets within the range of the targets."""
        y = self.problem.targets
        ends = np.array([[y.min()], [y.max()]])
        return float(np.abs(self.problem._loss.subgradient(ends, y)).max())


@dataclass(frozen=True)
class Linearization:
    program: ScoreProgram
    x: Vector
    tangent: Tangent

    @cached_property
    def excess(self) -> Vector:
        return self.tangent.values - self.program.limits

    def slopes(self, rows: Indices) -> Matrix:
        return self.program.pull_back(self.tangent.slopes(rows))

    def cut(self, weights: Vector) -> Cut:
        slope = self.program.pull_back(self.tangent.slope(weights))
        return Cut(slope, float(slope @ self.x - weights @ self.excess), weights)


def best_multiple(start: Vector, cut: Cut) -> float:
    """The ``t >= 0`` that maximises the minimum of ``½ |x - start|² + t (slope @ x - offset)``."""
    length = float(cut.slope @ cut.slope)
    return max(float(cut.slope @ start - cut.offset), 0.0) / length if length > 0 else 0.0
