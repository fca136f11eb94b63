"""Repairs that lift, and what a committee is told of them."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import MarkedDown, shared_data


def read_json(name):
    return json.loads(Path(name).read_text("utf-8"), parse_constant=pytest.fail)


def test_one_command_lifts_the_marked_down(run):
    credit = MarkedDown()
    run(f"ask pairs {credit.path} {credit.flags} --show PAY_0 --budget 2000 --seed 0 --out s.csv")
    credit.fill_in("s.csv")
    repair = (
        f"repair {credit.path} {credit.flags} --score marked --ratings s.csv --tau 0.01 --out f.csv"
    )
    assert "Warning: The repair levelled down" in run(repair)
    assert "Warning" not in run(f"{repair} --max-down 0")
    fair, women = pd.read_csv("f.csv")["fair_score"].to_numpy(), credit.women
    assert abs(fair - credit.blind)[women].mean() < 0.02
    assert abs(fair - credit.marked)[~women].mean() < 0.002
    assert np.mean(fair[women] >= 0.8) >= 0.58


def test_unrated_sets_are_blamed_and_enforcing_the_upper_bound_spares_them(run):
    pd.read_csv(shared_data("credit_ratings_simulated.csv"))[:200].to_csv("few.csv", index=False)
    flags = "--id ID --score score --groups SEX,EDUCATION --ratings few.csv --tau 0.01 --out f.csv"
    repair = f"repair {shared_data('credit_scores.csv.gz')} {flags} --json r.json"
    said = run(f"{repair} --report r.html")
    assert re.search("not proven.*no ratings at all.*--enforce upper", said)
    assert 'class="verdict pass"' not in Path("r.html").read_text("utf-8")
    assert read_json("r.json")["audit"]["counts"]["fail"] == 0
    assert "no score changed" in run(f"{repair} --enforce upper")


@pytest.fixture
def labelled(people, case):
    people.assign(
        repaid=np.tile(["yes", "no", "Yes"], 20), weight=np.arange(60) % 2 * 9 + 1
    ).to_csv("people.csv", index=False)
    return f"people.csv {case}"


def moves(people):
    return (pd.read_csv("f.csv")["fair_score"] - people["score"]).groupby(people["sex"])


def test_each_flag_limits_the_repair(run, people, labelled):
    run(f"repair {labelled} --out f.csv --max-up 0")
    assert moves(people).max().max() <= 1e-15
    run(f"repair {labelled} --out f.csv --weight weight")
    assert moves(people).mean()["f"] == pytest.approx(-10 * moves(people).mean()["m"], rel=0.02)
    run(f"repair {labelled.replace('sex', 'note')} --out f.csv --keep-means --loss absolute")
    assert moves(people).mean().sum() == pytest.approx(0, abs=1e-9)
    said = run(f"repair {labelled} --out f.csv --keep-means", 2)
    assert '"mean of sex=f"' in said
    assert "can meet all these limits" in run(
        f"repair {labelled} --out f.csv --max-down 0 --max-up 0.01", 2
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label income", 'row 2, column "income"'),
        ("--label outcome", "Check --label"),
        ("--threshold 80", "--threshold must be"),
        ("--weight note", 'row 2, column "note"'),
        ("--max-down nan", "--max-down must be"),
    ],
)
def test_bad_flags_are_named_and_nothing_is_written(run, labelled, flags, message):
    assert message in run(f"repair {labelled} --out f.csv {flags}", 2)
    assert not Path("f.csv").exists()


def test_the_json_and_the_report_record_the_run(run, people, labelled):
    run(
        f"repair {labelled} --out f.csv --label repaid --threshold 0.4 --json r.json --report "
        "r.html"
    )
    result, page = read_json("r.json"), Path("r.html").read_text("utf-8")
    digest = hashlib.sha256(Path("people.csv").read_bytes()).hexdigest()
    assert (result["format"], result["version"], result["verdict"]) == ("mmfair-result", 1, "pass")
    assert result["inputs"][0] == {"name": "people.csv", "sha256": digest}
    assert (result["settings"]["tau"], result["audit"]["verdict"]) == (0.05, "fail")
    women = pd.read_csv("f.csv").query("sex == 'f'")
    assert result["impact"][1]["approved_after"] == pytest.approx(
        (women["fair_score"] >= 0.4).mean()
    )
    assert result["harms"][0]["kind"] == "levelled_down"
    assert page.index("levelled down") < page.index("Before the repair") < page.index("Approved")
    assert all(
        text in page for text in (digest, result["date"], result["mmfair"], "Signature", "Brier")
    )
    documented = (Path(__file__).parents[2] / "docs" / "json.md").read_text("utf-8")
    assert [
        key
        for key in [*result, *result["audit"], *result["repair"]]
        if f"`{key}`" not in documented
    ] == []

    run(f"audit {labelled} --threshold 0.4 --json a.json", 1)
    assert read_json("a.json")["audit"] == result["audit"]


def test_a_saved_counterpart_rule_is_applied_and_audited(run, people, labelled):
    run(f"repair {labelled} --similar-on income --max-down 0 --out f.csv --save rule.json")
    new = pd.read_csv("people.csv", dtype=str)
    new.loc[1, "sex"], new.loc[2, "score"] = "x", ""
    new.to_csv("new.csv", index=False)
    assert "row 4" in run("apply rule.json new.csv --out g.csv", 2)
    said = run(
        "apply rule.json new.csv --out g.csv --keep-unplaced --label repaid --threshold 0.4 --json "
        "g.json"
    )
    assert "2 rows could not be placed" in said
    assert read_json("g.json")["unplaced_rows"] == [3, 4]
    scored = pd.read_csv("g.csv")
    assert scored.loc[1, "fair_score"] == scored.loc[1, "score"]
    assert np.isnan(scored.loc[2, "fair_score"])
    new.drop(2).to_csv("new.csv", index=False)
    assert re.search(
        "new.csv, row 3.*sex=x.*--keep-unplaced", run("apply rule.json new.csv --out g.csv", 2)
    )


def test_one_persons_score_is_explained(run, people, labelled):
    said = run(f"explain 001 {labelled} --similar-on income --max-down 0")
    men = people.query("sex == 'm'")
    assert "001 has sex=f. The score was raised by" in said
    assert (
        f"{men['id'][(men['income'] - people['income'][0]).abs().idxmin()]} sex=f ~ counterparts"
        in said
    )
    assert "is not an id" in run(f"explain 1 {labelled}", 2)


def test_keeping_a_marked_down_groups_mean_is_called_scrambling(run):
    run("demo --write .")
    flags = "--id id --score score --groups sex --similar-on income,debt --tau 0.01 --out f.csv"
    repair = f"repair applicants.csv {flags} --ratings simulated_counterpart_ratings.csv"
    assert "scrambled the scores" in run(f"{repair} --keep-means --tol 0.1")
    assert "Warning" not in run(f"{repair} --max-up 0")
