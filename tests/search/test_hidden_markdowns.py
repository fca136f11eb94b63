"""Markdowns in part of a group are named, and parts of fair groups are not."""

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from tests.support import FAIR_COLUMNS, applicants, markdown_audit, workers


def searched(people, scores, **options):
    return mf.search_markdowns(
        markdown_audit(people, scores, **options), people.drop(columns="blind")
    )


@pytest.mark.parametrize("high_is_bad", [False, True])
def test_a_part_is_named_with_its_members_and_its_size(high_is_bad):
    people, sign = applicants(3000), -1 if high_is_bad else 1
    young = (people["sex"] == "f") & (people["age"] < 24)
    hidden = searched(people, people["blind"] - sign * 0.1 * young, high_is_bad=high_is_bad)
    assert list(hidden.groups) == ["sex=f & age<=23"]
    assert (hidden.groups["sex=f & age<=23"] == young).all()
    row = hidden.to_frame().iloc[0]
    assert row["lower"] < sign * 0.1 < row["upper"]
    assert ("above" if high_is_bad else "below") in hidden.findings()[0]


def test_a_part_can_be_named_by_a_column_that_nobody_was_matched_on():
    people = applicants(3000).assign(branch=lambda p: "b" + (p.index % 12).astype(str))
    scores = people["blind"] - 0.1 * people.eval("sex == 'f' and branch == 'b7'")
    assert list(searched(people, scores).groups) == ["sex=f & branch=b7"]


def test_a_markdown_of_the_whole_group_is_not_hidden():
    people = applicants(2000)
    assert not searched(people, people["blind"] - 0.1 * (people["sex"] == "f")).found


def test_fair_scores_give_no_finding_even_beside_a_column_that_follows_them():
    found = 0
    for seed in range(10):
        people = applicants(1500, seed)
        scores = people["blind"] + np.random.default_rng(seed).normal(0, 0.05, 1500)
        found += searched(people.assign(decile=(10 * scores).round()), scores, limit=0).found
    assert found <= 1


def test_a_biased_past_decision_does_not_make_a_blind_score_look_marked_down():
    people = applicants(8000)
    scores = people["blind"] + np.random.default_rng(1).normal(0, 0.08, 8000)
    people["past"] = scores - 0.1 * (people["sex"] == "f") > 0.45
    assert not searched(people, scores).found


def test_the_search_does_not_depend_on_the_order_of_the_rows():
    people = applicants(2000)
    people["blind"] -= 0.1 * people.eval("sex == 'f' and debt > 1")
    first, second = (
        searched(p, p["blind"]).to_frame() for p in (people, people.sample(frac=1, random_state=0))
    )
    assert len(first) == 1
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize(
    ("where", "size"), [("AGEP < 25 and SCHL <= 17", 0.1), ("WKHP >= 60", 0.2)]
)
def test_harms_to_a_few_real_workers_are_found(where, size):
    people, rule = workers()[:8000], mf.Counterparts(["SEX", "RACE"], FAIR_COLUMNS)
    harmed = people.eval(f"SEX == 'female' and {where}")
    (members,) = searched(people, people["blind"] - size * harmed, rule=rule).groups.values()
    assert (members != harmed).sum() <= 0.1 * harmed.sum()


def test_the_search_needs_a_limit_and_the_same_people():
    people = applicants(100)
    with pytest.raises(TypeError, match="MarkdownLimit"):
        mf.search_markdowns(mf.audit([0, 1], [mf.MetricFair([(0, 1)], [0.1])]), people)
    with pytest.raises(ValueError, match="over 100 people"):
        mf.search_markdowns(markdown_audit(people, people["blind"]), people[:50])
