"""Repairing a million new people, training on all of acs_mobility, and planning a sheet.

python benchmarks/deployment.py DATA
"""

import warnings

import numpy as np
import pandas as pd
from common import SIMILAR_ON, data_folder, standard_problem, timed
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mmfair as mf


def report(name, seconds, baseline, of):
    print(f"{name:52} {seconds:6.2f} s, {seconds / baseline:6.1f} times {of}", flush=True)


def new_people(data):
    people = pd.read_csv(data / "credit_scores.csv.gz", index_col="ID")
    simulated = mf.Ratings(pd.read_csv(data / "credit_ratings_simulated.csv"), people)
    rule = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0"])
    repair = mf.MultifairRepair(rule, simulated, tau=0.01).fit(people)
    million = people.sample(10**6, replace=True, random_state=0)
    sort, _ = timed(lambda: np.argsort(million["score"].to_numpy()), 3)
    report("predict, 1,000,000 rows", timed(lambda: repair.predict(million), 3)[0], sort, "a sort")

    people = pd.read_csv(data / "credit_marked_down.csv.gz", index_col="ID")
    metric = mf.Metric(np.diag(1 / people[SIMILAR_ON].var()), SIMILAR_ON)
    rule = mf.Counterparts(["SEX", "EDUCATION"], SIMILAR_ON)
    lift = mf.MultifairRepair(rule, metric, 0.01, "marked", max_down=0).fit(people[::2])
    million = people[1::2].sample(10**6, replace=True, random_state=0)
    seconds, scores = timed(lambda: lift.predict(million), 3)
    left = (million["blind"] - scores)[million["SEX"] == "female"].mean()
    report(f"the same by averages, leaving a markdown of {left:.3f}", seconds, sort, "a sort")


def classifier(data):
    X = pd.read_csv(data / "acs_mobility.csv.gz")
    y, columns = X.pop("same_address"), ["AGEP", "SCHL"]
    plain, _ = timed(lambda: make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y))
    similarity = mf.Metric(np.diag(1 / X[columns].var()), columns, lipschitz=0.02)
    for loss in "squared", "hinge":
        model = mf.MultifairClassifier(mf.Subgroups(["SEX", "RAC1P"]), similarity, 0.01, loss=loss)
        seconds, _ = timed(lambda m=model: m.fit(X, y))
        name = f"classifier, {loss}, {len(X):,} rows, {model.solution_.status}"
        report(name, seconds, plain, "a logistic regression")


def stochastic_steps():
    """Solves of two lengths share their set-up, so the difference is the steps and one review."""
    first = None
    for n in 1_000, 10_000, 100_000:
        free = standard_problem(n)
        X = free.targets[:, None] + np.random.default_rng(0).normal(0, 0.1, (n, 5))
        fair = [mf.Multifair(c.sets, c.distances, 0.01) for c in free.constraints]
        problem = mf.Problem(free.targets, fair, hypothesis=mf.Linear(X))
        history = mf.solve(
            problem, "switching", 1e-9, variant="stochastic", max_iter=16_384
        ).history
        seconds = history.groupby("iteration")["seconds"].min()
        step = (seconds[16_384] - seconds[8_192]) / 8_192
        first = first or step
        report(f"1,000 stochastic steps, n={n:,}", 1000 * step, 1000 * first, "those at n=1,000")


def planning():
    problem = standard_problem(10**6)
    sort, _ = timed(lambda: np.argsort(problem.targets), 3)
    seconds, _ = timed(lambda: mf.plan_ratings(problem.constraints[0].sets, 5000, 0))
    report("plan_ratings, 5,000 questions, 1,000,000 people", seconds, sort, "a sort")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mf.FewRatingsWarning)  # one small set has none
    warnings.simplefilter("ignore", mf.NotOptimalWarning)  # the stochastic runs are cut short
    folder = data_folder(__doc__)
    new_people(folder)
    classifier(folder)
    stochastic_steps()
    planning()
