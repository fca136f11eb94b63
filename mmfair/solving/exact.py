"""The exact solver: the explicit cvxpy model, with its duals turned into a proof."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mmfair.core.checks import Vector
from mmfair.model.explicit import CvxpyModel
from mmfair.model.problem import Problem
from mmfair.solving.basis_program import BasisProgram
from mmfair.solving.program import ScoreProgram
from mmfair_solvers import cp
from mmfair_solvers.conic import ConicRun, solve_conic
from mmfair_solvers.oracles import Cut, Result
from mmfair_solvers.tracker import Tracker

# How much finer than tol a backend is asked to be, and the range in which it still converges.
_ACCURACY = {
    "CLARABEL": (1e-4, 1e-13, 1e-8),
    "ECOS": (1e-2, 1e-11, 1e-6),
    "SCS": (1e-3, 1e-9, 1e-5),
    "HIGHS": (1e-4, 1e-10, 1e-7),
    "OSQP": (1e-3, 1e-9, 1e-5),
    "PIQP": (1e-4, 1e-12, 1e-8),
}
_FAR = 1e4  # spreads of the targets: bounds beyond would only upset a backend's scaling


def solve_exactly(
    program: ScoreProgram, tracker: Tracker, backend: str, options: Mapping[str, Any]
) -> Result:
    """Nothing that the backend returns is trusted: its scores are restored, its duals re-proved."""
    problem, stop = _as_modelled(program), tracker.stop
    model = problem.to_cvxpy()
    if tracker.proven:
        return tracker.result()
    share, finest, coarsest = _ACCURACY.get(backend, (1.0, 1e-8, 1e-8))
    setup_seconds = None

    def run(objective: cp.Minimize, model: CvxpyModel, accuracy: float) -> ConicRun:
        left = stop.time_limit and max(stop.time_limit - (perf_counter() - tracker.began), 1e-9)
        whole = cp.Problem(objective, model.constraints)
        ran = solve_conic(
            whole,
            backend,
            accuracy=accuracy,
            max_iter=stop.max_iter,
            time_limit=left,
            options=options,
        )
        tracker.iteration += ran.iterations
        if (x := _point(model, program)) is not None:
            tracker.offer(x)
        return ran

    # Backends' tolerances suit an objective that is a sum of terms of order 1.
    factor = model.scores.size / float(np.clip(abs(tracker.loss), 1e-2, 1))
    # The mildest repairs need a second run, at the finest accuracy.
    for accuracy in dict.fromkeys([float(np.clip(share * stop.tol, finest, coarsest)), finest]):
        ran = run(factor * model.problem.objective, model, accuracy)
        setup_seconds = setup_seconds or perf_counter() - tracker.began - ran.seconds
        if (x := _point(model, program)) is not None:
            cut = _cut(model, program, x).scaled(1 / factor)
            tracker.certify(cut)
        if program.needs_interior and not tracker.proven and accuracy != finest:
            # The most room that all the limits can have at once is an anchor, or else a proof.
            margin = cp.Variable(name="margin", bounds=[None, 0.5])
            widest = problem.explicit(-margin * program.room[: len(problem.limits)])
            if (
                run(cp.Minimize(-margin), widest, accuracy).status == "failed"
                or not np.asarray(margin.value or 0) > 0
            ):
                widest = problem.explicit(-margin * np.ones(len(problem.limits)))
                run(cp.Minimize(-margin), widest, accuracy)
            if (inner := _point(widest, program)) is not None and tracker.refute(
                _cut(widest, program, inner)
            ):
                break
            if x is not None:
                tracker.offer(x)
        if x is not None and tracker.x is not None and not tracker.proven:
            # Where no two scores are tied, exact tangents beat the pairs' duals.
            tracker.certify(program.linearize(tracker.x).cut(cut.prices))
        if tracker.proven or ran.status != "optimal" or tracker.out_of_time:
            break
    tracker.status = "inaccurate" if ran.status == "optimal" else ran.status
    return replace(tracker.result(), setup_seconds=setup_seconds or 0.0)


def _as_modelled(program: ScoreProgram) -> Problem:
    problem, y = program.problem, program.ideal
    reach = _FAR if program.needs_interior or y is not problem.targets else 1
    low, high = np.clip(
        problem.bounds, problem.targets.min() - reach, problem.targets.max() + reach
    )
    return Problem(
        problem.targets,
        problem.terms,
        problem.loss,
        (low, high),
        problem.hypothesis,
        weights=problem.weights,
    )


def _point(model: CvxpyModel, program: ScoreProgram) -> Vector | None:
    if model.scores.value is None or not np.isfinite(model.scores.value).all():
        return None
    if isinstance(program, BasisProgram):
        return program.coordinates(model)
    return program.nearest(np.asarray(model.scores.value))


def _cut(model: CvxpyModel, program: ScoreProgram, x: Vector) -> Cut:
    """A row of the user's own has only its price, which weighs its tangent at the solution."""
    scores, slope, offset = program.scores(x), np.zeros(model.scores.size), 0.0
    for term, form in zip(model.terms, model.forms, strict=True):
        if (inequality := form.inequality()) is None:
            a = term.subgradient(scores, form.prices())
            inequality = a, float(a @ scores - form.prices() @ (term.value(scores) - term.limits))
        slope, offset = slope + inequality[0], offset + inequality[1]
    prices = np.concatenate([form.prices() for form in model.forms])
    offset -= float(slope @ program.scores(0 * x))  # curves move from the targets, and not from 0
    return program.with_duals_of(model, Cut(program.pull_back(slope), offset, prices))
