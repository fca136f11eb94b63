"""Repairing markdowns, and saving the rule, by commands alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.study import study
from tests.support import FAIR_COLUMNS, workers


@pytest.mark.parametrize(("score", "most"), [("minus", 0.005), ("scaled", 0.008), ("blind", 0)])
def test_the_workers_get_their_scores_back(run, score, most):
    people = workers()
    blind, women = people["blind"], people["SEX"] == "female"
    people = people.assign(minus=blind - 0.1 * women, scaled=blind.mask(women, 0.8 * blind))
    people[:8000].to_csv("fit.csv")
    people[8000:].to_csv("new.csv")
    run(
        f"repair fit.csv --id id --score {score} --groups SEX,RACE --markdown-limit 0.005 "
        f"--similar-on {','.join(FAIR_COLUMNS)} --max-down 0 --out f.csv --save rule.json"
    )
    run("apply rule.json new.csv --out g.csv")
    new = pd.read_csv("g.csv")
    assert np.sqrt(np.mean((new["fair_score"] - new["blind"]) ** 2)) <= most
    before, after = (
        ((new[c] >= 0.5) != (new["blind"] >= 0.5)).sum() for c in (score, "fair_score")
    )
    assert after <= before / 10


def test_a_rule_of_curves_is_applied_and_audited_with_no_panel(run, people):
    flags = (
        "people.csv --id id --score score --groups sex --similar-on income --markdown-limit 0.01"
    )
    said = run(f"repair {flags} --max-down 0 --margin 0.01 --out f.csv --save rule.json")
    assert "Women's mean score rose by 0.4. Nobody was lowered." in said
    assert "curve of sex=f 0.400" in run(f"explain 001 {flags} --max-down 0 --margin 0.01")
    run("apply rule.json people.csv --out g.csv --audit")
    assert np.allclose(*(pd.read_csv(name)["fair_score"] for name in ("f.csv", "g.csv")), 0, 1e-9)

    people.assign(score=people["score"] + 0.05 * (people["sex"] == "m")).to_csv("new.csv")
    assert "sex=f are scored 0.05 below" in run("apply rule.json new.csv --out g.csv --audit", 1)
    people.drop(columns="income").to_csv("new.csv")
    run("apply rule.json new.csv --out g.csv")
    assert "--audit needs it" in run("apply rule.json new.csv --out h.csv --audit", 2)
    assert not Path("h.csv").exists()


def test_a_repair_of_gaps_says_what_markdown_it_left(run, case):
    """Counterparts are about 0.01 apart, and tau is 0.05."""
    said = run(f"repair people.csv {case} --similar-on income --max-down 0 --out f.csv")
    assert "After the repair, people with sex=f are scored 0.05" in said
    assert "give --markdown-limit" in said


@pytest.mark.parametrize("flags", ["", "--tol 0.01", "--solver cvxpy", "--similar-on income"])
def test_a_saved_rule_is_that_of_the_only_solve(run, case, monkeypatch, flags):
    solutions = []

    def spy(*args, **options):
        solutions.append(mf.solve(*args, **options))
        return solutions[-1]

    monkeypatch.setattr(study, "solve", spy)
    run(f"repair people.csv {case} --out f.csv --save rule.json {flags}")
    (solution,) = solutions
    assert pd.read_csv("f.csv")["fair_score"].to_numpy() == pytest.approx(solution.scores)
    assert mf.load("rule.json").prices_.tolist() == solution.prices.tolist()
