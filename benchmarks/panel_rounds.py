"""A simulated panel in rounds: ratings to a verdict, coverage over all looks, and careless raters.

python benchmarks/panel_rounds.py DATA
"""

import warnings

import numpy as np
import pandas as pd
from common import SIMILAR_ON, data_folder, marked_down

import mmfair as mf


def simulated_panel(people):
    points = (people[SIMILAR_ON] / people[SIMILAR_ON].std()).to_numpy()

    def rate(sheet, rng):
        apart = np.linalg.norm(points[sheet["left"]] - points[sheet["right"]], axis=1)
        return sheet.assign(distance=np.minimum(0.1 * apart * rng.gamma(16, 1 / 16, len(sheet)), 1))

    return rate


def ratings_to_a_failure(sets, scores, rate, seed, aim):
    rng, sheets = np.random.default_rng(seed), []
    while True:
        so_far = pd.concat(sheets) if sheets else None
        sheets.append(rate(mf.plan_ratings(sets, 50, rng, ratings=so_far, **aim), rng))
        known = mf.Distances.from_ratings(sets, pd.concat(sheets))
        if mf.audit(scores, [mf.Multifair(sets, known, 0.01)]).verdict == "fail":
            return 50 * len(sheets)


def coverage(trials=200, rounds=12, confidence=0.8):
    """Rare large distances, a tiny group, and scores at the limit, which draw the aim."""
    rng = np.random.default_rng(0)
    x = np.where(rng.random(60) < 0.05, 0.9, 0.2 * rng.random(60))
    sets = mf.Comparisons.from_groups({"a": np.arange(60) < 30, "tiny": np.arange(60) >= 57})
    truth, missed = sets.mean_gaps(x), np.zeros(2)
    for _ in range(trials):
        so_far, wrong = None, np.zeros(2, dtype=bool)
        for _ in range(rounds):
            sheet = mf.plan_ratings(
                sets, 20, rng, ratings=so_far, scores=x, tau=0, confidence=confidence
            )
            sheet["distance"] = 1.0 * (rng.random(20) < abs(x[sheet["left"]] - x[sheet["right"]]))
            known = mf.Distances.from_ratings(
                sets, so_far := pd.concat([so_far, sheet]), 1, confidence
            )
            wrong |= (known.lower > truth).any(), (known.upper < truth).any()
        missed += wrong
    print(
        f"at {confidence:.0%}, over {rounds} looks: lower ever misses in {missed[0] / trials:.1%}, "
        f"upper in {missed[1] / trials:.1%}"
    )


def careless(sets, scores, rate, size, trials=30):
    passes = silent = flagged = false = 0
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        sheet = rate(mf.plan_ratings(sets, size, rng, raters=["a", "b", "c", "random"]), rng)
        false += mf.Distances.from_ratings(sets, sheet).raters["flagged"].any()
        sheet["distance"] = sheet["distance"].mask(
            sheet["rater"] == "random", rng.random(len(sheet))
        )
        known = mf.Distances.from_ratings(sets, sheet)
        found = mf.audit(scores, [mf.Multifair(sets, known, 0.01)])
        flagged += known.raters.loc["random", "flagged"]
        passes += found.passed
        silent += found.passed and not found.without_raters()["rests_on"].get("random")
    print(
        f"{size:,} questions, {trials} trials: the random rater is flagged in {flagged}, and makes "
        f"{passes} pass, {silent} of them silently. A careful panel draws a flag in {false}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    people, fair = marked_down(data_folder(__doc__))
    rate, women = simulated_panel(people), (people["SEX"] == "female").to_numpy()
    for markdown in 0.05, 0.1:
        scores = people["blind"].to_numpy() - markdown * women
        aimed, equal = (
            np.median(
                [ratings_to_a_failure(fair.sets, scores, rate, seed, aim) for seed in range(9)]
            )
            for aim in ({"scores": scores, "tau": 0.01}, {})
        )
        print(
            f"markdown {markdown}: {aimed:.0f} aimed ratings, {aimed / equal:.0%} of {equal:.0f} "
            "in equal shares",
            flush=True,
        )
    for size in 200, 2_000, 10_000:
        careless(fair.sets, people["marked"].to_numpy(), rate, size, trials=10)
    coverage()
