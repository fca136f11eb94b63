"""Every solver against the exact optimum, or a pairwise model that shares no code with it."""

from fractions import Fraction
from functools import cache

import cvxpy as cp
import numpy as np
import pytest

import mmfair as mf
from tests import brute

SOLVERS = {
    "clarabel": {"solver": "cvxpy", "backend": "CLARABEL", "tol": 1e-4},
    "ecos": {"solver": "cvxpy", "backend": "ECOS", "tol": 1e-4},
    "scs": {"solver": "cvxpy", "backend": "SCS", "tol": 1e-3},
    "highs": {"solver": "cvxpy", "backend": "HIGHS", "tol": 1e-4},
    "switching": {"solver": "switching", "tol": 1e-2},
    "cutting-plane": {"solver": "cutting-plane", "tol": 1e-3},
}
RUNS = [(s, loss) for s in SOLVERS for loss in brute.LOSSES]


def options_for(name, loss):
    options = SOLVERS[name]
    if options.get("backend", "SCS") not in cp.installed_solvers():
        pytest.skip(f"{name} is not installed")
    return options | ({"tol": 5e-2} if name == "switching" and loss != "squared" else {})


@cache
def solved_case(seed, loss, zero_limit=False):
    case = brute.random_case(seed, loss, zero_limit=zero_limit)
    return case, mf.solve_exact(case.problem).loss


def assert_proven(solution, best, tol):
    """An exact optimum is a reference to more digits than cvxpy's is."""
    error = 1e-12 if isinstance(best, Fraction) else 1e-8
    assert solution.status == "optimal"
    assert solution.lower_bound <= best + error
    assert best - error <= solution.loss <= solution.lower_bound + tol * solution.loss + 1e-12
    y, loss = solution.problem.targets, solution.problem.loss
    assert solution.loss == pytest.approx(brute.mean_loss(loss, solution.scores, y).value)


@pytest.mark.parametrize(("seed", "zero"), [(s, False) for s in range(6)] + [(6, True), (9, True)])
@pytest.mark.parametrize(("name", "loss"), RUNS)
def test_free_scores_reach_the_optimum(name, loss, seed, zero):
    (case, best), options = solved_case(seed, loss, zero), options_for(name, loss)
    solution = mf.solve(case.problem, **options)
    assert_proven(solution, best, options["tol"])
    assert np.all(brute.mean_gaps(case.listed, solution.scores) <= case.limits + 1e-9)
    assert 0 <= solution.scores.min() <= solution.scores.max() <= 1


@pytest.mark.parametrize("zero", [False, True])
@pytest.mark.parametrize("solver", ["cvxpy", "switching", "cutting-plane"])
def test_prices_bound_what_looser_limits_can_save(solver, zero):
    case = brute.random_case(2, zero_limit=zero)
    solution = mf.solve(case.problem, solver, 1e-2)
    extra = np.random.default_rng(0).random(len(case.limits)) * 0.02
    looser = brute.Case(case.problem, case.listed, case.limits + extra)
    assert looser.optimum() >= solution.lower_bound - solution.prices @ extra - 1e-9


@cache
def eighty_people(kind, loss, linear):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(80, 3)) @ [[1, 0.5, 0], [0, 2, 0], [0, 0.3, 0.5]] + [0, 5, 0]
    y = 1 / (1 + np.exp(-X @ [1, 0, -1] - rng.normal(size=80)))
    y = y.round() if loss == "hinge" else y
    pairs = np.column_stack(np.triu_indices(80, 1))[:: 1 if loss == "squared" else 4]
    delta = 0.06 * np.linalg.norm(X[pairs[:, 0]] - X[pairs[:, 1]], axis=1)
    groups = {"a": X[:, 0] > 0.5, "b": X[:, 2] > 0.3}
    fair, rows = {
        "metric": (mf.MetricFair(pairs, delta), lambda f: [brute.gaps(f, pairs) <= delta]),
        "strong": (
            mf.StrongMultifair(pairs, delta, epsilon=0.01),
            lambda f: [cp.mean(cp.pos(brute.gaps(f, pairs) - delta)) <= 0.01],
        ),
        "multi": (
            mf.Multifair(mf.Comparisons.from_groups(groups), mf.Distances.known([0.05] * 3), 0.02),
            brute.Case(None, brute.list_pairs(groups), [0.07] * 3).rows,
        ),
    }[kind]
    problem = mf.Problem(y, [fair], loss, hypothesis=mf.Linear(X, 0.06) if linear else None)
    return problem, brute.optimum(y, loss, rows, X if linear else None, 0.06), rows


@pytest.mark.parametrize("loss", brute.LOSSES)
@pytest.mark.parametrize(
    ("kind", "linear", "solver", "tol"),
    [
        (kind, linear, solver, tol)
        for kind in ("metric", "strong", "multi")
        for linear in (False, True)
        for solver, tol in [("cvxpy", 1e-4), ("switching", 2e-2), ("cutting-plane", 1e-2)]
        if kind != "multi" or linear
    ],
)
def test_every_hypothesis_and_constraint_reaches_the_optimum(kind, linear, solver, tol, loss):
    problem, best, rows = eighty_people(kind, loss, linear)
    solution = mf.solve(problem, solver, tol)
    assert_proven(solution, best, tol)
    assert all(row.value(1e-9) for row in rows(cp.Constant(solution.scores)))
    if linear:
        assert np.abs(solution.coef).max() <= 0.06
        X = problem.hypothesis.X
        assert solution.scores == pytest.approx(X @ solution.coef + solution.intercept)


@pytest.mark.filterwarnings("ignore::mmfair.NotOptimalWarning")
@pytest.mark.parametrize(
    ("kind", "linear", "variant"),
    [
        ("multi", True, "paper"),
        ("multi", True, "stochastic"),
        ("strong", True, "stochastic"),
        ("multi", False, "paper"),
    ],
)
def test_algorithm_3_1_gets_close_with_a_true_bound(kind, linear, variant):
    problem, best, _ = eighty_people(kind, "squared", linear)
    solution = mf.solve(problem, "switching", 1e-2, variant=variant, max_iter=6000)
    assert 0.8 * best <= solution.lower_bound <= best + 1e-8
    assert best - 1e-8 <= solution.loss <= 1.15 * best
    assert solution.violation <= 1e-9


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_hundreds_of_small_listed_sets_by_cutting_planes(loss):
    rng = np.random.default_rng(0)
    y = rng.random(150)
    listed = {
        str(k): [tuple(rng.choice(150, 2, replace=False)) for _ in range(3)] for k in range(200)
    }
    limits = brute.mean_gaps(listed, y) * rng.uniform(0.6, 1.2, 200)
    fair = mf.Multifair(mf.Comparisons.from_pairs(listed, 150), mf.Distances.known(limits), 0)
    case = brute.Case(mf.Problem(y, [fair], loss), listed, limits)
    assert_proven(mf.solve(case.problem, "cutting-plane", 5e-3), case.optimum(), 5e-3)


@pytest.mark.parametrize("solver", ["cvxpy", "switching", "cutting-plane"])
def test_constraints_of_different_kinds_together(solver):
    case = brute.random_case(1)
    pairs, y = [(0, 1), (2, 3), (4, 5)], case.problem.targets
    extra = [
        mf.MetricFair(pairs, [0, 0.05, 0.1]),
        mf.StrongMultifair([(6, 7), (8, 9)], [0, 0], 0.02),
    ]

    def rows(f):
        strong = cp.mean(brute.gaps(f, [(6, 7), (8, 9)])) <= 0.02
        return [*case.rows(f), brute.gaps(f, pairs) <= [0, 0.05, 0.1], strong]

    solution = mf.solve(mf.Problem(y, [*case.problem.constraints, *extra]), solver, 1e-2)
    assert_proven(solution, brute.optimum(y, "squared", rows), 1e-2)
    assert list(solution.prices.index[-4:-1]) == ["0 ~ 1", "2 ~ 3", "4 ~ 5"]
