"""Ordinary cases that are much harder than the standard instance.

python benchmarks/slow_cases.py DATA

It uses only names that every release has, so it can time any of them.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import around_current_gaps, data_folder, standard_groups, standard_problem, timed

import mmfair as mf

LIMIT = 60  # seconds


def credit(data, groups, loss="squared", **rule):
    people = pd.read_csv(data / "credit_scores.csv.gz", index_col="ID")
    ratings = pd.read_csv(data / "credit_ratings_simulated.csv")
    for side in "left", "right":
        ratings[side] = people.index.get_indexer(ratings[side])
    sets = mf.Subgroups(groups, **rule).bind(people)
    fair = mf.Multifair(sets, mf.Distances.from_ratings(sets, ratings), 0.02)
    return partial(mf.solve, mf.Problem(people["score"], [fair], loss), time_limit=LIMIT)


def million(strata=False):
    n, rng = 1_000_000, np.random.default_rng(0)
    scores, groups = standard_groups(n, rng)
    if not strata:
        groups = {str(g): rng.random(n) < 0.5 for g in range(14)}
    sets = mf.Comparisons.from_groups(groups, rng.integers(7**5, size=n) if strata else None)
    return partial(mf.solve, around_current_gaps(scores, sets, rng), time_limit=LIMIT)


def linear(n, p, loss):
    rng = np.random.default_rng(0)
    scores, groups = standard_groups(n, rng)
    X = rng.normal(size=(n, p)) + np.outer(scores - 0.5, rng.normal(size=p)) * 3
    y = scores.round() if loss == "hinge" else scores
    (fair,) = around_current_gaps(scores, mf.Comparisons.from_groups(groups), rng).constraints
    fair = mf.Multifair(fair.sets, mf.Distances.known(0.9 * fair.limits), 0)
    problem = mf.Problem(y, [fair], loss, hypothesis=mf.Linear(X))
    return partial(mf.solve, problem, tol=1e-2, time_limit=LIMIT)


def many_ratings():
    n, rng = 20_000, np.random.default_rng(0)
    sets = mf.Comparisons.from_groups({str(g): rng.random(n) < 0.1 for g in range(100)})
    x = rng.random(n)
    ratings = mf.datasets.simulate_ratings(
        lambda i, j: abs(x[i] - x[j]), 100_000, n=n, noise=0.2, random_state=0
    )
    return partial(mf.Distances.from_ratings, sets, ratings)


def cases(data):
    five = ["SEX", "EDUCATION", "AGE", "LIMIT_BAL", "PAY_0"]
    history = ["PAY_0", "PAY_2", "PAY_3"]
    return {
        "credit, five columns": partial(credit, data, five),
        "credit, four columns at depth 2": partial(credit, data, five[:4], depth=2),
        "credit, absolute loss, matched": partial(
            credit, data, five[:3], "absolute", matched_on=history
        ),
        "a million in 16,807 strata": partial(million, strata=True),
        "a million in 14 independent groups": million,
        "Linear, a million by 20": partial(linear, 1_000_000, 20, "squared"),
        "Linear, hinge, 100,000 by 100": partial(linear, 100_000, 100, "hinge"),
        "100,000 ratings of 5,050 sets": many_ratings,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # the status is printed
    baseline, _ = timed(partial(mf.solve, standard_problem(1_000_000)))
    print(f"the baseline, a million people in the standard instance: {baseline:.2f} s")
    for name, make in cases(data_folder(__doc__)).items():
        seconds, found = timed(make())
        ended = getattr(found, "status", "")
        print(f"{name:36} {seconds:6.2f} s {seconds / baseline:5.1f} x  {ended}", flush=True)
