import json
from dataclasses import asdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import mmfair as mf
from mmfair.metric import simulate_triplets, sparsity
from mmfair.metric.answers import read_answers
from mmfair.metric.features import read_features, standardise


@pytest.fixture(scope="module")
def case():
    """A table, the same coded by hand, answers, and a fit. Only pilots differ from the rest."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "job": rng.choice(["cook", "nurse", "pilot"], 90),
            "debt": [Decimal(int(cents)) / 100 for cents in rng.integers(300, size=90)],
            "owner": (rng.random(90) < 0.5).astype(object),
            "band": pd.Categorical(rng.choice([1, 2], 90)),
        },
        index=np.arange(90)[::-1],
    )
    parts = [pd.get_dummies(people.job), people[["debt", "owner"]], pd.get_dummies(people.band)]
    coded = np.hstack(parts).astype(float)
    triplets = simulate_triplets(np.diag([0, 0, 3, 1, 0, 0, 0]), coded, 3000, random_state=0)
    return people, coded, triplets, mf.TripletMetric(2, lapse=0).fit(people, triplets)


def test_categories_are_indicators_with_one_row_each_in_the_table(case):
    people, coded, triplets, metric = case
    by_hand = mf.TripletMetric(2).fit(coded, triplets)
    assert_allclose(metric.transform(people.iloc[:, ::-1]), by_hand.transform(coded), atol=1e-9)
    assert metric.score(people, triplets) == by_hand.score(coded, triplets)
    assert metric.categories_ == {"job": ["cook", "nurse", "pilot"], "band": ["1", "2"]}
    assert (metric.feature_names_in_.tolist(), metric.n_features_in_) == (list(people), 4)

    table = metric.feature_table()
    assert sorted(table.index) == sorted(people)
    assert table.per_unit["job"] == pytest.approx(np.sqrt((0 + 3 + 3) / 3), rel=0.1)
    only_job = metric.transform(people.assign(debt=0, owner=True, band=1))
    mean_square = 2 * pdist(only_job, "sqeuclidean").sum() / 90**2
    assert table.per_deviation["job"] == pytest.approx(np.sqrt(mean_square / 2), rel=0.05)


def test_everything_that_takes_a_metric_takes_its_categories(case, tmp_path):
    people, coded, triplets, metric = case
    mf.save(metric, tmp_path / "metric.json")
    loaded, K = mf.load(tmp_path / "metric.json"), metric.get_mahalanobis_matrix()
    pd.testing.assert_frame_equal(loaded.feature_table(), metric.feature_table())
    sets = mf.Neighbours(loaded).bind(people)
    found = mf.Distances.from_metric(sets, loaded, people).estimate
    assert found == pytest.approx(mf.Distances.from_metric(sets, K, coded).estimate)
    ratings = pd.DataFrame({"left": [0, 1], "right": [2, 3], "distance": 0.2})
    assert mf.fit_lipschitz(loaded, people, ratings) == pytest.approx(
        mf.fit_lipschitz(K, coded, ratings)
    )
    assert len(mf.plan_triplets(loaded, people, triplets, 5, random_state=0)) == 5


def test_a_rule_keeps_the_categories_through_json(case, tmp_path):
    people, _, _, metric = case
    people = people.assign(sex=np.resize(["f", "m"], 90))
    rule = mf.Counterparts(["sex"], metric=metric)
    assert mf.Counterparts(**json.loads(json.dumps(asdict(rule)))) == rule
    assert_allclose(pdist(rule.space(people).points), pdist(metric.transform(people)), atol=1e-7)
    scores = np.where(people.sex == "f", 0.3, 0.6)
    repair = mf.MultifairRepair(rule, mf.Metric(metric))
    table = people.assign(score=scores)
    mf.save(repair.fit(table), tmp_path / "repair.json")
    assert_array_equal(mf.load(tmp_path / "repair.json").predict(table), repair.predict(table))


def test_an_unseen_level_and_a_misprinted_number_are_refused(case):
    people, _, triplets, metric = case
    with pytest.raises(ValueError, match=r'"job"\], row 0: judge is not among .*"cook"'):
        metric.transform(people.assign(job="judge"))
    with pytest.raises(ValueError, match=r'"debt"\], row 89: n/a is not a number'):
        mf.TripletMetric().fit(people.assign(debt=[*range(89), "n/a"]), triplets)


def test_a_category_of_many_values_gives_the_fit_of_its_dense_indicators(monkeypatch):
    rng = np.random.default_rng(0)
    job, age = rng.integers(40, size=300), 1e6 + rng.normal(size=300)
    people = pd.DataFrame({"job": pd.Categorical(job), "age": age})
    hidden = np.c_[rng.normal(size=40)[job], age]
    triplets = mf.datasets.simulate_triplets(np.eye(2), hidden, 3000, random_state=0)
    assert standardise(read_answers(read_features(people)[0], triplets)[0])[0].sparse_people
    quick = mf.TripletMetric(2).fit(people, triplets).get_mahalanobis_matrix()
    monkeypatch.setattr(sparsity, "_SPARSE_SHARE", 0)
    dense = mf.TripletMetric(2).fit(people, triplets).get_mahalanobis_matrix()
    assert quick == pytest.approx(dense, abs=1e-3 * np.abs(dense).max())
