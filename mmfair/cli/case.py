"""From the flags that audit, repair and compare share to scores and their constraint."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import pandas as pd

import mmfair as mf
from mmfair._checks import Vector
from mmfair.cli.answers import People, read_ratings
from mmfair.cli.printing import BadInput, counted, say
from mmfair.cli.table import Table


@dataclass(frozen=True, eq=False)
class Case:
    """Some people's scores, and all that is needed to judge them."""

    table: Table
    people: pd.DataFrame
    """The columns in use, as the library takes them, indexed by row position."""
    id_: str
    score: str
    bounds: tuple[float, float]
    rule: mf.Subgroups
    similarity: mf.Ratings | mf.Metric
    fair: mf.Multifair
    notes: list[str]
    """Where all this came from, for a report."""

    @property
    def scores(self) -> Vector:
        return self.people[self.score].to_numpy(dtype=float)

    def problem(self, loss: str) -> mf.Problem:
        if loss == "hinge":
            problem = "is neither of the two --bounds, as --loss hinge needs. Use --loss squared."
            self.table.refuse(~self.people[self.score].isin(self.bounds), self.score, problem)
        return mf.Problem(self.scores, [self.fair], loss, self.bounds)


def read_case(
    *,
    people: Path,
    id_: str,
    score: str,
    groups: list[str],
    matched_on: list[str],
    depth: int,
    ratings: Path | None,
    metric: Path | None,
    lipschitz: float | None,
    tau: float,
    bounds: tuple[float, float],
    max_distance: float | None,
    confidence: float,
    encoding: str,
) -> Case:
    if (ratings is None) == (metric is None) or (metric is None) != (lipschitz is None):
        raise click.UsageError("Give either --ratings, or both --metric and --lipschitz.")
    if metric and max_distance:
        raise click.UsageError(
            "--max-distance is the top of a rating scale, so it needs --ratings."
        )
    fitted = load_metric(metric) if metric else None
    features = list(fitted.feature_names_in_) if fitted else []
    needs = {"--score": [score], "--groups": groups, "--matched-on": matched_on}
    everyone = People.read(people, id_, encoding, needs | {"--metric": features})
    table = everyone.table
    frame = columns(table, labels=groups + matched_on, numbers=[score, *features])
    check_bounds(table, frame, score, bounds, "Give the range of the scores as --bounds LOW HIGH.")
    rule = mf.Subgroups(groups, depth, matched_on)
    sets = make_sets(rule, frame)

    top = max_distance or bounds[1] - bounds[0]
    similarity: mf.Ratings | mf.Metric
    if ratings:
        rated = read_ratings(ratings, everyone, top, encoding)
        similarity = mf.Ratings(rated, frame, max_distance=top, confidence=confidence)
        distances = mf.Distances.from_ratings(sets, rated, top, confidence)
        source = f"{counted(len(rated), 'rating')} in {ratings.name}"
    elif metric and fitted and lipschitz is not None:
        similarity = mf.Metric(fitted, features, lipschitz, confidence=confidence)
        X = frame[features]
        distances = mf.Distances.from_metric(sets, fitted, X, lipschitz, top, confidence)
        source = f"{lipschitz:g} times the metric in {metric.name}"
        say(f"Took distances as {source}.")
    notes = [f'Scores are the column "{score}" of {people.name}.', f"Distances are {source}."]
    if matched_on:
        notes.append(f"People are only compared if they match on {', '.join(matched_on)}.")
    fair = mf.Multifair(sets, distances, tau)
    return Case(table, frame, id_, score, bounds, rule, similarity, fair, notes)


def columns(table: Table, labels: Sequence[str], numbers: Sequence[str] = ()) -> pd.DataFrame:
    """A column that is used both ways must be all numbers, and is then the same either way."""
    frame = {name: table.numbers(name) for name in numbers}
    frame |= {name: table.labels(name) for name in labels if name not in frame}
    return pd.DataFrame(frame).reset_index(drop=True)


def check_bounds(
    table: Table, people: pd.DataFrame, score: str, bounds: tuple[float, float], remedy: str
) -> None:
    problem = f"is not between {bounds[0]:g} and {bounds[1]:g}. {remedy}"
    table.refuse(~people[score].between(*bounds), score, problem)


def make_sets(rule: mf.Subgroups, people: pd.DataFrame) -> mf.Comparisons:
    try:
        sets = rule.bind(people)
    except ValueError as error:
        raise BadInput(f"Check --groups and --depth. {error}") from None
    if not sets.sizes.any():
        raise BadInput("No two people can be compared. Add people, or use fewer --matched-on.")
    matched = f" who match on {', '.join(rule.matched_on)}" if rule.matched_on else ""
    say(
        f'Made {counted(len(sets), "comparison set")}. "A ~ B" is every pair of someone in A and '
        f"someone in B{matched}."
    )
    return sets


def load_metric(path: Path) -> mf.TripletMetric:
    metric = mf.load(path)
    if not isinstance(metric, mf.TripletMetric) or not hasattr(metric, "feature_names_in_"):
        raise BadInput(f"{path} is not a metric over named columns. Make one with learn-metric.")
    return metric
