"""A panel's files, in which people are ids, as the library's frames of row positions."""

from __future__ import annotations

import filecmp
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.cli.printing import counted, explain, show, warn
from mmfair.cli.terminal import say
from mmfair.core.checks import Indices, listing
from mmfair.core.columns import one_spelling
from mmfair.core.errors import InputError
from mmfair.core.names import RATING_COLUMNS, TRIPLET_COLUMNS
from mmfair.distances.design import Design
from mmfair.distances.ratings import uniform_chance
from mmfair.metric.answers import LEFT_SHARE, read_votes
from mmfair.panel.raters import triplet_agreement
from mmfair.tables.reading import read_table
from mmfair.tables.table import Table
from mmfair.tables.writing import check_room_for_scores

_MOST_RATERS = 20
_RENAME = "If it calls them something else, give --column OURS=THEIRS."
_TRIPLET_HEADER = ("anchor", "left", "right", "chosen", "closer", "farther", "first", "odd")


@dataclass(frozen=True, eq=False)
class People:
    table: Table
    ids: pd.Index

    @classmethod
    def read(
        cls,
        path: Path,
        id_: str,
        encoding: str,
        needs: Mapping[str, Sequence[str]],
        scores_to: Path | None = None,
    ) -> People:
        """``needs`` holds the columns that each flag names. They must fit in ``scores_to``."""
        needs = {"--id": [id_], **needs}
        table = read_table(path, [name for names in needs.values() for name in names], encoding)
        for flag, names in needs.items():
            table.require(names, f"Check {flag}.")
        if scores_to:
            check_room_for_scores(scores_to, table)
        people = cls(table, table.ids(id_))
        say(f"Read {counted(len(table), 'person', 'people')} from {path}.")
        return people

    def columns(
        self,
        labels: Sequence[str] = (),
        numbers: Sequence[str] = (),
        metric: mf.TripletMetric | None = None,
    ) -> pd.DataFrame:
        """These columns and the metric's, as the library takes them, indexed by id."""
        if metric is not None:
            for name in metric.feature_names_in_:
                if name in metric.categories_ or self.table.holds_dates(name):
                    labels = [*labels, name]
                else:
                    numbers = [*numbers, name]
        return self.table.columns(labels, numbers).set_axis(self.ids)

    def find(self, ids: pd.Series) -> Indices:
        """Row positions, or -1.

        A sheet puts an apostrophe before an id such as =1+1, and pandas writes 128 as 128.0 in a
        column that has a blank.
        """
        found = self.ids.get_indexer(ids)
        for spelt in (
            lambda ids: ids.str.removeprefix("'"),
            lambda ids: ids.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True),
            lambda ids: ids + ".0",
        ):
            found[found < 0] = self.ids.get_indexer(spelt(ids[found < 0]))
        return found

    def named_in(self, answers: Table, columns: Sequence[str]) -> pd.DataFrame:
        """The different people whom each row of ``answers`` is about."""
        named = pd.DataFrame(index=answers.rows)
        for column in columns:
            ids = answers.text(column)
            found = self.find(ids)
            for unknown in ids[found < 0].head(1):
                problem = f"is not an id in {self.table.path}. {self._cause(unknown)}"
                answers.refuse(found < 0, column, problem)
            twice = named.eq(found, axis=0).any(axis=1)
            answers.refuse(twice, column, "is named twice in this row. Delete the row.")
            named[column] = found
        return named

    def _cause(self, unknown: str) -> str:
        as_text = "Keep the ids as text in both files, as an .xlsx sheet from mmfair ask does."
        for known in self.ids[self.ids.str.lstrip("0") == unknown.lstrip("0")][:1]:
            if unknown:
                return f'"{known}" is, so a spreadsheet has dropped leading zeros. {as_text}'
        if re.fullmatch(r"\d+([.,\s]\d+)+|[\d.,]+[eE]\+\d+", unknown):
            return f"A spreadsheet may have reformatted it as a number. {as_text}"
        for known in self.ids[self.ids.str.casefold() == unknown.casefold()][:1]:
            return f'"{known}" is, and letter case matters in ids.'
        return "Check --id, or delete the row."


@dataclass(frozen=True)
class Reading:
    """The flags that say how to read a panel's files."""

    encoding: str
    exclude_rater: Sequence[str] = ()
    column: Mapping[str, str] | None = None
    """A survey tool's name for each of ours."""
    rating_scale: tuple[float, float] | None = None
    strict: bool = True
    """Whether an excluded rater, or a renamed column, must be in these files."""

    def tables(
        self, paths: Sequence[Path], wanted: Sequence[str], known: Sequence[str]
    ) -> list[Table]:
        names = {ours: theirs for ours, theirs in (self.column or {}).items() if ours in known}
        tables = [read_table(path, [*wanted, *names.values()], self.encoding) for path in paths]
        for theirs in names.values() if self.strict else ():
            if not any(theirs in table for table in tables):
                tables[0].require([theirs], "Check --column.")
        return [table.renamed(names) for table in tables]

    def stacked(self, files: list[pd.DataFrame]) -> pd.DataFrame:
        answers = pd.concat(files, ignore_index=True)
        if "rater" in answers:
            given, answers["rater"] = answers["rater"].fillna(""), one_spelling(answers["rater"])
            if len(other := given[(given != "") & (given != answers["rater"])].drop_duplicates()):
                same = listing(answers["rater"][other.index].unique())
                say(f"The raters {listing(other)} are read as {same}.")
        names = answers.get("rater", pd.Series("", answers.index))
        for name in self.exclude_rater:
            if (
                not (theirs := names.str.casefold() == name.strip().casefold()).any()
                and self.strict
            ):
                known = (
                    f"The raters are {listing(names.unique(), 20)}."
                    if "rater" in answers
                    else "No raters are named."
                )
                raise InputError(f'--exclude-rater: there are no answers by "{name}". {known}')
            say(f'Left out {counted(int(theirs.sum()), "row")} by "{name}".')
            answers = answers.drop(names.index[theirs], errors="ignore")
        if answers.empty:
            raise InputError("--exclude-rater leaves no answers.")
        return answers.reset_index(drop=True)


def read_ratings(
    paths: Sequence[Path], people: People, top: float, reading: Reading
) -> pd.DataFrame:
    """The answered rows of all the files, from 0 to ``top``."""
    tables = reading.tables(_distinct(paths, "--ratings"), RATING_COLUMNS[:3], RATING_COLUMNS)
    files = [_ratings(table, people, top, reading) for table in tables]
    if len(files) > 1:  # a file that states no design has its own: without probabilities, uniform
        uniform = uniform_chance(len(people.ids))
        files = [
            file.assign(
                design=file.get("design", f"file {number}"),
                probability=file.get("probability", uniform),
            )
            for number, file in enumerate(files)
        ]
    return reading.stacked(files)


def _distinct(paths: Sequence[Path], flag: str) -> list[Path]:
    kept = list(paths)
    for first, second in combinations(paths, 2):
        if first.samefile(second):
            raise InputError(f"{flag} names {first} twice, which would count its answers twice.")
        if second in kept and filecmp.cmp(first, second, shallow=False):
            warn(f"{second} is a copy of {first}, so it is left out.")
            kept.remove(second)
    return kept


def _ratings(table: Table, people: People, top: float, reading: Reading) -> pd.DataFrame:
    path, columns = table.path, RATING_COLUMNS[:3]
    table.require(columns, f'A ratings file needs "left", "right" and "distance". {_RENAME}')
    ratings, distance = people.named_in(table, columns[:2]), table.numbers("distance", blanks=True)
    if reading.rating_scale:
        same, different = reading.rating_scale
        if not 0 < abs(different - same) < np.inf:
            raise InputError("--rating-scale needs two different numbers, such as 1 5.")
        share = (distance - same) / (different - same)
        table.refuse(
            (share < 0) | (share > 1),
            "distance",
            f"is off the --rating-scale, {same:g} to {different:g}.",
        )
        distance = top * share.abs()
    table.refuse(distance < 0, "distance", "is negative. A rating is 0 or more.")
    problem = (
        f"is above {top:g}. Ratings are in the scores' units, up to --max-distance, or on a "
        "--rating-scale."
    )
    table.refuse(distance > top, "distance", problem)
    ratings["distance"], stated = distance, pd.Series(False, table.rows)
    if "design" in table:
        texts = table.text("design")
        designs = {text: plan for text in texts.unique() if (plan := Design.parse(text))}
        stated = texts.isin(designs)
        for planned in {plan.top for plan in designs.values() if plan.top and reading.rating_scale}:
            if not np.isclose(planned, top, rtol=1e-5, atol=0):
                warn(
                    f"{path} was planned with --max-distance {planned:g}, but the end of its scale "
                    f"is being read as {top:g}, which changes every limit."
                )
    if stated.any():
        table.require(
            ["question", "probability"], "Keep all the columns of a sheet from mmfair ask."
        )
        table.refuse(
            ~stated & (texts != ""), "design", "is not as mmfair ask wrote it. Restore that cell."
        )
        ratings["design"], ratings["question"] = (
            texts.where(stated, path.name),
            table.numbers("question", blanks=True),
        )
        table.refuse(
            stated & ratings["question"].isna(), "question", "is not its number. Restore that cell."
        )
    if "probability" in table:
        ratings["probability"] = chance = table.numbers("probability")
        problem = "is not above 0 and at most 1. If a spreadsheet rounded it, show more digits."
        table.refuse((chance <= 0) | (chance > 1), "probability", problem)
    ratings = _with_raters(ratings, table)[distance.notna()]
    _announce(path, "rating", len(ratings), len(table) - len(ratings))
    return ratings


def read_triplets(paths: Sequence[Path], people: People, reading: Reading) -> pd.DataFrame:
    """The answered rows of all the files, as votes for left and for right."""
    tables = reading.tables(_distinct(paths, "--triplets"), _TRIPLET_HEADER, TRIPLET_COLUMNS)
    triplets = reading.stacked([_votes(table, people) for table in tables])
    if "rater" in triplets:
        _show_raters(
            triplet_agreement(triplets, len(people.ids)),
            "Agreement is how often the others chose the same in these. Guessing gives 50%.",
        )
    return triplets


def _votes(table: Table, people: People) -> pd.DataFrame:
    count = _counts(table, "count") if "count" in table else pd.Series(1.0, table.rows)
    read = _odd_ones if "odd" in table and "anchor" not in table else _comparisons
    votes, tied = read(table, people)
    for side in "votes_left", "votes_right":
        votes[side] *= count[votes.index].to_numpy()
    total = votes["votes_left"] + votes["votes_right"]
    blank = ~(total.groupby(level=0).sum() > 0)
    _announce(table.path, "answer", round(total.sum()), int(blank.sum()))
    if ties := round(count[tied].sum()):
        say(f'{ties:,} of them said "same". A tie counts half each way.')
    return _with_raters(votes, table)[(total > 0).to_numpy()]


def _comparisons(table: Table, people: People) -> tuple[pd.DataFrame, pd.Series]:
    """Votes for left and for right, and which rows are ties."""
    ordered = "closer" in table or "farther" in table
    tallied = not ordered and ("votes_left" in table or "votes_right" in table)
    asked = ["anchor", "closer", "farther"] if ordered else ["anchor", "left", "right"]
    table.require(
        asked + ([] if ordered else ["votes_left", "votes_right"] if tallied else ["chosen"]),
        "A triplets file needs anchor, left, right and chosen; or anchor, closer and farther; or "
        f"first, second, third and odd. {_RENAME}",
    )
    votes = people.named_in(table, asked).set_axis(["anchor", "left", "right"], axis=1)
    if tallied:
        left, right = _counts(table, "votes_left"), _counts(table, "votes_right")
    else:
        left = pd.Series(1.0, table.rows) if ordered else _chosen(table, people, votes)
        right = 1 - left
    return votes.assign(votes_left=left, votes_right=right), (left == 0.5) & (right == 0.5)


def _odd_ones(table: Table, people: People) -> tuple[pd.DataFrame, pd.Series]:
    """The same, with a row for each of a question's three people as the anchor."""
    places = (
        ["a", "b", "c"] if "a" in table and "first" not in table else ["first", "second", "third"]
    )
    table.require(places, "Odd-one-out answers need first, second, third and odd.")
    trios, given = people.named_in(table, places), table.text("odd")
    odd, person = given.str.casefold(), people.find(given)
    for place in places:
        odd = odd.mask(trios[place] == person, place)
    problem = f'is not an answer. Give one of the three ids, {listing(places)}, "same", or nothing.'
    table.refuse(~odd.isin([*places, "same", "tie", ""]), "odd", problem)
    questions, votes, share = read_votes(trios.assign(odd=odd), len(people.ids))
    thrice = pd.DataFrame(questions, np.tile(table.rows, 3), ["anchor", "left", "right"])
    thrice = thrice.assign(votes_left=votes * share, votes_right=votes * (1 - share))
    return thrice, odd.isin(["same", "tie"])


def _counts(table: Table, column: str) -> pd.Series:
    counts = table.numbers(column)
    table.refuse(counts < 0, column, "is negative. A count is 0 or more.")
    return counts


def _chosen(table: Table, people: People, asked: pd.DataFrame) -> pd.Series:
    """Left's share of each answer, or NaN for a blank."""
    chosen = table.text("chosen")
    share, person = chosen.str.casefold().map(LEFT_SHARE).astype(float), people.find(chosen)
    share = share.mask(asked["left"] == person, 1.0).mask(asked["right"] == person, 0.0)
    problem = 'is not an answer. Give "left", "right", "same" or one of those two ids, or nothing.'
    table.refuse(share.isna() & (chosen != ""), "chosen", problem)
    return share


def _with_raters(answers: pd.DataFrame, table: Table) -> pd.DataFrame:
    named = "rater" in table and (table.text("rater") != "").any()
    return answers.assign(rater=table.text("rater")) if named else answers


def _announce(path: Path, noun: str, answered: int, blank: int) -> None:
    if not answered:
        raise InputError(
            f"{path} has no {noun}s: every one is blank. Fill in the sheet and save it."
        )
    blanks = f", leaving out {counted(blank, 'blank one')}" if blank else ""
    say(f"Read {counted(answered, noun)} from {path}{blanks}.")


def _show_raters(raters: pd.DataFrame, meaning: str) -> None:
    measure = raters.columns[-1]
    worst_first = raters.sort_values(measure, ascending=measure == "agreement", kind="stable")
    if not raters["shared"].any():
        show(worst_first.drop(columns=["shared", measure]).head(_MOST_RATERS))
        explain("No question was answered by two raters, so their agreement is unknown.")
    else:
        show(worst_first.head(_MOST_RATERS), {"agreement": ".0%"})
        explain(f"Shared answers are to questions that another rater answered too. {meaning}")
    if len(raters) > _MOST_RATERS:
        say(f"{counted(len(raters) - _MOST_RATERS, 'more rater')} not shown.")
    say("")
