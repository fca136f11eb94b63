from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from benchmarks.metric_planning import trial
from mmfair.metric import TripletMetric, simulate_features, simulate_triplets
from mmfair.panel import plan_triplets


@pytest.mark.parametrize("metric", [None, np.eye(2), np.zeros((2, 2))])
def test_a_sheet_is_seeded_and_can_be_filled_in_and_read_back(metric):
    X = simulate_features(20, 2, random_state=0)
    sheet = plan_triplets(metric, X, budget=130, random_state=0)
    pd.testing.assert_frame_equal(sheet, plan_triplets(metric, X, budget=130, random_state=0))
    assert sheet.chosen.isna().all()
    sheet.loc[:, "chosen"] = "left"
    assert TripletMetric(1).fit(X, sheet).n_answers_ == 130


def test_each_pick_is_the_best_by_brute_force():
    X, A = simulate_features(6, 2, random_state=0), np.array([1.0, 0.5])
    X /= X.std(axis=0)
    asked = simulate_triplets(np.outer(A, A), X, 5, random_state=1).tolist()
    jacobian = approx_fprime(A, lambda a: np.outer(a, a).ravel())

    def error(questions):
        information = 0.8 * np.eye(2)  # the Hessian of the default penalty, 2/5 · ‖A‖²
        for i, j, k in questions:
            M = np.outer(X[i] - X[k], X[i] - X[k]) - np.outer(X[i] - X[j], X[i] - X[j])
            chance, slope = expit(A @ M @ A), 2 * M @ A
            information += chance * (1 - chance) * np.outer(slope, slope)
        return np.trace(jacobian @ np.linalg.inv(information) @ jacobian.T)

    everything = [(i, j, k) for i in range(6) for j, k in combinations({*range(6)} - {i}, 2)]
    sheet = plan_triplets(np.outer(A, A), X, asked, budget=4, random_state=0)
    for pick in sheet[["anchor", "left", "right"]].to_numpy():
        assert error([*asked, pick]) == pytest.approx(min(error([*asked, q]) for q in everything))
        asked.append(pick)


def test_2000_mostly_chosen_answers_are_worth_5000_random_ones():
    errors = trial(seed=0)
    chosen = errors.loc["500 random + 1,500 chosen"]
    assert chosen["shape"] <= errors.loc["5,000 random", "shape"]
    assert chosen["all of K"] <= errors.loc["2,000 random", "all of K"]


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="three people"):
        plan_triplets(None, np.eye(2))
    with pytest.raises(ValueError, match="budget"):
        plan_triplets(None, np.eye(3), budget=0)
    with pytest.raises(TypeError, match="not a function"):
        plan_triplets(lambda x, y: 1, np.eye(3))
