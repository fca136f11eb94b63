from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mmfair.metric import simulate_features, simulate_metric, simulate_triplets


def test_each_family_has_its_moments():
    def draw(**options):
        return simulate_features(40_000, 4, random_state=0, **options)

    assert_allclose(np.cov(draw(correlation=0.5).T)[0], [1, 0.5, 0.25, 0.125], atol=0.03)
    variances = draw(family="gaussian", levels=(1, 4)).var(axis=0)
    assert_allclose(np.sort(variances), [1, 1, 4, 4], rtol=0.03)
    means = draw(family="bernoulli", levels=(0.1, 0.6)).mean(axis=0)
    assert_allclose(np.sort(means), [0.1, 0.1, 0.6, 0.6], atol=0.01)


def test_a_simulated_metric_has_its_rank_and_norm():
    values = np.linalg.eigvalsh(simulate_metric(6, 2, random_state=0))
    assert_allclose(values[[0, 3, 5]], [0, 0, 1], atol=1e-12)


def test_the_panel_follows_bradley_terry():
    answers = simulate_triplets([[1 / 3]], [[0], [1], [2]], [(0, 1, 2)] * 20_000, random_state=0)
    assert np.mean(answers[:, 1] == 1) == pytest.approx(np.e / (1 + np.e), abs=0.01)


def test_questions_are_uniform_over_three_different_people():
    counts = Counter(map(tuple, simulate_triplets([[0]], np.ones((4, 1)), 24_000, random_state=0)))
    assert set(counts) == set(permutations(range(4), 3))
    assert_allclose(list(counts.values()), 1000, rtol=0.12)
