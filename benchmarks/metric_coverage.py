"""How often a fitted metric's distance bounds hold for the true metric, on simulated answers.

python benchmarks/metric_coverage.py
"""

import numpy as np
import pandas as pd

from mmfair.comparisons import Comparisons
from mmfair.distances import Distances
from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets


def trial(seed, rank=3, groups=4, lapse=0.0):
    """1,000 answers about 200 people, and overlapping groups that depend on the features."""
    rng = np.random.default_rng(seed)
    X, K = simulate_features(200, 20, random_state=rng), simulate_metric(20, 3, random_state=rng)
    cuts = np.linspace(-1, 1, groups) if groups > 1 else [-np.inf]
    masks = np.array([X[:, g] > cut for g, cut in enumerate(cuts)])
    sets = Comparisons.from_groups({str(g): mask for g, mask in enumerate(masks)})
    triplets = simulate_triplets(K, X, 1_000, random_state=rng)
    flipped = rng.random(1_000) < lapse / 2
    triplets[flipped] = triplets[flipped][:, [0, 2, 1]]
    metric = TripletMetric(rank).fit(X, triplets)
    bounds = Distances.from_metric(sets, metric, X, lipschitz=0.1, confidence=0.95)

    gaps = X[:, None] - X
    delta = np.minimum(1, 0.1 * np.sqrt(np.sum(gaps @ K * gaps, axis=2)))
    members = masks.astype(float)
    means = members @ delta @ members.T / (members @ (1 - np.eye(200)) @ members.T)
    truth = means[np.triu_indices(groups)]
    return {
        "lower holds": (bounds.lower <= truth).all(),
        "upper holds": (bounds.upper >= truth).all(),
        "estimate is no higher": (bounds.estimate <= truth).all(),
        "given up, mean set": np.mean(1 - bounds.lower / truth),
        "given up, worst set": np.max(1 - bounds.lower / truth),
        "upper's excess, mean set": np.mean(bounds.upper / truth - 1),
        "lapses are fitted": metric.lapse_ > 0,
    }


if __name__ == "__main__":
    cases = {
        "auto, 10 sets": ("auto", 4),
        "auto, 10 sets, 15% random": ("auto", 4, 0.15),
        "rank 3, 10 sets": (3, 4),
        "rank 3, 1 set": (3, 1),
    }
    for name, case in cases.items():
        means = pd.DataFrame([trial(seed, *case) for seed in range(100)]).mean()
        print(name, means.round(3).to_string(), sep="\n", end="\n\n", flush=True)
