"""A user's own cvxpy model, solved in units that suit the backend.

A backend's tolerances are absolute for numbers below 1, so it calls any point optimal if the
objective is small enough. Here the objective is rescaled, and the tolerances follow the scores.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mmfair.core.checks import Vector
from mmfair.solving.by_cvxpy import accuracies
from mmfair_solvers import cp
from mmfair_solvers.conic import accuracy_options, interruptible

_ORDINARY_SCORES = (1e-2, 1e2)  # sizes for which a backend's own units will do
_ORDINARY_OBJECTIVE = (1e-2, 1e3)  # times the size that it should have
# Beyond these, Clarabel can call a poor point optimal.
_LARGEST_SCORE, _LARGEST_VARIABLE, _LEAST_SLOPE = 1e7, 1e9, 1e-6
_LARGE_POWER = 1.25  # with 1, Clarabel stops early on large scores, and with 1.5 it finds no point
_COARSEST = 1e-3  # of tol: what to ask of a backend that cannot reach its usual accuracy
_NUDGE = 1e-4  # of the scores' size, to measure an objective whose optimum is near 0


class UserModel:
    """The problem as a minimisation. Its variables hold the current point."""

    def __init__(
        self,
        problem: cp.Problem,
        scores: cp.Expression,
        backend: str,
        options: Mapping[str, Any],
        tol: float,
    ) -> None:
        self.problem, self.scores, self.tol = problem, scores, tol
        self.backend, self.options = backend, options
        self.sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        self.variables = list({v.id: v for v in problem.variables() + scores.variables()}.values())
        self.unit = 1.0
        """The size of the scores."""
        self.factor = 1.0
        """What the objective is multiplied by."""
        self.solves = 0

    def values(self) -> list[np.ndarray]:
        """A variable that no row has held yet is 0."""
        given: list[Any] = [
            np.zeros(v.shape) if v.value is None else v.value for v in self.variables
        ]
        return [value.toarray() if sparse.issparse(value) else np.array(value) for value in given]

    def assign(self, values: Sequence[np.ndarray]) -> tuple[Vector, float]:
        """Move to this point, and return its scores and its loss."""
        for variable, value in zip(self.variables, values, strict=True):
            variable.project_and_assign(value)
        loss = self.sign * np.asarray(self.problem.objective.value).item()
        return np.array(self.scores.value, dtype=float), loss

    @property
    def _objective_size(self) -> float:
        """With small scores, this makes the duals as small, so that all the numbers are alike."""
        return self.unit ** (2 if self.unit < 1 else _LARGE_POWER)

    @property
    def objective(self) -> cp.Minimize:
        return cp.Minimize(self.sign * self.factor * self.problem.objective.args[0])

    @property
    def loss_unit(self) -> float:
        """The size of the user's objective, which the backend's accuracy is relative to."""
        return self._objective_size / self.factor

    def rescale(self, least_unit: float) -> None:
        """Change the units, if they do not suit the current point."""
        values = self.values()
        scores, loss = self.assign(values)
        size = float(np.abs(scores).max())
        unit = max(size, least_unit) or 1.0
        if not _ORDINARY_SCORES[0] <= unit / self.unit <= _ORDINARY_SCORES[1]:
            self.unit = unit
        if size > 0:
            with np.errstate(all="ignore"):
                nudged = self.assign([(1 + _NUDGE * unit / size) * value for value in values])[1]
            loss = max(abs(loss), np.nan_to_num(abs(nudged - loss), posinf=0))
            self.assign(values)
        share = abs(loss) / self.loss_unit
        if 0 < share < np.inf and not _ORDINARY_OBJECTIVE[0] <= share <= _ORDINARY_OBJECTIVE[1]:
            self.factor /= share

    def is_within_reach(self) -> bool:
        """Whether a backend's "optimal" can be believed, with numbers like the current point's."""
        largest_variable = max((np.abs(value).max() for value in self.values()), default=0)
        return bool(
            np.abs(np.asarray(self.scores.value)).max() <= _LARGEST_SCORE
            and largest_variable <= _LARGEST_VARIABLE
            and self._least_slope >= _LEAST_SLOPE
        )

    @cached_property
    def _least_slope(self) -> float:
        """Of the variables' entries that move the scores at all, how little one can."""
        gradients = [
            sparse.coo_array(g if sparse.issparse(g) else [[g]]) for g in self.scores.grad.values()
        ]
        slopes = np.concatenate([[1], *(abs(g).max(axis=1).data for g in gradients)])
        return float(slopes[slopes > 0].min())

    def solve(self, objective: cp.Minimize, rows: Sequence[cp.Constraint]) -> str:
        """Solve with these rows beside the model's own, and return cvxpy's status."""
        whole = cp.Problem(objective, [*self.problem.constraints, *rows])
        fine, small = accuracies(self.backend, self.tol)[0], min(self.unit, 1)
        for accuracy in sorted({fine, max(fine, _COARSEST * self.tol)}):
            ours = accuracy_options(self.backend, accuracy * small, gap=accuracy * small**2)
            self.solves += 1
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", message="Solution may be inaccurate")
                    interruptible(whole, **{"solver": self.backend, **ours, **self.options})
            except cp.SolverError as error:
                return f"{cp.SOLVER_ERROR}: {error}"
            if whole.status != cp.OPTIMAL_INACCURATE:
                break
        return str(whole.status)
