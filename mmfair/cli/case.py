"""From the flags that audit, repair and compare share to scores and their constraint."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

import mmfair as mf
from mmfair.auditing.review import Review
from mmfair.cli import records
from mmfair.cli.answers import People, Reading, read_ratings
from mmfair.cli.printing import counted
from mmfair.cli.results import show_raters
from mmfair.cli.sets import Rule, SetFlags, make_sets
from mmfair.cli.terminal import say
from mmfair.core.checks import Vector, as_number
from mmfair.core.errors import InputError
from mmfair.tables.table import Table


@dataclass(frozen=True, eq=False)
class Case:
    """Some people's scores, and all that is needed to judge them."""

    table: Table
    people: pd.DataFrame
    """The columns in use, as the library takes them, indexed by id."""
    id_: str
    score: str
    bounds: tuple[float, float]
    rule: Rule
    similarity: mf.Ratings | mf.Metric
    fair: mf.Multifair
    notes: list[str]
    """Where all this came from, for a report."""

    @property
    def scores(self) -> Vector:
        return self.people[self.score].to_numpy(dtype=float)

    def reviewer(
        self, label: str | None, threshold: float | None
    ) -> Callable[[mf.Audit | mf.Solution], Review]:
        """The flags are checked now, before any slow work."""
        labels, ran = self.table.outcomes(label), (records.settings(), records.inputs())
        cut = None if threshold is None else as_number(threshold, "threshold", *self.bounds)
        return lambda result: Review(result, labels, cut, *ran, self.bounds)

    def problem(
        self, loss: str, terms: Sequence[mf.Constraint] = (), weights: Vector | None = None
    ) -> mf.Problem:
        if loss == "hinge":
            problem = "is neither of the two --bounds, as --loss hinge needs. Use --loss squared."
            self.table.refuse(~self.people[self.score].isin(self.bounds), self.score, problem)
        return mf.Problem(self.scores, terms or [self.fair], loss, self.bounds, weights=weights)


def read_case(
    *,
    people: Path,
    id_: str,
    score: str,
    ratings: Sequence[Path],
    metric: Path | None,
    lipschitz: float | None,
    lipschitz_range: tuple[float, float] | None,
    tau: float,
    bounds: tuple[float, float],
    max_distance: float | None,
    confidence: float,
    encoding: str,
    exclude_rater: Sequence[str],
    column: Mapping[str, str] | None,
    rating_scale: tuple[float, float] | None,
    scores_to: Path | None = None,
    **set_flags: Any,
) -> Case:
    flags = SetFlags(**set_flags)
    only_chooses = bool(ratings and flags.counterparts and not flags.similar_on)
    if bool(ratings) == (lipschitz is not None) or (
        not only_chooses and bool(metric) == bool(ratings)
    ):
        raise click.UsageError("Give either --ratings, or both --metric and --lipschitz.")
    if lipschitz_range and not (
        lipschitz is not None and lipschitz_range[0] <= lipschitz <= lipschitz_range[1]
    ):
        raise click.UsageError("--lipschitz-range needs a --lipschitz between its two ends.")
    if max_distance and not ratings:
        raise click.UsageError(
            "--max-distance is the top of a rating scale, so it needs --ratings."
        )
    if (exclude_rater or rating_scale or column) and not ratings:
        raise click.UsageError(
            "--column, --exclude-rater and --rating-scale need --ratings. For a metric, give them "
            "to learn-metric."
        )
    fitted = load_metric(metric) if metric else None
    features = list(fitted.feature_names_in_) if fitted else []
    rule = flags.rule(fitted)
    everyone = People.read(
        people, id_, encoding, {"--score": [score], **flags.needs, "--metric": features}, scores_to
    )
    table, frame = everyone.table, everyone.columns(flags.columns, [score], fitted)
    check_bounds(table, frame, score, bounds, "Give the range of the scores as --bounds LOW HIGH.")
    sets, described = make_sets(rule, frame)

    top = max_distance or bounds[1] - bounds[0]
    similarity: mf.Ratings | mf.Metric
    if metric and fitted and lipschitz is not None:
        low, high = lipschitz_range or (lipschitz, lipschitz)
        similarity = mf.Metric(fitted, features, (low, lipschitz, high), confidence=confidence)
        about = f" (from {low:g} to {high:g})" if lipschitz_range else ""
        source = f"{lipschitz:g}{about} times the metric in {metric.name}"
        say(f"Took distances as {source}.")
    else:
        rated = read_ratings(
            ratings, everyone, top, Reading(encoding, exclude_rater, column, rating_scale)
        )
        rated = rated.assign(**{side: everyone.ids[rated[side]] for side in ("left", "right")})
        similarity = mf.Ratings(rated, frame, max_distance=top, confidence=confidence)
        frame = similarity.people
        source = f"{counted(len(rated), 'rating')} in {', '.join(path.name for path in ratings)}"
    distances = similarity.sources(frame, top)[0].distances(sets)
    show_raters(distances.raters)
    notes = [f'Scores are the column "{score}" of {people.name}.', f"Distances are {source}."]
    fair = mf.Multifair(sets, distances, tau)
    return Case(table, frame, id_, score, bounds, rule, similarity, fair, [*notes, described])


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
