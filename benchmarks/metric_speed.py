"""CPU time and memory of a fit, against scikit-learn's logistic regression on lifted features.

python benchmarks/metric_speed.py
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets


def lifted_logistic(X, triplets):
    """The margin is linear in K's upper triangle, so K is a logistic regression's coefficients."""
    anchor, closer, farther = X[triplets.T]
    far, near = anchor - farther, anchor - closer
    a, b = np.triu_indices(X.shape[1])
    lifted = far.take(a, 1) * far.take(b, 1) - near.take(a, 1) * near.take(b, 1)
    lifted[::2] *= -1  # a classifier needs both labels
    model = LogisticRegression(fit_intercept=False, max_iter=1000)
    K = np.zeros((X.shape[1], X.shape[1]))
    K[a, b] = model.fit(lifted, np.arange(len(lifted)) % 2).coef_[0]
    return (K + K.T) / 2


def triplet_metric(X, triplets, rank, **options):
    return TripletMetric(rank, **options).fit(X, triplets).get_mahalanobis_matrix()


def measure(label, fit, n, p, m):
    X, K = simulate_features(n, p, random_state=0), simulate_metric(p, 3, random_state=1)
    triplets = simulate_triplets(K, X, m, random_state=2)
    times = []
    for _ in range(3):
        start = time.process_time()
        error = np.linalg.norm(fit(X, triplets) - K) / np.linalg.norm(K)
        times.append(time.process_time() - start)
    tracemalloc.start()
    fit(X, triplets)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(
        f"{label:16} n={n:<5,} p={p:<4} m={m:<10,} {min(times):6.2f} s {megabytes:6.0f} MB"
        f"  error {error:.3f}"
    )
    return min(times)


def with_a_category(levels, m):
    """As learn-metric does it: the fit, and the refits that measure its error."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(m, 2)), columns=["a", "b"])
    job = rng.integers(levels, size=m)
    hidden = np.c_[X, rng.normal(size=(levels, 2))[job]]
    triplets = simulate_triplets(np.eye(4), hidden, m, random_state=rng)
    start = time.process_time()
    metric = TripletMetric().fit(X.assign(job=pd.Categorical(job)), triplets)
    fitted = time.process_time()
    metric.refits()
    print(
        f"A category of {levels} values, {m:,} answers: the fit takes {fitted - start:.1f} s, and "
        f"its refits {time.process_time() - fitted:.1f} s"
    )


if __name__ == "__main__":
    fixed, auto = partial(triplet_metric, rank=3), partial(triplet_metric, rank="auto")
    baseline = measure("lifted logistic", lifted_logistic, 200, 20, 200_000)
    small, medium, large = (measure("rank=3", fixed, 200, 20, 2 * 10**e) for e in (4, 5, 6))
    plain = measure("rank=3, lapse=0", partial(fixed, lapse=0), 200, 20, 200_000)
    chosen = measure('rank="auto"', auto, 200, 20, 200_000)
    measure("rank=3", fixed, 2_000, 200, 200_000)
    measure('rank="auto"', auto, 2_000, 200, 200_000)
    print(f'Speed-up: {baseline / medium:.1f} with rank=3, {baseline / chosen:.1f} with "auto"')
    print(f"Testing for lapses makes a fit {medium / plain:.2f} times as long")
    with_a_category(200, 5_000)
    print(f"Ten times the answers cost {medium / small:.1f}, then {large / medium:.1f} times more")
