"""From the flags that audit, repair and compare share to scores and their constraint."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

import mmfair as mf
from mmfair.auditing.review import Review
from mmfair.cli import records
from mmfair.cli.answers import People, Reading, read_ratings
from mmfair.cli.printing import warn
from mmfair.cli.results import show_raters
from mmfair.cli.sets import Rule, SetFlags, make_sets
from mmfair.cli.terminal import say
from mmfair.core.checks import Vector, as_number
from mmfair.core.errors import InputError
from mmfair.core.wording import counted
from mmfair.tables.table import Table


@dataclass(frozen=True, eq=False)
class Scored:
    """Some people's scores, and whom each is compared with."""

    table: Table
    people: pd.DataFrame
    """The columns in use, as the library takes them, indexed by id."""
    id_: str
    score: str
    bounds: tuple[float, float]
    rule: Rule
    sets: mf.Comparisons
    notes: list[str]
    """Where all this came from, for a report."""

    @property
    def scores(self) -> Vector:
        return self.people[self.score].to_numpy(dtype=float)

    def reviewer(
        self, label: str | None, threshold: float | None, *, high_is_bad: bool
    ) -> Callable[[mf.Audit | mf.Solution], Review]:
        """The flags are checked now, before any slow work."""
        labels, ran = self.table.outcomes(label), (records.settings(), records.inputs())
        cut = None if threshold is None else as_number(threshold, "threshold", *self.bounds)
        return lambda result: Review(result, labels, cut, *ran, self.bounds, high_is_bad)


@dataclass(frozen=True, eq=False)
class Case(Scored):
    """The same, with a panel's or a metric's distances to judge the gaps by."""

    similarity: mf.Ratings | mf.Metric
    fair: mf.Multifair

    def problem(
        self, loss: str, terms: Sequence[mf.Constraint] = (), weights: Vector | None = None
    ) -> mf.Problem:
        if loss == "hinge":
            problem = "is neither of the two --bounds, as --loss hinge needs. Use --loss squared."
            self.table.refuse(~self.people[self.score].isin(self.bounds), self.score, problem)
        return mf.Problem(self.scores, terms or [self.fair], loss, self.bounds, weights=weights)


@dataclass(frozen=True)
class _PanelFlags:
    """Those that say where the distances come from."""

    ratings: Sequence[Path]
    lipschitz: float | None
    lipschitz_range: tuple[float, float] | None
    tau: float | None
    max_distance: float | None
    confidence: float
    exclude_rater: Sequence[str]
    column: Mapping[str, str] | None
    rating_scale: tuple[float, float] | None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> _PanelFlags:
        return cls(**{name: flags.pop(name) for name in cls.__annotations__})

    def check(self) -> None:
        ends, lipschitz = self.lipschitz_range, self.lipschitz
        if ends and not (lipschitz is not None and ends[0] <= lipschitz <= ends[1]):
            raise click.UsageError("--lipschitz-range needs a --lipschitz between its two ends.")
        if self.max_distance and not self.ratings:
            raise click.UsageError(
                "--max-distance is the top of a rating scale, so it needs --ratings."
            )
        if (self.exclude_rater or self.rating_scale or self.column) and not self.ratings:
            raise click.UsageError(
                "--column, --exclude-rater and --rating-scale need --ratings. For a metric, give "
                "them to learn-metric."
            )


def metric_chooses(flags: Mapping[str, Any]) -> bool:
    """Whether any --metric picks the counterparts."""
    return bool(flags["counterparts"] and not flags["similar_on"])


def read_scored(**flags: Any) -> Scored:
    """For an audit with no panel."""
    panel = _PanelFlags.take(flags)
    panel.check()
    if panel.tau is not None:
        warn("--tau is not used, because there are no --ratings and no --metric with --lipschitz.")
    return _read_people(**flags)[0]


def read_case(**flags: Any) -> Case:
    panel, metric = _PanelFlags.take(flags), flags["metric"]
    ratings, lipschitz = panel.ratings, panel.lipschitz
    only_chooses = bool(ratings) and metric_chooses(flags)
    if bool(ratings) == (lipschitz is not None) or (
        not only_chooses and bool(metric) == bool(ratings)
    ):
        raise click.UsageError("Give either --ratings, or both --metric and --lipschitz.")
    if panel.tau is None:
        raise click.UsageError("Give --tau: how far a set's mean gap may exceed its mean distance.")
    panel.check()
    scored, everyone, fitted = _read_people(**flags)

    frame, top = scored.people, panel.max_distance or scored.bounds[1] - scored.bounds[0]
    similarity: mf.Ratings | mf.Metric
    if fitted and lipschitz is not None:
        low, high = panel.lipschitz_range or (lipschitz, lipschitz)
        similarity = mf.Metric(fitted, None, (low, lipschitz, high), confidence=panel.confidence)
        about = f" (from {low:g} to {high:g})" if panel.lipschitz_range else ""
        source = f"{lipschitz:g}{about} times the metric in {metric.name}"
        say(f"Took distances as {source}.")
    else:
        reading = Reading(flags["encoding"], panel.exclude_rater, panel.column, panel.rating_scale)
        rated = read_ratings(ratings, everyone, top, reading)
        rated = rated.assign(**{side: everyone.ids[rated[side]] for side in ("left", "right")})
        similarity = mf.Ratings(rated, frame, max_distance=top, confidence=panel.confidence)
        frame = similarity.people
        source = f"{counted(len(rated), 'rating')} in {', '.join(path.name for path in ratings)}"
    distances = similarity.sources(frame, top)[0].distances(scored.sets)
    show_raters(distances.raters)
    scored = replace(scored, people=frame, notes=[*scored.notes, f"Distances are {source}."])
    return Case(
        **vars(scored), similarity=similarity, fair=mf.Multifair(scored.sets, distances, panel.tau)
    )


def _read_people(
    *,
    people: Path,
    id_: str,
    score: str,
    metric: Path | None,
    bounds: tuple[float, float],
    encoding: str,
    scores_to: Path | None = None,
    **set_flags: Any,
) -> tuple[Scored, People, mf.TripletMetric | None]:
    flags, fitted = SetFlags(**set_flags), load_metric(metric) if metric else None
    features = list(fitted.feature_names_in_) if fitted else []
    rule = flags.rule(fitted)
    everyone = People.read(
        people, id_, encoding, {"--score": [score], **flags.needs, "--metric": features}, scores_to
    )
    table, frame = everyone.table, everyone.columns(flags.columns, [score], fitted)
    check_bounds(table, frame, score, bounds, "Give the range of the scores as --bounds LOW HIGH.")
    sets, described = make_sets(rule, frame)
    notes = [f'Scores are the column "{score}" of {people.name}.', described]
    return Scored(table, frame, id_, score, bounds, rule, sets, notes), everyone, fitted


def check_bounds(
    table: Table, people: pd.DataFrame, score: str, bounds: tuple[float, float], remedy: str
) -> None:
    problem = f"is not between {bounds[0]:g} and {bounds[1]:g}. {remedy}"
    table.refuse(~people[score].between(*bounds), score, problem)


def load_metric(path: Path) -> mf.TripletMetric:
    metric = mf.load(path)
    if not isinstance(metric, mf.TripletMetric) or not hasattr(metric, "feature_names_in_"):
        raise InputError(f"{path} is not a metric over named columns. Make one with learn-metric.")
    return metric
