"""One small problem in any units, and its optimum by `solve`, `solve_cvxpy` and an MPS file.

Each function returns the mean loss in the original units.
"""

from dataclasses import dataclass

import cvxpy as cp
import highspy
import numpy as np

import mmfair as mf
from tests import brute

N = 12


@dataclass
class Rescaled:
    seed: int
    loss: str
    linear: bool
    scores: float = 1.0
    features: tuple[float, float] = (1.0, 1.0)
    weights: float = 1.0
    objective: float = 1.0

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        self.y, self.w = rng.random(N), rng.uniform(0.5, 2, N)
        self.X = np.c_[self.y + 0.2 * rng.normal(size=N), rng.normal(size=N)]
        self.groups = {"low": self.y < np.median(self.y), "high": self.y >= np.median(self.y)}
        self.listed = brute.list_pairs(self.groups)
        self.limits = rng.uniform(0.3, 0.9) * brute.mean_gaps(self.listed, self.y)
        self.loss_unit = self.scores ** (2 if self.loss == "squared" else 1)

    def mean_loss(self, moves):
        each = cp.square(moves) / 2 if self.loss == "squared" else cp.abs(moves)
        return self.w @ each / self.w.sum()

    def optimum(self):
        """In the original units, with every pair written out by hand."""
        f = self.X @ cp.Variable(2) + cp.Variable() if self.linear else cp.Variable(N)
        rows = brute.Case(None, self.listed, self.limits).rows(f)
        return cp.Problem(cp.Minimize(self.mean_loss(f - self.y)), rows).solve("CLARABEL")

    def fair(self):
        sets = mf.Comparisons.from_groups(self.groups)
        return mf.Multifair(sets, mf.Distances.known(self.scores * self.limits), 0)

    def problem(self):
        hypothesis = mf.Linear(self.X * self.features) if self.linear else None
        y, bounds, weights = self.scores * self.y, (0, self.scores), self.weights * self.w
        return mf.Problem(y, [self.fair()], self.loss, bounds, hypothesis, weights=weights)

    def by_solve(self):
        return mf.solve(self.problem()).loss / self.loss_unit

    def by_solve_cvxpy(self, **options):
        X = self.X * self.features
        f = X @ cp.Variable(2) + cp.Variable() if self.linear else cp.Variable(N)
        mine = cp.Problem(cp.Minimize(self.objective * self.mean_loss(f - self.scores * self.y)))
        found = mf.solve_cvxpy(mine, f, [self.fair()], **options)
        assert found.bound <= found.loss
        assert found.gap <= 1e-3
        return found.loss / self.objective / self.loss_unit

    def by_mps(self, folder):
        self.problem().to_mps(path := folder / "rescaled.mps")
        highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("time_limit", 5.0)
        assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
        highs.run()
        assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return highs.getObjectiveValue() / self.loss_unit
