import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from mmfair.comparisons import Neighbours
from mmfair.metric import TripletMetric, simulate_triplets

K = np.array([[4.0, 1.0], [1.0, 1.0]])
rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40), "sex": ["f", "m"] * 20})
SCORES = rng.random(40)


@pytest.mark.parametrize("metric", [K, lambda a, b: np.sqrt((a - b) @ K @ (a - b))])
def test_the_sets_match_a_brute_force_search(metric):
    X, sex = PEOPLE[["x", "y"]].to_numpy(), PEOPLE.sex
    gaps = {}
    for i in range(40):
        for j in np.argsort([(X[i] - x) @ K @ (X[i] - x) for x in X])[1:4]:
            name = "near: sex={} ~ sex={}".format(*sorted([sex[i], sex[j]]))
            gaps.setdefault(name, []).append(abs(SCORES[i] - SCORES[j]))
    sets = Neighbours(metric, ["sex"], columns=["x", "y"], k=3).bind(PEOPLE)
    found = dict(zip(sets.names, sets.mean_gaps(SCORES), strict=True))
    assert found == pytest.approx({name: np.mean(values) for name, values in gaps.items()})


def test_twins_are_each_others_neighbours_and_k_stops_at_everyone():
    people = pd.DataFrame({"x": [1, 1, 5, 5]})
    assert Neighbours([[1]], columns="x", k=1).bind(people).mean_gaps([0, 1, 3, 4]) == [1]
    assert Neighbours([[1]], columns="x", k=9).bind(people).sizes == [12]


def test_the_rule_is_a_value_that_a_refit_of_its_metric_leaves_alone():
    X = PEOPLE[["x", "y"]]
    metric = TripletMetric(2).fit(X, simulate_triplets(K, X, 300, random_state=0))
    rule = Neighbours(metric, ["sex"])
    before = rule.bind(PEOPLE).mean_gaps(SCORES)
    assert len({rule, clone(rule, safe=False), Neighbours(metric, "sex", columns=["y", "x"])}) == 1
    metric.fit(X, simulate_triplets(np.diag([0, 1]), X, 300, random_state=0))
    rule.bind(PEOPLE[:6])
    assert (rule.bind(PEOPLE[["sex", "y", "x"]]).mean_gaps(SCORES) == before).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no feature names"),
        ({"columns": ["x"]}, "the metric has 2"),
        ({"columns": ["x", "z"]}, 'no column "z"'),
        ({"columns": ["x", "y"], "k": 0}, "k must be"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        Neighbours(K, **options).bind(PEOPLE)
