import numpy as np
import pytest

from mmfair.metric import simulate_features, simulate_metric, simulate_triplets


@pytest.fixture(scope="module")
def panel():
    """People, a true K of rank 2, and 1,500 simulated answers."""
    rng = np.random.default_rng(0)
    X, K = simulate_features(60, 5, random_state=rng), simulate_metric(5, 2, random_state=rng)
    return X, K, simulate_triplets(K, X, 1500, random_state=rng)
