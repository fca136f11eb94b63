"""Cutting planes: replace the constraints by the few tangents that matter, and project."""

from __future__ import annotations

from copy import deepcopy

import numpy as np

from mmfair_solvers.cuts import DenseCutPool
from mmfair_solvers.interior import find_interior, step_near
from mmfair_solvers.oracles import Cut, Program, Result, SeparableProgram, Vector
from mmfair_solvers.polish import polish
from mmfair_solvers.tracker import Tracker

ROUNDS = 2_000
_ADMM_STEPS = 3  # in a round
_MEMORY = 6  # the average is over about the last sixth of the rounds
_PLAIN_ROUNDS = 12
_OUT = 0.3  # of the way from the best feasible point to the iterate
_LEVEL = 0.5  # of the way from the lower bound to the best loss


def cutting_planes(program: SeparableProgram, tracker: Tracker) -> Result:
    """Add a cut for each of the most violated constraints, solve over the cuts, and repeat.

    For a quadratic objective, solving over the cuts is one projection. Any other objective takes
    a few steps of ADMM, which alternates its proximal step with the same projection. Any order that
    an optimum is known to keep is imposed by Dykstra's method, so no cuts are spent on learning it.

    Iterates zigzag around a solution with many ties. So after the first rounds, cuts are taken
    part of the way out from the best feasible point: Ben-Ameur and Neto's *in-out* separation.
    """
    pool = find_interior(program, tracker)
    x = probe = target = program.start
    step = 1.0 if program.quadratic else 0.3 * tracker.reach / tracker.steepness
    here, polish_at = program.linearize(x), 10
    normal, drift, momentum = np.zeros_like(x), np.zeros_like(x), 0

    for k in tracker.steps("Cutting planes"):
        pool.cut_off(here, probe, program.room)
        for _ in range(1 if program.quadratic else _ADMM_STEPS):
            if not program.quadratic:
                multiplier = target - x
                target = program.prox(x - multiplier, step) + multiplier
            last, ahead = normal, normal + momentum / (momentum + 3) * drift
            x, normal = program.in_order(pool.project(target - ahead) + ahead)
        if program.quadratic:  # Dykstra's method creeps where the cuts nearly imply the order
            drift = normal - last
            momentum = 0 if (ahead - normal) @ drift > 0 else momentum + 1
        probe = x
        if program.ordered and program.quadratic and k > _PLAIN_ROUNDS and (here.excess > 0).any():
            assert tracker.x is not None
            probe = tracker.x + _OUT * (x - tracker.x)
        here = program.linearize(probe)

        cut = pool.combined()
        cut = cut._replace(slope=cut.slope + normal)
        if program.quadratic or k <= _MEMORY:
            proof = cut.scaled(1 / step)
        else:  # ADMM's multipliers swing about, and their recent average proves more
            proof = proof.scaled(1 - _MEMORY / k).plus(cut.scaled(_MEMORY / k / step))
        if program.quadratic or k <= _PLAIN_ROUNDS or k % 3 == 0:  # else a bound is a dear search
            tracker.certify(proof)
        tracker.offer(probe)
        if k >= polish_at and not tracker.proven:
            polish_at = k + 5 + k // 3
            if program.ordered:
                gap = tracker.gap
                tracker.offer(polish(program, x, target, cut.prices, tracker.stop.tol))
                if program.quadratic and tracker.gap > 0.9 * gap:  # the order has not settled
                    polish_at = 2 * k
            elif 2 * program.objective(x) < tracker.loss + tracker.lower_bound:
                step_near(program, tracker, deepcopy(pool), x, rounds=10 + k // 5)
        if not program.quadratic and k % 5 == 0:
            factor = _rebalance(tracker, program.objective(x))
            step, target, normal = factor * step, x + factor * (target - x), factor * normal
        tracker.record()
    return tracker.result()


def _rebalance(tracker: Tracker, value: float) -> float:
    """A factor for ADMM's step. A shorter step helps feasibility, and a longer one the bound."""
    feasibility_lag, bound_lag = tracker.loss - value, value - tracker.lower_bound
    if feasibility_lag > 2 * bound_lag:
        return 0.7
    return 1.5 if bound_lag > 10 * feasibility_lag else 1.0


def level_method(program: Program, tracker: Tracker) -> Result:
    """Cutting planes in a few dimensions, where the objective too is replaced by its tangents.

    Project the best point onto where every cut holds and the objective's tangents are below a
    *level* (Lemaréchal, Nemirovskii and Nesterov). If there is no such place, the cuts prove a
    lower bound above that level. A quadratic objective needs no tangents: projecting minimises it.
    """
    find_interior(program, tracker)
    objective = len(program.limits)  # its row, whose limit is 0
    pool, x = DenseCutPool(program.domain, objective + 1), program.project(program.start)
    for _ in tracker.steps("Cutting planes"):
        pool.cut_off(program.linearize(x), x, program.room)
        if program.quadratic:
            x, cut = pool.project(program.start), pool.combined()
            tracker.certify(Cut(cut.slope, cut.offset, cut.prices[:-1]))
        else:
            x = _next_level(program, tracker, pool, x)
        tracker.offer(x)
        tracker.record()
    return tracker.result()


def _next_level(program: Program, tracker: Tracker, pool: DenseCutPool, x: Vector) -> Vector:
    assert tracker.x is not None
    objective = len(program.limits)
    while not np.isfinite(value := program.objective(x)):  # as the log loss is, outside its bounds
        x = (x + tracker.x) / 2
    slope = program.subgradient(x)
    pool.add(slope[None], np.array([slope @ x - value]), np.array([objective]))
    while not tracker.proven:
        level = tracker.lower_bound + _LEVEL * (tracker.loss - tracker.lower_bound)
        x = pool.project(tracker.x, np.r_[np.zeros(objective), -level])
        cut = pool.combined()
        if not cut.prices[-1] > 0:
            break
        cut = cut.scaled(1 / cut.prices[-1])
        bound = program.least(cut.slope) - cut.offset
        tracker.prove(bound, cut.prices[:-1])
        if bound < level - (tracker.loss - level) / 10:
            break
    return program.project(x)
