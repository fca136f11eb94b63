"""A limit on how much lower, or higher, a group may be scored than similar people."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmfair.comparisons.sets import Comparisons, check_sets
from mmfair.core.checks import as_number
from mmfair.markdowns import counterpart_parts


@dataclass(frozen=True, eq=False)
class MarkdownLimit:
    """``|markdown of g| <= limit`` for each group ``g``, for `audit`. It needs no panel.

    A group's markdown is how much lower it is scored than its counterparts, beyond what the
    ``similar_on`` columns explain: see `Audit.markdowns`. The group fails if its interval is wholly
    beyond the limit, on either side. It passes if the interval is wholly within the limit, and at
    least half of its members were compared. Otherwise it is undecided.

    Parameters
    ----------
    sets : Comparisons
        From `Counterparts.bind`. Any other sets that were added to them are passed over.
    limit : float
        In the units of the scores.
    threshold : float, optional
        The score at which decisions change. A group then also fails if the interval on its
        approvals is wholly beyond the limit, taken as a share of the width of the audit's bounds.
    confidence : float
        That the intervals hold for all groups at once.

    Examples
    --------
    >>> people = pd.DataFrame({"sex": ["f", "m"] * 50, "debt": np.linspace(0, 1, 100)})
    >>> scores = 0.9 - 0.5 * people["debt"] - 0.1 * (people["sex"] == "f")
    >>> sets = mf.Counterparts(["sex"], similar_on=["debt"]).bind(people)
    >>> print(mf.audit(scores, [mf.MarkdownLimit(sets, 0.005)]))
    Audit(markdowns: 2 fail)
    People with sex=f are scored 0.1 below similar people with sex=m, on average.
    """

    sets: Comparisons
    limit: float
    threshold: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        check_sets(self.sets)
        if not counterpart_parts(self.sets):
            raise ValueError(
                "sets holds no counterparts, so no markdown can be measured. Make the sets with "
                "Counterparts(...).bind(people)."
            )
        confidence = as_number(self.confidence, "confidence", 0, 1, strict=True)
        vars(self).update(limit=as_number(self.limit, "limit"), confidence=confidence)
        if self.threshold is not None:
            vars(self).update(threshold=as_number(self.threshold, "threshold", -np.inf))

    @property
    def row_labels(self) -> pd.Index | None:
        return self.sets.row_labels
