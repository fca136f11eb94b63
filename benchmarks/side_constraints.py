"""Limits on moves, kept means, and fairness inside a model of one's own.

python benchmarks/side_constraints.py DATA
"""

import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
from common import around_current_gaps, data_folder, marked_down, standard_groups, timed

import mmfair as mf


def outcome(problem, *args, **options):
    try:
        found = mf.solve(problem, *args, **options)
    except (mf.Infeasible, mf.SolveError) as error:
        return type(error).__name__
    return f"{found.status}, gap {found.gap:.1e}, {found.history['iteration'].iloc[-1]} rounds"


def nobody_lowered(data):
    people, fair = marked_down(data)
    problem = mf.Problem(people["marked"], [fair, mf.MoveLimit(down=0)])
    plain, _ = timed(lambda: problem.to_cvxpy().problem.solve(solver="CLARABEL"))
    seconds, ended = timed(lambda: outcome(problem))
    print(
        f"nobody lowered: {seconds:.2f} s ({ended}), {plain / seconds:.1f} times faster than "
        f"{plain:.1f} s"
    )


def credit(data):
    people = pd.read_csv(data / "credit_scores.csv.gz")
    ratings = pd.read_csv(data / "credit_ratings_simulated.csv")
    ratings[["left", "right"]] -= 1  # the ids count from 1
    sets = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0"]).bind(people)
    fair, means = (
        mf.Multifair(sets, mf.Distances.from_ratings(sets, ratings), 0.01),
        mf.KeepMeans(sets.groups),
    )
    cases = {"fairness alone": [], "kept means": [means]}
    for most in 0.07, 0.05, 0.03:
        cases[f"moves within {most}"] = [mf.MoveLimit(most, most)]
        cases[f"moves within {most}, kept means"] = [mf.MoveLimit(most, most), means]
    baseline = None
    for name, terms in cases.items():
        problem = mf.Problem(people["score"], [fair, *terms])
        seconds, ended = timed(lambda p=problem: outcome(p, tol=1e-2, time_limit=30))
        baseline = baseline or seconds
        print(
            f"credit, {name:30} {seconds:5.2f} s {seconds / baseline:5.1f} x  {ended}", flush=True
        )


def lasso(data):
    people = pd.read_csv(data / "credit_default.csv.gz").drop(columns="ID")[:10_000]
    labels = people.pop("default_payment_next_month").to_numpy()
    X = ((people - people.mean()) / people.std()).to_numpy()
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    logits = X @ w + b
    loss = cp.sum(cp.logistic(logits) - cp.multiply(labels, logits)) / len(X)
    mine = cp.Problem(cp.Minimize(loss + 0.002 * cp.norm1(w)))
    plain, _ = timed(lambda: mine.solve(solver="CLARABEL"))
    sets = mf.Subgroups(["SEX", "EDUCATION"]).bind(
        people.assign(EDUCATION=people["EDUCATION"].clip(1, 4))
    )
    fair = mf.Multifair(sets, mf.Distances.known(0.7 * sets.mean_gaps(logits.value)), 0)
    seconds, found = timed(lambda: mf.solve_cvxpy(mine, logits, [fair]))
    print(
        f"lasso, {len(sets)} sets: {seconds:.1f} s ({found.status}, {found.rounds} rounds), "
        f"{seconds / plain:.1f} times {plain:.1f} s"
    )


def million():
    rng = np.random.default_rng(0)
    scores, groups = standard_groups(10**6, rng)
    problem = around_current_gaps(scores, mf.Comparisons.from_groups(groups), rng)
    plain, found = timed(lambda: mf.solve(problem))
    tight = 0.9 * np.abs(found.scores - scores).max()
    kept = mf.KeepMeans({name: mask for name, mask in groups.items() if name.startswith("sex")})
    for name, means, most in (
        ("2 kept means", kept, tight),
        ("14 kept means, which these limits rule out", mf.KeepMeans(groups), 0.3),
    ):
        harder = mf.Problem(scores, [*problem.constraints, mf.MoveLimit(most, most), means])
        seconds, ended = timed(lambda p=harder: outcome(p))
        print(
            f"a million, moves within {most:.2f}, {name}: {seconds:.1f} s ({ended}), "
            f"{seconds / plain:.1f} times {plain:.1f} s"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = data_folder(__doc__)
    for run in nobody_lowered, credit, lasso:
        run(folder)
    million()
