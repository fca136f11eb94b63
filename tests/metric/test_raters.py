import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.special import expit

from benchmarks.metric_raters import panel as careless_panel
from benchmarks.metric_raters import trial
from mmfair import Comparisons, Distances
from mmfair.metric import TripletMetric, simulate_features, simulate_triplets
from mmfair.metric.answers import read_answers
from mmfair.metric.likelihood import Likelihood
from tests.support import saved_and_loaded

ORDERED = ["anchor", "closer", "farther"]


@pytest.mark.parametrize(("raters", "guessers"), [(5, 2), (5, 0), (200, 80)])
def test_weighing_raters_is_about_as_good_as_knowing_whom_to_drop(raters, guessers):
    means = pd.DataFrame([trial(seed, raters, guessers, 3, p=8) for seed in range(2)]).mean()
    assert means["weighed"] < (1.2 if raters == 5 else 1.4) * means["dropped"]
    if raters == 5:
        assert (means["every guesser flagged"], means["another flagged"]) == (1, 0)


def test_precisions_are_relative_to_the_careful_raters_and_survive_saving():
    X, K = simulate_features(60, 2, random_state=0), np.eye(2)
    truth = {"Ann": 1, " ann ": 1, "Bo": 1, "Cy": 0.25}
    answers = pd.concat(
        pd.DataFrame(simulate_triplets(beta * K, X, 600, random_state=i), columns=ORDERED).assign(
            rater=name
        )
        for i, (name, beta) in enumerate(truth.items())
    )
    metric = TripletMetric(2, lapse=0).fit(X, answers)
    assert metric.raters_.answers.to_dict() == {"Ann": 1200, "Bo": 600, "Cy": 600}
    assert_allclose(metric.raters_.precision, [1, 1, 0.25], rtol=0.2)
    assert metric.raters_.flagged.tolist() == [False, False, True]
    assert_allclose(metric.get_mahalanobis_matrix(), K, atol=0.15)
    shuffled = TripletMetric(2, lapse=0).fit(X, answers.sample(frac=1, random_state=0))
    assert_allclose(shuffled.components_, metric.components_, atol=1e-9)
    loaded, _ = saved_and_loaded(metric)
    pd.testing.assert_frame_equal(loaded.raters_, metric.raters_)
    assert metric.fit(X, answers[ORDERED]).raters_ is None


def test_raters_who_disagree_widen_the_bounds():
    X = simulate_features(60, 2, random_state=0)
    X[1] = X[0] + [1, 0]
    answers = pd.concat(
        pd.DataFrame(
            simulate_triplets(np.diag([w, 2 - w]), X, 400, random_state=i), columns=ORDERED
        ).assign(rater=i)
        for i, w in enumerate([0.2, 0.3, 1.7, 1.8])
    )
    sets = Comparisons.from_pairs({"pair": [(0, 1)]}, 60)
    named, pooled = (
        Distances.from_metric(sets, TripletMetric(2, lapse=0).fit(X, given), X)
        for given in (answers, answers[ORDERED])
    )
    assert named.estimate - named.lower > 2 * (pooled.estimate - pooled.lower)


def test_the_loss_with_lapses_is_the_least_over_their_rate():
    X, _, answers = careless_panel(0, 1, 0, m=300, p=3, lapse=0.2)
    triplets, A = answers[ORDERED].to_numpy(), np.random.default_rng(0).normal(size=(3, 2))

    def formula(flat):
        i, j, k = (X @ flat.reshape(3, 2))[triplets.T]
        chance = expit(((i - k) ** 2 - (i - j) ** 2).sum(axis=1))
        best = minimize_scalar(
            lambda rate: -np.log(rate / 2 + (1 - rate) * chance).mean(),
            bounds=(0, 0.6),
            options={"xatol": 1e-10},
        )
        return best.fun

    value, gradient = Likelihood(read_answers(X, triplets)[0], lapses=True)(A)
    assert value == pytest.approx(formula(A.ravel()))
    assert_allclose(gradient.ravel(), approx_fprime(A.ravel(), formula, 1e-6), atol=1e-4)


def test_scattered_guesses_neither_shrink_the_metric_nor_break_its_upper_bound():
    X, K, answers = careless_panel(0, 1, 0, p=5, lapse=0.15, m=1000)
    sets = Comparisons.from_groups({"all": np.ones(200, dtype=bool)})
    truth = Distances.from_metric(sets, K, X).estimate
    metric, naive = (TripletMetric(3, lapse=rate).fit(X, answers[ORDERED]) for rate in ("auto", 0))
    assert metric.lapse_ == pytest.approx(0.15, abs=0.05)
    found = Distances.from_metric(sets, metric, X)
    assert Distances.from_metric(sets, naive, X).upper < truth
    assert found.lower < truth < found.upper


@pytest.mark.parametrize("rank", [1, "auto"])
def test_a_careful_panel_shows_no_lapses_even_at_too_low_a_rank(panel, rank):
    X, _, triplets = panel
    metric, plain = (TripletMetric(rank, lapse=rate).fit(X, triplets) for rate in ("auto", 0))
    assert metric.lapse_ == 0
    assert_array_equal(metric.components_, plain.components_)
