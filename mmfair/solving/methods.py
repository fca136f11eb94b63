"""Which solver takes which problem, and which one ``"auto"`` picks."""

from dataclasses import dataclass

import numpy as np

from mmfair.core.checks import Seed, check_choice
from mmfair.core.errors import UnsupportedProblem
from mmfair.model.problem import Problem
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.exact import solve_exactly
from mmfair.solving.first_order import BatchOracle, SampledOracle
from mmfair.solving.free_program import FreeProgram
from mmfair.solving.program import ScoreProgram
from mmfair_solvers.conic import BackendError, choose_backend
from mmfair_solvers.cutting_plane import cutting_planes
from mmfair_solvers.oracles import Result, Stop
from mmfair_solvers.switching import switching, switching_as_printed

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
            if solver == "cvxpy" and problem.hypothesis is None:
                fallback = cls("cutting-plane", None, "tuned", len(problem.targets), seed)
        if backend is not None and solver != "cvxpy":
            raise ValueError(f'backend is for solver="cvxpy", not "{solver}".')
        if variant is not None and solver != "switching":
            raise ValueError(f'variant is for solver="switching", not "{solver}".')
        variant = variant or "tuned"
        check_choice(variant, "variant", VARIANTS)

        if solver == "cvxpy":
            try:
                quadratic = problem._loss.quadratic
                backend = choose_backend(
                    backend or "CLARABEL", "quadratic" if quadratic else "linear"
                )
            except BackendError as error:
                raise UnsupportedProblem(str(error)) from None
        if solver == "cutting-plane" and problem.hypothesis is not None:
            raise UnsupportedProblem(
                'Cutting planes take free scores only. For Linear, use "cvxpy" or "switching".'
            )
        if variant == "stochastic" and problem.hypothesis is None:
            raise UnsupportedProblem(
                'The stochastic variant needs a Linear hypothesis. Use variant="paper" or "tuned".'
            )
        if variant != "tuned" and _tau(problem) == 0:
            raise UnsupportedProblem(
                "Algorithm 3.1 takes steps in proportion to tau, so every constraint needs a tau "
                'or epsilon above 0. Use variant="tuned".'
            )
        return cls(solver, backend, variant, len(problem.targets), seed, fallback)

    @property
    def coarsens(self) -> bool:
        return self.solver != "cvxpy" and self.variant == "tuned"

    def run(self, program: ScoreProgram, stop: Stop) -> Result:
        if self.backend is not None:
            return solve_exactly(program, stop, self.backend)
        if self.solver == "cutting-plane" and isinstance(program, FreeProgram):
            return cutting_planes(program, stop)
        if self.variant == "tuned":
            return switching(program, stop)
        tau = _tau(program.problem)
        if self.variant == "stochastic" and isinstance(program, CoefficientProgram):
            oracle = SampledOracle(program, np.random.default_rng(self.random_state))
            return switching_as_printed(program, stop, oracle, tau, sampled=True)
        batch = BatchOracle(program, self.people)
        return switching_as_printed(program, stop, batch, tau, sampled=False)


def _tau(problem: Problem) -> float:
    return min(constraint._slack for constraint in problem.constraints)


def _best_for(problem: Problem) -> str:
    """The explicit model while it is small."""
    pairs, _ = problem._listing_cost()
    small = 1_000 if problem.hypothesis is None else 10_000
    if pairs <= small:
        return "cvxpy"
    return "cutting-plane" if problem.hypothesis is None else "switching"
