"""One immutable problem, its cvxpy model, and the judge of every solver."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mmfair.comparisons.family import Tangent, stack
from mmfair.core.checks import Vector, as_bounds, as_vector, check_choice, check_within, refuse_rows
from mmfair.core.errors import UnsupportedProblem
from mmfair.model.constraints import Constraint, CvxpyForm, as_constraints, tolerance
from mmfair.model.hypotheses import Linear, free_variables
from mmfair.model.losses import LOSSES, Bounds, Loss

MAX_PAIRS = 125_000
"""The most pairs in a cvxpy model: all those of 500 people."""
MAX_WEIGHTS = 10_000_000
"""The most entries in its averaging matrix: one for each pair in each set."""


@dataclass(frozen=True)
class Evaluation:
    """Scores as judged in NumPy on all the people.

    Attributes
    ----------
    loss : float
    violation : float
        The most by which any limit, or for free scores a bound, is exceeded. 0 if none is.
    excess : ndarray
        Each row's value less its limit, in the constraints' order.
    """

    loss: float
    violation: float
    excess: Vector = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class CvxpyModel:
    """A problem as an explicit cvxpy model, to read and to extend.

    Attributes
    ----------
    problem : cvxpy.Problem
        Its value is the mean loss.
    scores : cvxpy.Variable, shape (n,)
    constraints : list of cvxpy.Constraint
        Those of the hypothesis, then those of each fairness constraint.
    coef, intercept : cvxpy.Variable or None
        For a `Linear` hypothesis.
    """

    problem: cp.Problem
    scores: cp.Variable
    constraints: list[cp.Constraint]
    coef: cp.Variable | None
    intercept: cp.Variable | None
    _forms: list[CvxpyForm] = field(repr=False)


@dataclass(frozen=True, eq=False, init=False)
class Problem:
    """Minimise the mean of ``loss(f[i], targets[i])`` over scores ``f`` that are fair.

    Parameters
    ----------
    targets : shape (n,)
        The scores to stay close to, or the labels to fit. They lie within ``bounds``.
    constraints : list of Multifair, StrongMultifair or MetricFair
    loss : {"squared", "absolute", "hinge"}
        ``½ (f - y)²``, ``|f - y|``, or ``max(0, 1 - f̃ ỹ)`` with the bounds mapped onto [-1, 1].
        The hinge needs every target to be one of the two bounds.
    bounds : (low, high)
    hypothesis : Linear, optional
        By default the scores are free within the bounds.

    Examples
    --------
    >>> import mmfair as mf
    >>> problem = mf.Problem([0.0, 1.0], [mf.MetricFair([(0, 1)], [0.25])])
    >>> problem.evaluate([0.0, 0.5])
    Evaluation(loss=0.0625, violation=0.25)
    """

    targets: Vector = field(repr=False)
    constraints: tuple[Constraint, ...]
    loss: str
    bounds: Bounds
    hypothesis: Linear | None

    def __init__(
        self,
        targets: ArrayLike,
        constraints: Iterable[Constraint],
        loss: str = "squared",
        bounds: ArrayLike = (0, 1),
        hypothesis: Linear | None = None,
    ) -> None:
        y, limits = as_vector(targets, "targets"), as_bounds(bounds)
        check_within(y, "targets", limits)
        check_choice(loss, "loss", LOSSES)
        if loss == "hinge":
            problem = 'is not one of the bounds, as the hinge loss needs. Use "squared" for scores.'
            refuse_rows(~np.isin(y, limits), "targets", y, problem)
        if hypothesis is not None and not isinstance(hypothesis, Linear):
            raise TypeError(f"hypothesis must be Linear(X), not {type(hypothesis).__name__}.")
        if hypothesis is not None and len(hypothesis.X) != len(y):
            raise ValueError(f"X has {len(hypothesis.X):,} rows, but there are {len(y):,} targets.")
        fair = as_constraints(constraints, len(y))
        vars(self).update(targets=y, constraints=fair, loss=loss, bounds=limits)
        vars(self).update(hypothesis=hypothesis)

    def evaluate(self, scores: ArrayLike) -> Evaluation:
        """Judge any scores: their loss, and how far they are from fair."""
        f = as_vector(scores, "scores", len(self.targets))
        excess = self._at(f).values - self._limits
        violation = excess.max(initial=0)
        if self.hypothesis is None:
            violation = max(violation, self.bounds[0] - f.min(), f.max() - self.bounds[1])
        return Evaluation(self._mean_loss(f), float(violation), excess)

    def to_cvxpy(self) -> CvxpyModel:
        """The explicit model, with a variable for each pair. Refused past 125,000 pairs.

        Examples
        --------
        >>> import cvxpy as cp, mmfair as mf
        >>> model = mf.Problem([0.0, 1.0], [mf.MetricFair([(0, 1)], [0.25])]).to_cvxpy()
        >>> mine = cp.Problem(model.problem.objective, [*model.constraints, model.scores >= 0.5])
        >>> _ = mine.solve(solver="CLARABEL")
        >>> model.scores.value.round(4)
        array([0.5 , 0.75])
        """
        self._check_listing()
        scores, rows, coef, intercept = (
            self.hypothesis._to_cvxpy(self.bounds)
            if self.hypothesis
            else free_variables(len(self.targets), self.bounds)
        )
        forms = [constraint._to_cvxpy(scores) for constraint in self.constraints]
        rows = rows + [row for form in forms for row in form.rows]
        objective = cp.Minimize(self._loss.expression(scores, self.targets, self._shares))
        return CvxpyModel(cp.Problem(objective, rows), scores, rows, coef, intercept, forms)

    @cached_property
    def _shares(self) -> Vector:
        """Each row's weight in the mean loss. Rows that stand for several people weigh more."""
        return np.broadcast_to(1 / len(self.targets), len(self.targets))

    @cached_property
    def _loss(self) -> Loss:
        return LOSSES[self.loss](self.bounds)

    @cached_property
    def _limits(self) -> Vector:
        return np.concatenate([constraint.limits for constraint in self.constraints])

    @property
    def _tolerance(self) -> float:
        return tolerance(self.targets, self.bounds[1] - self.bounds[0])

    def _mean_loss(self, scores: Vector) -> float:
        return float(np.sum(self._shares * self._loss.value(scores, self.targets)))

    def _at(self, scores: Vector) -> Tangent:
        return stack([constraint._at(scores) for constraint in self.constraints], len(scores))

    def _headroom(self, scores: Vector, floor: float) -> float:
        return min(constraint._headroom(scores, floor) for constraint in self.constraints)

    def _listing_cost(self) -> tuple[float, float]:
        pairs, weights = np.sum([c._listing_cost() for c in self.constraints], axis=0)
        return pairs, weights

    def _check_listing(self) -> None:
        pairs, weights = self._listing_cost()
        if pairs > MAX_PAIRS or weights > MAX_WEIGHTS:
            others = '"switching"' if self.hypothesis else '"cutting-plane" or "switching"'
            raise UnsupportedProblem(
                f"The cvxpy model would list up to {pairs:,.0f} pairs, with {weights:,.0f} places "
                f"in sets. The limits are {MAX_PAIRS:,} and {MAX_WEIGHTS:,}. "
                f"Use the solver {others}."
            )


def unchecked_problem(**fields: object) -> Problem:
    """A problem from parts that are known to be valid. ``_shares`` may be among them."""
    problem = object.__new__(Problem)
    vars(problem).update(fields)
    return problem
