"""The exact solver: the explicit cvxpy model, with its duals turned into a proven bound."""

from dataclasses import replace
from time import perf_counter

import cvxpy as cp
import numpy as np

from mmfair.model.linear_program import LinearProgram
from mmfair.model.program import ScoreProgram
from mmfair_solvers.conic import solve_conic
from mmfair_solvers.oracles import Cut, Result, Stop
from mmfair_solvers.tracker import Tracker

# How much finer than tol a backend is asked to be, and the range in which it still converges.
_ACCURACY = {
    "CLARABEL": (1e-4, 1e-11, 1e-8),
    "ECOS": (1e-2, 1e-9, 1e-6),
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
    factor = model.scores.size / min(tracker.loss, 1.0)
    share, finest, coarsest = _ACCURACY[backend]
    run = solve_conic(
        cp.Problem(factor * model.problem.objective, model.constraints),
        backend,
        accuracy=float(np.clip(share * stop.tol, finest, coarsest)),
        max_iter=stop.max_iter,
        time_limit=stop.time_limit,
    )
    setup_seconds = perf_counter() - tracker.began - run.seconds

    if model.scores.value is not None and np.isfinite(model.scores.value).all():
        if isinstance(program, LinearProgram) and model.coef is not None:
            tracker.offer(program.R @ np.r_[0.0, model.coef.value])  # restoring sets the intercept
        else:
            tracker.offer(program.nearest(model.scores.value))
        cuts = [form.cut().scaled(1 / factor) for form in model._forms]
        slope = program.pull_back(np.sum([cut.slope for cut in cuts], axis=0))
        prices = np.concatenate([cut.prices for cut in cuts])
        tracker.certify(Cut(slope, sum(cut.offset for cut in cuts), prices))
    tracker.iteration = run.iterations
    tracker.status = "inaccurate" if run.status == "optimal" else run.status
    tracker.record()
    return replace(tracker.result(), setup_seconds=setup_seconds)
