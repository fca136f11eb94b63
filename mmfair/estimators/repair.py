"""A repair that is fitted once and then applied to anyone."""

from __future__ import annotations

import warnings
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mmfair.auditing import Audit
from mmfair.comparisons import Counterparts, Subgroups
from mmfair.comparisons.subgroups import Grouping
from mmfair.core.checks import (
    Mask,
    Seed,
    Vector,
    as_number,
    as_vector,
    check_columns,
    check_within,
    listing,
)
from mmfair.core.columns import Coding, read_numbers
from mmfair.core.frames import as_table, check_order
from mmfair.distances.similarity import Metric
from mmfair.estimators.average_rule import FEWEST, AverageRule
from mmfair.estimators.base import Estimator
from mmfair.estimators.binding import bind, fix_groups, rated_people, sets_of, with_margin
from mmfair.estimators.fitted_repair import (
    FittedRepair,
    Settings,
    features,
    mean_apart,
    standard_errors,
)
from mmfair.estimators.losses import loss_from_state, loss_to_state
from mmfair.estimators.price_rule import PriceRule
from mmfair.model import Loss, Multifair, Problem
from mmfair.model.side import side_constraints
from mmfair.solving import solve

_OPTIONS = "margin", "solver", "tol", "enforce", "keep_means", "keep_unplaced", "time_limit"


class MultifairRepair(Estimator):
    """Learn the least change that makes scores multifair, as a rule for anyone.

    A person's new score depends on their own row alone, and rises with their old one. On new
    people the guarantee is statistical: leave a ``margin``, and `audit` them. Limits on moves hold
    exactly, for anyone.

    Parameters
    ----------
    rule : Counterparts or Subgroups
    similarity : Ratings or Metric
    tau : float
    score_column : str
    bounds : (low, high)
    max_down, max_up : float, optional
        As in `MoveLimit`. ``max_down=0`` lowers nobody.
    keep_means : bool
        Keep the mean score of each of the rule's groups, as `KeepMeans` does.
    enforce : {"lower", "estimate", "upper"}
        As in `Multifair`.
    loss : str or Loss
        As in `Problem`.
    estimator : fitted scikit-learn model, optional
        Its ``predict_proba(X)[:, 1]``, or else ``predict(X)``, takes the place of ``score_column``.
        It is never fitted here, it survives ``clone``, and it is not saved.
    keep_unplaced : bool
        Leave unchanged, and count in a warning, the rows that `unplaced` marks. By default they are
        refused.
    margin : float
        Fit to limits this much lower, to leave room for new people.
    solver, tol, time_limit
        As in `solve`. A rule made of prices is only as good as they are, so ``tol`` is tight. Any
        other fit, and any with side constraints, stops at 1e-3 if that is looser.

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
    >>> people = pd.DataFrame({"sex": ["f", "m"], "debt": [0.0, 1.0], "score": [0.0, 1.0]})
    >>> similarity = mf.Metric([[1.0]], columns=["debt"], lipschitz=0.1)
    >>> repair = mf.MultifairRepair(mf.Subgroups(["sex"]), similarity, tau=0.05).fit(people)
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
        max_down: float | None = None,
        max_up: float | None = None,
        keep_means: bool = False,
        enforce: str = "lower",
        loss: str | Loss = "squared",
        estimator: Any = None,
        keep_unplaced: bool = False,
        margin: float = 0.0,
        solver: str = "auto",
        tol: float = 1e-5,
        time_limit: float | None = None,
    ) -> None:
        self.rule = rule
        self.similarity = similarity
        self.tau = tau
        self.score_column = score_column
        self.bounds = bounds
        self.max_down = max_down
        self.max_up = max_up
        self.keep_means = keep_means
        self.enforce = enforce
        self.loss = loss
        self.estimator = estimator
        self.keep_unplaced = keep_unplaced
        self.margin = margin
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit

    def fit(
        self, X: pd.DataFrame, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Solve the program on the people ``X``, and keep a rule. ``y`` is not used."""
        check_order(X=X, sample_weight=sample_weight)
        rule, X = self.rule, as_table(X)
        if not isinstance(rule, Counterparts | Subgroups):
            raise TypeError(
                f"rule must be Counterparts or Subgroups, not {type(rule).__name__}: new people "
                "can only be placed in groups."
            )
        limits = {"max_down": self.max_down, "max_up": self.max_up}
        settings = Settings.checked(self.tau, self.score_column, self.bounds, **limits)
        (low, high), scores = settings.bounds, self._checked(self._scores(X, settings), settings)
        rated = rated_people(self.similarity, X)
        grouping = fix_groups(rule, rated)
        assert isinstance(grouping, Grouping)
        bound = bind(rule, grouping, self.similarity, X, self.tau, high - low)
        fair = Multifair(bound.sets, bound.distances, bound.tau, enforce=self.enforce)
        side = side_constraints(
            self.max_down, self.max_up, fair.sets.groups if self.keep_means else {}
        )
        problem = Problem(
            scores,
            [with_margin(fair, self.margin), *side],
            self.loss,
            (low, high),
            weights=sample_weight,
        )
        priced = (
            isinstance(rule, Subgroups)
            and self.loss == "squared"
            and not self.keep_means
            and sample_weight is None
        )
        tol = self.tol if priced and not side else max(self.tol, 1e-3)
        found = solve(problem, self.solver, tol, time_limit=self.time_limit)

        placed, codings = grouping.place(X), []
        mover: PriceRule | AverageRule
        if priced:
            mover = PriceRule.learn(
                placed, found.scores, found.prices.to_numpy()[: len(fair.sets)], fair.sets.sizes
            )
        else:
            matched = [c for c in grouping.matched_on if Coding.suits(rated[c])]
            codings = [
                Coding.learn(rated, c, FEWEST)
                for c in dict.fromkeys([*getattr(rule, "similar_on", ()), *matched])
            ]
            mover = AverageRule.learn(features(placed, codings, X), scores, found.scores - scores)
        fitted = FittedRepair(
            rule,
            settings,
            grouping,
            codings,
            mover,
            fair.distances,
            found.prices,
            wraps_a_model=self.estimator is not None,
        )
        if isinstance(rule, Counterparts):
            fitted = replace(
                fitted,
                apart=mean_apart(
                    fair.sets if rated is X else sets_of(rule, grouping, rated), codings, rated
                ),
                metric=self.similarity if isinstance(self.similarity, Metric) else None,
                leeway=_leeway(fair, fitted.apply(X, scores)),
            )
        self._adopt(fitted)
        self.solution_ = found
        return self

    def _adopt(self, fitted: FittedRepair) -> None:
        self.fitted_, self.prices_, known = fitted, fitted.prices, fitted.distances
        self.limits_ = pd.Series(
            known.enforced(self.enforce) + fitted.settings.tau,
            pd.Index(known.names, name="set"),
            name="limit",
        )
        given = (
            [fitted.settings.score_column]
            if self.estimator is None
            else getattr(self.estimator, "feature_names_in_", [])
        )
        self.columns_ = list(dict.fromkeys([*given, *fitted.columns]))

    def predict(self, X: pd.DataFrame) -> Vector:
        """The repaired score of each person."""
        return self._repaired(as_table(X))[0]

    def unplaced(self, X: pd.DataFrame) -> Mask:
        """The rows that the rule cannot repair.

        Their score is missing or out of bounds, a number of theirs is unreadable, or nobody of
        their stratum (for a rule of prices) or of their group (for a rule of averages) was fitted.
        """
        check_is_fitted(self)
        X = as_table(X)
        scores, (low, high) = (
            read_numbers(self._scores(X, self.fitted_.settings))[0],
            self.fitted_.settings.bounds,
        )
        return self.fitted_.faults(X)[0] | ~((low <= scores) & (scores <= high))

    def _repaired(self, X: pd.DataFrame) -> tuple[Vector, Mask]:
        """The new scores, and who was placed."""
        check_is_fitted(self)
        fitted = self.fitted_
        if fitted.wraps_a_model and self.estimator is None:
            raise ValueError(
                "This rule repairs a model's scores, and models are not saved. Call "
                "set_params(estimator=model)."
            )
        given = self._scores(X, fitted.settings)
        if not self.keep_unplaced:
            scores = self._checked(given, fitted.settings)
            if (error := fitted.faults(X)[1]) is not None:
                raise error
            return fitted.apply(X, scores) if len(X) else np.zeros(0), np.ones(len(X), dtype=bool)
        scores, placed = read_numbers(given)[0].copy(), ~self.unplaced(X)
        if placed.any():
            scores[placed] = fitted.apply(X[placed], scores[placed])
        if not placed.all():
            warnings.warn(
                f"{(~placed).sum():,} of {len(X):,} rows could not be placed, and were left "
                "unchanged. No audit covers them.",
                stacklevel=3,
            )
        return scores, placed

    def audit(
        self,
        X: pd.DataFrame,
        *,
        confidence: float = 0.95,
        random_state: Seed = 0,
        threshold: float | None = None,
        high_is_bad: bool = False,
    ) -> Audit:
        """Repair new people, and judge the result. Run it on each batch, to catch a new markdown.

        With `Counterparts`, these people's own counterparts are audited. A metric measures them
        afresh, and rated distances are scaled by how much farther apart they are. A set fails only
        if it is over its limit by more than chance and the rule's own small errors allow.

        With `Subgroups`, the verdict is on the population that they come from. The table gains
        ``gap_lower`` and ``gap_upper``, an approximate interval for all sets at once. A set passes
        when ``gap_upper`` is within its limit, and fails when ``gap_lower`` is above its upper
        limit. A set with a group of under 30 people has no useful interval.

        ``threshold`` and ``high_is_bad`` are as in `mmfair.audit`.
        """
        scores, placed = self._repaired(X := as_table(X))
        if not placed.any():
            raise ValueError("people has no rows that can be audited.")
        confidence = as_number(confidence, "confidence", 0, 1, strict=True)
        cut = None if threshold is None else as_number(threshold, "threshold", -np.inf)
        found = self.fitted_.audit(
            X[placed], scores[placed], confidence, np.random.default_rng(random_state)
        )
        return replace(found, threshold=cut, high_is_bad=high_is_bad)

    def _scores(self, X: pd.DataFrame, settings: Settings) -> pd.Series:
        if (model := self.estimator) is None:
            check_columns(X, "people", [settings.score_column])
            return X[settings.score_column].rename(f'people["{settings.score_column}"]')
        names = list(getattr(model, "feature_names_in_", []))
        check_columns(X, "people", names)
        inputs = X[names] if names else X
        if len(X) == 0 or not hasattr(model, "predict_proba"):
            return pd.Series(
                np.ravel(model.predict(inputs) if len(X) else []), name="The estimator's scores"
            )
        if (chances := model.predict_proba(inputs)).shape[1] != 2:
            raise ValueError(f"estimator has {chances.shape[1]} classes. A score needs two.")
        return pd.Series(chances[:, 1], name="The estimator's scores")

    @staticmethod
    def _checked(given: pd.Series, settings: Settings) -> Vector:
        scores = as_vector(given, given.name)
        check_within(scores, given.name, settings.bounds)
        return scores

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # the parameters are never changed here

    def to_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        options = {name: getattr(self, name) for name in _OPTIONS} | {
            "loss": loss_to_state(self.loss)
        }
        return self.fitted_.to_state() | {"options": options}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fitted, options = FittedRepair.from_state(state), dict(state["options"])
        options["loss"] = loss_from_state(options.get("loss", "squared"))
        repair = cls(fitted.rule, None, **asdict(fitted.settings), **options)
        repair._adopt(fitted)
        return repair


def _leeway(fair: Multifair, ruled: Vector) -> Vector:
    """A rule only follows the solver. Half of tau is put down to that, and more is unfairness."""
    over, most = (fair.value(ruled) - fair.distances.upper - fair.tau).clip(0), fair.tau / 2
    errors = 2 * standard_errors(fair.sets, ruled)
    if unfair := [
        name for name, excess in zip(fair.names, over - errors, strict=True) if excess > most
    ]:
        warnings.warn(
            f"The rule cannot follow this repair: it leaves {listing(unfair)} unfair on the fitted "
            "people themselves. That happens with a group of under ten, or when moves depend on "
            "who is whose counterpart, as they do with kept means. Repair each batch afresh.",
            stacklevel=3,
        )
    return np.minimum(over, most) + errors
