"""`solve`: reduce the problem, run a solver, and judge what comes back on all the people."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from mmfair.core.checks import Seed, Vector, as_count, as_number, frozen
from mmfair.core.errors import NotOptimalWarning, SolveError
from mmfair.model.constraints import row_names
from mmfair.model.curves import CurveBasis
from mmfair.model.hypotheses import Linear, Tied
from mmfair.model.problem import Problem
from mmfair.solving import judge
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.curve_program import CurveProgram
from mmfair.solving.first_order import AsPrinted
from mmfair.solving.free_program import FreeProgram
from mmfair.solving.guests import Guest, Seat
from mmfair.solving.methods import Method
from mmfair.solving.presolve import Points, Presolve
from mmfair.solving.program import ScoreProgram
from mmfair.solving.restoring import shrink
from mmfair.solving.separable import finite_range
from mmfair.solving.shortcuts import fairness_only
from mmfair.solving.solution import Solution
from mmfair.solving.vetting import vet
from mmfair_solvers.oracles import Result, Stop

_ROUNDING = 1e-13  # of a loss, with scores in units of the targets' spread
_WORTH_COARSENING = 2_000  # people

_REMEDIES = {
    "iteration_limit": "Raise $tol, allow more steps, or try another solver.",
    "time_limit": "Raise $time_limit or $tol, or try another solver.",
    "inaccurate": "The solver's accuracy ran out. Raise $tol, or try another solver or backend.",
    "failed": "The backend failed, so the targets were only shrunk. Try another solver or backend.",
}


def solve(
    problem: Problem,
    solver: str | Guest = "auto",
    tol: float = 1e-3,
    *,
    backend: str | None = None,
    options: Mapping[str, Any] | None = None,
    variant: str | None = None,
    presolve: bool | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    random_state: Seed = 0,
) -> Solution:
    """Find fair scores whose loss is proven to be within ``tol`` of the least possible.

    However the solver ends, any scores that it returns meet every constraint. If the gap is not
    proven, the status says why and a `NotOptimalWarning` is given.

    Parameters
    ----------
    solver : {"auto", "cvxpy", "switching", "cutting-plane"} or generator function
        Your own takes the problem, and yields scores or ``(scores, prices)``. See `Problem.oracle`.
    tol : float
        The relative gap to prove: ``loss - lower_bound <= tol * loss``.
    backend : str
        For "cvxpy": any of ``cvxpy.installed_solvers()``. Clarabel by default.
    options : dict
        The backend's own settings, which overrule those that follow from ``tol`` and the limits.
    variant : {"tuned", "paper", "stochastic"}
        For "switching". "paper" is Algorithm 3.1 as printed, with exact subgradients, and
        "stochastic" is the same with sampled ones, for a `Linear` hypothesis.
    presolve : bool, optional
        False gives the solver everyone, and True the same merged points whichever solver it is.
        By default each gets what suits it, and a solver of your own gets everyone.
    max_iter : int, optional
    time_limit : float, optional
        In seconds, checked between steps.
    progress : bool
        Show progress on standard error.
    random_state : int or Generator
        For the stochastic variant. Everything else is deterministic.

    Raises
    ------
    UnsupportedProblem
        If the solver cannot take the problem. The message names one that can.
    Infeasible
        With a proof that no scores meet all the constraints. Fairness alone is always feasible.
    SolveError
        If the solver stops with neither feasible scores nor such a proof, or if a bound turns out
        to be impossible.

    Examples
    --------
    >>> sets = mf.Comparisons.from_pairs({"pair": [(0, 1)]}, n=2)
    >>> fair = mf.Multifair(sets, mf.Distances.known([0.1]), tau=0.05)
    >>> solution = mf.solve(mf.Problem([0.0, 1.0], [fair]))
    >>> solution.scores.round(4), solution.status
    (array([0.425, 0.575]), 'optimal')
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not {type(problem).__name__}.")
    stop = Stop(
        as_number(tol, "tol", 0, 1, strict=True),
        _ROUNDING,
        None if max_iter is None else as_count(max_iter, "max_iter"),
        None if time_limit is None else as_number(time_limit, "time_limit", strict=True),
        progress,
    )
    vet(problem)
    method = Method.choose(problem, solver, backend, variant, options, random_state)
    run = _Run(problem, method, stop)
    if isinstance(problem.space, Linear):
        solution = run.linear(problem.space)
    elif isinstance(problem.space, CurveBasis):
        solution = run.curves(problem.space)
    else:
        solution = run.free(True if isinstance(problem.space, Tied) else presolve)
    if solution.status != "optimal":
        ended = (
            f'The {solution.solver} solver ended with status "{solution.status}". The scores are '
            f"fair, but the proven gap is {solution.gap:.2g} where {tol:g} was asked for."
        )
        warnings.warn(NotOptimalWarning(ended, remedy=_REMEDIES[solution.status]), stacklevel=2)
    return solution


class _Run:
    """One solve: the best scores and bound so far in the user's units, and what has been spent."""

    def __init__(self, problem: Problem, method: Method, stop: Stop) -> None:
        self.problem, self.method, self.stop = problem, method, stop
        self.began, self.setup_seconds, self.iterations = perf_counter(), 0.0, 0
        self.presolve = Presolve(problem)
        self.lower_bound = 0.0 if problem.loss_function.least_at_target else -np.inf
        self.prices = np.zeros(len(problem.limits))
        self.status, self.loss_unit = "optimal", 1.0
        self.printed: AsPrinted | None = None
        self.history: list[tuple[int, float, float, float, int]] = []

    def linear(self, hypothesis: Linear) -> Solution:
        program = CoefficientProgram(self.presolve, hypothesis)
        if (x := self._solve(program, program.points, 0.99 * self.stop.tol).x) is None:
            raise self._undecided()
        coef, intercept = program.coefficients(x)
        scores = hypothesis.X @ coef + intercept
        return self._judged(scores.clip(*finite_range(self.problem)), frozen(coef), intercept)

    def curves(self, basis: CurveBasis) -> Solution:
        program = CurveProgram(self.presolve, basis)
        if (x := self._solve(program, program.points, 0.99 * self.stop.tol).x) is None:
            raise self._undecided()
        theta = program.moves_at_knots(x)
        # Clipping undoes rounding alone, so that "nobody is lowered" holds to the last bit.
        solution = self._judged(self.problem.clip(basis.scores(theta)))
        return replace(solution, curves=basis.table(theta))

    def free(self, merge: bool | None) -> Solution:
        """Solve on merged points, lift to everyone, and refine if the gap is too wide."""
        problem, presolve, y, tol = self.problem, self.presolve, self.problem.targets, self.stop.tol
        coarsens = self.method.coarsens if merge is None else merge
        bins = int(4 / tol**0.5) if coarsens and len(y) > _WORTH_COARSENING else 0
        merges = self.method.guest is None if merge is None else merge
        points = presolve.points(bins) if merges else presolve.everyone()
        if self.method.backend:
            points.problem.check_listing()
        if problem.loss_function.least_at_target and self._targets_will_do(points):
            return self._judged(y)

        best, loss, chosen = None, np.inf, self.method
        while True:
            self.method = chosen  # a solver that took over may not suit finer points
            program = FreeProgram(points.problem, points.links, points.cell)
            if torn := program.torn():
                raise judge.infeasible(problem, *torn, points.row_units)
            result = self._solve(program, points, tol * (0.99 if points.exact else 0.6))
            scores = None if result.x is None else self._lift(program, points, result.x)
            if scores is not None and (new_loss := problem.mean_loss(scores)) < loss:
                best, loss = scores, new_loss
            if points.exact or self._proven(loss) or result.status != "optimal":
                if best is None:
                    raise self._undecided()
                return self._judged(best)
            # The part of the gap that is due to merging falls with the square of the bins' width.
            bins = int(bins * np.clip(2 * (max(1 - self.lower_bound / loss, 0) / tol) ** 0.5, 2, 8))
            coarser, points = points, presolve.points(bins)
            if len(points.cell) < 1.2 * len(coarser.cell):  # the bins cannot get any finer
                points = presolve.points(None)

    def _targets_will_do(self, points: Points) -> bool:
        """Merging only narrows gaps, so unfair points save a pass over everyone."""
        y, presolve = self.problem.targets, self.presolve
        allowed = np.minimum(judge.tolerances(presolve), 1e-6 * points.row_units)
        merged = points.problem.evaluate(points.problem.targets).excess * points.row_units
        return bool(
            (merged <= allowed).all() and (self.problem.evaluate(y).excess <= allowed).all()
        )

    def _lift(self, program: FreeProgram, points: Points, x: Vector) -> Vector | None:
        """Feasible scores for everyone, from feasible ones for the points."""
        problem, presolve, y = self.problem, self.presolve, self.problem.targets
        lifted = points.lift(program.scores(x), y)
        if not points.exact and (fair := fairness_only(presolve.known)):
            ideal = y if program.ideal is program.problem.targets else points.lift(program.ideal, y)
            return shrink(problem, fair, presolve.links, ideal.clip(*problem.bounds), lifted)
        if not points.exact:  # the anchor with most room is likeliest to have some left
            everyone, to = presolve.everyone(), points.to
            whole = FreeProgram(everyone.problem, everyone.links)
            anchor = points.lift(program.scores(program.anchors.deepest), y)
            whole.anchors.restore(whole.nearest((anchor - to.centre) / to.unit))
            if not whole.anchors.known:
                whole.anchors.restore(whole.constant())
            if (
                restored := whole.anchors.restore(whole.nearest((lifted - to.centre) / to.unit))
            ) is None:
                return None
            lifted = everyone.lift(whole.scores(restored), y)
        # Undo the rounding of the units, so that "nobody is lowered" holds to the last bit.
        return problem.clip(lifted)

    def _solve(
        self, program: ScoreProgram, points: Points, tol: float, earlier: Result | None = None
    ) -> Result:
        """Run the solver on what is left of the limits, and take in its bound and history."""
        spent, stop, rows = perf_counter() - self.began, self.stop, len(self.prices)
        result = self.method.run(
            program,
            replace(
                stop,
                tol=tol,
                max_iter=stop.max_iter and max(stop.max_iter - self.iterations, 0),
                time_limit=stop.time_limit and max(stop.time_limit - spent, 1e-9),
            ),
            Seat(self.problem, points),
            earlier,
        )
        if result.printed:
            self.printed = AsPrinted.of(result.printed, self.problem, program, points)
        if cut := result.refutation:
            excess = program.least(cut.slope) - cut.offset
            prices = program.row_prices(program.conflict(cut))
            raise judge.infeasible(self.problem, prices[:rows], excess, points.row_units)
        scale = self.loss_unit = points.loss_unit
        if scale * result.lower_bound > self.lower_bound:
            self.lower_bound = scale * result.lower_bound
            self.prices = scale * program.row_prices(result.prices)[:rows] / points.row_units
        if not self.history:
            self.setup_seconds = spent + result.setup_seconds
        size = len(program.problem.targets)
        self.history += [
            (self.iterations + k, spent + seconds, scale * loss, scale * bound, size)
            for k, seconds, loss, bound in result.history
        ]
        self.iterations, self.status = self.history[-1][0], result.status
        if result.status in ("inaccurate", "failed") and (method := self.method.successor(program)):
            self.method = method
            return self._solve(program, points, tol, result)
        return result

    def _proven(self, loss: float) -> bool:
        return self.stop.proven(loss / self.loss_unit, self.lower_bound / self.loss_unit)

    def _undecided(self) -> SolveError:
        return SolveError(
            f'The {self.method.solver} solver ended with status "{self.status}", with neither '
            "scores that meet every limit nor a proof that there are none.",
            remedy="The limits may be barely feasible. Loosen one, raise $time_limit, allow more "
            "steps, or try another solver.",
        )

    def _judged(
        self, scores: Vector, coef: Vector | None = None, intercept: float | None = None
    ) -> Solution:
        problem = self.problem
        verdict = problem.evaluate(scores)
        if not judge.is_met(self.presolve, verdict):
            raise ValueError(
                f"Rounding leaves the scores {verdict.violation:.2g} from fair. The scores or "
                "features are too large for their spread: subtract their means."
            )
        lower_bound = judge.checked_bound(self.lower_bound, self.prices, verdict, self.loss_unit)
        unproven = "inaccurate" if self.status == "optimal" else self.status
        seconds = perf_counter() - self.began
        self.history.append((self.iterations, seconds, verdict.loss, lower_bound, len(scores)))
        columns = ["iteration", "seconds", "loss", "lower_bound", "points"]
        history = pd.DataFrame(self.history, columns=columns)
        gaps = (history["loss"] - history["lower_bound"]) / history["loss"].abs()
        history.insert(4, "gap", gaps.fillna(1.0 * np.isinf(history["loss"])).clip(0, 1))
        return Solution(
            scores=scores.copy(),
            loss=verdict.loss,
            lower_bound=lower_bound,
            violation=verdict.violation,
            status="optimal" if self._proven(verdict.loss) else unproven,
            prices=pd.Series(self.prices, row_names(problem.terms), name="price"),
            history=history,
            solver=self.method.solver,
            backend=self.method.backend,
            seconds=seconds,
            setup_seconds=self.setup_seconds,
            coef=coef,
            intercept=intercept,
            problem=problem,
            as_printed=self.printed,
        )
