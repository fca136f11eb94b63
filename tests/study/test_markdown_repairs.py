"""Undoing planted markdowns in a rough score. The truth is the blind score."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.rules.curves import CurveRule
from tests.support import ALIKE, applicants, saved_and_loaded

PEOPLE, NEW = applicants(3000), applicants(3000, seed=1)
PLANTED = {
    "women": lambda p: p["blind"] - 0.1 * (p["sex"] == "f"),
    "scaled": lambda p: p["blind"] * np.where(p["sex"] == "f", 0.8, 1),
    "women and the north": lambda p: (
        p["blind"] - 0.08 * (p["sex"] == "f") - 0.04 * (p["town"] == "north")
    ),
}


def study(scores, people=PEOPLE, rule=ALIKE, **options):
    return mf.Study(people.assign(score=scores), rule, **{"markdown_limit": 0.005} | options)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("name", PLANTED)
def test_new_people_get_their_scores_back_by_the_very_curves(name):
    review = study(old := PLANTED[name](PEOPLE)).repair(max_down=0)
    rule, _ = saved_and_loaded(review.rule)
    assert rms(rule.predict(NEW.assign(score=PLANTED[name](NEW))) - NEW["blind"]) < 0.008
    assert rule.predict(PEOPLE.assign(score=old)) == pytest.approx(review.scores, abs=1e-9, rel=0)
    # A new regression finds the markdowns where the program left them.
    assert review.final.markdowns()["markdown"].abs().max() < 0.006
    by_old = pd.Series(review.scores).iloc[np.argsort(old)]
    assert by_old.groupby([PEOPLE["sex"], PEOPLE["town"]]).diff().min() > -1e-12


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("curves", [True, False])
def test_a_blind_score_comes_back_untouched(seed, curves):
    people = applicants(500, seed)
    noisy = people["blind"] + np.random.default_rng(seed).normal(0, 0.03, 500)
    review = study(noisy, people, markdown_limit=0.001).repair(curves=curves, margin=0.001)
    assert review.before.markdowns()["markdown"].abs().max() > 0.001  # by chance
    assert review.before.verdict == "undecided"
    assert np.array_equal(review.scores, noisy)


def test_a_margin_undoes_the_whole_markdown_and_passes():
    marked = study(PLANTED["scaled"](PEOPLE))
    at_limit, inside = marked.repair(max_down=0), marked.repair(max_down=0, margin=0.005)
    assert (at_limit.verdict, inside.verdict) == ("undecided", "pass")
    assert rms(inside.scores - PEOPLE["blind"]) < min(rms(at_limit.scores - PEOPLE["blind"]), 0.004)


def test_new_ids_hardly_change_the_repair():
    people = PEOPLE.round({"income": 0, "debt": 0})  # so that ids choose among many ties
    scores = PLANTED["scaled"](people).to_numpy()
    first, second = (
        study(scores, people.set_axis(ids)).repair(max_down=0).scores
        for ids in (people.index, people.index[::-1])
    )
    assert 0 < np.abs(first - second).mean() < 0.002


def test_a_small_group_that_fails_is_lifted_alone():
    people = PEOPLE.assign(town=PEOPLE["town"].mask(PEOPLE.index < 12, "hamlet"))
    small = people["town"] == "hamlet"
    moves = study(old := people["blind"] - 0.2 * small, people).repair(max_down=0).scores - old
    assert moves[small].to_numpy() == pytest.approx(0.2, abs=0.03)
    assert moves[~small].max() < 0.001


def test_a_risk_score_in_other_units_is_lowered_and_the_rule_remembers_that():
    risk = 1000 * (1 - PLANTED["women"](PEOPLE))
    settings = {"bounds": (0, 1000), "markdown_limit": 5, "threshold": 500, "high_is_bad": True}
    review = study(risk, **settings).repair(max_up=0)
    assert rms(review.scores - 1000 * (1 - PEOPLE["blind"])) < 5
    assert review.summary.startswith("Women's approval rose")
    rule, _ = saved_and_loaded(review.rule)
    worse = NEW.assign(score=1000 * (1 - PLANTED["women"](NEW)) + 30 * (NEW["sex"] == "f"))
    found = rule.audit(worse)
    assert found.verdict == "fail"
    assert "above similar people with sex=m, on average, and a high score" in found.findings()[0]


def test_a_markdown_at_the_threshold_is_said_to_be_beyond_curves():
    pushed = (PEOPLE["sex"] == "f") & PEOPLE["blind"].between(0.5, 0.53, "left")
    review = study(PEOPLE["blind"].mask(pushed, 0.499), threshold=0.5).repair(max_down=0)
    assert review.verdict == "fail"
    assert "retrain it" in review.markdowns_left[-1]


def test_a_rule_keeps_order_and_limits_for_anyone():
    """Each curve alone keeps order. Together they would not, as for people who were not fitted."""
    fitted = study(PLANTED["women"](PEOPLE)).repair(max_up=0.5).rule
    curves = {"group": np.repeat(["sex=f", "town=north"], 2), "score": [0.2, 0.6] * 2}
    rule = replace(fitted, mover=CurveRule(pd.DataFrame(curves | {"move": [0.3, 0] * 2})))
    people = pd.DataFrame({"sex": "f", "town": "north", "score": [0.1, 0.2, 0.4, 0.6, 0.9]})
    assert rule.predict(people) == pytest.approx([0.6, 0.7, 0.8, 0.8, 1])
    with pytest.warns(UserWarning, match='Nobody with "town=east" was fitted'):
        assert rule.predict(people.assign(town="east")) == pytest.approx([0.4, 0.5, 0.55, 0.6, 0.9])


def test_an_innocent_column_is_not_moved():
    """Most of the north is women, so southern women weigh most in the estimate."""
    review = study(old := PLANTED["women"](PEOPLE)).repair(max_down=0)
    assert np.array_equal(review.scores[PEOPLE["sex"] == "m"], old[PEOPLE["sex"] == "m"])
    assert review.final.markdowns()["verdict"].tolist()[2:] == ["pass", "pass"]


def test_a_marked_down_majority_is_lifted_and_a_tiny_group_beside_it_is_not():
    towns = np.repeat(["hamlet", "east", "city"], [4, 596, 2400])
    people = PEOPLE.assign(town=towns)
    marked = people["blind"] - 0.05 * (people["sex"] == "f") - 0.1 * (towns == "city")
    review = study(marked, people).repair(max_down=0, margin=0.005)
    assert np.abs(review.scores - people["blind"])[towns == "hamlet"].max() < 0.01
    assert rms(review.scores - people["blind"]) < 0.003
    inner = review.solution.curves.set_index("group")["move"].groupby(level=0).nth([1, 2])
    assert inner["town=city"].tolist() == pytest.approx([0.1, 0.1], abs=0.005)
    assert inner["sex=f"].tolist() == pytest.approx([0.05, 0.05], abs=0.005)


@pytest.mark.parametrize("slope", [2, 4], ids=["bands would squeeze", "bands are infeasible"])
def test_scores_piled_at_a_bound_do_not_get_everyone_lifted(slope):
    old = (slope * (PLANTED["women"](PEOPLE) - 0.5)).clip(0, 1)
    review = study(old, rule=mf.Counterparts(["sex"], ALIKE.similar_on)).repair(max_down=0)
    assert (review.scores - old)[PEOPLE["sex"] == "m"].mean() < 0.01
    assert abs(review.final.markdowns().loc["sex=f", "markdown"]) < 0.05
    assert "Only its mean was undone" in review.markdowns_left[-1]


def test_decisions_given_as_scores_are_refused_curves_for_a_markdown():
    """A curve cannot tell which of the refused women were marked down, and would lift everyone."""
    decided = study(1.0 * (PLANTED["women"](PEOPLE) > 0.5))
    assert decided.audit().verdict == "fail"
    with pytest.raises(ValueError, match="only two values"):
        decided.repair(max_down=0)


def test_a_rule_audits_groups_that_it_was_not_fitted_on_and_remembers_the_threshold():
    rule = study(PLANTED["women"](PEOPLE), threshold=0.5).repair(max_down=0, margin=0.005).rule
    rule, new = saved_and_loaded(rule)[0], NEW.assign(score=PLANTED["women"](NEW))
    assert rule.audit(new).verdict != "fail"
    pushed = (new["sex"] == "f") & NEW["blind"].between(0.5, 0.53)
    assert (
        "approved" in rule.audit(new.assign(score=new["score"].mask(pushed, 0.395))).findings()[0]
    )
    east = new.index < 100
    new = new.assign(town=new["town"].mask(east, "east"), score=new["score"] - 0.1 * east)
    with pytest.warns(UserWarning, match="was fitted"):
        assert rule.audit(new).markdowns().loc["town=east", "verdict"] == "fail"


def test_a_group_that_does_not_fail_is_kept_from_failing():
    """Another term would lift the north by 0.02, which the limit must refuse."""
    sets, north = ALIKE.bind(PEOPLE), (PEOPLE["town"] == "north").to_numpy()
    lifted = (PEOPLE["blind"][north] + 0.02).mean()
    terms = [mf.MarkdownLimit(sets, 0.005), mf.LinearConstraint(north / north.sum(), lower=lifted)]
    curves = mf.Curves({"north": north, "south": ~north}, knots=1)
    moves = mf.solve(mf.Problem(PEOPLE["blind"], terms, hypothesis=curves)).scores - PEOPLE["blind"]
    assert moves[north].mean() - moves[~north].mean() == pytest.approx(0.005, abs=0.002)
