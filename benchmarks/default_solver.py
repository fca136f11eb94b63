"""solver="auto" on rough scores with counterparts, and on group products that are slow to prove.

python benchmarks/default_solver.py DATA

It uses only names that every release since counterparts has, so it can time any of them.
"""

import warnings

import numpy as np
import pandas as pd
from common import SIMILAR_ON, data_folder, marked_down, timed

import mmfair as mf

FAIR = ["AGEP", "SCHL", "MAR", "RELP", "COW", "WKHP", "JWMNP", "DIS", "MIL"]
STALL = 30  # seconds


def workers(data):
    """Scores with 0.1 taken from every woman, and limits at half the blind gaps plus 0.005."""
    people = pd.read_csv(data / "workers_scored.csv.gz")
    sets = mf.Counterparts(["SEX", "RACE"], FAIR).bind(people)
    distances = mf.Distances.known(sets.mean_gaps(people["blind"]) / 2)
    scores = people["blind"] - 0.1 * (people["SEX"] == "female")
    return scores.to_numpy(), mf.Multifair(sets, distances, 0.005)


def matched_products(data):
    people = pd.read_csv(data / "credit_scores.csv.gz", index_col="ID")
    ratings = pd.read_csv(data / "credit_ratings_simulated.csv")
    for side in "left", "right":
        ratings[side] = people.index.get_indexer(ratings[side])
    sets = mf.Subgroups(["SEX", "EDUCATION"], matched_on=SIMILAR_ON[:2]).bind(people)
    fair = mf.Multifair(sets, mf.Distances.from_ratings(sets, ratings), 0.02)
    return mf.Problem(people["score"], [fair], "absolute")


def cases(data):
    """Each case's name, problem and tolerance."""
    scores, fair = workers(data)
    kept = mf.KeepMeans({"everyone": np.ones(len(scores), dtype=bool)})
    losses = {"squared": "squared", "Huber": mf.Huber(0.05), "log": "log"}
    for name, loss in losses.items():
        for tol in 1e-3, 1e-6:
            yield f"workers, {name}", mf.Problem(scores, [fair], loss), tol
    yield "workers, absolute", mf.Problem(scores, [fair], "absolute"), 1e-3
    for loss, tol in ("squared", 1e-3), ("squared", 1e-6), ("absolute", 1e-3):
        yield f"workers, {loss}, a kept mean", mf.Problem(scores, [fair, kept], loss), tol

    people, fair = marked_down(data)
    half = mf.Multifair(fair.sets, mf.Distances.known(fair.distances.estimate / 2), fair.tau)
    yield "marked down, half the distances", mf.Problem(people["marked"], [half], "absolute"), 1e-3
    yield "matched group products", matched_products(data), 1e-3


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # the status is printed
    times = []
    for name, problem, tol in cases(data_folder(__doc__)):
        seconds, found = timed(lambda p=problem, t=tol: mf.solve(p, tol=t, time_limit=STALL))
        times.append(seconds if found.status == "optimal" else STALL)
        print(
            f"{name:32} tol {tol:.0e} {seconds:6.2f} s  {found.solver}, {found.status}, "
            f"gap {found.gap:.1e}",
            flush=True,
        )
    print(f"geometric mean, with a stall as {STALL} s: {np.exp(np.mean(np.log(times))):.2f} s")
