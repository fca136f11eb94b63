"""Many solves side by side: solvers on one problem, and one solver over a range of ``tau``."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair.core.checks import as_distances, as_number, listing
from mmfair.core.errors import Infeasible, NotOptimalWarning, SolveError, UnsupportedProblem
from mmfair.model.fairness import Multifair
from mmfair.model.problem import Problem
from mmfair.solving.judge import is_met
from mmfair.solving.presolve import Presolve
from mmfair.solving.run import solve
from mmfair.solving.solution import Solution
from mmfair_solvers.conic import BACKENDS

Entrant = Callable[[Problem], ArrayLike | Solution]

_BUILT_IN: dict[str, dict[str, Any]] = {
    **{f"cvxpy-{name.lower()}": {"solver": "cvxpy", "backend": name} for name in BACKENDS},
    "switching-paper": {"solver": "switching", "variant": "paper"},
    "switching": {"solver": "switching"},
    "cutting-plane": {"solver": "cutting-plane"},
}
_COLUMNS = ["setup_seconds", "solve_seconds", "loss", "lower_bound", "gap", "violation"]


@dataclass(frozen=True, eq=False, repr=False)
class SolverComparison:
    """The result of `compare_solvers`.

    Attributes
    ----------
    solutions : dict of name to Solution
        For the solvers that returned one. Their histories hold the gap against time.
    """

    solutions: dict[str, Solution]
    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """One row per solver: times, loss, lower bound, gap, violation, status and reason."""
        return self._table.copy()

    def __repr__(self) -> str:
        return str(self._table.to_string(float_format="{:.4g}".format, na_rep=""))

    def _repr_html_(self) -> str:
        return str(self._table.to_html(float_format="{:.4g}".format, na_rep=""))


def compare_solvers(
    problem: Problem,
    *,
    solvers: Iterable[str] | None = None,
    custom: Mapping[str, Entrant] | None = None,
    tol: float = 1e-3,
    time_limit: float | None = 30.0,
) -> SolverComparison:
    """Run the solvers on one problem, and judge all their scores by `Problem.evaluate`.

    A solver that cannot take the problem has the status "refused", and one that raises has
    "error". Both rows give the reason.

    Parameters
    ----------
    solvers : list of str, optional
        From "cvxpy-clarabel", "cvxpy-ecos", "cvxpy-scs", "cvxpy-highs", "switching-paper",
        "switching" and "cutting-plane". By default all of them.
    custom : mapping of name to function, optional
        Solvers of your own, each from the problem to scores. Their gap is measured against the
        best bound that a built-in solver proved, and their status is "optimal", "feasible" or
        "infeasible".
    tol, time_limit
        For each built-in solver, as in `solve`.

    Examples
    --------
    >>> import mmfair as mf
    >>> problem = mf.Problem([0.0, 1.0], [mf.MetricFair([(0, 1)], [0.2])])
    >>> mine = {"halves": lambda problem: [0.5, 0.5]}
    >>> race = compare_solvers(problem, solvers=["cutting-plane"], custom=mine)
    >>> race.to_frame()[["loss", "gap", "status"]].round(3)
                    loss   gap    status
    solver
    cutting-plane  0.080  0.00   optimal
    halves         0.125  0.36  feasible
    """
    names = list(_BUILT_IN if solvers is None else solvers)
    if unknown := [name for name in names if name not in _BUILT_IN]:
        raise ValueError(f"solvers names {listing(unknown)}. Choose from {listing(_BUILT_IN, 10)}.")
    if taken := [name for name in custom or {} if name in names]:
        raise ValueError(f"custom names {listing(taken)}, which is built in. Choose another name.")

    solutions: dict[str, Solution] = {}
    rows: dict[str, dict[str, object]] = {}
    for name in names:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotOptimalWarning)  # the status column says it
                found = solve(problem, tol=tol, time_limit=time_limit, **_BUILT_IN[name])
        except UnsupportedProblem as refusal:
            rows[name] = {"status": "refused", "reason": str(refusal)}
            continue
        except SolveError as fault:
            rows[name] = {"status": "error", "reason": str(fault)}
            continue
        solutions[name] = found
        rows[name] = {
            "setup_seconds": found.setup_seconds,
            "solve_seconds": found.seconds - found.setup_seconds,
            **{column: getattr(found, column) for column in [*_COLUMNS[2:], "status"]},
        }
    bound = max((found.lower_bound for found in solutions.values()), default=0.0)
    for name, entrant in (custom or {}).items():
        rows[name] = _judge_entrant(problem, entrant, bound, as_number(tol, "tol"))

    table = pd.DataFrame(list(rows.values()), list(rows), [*_COLUMNS, "status", "reason"])
    table = table.astype(dict.fromkeys(_COLUMNS, float) | {"reason": object})
    return SolverComparison(solutions, table.fillna({"reason": ""}).rename_axis("solver"))


def _judge_entrant(
    problem: Problem, entrant: Entrant, bound: float, tol: float
) -> dict[str, object]:
    began = perf_counter()
    try:
        answer = entrant(problem)
        seconds = perf_counter() - began
        verdict = problem.evaluate(answer.scores if isinstance(answer, Solution) else answer)
    except Exception as error:  # one entrant's fault must not cost the others their rows
        return {"status": "error", "reason": f"{type(error).__name__}: {error}"}
    row: dict[str, object] = {"solve_seconds": seconds, "loss": verdict.loss}
    row |= {"lower_bound": bound, "violation": verdict.violation}
    if not is_met(Presolve(problem), verdict):
        return row | {"status": "infeasible", "reason": "The scores break a limit or a bound."}
    if verdict.loss < bound * (1 - tol) and problem.hypothesis is not None:
        return row | {"status": "infeasible", "reason": "The scores are outside the hypothesis."}
    gap = max(1 - bound / verdict.loss, 0) if verdict.loss > 0 else 0.0
    return row | {"gap": gap, "status": "optimal" if gap <= tol else "feasible"}


def tradeoff_curve(
    problem: Problem, taus: ArrayLike | None = None, *, solver: str = "auto", tol: float = 1e-3
) -> pd.DataFrame:
    """The least loss at each ``tau``, which replaces that of every `Multifair` constraint.

    The curve is convex and falling, and minus the sum of the prices is its slope.

    Parameters
    ----------
    taus : list of float, optional
        By default nine values, up to the ``tau`` at which the targets are already fair.

    Returns
    -------
    DataFrame
        Indexed by ``tau``, with ``loss``, ``lower_bound``, ``slope``, ``mean_move`` and ``status``,
        which is "infeasible" where side constraints leave no scores.

    Examples
    --------
    >>> import mmfair as mf
    >>> sets = mf.Comparisons.from_pairs({"pair": [(0, 1)]}, n=2)
    >>> fair = mf.Multifair(sets, mf.Distances.known([0.2]), tau=0.1)
    >>> tradeoff_curve(mf.Problem([0.0, 1.0], [fair]), [0, 0.4, 0.8])["loss"].round(3).tolist()
    [0.08, 0.02, 0.0]
    """
    has_tau = np.concatenate(
        [[isinstance(c, Multifair)] * len(c.limits) for c in problem.constraints]
    )
    if not has_tau.any():
        raise ValueError("The problem has no Multifair constraint, so it has no tau to vary.")

    def at(tau: float) -> Problem:
        fair = [replace(c, tau=tau) if isinstance(c, Multifair) else c for c in problem.constraints]
        return Problem(
            problem.targets,
            fair,
            problem.loss,
            problem.bounds,
            problem.hypothesis,
            weights=problem.weights,
        )

    if taus is None:
        enough = at(0).evaluate(problem.targets).excess[has_tau].max(initial=0)
        taus = np.unique(np.linspace(0, enough, 9))
    rows = {}
    for tau in as_distances(taus, "taus"):
        try:
            found = solve(at(tau), solver, tol)
        except Infeasible:
            rows[tau] = dict.fromkeys(["loss", "lower_bound", "slope", "mean_move"], np.nan) | {
                "status": "infeasible"
            }
            continue
        rows[tau] = {
            "loss": found.loss,
            "lower_bound": found.lower_bound,
            "slope": 0.0 - found.prices[has_tau].sum(),
            "mean_move": np.abs(found.scores - problem.targets).mean(),
            "status": found.status,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("tau")
