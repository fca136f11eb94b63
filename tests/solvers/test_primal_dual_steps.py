from itertools import islice

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from mmfair_solvers.conjugates import Balls, beyond_interval
from mmfair_solvers.primal_dual import Point, Saddle, chambolle_pock, primal_dual_steps, rebalanced


def pair_within(limit):
    """Minimise |f - (0, 1)|² / 2 with |f₀ - f₁| <= limit."""
    return Saddle(
        sparse.coo_array([[1.0, -1.0]]),
        np.ones(1),
        lambda v, steps: (v + steps * [0, 1]) / (1 + steps),
        lambda t, sigma: beyond_interval(t, -limit, limit, sigma),
    )


def test_two_steps_by_hand():
    first = chambolle_pock(pair_within(0.2), Point(np.array([0.0, 1.0]), np.zeros(1)), 1.0)
    assert (*first.f, *first.z) == pytest.approx((0, 1, -0.4))
    second = chambolle_pock(pair_within(0.2), first, 1.0)
    assert (*second.f, *second.z) == pytest.approx((0.2, 0.8, -0.4))


def test_the_third_step_starts_from_a_reflection_pulled_towards_the_anchor():
    """It starts from (2 (0.4, 0.6, -0.4) + (0, 1, 0)) / 3, where the scores are in balance."""
    start = Point(np.array([0.0, 1.0]), np.zeros(1))
    *_, third = islice(primal_dual_steps(pair_within(0.2), start), 3)
    assert (*third.f, *third.z) == pytest.approx((4 / 15, 11 / 15, -0.4))


def test_the_steps_reach_the_saddle_point():
    *_, last = islice(primal_dual_steps(pair_within(0.2), Point(np.ones(2), np.ones(1))), 100)
    assert (*last.f, *last.z) == pytest.approx((0.4, 0.6, -0.4), abs=1e-9)


def test_the_balance_moves_halfway_and_never_leaps():
    assert rebalanced(1, primal=1, dual=4) == 2
    assert (rebalanced(1, 1e-16, 1), rebalanced(1, 1, 0), rebalanced(3, 0, 0)) == (5, 0.2, 3)


@pytest.mark.parametrize("lengths", [[5, 1, 30, 4], [1, 1, 1, 1]])
@pytest.mark.parametrize("with_free", [False, True])
def test_the_prox_of_balls_agrees_with_a_projection_by_cvxpy(lengths, with_free):
    rng, m = np.random.default_rng(0), sum(lengths)
    weights, free = rng.uniform(0.5, 2, m), with_free * rng.random(m)
    radii, runs = np.array([0.5, 0.1, 4, 0]), np.split(np.arange(m), np.cumsum(lengths)[:-1])
    balls = Balls(np.array(lengths), weights, free, radii)
    for size in 10, 1, 0.01, 3:  # each starts from the last thresholds, above or below its own
        t, v = size * rng.normal(size=m), cp.Variable(m)
        excess = cp.multiply(weights, cp.pos(cp.abs(v) - free))
        inside = [cp.sum(excess[run]) <= radius for run, radius in zip(runs, radii, strict=True)]
        cp.Problem(cp.Minimize(weights @ cp.square(v - t / 0.5)), inside).solve("CLARABEL")
        assert balls.prox(t, 0.5) == pytest.approx(t - 0.5 * v.value, abs=1e-4 * max(size, 1))
