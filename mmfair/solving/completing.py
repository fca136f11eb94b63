"""The pair duals that go with given prices.

At fixed prices λ the Lagrangian ``L(f) + λ·(g(f) - limits)`` has no constraint left but the box.
Its minimum is the most that those prices can prove, and the duals of that minimisation prove it.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mmfair.core.checks import Vector
from mmfair.model.matrices import Duals, Matrices
from mmfair.model.minimisers import prox, weighted_response
from mmfair.model.problem import Problem
from mmfair.solving.by_primal_dual import linear_weights
from mmfair_solvers.conjugates import beyond_interval
from mmfair_solvers.primal_dual import Point, Saddle, operator, primal_dual_steps
from mmfair_solvers.tracker import next_review

_MOST_STEPS = 20_000


class Completion(NamedTuple):
    duals: Duals
    bound: float
    """What they prove."""
    most: float
    """No duals prove more at these prices."""


def tangent_duals(M: Matrices, prices: Vector, f: Vector) -> Duals:
    """The duals of the tangents at ``f``. They are the right ones if no scores tie."""
    differences = M.D @ f
    signs = np.sign(differences) * (np.abs(differences) > M.delta)
    return Duals(prices, signs * M.largest_pair_duals(prices), M.signs(f) * prices[M.linear_rows])


def dual_bound(problem: Problem, slope: Vector, offset: float, *, with_loss: bool = True) -> float:
    """The minimum over the box of ``L(f) + slope @ f - offset``, found person by person."""
    shares = problem.shares if with_loss else np.zeros(len(slope))
    least = weighted_response(problem.loss_function, shares, slope, problem.targets, problem.box)
    return float(least.sum() - offset)


def _priced_excess(M: Matrices, duals: Duals, f: Vector, keep_pairs: bool) -> float:
    """The most that any duals at these prices add to the loss at ``f``."""
    prices, z, differences = duals.prices, duals.pairs, M.D @ f
    if keep_pairs:
        of_pairs = z @ differences - np.abs(z) @ M.delta
    else:
        of_pairs = M.largest_pair_duals(prices) @ np.maximum(np.abs(differences) - M.delta, 0)
    outside = np.abs(beyond_interval(M.A @ f, M.lower, M.upper, 1))
    return float(of_pairs - prices[M.fairness_rows] @ M.b + prices[M.linear_rows] @ outside)


def completions(
    problem: Problem, start: Duals, f: Vector, *, with_loss: bool = True, keep_pairs: bool = False
) -> Iterator[Completion]:
    """``start``, and then ever better duals at its prices, by the primal-dual method.

    The problem is in the solvers' units. Without its loss, a bound above 0 proves it infeasible.
    With ``keep_pairs``, only the linear rows' multipliers change.
    """
    M, (low, high), prices, n = problem.matrices, problem.box, start.prices, len(f)
    shares = n * problem.shares if with_loss else np.zeros(n)
    caps = M.largest_pair_duals(prices)
    priced = np.flatnonzero(caps)
    # As in the solver, linear rows are doubled, and the objective is multiplied by n.
    weights = np.r_[np.ones(len(priced)), linear_weights(M)]
    unit = np.r_[np.ones(len(priced)), 2 * linear_weights(M)] / n
    of_pairs = (start.pairs, start.pairs) if keep_pairs else (-caps, caps)
    least, most = (
        np.r_[pairs[priced], linear] / unit
        for pairs, linear in zip(of_pairs, M.multiplier_range(prices), strict=True)
    )
    lower, upper = np.r_[-M.delta[priced], 2 * M.lower], np.r_[M.delta[priced], 2 * M.upper]

    def prox_loss(v: Vector, steps: Vector) -> Vector:
        near = prox(problem.loss_function, v, problem.targets, steps * shares, (low, high))
        return np.minimum(np.maximum(near, low), high)

    def prox_conjugate(t: Vector, sigma: float) -> Vector:
        return np.minimum(np.maximum(beyond_interval(t, lower, upper, sigma), least), most)

    def steps(first: Point) -> Iterator[Point]:
        K = operator(M.D[priced], 2 * M.A)
        yield from primal_dual_steps(Saddle(K, weights, prox_loss, prox_conjugate), first)

    first, due = Point(f.clip(low, high), np.r_[start.pairs[priced], start.linear] / unit), 0
    for k, point in zip(range(_MOST_STEPS), chain([first], steps(first)), strict=False):
        if k >= due:
            due, pairs, z = next_review(k), np.zeros(len(caps)), unit * point.z
            pairs[priced] = z[: len(priced)]
            duals = Duals(prices, pairs, z[len(priced) :])
            bound = dual_bound(problem, *M.inequality(duals), with_loss=with_loss)
            loss = problem.mean_loss(point.f) if with_loss else 0.0
            yield Completion(duals, bound, loss + _priced_excess(M, duals, point.f, keep_pairs))
