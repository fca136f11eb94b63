"""Fairness inside a user's own cvxpy model: solve it, add tangents at its scores, and repeat."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from mmfair.comparisons.labels import representatives
from mmfair.core.checks import Indices, Vector, as_count, as_number, listing
from mmfair.core.errors import Infeasible, InputError, NotOptimalWarning, SolveError
from mmfair.model.constraints import (
    Constraint,
    Term,
    as_constraints,
    as_term,
    by_constraint,
    row_names,
)
from mmfair.model.explicit import dual, form_of
from mmfair.model.fairness import Fairness
from mmfair.model.side import KeepMeans, MoveLimit
from mmfair.solving.restoring import Links
from mmfair.solving.shortcuts import shortcuts
from mmfair_solvers import cp
from mmfair_solvers.conic import interruptible

_FEW_PAIRS = 5_000  # or three for each of many free scores: these are written out in full
_NEW_CUTS = 40
_ACCURACY = 1e-7  # of the scores' size: what a backend can do for a row that has no room


@dataclass(frozen=True, eq=False)
class CvxpySolution:
    """The result of `solve_cvxpy`. The model's variables hold the same point.

    Attributes
    ----------
    scores : ndarray, shape (n,)
        Checked in NumPy to meet the constraints, whatever the status.
    loss : float
        The model's own objective there.
    bound : float
        No fair point does better. **This is the backend's word**, from its duals.
    status : str
        "optimal" when the two are within ``tol``, or else "iteration_limit" or "time_limit".
    prices : Series
    rounds : int
        How many times the model was solved.
    """

    scores: Vector = field(repr=False)
    loss: float
    bound: float
    status: str
    prices: pd.Series = field(repr=False)
    rounds: int

    @property
    def gap(self) -> float:
        return abs(self.loss - self.bound) / abs(self.loss) if self.loss else 0.0


def solve_cvxpy(
    problem: cp.Problem,
    scores: cp.Expression,
    constraints: Iterable[Constraint],
    tol: float = 1e-3,
    *,
    backend: str | None = None,
    options: Mapping[str, Any] | None = None,
    max_iter: int = 50,
    time_limit: float | None = None,
) -> CvxpySolution:
    """Solve a convex cvxpy problem of your own, with its ``scores`` held to these constraints.

    Few pairs are written out. Otherwise each round solves your problem with the tangents found so
    far, against limits lowered by a margin that costs under ``tol``, until its scores are fair.
    That takes a few rounds where the scores depend on a few variables, and many where they are
    free.

    Parameters
    ----------
    problem : cvxpy.Problem
        It is not changed, but its variables are given the answer.
    scores : affine cvxpy expression, shape (n,)
    constraints : list of Constraint
        `MoveLimit` and `KeepMeans` need targets, so pass their ``for_targets(y)``.
    tol : float
        The relative gap in the objective to stop at.
    backend, options
        cvxpy's solver, Clarabel by default, and keywords for it.
    max_iter, time_limit
        In rounds, and in seconds, checked between rounds.

    Raises
    ------
    Infeasible
        If the backend finds that no point of the model meets the constraints.
    SolveError
        If the backend fails, or no round gives fair scores.

    Examples
    --------
    >>> w = cp.Variable()
    >>> mine = cp.Problem(cp.Minimize(cp.square(w - 1)))
    >>> result = mf.solve_cvxpy(mine, w * np.array([0, 2]), [mf.MetricFair([(0, 1)], [0.5])])
    >>> round(float(w.value), 3), result.status
    (0.25, 'optimal')
    """
    if not isinstance(problem, cp.Problem) or not isinstance(scores, cp.Expression):
        raise TypeError("problem must be a cvxpy Problem, and scores a cvxpy expression.")
    if not problem.is_dcp() or problem.is_mixed_integer():
        raise InputError("must be convex by cvxpy's rules, with no integers.", argument="problem")
    if not scores.is_affine() or scores.size != max(scores.shape, default=0):
        raise InputError("must be affine, with one entry for each person.", argument="scores")
    given = as_constraints(constraints)
    for moves in (c for c in given if isinstance(c, MoveLimit | KeepMeans)):
        raise InputError(f"{type(moves).__name__} needs targets here. Pass its for_targets(y).")
    terms = tuple(as_term(constraint, np.zeros(scores.size)) for constraint in given)
    tol, began = as_number(tol, "tol", 0, 1, strict=True), perf_counter()
    limit = np.inf if time_limit is None else as_number(time_limit, "time_limit", strict=True)
    model = _Model(
        problem,
        cp.vec(scores, order="F"),
        terms,
        {"solver": backend or "CLARABEL", **(options or {})},
    )

    status = "iteration_limit"
    for _ in range(as_count(max_iter, "max_iter")):
        model.round(tol)
        if model.proven(tol) or perf_counter() - began > limit:
            status = "optimal" if model.proven(tol) else "time_limit"
            break
    result = model.result(status)
    if status != "optimal":
        ended = (
            f'solve_cvxpy ended with status "{status}". The scores are fair, but the gap is '
            f"{result.gap:.2g}."
        )
        warnings.warn(NotOptimalWarning(ended, remedy="Raise $tol or $max_iter."), stacklevel=2)
    return result


@dataclass(frozen=True)
class _Point:
    """Values for the model's variables, with the objective to minimise and each row's excess."""

    values: list[np.ndarray]
    scores: Vector
    loss: float
    excess: Vector


class _Model:
    def __init__(
        self,
        problem: cp.Problem,
        scores: cp.Expression,
        terms: tuple[Term, ...],
        options: dict[str, Any],
    ) -> None:
        self.problem, self.scores, self.terms, self.options = problem, scores, terms, options
        self.sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        self.variables = list({v.id: v for v in problem.variables() + scores.variables()}.values())
        free = sum(variable.size for variable in scores.variables()) >= scores.size / 10
        few = max(_FEW_PAIRS, 3 * scores.size * free)
        self.written = [not isinstance(t, Fairness) or t.listing_cost()[0] <= few for t in terms]
        self.limits = np.concatenate([term.limits for term in terms])
        self.room = self.limits * np.concatenate(
            [np.full(len(t.limits), isinstance(t, Fairness)) for t in terms]
        )
        ties = Links.of(shortcuts(terms, np.zeros(scores.size)), scores.size).ties
        tied = np.flatnonzero(ties >= 0)
        self.fixed = (
            [scores[tied] == scores[representatives(ties + 1)[ties[tied] + 1]]] if len(tied) else []
        )
        self.slopes, self.offsets = np.zeros((0, scores.size)), np.zeros(0)
        self.rows: Indices = np.zeros(0, dtype=np.intp)
        self.margin = 1e-6 if all(self.written) else 1e-2
        self.bound, self.prices, self.rounds = -np.inf, np.zeros(len(self.limits)), 0
        self.best: _Point | None = None
        self.anchor: _Point | None = None
        self.last: _Point | None = None

    def proven(self, tol: float) -> bool:
        return (
            self.best is not None
            and self.best.loss - self.bound <= tol * abs(self.best.loss) + 1e-9
        )

    def round(self, tol: float) -> None:
        try:
            prices = self._solve(self.problem.objective, -self.margin * self.room)
        except SolveError:  # which is how a backend may take an infeasible problem
            if isinstance(proof := self._infeasible(), Infeasible) and proof.excess < _ACCURACY:
                raise
            raise proof from None
        if prices is None:
            if self.margin == 0:
                raise self._infeasible()
            self.margin = self.margin / 30 if self.margin > 1e-6 else 0.0
            return
        here = self._point([np.array(variable.value) for variable in self.variables])
        cost = float(prices @ self.room)  # of the whole margin, by the duals
        if (bound := here.loss - self.margin * cost) > self.bound:
            self.bound, self.prices = bound, prices
        if cost > 0:
            self.margin = min(
                1e-2 if not all(self.written) else 1e-6, tol * abs(here.loss) / (2 * cost)
            )
        if self.anchor is None and self.rounds == 6:  # equal scores have room in every set
            equal = self.scores == cp.Variable()
            if self._solve(self.problem.objective, 0 * self.room, [equal]) is not None:
                self._offer(self._point([np.array(variable.value) for variable in self.variables]))
        # Tangents on the way to earlier points cost no solve, and steady the next one.
        between = [
            (here.scores + other.scores) / 2 for other in (self.last, self._offer(here)) if other
        ]
        for scores in here.scores, *between:
            self._cut(scores)
        self.last = here

    def _solve(
        self, objective: Any, slack: Any, more: Iterable[cp.Constraint] = ()
    ) -> Vector | None:
        """The prices, or None if the backend finds no feasible point."""
        spans = by_constraint(self.terms, np.arange(len(self.limits)))
        forms = [
            (own, form_of(term, self.scores, slack[own]))
            for term, own, full in zip(self.terms, spans, self.written, strict=True)
            if full
        ]
        cuts = (
            [self.slopes @ self.scores <= self.offsets + slack[self.rows]] if len(self.rows) else []
        )
        rows = [row for _, form in forms for row in form.rows.values()]
        whole = cp.Problem(objective, [*self.problem.constraints, *self.fixed, *rows, *cuts, *more])
        self.rounds += 1
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message="Solution may be inaccurate")
                interruptible(whole, **self.options)
        except cp.SolverError as error:
            raise SolveError(
                f"The backend failed: {error}", remedy="Try another $backend."
            ) from error
        if whole.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
            return None
        if whole.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            remedy = "The problem must have an optimum without fairness too: bound its variables."
            raise SolveError(f'The backend ended with status "{whole.status}".', remedy=remedy)
        prices = np.zeros(len(self.limits))
        np.add.at(prices, self.rows, dual(cuts[0]) if cuts else 0)
        for own, form in forms:
            prices[own] = form.prices()
        return prices

    def _point(self, values: list[np.ndarray]) -> _Point:
        for variable, value in zip(self.variables, values, strict=True):
            variable.project_and_assign(value)
        f = np.array(self.scores.value, dtype=float)
        excess = np.concatenate([term.value(f) for term in self.terms]) - self.limits
        rounding = (
            _ACCURACY * (self.room == 0) * np.maximum(np.abs(self.limits), max(np.abs(f).max(), 1))
        )
        return _Point(
            values,
            f,
            self.sign * np.asarray(self.problem.objective.value).item(),
            excess - rounding,
        )

    def _offer(self, point: _Point) -> _Point | None:
        """Keep the point if it is fair, or else the last fair one on the way from the anchor."""
        over, anchor = point.excess > 0, self.anchor
        if not over.any():
            self.anchor = anchor or point
        elif anchor is None:
            return None
        else:
            t = (1 - 1e-9) * np.min(anchor.excess[over] / (anchor.excess - point.excess)[over])
            point = self._point(
                [a + t * (v - a) for a, v in zip(anchor.values, point.values, strict=True)]
            )
        if (point.excess <= 0).all() and (self.best is None or point.loss < self.best.loss):
            self.best = point
        return point

    def _cut(self, scores: Vector) -> None:
        spans = by_constraint(self.terms, np.arange(len(self.limits)))
        for term, own, full in zip(self.terms, spans, self.written, strict=True):
            if not full:
                tangent = term.tangent(scores)
                tight = (tangent.values - term.limits) / np.where(
                    term.limits > 0, term.limits, np.inf
                )
                rows = np.argsort(-tight)[
                    : min(int(np.sum((tight > -0.1) & (term.limits > 0))), _NEW_CUTS)
                ]
                slopes = tangent.slopes(rows)
                slopes = slopes if isinstance(slopes, np.ndarray) else slopes.toarray()
                offsets = slopes @ scores - tangent.values[rows] + term.limits[rows]
                self.slopes, self.offsets = np.r_[self.slopes, slopes], np.r_[self.offsets, offsets]
                self.rows = np.r_[self.rows, own[rows]]

    def _infeasible(self) -> Exception:
        """Raise every limit by as little as will do. Those prices name the rows in conflict."""
        excess, self.fixed = cp.Variable(nonneg=True), []
        prices = self._solve(cp.Minimize(excess), excess * np.ones(len(self.limits)))
        if prices is None:
            return InputError(
                "has no feasible point, even without these constraints.", argument="problem"
            )
        named = pd.Series(prices, row_names(self.terms), name="price").sort_values(ascending=False)
        named = named[named > 1e-6]
        return Infeasible(
            "By the backend's word, no point of the model meets these limits: "
            f"{listing(named.index, 10)}.",
            named,
            float(np.asarray(excess.value)),
            remedy="Loosen or drop one of them, or a constraint of the model.",
        )

    def result(self, status: str) -> CvxpySolution:
        if self.best is None:
            raise SolveError(
                f'solve_cvxpy ended with status "{status}", with neither fair scores nor a proof '
                "that there are none.",
                remedy="Raise $max_iter or $time_limit.",
            )
        best = self._point(self.best.values)
        prices = pd.Series(self.prices, row_names(self.terms), name="price")
        return CvxpySolution(
            best.scores, self.sign * best.loss, self.sign * self.bound, status, prices, self.rounds
        )
