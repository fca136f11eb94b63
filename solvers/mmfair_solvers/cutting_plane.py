"""Cutting planes: replace the constraints by the few tangents that matter, and project."""

import numpy as np
from scipy import sparse

from mmfair_solvers.cuts import CutPool, DenseCutPool
from mmfair_solvers.oracles import Indices, Linearization, Result, SeparableProgram, Stop, Vector
from mmfair_solvers.polish import polish
from mmfair_solvers.tracker import Tracker

_NEW_CUTS = 40  # dense ones, in a round
_NEW_ENTRIES = 10_000_000  # in those cuts
_ADMM_STEPS = 3  # in a round
_MEMORY = 6  # the average is over about the last sixth of the rounds


def cutting_planes(program: SeparableProgram, stop: Stop) -> Result:
    """Add a cut for each of the most violated constraints, solve over the cuts, and repeat.

    For a quadratic objective, solving over the cuts is one projection. Any other objective takes
    a few steps of ADMM, which alternates its proximal step with the same projection.
    """
    tracker = Tracker(program, stop, max_iter=2_000)
    x = target = program.start
    step = 1.0 if program.quadratic else 0.3 * float(np.linalg.norm(tracker.x - x))
    here = program.linearize(x)
    pool, new_cuts = _choose_pool(here, len(x))
    polish_at = 10

    for k in tracker.steps("Cutting planes"):
        rows = _most_violated(here.excess, program.limits)[:new_cuts]
        slopes = here.slopes(rows)
        pool.add(slopes, slopes @ x - here.excess[rows], rows)

        if program.quadratic:
            x = pool.project(target)
        else:
            for _ in range(_ADMM_STEPS):
                multiplier = target - x
                target = program.prox(x - multiplier, step) + multiplier
                x = pool.project(target)
        here = program.linearize(x)

        cut = pool.combined()
        if program.quadratic or k <= _MEMORY:
            proof = cut.scaled(1 / step)
        else:  # ADMM's multipliers swing about, and their recent average proves more
            proof = proof.scaled(1 - _MEMORY / k).plus(cut.scaled(_MEMORY / k / step))
        tracker.certify(proof)
        tracker.offer(x)
        if k >= polish_at and not tracker.proven:
            polish_at = k + 5 + k // 3
            tracker.offer(polish(program, x, target, cut.prices))
        if not program.quadratic and k % 5 == 0:
            factor = _rebalance(tracker, program.objective(x))
            step, target = factor * step, x + factor * (target - x)
        tracker.record()
    return tracker.result()


def _rebalance(tracker: Tracker, value: float) -> float:
    """A factor for ADMM's step. A shorter step helps feasibility, and a longer one the bound."""
    feasibility_lag, bound_lag = tracker.loss - value, value - tracker.lower_bound
    if feasibility_lag > 2 * bound_lag:
        return 0.7
    return 1.5 if bound_lag > 10 * feasibility_lag else 1.0


def _most_violated(excess: Vector, limits: Vector) -> Indices:
    violated = np.flatnonzero(excess > 1e-14)
    return violated[np.argsort(-excess[violated] / (limits[violated] + 1e-14))]


def _choose_pool(here: Linearization, dimension: int) -> tuple[CutPool, int]:
    """The pool, and how many cuts it takes in a round."""
    count, violated = len(here.excess), np.flatnonzero(here.excess > 0)
    if len(violated) > 2 * _NEW_CUTS and sparse.issparse(here.slopes(violated[[0, -1]])):
        return CutPool(dimension, count), count
    return DenseCutPool(dimension, count), int(np.clip(_NEW_ENTRIES // dimension, 4, _NEW_CUTS))
