"""`solve_cvxpy`, against the same model with every pair written out."""

import cvxpy as cp
import numpy as np
import pytest

import mmfair as mf
from mmfair.solving import outer
from tests import brute

N = 40
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 4))
LABELS = 1.0 * (X @ [2, -1, 0, 0.5] + RNG.logistic(size=N) > 0)
GROUPS = {"a": X[:, 0] > 0, "b": X[:, 0] <= 0}
LIMITS = [0.8, 1.0, 0.7]
FAIR = mf.Multifair(mf.Comparisons.from_groups(GROUPS), mf.Distances.known(LIMITS), 0)
CASE = brute.Case(None, brute.list_pairs(GROUPS), LIMITS)


@pytest.fixture(params=["written out", "cuts"])
def _both_ways(request, monkeypatch):
    monkeypatch.setattr(outer, "_FEW_PAIRS", 10**6 * (request.param != "cuts"))


def lasso(sense=cp.Minimize, sign=1):
    w = cp.Variable(4)
    loss = cp.mean(cp.logistic(X @ w) - cp.multiply(LABELS, X @ w)) + 0.01 * cp.norm1(w)
    return cp.Problem(sense(sign * loss), [w[3] >= 0.2]), w


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize(("sense", "sign"), [(cp.Minimize, 1), (cp.Maximize, -1)])
def test_a_lasso_is_fair_and_within_tol_of_the_full_model(sense, sign):
    mine, w = lasso(sense, sign)
    best = cp.Problem(mine.objective, mine.constraints + CASE.rows(X @ w)).solve("CLARABEL")
    found = mf.solve_cvxpy(mine, X @ w, [FAIR])
    assert found.status == "optimal"
    assert sign * found.bound - 1e-6 <= sign * best <= sign * found.loss + 1e-6
    assert found.loss == pytest.approx(best, rel=1e-3)
    assert (brute.mean_gaps(CASE.listed, found.scores) <= LIMITS).all()
    assert found.scores == pytest.approx(X @ w.value)
    assert w.value[3] >= 0.2 - 1e-7
    assert found.prices.idxmax() == "a ~ b"


@pytest.mark.usefixtures("_both_ways")
def test_a_model_that_cannot_be_fair_names_the_sets():
    mine, w = lasso()
    with pytest.raises(mf.Infeasible, match="a ~ b"):
        mf.solve_cvxpy(cp.Problem(mine.objective, [w[0] >= 1]), X @ w, [FAIR])
    with pytest.raises(mf.InputError, match="even without"):
        mf.solve_cvxpy(cp.Problem(mine.objective, [w >= 1, w <= 0]), X @ w, [FAIR])


def test_free_scores_that_run_out_of_rounds_are_still_fair():
    y = np.random.default_rng(0).random(300)
    f, sets = cp.Variable(300), mf.Comparisons.from_groups({"all": np.ones(300)})
    mine = cp.Problem(cp.Minimize(cp.norm1(f - y)))
    with pytest.warns(mf.NotOptimalWarning):
        found = mf.solve_cvxpy(
            mine, f, [mf.Multifair(sets, mf.Distances.known([0.02]), 0)], max_iter=8
        )
    assert found.status == "iteration_limit"
    assert sets.mean_gaps(f.value)[0] <= 0.02


def test_twins_and_side_constraints_are_met():
    f, y = cp.Variable(3), np.array([0.1, 0.5, 0.9])
    terms = [mf.MetricFair([(0, 1)], [0]), mf.MoveLimit(down=0).for_targets(y)]
    found = mf.solve_cvxpy(cp.Problem(cp.Minimize(cp.sum_squares(f - y))), f, terms)
    assert found.scores == pytest.approx([0.5, 0.5, 0.9], abs=1e-3)


def test_bad_models_are_refused():
    mine, w = lasso()
    with pytest.raises(ValueError, match="scores must be affine"):
        mf.solve_cvxpy(mine, cp.exp(X @ w), [FAIR])
    with pytest.raises(ValueError, match="for_targets"):
        mf.solve_cvxpy(mine, X @ w, [mf.MoveLimit(0)])
