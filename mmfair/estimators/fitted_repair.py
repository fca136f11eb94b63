"""What a fitted repair keeps: summaries that place anyone, move them, and judge new people."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations_with_replacement, islice, product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mmfair.auditing import Audit, audit
from mmfair.auditing.held_out import audit_population
from mmfair.comparisons import Comparisons, Counterparts, Subgroups
from mmfair.comparisons.subgroups import Grouping, Placement, positions
from mmfair.core.checks import (
    Mask,
    Matrix,
    Vector,
    as_bounds,
    as_distances,
    as_number,
    as_vector,
    check_columns,
    listing,
)
from mmfair.core.columns import Coding, coordinates
from mmfair.core.errors import InputError
from mmfair.distances import Distances
from mmfair.distances.similarity import Metric
from mmfair.estimators.average_rule import AverageRule
from mmfair.estimators.binding import sets_of
from mmfair.estimators.price_rule import PriceRule
from mmfair.metric import TripletMetric
from mmfair.model import Multifair

_KEEP = " Or leave such rows unchanged, by $keep_unplaced."


@dataclass(frozen=True)
class Settings:
    """As they were when fitted, so that `set_params` cannot change a fitted rule."""

    tau: float
    score_column: str
    bounds: tuple[float, float]
    max_down: float | None = None
    max_up: float | None = None

    @classmethod
    def checked(cls, tau: float, score_column: str, bounds: Any, **limits: Any) -> Settings:
        moves = {
            name: None if most is None else as_number(most, name) for name, most in limits.items()
        }
        return cls(as_number(tau, "tau"), score_column, as_bounds(bounds), **moves)


@dataclass(frozen=True, eq=False)
class FittedRepair:
    rule: Subgroups | Counterparts
    settings: Settings
    grouping: Grouping
    codings: Sequence[Coding]
    """Of the columns, besides the groups, by which an `AverageRule` tells who is alike."""
    mover: PriceRule | AverageRule
    distances: Distances
    prices: pd.Series
    apart: Vector | None = None
    """How far apart each set's counterparts were, in those codings, where they were rated."""
    metric: Metric | None = None
    leeway: Vector | None = None
    """How far the rule's own small errors may leave each such set over its limit."""
    wraps_a_model: bool = False

    @property
    def by_prices(self) -> bool:
        return isinstance(self.mover, PriceRule)

    @property
    def columns(self) -> list[str]:
        used = [
            *self.grouping.columns,
            *self.grouping.matched_on,
            *(c.column for c in self.codings),
        ]
        return list(dict.fromkeys(used))

    @property
    def conditions(self) -> list[str]:
        """Those that the fitted people met, such as ``sex=female``."""
        strata = self.mover.strata if isinstance(self.mover, PriceRule) else []
        return [
            c for own in [*self.grouping.groups, *(s.split(" & ") for s in strata)] for c in own
        ]

    def faults(self, X: pd.DataFrame) -> tuple[Mask, InputError | None]:
        """The rows that cannot be placed, and the reason for the first."""
        check_columns(X, "people", self.columns)
        grouping, found = self.grouping, []
        not_number = "is not a finite number or date, as it was for everyone who was fitted."
        cuts = zip([*grouping.columns, *grouping.matched_on], grouping.edges, strict=True)
        found += [(positions(X[c], edges)[1], c, not_number) for c, edges in cuts if edges]
        found += [(coding.unreadable(X), coding.column, not_number) for coding in self.codings]
        bad = np.any([np.zeros(len(X), dtype=bool), *(rows for rows, _, _ in found)], axis=0)
        error = None
        for rows, column, problem in found:
            if error is None and rows.any():
                row = int(np.argmax(rows))
                error = InputError(
                    f"{X[column].iloc[row]} {problem}",
                    argument=f'people["{column}"]',
                    row=row,
                    remedy=f"Fix it.{_KEEP}",
                )
        if not bad.all():
            readable = np.flatnonzero(~bad)
            strangers, names = self._strangers(X.iloc[readable])
            bad[readable] = strangers
            if error is None and names:
                error = InputError(
                    f"nobody with {listing(names)} was fitted, so there is nobody to compare such "
                    "people with.",
                    argument="people",
                    row=int(np.argmax(bad)),
                    remedy=f"Fit on people who include them, or match on fewer columns.{_KEEP}",
                )
        return bad, error

    def _strangers(self, X: pd.DataFrame) -> tuple[Mask, list[str]]:
        """Prices need partners in the person's stratum, and averages people of their groups."""
        placed = self.grouping.place(X)
        if isinstance(self.mover, PriceRule):
            unseen = self.mover.find(placed.strata) < 0
            return unseen[placed.stratum], [placed.strata[k] for k in np.flatnonzero(unseen)]
        simple = [len(group) == 1 for group in self.grouping.groups]
        return (placed.members[simple].sum(axis=0) < len(self.grouping.columns))[
            placed.profile
        ], placed.unseen

    def apply(self, X: pd.DataFrame, y: Vector) -> Vector:
        """The new scores of people who can all be placed."""
        placed, settings = self.grouping.place(X), self.settings
        if isinstance(self.mover, AverageRule):
            scores = y + self.mover.move(features(placed, self.codings, X), y)
        else:
            if placed.unseen:
                warnings.warn(
                    f"Nobody with {listing(placed.unseen)} was fitted. Such people are repaired by "
                    "their other groups alone. Check the spelling, or fit again.",
                    stacklevel=3,
                )
            scores = self.mover.apply(y, placed)
        down, up = (
            np.inf if most is None else most for most in (settings.max_down, settings.max_up)
        )
        return np.clip(np.clip(scores, y - down, y + up), *settings.bounds)

    def audit(
        self, X: pd.DataFrame, scores: Vector, confidence: float, rng: np.random.Generator
    ) -> Audit:
        sets, (tau, _, bounds, *_) = (
            sets_of(self.rule, self.grouping, X),
            vars(self.settings).values(),
        )
        if isinstance(self.rule, Subgroups):
            fair, grouping = Multifair(sets, self.distances, tau), self.grouping
            return audit_population(
                scores, fair, grouping.names, grouping.place(X), bounds, confidence, rng
            )
        # The rule was fitted to the limits, so it fails only if it does worse than it did then.
        known, errors = self._distances_among(sets, X), standard_errors(sets, scores)
        chance = scipy.stats.norm.isf((1 - confidence) / len(sets)) * errors
        upper = np.maximum(known.upper, self.distances.upper) + np.asarray(self.leeway) + chance
        return audit(
            scores,
            [Multifair(sets, replace(known, upper=upper, measured=None), tau)],
            bounds=bounds,
        )

    def _distances_among(self, sets: Comparisons, X: pd.DataFrame) -> Distances:
        """Counterparts are farther apart among fewer people."""
        known, (low, high) = self.distances, self.settings.bounds
        if self.metric is not None and set(self.metric.columns or [None]) <= set(X.columns):
            return self.metric.sources(X, high - low)[0].distances(sets)
        then, now = np.asarray(self.apart), mean_apart(sets, self.codings, X)
        with np.errstate(divide="ignore", invalid="ignore"):  # ratings cannot be taken again
            change = np.nan_to_num(known.estimate * (now - then) / then, nan=0, posinf=high - low)
        lower, upper = (known.lower + change.clip(max=0)).clip(0), known.upper + change.clip(0)
        return replace(known, estimate=known.estimate + change, lower=lower, upper=upper)

    def to_state(self) -> dict[str, Any]:
        known = {key: value for key, value in vars(self.distances).items() if key in _OF_DISTANCES}
        if callable(getattr(self.rule, "metric", None)):
            raise TypeError("A rule whose metric is a function cannot be saved. Use a matrix.")
        return {
            "rule": asdict(self.rule),
            "settings": asdict(self.settings),
            "grouping": asdict(self.grouping),
            "codings": [asdict(coding) for coding in self.codings],
            "price_rule" if isinstance(self.mover, PriceRule) else "average_rule": asdict(
                self.mover
            ),
            "distances": known,
            "rows": list(self.prices.index),
            "prices": self.prices.to_numpy(),
            "apart": self.apart,
            "wraps_a_model": self.wraps_a_model,
            "leeway": self.leeway,
            "metric": _metric_state(self.metric),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> FittedRepair:
        rule = (Counterparts if "similar_on" in state["rule"] else Subgroups)(**state["rule"])
        grouping, codings = Grouping(**state["grouping"]), [Coding(**c) for c in state["codings"]]
        known, mover = Distances(**state["distances"]), None
        if "price_rule" in state:
            mover = PriceRule.checked(len(grouping.groups), **state["price_rule"])
        grouping.check_against(rule if isinstance(rule, Subgroups) else rule.subgroups)
        pairs = (
            product(grouping.names, ["counterparts"])
            if isinstance(rule, Counterparts)
            else combinations_with_replacement(grouping.names, 2)
        )
        if known.names != [" ~ ".join(pair) for pair in islice(pairs, len(known) + 1)]:
            raise ValueError("its groups and its distances do not fit together")
        columns = len(grouping.groups) + sum(coding.width for coding in codings)
        prices = as_vector(state["prices"], "prices", len(state["rows"]))
        if (metric := state["metric"]) is not None:
            K = metric["metric"]
            metric = Metric(
                **metric | {"metric": TripletMetric.from_state(K) if isinstance(K, dict) else K}
            )
        apart, leeway = (
            as_distances(state[key], key, len(known)) if isinstance(rule, Counterparts) else None
            for key in ("apart", "leeway")
        )
        return cls(
            rule,
            Settings.checked(**state["settings"]),
            grouping,
            codings,
            mover or AverageRule.checked(columns, **state["average_rule"]),
            known,
            pd.Series(prices, pd.Index(state["rows"], name="set"), name="price"),
            apart,
            metric,
            leeway,
            state["wraps_a_model"],
        )


_OF_DISTANCES = "estimate", "lower", "upper", "names", "confidence", "method", "counts", "scarce"


def _metric_state(given: Metric | None) -> dict[str, Any] | None:
    if given is None or callable(given.metric):
        return None
    K = given.metric
    if isinstance(K, pd.DataFrame) and set(K.index) == set(K.columns) == set(given.columns or ()):
        K = K.loc[list(given.columns or ()), list(given.columns or ())]
    saved = K.to_state() if isinstance(K, TripletMetric) else np.asarray(K, dtype=float)
    return {
        "metric": saved,
        "columns": given.columns,
        "lipschitz": given.lipschitz_range,
        "confidence": given.confidence,
    }


def features(placed: Placement, codings: Sequence[Coding], X: pd.DataFrame) -> Matrix:
    """What an `AverageRule` sorts people by, in the single precision that trees are grown in."""
    groups = placed.members.T[placed.profile]
    return np.hstack(
        [groups, *(coding.apply(X).clip(-1e38, 1e38) for coding in codings)], dtype=np.float32
    )


def mean_apart(sets: Comparisons, codings: Sequence[Coding], X: pd.DataFrame) -> Vector:
    points = coordinates(codings, X)
    pairs = (sets.pairs(name) for name in sets.names)
    return np.array(
        [
            np.linalg.norm(points[p[:, 0]] - points[p[:, 1]], axis=1).sum() / max(len(p), 1)
            for p in pairs
        ]
    )


def standard_errors(sets: Comparisons, scores: Vector) -> Vector:
    """Of each gap, from its members' mean gaps. It is doubled, as counterparts are drawn too."""
    members = (
        pd.Series(np.abs(np.subtract(*scores[p.T]))).groupby(p[:, 0]).mean()
        for p in map(sets.pairs, sets.names)
    )
    return 2 * np.nan_to_num([gaps.sem() for gaps in members])
