"""Repairs by curves: what they give back to new people, what they cost, and how long they take.

python benchmarks/curves.py DATA
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import data_folder, in_fresh_process, marked_down, timed
from markdowns import LIMIT, RULE, planted

import mmfair as mf
from mmfair.cli.examples import applicants, counterpart_ratings

NOBODY_LOWERED = [mf.MoveLimit(down=0)]


def marked(people):
    women = people["SEX"] == "female"
    cases = {name: planted(people)[name] for name in ("blind", "minus 0.1", "at the threshold")}
    return cases | {"scaled": people["blind"].mask(women, 0.8 * people["blind"])}


def given_back(fitted, new):
    """Against the blind score, on new people. The rival adds the measured markdown to women."""
    rows, women = {}, new["SEX"] == "female"
    for name, scores in marked(fitted).items():
        study, y = mf.Study(fitted, RULE, score=scores, markdown_limit=LIMIT), marked(new)[name]
        markdown = study.audit().before.markdowns().loc["SEX=female", "markdown"]
        with tempfile.TemporaryDirectory() as folder:
            mf.save(study.repair(max_down=0).rule, path := Path(folder, "rule.json"))
            rule = mf.load(path)
        repairs = {
            "none": y,
            "one shift": y + markdown * women,
            "curves": rule.predict(new.assign(score=y)),
            "with a margin": study.repair(0, margin=LIMIT).rule.predict(new.assign(score=y)),
        }
        rows[name] = {
            how: f"{np.sqrt(np.mean((f - new['blind']) ** 2)):.4f}, "
            f"{np.sum((f >= 0.5) != (new['blind'] >= 0.5))}"
            for how, f in repairs.items()
        }
    print("Root mean square error, and wrong decisions:", pd.DataFrame(rows).T, sep="\n")


def renumbered(people):
    for name in "minus 0.1", "scaled":
        moves = []
        for seed in range(5):
            ids = np.random.default_rng(seed).permutation(people.index) if seed else people.index
            study = mf.Study(
                people.set_axis(ids),
                RULE,
                score=marked(people)[name].to_numpy(),
                markdown_limit=LIMIT,
            )
            moves.append(study.repair(max_down=0).scores)
        changes = np.abs(np.array(moves[1:]) - moves[0]).mean(axis=1)
        print(f"{name}: new ids move scores by {changes.max():.4f} on average, at most")


def against_free_scores(label, scores, limit, repeats):
    for name, side in {"least change": [], "nobody lowered": NOBODY_LOWERED}.items():
        curves = mf.Problem(scores, [limit, *side], hypothesis=mf.Curves(limit.sets.groups))
        seconds, found = timed(lambda problem=curves: mf.solve(problem), repeats)
        free = mf.Problem(scores, [limit, *side])
        baseline, rival = timed(lambda problem=free: mf.solve(problem, time_limit=120), repeats)
        print(
            f"{label}, {name}: {seconds:.2f} s ({found.status}), {seconds / baseline:.2f} times "
            f"free scores ({rival.status}), with {found.loss / rival.loss - 1:.1%} more loss",
            flush=True,
        )


def a_million(n=10**6, p=4):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    people = X.assign(sex=rng.integers(2, size=n), school=rng.integers(4, size=n))
    blind = 0.15 + 0.8 / (1 + np.exp(-X["x0"])) + rng.normal(0, 0.01, n)
    scores = (blind - 0.1 * people["sex"]).clip(0, 1)
    sets = mf.Counterparts(["sex", "school"], list(X)).bind(people)
    fair = mf.Multifair(sets, mf.Distances.from_metric(sets, np.eye(p), X), 0.01)
    against_free_scores(f"{n:,}, gaps", scores, fair, 1)
    terms, curves = [mf.MarkdownLimit(sets, LIMIT), *NOBODY_LOWERED], mf.Curves(sets.groups)
    measuring, problem = timed(lambda: mf.Problem(scores, terms, hypothesis=curves))
    seconds, found = timed(lambda: mf.solve(problem))
    print(f"{n:,}, markdowns: {seconds:.1f} s ({found.status}), after {measuring:.0f} s to measure")


def tying():
    """On the demo's ``applicants.csv``. The rival holds each person to the first of their kind."""
    people = applicants()
    rule, ratings = mf.Counterparts(["sex"], ["income", "debt"]), counterpart_ratings(people)
    study = mf.Study(people, rule, mf.Ratings(ratings, people), tau=0.01)
    kind = people.groupby(["sex", "income", "debt", "score"]).ngroup().to_numpy()
    first = np.unique(kind, return_index=True)[1][kind]
    twins = [(i, j) for i, j in enumerate(first) if i != j]
    for name, side in {"least change": [], "nobody lowered": NOBODY_LOWERED}.items():
        terms = [*study.constraints, *side]
        rival = [*terms, mf.MetricFair(twins, np.zeros(len(twins)))]
        baseline, _ = timed(lambda terms=terms: mf.solve(mf.Problem(study.scores, terms)), 5)
        by_rows, _ = timed(lambda terms=rival: mf.solve(mf.Problem(study.scores, terms)), 2)
        tied, _ = timed(lambda side=side: study.repair(0 if side else None), 5)
        print(
            f"{name}: {baseline:.2f} s untied. Study takes {tied / baseline:.1f} times that, and "
            f"MetricFair on the twins {by_rows / baseline:.1f} times"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = data_folder(__doc__)
    workers = pd.read_csv(data / "workers_scored.csv.gz", index_col="id")
    given_back(workers[:8_000], workers[8_000:])
    renumbered(workers[:8_000])
    clients, fair = marked_down(data)
    against_free_scores("30,000, gaps", clients["marked"], fair, 3)
    markdowns = mf.MarkdownLimit(fair.sets, LIMIT)
    against_free_scores("30,000, markdowns", clients["marked"], markdowns, 3)
    tying()
    in_fresh_process(a_million)
