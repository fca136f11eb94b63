"""What every fairness constraint offers to the judge and to the solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple, TypeVar

import cvxpy as cp
import numpy as np
import pandas as pd

from mmfair.comparisons.family import Tangent
from mmfair.core.checks import Indices, Mask, Matrix, Vector
from mmfair_solvers.oracles import Cut

FEASIBILITY = 1e-9
"""A limit counts as met when it is exceeded by at most this share of the bounds' width."""


def tolerance(scores: Vector, width: float) -> float:
    """By how much a limit may be exceeded. Bounds far wider than the scores excuse nothing."""
    return float(FEASIBILITY * min(width, 10 ** np.ceil(np.log10(np.abs(scores).max() or 1))))


class Listed(NamedTuple):
    """A set's pairs as (person, whom they are compared with), and the gap allowed, if known."""

    name: str
    pairs: Indices
    allowed: Vector | None

    def both_ways(self) -> "Listed":
        allowed = None if self.allowed is None else np.tile(self.allowed, 2)
        pairs, first = np.unique(np.r_[self.pairs, self.pairs[:, ::-1]], axis=0, return_index=True)
        return Listed(self.name, pairs, None if allowed is None else allowed[first])


class CvxpyForm(NamedTuple):
    """A constraint's cvxpy rows, and the cut that their duals give once they are solved."""

    rows: list[cp.Constraint]
    cut: Callable[[], Cut]


class Constraint(ABC):
    """Rows ``g(f) <= limits``, where ``g`` is convex and depends only on differences of scores.

    Constant scores give ``g = 0``, so there is always a feasible point to shrink towards.
    """

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each row."""

    @property
    @abstractmethod
    def limits(self) -> Vector:
        """The most that each row may be."""

    @abstractmethod
    def _check(self, n: int) -> None:
        """Refuse a number of people that the pairs do not fit."""

    @abstractmethod
    def _at(self, scores: Vector) -> Tangent:
        """The NumPy form: ``g`` and its subgradients."""

    @abstractmethod
    def leans(self, scores: Vector) -> Vector:
        """Each row's mean of the first person's score less the second's."""

    @abstractmethod
    def listed(self, rows: Indices) -> Iterator[Listed]:
        """The pairs of those of these rows that list them."""

    def marked_down(self, scores: Vector, group: Mask) -> Callable[[float], Vector]:
        """``g(scores - s * group)``, as a function of ``s``."""
        return lambda s: self._at(scores - s * group).values

    @abstractmethod
    def _to_cvxpy(self, scores: cp.Expression) -> CvxpyForm: ...

    @abstractmethod
    def _listing_cost(self) -> tuple[float, float]:
        """Upper bounds on the pairs and on the weights in the cvxpy form."""

    @abstractmethod
    def _cells(self, n: int) -> Indices:
        """Labels such that people of one label are interchangeable."""

    @abstractmethod
    def _components(self, n: int, rows: Mask) -> Indices:
        """Label the people whom the pairs of these rows connect. The unpaired get -1."""

    @abstractmethod
    def _merged(self, point: Indices, counts: Vector, unit: float) -> "Constraint":
        """The same rows over merged points, with scores measured in ``unit``."""

    @property
    def _slack(self) -> float:
        """The part of the limits that Algorithm 3.1 calls τ. It cannot run on 0."""
        return 0.0

    def _sample(self, size: int, rng: np.random.Generator) -> tuple[Indices, Matrix]:
        """Pairs (rows, size, 2) and allowances: the mean of ``max(0, gap - allowance)`` is ``g``.

        Needed only where there is a slack.
        """
        raise NotImplementedError

    def _tie_costs(self) -> Vector:
        """For each row that forces its people to be equal, 1 over its lightest pair's weight."""
        return np.asarray(self.limits == 0, dtype=float)

    def _ties(self, n: int) -> Indices:
        """Label the people whom a limit of 0 forces to be equal. The rest get -1."""
        return self._components(n, self._tie_costs() > 0)

    def _headroom(self, scores: Vector, floor: float) -> float:
        """The largest ``t`` for which ``t * scores`` meets every limit, raised to ``floor``."""
        values = self._at(scores).values
        return float(
            np.min(np.maximum(self.limits, floor)[values > 0] / values[values > 0], initial=np.inf)
        )

    def _evidence(self) -> pd.DataFrame:
        """Columns for an audit, among them ``upper_limit`` and ``pairs``."""
        return pd.DataFrame({"upper_limit": self.limits, "pairs": 1.0})


C = TypeVar("C", bound=Constraint)


def altered(constraint: C, **fields: object) -> C:
    """A copy of a frozen constraint with some fields replaced, which are not checked again."""
    other = copy(constraint)
    for name, value in fields.items():
        object.__setattr__(other, name, value)
    return other


def dual(row: cp.Constraint) -> Vector:
    """The row's multipliers. Any non-negative numbers give a valid cut, so repair the rest."""
    values = np.zeros(row.shape) if row.dual_value is None else row.dual_value
    return np.maximum(np.nan_to_num(np.atleast_1d(values), posinf=0), 0)


def as_constraints(
    constraints: Iterable[Constraint] | Constraint, n: int
) -> tuple[Constraint, ...]:
    listed = tuple(constraints) if isinstance(constraints, Iterable) else (constraints,)
    if not listed:
        raise ValueError("constraints is empty. Give at least one, such as Multifair(...).")
    for constraint in listed:
        if not isinstance(constraint, Constraint):
            raise TypeError(
                "constraints must be Multifair, StrongMultifair or MetricFair, not "
                f"{type(constraint).__name__}."
            )
        constraint._check(n)
    return listed


def row_names(constraints: Sequence[Constraint]) -> pd.Index:
    return pd.Index([name for constraint in constraints for name in constraint.names], name="set")
