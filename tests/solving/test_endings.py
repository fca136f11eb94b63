"""Statuses and bounds where a solve meets a cap, an infinite loss or the end of the digits."""

import os
import subprocess
import sys
from decimal import Decimal, localcontext

import numpy as np
import pytest

import mmfair as mf
from mmfair.model.losses import Log
from tests import brute

SOLVERS = ["auto", "cvxpy", "cutting-plane", "primal-dual"]


def ordinary(*more):
    y = np.random.default_rng(0).random(30)
    sets = mf.Comparisons.from_groups({"low": y < 0.5, "high": y >= 0.5})
    return mf.Problem(y, [mf.Multifair(sets, mf.Distances.known([0.1, 0.2, 0.1]), 0), *more])


@pytest.mark.parametrize(
    ("backend", "options"),
    [("CLARABEL", {"max_iter": 3}), ("OSQP", {"max_iter": 5}), ("SCS", {"max_iters": 5})],
)
def test_a_backends_own_cap_is_an_iteration_limit_whatever_the_time_limit(backend, options):
    found = []
    for time_limit in None, 3600:
        with pytest.warns(mf.NotOptimalWarning, match="iteration_limit"):
            found.append(
                mf.solve(ordinary(), backend=backend, options=options, time_limit=time_limit)
            )
    assert found[0].scores.tolist() == found[1].scores.tolist()


def test_another_solver_takes_over_from_a_backend_at_its_cap():
    problem = ordinary(mf.MoveLimit(down=0.3))
    capped = mf.solve(problem, "cvxpy", options={"max_iter": 3}, time_limit=3600)
    assert capped.status == "optimal"
    assert capped.loss == pytest.approx(mf.solve(problem, "cvxpy").loss, rel=1e-3)


TIE = mf.MetricFair([(0, 1)], [0.0])
FORCED_ONTO_A_BOUND = {
    "up": ([1.0, 0.5, 0.3], [TIE, mf.MoveLimit(down=0)]),
    "down": ([0.0, 0.5, 0.7], [TIE, mf.MoveLimit(up=0)]),
    "close targets": ([0.0, 0.001, 0.002], [TIE, mf.MoveLimit(up=0)]),
    "a kept mean": ([0.0, 0.5, 0.7], [TIE, mf.KeepMeans({"first": [1, 0, 0]})]),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", FORCED_ONTO_A_BOUND)
def test_an_infinite_log_loss_is_said_to_be_so(name, solver):
    with pytest.raises(mf.InputError, match=r'finite log loss: .*"0 ~ 1"') as caught:
        mf.solve(mf.Problem(*FORCED_ONTO_A_BOUND[name], "log"), solver)
    assert not isinstance(caught.value, mf.Infeasible)


@pytest.mark.parametrize("name", ["up", "down"])
def test_someone_of_no_weight_may_be_forced_onto_a_bound(name):
    y, terms = FORCED_ONTO_A_BOUND[name]
    solution = mf.solve(mf.Problem(y, terms, "log", weights=[1, 0, 1]))
    assert solution.scores == pytest.approx([y[0], y[0], y[2]], abs=1e-9)


@pytest.mark.parametrize("move", [1e-12, -1e-7, 1e-3, 0.2])
def test_the_log_loss_of_a_small_move_keeps_its_digits(move):
    p, q = Decimal.from_float(0.3), Decimal(0.3 + move)
    with localcontext(prec=60):
        exact = p * (p / q).ln() + (1 - p) * ((1 - p) / (1 - q)).ln()
    found = Log((0, 1)).value(np.array([0.3 + move]), np.array([0.3]))[0]
    assert found == pytest.approx(float(exact), rel=1e-15 / abs(move) + 1e-12, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_a_tiny_log_loss_is_optimal(seed):
    rng = np.random.default_rng(seed)
    y, weights = 0.5 + 0.01 * rng.random(14), 10 ** rng.uniform(0, 4.5, 14)
    sets = mf.Comparisons.from_pairs({"chain": [(i, i + 1) for i in range(13)]}, 14)
    fair = mf.Multifair(
        sets, mf.Distances.known(sets.mean_gaps(y) * (1 - 10 ** rng.uniform(-5, -2))), 0
    )
    solution = mf.solve(mf.Problem(y, [fair], "log", weights=weights))
    # Near one half, the log loss is four times the squared loss.
    squared = mf.solve(mf.Problem(y, [fair], weights=weights))
    assert (solution.status, solution.loss) == (
        "optimal",
        pytest.approx(4 * squared.loss, rel=3e-3),
    )


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("seed", range(8))
def test_tiny_targets_may_be_forced_far_away(seed, loss):
    rng = np.random.default_rng(seed)
    y, row = 1e-9 * rng.random(6), rng.random((1, 6))
    terms = [
        mf.MetricFair([(0, 1), (2, 3)], 0.1 * rng.random(2)),
        mf.LinearConstraint(row, lower=0.5),
    ]
    from_zero = mf.solve(mf.Problem(np.zeros(6), terms, loss))
    assert mf.solve(mf.Problem(y, terms, loss)).loss == pytest.approx(from_zero.loss, rel=2e-3)


@pytest.mark.filterwarnings("ignore::mmfair.NotOptimalWarning")
@pytest.mark.parametrize("heavy", ["pairs", "repeats", "people"])
def test_algorithm_3_1_has_a_true_bound_on_its_subgradients(heavy):
    n = 60
    y, weights, pairs = np.linspace(0, 1, n), np.ones(n), [(0, n - 1)]
    sets = mf.Comparisons.from_pairs({"one": pairs}, n, {"one": [1e5]})
    if heavy == "people":
        groups, weights[0] = {"all": np.ones(n, dtype=bool)}, 1e-4
        sets, pairs = mf.Comparisons.from_groups(groups), brute.list_pairs(groups)["all ~ all"]
    fair = mf.Multifair(sets, mf.Distances.known([0.05]), 0.05)
    if heavy == "repeats":
        fair = mf.StrongMultifair(pairs * 4000, np.zeros(4000), 0.05)
    printed = mf.solve(
        mf.Problem(y, [fair], weights=weights), variant="paper", max_iter=1
    ).as_printed
    left, right = np.array(pairs).T
    sign = np.sign(y[left] - y[right]) / len(left)
    slope = np.bincount(left, sign, n) - np.bincount(right, sign, n)
    assert np.sqrt(np.sum(slope**2 * weights.sum() / weights)) <= printed.M


# As on Windows, the backend's own handler gets the signal, and Python's never does.
SWALLOWED_CTRL_C = """
import os, signal, sys, threading
import cvxpy as cp, numpy as np
from mmfair_solvers import conic

conic._CATCH_SIGNALS, conic._SWALLOWS_CTRL_C = (), True
x, A = cp.Variable(20), np.random.default_rng(0).random((40, 20))
problem = cp.Problem(cp.Minimize(cp.norm1(A @ x - 1)))
assert conic.solve_conic(problem, sys.argv[1], accuracy=1e-4).status == "optimal"
signal.signal(signal.SIGINT, signal.SIG_IGN)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    conic.solve_conic(cp.Problem(problem.objective), sys.argv[1], accuracy=1e-300, max_iter=10**8)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(os.name != "posix", reason="only POSIX can send Ctrl-C to one process")
@pytest.mark.parametrize("backend", ["SCS", "OSQP"])
def test_a_backend_that_swallows_ctrl_c_is_asked_whether_it_was_interrupted(backend):
    command = [sys.executable, "-c", SWALLOWED_CTRL_C, backend]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert done.returncode == 130, done.stderr
