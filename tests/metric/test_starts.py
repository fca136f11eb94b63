"""The likelihood and the starts, against calculations that form every M."""

from itertools import permutations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit

from mmfair.metric import (
    TripletMetric,
    relaxation,
    simulate_features,
    simulate_metric,
    simulate_triplets,
)
from mmfair.metric.answers import read_answers
from mmfair.metric.likelihood import Likelihood
from mmfair.metric.spectral import factor_distances, rank_centrality
from mmfair_solvers.conic import ConicRun


def matrices(X, triplets):
    return np.array(
        [
            np.outer(X[i] - X[k], X[i] - X[k]) - np.outer(X[i] - X[j], X[i] - X[j])
            for i, j, k in triplets
        ]
    )


def test_loss_and_gradient_match_the_formula(panel):
    X, _, triplets = panel
    M, A = matrices(X, triplets), np.random.default_rng(1).normal(size=(5, 2))

    def formula(flat):
        K = flat.reshape(5, 2) @ flat.reshape(5, 2).T
        return (np.logaddexp(0, -np.tensordot(M, K)).sum() + 7 * np.trace(K)) / len(M)

    loss = Likelihood(read_answers(X, triplets)[0], penalty=7)
    value, gradient = loss(A)
    assert_allclose(loss.gradient_at_zero(), -M.mean(axis=0) / 2)
    assert value == pytest.approx(formula(A.ravel()))
    assert_allclose(gradient.ravel(), approx_fprime(A.ravel(), formula), atol=1e-5)


@pytest.mark.parametrize(
    ("init", "loss", "slope"),
    [
        ("psd", lambda z: np.log(2) - z / 2 + z**2 / 8, lambda z: z / 4 - 1 / 2),
        ("psd-logistic", lambda z: np.logaddexp(0, -z), lambda z: -expit(-z)),
    ],
)
def test_each_relaxation_meets_the_optimality_conditions_of_its_formula(panel, init, loss, slope):
    X, triplets = panel[0], panel[2][:400]
    metric = TripletMetric(5, init=init, refine=None, penalty=2)
    model = metric.to_cvxpy(X, triplets)
    model.problem.solve(solver=cp.CLARABEL)
    K, M = model.basis @ model.K.value @ model.basis.T, matrices(X, triplets)
    z, variances = np.tensordot(M, K), np.diag(X.var(axis=0))

    value = (loss(z).sum() + 2 * np.sum(variances * K)) / 400
    gradient = (np.tensordot(slope(z), M, axes=1) + 2 * variances) / 400
    assert model.problem.value == pytest.approx(value, rel=1e-6)
    assert np.linalg.eigvalsh(K)[0] > -1e-7
    assert np.linalg.eigvalsh(gradient)[0] > -1e-4
    assert np.sum(gradient * K) == pytest.approx(0, abs=1e-4)
    assert_allclose(metric.fit(X, triplets).get_mahalanobis_matrix(), K, atol=2e-3)


def test_refinement_at_full_rank_reaches_the_convex_optimum(panel):
    X, triplets = panel[0], panel[2][:400]
    optimum = TripletMetric(init="psd-logistic").to_cvxpy(X, triplets).problem.solve(cp.CLARABEL)
    metric = TripletMetric(5, init="random").fit(X, triplets)
    assert metric.history_.loss.iloc[-1] == pytest.approx(optimum, rel=1e-6)


def test_the_relaxation_finds_the_directions_that_matter_among_many():
    X, K = simulate_features(500, 60, random_state=0), simulate_metric(60, 1, random_state=1)
    triplets = simulate_triplets(K, X, 8000, random_state=2)
    start = TripletMetric(1, refine=None).fit(X, triplets).get_mahalanobis_matrix()
    assert np.sum(start * K) / np.linalg.norm(start) / np.linalg.norm(K) > 0.85


def test_rank_centrality_recovers_scores_from_their_expected_votes():
    squared = np.array([0.0, 0.5, 2.0, 3.0])
    scores = rank_centrality(1e7 * expit(squared - squared[:, None]))
    assert_allclose(scores - scores[0], squared, atol=1e-5)


def test_exact_distances_give_k_whatever_the_row_offsets(panel):
    X, K, _ = panel
    gaps = X[:, None] - X
    rows = np.sum(gaps @ K * gaps, axis=2) + np.random.default_rng(0).normal(3, size=(60, 1))
    np.fill_diagonal(rows, 0)
    A = factor_distances(rows, X)[:, :2]
    assert_allclose(A @ A.T, K, atol=1e-9)


def test_the_spectral_start_improves_as_answers_grow():
    X, K = simulate_features(30, 4, random_state=0), 0.2 * simulate_metric(4, 2, random_state=1)
    errors = []
    for m in 4_000, 40_000, 400_000:
        metric = TripletMetric(2, init="spectral", refine=None)
        metric.fit(X, simulate_triplets(K, X, m, random_state=2))
        errors.append(np.linalg.norm(metric.get_mahalanobis_matrix() - K) / np.linalg.norm(K))
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.05


def test_the_spectral_start_says_when_answers_are_too_few(panel):
    X, _, triplets = panel
    with pytest.warns(UserWarning, match="n² log n = 14,740"):
        TripletMetric(2, init="spectral").fit(X, triplets)
    with pytest.raises(ValueError, match="at most 1,000 people"):
        TripletMetric(1, init="spectral").fit(np.arange(1200.0).reshape(400, 3, 1))


@pytest.mark.filterwarnings("ignore:init=.spectral. needs")
@pytest.mark.parametrize(
    "options",
    [
        {"init": "spectral"},
        {"init": "random"},
        {"init": np.eye(2, 5)},
        {"init": np.zeros((2, 5))},
        {"backend": "SCS"},
        {"refine": "gradient", "max_iter": 5000},
    ],
)
def test_every_start_and_refinement_ends_at_the_same_metric(panel, options):
    X, _, triplets = panel
    expected = TripletMetric(2).fit(X, triplets).get_mahalanobis_matrix()
    found = TripletMetric(2, **options).fit(X, triplets).get_mahalanobis_matrix()
    assert_allclose(found, expected, atol=1e-3)


def test_a_gradient_step_is_the_papers(panel):
    X, _, triplets = panel
    X, A = X / X.std(axis=0), np.eye(5, 2)
    M = matrices(X, triplets)
    A1 = A + 0.05 * 2 * np.tensordot(expit(-np.tensordot(M, A @ A.T)), M, axes=1) @ A / len(M)
    metric = TripletMetric(init=A.T, refine="gradient", step_size=0.05, penalty=0, tol=1e-2)
    first, second = metric.fit(X, triplets).path_[:2]
    assert_allclose(first.T @ first, A @ A.T, atol=1e-12)
    assert_allclose(second.T @ second, A1 @ A1.T, atol=1e-12)


@pytest.mark.filterwarnings("ignore:init=.spectral. needs")
def test_the_spectral_start_counts_every_raters_vote():
    X, K = simulate_features(12, 3, random_state=0), simulate_metric(3, 2, random_state=0)
    asked = np.array([q for q in permutations(range(12), 3) if q[1] < q[2]])
    columns = ["anchor", "closer", "farther"]
    answers = pd.concat(
        pd.DataFrame(simulate_triplets(K, X, asked, random_state=r), columns=columns).assign(
            rater=r
        )
        for r in range(4)
    )
    named, pooled = (
        TripletMetric(2, init="spectral", refine=None).fit(X, table).get_mahalanobis_matrix()
        for table in (answers, answers[columns])
    )
    assert named == pytest.approx(pooled)


def test_a_relaxation_that_fails_gives_way_to_a_random_start(monkeypatch):
    X = simulate_features(40, 3, random_state=0)
    triplets = simulate_triplets(np.diag([1.0, 1, 0]), X, 2000, random_state=0)
    usual = TripletMetric(2).fit(X, triplets).loss_
    monkeypatch.setattr(relaxation, "solve_conic", lambda *_, **__: ConicRun("failed", 0, 0.0))
    with pytest.warns(UserWarning, match="starts at random"):
        assert TripletMetric(2).fit(X, triplets).loss_ == pytest.approx(usual, abs=1e-8)
    with pytest.raises(RuntimeError, match="failed on the PSD relaxation"):
        TripletMetric(2, refine=None).fit(X, triplets)
