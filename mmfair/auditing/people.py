"""Single people, each beside those whom they were compared with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mmfair.auditing import evidence
from mmfair.auditing.evidence import Fair, Listed
from mmfair.core.checks import Indices, Mask, Vector
from mmfair.model.constraints import by_constraint

_COLUMNS = ["set", "score", "counterparts", "counterpart_scores", "lean", "allowed"]


def listed_sets(constraints: Sequence[Fair], rows: Mask) -> Iterator[Listed]:
    """The sets among ``rows`` whose pairs are listed."""
    for fair, own in zip(constraints, by_constraint(constraints, rows), strict=True):
        yield from evidence.listed(fair, np.flatnonzero(own))


def worst_people(scores: Vector, sets: Sequence[Listed], count: int) -> pd.DataFrame:
    """Those furthest below their counterparts' mean, beyond what distance allows if it is known."""
    rows = []
    for listed in sets:
        person, partner = listed.pairs.T
        allowed = np.zeros(len(person)) if listed.allowed is None else listed.allowed
        shortfall = _means(person, scores[partner] - scores[person] - allowed, len(scores))
        for worst in np.argsort(-shortfall, kind="stable")[:count]:
            if (own := person == worst).any() and scores[partner[own]].mean() > scores[worst]:
                rows.append((-shortfall[worst], worst, *beside(scores, listed, worst)))
    table = pd.DataFrame(rows, columns=["order", "person", *_COLUMNS])
    table = table.sort_values("order", kind="stable").drop_duplicates("person")
    return table.set_index("person")[_COLUMNS].head(count)


def beside(scores: Vector, listed: Listed, person: int) -> tuple[object, ...]:
    own = listed.pairs[:, 0] == person
    partners = listed.pairs[own, 1]
    allowed = np.nan if listed.allowed is None else listed.allowed[own].mean()
    lean = scores[person] - scores[partners].mean()
    return listed.name, scores[person], partners.tolist(), scores[partners].tolist(), lean, allowed


def _means(person: Indices, values: Vector, n: int) -> Vector:
    counts = np.bincount(person, minlength=n)
    return np.where(counts > 0, np.bincount(person, values, n) / counts.clip(1), -np.inf)
