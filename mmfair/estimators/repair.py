"""A repair that is fitted once and then applied to anyone."""

import warnings
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mmfair.auditing import Audit
from mmfair.auditing.held_out import audit_population
from mmfair.comparisons.subgroups import Grouping, Subgroups
from mmfair.core.checks import (
    Seed,
    Vector,
    as_bounds,
    as_number,
    as_vector,
    check_columns,
    check_within,
    listing,
)
from mmfair.distances import Distances
from mmfair.estimators.binding import bind, rated_people, with_margin
from mmfair.estimators.price_rule import PriceRule
from mmfair.model import Multifair, Problem
from mmfair.solving import solve


class MultifairRepair(BaseEstimator):
    """Learn the least squared change that makes scores multifair, as a rule for anyone.

    A person's new score depends on their own row alone, and rises with their old one. On new
    people the guarantee is statistical: leave a ``margin``, and `audit` held-out people.

    Parameters
    ----------
    rule : Subgroups
    similarity : Ratings or Metric
    tau : float
    score_column : str
    bounds : (low, high)
    margin : float
        Fit to limits this much lower, to leave room for new people.
    solver, tol
        As in `solve`. The rule is only as good as the prices, so ``tol`` is tight.

    Attributes
    ----------
    prices_, limits_ : Series
        By set. The limits are before the margin.
    columns_ : list of str
        The columns that `predict` needs.
    solution_ : Solution
        On the fitted people. It holds their rows, so it is not saved.

    Examples
    --------
    >>> import mmfair as mf
    >>> people = pd.DataFrame({"sex": ["f", "m"], "debt": [0.0, 1.0], "score": [0.0, 1.0]})
    >>> similarity = mf.Metric([[1.0]], columns=["debt"], lipschitz=0.1)
    >>> repair = MultifairRepair(mf.Subgroups(["sex"]), similarity, tau=0.05).fit(people)
    >>> repair.predict(pd.DataFrame({"sex": ["f", "m"], "score": [0.1, 1.0]})).round(3)
    array([0.525, 0.575])
    """

    def __init__(
        self,
        rule: Any,
        similarity: Any,
        tau: float = 0.02,
        score_column: str = "score",
        *,
        bounds: tuple[float, float] = (0, 1),
        margin: float = 0.0,
        solver: str = "auto",
        tol: float = 1e-5,
    ) -> None:
        self.rule = rule
        self.similarity = similarity
        self.tau = tau
        self.score_column = score_column
        self.bounds = bounds
        self.margin = margin
        self.solver = solver
        self.tol = tol

    def fit(
        self, X: pd.DataFrame, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Solve the program on the people ``X``, and keep its prices. ``y`` is not used."""
        if not isinstance(self.rule, Subgroups):
            raise TypeError(
                f"rule must be Subgroups, not {type(self.rule).__name__}: new people can only be "
                "placed in groups."
            )
        low, high = bounds = as_bounds(self.bounds)
        scores = _scores(X, self.score_column, bounds)
        grouping = Grouping.learn(self.rule, rated_people(self.similarity, X))
        fair = bind(self.rule, grouping, self.similarity, X, self.tau, high - low)
        problem = Problem(
            scores, [with_margin(fair, self.margin)], bounds=bounds, weights=sample_weight
        )
        self.solution_ = found = solve(problem, self.solver, self.tol)
        prices = found.prices.to_numpy()
        rule = PriceRule.learn(grouping.place(X), found.scores, prices, fair.sets.sizes)
        settings = {"tau": fair.tau, "score_column": self.score_column, "bounds": bounds}
        self._adopt(grouping, rule, fair.distances, prices, **settings)
        return self

    def _adopt(
        self, grouping: Grouping, rule: PriceRule, known: Distances, prices: Vector, **settings: Any
    ) -> None:
        """Fitted state. ``settings`` are copied so that `set_params` cannot change it."""
        self._grouping, self._price_rule, self._distances = grouping, rule, known
        self._settings = settings
        names = pd.Index(known.names, name="set")
        self.prices_ = pd.Series(prices, names, name="price")
        self.limits_ = pd.Series(known.lower + settings["tau"], names, name="limit")
        needed = [settings["score_column"], *grouping.columns, *grouping.matched_on]
        self.columns_ = list(dict.fromkeys(needed))

    def predict(self, X: pd.DataFrame) -> Vector:
        """The repaired score of each person. A stratum that was not fitted is refused."""
        check_is_fitted(self)
        bounds = self._settings["bounds"]
        scores = _scores(X, self._settings["score_column"], bounds)
        if len(scores) == 0:
            return np.zeros(0)
        placed = self._grouping.place(X)
        stratum = pd.Index(self._price_rule.strata).get_indexer(placed.strata)
        if (stratum < 0).any():
            unseen = [name for name, at in zip(placed.strata, stratum, strict=True) if at < 0]
            raise ValueError(
                f"people, row {np.argmax(stratum[placed.stratum] < 0)}: nobody with "
                f"{listing(unseen)} was fitted, so there is nobody to compare such people with. "
                "Fit on people who include them, or match on fewer columns."
            )
        if placed.unseen:
            warnings.warn(
                f"Nobody with {listing(placed.unseen)} was fitted. Such people are repaired by "
                "their other groups alone. Check the spelling, or fit again.",
                stacklevel=2,
            )
        return np.clip(self._price_rule.apply(scores, placed, stratum[placed.stratum]), *bounds)

    def audit(self, X: pd.DataFrame, *, confidence: float = 0.95, random_state: Seed = 0) -> Audit:
        """Repair held-out people, and judge the gaps of the population that they come from.

        The table gains ``gap_lower`` and ``gap_upper``, an approximate interval for all sets at
        once. A set passes when ``gap_upper`` is within its limit, and fails when ``gap_lower`` is
        above its upper limit. A set with a group of under 30 people has no useful interval.
        """
        scores, tau, bounds = self.predict(X), self._settings["tau"], self._settings["bounds"]
        if len(scores) == 0:
            raise ValueError("people has no rows.")
        confidence = as_number(confidence, "confidence", 0, 1, strict=True)
        groups, rng = self._grouping, np.random.default_rng(random_state)
        fair = Multifair(groups.bind(X), self._distances, tau)
        return audit_population(
            scores, fair, groups.names, groups.place(X), bounds, confidence, rng
        )

    def to_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        options = {"margin": self.margin, "solver": self.solver, "tol": self.tol}
        return {
            "rule": asdict(self.rule),
            "settings": self._settings,
            "options": options,
            "grouping": asdict(self._grouping),
            "distances": {k: v for k, v in vars(self._distances).items() if k != "measured"},
            "prices": self.prices_.to_numpy(),
            "price_rule": asdict(self._price_rule),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        settings = state["settings"] | {"bounds": as_bounds(state["settings"]["bounds"])}
        settings["tau"] = as_number(settings["tau"], "tau")
        repair = cls(Subgroups(**state["rule"]), None, **settings, **state["options"])
        grouping, known = Grouping(**state["grouping"]), Distances(**state["distances"])
        rule = PriceRule.checked(len(grouping.groups), **state["price_rule"])
        repair._adopt(grouping, rule, known, as_vector(state["prices"], "prices"), **settings)
        return repair


def _scores(people: pd.DataFrame, column: str, bounds: tuple[float, float]) -> Vector:
    check_columns(people, "people", [column])
    scores = as_vector(people[column], f'people["{column}"]')
    check_within(scores, f'people["{column}"]', bounds)
    return scores
