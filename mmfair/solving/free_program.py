"""Free scores as a `SeparableProgram`. People whom a limit of 0 ties share one coordinate."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from mmfair.comparisons.labels import representatives
from mmfair.core.checks import Matrix, Vector
from mmfair.model.problem import Problem
from mmfair.solving.program import ScoreProgram, best_multiple
from mmfair.solving.restoring import Links, restore
from mmfair_solvers.oracles import Cut


class FreeProgram(ScoreProgram):
    """``x = scale * scores``, where ``scale²`` is the share of the people at each coordinate."""

    def __init__(self, problem: Problem, links: Links) -> None:
        super().__init__(problem)
        y, self.links = problem.targets, links
        rows = np.arange(len(y))
        keys = np.where(links.ties < 0, rows, len(y) + links.ties)
        self.coordinate = np.unique(keys, return_inverse=True)[1]
        self.tied = bool((self.coordinate != rows).any())
        self.scale = np.sqrt(np.bincount(self.coordinate, problem._shares))
        self.basis = sparse.csr_array((1 / self.scale[self.coordinate], (rows, self.coordinate)))
        self.blocks = links.blocks[representatives(self.coordinate)]
        self.hull = float(y.min()), float(y.max())  # some optimum lies within it

    @cached_property
    def start(self) -> Vector:
        if self.tied and not self.quadratic:
            return self._bisect(np.zeros(len(self.scale)), curvature=0)
        return self.nearest(self.problem.targets)

    def scores(self, x: Vector) -> Vector:
        return (x / self.scale)[self.coordinate] if self.tied else x / self.scale

    def pull_back(self, slopes: Matrix) -> Matrix:
        if self.tied or sparse.issparse(slopes):
            return slopes @ self.basis
        return slopes / self.scale

    def project(self, x: Vector) -> Vector:
        return np.clip(x, self.hull[0] * self.scale, self.hull[1] * self.scale)

    def restore(self, x: Vector) -> Vector:
        return self.nearest(restore(self.problem, self.links, self.scores(x)))

    def prox(self, x: Vector, step: float) -> Vector:
        if self.tied:
            return self._bisect(-x / step, curvature=1 / step)
        return self.scale * self.problem._loss.prox(x / self.scale, self.problem.targets, step)

    def bound(self, cut: Cut) -> tuple[float, Vector]:
        if self.quadratic:
            t = best_multiple(self.start, cut)
            bound = self.objective(self.start) + t**2 * float(cut.slope @ cut.slope) / 2
        elif self.tied:  # each trial of t would take a bisection
            bound, t = self._least(cut), 1.0
        else:
            search = minimize_scalar(
                lambda t: -self._least(cut.scaled(t)), bounds=(0, 2), options={"xatol": 1e-3}
            )
            bound, t = max((-search.fun, search.x), (self._least(cut), 1.0))
        return float(bound), self._with_tie_prices(t * cut.prices)

    def _least(self, cut: Cut) -> float:
        """The minimum of ``objective(x) + slope @ x - offset``, person by person."""
        if self.tied:
            x = self._bisect(cut.slope, curvature=0)
            return self.objective(x) + float(cut.slope @ x) - cut.offset
        problem = self.problem
        conjugates = problem._loss.conjugate(-cut.slope / self.scale, problem.targets, self.hull)
        return -float(problem._shares @ conjugates) - cut.offset

    def _bisect(self, slope: Vector, curvature: float) -> Vector:
        """Minimise ``objective(x) + slope @ x + curvature |x|² / 2``, to rounding."""
        low, high = self.hull[0] * self.scale, self.hull[1] * self.scale
        for _ in range(54):
            middle = (low + high) / 2
            rising = self.subgradient(middle) + slope + curvature * middle > 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        return low

    def _with_tie_prices(self, prices: Vector) -> Vector:
        """Give each limit of 0 a price at which no tie would rather come apart."""
        if self.links.ties.max() < 0:
            return prices
        costs = np.concatenate([c._tie_costs() for c in self.problem.constraints])
        pull = self.lipschitz * float(self.scale.max()) ** 2 / 2 + prices.sum()
        return prices + costs * pull
