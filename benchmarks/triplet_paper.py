"""The experiments of Olson, Zhang, Deng and Sur (arXiv:2605.23145), on simulated answers.

    python benchmarks/triplet_paper.py DATA_FOLDER --out FOLDER

Prints Table 1, and writes it with the convergence curves. Needs the "experiments" extra.
docs/experiments.md describes the data files and the settings.
"""

import argparse
import math
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from inFairness.auditor import SenSRAuditor
from inFairness.distances import SquaredEuclideanDistance
from inFairness.fairalgo import SenSeI
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from mmfair.metric import (
    TripletMetric,
    empirical_lipschitz,
    simulate_features,
    simulate_metric,
    simulate_triplets,
    to_infairness,
)

N, P, RANK = 300, 10, 3  # N people to learn from, and N more to audit on
ANSWERS = round(0.05 * N * math.comb(N - 1, 2))
STEP_SIZE, ITERATIONS = 0.1, 500
EPOCHS, LEARNING_RATE = 200, 0.01
SENSEI = {"rho": 5.0, "eps": 0.1, "auditor_nsteps": 100, "auditor_lr": 0.01}
ATTACK_STEPS, ATTACK_STEP_SIZE, ATTACK_PENALTY = 100, 0.01, 10.0

ACS_CATEGORIES = ["MAR", "ESP", "MIG", "CIT", "MIL", "ANC", "RAC1P", "RELP", "COW", "ESR"]
REAL = {  # file, label, columns that are no features
    "ACS Employment": ("acs_employment_al2017.csv", "employed", []),
    "ACS Mobility": ("acs_mobility.csv.gz", "same_address", []),
    "Credit Default": ("credit_default.csv.gz", "default_payment_next_month", ["ID"]),
    "CDC Diabetes": ("cdc_diabetes.csv.gz", "Diabetes_binary", []),
    "Communities and Crime": (
        "communities_crime.csv.gz",
        "ViolentCrimesPerPop",
        ["state", "county", "community", "communityname", "fold"],
    ),
}


def synthetic(rng, **family):
    X = simulate_features(2 * N, P, random_state=rng, **family)
    chance = expit((X - X.mean(axis=0)) @ rng.standard_normal(P))
    return X, rng.random(2 * N) < chance


def real(rng, path, label, dropped):
    table = pd.read_csv(path).drop(columns=dropped)
    y = table.pop(label)
    if y.nunique() > 2:
        y = y > y.median()
    categories = [c for c in [*ACS_CATEGORIES, "MARRIAGE"] if c in table]
    table = pd.get_dummies(table, columns=categories, dtype=float)
    table = table.loc[:, table.isna().mean() < 0.5]
    X = PCA(P, whiten=True, svd_solver="full").fit_transform(scale(table.fillna(table.median())))
    rows = rng.choice(len(X), 2 * N, replace=False)
    return X[rows], y.to_numpy(bool)[rows]


def settings(folder):
    for low, high in (0.8, 1.2), (0.5, 1.5), (0.1, 1.9):
        yield f"Gaussian {low}, {high}", partial(synthetic, family="gaussian", levels=(low, high))
    for low, high in (0.4, 0.6), (0.2, 0.5), (0.1, 0.3):
        yield f"Bernoulli {low}, {high}", partial(synthetic, family="bernoulli", levels=(low, high))
    for correlation in 0.2, 0.5, 0.8:
        yield f"AR {correlation}", partial(synthetic, family="ar", correlation=correlation)
    for name, (file, label, dropped) in REAL.items():
        yield name, partial(real, path=folder / file, label=label, dropped=dropped)


def learn_metric(K, X, rng):
    """Algorithm 1: the spectral start, then at most ITERATIONS plain gradient steps."""
    metric = TripletMetric(
        RANK,
        init="spectral",
        refine="gradient",
        penalty=0,
        step_size=STEP_SIZE,
        max_iter=ITERATIONS,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        warnings.filterwarnings("ignore", ".*Raise max_iter", ConvergenceWarning)
        metric.fit(X, simulate_triplets(K, X, ANSWERS, random_state=rng))
    return metric, [np.linalg.norm(A.T @ A - K) / np.linalg.norm(K) for A in metric.path_]


def train(X, y, metric):
    """Three hidden layers of 20 sigmoid units, by SenSeI or, with no metric, unconstrained."""
    torch.manual_seed(0)
    hidden = [[torch.nn.Linear(width, 20), torch.nn.Sigmoid()] for width in (P, 20, 20)]
    network = torch.nn.Sequential(*hidden[0], *hidden[1], *hidden[2], torch.nn.Linear(20, 2))
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    if metric is not None:
        between_outputs = SquaredEuclideanDistance()
        between_outputs.fit(num_dims=2)
        sensei = SenSeI(network, to_infairness(metric), between_outputs, cross_entropy, **SENSEI)
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        loss = cross_entropy(network(X), y) if metric is None else sensei(X, y).loss
        loss.backward()
        optimiser.step()
    return network


def loss_ratio(network, X, y, metric):
    """The mean loss ratio of Maity et al. inFairness's own audit would drop non-finite ratios."""
    torch.manual_seed(0)  # so that two audits differ in their metric alone
    # The auditor averages over people, which divides each person's step by their number.
    step = ATTACK_STEP_SIZE * len(X)
    auditor = SenSRAuditor(cross_entropy, to_infairness(metric), ATTACK_STEPS, step)
    penalty = torch.tensor(ATTACK_PENALTY)
    worst = auditor.generate_worst_case_examples(network, X, y, penalty, torch.optim.SGD)
    ratios = auditor.compute_loss_ratio(X, worst, y, network, cross_entropy)
    if not (np.isfinite(ratios).all() and worst.isfinite().all()):
        raise FloatingPointError("The audit gave a non-finite example or loss ratio.")
    return ratios.mean()


def experiment(draw, rng):
    X, y = draw(rng)
    K, unrelated = (simulate_metric(P, RANK, random_state=rng) for _ in range(2))
    metric, errors = learn_metric(K, X[:N], rng)
    inputs, labels = torch.tensor(X), torch.tensor(y).long()
    rows = {}
    for model, fair_under in ("SenSeI", metric), ("unconstrained", None):
        network = train(inputs[:N], labels[:N], fair_under)
        scores = network(inputs[N:]).softmax(dim=1)[:, 1].detach().numpy()
        # Equal rows can differ by rounding in a matrix product, and their distance is exactly 0.
        distinct = np.unique(X[N:], axis=0, return_index=True)[1]
        L_learned, L_true = (
            empirical_lipschitz(scores[distinct], d, X[N:][distinct]).constant for d in (metric, K)
        )
        learned, true, other = (
            loss_ratio(network, inputs[N:], labels[N:], d) for d in (metric, K, unrelated)
        )
        rows[model] = {
            "error of K": errors[-1],
            "L learned": L_learned,
            "L true": L_true,
            "L difference %": 100 * abs(L_learned / L_true - 1),
            "ratio learned": learned,
            "ratio true": true,
            "ratio difference %": 100 * abs(learned / true - 1),
            "ratio unrelated": other,
            "AUC": roc_auc_score(y[N:], scores),
        }
    return pd.DataFrame(rows).T, errors


def plot_convergence(curves, path):
    figure, axes = plt.subplots(1, 4, figsize=(12, 3.2), sharey=True, layout="constrained")
    for position, (name, errors) in enumerate(curves.items()):
        ax = axes[min(position // 3, 3)]
        ax.semilogy(errors, label=name)
        ax.set_xlabel("gradient steps")
        ax.legend(frameon=False, fontsize="small")
    axes[0].set_ylabel("relative Frobenius error of K")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds the five real data sets")
    parser.add_argument("--out", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    if missing := [file for file, *_ in REAL.values() if not (arguments.data / file).exists()]:
        parser.error(f"{arguments.data} lacks {', '.join(missing)}.")
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)

    tables, curves = {}, {}
    for seed, (name, draw) in enumerate(tqdm(list(settings(arguments.data)), disable=None)):
        tables[name], curves[name] = experiment(draw, np.random.default_rng(seed))
    table = pd.concat(tables, names=["data", "model"])
    table.to_csv(arguments.out / "table1.csv")
    plot_convergence(curves, arguments.out / "convergence.png")
    for model, rows in table.groupby("model"):
        close = (rows["ratio difference %"] < 1).sum()
        print(f"\n{model}: the ratios differ by under 1% on {close} of {len(rows)} data sets")
        print(rows.droplevel("model").round(4).to_string())


if __name__ == "__main__":
    main()
