import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import mmfair as mf
from benchmarks.metric_coverage import trial
from mmfair.comparisons import Comparisons
from mmfair.distances import Distances
from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets
from tests.support import saved_and_loaded

K = np.diag([4.0, 1.0])


def brute_force(X, first, second, lipschitz=0.1):
    delta = np.minimum(1, lipschitz * cdist(X, X, "mahalanobis", VI=K))
    return delta[np.outer(first, second) & ~np.eye(len(X), dtype=bool)].mean()


@pytest.mark.parametrize("metric", [K, lambda x, y: np.sqrt((x - y) @ K @ (x - y))])
def test_small_sets_are_exact_and_capped(metric):
    X = simulate_features(30, 2, random_state=0)
    a, b = X[:, 0] > -0.5, X[:, 1] > 0
    sets = Comparisons.from_groups({"a": a, "b": b})
    distances = Distances.from_metric(sets, metric, X, lipschitz=0.4)
    expected = [brute_force(X, *pair, lipschitz=0.4) for pair in [(a, a), (a, b), (b, b)]]
    assert_allclose([distances.lower, distances.estimate, distances.upper], [expected] * 3)
    assert distances.names == sets.names


def test_weights_unions_and_empty_sets():
    X = [[0, 0], [0.1, 0], [0, 0.6]]
    listed = Comparisons.from_pairs({"w": [(0, 1), (0, 2)], "none": []}, 3, weights={"w": [3, 1]})
    sets = listed + Comparisons.from_groups({"one": [1, 0, 0]})
    distances = Distances.from_metric(sets, K, X, lipschitz=1)
    assert_allclose(distances.lower, [0.3, 0, 0])
    assert_allclose(distances.upper, [0.3, 1, 1])


def test_large_sets_are_sampled_within_their_bounds_while_small_ones_stay_exact():
    X = simulate_features(600, 2, random_state=0)
    many, few = np.arange(600) >= 5, np.arange(600) < 5
    sets = Comparisons.from_groups({"many": many, "few": few})
    truth = np.array([brute_force(X, *pair) for pair in [(many, many), (many, few), (few, few)]])
    for seed in range(10):
        distances = Distances.from_metric(sets, K, X, random_state=seed)
        assert 0.95 * truth[0] < distances.lower[0] < truth[0] < distances.upper[0]
        assert_allclose(distances.lower[1:], truth[1:])


def test_the_lower_bound_allows_for_a_fitted_metrics_error():
    # The benchmark measures the rate. At a true 5%, 3 misses in 8 have a chance of 0.6%.
    results = pd.DataFrame([trial(seed) for seed in range(8)])
    assert results["lower holds"].sum() >= 6
    assert results["estimate is no higher"].sum() < results["lower holds"].sum()
    assert results["given up, worst set"].mean() <= 0.2


def test_people_who_differ_only_in_an_ignored_feature_get_a_bound_of_zero():
    X = simulate_features(100, 3, random_state=0)
    X[1] = X[0] + [0, 0, 2]
    metric = TripletMetric(2).fit(X, simulate_triplets(np.diag([1, 1, 0]), X, 1000, random_state=1))
    sets = Comparisons.from_pairs({"alike": [(0, 1)], "unlike": [(0, 2)]}, 100)
    distances = Distances.from_metric(sets, metric, X)
    assert distances.lower[0] == 0 < distances.estimate[0]
    loaded, _ = saved_and_loaded(metric)
    assert_array_equal(Distances.from_metric(sets, loaded, X).lower, distances.lower)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": np.eye(3, 2)}, "X has 3 rows"),
        ({"lipschitz": -1}, "lipschitz"),
        ({"lipschitz": (2, 1)}, "lipschitz.*in order"),
        ({"lipschitz": [1]}, "lipschitz"),
        ({"max_distance": 0}, "max_distance"),
        ({"confidence": 1}, "confidence"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    sets = Comparisons.from_pairs({"pair": [(0, 1)]}, 2)
    with pytest.raises(ValueError, match=message):
        Distances.from_metric(sets, K, **{"X": np.eye(2), **options})


def test_sets_share_the_error_rate():
    # Every pair across the groups is at the cap, so each of 10,000 draws multiplies the wealth
    # alike.
    stakes = np.array([0.0004, 0.002, 0.008, 0.025, 0.06, 0.13, 0.25, 0.45, 0.7, 0.95])
    left = np.arange(600) < 300
    sets = Comparisons.from_groups({"a": left, "b": ~left})
    lower = Distances.from_metric(sets, [[1.0]], 50.0 * left[:, None], confidence=0.9).lower[1]
    assert np.mean((1 - stakes + stakes / lower) ** 10_000) == pytest.approx(3 / 0.1, rel=1e-3)


@pytest.mark.filterwarnings("ignore:There are no close")
@pytest.mark.parametrize("rank", [2, "auto"])
def test_exactly_fair_scores_do_not_fail_on_pairs_that_a_fitted_metric_chose(rank):
    failures = naive = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(simulate_features(500, 5, random_state=rng)).add_prefix("x")
        K = simulate_metric(5, 2, random_state=rng)
        metric = TripletMetric(rank).fit(X, simulate_triplets(K, X, 500, random_state=rng))
        people = X.assign(g=rng.integers(2, size=500))
        sets = mf.Counterparts(["g"], metric=metric).bind(people) + mf.Neighbours(metric).bind(X)
        found, truth = (Distances.from_metric(sets, m, X) for m in (metric, K))
        failures += (truth.estimate > found.upper).any()
        naive += (truth.estimate > found.estimate).any()
    assert failures == 0
    assert naive >= 5


@pytest.mark.parametrize(("lipschitz", "middle"), [((1, 2), 1.5), (np.array([1, 1.2, 2]), 1.2)])
def test_each_bound_takes_its_own_end_of_a_range_for_lipschitz(lipschitz, middle):
    sets = Comparisons.from_pairs({"pair": [(0, 1)]}, 2)
    found = Distances.from_metric(sets, K, [[0, 0], [0.1, 0]], lipschitz)
    assert_allclose(found.to_frame().iloc[0], [0.2, 0.2 * middle, 0.4])
    assert found.measured.lipschitz == middle
    assert_allclose(found.measured.least_lipschitz(np.array([0.6]), np.array([0.1])), [3, 0.5])
