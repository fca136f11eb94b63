from itertools import islice
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

import mmfair as mf
from mmfair.solving.free_program import FreeProgram
from mmfair.solving.presolve import Presolve
from mmfair_solvers.cuts import ConicCutPool, CutPool, DenseCutPool, RecentCuts
from mmfair_solvers.oracles import Cut, Domain
from mmfair_solvers.polish import polish
from mmfair_solvers.switching import algorithm_3_1
from tests import brute


def test_algorithm_3_1_takes_the_printed_steps():
    # Minimise |w - 1| subject to w <= 0.5 + tau, with tau = 0.25, M = 1 and G = 2.
    program = SimpleNamespace(start=np.array([1.0]), project=lambda w: w)
    oracle = SimpleNamespace(
        M=1.0,
        G=2.0,
        excess=lambda w: w - 0.75,
        constraint_subgradient=lambda w, row: np.ones(1),
        objective_subgradient=lambda w: np.sign(w - 1),
    )
    steps = list(islice(algorithm_3_1(program, oracle, 0.25), 6))
    assert [step.x[0] for step in steps] == [1, 0.75, 0.5, 0.625, 0.75, 0.5]
    assert [step.row for step in steps] == [0, 0, None, None, 0, None]


@pytest.mark.parametrize(
    ("kind", "box"),
    [(CutPool, None), (DenseCutPool, None), (DenseCutPool, 0.5), (ConicCutPool, 0.5)],
)
@pytest.mark.parametrize("cuts", [3, 25])
def test_projection_onto_cuts_agrees_with_cvxpy(kind, cuts, box):
    rng = np.random.default_rng(0)
    A, b, x = rng.normal(size=(cuts, 8)), rng.random(cuts), 3 * rng.normal(size=8)
    pool, z = kind(Domain(8, box and (np.full(8, -box), np.full(8, box))), cuts), cp.Variable(8)
    pool.add(A, b, np.arange(cuts))
    for _ in range(10):  # the sparse pool gets there from its last weights
        projected = pool.project(x)
    inside = A @ z <= b
    cp.Problem(cp.Minimize(cp.sum_squares(z - x) / 2), [inside, cp.abs(z) <= (box or 99)]).solve(
        solver="CLARABEL"
    )
    assert projected == pytest.approx(z.value, abs=1e-4)
    assert pool.combined().prices == pytest.approx(inside.dual_value, abs=1e-3)


def test_a_pool_that_drops_cuts_projects_as_a_fresh_one_does():
    rng = np.random.default_rng(0)
    A, b, x = rng.normal(size=(120, 30)), rng.random(120), 3 * rng.normal(size=30)
    pool = DenseCutPool(Domain(30), 120)
    for rows in np.split(np.arange(120), 12):
        pool.add(A[rows], b[rows], rows)
        fresh = DenseCutPool(Domain(30), 120)
        fresh.add(A[pool.rows], b[pool.rows], pool.rows)
        assert pool.project(x) == pytest.approx(fresh.project(x), abs=1e-8)
    assert len(pool.rows) < 60


def test_recent_cuts_stay_sums_of_the_cuts_that_were_given():
    rng = np.random.default_rng(0)
    A, b, recent = rng.normal(size=(300, 20)), rng.random(300), RecentCuts(20, 300)
    for row, prices in enumerate(np.eye(300)):
        recent.add(Cut(A[row], b[row], prices))
        cut = recent.project(x := 3 * rng.normal(size=20))
        assert cut.prices.min() >= 0
        assert A[row] @ (x - cut.slope) <= b[row] + 1e-6
        assert cut.slope == pytest.approx(cut.prices @ A)
        assert cut.offset == pytest.approx(cut.prices @ b)


def test_the_order_within_cells_is_imposed_with_a_valid_normal():
    first = np.arange(6) < 3
    sets = mf.Comparisons.from_groups({"a": first, "b": ~first})
    fair = mf.Multifair(sets, mf.Distances.known([0.1] * 3), 0)
    points = Presolve(mf.Problem([0.1, 0.2, 0.3, 0.1, 0.2, 0.3], [fair])).points(None)
    program = FreeProgram(points.problem, points.links, points.cell)
    x, normal = program.in_order(program.scale * [1, 5, 3, 2, 1, 0])
    assert x / program.scale == pytest.approx([1, 4, 4, 1, 1, 1])
    assert normal / program.scale == pytest.approx([0, 1, -1, 1, 0, -1])


@pytest.mark.parametrize("loss", ["squared", "absolute", "log"])
@pytest.mark.parametrize(("solver", "tol"), [("cutting-plane", 1e-4), ("switching", 1e-2)])
def test_bounds_that_use_the_order_stay_below_the_optimum(solver, tol, loss):
    rng = np.random.default_rng(0)
    y, groups = rng.uniform(0.1, 0.9, 40).round(2), {name: rng.random(40) < 0.5 for name in "ab"}
    sets, limits = mf.Comparisons.from_groups(groups), [0.02, 0.1, 0.05]
    problem = mf.Problem(y, [mf.Multifair(sets, mf.Distances.known(limits), 0)], loss)
    found = mf.solve(problem, solver, tol)
    best = brute.Case(problem, brute.list_pairs(groups), limits).optimum()
    assert found.status == "optimal"
    assert found.lower_bound <= best * (1 + 1e-6)


def test_the_polish_finds_the_optimum_from_its_order_alone():
    rng = np.random.default_rng(0)
    y = np.sort(rng.random(12))
    groups = {"all": np.ones(12, dtype=bool)}
    problem = mf.Problem(
        y, [mf.Multifair(mf.Comparisons.from_groups(groups), mf.Distances.known([0.02]), 0)]
    )
    points = Presolve(problem).points(None)
    program = FreeProgram(points.problem, points.links)
    polished = polish(program, program.start / 2, program.start, np.ones(1))
    best = brute.Case(problem, brute.list_pairs(groups), [0.02]).optimum()
    assert program.objective(polished) * points.loss_unit == pytest.approx(best, rel=1e-5)
