"""Which solver takes which problem, and which one ``"auto"`` picks."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mmfair.core.checks import Seed, check_choice
from mmfair.core.errors import InputError, UnsupportedProblem
from mmfair.core.names import SOLVERS
from mmfair.model.constraints import Own
from mmfair.model.curves import CurveBasis
from mmfair.model.formulas import PAIRS_A_PERSON
from mmfair.model.losses import Kinked, Squared
from mmfair.model.problem import Problem
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.curve_program import CurveProgram
from mmfair.solving.exact import solve_exactly
from mmfair.solving.first_order import BatchOracle, SampledOracle
from mmfair.solving.guests import Guest, Seat, host
from mmfair.solving.program import ScoreProgram
from mmfair.solving.separable import finite_range, is_kinked, original
from mmfair.solving.shortcuts import fairness_only, shortcuts
from mmfair_solvers.conic import BackendError, Cone, choose_backend
from mmfair_solvers.cutting_plane import ROUNDS
from mmfair_solvers.oracles import Result, Stop
from mmfair_solvers.switching import switching, switching_as_printed
from mmfair_solvers.tracker import Tracker

VARIANTS = ("tuned", "paper", "stochastic")
_MOST_PAIRS_AFTER_A_STALL = 30_000


@dataclass(frozen=True)
class Method:
    """A solver and its options, known to suit the problem."""

    solver: str
    people: int
    backend: str | None = None
    variant: str = "tuned"
    random_state: Seed = None
    options: Mapping[str, Any] = field(default_factory=dict)
    guest: Guest | None = None
    automatic: bool = False

    @classmethod
    def choose(
        cls,
        problem: Problem,
        solver: str | Guest,
        backend: str | None,
        variant: str | None,
        options: Mapping[str, Any] | None,
        seed: Seed,
    ) -> Method:
        people = len(problem.targets)
        if callable(solver):
            if backend or variant or options:
                raise ValueError("backend, variant and options are not for a solver of your own.")
            return cls(getattr(solver, "__name__", "custom"), people, guest=solver)
        check_choice(solver, "solver", SOLVERS)
        automatic = solver == "auto" and not (backend or variant or options)
        if automatic:
            solver = _best_for(problem)
        elif solver == "auto":
            solver = "switching" if variant and not backend else "cvxpy"
        if options is not None and (solver != "cvxpy" or not isinstance(options, Mapping)):
            raise ValueError('options is a dict of settings for a backend of solver="cvxpy".')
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
        if variant == "stochastic" and not problem.fits_a_model:
            raise UnsupportedProblem(
                'The stochastic variant needs a Linear hypothesis. Use variant="paper" or "tuned".'
            )
        if variant != "tuned" and _tau(problem) == 0:
            raise UnsupportedProblem(
                "Algorithm 3.1 takes steps in proportion to tau, so every constraint must be of "
                "fairness, with a tau or epsilon above 0. Nor does it take Curves, or Linear with "
                'a loss that confines the scores, as the log loss does. Use variant="tuned".'
            )
        return cls(solver, people, backend, variant, seed, options or {}, automatic=automatic)

    @property
    def coarsens(self) -> bool:
        return self.solver != "cvxpy" and self.variant == "tuned" and self.guest is None

    def successor(self, program: ScoreProgram) -> Method | None:
        """Where "auto" turns when a backend's accuracy runs out, or cutting planes stall."""
        if not self.automatic:
            return None
        if self.solver == "cvxpy":
            return Method("cutting-plane", self.people)
        pairs, weights = program.problem.listing_cost()
        if isinstance(program, CurveProgram):  # its model also has rows for every person
            pairs += len(program.problem.targets)
        if pairs > _MOST_PAIRS_AFTER_A_STALL or weights > 30 * _MOST_PAIRS_AFTER_A_STALL:
            return None
        return Method("cvxpy", self.people, "CLARABEL", automatic=True)

    def run(self, program: ScoreProgram, stop: Stop, seat: Seat, earlier: Result | None) -> Result:
        steps = (
            ROUNDS if self.solver != "switching" else 50_000 if self.variant == "tuned" else 20_000
        )
        if self.solver == "cutting-plane" and self.successor(program):
            stop = replace(stop, patience=_patience(program, stop.tol))
        if self.guest is not None:
            steps = sys.maxsize if stop.time_limit else 50_000
            return host(self.guest, seat, program, Tracker(program, stop, steps))
        tracker = Tracker(program, stop, steps)
        if earlier is not None and earlier.x is not None:
            tracker.offer(earlier.x)
            tracker.prove(earlier.lower_bound, earlier.prices)
        if self.backend is not None:
            try:
                result = solve_exactly(program, tracker, self.backend, self.options)
            except BackendError as error:
                raise UnsupportedProblem(str(error)) from None
            if not _needs_tangents(program, result):
                return result
            tracker.status, tracker.max_iter = (
                "iteration_limit",
                stop.max_iter or tracker.iteration + steps,
            )
            return replace(program.cut(tracker), setup_seconds=result.setup_seconds)
        if self.solver == "cutting-plane":
            return program.cut(tracker)
        if self.variant == "tuned":
            return switching(program, tracker)
        tau = _tau(program.problem)
        if self.variant == "stochastic" and isinstance(program, CoefficientProgram):
            oracle = SampledOracle(program, np.random.default_rng(self.random_state))
            return switching_as_printed(program, tracker, oracle, tau, sampled=True)
        batch = BatchOracle(program, self.people)
        return switching_as_printed(program, tracker, batch, tau, sampled=False)


def _patience(program: ScoreProgram, tol: float) -> int:
    """Rounds to wait for the gap to halve, which are the fewer the cheaper the explicit model is.

    At a kink cutting planes are slow to finish, so a small or sparse model is hardly waited for.
    """
    if isinstance(program, CurveProgram):  # a round is cheap, and each coordinate may need a cut
        return 40 + 2 * len(program.box)
    pairs, weights = program.problem.listing_cost()
    sparse = weights <= PAIRS_A_PERSON * len(program.problem.targets) and tol < 5e-3
    if is_kinked(program.loss) and (pairs <= 4_000 or sparse):
        return 1
    return int((10 if is_kinked(program.loss) else 40) + weights / 3_000)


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
    confined = isinstance(problem.space, CurveBasis) or (
        problem.fits_a_model and np.isfinite(finite_range(problem)).any()
    )
    return 0.0 if fair is None or confined else min(own.tau for own in fair)


def _best_for(problem: Problem) -> str:
    """The explicit model while it is small. Curves have so few dimensions that cuts always win."""
    if isinstance(problem.space, CurveBasis):
        return "cutting-plane"
    pairs, _ = problem.listing_cost()
    small = 10_000 if problem.fits_a_model else 1_000
    if pairs <= small and (
        len(problem.targets) <= 10_000 or fairness_only(shortcuts(problem.terms, problem.targets))
    ):
        return "cvxpy"
    return "cutting-plane"
