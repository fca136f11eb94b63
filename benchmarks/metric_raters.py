"""Fits to simulated panels in which some raters, or some answers, are random.

python benchmarks/metric_raters.py
"""

import time

import numpy as np
import pandas as pd

from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets


def panel(seed, raters, guessers, m=2_000, p=20, lapse=0.0):
    """People, the true K, and answers. The first ``guessers`` raters answer at random."""
    rng = np.random.default_rng(seed)
    X, K = simulate_features(200, p, random_state=rng), simulate_metric(p, 3, random_state=rng)
    triplets, rater = simulate_triplets(K, X, m, random_state=rng), np.arange(m) % raters
    flipped = rng.random(m) < np.where(rater < guessers, 0.5, lapse / 2)
    triplets[flipped] = triplets[flipped][:, [0, 2, 1]]
    return X, K, pd.DataFrame(triplets, columns=["anchor", "closer", "farther"]).assign(rater=rater)


def trial(seed, raters, guessers, rank="auto", **size):
    """Errors of K, scale included: weighing the raters, dropping the guessers, and pooling all."""
    X, K, answers = panel(seed, raters, guessers, **size)
    unnamed = answers.drop(columns="rater")
    fits = {
        "weighed": (TripletMetric(rank), answers),
        "dropped": (TripletMetric(rank), unnamed[answers.rater >= guessers]),
        "pooled": (TripletMetric(rank, lapse=0), unnamed),
    }
    row, seconds = {}, {}
    for name, (metric, given) in fits.items():
        began = time.process_time()
        metric.fit(X, given)
        seconds[name] = time.process_time() - began
        row[name] = np.linalg.norm(metric.get_mahalanobis_matrix() - K) / np.linalg.norm(K)
    flagged = fits["weighed"][0].raters_.flagged.to_numpy()
    return row | {
        "every guesser flagged": flagged[:guessers].all(),
        "another flagged": flagged[guessers:].any(),
        "time over pooled": seconds["weighed"] / seconds["pooled"],
    }


if __name__ == "__main__":
    cases = {"2 of 5": (5, 2), "0 of 5": (5, 0), "80 of 200": (200, 80), "0 of 200": (200, 0)}
    table = pd.DataFrame(
        {
            name: pd.DataFrame([trial(seed, *case) for seed in range(20)]).mean()
            for name, case in cases.items()
        }
    ).T
    print(table.assign(ratio=table.weighed / table.dropped).round(3).to_string())
