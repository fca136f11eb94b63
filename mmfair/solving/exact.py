"""The exact solver: the explicit cvxpy model, with its duals turned into a proven bound."""

from dataclasses import replace
from time import perf_counter

import cvxpy as cp
import numpy as np

from mmfair.model.problem import CvxpyModel
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.program import ScoreProgram
from mmfair_solvers.conic import solve_conic
from mmfair_solvers.oracles import Cut, Result, Stop
from mmfair_solvers.tracker import Tracker

# How much finer than tol a backend is asked to be, and the range in which it still converges.
_ACCURACY = {
    "CLARABEL": (1e-4, 1e-13, 1e-8),
    "ECOS": (1e-2, 1e-11, 1e-6),
    "SCS": (1e-3, 1e-9, 1e-5),
    "HIGHS": (1e-4, 1e-10, 1e-7),
}


def solve_exactly(program: ScoreProgram, stop: Stop, backend: str) -> Result:
    """Nothing that the backend returns is trusted: its scores are restored, its duals re-proved."""
    model = program.problem.to_cvxpy()
    tracker = Tracker(program, stop, max_iter=1)
    if tracker.proven:
        return tracker.result()

    # Backends' tolerances suit an objective that is a sum of terms of order 1.
    factor = model.scores.size / float(np.clip(tracker.loss, 1e-2, 1))
    scaled = cp.Problem(factor * model.problem.objective, model.constraints)
    share, finest, coarsest = _ACCURACY[backend]
    setup_seconds = None
    # The mildest repairs need a second run, at the finest accuracy.
    for accuracy in dict.fromkeys([float(np.clip(share * stop.tol, finest, coarsest)), finest]):
        run = solve_conic(
            scaled, backend, accuracy=accuracy, max_iter=stop.max_iter, time_limit=stop.time_limit
        )
        setup_seconds = setup_seconds or perf_counter() - tracker.began - run.seconds
        tracker.iteration += run.iterations
        if model.scores.value is not None and np.isfinite(model.scores.value).all():
            _take_in(model, factor, program, tracker)
        if tracker.proven or run.status != "optimal" or tracker.out_of_time:
            break
    tracker.status = "inaccurate" if run.status == "optimal" else run.status
    tracker.record()
    return replace(tracker.result(), setup_seconds=setup_seconds or 0.0)


def _take_in(model: CvxpyModel, factor: float, program: ScoreProgram, tracker: Tracker) -> None:
    if isinstance(program, CoefficientProgram) and model.coef is not None:
        tracker.offer(program.R @ np.r_[0.0, model.coef.value])  # restoring sets the intercept
    else:
        tracker.offer(program.nearest(model.scores.value))
    cuts = [form.cut().scaled(1 / factor) for form in model._forms]
    slope = program.pull_back(np.sum([cut.slope for cut in cuts], axis=0))
    prices = np.concatenate([cut.prices for cut in cuts])
    tracker.certify(Cut(slope, sum(cut.offset for cut in cuts), prices))
    if not tracker.proven:  # where no two scores are tied, exact tangents beat the pairs' duals
        tracker.certify(program.linearize(tracker.x).cut(prices))
