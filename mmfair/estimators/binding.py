"""From a rule and a similarity, which hold no training rows, to a constraint on some rows."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from mmfair.comparisons import Comparisons, Counterparts, Neighbours
from mmfair.comparisons.subgroups import Grouping, Subgroups
from mmfair.core.checks import as_number, listing
from mmfair.core.columns import as_names
from mmfair.distances import Distances
from mmfair.distances.similarity import Ratings, Similarity, check_similarity
from mmfair.model import Multifair

Rule = Counterparts | Subgroups | Neighbours


def rated_people(similarity: Similarity, people: pd.DataFrame) -> pd.DataFrame:
    """The people on whom groups are fixed and distances are measured."""
    check_similarity(similarity)
    return similarity.people if isinstance(similarity, Ratings) else people


def fix_groups(rule: Rule, people: pd.DataFrame) -> Grouping | None:
    """The rule's groups and ranges on these people. `Neighbours` finds its own each time."""
    if not isinstance(rule, Rule):
        raise TypeError(
            f"rule must be Counterparts, Subgroups or Neighbours, not {type(rule).__name__}."
        )
    if isinstance(rule, Neighbours):
        return None
    return Grouping.learn(rule if isinstance(rule, Subgroups) else rule.subgroups, people)


def sets_of(rule: Rule, grouping: Grouping | None, people: pd.DataFrame) -> Comparisons:
    if grouping is None:
        return rule.bind(people)
    if isinstance(rule, Counterparts):
        return rule.bind_groups(grouping, people)
    return grouping.bind(people)


def bind(
    rule: Rule,
    grouping: Grouping | None,
    similarity: Similarity,
    people: pd.DataFrame,
    tau: float,
    width: float,
) -> Multifair:
    """The constraint over the rows of ``people``."""
    tau, rated = as_number(tau, "tau"), rated_people(similarity, people)
    if len(people) == 0:
        raise ValueError("people has no rows.")
    if grouping and (unseen := grouping.place(people).unseen):
        raise ValueError(
            f"Nobody in the people given to Ratings has {listing(unseen)}, so nothing is known "
            "of their distances. Include these people there."
        )
    sets = sets_of(rule, grouping, people)
    rated_sets = sets if rated is people else sets_of(rule, grouping, rated)
    distances = similarity.sources(rated, width)[0].distances(rated_sets)
    distances.check_scale(width)
    return Multifair(sets, distances, tau)


def with_margin(fair: Multifair, margin: float) -> Multifair:
    """The same sets with every limit lowered by ``margin``, but not below 0."""
    if as_number(margin, "margin") <= fair.tau:
        return replace(fair, tau=fair.tau - margin)
    return Multifair(fair.sets, Distances.known(np.maximum(fair.limits - margin, 0)), 0.0)


def columns_of(rule: Rule) -> list[str]:
    named = ("columns", "groups", "matched_on", "similar_on")
    return list(as_names([c for part in named for c in getattr(rule, part, None) or ()]))


def as_rated(rows: pd.DataFrame, rated: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    """The rule's columns as they were when rated, if a pipeline has dropped or rescaled them."""
    columns, why = columns_of(rule), "no index of rated ids to look it up by"
    missing = [column for column in columns if column not in rows]
    # A plain array has no ids: its row numbers mean nothing after a split or a shuffle.
    labelled = not isinstance(rows.columns, pd.RangeIndex)
    if labelled and rows.index.isin(rated.index).all() and set(columns) <= set(rated.columns):
        original, shared = rated.loc[rows.index], [c for c in rows if c in rated]
        telling = [c for c in shared if rows[c].nunique() > 1]
        differ = [c for c in shared if not _recodes(original[c], rows[c])]
        # A pipeline may scramble a column or two, but other people differ in nearly all.
        if not set(differ) & set(columns) and 2 * len(differ) < max(len(telling), 1):
            if missing and not telling and rows.index.equals(pd.RangeIndex(len(rows))):
                warnings.warn(
                    f"{listing(missing)} was looked up by X's index, which is 0, 1, 2, …, and no "
                    "column confirms that these are the same people. Do not use reset_index.",
                    stacklevel=4,
                )
            return original[columns]
        why = (
            f"its index is not of rated ids: {listing(differ)} differs from the rated people's. "
            "Keep the index, and do not use reset_index"
        )
    if missing:
        raise ValueError(
            f"X has no column {listing(missing)}, and {why}. "
            'Pass a DataFrame, and in a Pipeline call set_output(transform="pandas").'
        )
    return rows


def _recodes(before: pd.Series, after: pd.Series) -> bool:
    """Whether ``after`` is ``before`` under other labels, or on another scale."""
    both = pd.DataFrame({"before": before.to_numpy(), "after": after.to_numpy()})
    both = both.dropna().drop_duplicates().infer_objects()
    if not both["before"].is_unique:
        return False
    if not all(map(pd.api.types.is_numeric_dtype, both.dtypes)):
        return True
    return bool(both.sort_values("before")["after"].is_monotonic_increasing)
