"""The primal-dual solver and the direct explicit model, on whole problems, and the stalls."""

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair_solvers.cuts import CutPool
from mmfair_solvers.oracles import Stall
from tests import brute
from tests.support import shared_data


@pytest.mark.parametrize("solver", ["primal-dual", "clarabel"])
@pytest.mark.parametrize("seed", range(40))
def test_random_mixtures_agree_with_the_definitions(solver, seed):
    mixture = brute.random_mixture(seed)
    problem = mixture.problem
    own_row = any(isinstance(term, brute.Spread) for term in problem.constraints)
    other_loss = problem.loss == "log" or isinstance(problem.loss, brute.Quartic)
    if problem.hypothesis or own_row or (other_loss and solver == "clarabel"):
        with pytest.raises(mf.UnsupportedProblem, match='Use the solver "c'):
            mf.solve(problem, solver)
    else:
        assert mixture.check(solver, 1e-5) in ("optimal", "infeasible")


def test_a_users_prox_is_given_only_one_step_at_a_time():
    class Square(mf.Huber):
        def prox(self, v, y, step):
            return super().prox(v, y, float(step))

    plain = brute.random_case(0)
    found = mf.solve(
        mf.Problem(plain.problem.targets, plain.problem.terms, Square(1)), "primal-dual"
    )
    assert found.loss == pytest.approx(plain.optimum(), rel=1e-3)


@pytest.mark.parametrize("solver", ["primal-dual", "clarabel"])
def test_a_conflict_is_proven_within_wide_bounds(solver):
    low = np.arange(4) < 2
    terms = [
        mf.MetricFair([(0, 1), (1, 2), (2, 3)], [0.1] * 3),
        mf.KeepMeans({"a": low, "b": ~low}),
    ]
    with pytest.raises(mf.Infeasible):
        mf.solve(mf.Problem([0, 0.1, 0.9, 1], terms, bounds=(-1e4, 1e4)), solver)


def test_large_group_products_are_refused():
    with pytest.raises(mf.UnsupportedProblem, match='"cutting-plane"'):
        mf.solve(brute.column_problem(2_000)[0], "primal-dual")


@pytest.mark.parametrize("solver", ["auto", "cvxpy", "primal-dual", "cutting-plane"])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_rows_with_slack_have_no_price(solver, loss):
    y, women = [0.2, 0.3, 0.4, 0.6, 0.7, 0.9], np.arange(6) < 3
    sets = mf.Comparisons.from_groups({"women": women, "men": ~women})
    fair = mf.Multifair(sets, mf.Distances.known([0.3, 0.2, 0.3]), 0.02)
    spare = [mf.MoveLimit(0.5, 0.5), mf.LinearConstraint([1] * 6, 1, 5)]
    for terms in [fair], [fair, *spare]:
        prices = mf.solve(mf.Problem(y, terms, loss), solver, 1e-5).prices
        assert list(prices.index[prices > 0]) == ["women ~ men"]


def test_auto_turns_to_the_explicit_model_when_the_primal_dual_method_stalls(monkeypatch):

    monkeypatch.setattr("mmfair.solving.planning._PRIMAL_DUAL_STALL", Stall(1))
    (problem,) = mf.datasets.instances(
        [200], tightness=[0.7], losses=["absolute"], kinds=["counterparts"]
    ).values()
    found = mf.solve(problem, tol=1e-6)
    assert (found.solver, found.status) == ("clarabel", "optimal")


def test_a_stall_on_merged_points_refines_them(monkeypatch):
    """The coarse problem is asked for a gap of 0, which it cannot prove."""
    monkeypatch.setattr("mmfair.solving.run._SHARE_IF_MERGED", 1e-12)
    sizes, combined = [], CutPool.combined
    monkeypatch.setattr(CutPool, "combined", lambda p: sizes.append(len(p.b)) or combined(p))
    found = mf.solve(brute.column_problem(6_000, loss="absolute")[0], "cutting-plane", 1e-2)
    assert (found.status, found.history["points"].iloc[0] < 1_000) == ("optimal", True)
    assert found.iterations < 1_000
    assert max(sizes) < 400


@pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")
def test_matched_credit_clients_are_proven_with_few_cuts(monkeypatch):
    """The first merged points cannot prove this, and waiting on them piles up cuts."""
    people = pd.read_csv(shared_data("credit_scores.csv.gz"))
    ratings = pd.read_csv(shared_data("credit_ratings_simulated.csv"))
    ratings[["left", "right"]] -= 1
    sets = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0", "PAY_2"]).bind(people)
    fair = mf.Multifair(sets, mf.Distances.from_ratings(sets, ratings), 0.02)
    sizes, combined = [], CutPool.combined
    monkeypatch.setattr(CutPool, "combined", lambda p: sizes.append(len(p.b)) or combined(p))
    found = mf.solve(mf.Problem(people["score"], [fair], "absolute"), max_iter=400)
    assert (found.status, max(sizes) < 120) == ("optimal", True)


def test_a_rough_model_with_counterparts_takes_few_steps():
    people = pd.read_csv(shared_data("workers_scored.csv.gz"))[:4_000]
    fair_columns = ["AGEP", "SCHL", "MAR", "RELP", "COW", "WKHP", "JWMNP", "DIS", "MIL"]
    sets = mf.Counterparts(["SEX", "RACE"], fair_columns).bind(people)
    fair = mf.Multifair(sets, mf.Distances.known(sets.mean_gaps(people["blind"]) / 2), 0.005)
    scores = people["blind"] - 0.1 * (people["SEX"] == "female")
    found = mf.solve(mf.Problem(scores, [fair]), tol=1e-6, max_iter=1_000)
    assert (found.solver, found.status) == ("primal-dual", "optimal")
    assert found.certificate().lower_bound == pytest.approx(found.lower_bound, rel=1e-9)
