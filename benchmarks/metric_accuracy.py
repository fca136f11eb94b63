"""The error of K against the Cramér–Rao bound, on simulated answers.

python benchmarks/metric_accuracy.py
"""

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import expit

from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets


def cramer_rao(K, X, m, rng, draws=20_000):
    """The least root-mean-square Frobenius error of an unbiased estimate of K with its rank."""
    directions = [np.outer(e, u) + np.outer(u, e) for e in np.eye(len(K)) for u in orth(K).T]
    tangent = orth(np.reshape(directions, (len(directions), -1)).T)
    anchor, closer, farther = X[simulate_triplets(K, X, draws, random_state=rng).T]
    far, near = anchor - farther, anchor - closer
    M = (far[:, :, None] * far[:, None] - near[:, :, None] * near[:, None]).reshape(draws, -1)
    chance, slope = expit(M @ K.ravel()), M @ tangent
    information = m / draws * slope.T @ ((chance * (1 - chance))[:, None] * slope)
    return np.sqrt(np.trace(np.linalg.inv(information)))


def accuracy(m, trials, rank=3):
    """Means over fresh people, metrics and answers, relative to the size of K."""
    rows = []
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        X, K = (
            simulate_features(200, 20, random_state=rng),
            simulate_metric(20, 3, random_state=rng),
        )
        metric = TripletMetric(rank).fit(X, simulate_triplets(K, X, m, random_state=rng))
        error = np.linalg.norm(metric.get_mahalanobis_matrix() - K)
        rows.append(np.array([error, cramer_rao(K, X, m, rng)]) / np.linalg.norm(K))
    error, bound = np.mean(rows, axis=0)
    return {"answers": m, "rank": rank, "error": error, "bound": bound, "ratio": error / bound}


if __name__ == "__main__":
    rows = [accuracy(m, 20, rank) for rank in (3, "auto") for m in (2_000, 20_000, 200_000)]
    print(pd.DataFrame(rows).round(3).to_string(index=False))
