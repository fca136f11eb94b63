"""Cutting planes: replace the constraints by the few tangents that matter, and project."""

import os

import numpy as np

from mmfair_solvers.cuts import CutPool
from mmfair_solvers.oracles import Result, SeparableProgram, Stop
from mmfair_solvers.polish import polish
from mmfair_solvers.tracker import Tracker

_NEW_CUTS = int(os.environ.get("K", 40))  # a round
_ADMM_STEPS = int(os.environ.get("AS", 5))  # a round
RHO = float(os.environ.get("RHO", 1))
V = int(os.environ.get("V", 0))


def cutting_planes(program: SeparableProgram, stop: Stop) -> Result:
    """Add a cut for each of the most violated constraints, solve over the cuts, and repeat.

    For a quadratic objective, solving over the cuts is one projection. Any other objective takes
    a few steps of ADMM, which alternates its proximal step with the same projection.
    """
    tracker = Tracker(program, stop, max_iter=2_000)
    pool = CutPool(len(program.start), len(program.limits))
    x = target = program.start
    step = 1.0 if program.quadratic else RHO * float(np.linalg.norm(tracker.x - x))
    polish_at = 10

    for k in tracker.steps("Cutting planes"):
        here = program.linearize(x)
        violated = np.flatnonzero(here.excess > 1e-14)
        severity = here.excess[violated] / (program.limits[violated] + 1e-300)
        rows = violated[np.argsort(-severity)[:_NEW_CUTS]]
        slopes = here.slopes(rows)
        pool.add(slopes, slopes @ x - here.excess[rows], rows)

        if program.quadratic:
            x = pool.project(target)
        else:
            for _ in range(_ADMM_STEPS):
                multiplier = target - x
                target = program.prox(x - multiplier, step) + multiplier
                x = pool.project(target)
        cut = pool.combined()
        pool.drop_unused()

        tracker.certify(cut.scaled(1 / step))
        tracker.offer(x)
        if V:
            print(
                k,
                len(pool.b),
                len(violated),
                tracker.loss,
                program.objective(x),
                tracker.lower_bound,
                f"{tracker.gap:.2e}",
                tracker.history[-1].seconds,
            )
        if k >= polish_at and not tracker.proven:
            polish_at = k + 5 + k // 3
            tracker.offer(polish(program, x, target, cut.prices))
        tracker.record()
    return tracker.result()
