import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import cross_val_score

from benchmarks.metric_accuracy import accuracy
from mmfair.metric import TripletMetric, simulate_features, simulate_triplets
from tests.support import saved_and_loaded, shared_data

NAMES = ["a", "b", "c", "d", "e"]


@pytest.mark.parametrize("m", [2_000, 20_000])
def test_the_error_is_near_the_cramer_rao_bound(m):
    assert accuracy(m, trials=5)["ratio"] < 1.15


def test_defaults_agree_with_a_real_crowd():
    items = pd.read_csv(shared_data("material_items.csv")).drop(columns=["item", "name"])
    votes = pd.read_csv(shared_data("material_triplets.csv"))
    votes.columns = ["anchor", "left", "right", "votes_left", "votes_right", "split"]
    metric = TripletMetric().fit(items, votes.query("split == 'train'"))
    majority = votes.query("split == 'test' and votes_left > votes_right")
    anchor, won, lost = metric.transform(items)[majority.iloc[:, :3].to_numpy().T]
    agreement = np.mean(((anchor - won) ** 2).sum(axis=1) < ((anchor - lost) ** 2).sum(axis=1))
    print(f"agreement {agreement:.3f} at rank {metric.rank_}")
    assert agreement >= 0.85


@pytest.mark.parametrize("rank", [1, 3])
def test_auto_keeps_every_real_direction_and_gives_any_other_little_weight(rank):
    X = simulate_features(100, 8, random_state=0)
    triplets = simulate_triplets(np.diag(np.arange(8) < rank), X, 5000, random_state=1)
    metric = TripletMetric().fit(X, triplets)
    assert rank <= metric.rank_ < 8
    eigenvalues = np.linalg.eigvalsh(metric.get_mahalanobis_matrix())[::-1]
    assert_allclose(eigenvalues, np.arange(8) < rank, atol=0.15)


def test_units_and_origins_of_features_change_no_distance(panel):
    X, _, triplets = panel
    units = np.array([1e6, 1e-6, 1, 1, 1])
    plain = TripletMetric(2).fit(X, triplets).get_mahalanobis_matrix()
    scaled = TripletMetric(2).fit((X + 1000) * units, triplets).get_mahalanobis_matrix()
    assert_allclose(scaled * np.outer(units, units), plain, atol=1e-6)


@pytest.mark.filterwarnings("ignore:init=.spectral. needs")
@pytest.mark.parametrize("init", ["psd", "spectral", "random"])
@pytest.mark.parametrize("case", ["twins", "constant column", "wide", "all alike"])
def test_degenerate_features_give_finite_results(case, init):
    rng = np.random.default_rng(0)
    X = {
        "twins": np.repeat(rng.normal(size=(4, 3)), 3, axis=0),
        "constant column": np.c_[rng.normal(size=(12, 2)), np.full(12, 0.1)],
        "wide": rng.normal(size=(12, 40)),
        "all alike": np.full((12, 3), 0.1),
    }[case]
    triplets = simulate_triplets(np.eye(X.shape[1]), X, 100, random_state=rng)
    metric = TripletMetric(init=init).fit(X, triplets)
    assert np.isfinite(metric.transform(X)).all()
    assert np.isfinite(metric.feature_table()).all(axis=None)
    assert (metric.components_[:, np.ptp(X, axis=0) == 0] == 0).all()
    assert metric.score(X, triplets) >= 0.5


@pytest.mark.parametrize("init", ["psd", "psd-logistic"])
def test_three_consistent_answers_give_one_finite_metric_from_each_backend(init):
    X, triplets = [[0, 0], [1, 0.5], [3, 0], [6, 1]], [(0, 1, 2), (1, 2, 3), (0, 2, 3)]
    first, second = (
        TripletMetric(init=init, backend=b).fit(X, triplets) for b in ("SCS", "CLARABEL")
    )
    assert first.score(X, triplets) == 1
    assert_allclose(first.get_mahalanobis_matrix(), second.get_mahalanobis_matrix(), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"max_iter": 2}, "Raise max_iter"), ({"refine": "gradient", "step_size": 1e3}, "step_size")],
)
def test_a_fit_that_does_not_converge_warns_and_stays_finite(panel, options, remedy):
    X, _, triplets = panel
    with pytest.warns(ConvergenceWarning, match=remedy):
        metric = TripletMetric(2, **options).fit(X, triplets)
    assert not metric.converged_
    assert np.isfinite(metric.components_).all()


def test_the_history_is_the_loss_along_the_path(panel):
    X, _, triplets = panel
    metric = TripletMetric(2, penalty=0).fit(X, triplets)
    for components, loss in zip(metric.path_, metric.history_.loss, strict=True):
        i, j, k = (X @ components.T)[triplets.T]
        margin = ((i - k) ** 2 - (i - j) ** 2).sum(axis=1)
        assert loss == pytest.approx(np.logaddexp(0, -margin).mean())
    assert metric.converged_
    assert metric.history_.loss.is_monotonic_decreasing


def test_it_works_with_scikit_learn(panel):
    X, _, triplets = panel
    metric = TripletMetric(2)
    with pytest.raises(NotFittedError):
        metric.transform(X)
    assert cross_val_score(metric, X[triplets], cv=3).min() > 0.7
    assert clone(metric).set_output(transform="pandas").fit(X, triplets).score(X, triplets) > 0.7
    points = clone(metric).fit_transform(X, triplets)
    assert_array_equal(pickle.loads(pickle.dumps(metric.fit(X, triplets))).transform(X), points)


def test_columns_are_taken_by_name_until_a_refit_without_names(panel):
    X, _, triplets = panel
    people = pd.DataFrame(X, columns=NAMES)
    metric = TripletMetric(2).fit(people, triplets)
    assert_allclose(metric.transform(people[NAMES[::-1]].assign(id="x")), X @ metric.components_.T)
    with pytest.raises(ValueError, match='no column "e"'):
        metric.transform(people.drop(columns="e"))
    assert not hasattr(metric.fit(X, triplets), "feature_names_in_")


def test_the_feature_table_is_free_of_units():
    people = pd.DataFrame(
        simulate_features(200, 3, random_state=0) * [1, 1000, 1], columns=NAMES[:3]
    )
    triplets = simulate_triplets(np.diag([0.25, 1e-6, 0]), people, 20_000, random_state=1)
    table = TripletMetric(2).fit(people, triplets).feature_table()
    assert table.index.tolist() == ["b", "a", "c"]
    assert_allclose(table.per_unit[:2], [1e-3, 0.5], rtol=0.1)
    assert_allclose(table.share, [0.8, 0.2, 0], atol=0.05)


def test_the_state_survives_json_and_holds_no_rows(panel):
    X, _, triplets = panel
    people = pd.DataFrame(X, columns=NAMES)
    metric = TripletMetric(np.int64(2)).fit(people, triplets)
    loaded, text = saved_and_loaded(metric)
    assert not any(repr(value) in text for value in X.ravel().tolist())
    assert saved_and_loaded(loaded)[1] == text
    assert_array_equal(loaded.transform(people[NAMES[::-1]]), metric.transform(X))
    pd.testing.assert_frame_equal(loaded.feature_table(), metric.feature_table())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 6}, "at most the number of features"),
        ({"rank": 0}, "rank"),
        ({"rank": "full"}, "rank"),
        ({"init": "svd"}, "init must be one of"),
        ({"rank": 2, "init": np.ones((5, 2))}, "init must be rank × p"),
        ({"refine": "newton"}, "refine"),
        ({"penalty": -1}, "penalty"),
        ({"backend": "OSQP"}, "no PSD cone.*CLARABEL"),
    ],
)
def test_bad_options_are_refused_by_name(panel, options, message):
    with pytest.raises(ValueError, match=message):
        TripletMetric(**options).fit(panel[0], panel[2])


def test_an_extreme_cell_is_named_before_it_erases_its_feature():
    X = simulate_features(60, 3, random_state=0)
    triplets = simulate_triplets(np.diag([1, 0.5, 0]), X, 1000, random_state=0)
    X[0, 0] = 999
    with pytest.warns(UserWarning, match='"0" has extreme values such as 999'):
        TripletMetric(2).fit(X, triplets)


def test_coin_flips_do_not_pass_for_a_metric():
    X = simulate_features(60, 3, random_state=0)
    with pytest.warns(UserWarning, match="no better than chance"):
        TripletMetric().fit(X, simulate_triplets(np.zeros((3, 3)), X, 1000, random_state=0))


def test_heavy_tails_do_not_stop_the_rank_search_early():
    for seed in range(6):
        X = np.random.default_rng(seed).lognormal(0, [0.3, 1.5, 1.5], size=(1000, 3)) * [
            3,
            0.5,
            0.5,
        ]
        assert (
            TripletMetric().fit(X, simulate_triplets(np.eye(3), X, 1000, random_state=0)).rank_ == 3
        )
