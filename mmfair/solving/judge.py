"""The judge: whatever a solver offers is checked in NumPy, on all the people."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mmfair.core.checks import Vector, listing
from mmfair.core.errors import Infeasible, SolveError
from mmfair.model.constraints import FEASIBILITY, Own, by_constraint, row_names
from mmfair.model.curves import CurveBasis
from mmfair.model.problem import Evaluation, Problem
from mmfair.solving.presolve import Presolve


def tolerances(presolve: Presolve) -> Vector:
    """By how much each row may be exceeded: 1e-9 of the scores' width, or of a user's own row."""
    terms = presolve.problem.terms
    own = np.concatenate([np.full(len(term.limits), isinstance(term, Own)) for term in terms])
    return presolve.row_units * np.where(own, FEASIBILITY, presolve.tolerance / presolve.unit)


def is_met(presolve: Presolve, verdict: Evaluation) -> bool:
    outside = verdict.violation > max(verdict.excess.max(), presolve.tolerance)  # the bounds
    return bool((verdict.excess <= tolerances(presolve)).all()) and not outside


def checked_bound(bound: float, prices: Vector, verdict: Evaluation, loss_unit: float) -> float:
    """A bound can pass the loss of scores that are feasible only to rounding, and by no more."""
    rounding = prices @ verdict.excess.clip(0) + 1e-9 * abs(verdict.loss) + 1e-11 * loss_unit
    if bound > verdict.loss + rounding:
        raise SolveError(
            f"The lower bound {bound:.6g} is above {verdict.loss:.6g}, the loss of scores that "
            "meet every limit, so its proof is false.",
            remedy="If a loss or constraint is your own, check that it is convex, its subgradient, "
            "and any promise that it makes. Otherwise please report this.",
        )
    return min(bound, verdict.loss)


def infeasible(problem: Problem, prices: Vector, excess: float, row_units: Vector) -> Infeasible:
    """From a proof in the solvers' units, where prices can be compared."""
    kinds = [
        type(c).__name__
        for c, rows in zip(problem.constraints, by_constraint(problem.terms, prices), strict=True)
        for _ in rows
    ]
    rows = np.argsort(-prices, kind="stable")[: np.count_nonzero(prices)]
    names, total = row_names(problem.terms), (prices / row_units).sum() or 1.0
    main = [row for row in rows if prices[row] > 1e-5 * prices.max()]
    named = "; ".join(
        f"{listing(names[[row for row in main if kinds[row] == kind]], 6)} ({kind})"
        for kind in dict.fromkeys(kinds[row] for row in main)
    )
    domain = "linear model" if problem.fits_a_model else "scores within the bounds"
    unknowns, remedy = "scores", "Loosen or drop one of them."
    if isinstance(problem.space, CurveBasis):
        domain, unknowns = "curves of the scores", "curves"
        remedy = "Loosen or drop one of them, or turn $curves off, to move each person freely."
    return Infeasible(
        f"No {domain} can meet all these limits at once: {named or 'see the bounds'}. Whatever the "
        f"{unknowns}, one of them is exceeded by at least {excess / total:.2g}.",
        pd.Series((prices / row_units / total)[rows], names[rows], name="price"),
        excess / total,
        remedy=remedy,
    )
