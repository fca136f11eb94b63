"""The standard instance, and ways to measure."""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import mmfair as mf


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of real data sets")
    return parser.parse_args().data


def standard_groups(n, rng):
    """Scores, and 14 overlapping groups from four columns that shift them."""
    z, groups = rng.normal(size=n), {}
    for name, levels in {"sex": 2, "age": 4, "school": 4, "region": 4}.items():
        column = rng.integers(levels, size=n, dtype=np.int8)
        z += rng.normal(0, 0.4, levels)[column]
        groups |= {f"{name}={level}": column == level for level in range(levels)}
    return 1 / (1 + np.exp(-z)), groups


def around_current_gaps(scores, sets, rng, loss="squared"):
    limits = sets.mean_gaps(scores) * rng.uniform(0.6, 1.3, len(sets))
    return with_limits(scores, sets, limits, loss)


def with_limits(scores, sets, limits, loss="squared"):
    distances = mf.Distances.known(np.broadcast_to(limits, len(sets)))
    return mf.Problem(scores, [mf.Multifair(sets, distances, tau=0)], loss)


def standard_problem(n, seed=0, loss="squared"):
    """105 sets, with limits between 0.6 and 1.3 times the current gaps."""
    rng = np.random.default_rng(seed)
    scores, groups = standard_groups(n, rng)
    return around_current_gaps(scores, mf.Comparisons.from_groups(groups), rng, loss)


SIMILAR_ON = ["PAY_0", "PAY_2", "PAY_3", "LOG_LIMIT"]
COUNTERPARTS = mf.Counterparts(["SEX", "EDUCATION"], SIMILAR_ON)


def marked_down(data, rule=COUNTERPARTS):
    """The credit clients with a planted markdown, and the rule's sets at the exact distances."""
    people = pd.read_csv(data / "credit_marked_down.csv.gz", index_col="ID")
    sets, X = rule.bind(people), people[SIMILAR_ON]
    return people, mf.Multifair(sets, mf.Distances.from_metric(sets, np.diag(1 / X.var()), X), 0.01)


def timed(function, repeats=1):
    """The least of some wall-clock times, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def peak_megabytes():
    """Of this whole process so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def in_fresh_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
