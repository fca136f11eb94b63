"""ask and learn-metric, and the whole way from questions to new people's scores."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.panel.raters import triplet_agreement

LEARN = "learn-metric people.csv --id id --features income --rank 1 --out metric.json"


def open_sheet(path):
    return pd.read_csv(path, dtype=dict.fromkeys(["anchor", "left", "right"], str))


def save_as_in_europe(sheet, path):
    """Semicolons, decimal commas, a byte-order mark, CRLF, and small numbers as 1,23E-08."""
    if "probability" in sheet:
        sheet["probability"] = [f"{p:.2E}".replace(".", ",") for p in sheet["probability"]]
    options = {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "encoding": "utf-8-sig"}
    sheet.to_csv(path, index=False, **options)


def answer_triplets(path):
    sheet = open_sheet(path)
    left, right = (
        (sheet[f"{s}: income"] - sheet["anchor: income"]).abs() for s in ("left", "right")
    )
    slip = np.random.default_rng(0).normal(0, 1_000, len(sheet))
    return sheet.assign(chosen=np.where(left + slip < right, "left", "right"))


def test_from_questions_to_new_peoples_scores_by_commands_alone(run, people):
    ask = "people.csv --id id --show income --seed 0"
    run(f"ask triplets {ask} --budget 300 --out first.csv")
    sheet = answer_triplets("first.csv").assign(rater=["ann", "bo"] * 150)
    sheet.loc[:4, "chosen"] = ""
    save_as_in_europe(sheet, "first.csv")
    assert "295 answers from first.csv, leaving out 5 blank" in run(f"{LEARN} --triplets first.csv")
    run(f"ask triplets {ask} --budget 50 --metric metric.json --triplets first.csv --out next.csv")
    save_as_in_europe(answer_triplets("next.csv"), "next.csv")

    run(f"ask pairs {ask} --groups sex --budget 600 --out pairs.csv")
    sheet = open_sheet("pairs.csv")
    sheet["distance"] = ((sheet["left: income"] - sheet["right: income"]).abs() / 20_000).round(2)
    sheet.loc[0, "distance"] = np.nan
    save_as_in_europe(sheet, "pairs.csv")

    printed = run(f"{LEARN} --triplets first.csv --triplets next.csv --ratings pairs.csv")
    lipschitz = float(printed.split("--lipschitz ")[1].split(",")[0])
    per_unit = abs(mf.load("metric.json").components_.item())
    assert lipschitz * per_unit == pytest.approx(1 / 20_000, rel=0.02)

    for similarity in ("--ratings pairs.csv", f"--metric metric.json --lipschitz {lipschitz}"):
        case = f"--id id --groups sex --tau 0.05 {similarity}"
        printed = run(f"audit people.csv {case} --score score", 1)
        assert "sex=f ~ sex=m fail" in printed
        assert "Warning" not in printed
        run(f"repair people.csv {case} --score score --out fair.csv --save rule.json")
        run(f"audit fair.csv {case} --score fair_score")
    run(f"repair people.csv {case} --score score --out fair.csv --report report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "sex=f ~ sex=m" in page
    assert "metric.json" in page

    Path("new.csv").write_text("sex;score\nf;0,25\nm;0,65\n")
    run("apply rule.json new.csv --out scored.csv")
    woman, man = pd.read_csv("scored.csv", sep=";", decimal=",")["fair_score"]
    assert 0.25 < woman < man < 0.65
    assert man - woman < 0.2


def test_every_form_of_the_same_answers_gives_the_same_metric(run, people):
    run("ask triplets people.csv --id id --show income --seed 0 --budget 40 --out sheet.csv")
    words = answer_triplets("sheet.csv")
    left = words["chosen"] == "left"
    closer, farther = (
        words["left"].where(left, words["right"]),
        words["right"].where(left, words["left"]),
    )
    forms = [
        pd.concat([words, words.assign(chosen=" " + words["chosen"].str.upper())]),
        words.assign(chosen=closer, count=2),
        pd.DataFrame({"Anchor": words["anchor"], "Closer": closer, "Farther": farther, "count": 2}),
        words.drop(columns="chosen").assign(votes_left=2 * left, votes_right=2 * ~left),
    ]
    fits = set()
    for form in forms:
        form.to_csv("answers.csv", index=False)
        assert "Read 80 answers" in run(f"{LEARN} --triplets answers.csv")
        fits.add(mf.load("metric.json").components_.item())
    assert len(fits) == 1


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_with_awkward_ids_is_read_back(run, name):
    Path("people.csv").write_text("id,income\n007,1\n=1+1,2\n-x,9\nNA,5\n")
    run(f"ask triplets people.csv --id id --show income --budget 20 --seed 0 --out {name}")
    assert "every one is blank" in run(f"{LEARN} --triplets {name}", 2)
    sheet = (pd.read_csv if "csv" in name else partial(pd.read_excel, engine="openpyxl"))(
        name, dtype=str, na_filter=False
    )
    sheet.assign(chosen="same").to_csv("answers.csv", index=False)
    assert "Read 20 answers" in run(f"{LEARN} --triplets answers.csv")


def test_a_bad_answer_or_feature_is_named(run, people):
    Path("t.csv").write_text("anchor,left,right,chosen\n001,002,003,left\n001,002,003,004\n")
    assert 'row 3, column "chosen": "004" is not an answer' in run(f"{LEARN} --triplets t.csv", 2)
    people.assign(income=[*people["income"][:-1], "n/a"]).to_csv("people.csv", index=False)
    assert 'column "income": "n/a" is not a number' in run(f"{LEARN} --triplets t.csv", 2)


def test_the_budget_is_the_papers_and_a_pilot_lowers_it(run, ratings):
    ask = "ask pairs people.csv --id id --groups sex --show income --budget 5 --tau 0.1 --out s.csv"
    uniform = np.ceil(2 * np.log(2 * 3 / 0.05) / (30 * 29 / (60 * 59) * 0.1**2))
    assert f"could take {uniform:,.0f} ratings" in run(ask)
    planned = run(f"{ask} --ratings ratings.csv").split("it takes about ")[1].split(".")[0]
    assert int(planned.replace(",", "")) < uniform / 4


def test_sheets_differ_unless_they_share_a_seed(run, people):
    def sheet(flags=""):
        run(
            f"ask pairs people.csv --id id --groups sex --show note --budget 20 --out s.csv {flags}"
        )
        return Path("s.csv").read_text()

    assert sheet() != sheet()
    assert sheet("--seed 1") == sheet("--seed 1")


def test_raters_are_shown_with_the_odd_one_first(run, case, ratings):
    copies = [ratings.assign(rater=name) for name in ("ann", "bo")]
    copies.append(ratings.head(100).assign(rater="cy", distance=ratings["distance"] + 0.2))
    pd.concat(copies).to_csv("ratings.csv", index=False)
    mean = ratings["distance"].head(100).mean() + 0.2
    assert f"flagged cy 100 100 {mean:.3f} 0.200 careless" in run(f"audit people.csv {case}", 1)


def test_triplet_agreement_allows_for_the_order_shown_and_for_ties():
    rows = [(0, 1, 2, "left", "a"), (0, 2, 1, "right", "b"), (0, 1, 2, "right", "c")]
    rows += [(1, 0, 2, "same", "d"), (1, 0, 2, "left", "e"), (2, 0, 1, "", "e")]
    answers = pd.DataFrame(rows, columns=["anchor", "left", "right", "chosen", "rater"])
    table = triplet_agreement(answers, 3)
    assert table["answers"].tolist() == [1, 1, 1, 1, 1]
    assert table["agreement"].tolist() == [0.5, 0.5, 0, 0.5, 0.5]
