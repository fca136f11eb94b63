"""`solve`: reduce the problem, run a solver, and judge what comes back on all the people."""

import warnings
from dataclasses import replace
from time import perf_counter

import numpy as np
import pandas as pd

from mmfair.core.checks import Seed, Vector, as_count, as_number, frozen
from mmfair.core.errors import NotOptimalWarning
from mmfair.model.constraints import row_names
from mmfair.model.hypotheses import Linear
from mmfair.model.problem import Problem
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.free_program import FreeProgram
from mmfair.solving.methods import Method
from mmfair.solving.presolve import Coarsener
from mmfair.solving.program import ScoreProgram
from mmfair.solving.restoring import restore
from mmfair.solving.solution import Solution
from mmfair_solvers.oracles import Result, Stop

_ROUNDING = 1e-13  # of a loss, with scores in units of the targets' spread
_WORTH_COARSENING = 2_000  # people

_REMEDIES = {
    "iteration_limit": "Raise max_iter or tol, or try another solver.",
    "time_limit": "Raise time_limit or tol, or try another solver.",
    "inaccurate": "The solver's accuracy ran out. Raise tol, or try another solver or backend.",
    "failed": "The backend failed, so the targets were only shrunk. Try another solver or backend.",
}


def solve(
    problem: Problem,
    solver: str = "auto",
    tol: float = 1e-3,
    *,
    backend: str | None = None,
    variant: str | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    random_state: Seed = 0,
) -> Solution:
    """Find fair scores whose loss is proven to be within ``tol`` of the least possible.

    However the solver ends, the scores are fair. If the gap is not proven, the status says why
    and a `NotOptimalWarning` is given.

    Parameters
    ----------
    solver : {"auto", "cvxpy", "switching", "cutting-plane"}
    tol : float
        The relative gap to prove: ``loss - lower_bound <= tol * loss``.
    backend : {"CLARABEL", "ECOS", "SCS", "HIGHS"}
        For "cvxpy". Clarabel by default. HiGHS takes the absolute and hinge losses.
    variant : {"tuned", "paper", "stochastic"}
        For "switching". "paper" is Algorithm 3.1 as printed, with exact subgradients, and
        "stochastic" is the same with sampled ones, for a `Linear` hypothesis.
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

    Examples
    --------
    >>> import mmfair as mf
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
    run = _Run(problem, Method.choose(problem, solver, backend, variant, random_state), stop)
    solution = run.linear(problem.hypothesis) if problem.hypothesis else run.free()
    if solution.status != "optimal":
        warnings.warn(
            f'The {solution.solver} solver ended with status "{solution.status}". The scores are '
            f"fair, but the proven gap is {solution.gap:.2g} and tol is {tol:g}. "
            + _REMEDIES[solution.status],
            NotOptimalWarning,
            stacklevel=2,
        )
    return solution


class _Run:
    """One solve: the best scores and bound so far in the user's units, and what has been spent."""

    def __init__(self, problem: Problem, method: Method, stop: Stop) -> None:
        self.problem, self.method, self.stop = problem, method, stop
        self.began, self.setup_seconds, self.iterations = perf_counter(), 0.0, 0
        self.lower_bound, self.prices = 0.0, np.zeros(len(problem._limits))
        self.status, self.loss_unit = "optimal", 1.0
        self.history: list[tuple[int, float, float, float, int]] = []

    def linear(self, hypothesis: Linear) -> Solution:
        program = CoefficientProgram(self.problem, hypothesis)
        result = self._solve(program, program.unit, self.stop.tol)
        coef, intercept = program.coefficients(result.x)
        return self._judged(hypothesis.X @ coef + intercept, frozen(coef), intercept)

    def free(self) -> Solution:
        """Solve on merged points, lift to everyone, and refine if the gap is too wide."""
        problem, y, tol = self.problem, self.problem.targets, self.stop.tol
        coarsener = Coarsener(problem)
        bins = int(4 / tol**0.5) if self.method.coarsens and len(y) > _WORTH_COARSENING else 0
        points = coarsener.points(bins)
        if self.method.backend:
            points.problem._check_listing()
        # Merging only narrows gaps, so unfair points save a pass over everyone.
        unfair = points.problem.evaluate(points.problem.targets).violation * points.unit
        allowed = min(problem._tolerance, 1e-6 * np.ptp(y))  # bounds can be far too wide
        if unfair <= allowed and problem.evaluate(y).violation <= allowed:
            return self._judged(y)

        best, loss = y, np.inf
        while True:
            program = FreeProgram(points.problem, points.links)
            result = self._solve(program, points.unit, tol * (0.99 if points.exact else 0.6))
            if self.method.fallback and result.status in ("inaccurate", "failed"):
                self.method = self.method.fallback
                continue
            scores = restore(problem, coarsener.links, points.lift(program.scores(result.x), y))
            if (new_loss := problem._mean_loss(scores)) < loss:
                best, loss = scores, new_loss
            if points.exact or self._proven(loss) or result.status != "optimal":
                return self._judged(best)
            # The part of the gap that is due to merging falls with the square of the bins' width.
            bins = int(bins * np.clip(2 * ((1 - self.lower_bound / loss) / tol) ** 0.5, 2, 8))
            coarser, points = points, coarsener.points(bins)
            if len(points.cell) < 1.2 * len(coarser.cell):  # the bins cannot get any finer
                points = coarsener.points(None)

    def _solve(self, program: ScoreProgram, unit: float, tol: float) -> Result:
        """Run the solver on what is left of the limits, and take in its bound and history."""
        spent, stop = perf_counter() - self.began, self.stop
        result = self.method.run(
            program,
            replace(
                stop,
                tol=tol,
                max_iter=stop.max_iter and stop.max_iter - self.iterations,
                time_limit=stop.time_limit and max(stop.time_limit - spent, 1e-9),
            ),
        )
        scale = self.loss_unit = unit**self.problem._loss.degree
        if scale * result.lower_bound > self.lower_bound:
            self.lower_bound, self.prices = scale * result.lower_bound, scale / unit * result.prices
        if not self.history:
            self.setup_seconds = spent + result.setup_seconds
        size = len(program.problem.targets)
        self.history += [
            (self.iterations + k, spent + seconds, scale * loss, scale * bound, size)
            for k, seconds, loss, bound in result.history
        ]
        self.iterations, self.status = self.history[-1][0], result.status
        return result

    def _proven(self, loss: float) -> bool:
        return self.stop.proven(loss / self.loss_unit, self.lower_bound / self.loss_unit)

    def _judged(
        self, scores: Vector, coef: Vector | None = None, intercept: float | None = None
    ) -> Solution:
        problem = self.problem
        verdict = problem.evaluate(scores)
        if verdict.violation > problem._tolerance:
            raise ValueError(
                f"Rounding leaves the scores {verdict.violation:.2g} from fair. The scores or "
                "features are too large for their spread: subtract their means."
            )
        # Rounding can put the bound a hair above the loss of scores that are fair to rounding.
        lower_bound = min(self.lower_bound, verdict.loss)
        unproven = "inaccurate" if self.status == "optimal" else self.status
        seconds = perf_counter() - self.began
        self.history.append((self.iterations, seconds, verdict.loss, lower_bound, len(scores)))
        columns = ["iteration", "seconds", "loss", "lower_bound", "points"]
        history = pd.DataFrame(self.history, columns=columns)
        gaps = 1 - history["lower_bound"] / history["loss"]
        history.insert(4, "gap", gaps.fillna(0).clip(0, 1))
        return Solution(
            scores=scores.copy(),
            loss=verdict.loss,
            lower_bound=lower_bound,
            violation=verdict.violation,
            status="optimal" if self._proven(verdict.loss) else unproven,
            prices=pd.Series(self.prices, row_names(problem.constraints), name="price"),
            history=history,
            solver=self.method.solver,
            backend=self.method.backend,
            seconds=seconds,
            setup_seconds=self.setup_seconds,
            coef=coef,
            intercept=intercept,
            problem=problem,
        )
