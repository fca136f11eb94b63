"""Simulated applicants and a simulated panel."""

import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.datasets import simulate_ratings

RULE = mf.Subgroups(["sex", "age"], matched_on=["history"], bins=2)
METRIC = mf.Metric([[1.0]], ["debt"], lipschitz=0.1)


def applicants(n, seed=0):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "age": rng.integers(18, 80, n),
            "history": rng.integers(2, size=n),
            "debt": rng.normal(size=n),
        },
        index=[f"p{seed}-{k}" for k in range(n)],
    )
    z = people["debt"] + (people["sex"] == "m") + people["history"] + rng.normal(0, 0.5, n) - 1
    return people.assign(score=1 / (1 + np.exp(-z)))


def ratings_of(people, count=3000):
    debt = people["debt"].to_numpy()
    table = simulate_ratings(
        lambda i, j: 0.1 * abs(debt[i] - debt[j]), count, n=len(people), random_state=0
    )
    return table.assign(left=people.index[table["left"]], right=people.index[table["right"]])
