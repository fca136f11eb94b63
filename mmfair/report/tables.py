"""The figures that the plots and the page share, so that the two cannot disagree."""

import numpy as np
import pandas as pd

from mmfair.auditing import Audit, audit
from mmfair.auditing.verdicts import worst_first
from mmfair.core.checks import Mask
from mmfair.model import Multifair
from mmfair.model.constraints import by_constraint
from mmfair.model.fairness import Fairness, no_sets
from mmfair.solving import Solution

_NOISE = 1e-4  # of the highest price: interior-point solvers leave slack sets a little above 0


def audits(result: Audit | Solution) -> tuple[Audit, Audit | None]:
    """The audit of the original scores and, for a solution, that of the new ones."""
    if isinstance(result, Audit):
        return result, None
    if not isinstance(result, Solution):
        raise TypeError(
            f"result must be an Audit or a Solution, not {type(result).__name__}. "
            "Pass what audit(...) or solve(...) returned."
        )
    problem, (low, high) = result.problem, result.problem.bounds
    # A linear model's scores are judged unclipped, and may leave the bounds.
    reach = min(low, result.scores.min()), max(high, result.scores.max())
    fair = [t for t in problem.terms if isinstance(t, Fairness)] or [no_sets(len(result.scores))]
    return audit(problem.targets, fair, bounds=problem.bounds), audit(
        result.scores, fair, bounds=reach
    )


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


def set_table(result: Audit | Solution) -> pd.DataFrame:
    """The first audit, worst first. A solution adds ``after``, ``verdict_after``, ``price``."""
    before, after = audits(result)
    table = before.to_frame()
    if after is not None and isinstance(result, Solution):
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
    for constraint in solution.problem.terms:
        if isinstance(constraint, Multifair):
            for name, mask in constraint.sets.groups.items():
                found[name, np.packbits(mask).tobytes()] = mask
    return [(name, mask) for (name, _), mask in found.items() if mask.any()]
