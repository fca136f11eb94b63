"""Which solver takes which problem, and which one ``"auto"`` picks."""

from dataclasses import dataclass, replace

import numpy as np

from mmfair.core.checks import Seed, check_choice
from mmfair.core.errors import InputError, UnsupportedProblem
from mmfair.model.constraints import Own
from mmfair.model.losses import Kinked, Squared
from mmfair.model.problem import Problem
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.exact import solve_exactly
from mmfair.solving.first_order import BatchOracle, SampledOracle
from mmfair.solving.free_program import FreeProgram
from mmfair.solving.program import ScoreProgram
from mmfair.solving.separable import finite_range, original
from mmfair.solving.shortcuts import fairness_only, shortcuts
from mmfair_solvers.conic import BackendError, Cone, choose_backend
from mmfair_solvers.cutting_plane import ROUNDS, cutting_planes, level_method
from mmfair_solvers.oracles import Result, Stop
from mmfair_solvers.switching import switching, switching_as_printed
from mmfair_solvers.tracker import Tracker

SOLVERS = ("auto", "cvxpy", "switching", "cutting-plane")
VARIANTS = ("tuned", "paper", "stochastic")


@dataclass(frozen=True)
class Method:
    """A solver and its options, known to suit the problem."""

    solver: str
    backend: str | None
    variant: str
    people: int
    random_state: Seed
    fallback: "Method | None" = None
    """What "auto" turns to if a backend's accuracy runs out, as it can on the mildest repairs."""

    @classmethod
    def choose(
        cls, problem: Problem, solver: str, backend: str | None, variant: str | None, seed: Seed
    ) -> "Method":
        check_choice(solver, "solver", SOLVERS)
        fallback = None
        if solver == "auto" and (backend or variant):
            solver = "cvxpy" if backend else "switching"
        elif solver == "auto":
            solver = _best_for(problem)
            if solver == "cvxpy":
                fallback = cls("cutting-plane", None, "tuned", len(problem.targets), seed)
        if backend is not None and solver != "cvxpy":
            raise InputError(
                f'is no option of "{solver}".',
                argument="backend",
                remedy="It is for $solver cvxpy.",
            )
        if variant is not None and solver != "switching":
            raise ValueError(f'variant is for solver="switching", not "{solver}".')
        variant = variant or "tuned"
        check_choice(variant, "variant", VARIANTS)

        if solver == "cvxpy":
            try:
                backend = choose_backend(backend or "CLARABEL", _cone(problem))
            except BackendError as error:
                raise UnsupportedProblem(str(error)) from None
        if variant == "stochastic" and problem.hypothesis is None:
            raise UnsupportedProblem(
                'The stochastic variant needs a Linear hypothesis. Use variant="paper" or "tuned".'
            )
        if variant != "tuned" and _tau(problem) == 0:
            raise UnsupportedProblem(
                "Algorithm 3.1 takes steps in proportion to tau, so every constraint must be of "
                'fairness, with a tau or epsilon above 0. Use variant="tuned".'
            )
        return cls(solver, backend, variant, len(problem.targets), seed, fallback)

    @property
    def coarsens(self) -> bool:
        return self.solver != "cvxpy" and self.variant == "tuned"

    def run(self, program: ScoreProgram, stop: Stop) -> Result:
        steps = (
            ROUNDS if self.solver != "switching" else 50_000 if self.variant == "tuned" else 20_000
        )
        tracker = Tracker(program, stop, steps)
        if self.backend is not None:
            result = solve_exactly(program, tracker, self.backend)
            if not _needs_tangents(program, result):
                return result
            tracker.status, tracker.max_iter = (
                "iteration_limit",
                stop.max_iter or tracker.iteration + steps,
            )
            return replace(_cut(program, tracker), setup_seconds=result.setup_seconds)
        if self.solver == "cutting-plane":
            return _cut(program, tracker)
        if self.variant == "tuned":
            return switching(program, tracker)
        tau = _tau(program.problem)
        if self.variant == "stochastic" and isinstance(program, CoefficientProgram):
            oracle = SampledOracle(program, np.random.default_rng(self.random_state))
            return switching_as_printed(program, tracker, oracle, tau, sampled=True)
        batch = BatchOracle(program, self.people)
        return switching_as_printed(program, tracker, batch, tau, sampled=False)


def _cut(program: ScoreProgram, tracker: Tracker) -> Result:
    if isinstance(program, FreeProgram):
        return cutting_planes(program, tracker)
    return level_method(program, tracker)


def _needs_tangents(program: ScoreProgram, result: Result) -> bool:
    """Whether cutting planes must finish a backend's proof.

    At a kink of a user's own term, a backend's duals say nothing that NumPy can check. And with no
    room in the limits, a backend's scores never quite meet them.
    """
    if result.refutation or result.status not in ("inaccurate", "failed"):
        return False
    smoothed = isinstance(program, CoefficientProgram) and _cone(program.problem) == "exponential"
    return program.needs_interior or smoothed


def _cone(problem: Problem) -> Cone:
    """The widest kind of program that these terms may make."""
    loss = original(problem.loss_function)
    if isinstance(loss, Kinked | Squared) and not any(isinstance(t, Own) for t in problem.terms):
        return "linear" if isinstance(loss, Kinked) else "quadratic"
    return "exponential"


def _tau(problem: Problem) -> float:
    fair = fairness_only(shortcuts(problem.terms, problem.targets))
    confined = problem.hypothesis is not None and np.isfinite(finite_range(problem)).any()
    return 0.0 if fair is None or confined else min(own.tau for own in fair)


def _best_for(problem: Problem) -> str:
    """The explicit model while it is small."""
    pairs, _ = problem.listing_cost()
    small = 1_000 if problem.hypothesis is None else 10_000
    if pairs <= small and (
        len(problem.targets) <= 10_000 or fairness_only(shortcuts(problem.terms, problem.targets))
    ):
        return "cvxpy"
    return "cutting-plane"
