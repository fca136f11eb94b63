"""Say which comparison sets some scores treat unfairly."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair._checks import Vector, as_bounds, as_vector, check_within
from mmfair.model.constraints import FEASIBILITY, Constraint, as_constraints, row_names

VERDICTS = ("fail", "undecided", "pass", "empty")


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A verdict for each set. Made by `audit`."""

    scores: Vector
    constraints: tuple[Constraint, ...]
    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """One row per set, in the constraints' order.

        ``gap`` is the mean gap, ``limit`` is ``lower + tau``, ``upper_limit`` is ``upper + tau``
        and ``excess`` is ``gap - limit``. After ``verdict`` come the set's estimated ``distance``,
        its number of ``pairs``, its ``share`` γ and its number of ``ratings``, where known.
        """
        return self._table.copy()

    def worst(self, count: int | None = 10) -> pd.DataFrame:
        """The rows of `to_frame` by verdict, failures first, and then by excess."""
        table = self._table
        order = np.lexsort((-table["excess"], table["verdict"].map(VERDICTS.index)))
        return table.iloc[order[:count]].copy()

    @property
    def counts(self) -> dict[str, int]:
        """The number of sets with each verdict."""
        return {verdict: int((self._table["verdict"] == verdict).sum()) for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        """The worst verdict of any set."""
        return next(verdict for verdict, count in self.counts.items() if count)

    @property
    def passed(self) -> bool:
        """Whether no set failed or is undecided."""
        return self.verdict not in ("fail", "undecided")

    def __repr__(self) -> str:
        return "Audit(" + ", ".join(f"{n:,} {v}" for v, n in self.counts.items() if n) + ")"

    def _repr_html_(self) -> str:
        worst = self.worst()[["gap", "limit", "upper_limit", "verdict"]]
        caption = f"<p>{self!r}{'. The ten worst sets:' * (len(self._table) > 10)}</p>"
        return caption + str(worst.to_html(float_format="{:.4g}".format))


def audit(
    scores: ArrayLike, constraints: Iterable[Constraint], *, bounds: ArrayLike | None = None
) -> Audit:
    """Hold each set's mean gap against what is known of its mean distance.

    A set's verdict is "pass" when its gap is at most ``lower + tau``, "fail" when it is above
    ``upper + tau``, "undecided" between the two, and "empty" when it has no pairs.

    Parameters
    ----------
    scores : shape (n,)
    constraints : list of Multifair, StrongMultifair or MetricFair
    bounds : (low, high), optional
        Scores outside are refused, and gaps may pass a limit by 1e-9 of the width. By default the
        width is the least power of ten that covers the scores.

    Examples
    --------
    >>> import mmfair as mf
    >>> sets = mf.Comparisons.from_pairs({"alike": [(0, 1)], "unlike": [(1, 2)]}, n=3)
    >>> fair = mf.Multifair(sets, mf.Distances.known([0.1, 0.6]), tau=0.05)
    >>> audit([0.1, 0.4, 0.9], [fair]).to_frame()[["gap", "limit", "verdict"]]
            gap  limit verdict
    set
    alike   0.3   0.15    fail
    unlike  0.5   0.65    pass
    """
    f = as_vector(scores, "scores")
    fair = as_constraints(constraints, len(f))
    if bounds is None:
        width = 10 ** np.ceil(np.log10(np.abs(f).max() or 1))
    else:
        low, high = as_bounds(bounds)
        check_within(f, "scores", (low, high))
        width = high - low

    evidence = pd.concat([constraint._evidence() for constraint in fair], ignore_index=True)
    gap = np.concatenate([constraint._at(f).values for constraint in fair])
    limit = np.concatenate([constraint.limits for constraint in fair])
    upper_limit = evidence.pop("upper_limit")
    table = pd.DataFrame({"gap": gap, "limit": limit, "upper_limit": upper_limit})
    table = table.assign(excess=gap - limit, verdict="").join(evidence)
    table["verdict"] = verdicts(table, gap, gap, width)
    return Audit(f, fair, table.set_axis(row_names(fair)))


def verdicts(table: pd.DataFrame, least: Vector, most: Vector, width: float) -> np.ndarray:
    """For the rows of an audit's table, whose gaps lie between ``least`` and ``most``."""
    tolerance = FEASIBILITY * width
    cases = {
        "empty": table["pairs"] == 0,
        "pass": most <= table["limit"] + tolerance,
        "fail": least > table["upper_limit"] + tolerance,
    }
    return np.select(list(cases.values()), list(cases), "undecided")
