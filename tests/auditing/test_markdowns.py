"""Verdicts on markdowns, and the sentences that may be said."""

import re

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from tests.support import ALIKE, applicants, markdown_audit

PEOPLE = applicants(2000, seed=1)
SETS, BLIND, WOMEN = ALIKE.bind(PEOPLE), PEOPLE["blind"], PEOPLE["sex"] == "f"


def gaps(distance):
    return mf.Multifair(SETS, mf.Distances.known([distance] * 4), 0)


def test_the_verdict_turns_at_the_ends_of_the_interval():
    scores = BLIND - 0.02 * WOMEN
    lower, upper = markdown_audit(PEOPLE, scores).markdowns().loc["sex=f", ["lower", "upper"]]
    assert 0.015 < lower < 0.02 < upper < 0.025
    limits = np.outer([lower, upper], [0.999, 1.001]).ravel()
    found = [mf.audit(scores, [mf.MarkdownLimit(SETS, limit)]).markdowns() for limit in limits]
    verdicts = [table.loc["sex=f", "verdict"] for table in found]
    assert verdicts == ["fail", "undecided", "undecided", "pass"]
    assert found[0].loc["sex=m", "markdown"] < 0


@pytest.mark.parametrize(("low", "width"), [(0, 1), (300, 550)])
def test_a_cut_just_at_the_threshold_fails_only_in_approvals(low, width):
    moved = WOMEN & BLIND.between(0.5, 0.55)
    scores, threshold = low + width * BLIND.mask(moved, 0.499), low + width * 0.5
    without, found = (
        mf.audit(scores, [mf.MarkdownLimit(SETS, 0.01 * width, cut)], bounds=(low, low + width))
        for cut in (None, threshold)
    )
    assert (without.verdict, found.verdict) == ("pass", "fail")
    row = found.markdowns().loc["sex=f"]
    assert row["approval_lower"] < moved.sum() / WOMEN.sum() < row["approval_upper"]
    assert "percentage points less often than similar people with sex=m" in found.findings()[0]


@pytest.mark.parametrize(
    ("markdown", "distance", "verdicts"),
    [
        (0, 0.2, ("pass", "pass", "pass")),
        (0, 0.0, ("fail", "pass", "fail")),
        (0.03, 0.2, ("pass", "fail", "fail")),
    ],
)
def test_the_verdict_is_the_worse_of_the_two(markdown, distance, verdicts):
    found = mf.audit(BLIND - markdown * WOMEN, [gaps(distance), mf.MarkdownLimit(SETS, 0.01)])
    assert (found.gap_verdict, found.markdown_verdict, found.verdict) == verdicts
    assert len(found.markdowns()) == 4
    assert ('class="verdict pass"' in mf.report.render_report(found)) == found.passed


def test_a_rough_model_fails_on_gaps_and_nobody_is_accused():
    found = mf.audit(BLIND, [gaps(0)])
    (said,) = found.findings()
    assert said.startswith("Similar people get different scores, but not by group")
    page = mf.report.render_report(found)
    assert said[:40] in page
    assert "are scored" not in page + str(found)


def test_a_markdown_is_said_though_the_gaps_pass():
    found = mf.audit(BLIND - 0.03 * WOMEN, [gaps(0.2)])
    assert found.passed
    lower, upper = found.markdowns().loc["sex=f", ["lower", "upper"]]
    said = re.match(r"People with sex=f are scored (\S+) below", found.findings()[0])
    assert 0.027 < lower < min(0.03, float(said[1])) <= max(0.03, float(said[1])) < upper < 0.033
    assert 'class="verdict pass"' not in mf.report.render_report(found)


@pytest.mark.parametrize(
    "rule", [mf.Subgroups(["sex"]), mf.Neighbours([[1.0]], ["sex"], columns=["debt"])]
)
def test_sets_with_no_interval_never_say_who_is_lower(rule):
    sets = rule.bind(PEOPLE)
    found = mf.audit(BLIND - 0.2 * WOMEN, [mf.Multifair(sets, mf.Distances.known([0] * 3), 0)])
    assert [("differ by" in said, "below" in said) for said in found.findings()] == [(1, 0)] * 3


def test_a_tiny_shuffled_group_makes_no_headline():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        people = applicants(400, seed).assign(club=rng.permutation(400) < 11)
        sets = mf.Counterparts(["club"], ["income", "debt", "age"]).bind(people)
        fair = mf.Multifair(sets, mf.Distances.known([0, 0]), 0)
        found = mf.audit(people["blind"] + rng.normal(0, 0.05, 400), [fair])
        assert (found.verdict, "club" in " ".join(found.findings())) == ("fail", False)


def test_an_intersection_is_named_only_for_a_markdown_of_its_own():
    rule, north = (
        mf.Counterparts(ALIKE.columns, ALIKE.similar_on, depth=2),
        PEOPLE["town"] == "north",
    )
    assert len(markdown_audit(PEOPLE, BLIND - 0.1 * WOMEN, rule).findings()) == 1
    found = markdown_audit(PEOPLE, BLIND - 0.1 * (WOMEN & ~north), rule)
    assert found.findings()[0].startswith("People with sex=f & town=south are scored 0.1 below")


def test_the_blind_spot_of_a_limit_is_where_the_verdict_turns():
    limit = [mf.MarkdownLimit(SETS, 0.01)]
    spot = mf.audit(BLIND, limit).blind_spots().loc["sex=f", ["passes_up_to", "fails_from"]]
    sizes = np.add.outer(spot.to_numpy(), [-2e-4, 2e-4]).ravel()
    verdicts = [mf.audit(BLIND - size * WOMEN, limit).verdict for size in sizes]
    assert verdicts == ["pass", "undecided", "undecided", "fail"]


def test_the_worst_treated_are_those_whom_the_columns_do_not_explain():
    """Women with a very low income have no near men, so they lean far with no markdown."""
    people = applicants(1000, apart=2)
    harmed = people.index[(people["sex"] == "f") & (people["income"] > -1)][:5]
    scores = 0.5 + people["income"] / 12 - 0.04 * people.index.isin(harmed)
    found = markdown_audit(people, scores, mf.Counterparts(["sex"], ["income"]))
    worst = found.worst_people(5)
    assert set(worst.index) == set(harmed)
    assert worst["unexplained"].to_numpy() == pytest.approx(-0.04, abs=5e-3)


def test_a_risk_score_is_the_mirror_image_of_a_good_one():
    scores = BLIND - 0.05 * WOMEN
    good = markdown_audit(PEOPLE, scores, limit=0.1, threshold=0.5)
    risk = markdown_audit(PEOPLE, 1 - scores, limit=0.1, threshold=0.5, high_is_bad=True)
    assert risk.findings()[0].startswith("People with sex=f are scored 0.05 above")
    assert risk.findings()[1] == good.findings()[1]  # fewer are approved
    worst = risk.worst_people()
    assert WOMEN[worst.index].all()
    assert (worst["lean"].min() > 0, worst["unexplained"].min() > 0.05) == (True, True)
    assert risk.markdowns()["markdown"].tolist() == pytest.approx(
        -good.markdowns()["markdown"], abs=1e-3
    )

    good, risk = (
        mf.audit(f, [gaps(0.2)], high_is_bad=bad)
        for f, bad in ((scores, False), (1 - scores, True))
    )
    pd.testing.assert_frame_equal(good.blind_spots(), risk.blind_spots(), atol=1e-5)
    assert "marked up" in risk.blind_spot.sentence


def test_leaving_high_risk_is_a_gain_and_a_rise_is_the_harm():
    table = mf.impact(
        [0.8, 0.2, 0.9], [0.4, 0.2, 0.9], list("abb"), threshold=0.5, high_is_bad=True
    )
    assert table.loc["a", ["approved_before", "approved_after", "gained", "lost"]].tolist() == [
        *(0, 1, 1, 0)
    ]
    sets = mf.Comparisons.from_groups({"a": [1, 0], "b": [0, 1]})
    fair = mf.Multifair(sets, mf.Distances.known([0, 0, 0]), tau=0.4)
    least, lowered = (
        mf.solve(mf.Problem([0.3, 0.8], [fair, *side])) for side in ([], [mf.MoveLimit(up=0)])
    )
    (harm,) = mf.harms(least, high_is_bad=True)
    assert "people with a rose by 0.05" in harm.detail
    assert "--max-up 0" in harm.detail
    assert mf.harms(lowered, high_is_bad=True) == []
    assert "Nobody was raised" in mf.report.render_report(lowered, high_is_bad=True)


def test_an_undecided_audit_suggests_columns_when_a_fitted_metric_chose_the_pairs():
    people = applicants(300)
    X = people[["income", "debt", "age"]]
    answers = mf.datasets.simulate_triplets(np.diag([1.0, 0, 0]), X, 300, random_state=0)
    metric = mf.TripletMetric(1).fit(X, answers)
    for rule in mf.Counterparts(["sex"], metric=metric), mf.Counterparts(["sex"], list(X)):
        sets = rule.bind(people)
        known = mf.Distances.from_metric(sets, metric, X, lipschitz=0.01)
        tau = max(sets.mean_gaps(people["blind"]) - (known.lower + known.upper) / 2)
        found = mf.audit(people["blind"], [mf.Multifair(sets, known, tau)])
        assert found.verdict == "undecided"
        assert any("--similar-on" in said for said in found.caveats) == (rule.metric is not None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": -1}, "limit must be"),
        ({"limit": 0.1, "confidence": 95}, "confidence must be"),
        ({"limit": 0.1, "threshold": np.nan}, "threshold must be"),
    ],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mf.MarkdownLimit(SETS, **options)


def test_scores_of_other_people_are_refused():
    with pytest.raises(ValueError, match="over 2,000 people, but 3 have scores"):
        mf.audit([0, 0, 1], [mf.MarkdownLimit(SETS, 0.1)])


def test_a_limit_that_nothing_can_fail_draws_a_warning():
    with pytest.warns(UserWarning, match="covers the scores' whole range"):
        mf.audit(BLIND, [mf.MarkdownLimit(SETS, 5)])
