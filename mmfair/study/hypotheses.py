"""What a study's new scores may be: curves, or free scores with identical people tied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mmfair.comparisons import Counterparts, Subgroups
from mmfair.comparisons.labels import refine
from mmfair.core.checks import Mask, Vector
from mmfair.markdowns import measure
from mmfair.model import Constraint, Curves, Loss, MarkdownLimit
from mmfair.model.curves import FEWEST
from mmfair.model.hypotheses import Tied
from mmfair.rules.binding import Binding


def curves_for(scores: Vector, groups: Mapping[str, Mask], limits: Sequence[Constraint]) -> Curves:
    """Curves for every group or, if only markdowns are limited, for the columns in which one fails.

    A curve for any other column would only serve to move the people who weigh most in the estimate.
    A group that fails gets a curve however small it is, or else others would be moved in its place.
    """
    if not groups:
        raise ValueError("Curves need groups, and this rule has none.")
    defined_by: dict[str, tuple[str, ...]] = {}
    failing: list[str] = []
    for limit in (own for own in limits if isinstance(own, MarkdownLimit)):
        for own in measure(limit.sets, scores, None, limit.confidence):
            defined_by |= own.matching.defined_by
            beyond = np.maximum(own.table["lower"], -own.table["upper"]) > limit.limit
            failing += list(own.table.index[beyond])
    if failing and len(limits) == 1:
        columns = {column for group in failing for column in defined_by[group]}
        groups = {name: mask for name, mask in groups.items() if columns >= set(defined_by[name])}
    return Curves(groups, fewest=min([FEWEST, *(groups[name].sum() for name in failing)]))


def ties_for(
    scores: Vector, bound: Binding, weights: Vector | None, loss: str | Loss
) -> Tied | None:
    """Identical people take turns as counterparts, so the least change would move them apart.

    Group products treat them alike already. A loss of one's own may tell any two people apart.
    """
    if isinstance(bound.rule, Subgroups) or (isinstance(loss, Loss) and not loss.jointly_convex):
        return None
    rule, people = bound.rule, bound.people
    if isinstance(rule, Counterparts):
        fair = [*(rule.similar_on or ()), *(rule.matched_on or ())]
    else:
        fair = list(rule.columns or ())
    facts = [scores, *(people[name] for name in fair), *([] if weights is None else [weights])]
    codes = (pd.factorize(fact, use_na_sentinel=False)[0] for fact in facts)
    labels = refine(np.zeros(len(scores)), *codes, *bound.sets.groups.values())
    return Tied(labels) if labels.max() + 1 < len(labels) else None
