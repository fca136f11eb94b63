"""Distances under any kind of metric, and what is built on them."""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mmfair.metric import (
    TripletMetric,
    empirical_lipschitz,
    fit_lipschitz,
    to_infairness,
    transfer_bound,
)
from mmfair.metric.space import as_space


def distance(metric, x, y):
    return as_space(metric, [x, y]).distances(np.array([[0, 1]])).item()


@pytest.mark.parametrize(
    ("K", "gap", "expected"),
    [
        (np.diag([4, 1]), [0.1, 0], 0.2),
        (np.ones((2, 2)), [1, 2], 3),
        (1e-9 * np.ones((2, 2)), [1, 2], 3 * 1e-9**0.5),
        (np.diag([1, -1e-12]), [1, 2], 1),
        ([[1, 1e-6], [1e-6, 1e-20]], [1, 0], 1),
        ([[1e12, 0.5], [0.5, 1e-12]], [1e-6, 1e6], 3**0.5),
        (np.zeros((2, 2)), [1, 2], 0),
        (lambda x, y: np.abs(x - y).sum(), [1, 2], 3),
    ],
)
def test_distances_are_intact_and_never_squared(K, gap, expected):
    assert distance(K, [0, 0], gap) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (np.diag([1, -0.1]), "not positive semidefinite"),
        (-np.eye(2), "not positive semidefinite"),
        ([[1, 1], [0, 1]], "symmetric"),
        (np.ones((2, 3)), "symmetric"),
        (np.eye(3), "X has 2 features"),
        (lambda x, y: -1, "negative"),
        (lambda x, y: np.nan, "finite"),
        (TripletMetric(), "not fitted"),
    ],
)
def test_what_is_no_metric_is_refused(metric, message):
    with pytest.raises(ValueError, match=message):
        distance(metric, [0, 0], [1, 2])


def test_a_labelled_matrix_takes_its_columns_by_name():
    K = pd.DataFrame([[0, 1], [4, 0]], index=["b", "a"], columns=["a", "b"])
    people = pd.DataFrame({"b": [0, 0], "a": [0, 0.1]})
    assert as_space(K, people).distances(np.array([[0, 1]])) == pytest.approx([0.2])


def test_the_lipschitz_constant_and_worst_pairs_match_brute_force(panel):
    X, K, _ = panel
    f = np.random.default_rng(1).random(len(X))
    ratios = {
        (i, j): abs(f[i] - f[j]) / np.sqrt((X[i] - X[j]) @ K @ (X[i] - X[j]))
        for i, j in combinations(range(len(X)), 2)
    }
    found = empirical_lipschitz(f, K, X, worst=7)
    assert found.constant == pytest.approx(max(ratios.values()))
    worst = sorted(ratios, key=ratios.get, reverse=True)[:7]
    assert list(zip(found.worst.left, found.worst.right, strict=True)) == worst
    assert empirical_lipschitz(f, K, X, pairs=[(3, 9)]).constant == pytest.approx(ratios[3, 9])


def test_twins_make_the_constant_infinite_only_if_their_scores_differ():
    X = [[0.0], [0.0], [2.0]]
    assert empirical_lipschitz([0, 0, 1], [[1]], X).constant == 0.5
    assert empirical_lipschitz([0, 0.1, 1], [[1]], X).constant == np.inf


def test_scores_fair_for_a_fitted_metric_obey_the_transfer_bound(panel):
    X, K, triplets = panel
    metric = TripletMetric(2).fit(X, triplets)
    error = np.linalg.norm(metric.get_mahalanobis_matrix() - K, 2)
    pairs = np.array(list(combinations(range(len(X)), 2)))
    bound = transfer_bound(K, X, pairs, lipschitz=0.3, error=error)
    points = metric.transform(X)
    assert (0.3 * np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1) <= bound).all()


def test_the_transfer_bound_is_tight_where_no_multiple_of_the_true_distance_would_do():
    X, K, fitted, scores = [[0, 0], [0, 1]], np.diag([1, 0]), np.diag([1, 0.01]), [0, 0.1]
    assert empirical_lipschitz(scores, fitted, X).constant == pytest.approx(1)
    assert empirical_lipschitz(scores, K, X).constant == np.inf
    assert transfer_bound(K, X, [(0, 1)], lipschitz=1, error=0.01) == pytest.approx([0.1])


def test_lipschitz_is_recovered_from_capped_ratings_with_blanks():
    X = [[0], [1], [3], [20], [0]]
    given = {"left": 0, "right": [1, 2, 3, 3, 4], "distance": [0.2, 0.6, 1.0, None, 0]}
    assert fit_lipschitz([[1]], X, pd.DataFrame(given)) == pytest.approx(0.2)
    with pytest.raises(ValueError, match=r"row 2.*max_distance"):
        fit_lipschitz([[1]], X, pd.DataFrame(given), max_distance=0.8)
    with pytest.raises(ValueError, match="tells apart"):
        fit_lipschitz([[0]], X, pd.DataFrame(given))


def test_infairness_gets_the_squared_distance(panel):
    torch = pytest.importorskip("torch")
    X, _, triplets = panel
    metric = TripletMetric(2).fit(X, triplets)
    gaps, inputs = X[:30] - X[30:], torch.tensor(X).float()
    expected = np.sum(gaps @ metric.get_mahalanobis_matrix() * gaps, axis=1)
    assert_allclose(to_infairness(metric)(inputs[:30], inputs[30:]).ravel(), expected, atol=1e-4)


def test_without_torch_the_adapter_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"\.\[experiments\]"):
        to_infairness(np.eye(2))
