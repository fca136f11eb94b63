"""Counterparts in long and wide tables, and how often fair scores fail on pairs a metric chose.

python benchmarks/counterparts.py
"""

import warnings

import numpy as np
import pandas as pd
from common import in_fresh_process, peak_megabytes, timed
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

import mmfair as mf
from mmfair.datasets import simulate_features, simulate_metric, simulate_triplets


def bind_and_audit(n, p):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    people = X.assign(sex=rng.integers(2, size=n), school=rng.integers(4, size=n))
    scores = 1 / (1 + np.exp(-X["x0"]))
    baseline, _ = timed(lambda: KDTree(X).query(X, 4, eps=1))
    binding, sets = timed(lambda: mf.Counterparts(["sex", "school"], list(X)).bind(people))

    def audited():
        distances = mf.Distances.from_metric(sets, np.eye(p), X, lipschitz=0.25)
        found = mf.audit(scores, [mf.Multifair(sets, distances, 0.01)])
        return found.verdict, found.blind_spots()

    auditing, (verdict, _) = timed(audited)
    print(
        f"n={n:,} p={p}: bind {binding:.1f} s, distances, audit ({verdict}) and blind spots "
        f"{auditing:.1f} s: {(binding + auditing) / baseline:.1f} times one neighbour search, "
        f"{peak_megabytes():,.0f} MB"
    )


WIDE = {
    "20,000 people, 50 numbers": lambda rng: rng.normal(size=(20_000, 50)),
    "30,000 people, 20 binary": lambda rng: rng.integers(2, size=(30_000, 20)),
    "10,000 people, 2 categories of 200": lambda rng: (
        "c" + rng.integers(200, size=(10_000, 2)).astype(str)
    ),
}


def bind_wide(name, algorithm):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(WIDE[name](rng)).add_prefix("x")
    people = X.assign(sex=rng.integers(2, size=len(X)))
    binding, _ = timed(lambda: mf.Counterparts(["sex"], list(X), algorithm=algorithm).bind(people))
    megabytes, points = peak_megabytes(), pd.get_dummies(X).to_numpy(float)
    baseline, _ = timed(
        lambda: NearestNeighbors(algorithm="brute").fit(points).kneighbors(points, 4)
    )
    print(
        f"{name}, {algorithm}: bind {binding:.1f} s, {binding / baseline:.1f} times scikit-learn's "
        f"brute-force search, {megabytes:,.0f} MB"
    )


def false_failures(p, true_rank, rank, trials=40):
    """Scores whose gaps equal the true mean distances fail if any upper bound is too low."""
    failures, naive, slack = 0, 0, []
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(simulate_features(1000, p, random_state=rng)).add_prefix("x")
        K = simulate_metric(p, true_rank, random_state=rng)
        metric = mf.TripletMetric(rank).fit(X, simulate_triplets(K, X, 500, random_state=rng))
        people = X.assign(group=rng.integers(2, size=1000))
        sets = mf.Counterparts(["group"], metric=metric).bind(people) + mf.Neighbours(metric).bind(
            X
        )
        found, truth = (mf.Distances.from_metric(sets, m, X) for m in (metric, K))
        failures += (found.upper < truth.estimate).any()
        naive += (found.estimate < truth.estimate).any()
        slack.append(found.upper[0] / truth.estimate[0])
    print(
        f"p={p}, true rank {true_rank}, rank={rank}: {failures} of {trials} fail ({naive} against "
        f"the estimate), and upper is {np.median(slack):.1f} times the truth"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for shape in (10**6, 4), (10**5, 10):
        in_fresh_process(bind_and_audit, *shape)
    for name in WIDE:
        for algorithm in "auto", "brute":
            in_fresh_process(bind_wide, name, algorithm)
    for setting in (6, 2, 2), (10, 3, "auto"), (4, 4, "auto"):
        false_failures(*setting)
