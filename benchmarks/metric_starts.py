"""The starts side by side, on simulated answers: how good each is, and where it leads.

python benchmarks/metric_starts.py
"""

import time
import warnings

import numpy as np
import pandas as pd

from mmfair.metric import TripletMetric, simulate_features, simulate_metric, simulate_triplets


def trial(m, seed):
    rng = np.random.default_rng(seed)
    X, K = simulate_features(200, 20, random_state=rng), simulate_metric(20, 3, random_state=rng)
    triplets = simulate_triplets(K, X, m, random_state=rng)
    for init in "psd", "psd-logistic", "spectral", "random":
        began = time.process_time()
        metric = TripletMetric(3, init=init, random_state=rng).fit(X, triplets)
        seconds = time.process_time() - began
        first, last = (
            np.linalg.norm(A.T @ A - K) / np.linalg.norm(K) for A in metric.path_[[0, -1]]
        )
        yield m, seed, init, first, last, metric.n_iter_, seconds, metric.history_.loss.iloc[-1]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", 'init="spectral" needs')  # too few answers is a case to show
    columns = ["answers", "seed", "init", "start", "refined", "iterations", "seconds", "loss"]
    rows = [row for m in (2_000, 300_000) for seed in range(3) for row in trial(m, seed)]
    table = pd.DataFrame(rows, columns=columns)
    least = table.groupby(["answers", "seed"]).loss.transform("min")
    table["reached the least loss"] = table.pop("loss") < least + 1e-7
    print(table.drop(columns="seed").groupby(["answers", "init"]).mean().round(3).to_string())
