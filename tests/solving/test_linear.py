import numpy as np
import pytest

import mmfair as mf
from mmfair.solving import basis_program
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.first_order import SampledOracle
from mmfair.solving.presolve import Presolve
from tests import brute

BY_SOLVER = pytest.mark.parametrize("solver", ["cvxpy", "switching"])


def linear_case(X, max_coef=None, **options):
    case = brute.random_case(2, **options)
    problem = case.problem
    hypothesis = mf.Linear(X, max_coef)
    return case, mf.Problem(
        problem.targets, problem.constraints, problem.loss, hypothesis=hypothesis
    )


def features(p=3):
    y = brute.random_case(2).problem.targets
    return y[:, None] + np.random.default_rng(0).normal(0, 0.2, size=(20, p))


@BY_SOLVER
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_a_features_units_change_only_its_coefficient(solver, factor):
    plain = mf.solve(linear_case(features())[1], solver, 1e-2)
    scaled = mf.solve(linear_case(features() * [factor, 1, 1])[1], solver, 1e-2)
    assert scaled.scores == pytest.approx(plain.scores, abs=1e-5)
    assert scaled.coef * [factor, 1, 1] == pytest.approx(plain.coef, abs=1e-4)


@BY_SOLVER
@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize(
    "X",
    [
        np.c_[features(), np.full(20, 0.1)],
        np.c_[features(), features()],
        features(30),
        np.ones((20, 1)),
    ],
    ids=["constant column", "repeated columns", "wide", "no information"],
)
def test_degenerate_features_still_give_a_proven_answer(solver, loss, X):
    case, problem = linear_case(X, 2.0, loss=loss)
    solution, best = mf.solve(problem, solver, 5e-2), case.optimum(X=X, max_coef=2.0)
    assert solution.lower_bound - 1e-8 <= best <= solution.loss + 1e-8


def test_a_limit_of_zero_removes_only_the_directions_that_break_it():
    X = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]])
    problem = brute.pair_problem([0.1, 0.3, 0.6, 0.8], 0, 0, hypothesis=mf.Linear(X))
    assert mf.solve(problem, "cvxpy").scores == pytest.approx([0.2, 0.2, 0.7, 0.7], abs=1e-5)


def test_sampled_subgradients_average_to_the_exact_ones():
    problem = linear_case(features())[1]
    program = CoefficientProgram(Presolve(problem), problem.hypothesis)
    oracle, x = SampledOracle(program, np.random.default_rng(0)), program.start * 0.5
    exact = program.linearize(x)
    assert oracle.excess(x) == pytest.approx(exact.excess, abs=0.05)
    sampled = np.mean([oracle.constraint_subgradient(x, 1) for _ in range(4000)], axis=0)
    assert sampled == pytest.approx(exact.slopes(np.array([1]))[0], abs=0.15)
    sampled = np.mean([oracle.objective_subgradient(x) for _ in range(4000)], axis=0)
    assert sampled == pytest.approx(program.subgradient(x), abs=0.05)


@pytest.mark.parametrize("loss", ["absolute", "hinge"])
def test_the_quick_bound_for_many_people_is_true_and_close(loss, monkeypatch):
    monkeypatch.setattr(basis_program, "_MOST_FOR_LP", 0)
    case, problem = linear_case(features(), 2.0, loss=loss)
    solution = mf.solve(problem, "cvxpy", 2e-2)
    assert solution.status == "optimal"
    assert solution.lower_bound <= case.optimum(X=features(), max_coef=2.0) + 1e-8


@pytest.mark.parametrize("loss", brute.LOSSES)
def test_a_box_that_is_huge_for_its_feature_does_not_upset_the_backend(loss):
    plain = mf.solve(linear_case(features(), 5.0, loss=loss)[1], "cvxpy", 1e-4)
    scaled = mf.solve(linear_case(features() * [1e6, 1, 1], 5.0, loss=loss)[1], "cvxpy", 1e-4)
    assert scaled.loss == pytest.approx(plain.loss, rel=2e-4)
