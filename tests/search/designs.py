"""Simulated panels of each design, and a brute-force judge of what a search finds with them."""

import warnings

import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.datasets import simulate_ratings

DESIGNS = ["uniform", "planned", "aimed", "counterparts", "counterparts, no probabilities"]
SCORES = ["at the limit", "marked down", "a small rough group"]


def case(scores_are, design, seed, n=300, budget=1200):
    """Scores, people, ratings, the sets planned for, τ and the table of true distances."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"sex": rng.choice(["f", "m"], n), "debt": rng.random(n)})
    people["isles"] = np.arange(n) < n // 15
    debt, tau = people["debt"].to_numpy(), 0.0
    true = 0.5 * np.abs(debt[:, None] - debt)
    scores = 0.25 + 0.5 * debt  # every set's gap equals its distance, so any finding is false
    if scores_are == "marked down":  # counterparts fail, and most products pass
        scores, tau = 0.3 + 0.25 * debt - 0.05 * (people["sex"] == "f").to_numpy(), 0.01
    if scores_are == "a small rough group":  # the pairs that a plan favours fail, and others pass
        scores = np.where(people["isles"], rng.random(n), 0.3 + 0.4 * debt)

    noise = 0.8 if scores_are == "at the limit" else 0.1  # noise is what causes a false alarm

    def rate(sheet, **more):
        return simulate_ratings(
            lambda i, j: true[i, j], sheet, noise=noise, random_state=rng, **more
        )

    groups = ["sex", "isles"]
    alike = design.startswith("counterparts")
    sets = (mf.Counterparts(groups, ["debt"]) if alike else mf.Subgroups(groups)).bind(people)
    if design == "uniform":
        ratings = rate(budget, n=n)
    elif design == "aimed":
        ratings = rate(mf.plan_ratings(sets, budget // 3, rng))
        for _ in range(2):
            sheet = mf.plan_ratings(sets, budget // 3, rng, ratings=ratings, scores=scores, tau=tau)
            ratings = pd.concat([ratings, rate(sheet)])
    else:
        ratings = rate(mf.plan_ratings(sets, budget, rng))
    if design.endswith("no probabilities"):
        ratings = ratings[["left", "right", "distance"]]
    return scores, people, mf.Ratings(ratings, people), sets, tau, true


def true_excesses(findings, scores, true, tau):
    """Of each set found, from every one of its pairs."""
    excess, found = (np.abs(scores[:, None] - scores) - true - tau), []
    for one in findings.by_name.values():
        left, right, weights = one.family.pairs()
        found.append(np.average(excess[left, right], weights=weights.toarray()[0]))
    return np.array(found)


def trial(scores_are, design, seed, *, give_sets, confidence):
    """Whether a search found anything, and whether it named a fair set."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scores, people, ratings, sets, tau, true = case(scores_are, design, seed)
    options = {"sets": sets if give_sets else None, "confidence": confidence, "random_state": seed}
    findings = mf.search_audit(scores, people, ratings, tau, **options)
    return findings.found, bool((true_excesses(findings, scores, true, tau) < 1e-12).any())
