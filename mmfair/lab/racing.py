"""Solvers side by side on one problem, with the same presolve, limits and judge."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from mmfair.core.checks import Vector, as_number, listing
from mmfair.core.errors import Infeasible, NotOptimalWarning, SolveError, UnsupportedProblem
from mmfair.model.problem import Problem
from mmfair.solving.judge import is_met, tolerances
from mmfair.solving.presolve import Presolve
from mmfair.solving.run import solve
from mmfair.solving.solution import Solution
from mmfair.solving.units import is_kinked
from mmfair.solving.user_solvers import UserSolver

Row = dict[str, Any]

_OURS: dict[str, dict[str, Any]] = {
    "switching-paper": {"solver": "switching", "variant": "paper"},
    "switching": {"solver": "switching"},
    "cutting-plane": {"solver": "cutting-plane"},
    "auto": {},
}
_DEFAULT = ["cvxpy-clarabel", "cvxpy-ecos", "cvxpy-scs", "cvxpy-highs", *list(_OURS)[:3]]
_FIGURES = ["setup_seconds", "solve_seconds", "loss", "lower_bound", "gap", "violation"]
_WORK = ["points", "iterations", "raw_loss"]
_NEARLY = 1e6  # times the judge's tolerance, which makes it 1e-3 of the scores' width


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
        """One row per solver: times, loss, lower bound, gap, violation, status and reason.

        Then the ``points`` that it was given, its ``iterations``, and for Algorithm 3.1 or a plain
        function the ``raw_loss`` of its answer before that was restored.
        """
        return self._table.copy()

    def __repr__(self) -> str:
        return str(self._table.to_string(float_format="{:.4g}".format, na_rep=""))

    def _repr_html_(self) -> str:
        return str(self._table.to_html(float_format="{:.4g}".format, na_rep=""))


def compare_solvers(
    problem: Problem,
    *,
    solvers: Iterable[str] | None = None,
    custom: Mapping[str, UserSolver] | None = None,
    tol: float = 1e-3,
    time_limit: float | None = 30.0,
    presolve: bool = True,
) -> SolverComparison:
    """Run the solvers on one problem, and judge all their scores by `Problem.evaluate`.

    A solver that cannot take the problem has the status "refused", and one that raises has
    "error". One that ends after the time limit has "time_limit", however good its answer.

    Parameters
    ----------
    solvers : list of str, optional
        By default "cvxpy-clarabel", "cvxpy-ecos", "cvxpy-scs", "cvxpy-highs", "switching-paper",
        "switching" and "cutting-plane". Also "auto", and "cvxpy-" with any installed backend.
    custom : mapping of name to function, optional
        Solvers of your own. A generator function is run as by `solve`. A plain one gets the whole
        problem and returns scores, which are restored if they are within 1e-3 of the bounds' width
        of every limit. Its gap is to the best bound that any other proved, and its status is
        "optimal", "feasible" or "infeasible".
    tol, time_limit
        For each solver, as in `solve`.
    presolve : bool
        Whether all get the same merged points, or all get everyone.

    Examples
    --------
    >>> problem = mf.Problem([0.0, 1.0], [mf.MetricFair([(0, 1)], [0.2])])
    >>> mine = {"halves": lambda problem: [0.5, 0.5]}
    >>> race = mf.compare_solvers(problem, solvers=["cutting-plane"], custom=mine)
    >>> race.to_frame()[["loss", "gap", "status"]].round(3)
                    loss   gap    status
    solver
    cutting-plane  0.080  0.00   optimal
    halves         0.125  0.36  feasible
    """
    entrants, tol = entrants_of(solvers, custom), as_number(tol, "tol")
    solutions: dict[str, Solution] = {}
    rows: dict[str, Row] = {}
    for name, chosen in entrants.items():
        if solvers is None and name == "cvxpy-highs" and not is_kinked(problem.loss_function):
            reason = (
                "HiGHS is slow on all but linear programs, so it races on others only if named."
            )
            rows[name] = {"status": "refused", "reason": reason}
            continue
        guest = chosen.get("solver")
        try:
            with warnings.catch_warnings(action="ignore", category=NotOptimalWarning):
                if callable(guest) and not inspect.isgeneratorfunction(guest):
                    began, answer = perf_counter(), guest(problem)
                    if not isinstance(answer, Iterator):
                        rows[name] = {"solve_seconds": perf_counter() - began}
                        rows[name] |= _restored(problem, getattr(answer, "scores", answer))
                        continue
                found = solve(problem, tol=tol, time_limit=time_limit, presolve=presolve, **chosen)
        except UnsupportedProblem as refusal:
            rows[name] = {"status": "refused", "reason": str(refusal)}
        except Infeasible:
            raise
        except Exception as fault:  # one entrant's fault must not cost the others their rows
            if not (callable(guest) or isinstance(fault, SolveError)):
                raise
            rows[name] = {"status": "error", "reason": f"{type(fault).__name__}: {fault}"}
        else:
            solutions[name], rows[name] = found, _row(found)

    bound = max((found.lower_bound for found in solutions.values()), default=0.0)
    for row in rows.values():
        if "status" not in row:
            row |= _against(bound, row["loss"], tol, problem)
        seconds = row.get("setup_seconds", 0) + row.get("solve_seconds", 0)
        if time_limit and seconds > time_limit and row["status"] in ("optimal", "feasible"):
            row |= {"status": "time_limit", "reason": f"It took {seconds:.3g} s of {time_limit:g}."}
    table = pd.DataFrame(list(rows.values()), list(rows), [*_FIGURES, "status", "reason", *_WORK])
    kinds = dict.fromkeys(_FIGURES + _WORK, float) | {"reason": object}
    return SolverComparison(
        solutions, table.astype(kinds).fillna({"reason": ""}).rename_axis("solver")
    )


def entrants_of(
    solvers: Iterable[str] | None, custom: Mapping[str, UserSolver] | None
) -> dict[str, dict[str, Any]]:
    """Each entrant's arguments for `solve`."""
    names = list(_DEFAULT if solvers is None else solvers)
    if unknown := [n for n in names if n not in _OURS and not str(n).startswith("cvxpy-")]:
        raise ValueError(
            f"solvers names {listing(unknown)}. Choose from {listing([*_DEFAULT, 'auto'], 10)}, or "
            'give "cvxpy-" and another backend.'
        )
    if taken := [name for name in custom or {} if name in names]:
        raise ValueError(f"custom names {listing(taken)}, which is built in. Choose another name.")
    ours = {
        n: _OURS.get(n, {"solver": "cvxpy", "backend": n.removeprefix("cvxpy-")}) for n in names
    }
    return ours | {name: {"solver": guest} for name, guest in (custom or {}).items()}


def _row(found: Solution) -> Row:
    return {
        "setup_seconds": found.setup_seconds,
        "solve_seconds": found.seconds - found.setup_seconds,
        "raw_loss": found.as_printed and found.as_printed.loss,
        **{column: getattr(found, column) for column in [*_FIGURES[2:], "status", *_WORK[:2]]},
    }


def _restored(problem: Problem, scores: Vector) -> Row:
    verdict, presolve = problem.evaluate(scores), Presolve(problem)
    row = {"loss": verdict.loss, "raw_loss": verdict.loss, "violation": verdict.violation}
    row["points"] = len(problem.targets)
    if is_met(presolve, verdict):
        return row
    outside = np.abs(np.clip(scores, *problem.bounds) - scores).max() * (not problem.fits_a_model)
    if (
        verdict.excess > _NEARLY * tolerances(presolve)
    ).any() or outside > _NEARLY * presolve.tolerance:
        return row | {"status": "infeasible", "reason": "The scores break a limit or a bound."}
    # Prices of 0 prove nothing, and so spare the search for a bound.
    mended = solve(problem, lambda _: (scores, 0 * problem.limits), tol=1e-9, max_iter=1)
    return row | {"loss": mended.loss, "violation": mended.violation}


def _against(bound: float, loss: float, tol: float, problem: Problem) -> Row:
    if loss < bound * (1 - tol) and problem.hypothesis is not None:
        return {"status": "infeasible", "reason": "The scores are outside the hypothesis."}
    gap = max(1 - bound / loss, 0) if loss > 0 else 0.0
    return {"lower_bound": bound, "gap": gap, "status": "optimal" if gap <= tol else "feasible"}
