"""learn-metric on answers and features as panels and tables really hold them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mmfair as mf

LEARN = "learn-metric people.csv --id id --features income,job,owns --out metric.json --rank 2"
AUDIT = "people.csv --id id --score score --groups sex --tau 0.01 --metric metric.json"


@pytest.fixture
def places(people):
    """Where the simulated panel puts people: by income, and nurses 2 away from the rest."""
    job = np.resize(["nurse", "cook", "clerk"], 60)
    people.assign(job=job, owns=np.resize([True, True, False, False], 60)).to_csv(
        "people.csv", index=False
    )
    return np.column_stack([people["income"] / 2_500, 2.0 * (job == "nurse")])


def odd_ones(people, places, m=900):
    rng = np.random.default_rng(0)
    trios = np.array([rng.choice(60, 3, replace=False) for _ in range(m)])
    others = places[np.roll(trios, 1, axis=1)] - places[np.roll(trios, 2, axis=1)]
    odd = np.argmax(rng.gumbel(size=(m, 3)) - (others**2).sum(axis=2), axis=1)
    rater = np.resize(["ann", "bo", "cy"], m)
    odd[rater == "cy"] = rng.integers(3, size=m // 3)
    ids = people["id"].to_numpy()[trios]
    sheet = pd.DataFrame(ids, columns=["first", "second", "third"])
    return sheet.assign(odd=ids[np.arange(m), odd], rater=rater)


def test_odd_ones_categories_and_raters_from_the_sheet_to_the_report(run, people, places):
    sheet = odd_ones(people, places)
    sheet.loc[:3, "odd"] = ["same", "Same", "", "FIRST"]
    sheet.to_csv("odd.csv", index=False)
    said = run(f"{LEARN} --triplets odd.csv")
    assert "Read 899 answers from odd.csv, leaving out 1 blank one." in said
    assert '2 of them said "same"' in said
    metric = mf.load("metric.json")
    assert metric.raters_["flagged"].to_dict() == {"ann": False, "bo": False, "cy": True}
    trio = pd.DataFrame({"income": 0, "job": ["nurse", "cook", "clerk"], "owns": "TRUE"})
    nurse, cook, clerk = metric.transform(trio)
    assert np.linalg.norm(nurse - cook) == pytest.approx(2, abs=0.4)
    assert np.linalg.norm(clerk - cook) < 0.4

    assert "Precision is 0" in run(
        f"audit {AUDIT} --lipschitz 0.05 --json a.json --report a.html", 1
    )
    assert [row["flagged"] for row in json.loads(Path("a.json").read_text())["panel"]].count(
        True
    ) == 1
    assert "<h2>The panel</h2>" in Path("a.html").read_text()
    run(f"repair {AUDIT} --counterparts 2 --lipschitz 0.05 --out fair.csv --save rule.json")
    assert "Wrote again.csv" in run("apply rule.json people.csv --out again.csv")
    run("ask triplets people.csv --id id --show job --metric metric.json --budget 5 --out next.csv")
    assert len(pd.read_csv("next.csv")) == 5


def test_an_odd_one_who_was_not_asked_about_is_refused(run, people, places):
    odd_ones(people, places, 30).assign(odd="fourth").to_csv("odd.csv", index=False)
    assert 'row 2, column "odd": "fourth" is not an answer' in run(f"{LEARN} --triplets odd.csv", 2)


def test_an_audit_can_allow_for_error_in_the_lipschitz_constant(run, people, places, ratings):
    odd_ones(people, places).to_csv("odd.csv", index=False)
    assert "add --lipschitz-range" in run(f"{LEARN} --triplets odd.csv --ratings ratings.csv")
    run(f"audit {AUDIT} --lipschitz 0.05", 1)
    run(f"audit {AUDIT} --lipschitz 0.05 --lipschitz-range 0.05 1", 3)
    run(f"audit {AUDIT} --lipschitz 1", 0)
    run(f"audit {AUDIT} --lipschitz 1 --lipschitz-range 0.05 1", 3)
    assert "between its two ends" in run(f"audit {AUDIT} --lipschitz 2 --lipschitz-range 0 1", 2)


def test_a_category_of_many_values_comes_with_advice(run, people, places):
    people.assign(job=[f"job {k}" for k in range(60)]).to_csv("people.csv", index=False)
    triplets = mf.datasets.simulate_triplets(np.eye(2), places, 20, random_state=0)
    answers = pd.DataFrame(
        people["id"].to_numpy()[triplets], columns=["anchor", "closer", "farther"]
    )
    answers.to_csv("t.csv", index=False)
    learn = "learn-metric people.csv --id id --features job --triplets t.csv --out metric.json"
    assert "merge rare values or give --rank" in run(learn)
