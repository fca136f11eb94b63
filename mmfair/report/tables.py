"""The figures that the plots and the page share, so that the two cannot disagree."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mmfair.auditing.impact import before_and_after
from mmfair.auditing.review import Review
from mmfair.auditing.verdicts import worst_first
from mmfair.core.checks import Mask
from mmfair.model import MarkdownLimit, Multifair
from mmfair.model.constraints import by_constraint
from mmfair.model.fairness import Fairness
from mmfair.solving import Solution

_NOISE = 1e-4  # of the highest price: interior-point solvers leave slack sets a little above 0


def _of_fairness(solution: Solution) -> Mask:
    terms = solution.problem.terms
    return np.concatenate([np.full(len(t.limits), isinstance(t, Fairness)) for t in terms])


def side_table(solution: Solution) -> pd.DataFrame:
    """The rows that are not of fairness: ``kind``, ``value``, ``limit`` and ``price``."""
    problem, prices = solution.problem, _without_noise(solution.prices)
    spans = by_constraint(problem.terms, problem.limits)
    kinds = [
        type(c).__name__ for c, own in zip(problem.constraints, spans, strict=True) for _ in own
    ]
    values = problem.tangent(solution.scores).values
    values = np.where(np.abs(values) < 1e-9 * np.ptp(problem.bounds), 0, values)
    table = prices.to_frame().assign(kind=kinds, value=values, limit=problem.limits)
    return table[~_of_fairness(solution)]


def set_table(review: Review) -> pd.DataFrame:
    """The first audit, worst first. A solution adds ``after``, ``verdict_after``, ``price``."""
    before, after, result = review.before, review.final, review.solution
    table = before.to_frame()
    if result is not None:
        # By position, since two constraints may use the same name.
        table["after"] = after.to_frame()["gap"].to_numpy()
        table["verdict_after"] = after.to_frame()["verdict"].to_numpy()
        prices = _without_noise(result.prices).to_numpy()[_of_fairness(result)]
        table["price"] = prices if len(prices) else 0.0
    return table.iloc[worst_first(before.table)]


def paid_prices(solution: Solution) -> pd.Series:
    """The prices that are not rounding, highest first."""
    prices = _without_noise(solution.prices)
    return prices[prices > 0].sort_values(ascending=False, kind="stable")


def _without_noise(prices: pd.Series) -> pd.Series:
    return prices.where(prices > _NOISE * prices.max(), 0.0)


def noticeable_move(solution: Solution) -> float:
    """The power of ten nearest a thousandth of the targets' range."""
    problem = solution.problem
    spread = np.ptp(problem.targets) or np.ptp(problem.bounds)
    return float(10 ** (np.round(np.log10(spread)) - 3))


def move_table(solution: Solution) -> pd.DataFrame:
    """Changes of score: a row for everyone, then one for each group, the furthest moved first."""
    change, least = solution.scores - solution.problem.targets, noticeable_move(solution)
    groups = [("Everyone", np.ones(len(change), dtype=bool)), *_groups(solution)]
    rows = [
        (
            len(moves),
            np.mean(moves > least),
            np.mean(moves < -least),
            moves.mean(),
            np.abs(moves).mean(),
            np.abs(moves).max(),
            *np.quantile(moves, [0.05, 0.25, 0.75, 0.95]),
        )
        for moves in (change[mask] for _, mask in groups)
    ]
    columns = ["people", "up", "down", "change", "move", "largest", "q05", "q25", "q75", "q95"]
    table = pd.DataFrame(rows, [name for name, _ in groups], columns)
    # Changes often sum to 0, which rounding would show as 6e-17.
    table["change"] = table["change"].where(table["change"].abs() > 1e-3 * least, 0.0)
    return table.iloc[np.r_[0, 1 + np.argsort(-table["move"].to_numpy()[1:], kind="stable")]]


def _groups(solution: Solution) -> list[tuple[str, Mask]]:
    """The groups with members. One that several constraints share is listed once."""
    found: dict[tuple[str, bytes], Mask] = {}
    for constraint in solution.problem.constraints:
        if isinstance(constraint, Multifair | MarkdownLimit):
            for name, mask in constraint.sets.groups.items():
                found[name, np.packbits(mask).tobytes()] = mask
    return [(name, mask) for (name, _), mask in found.items() if mask.any()]


_IMPACT = {
    "mean": "Mean score",
    "spread": "Spread",
    "approved": "Approved",
    "auc": "AUC",
    "brier": "Brier score",
    "calibration": "Score less outcome",
    "calibration_error": "Calibration error",
    "error_rate": "Wrong decisions",
    "false_positive_rate": "False approvals",
    "false_negative_rate": "False refusals",
}


_IF_HIGH_IS_BAD = {"False approvals": "False refusals", "False refusals": "False approvals"}


def typeset(text: str) -> str:
    """Figures with a true minus sign, and a dash for one that is missing."""
    return re.sub(r"-(?=\d)", "−", text).replace("-", "–")


def impact_cells(
    impact: pd.DataFrame, figures: Sequence[str], *, high_is_bad: bool = False
) -> pd.DataFrame:
    """Those of these figures that the table has, as text: "before → after" where there are both."""
    cells = {}
    for name in figures:
        if name in impact:
            cells[name.capitalize()] = impact[name].map("{:,}".format)
        elif f"{name}_before" in impact:
            cells[_IMPACT[name]] = before_and_after(impact, name, " → ").map(typeset)
    return pd.DataFrame(cells, impact.index).rename(columns=_IF_HIGH_IS_BAD if high_is_bad else {})
