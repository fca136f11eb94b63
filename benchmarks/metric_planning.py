"""Chosen questions against random ones, on simulated answers.

python benchmarks/metric_planning.py
"""

import time

import numpy as np
import pandas as pd

from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets
from mmfair.panel import plan_triplets


def errors(metric, K):
    """The relative error of K, and that of its shape, which is K scaled to norm 1."""
    fitted, size = metric.get_mahalanobis_matrix(), np.linalg.norm(K)
    shape = np.linalg.norm(fitted / np.linalg.norm(fitted) - K / size)
    return {"all of K": np.linalg.norm(fitted - K) / size, "shape": shape}


def trial(seed):
    rng = np.random.default_rng(seed)
    X, K = simulate_features(1000, 20, random_state=rng), simulate_metric(20, 3, random_state=rng)
    rows = {}
    for m in 2_000, 5_000:
        triplets = simulate_triplets(K, X, m, random_state=rng)
        rows[f"{m:,} random"] = errors(TripletMetric(3).fit(X, triplets), K)
    triplets = simulate_triplets(K, X, 500, random_state=rng)
    for _ in range(6):
        sheet = plan_triplets(TripletMetric(3).fit(X, triplets), X, triplets, 250, random_state=rng)
        triplets = np.vstack([triplets, simulate_triplets(K, X, sheet, random_state=rng)])
    rows["500 random + 1,500 chosen"] = errors(TripletMetric(3).fit(X, triplets), K)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    print((sum(trial(seed) for seed in range(20)) / 20).round(3).to_string())
    X, K = simulate_features(10**6, 20, random_state=0), simulate_metric(20, 3, random_state=1)
    start = time.process_time()
    plan_triplets(K, X, budget=5_000, random_state=2)
    print(f"5,000 questions for a million people: {time.process_time() - start:.1f} s")
