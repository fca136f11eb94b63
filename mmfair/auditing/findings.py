"""Which sentences an audit's failing sets, and the limits of its comparisons, call for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mmfair.auditing import evidence, words
from mmfair.auditing.evidence import MOSTLY, Fair
from mmfair.auditing.markdowns import MarkdownCheck
from mmfair.auditing.verdicts import worst_first
from mmfair.comparisons.counterparts import set_name
from mmfair.markdowns import counterpart_parts
from mmfair.model import Multifair


def gap_findings(
    table: pd.DataFrame, constraints: Sequence[Fair], checks: Sequence[MarkdownCheck], count: int
) -> list[str]:
    """The worst failing sets. Counterparts that show no markdown share one sentence."""
    rows = worst_first(table)[: (table["verdict"] == "fail").sum()]
    sentences = []
    if len(rows) and not any(check.claims for check in checks):
        has_interval = {
            set_name(group): upper < np.inf
            for check in checks
            for group, upper in check.table["upper"].items()
        }
        rough = table.index[rows].isin(has_interval)
        if rough.any():
            failing = table.iloc[rows[rough]]
            gap = np.average(failing["gap"], weights=failing["pairs"])
            measured = any(has_interval[name] for name in failing.index)
            sentences.append(words.not_by_group(gap, measured=measured))
        rows = rows[~rough]
    sides = [evidence.sides(constraints, row) for row in rows[:count]]
    return (sentences + words.differences(table.iloc[rows[:count]], sides))[:count]


def caveats(
    compared: Mapping[str, tuple[int, int]],
    checks: Sequence[MarkdownCheck],
    constraints: Sequence[Fair],
    gap_verdict: str | None,
) -> list[str]:
    """``compared`` has each group's numbers of members who were compared, and of all members."""
    mostly_not = {name: (n, size) for name, (n, size) in compared.items() if n < MOSTLY * size}
    sentences = [words.mostly_uncompared(mostly_not)] if mostly_not else []
    sentences += [sentence for check in checks for sentence in check.caveats()]
    if gap_verdict == "undecided" and any(map(_chosen_by_its_own_fit, constraints)):
        sentences.append(words.METRIC_CHOSE)
    return sentences


def _chosen_by_its_own_fit(fair: Fair) -> bool:
    """Whether a metric chose the counterparts, and a fitted one gives their distances."""
    if not isinstance(fair, Multifair) or fair.distances.measured is None:
        return False
    chosen = any(part.matching and part.matching.by_metric for part in counterpart_parts(fair.sets))
    return chosen and bool(fair.distances.measured.refits)
