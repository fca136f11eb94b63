"""How often the interval on L holds, on simulated ratings.

python benchmarks/metric_lipschitz.py
"""

import numpy as np
import pandas as pd

from mmfair.metric import lipschitz_interval, simulate_features


def holds(seed, m):
    """Ratings are 0.05 times the distance, with Gamma noise of mean 1 and deviation 0.5."""
    rng = np.random.default_rng(seed)
    X = simulate_features(2 * m, 3, random_state=rng)
    given = 0.05 * np.linalg.norm(X[:m] - X[m:], axis=1) * rng.gamma(4, 1 / 4, m)
    ratings = pd.DataFrame(
        {"left": range(m), "right": range(m, 2 * m), "distance": given.clip(0, 1)}
    )
    lower, _, upper = lipschitz_interval(np.eye(3), X, ratings)
    return lower <= 0.05 <= upper


if __name__ == "__main__":
    for m in 10, 50:
        print(f"{m} ratings: {np.mean([holds(seed, m) for seed in range(400)]):.1%}")
