"""A markdown's size and interval, against hand arithmetic, least squares and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mmfair as mf
from mmfair.markdowns.intervals import estimate, pair_weights
from mmfair.markdowns.regression import Regression
from tests.support import ALIKE, FAIR_COLUMNS, applicants, markdown_audit, workers


def misses(table, truth=0.0):
    return bool(((table["lower"] > truth) | (table["upper"] < truth)).any())


def test_the_formulas_by_hand():
    """Six members. Person 6 is the counterpart of two of them, and four others of one each."""
    w = pair_weights(np.c_[np.arange(6), [6, 6, 7, 8, 9, 10]], 11)
    assert 6 * w == pytest.approx([1] * 6 + [-2, -1, -1, -1, -1])
    f, e = np.r_[np.full(6, 0.4), np.full(5, 0.5)], np.full(11, 0.06)
    found = estimate(w, f, Regression(e * (-1) ** np.arange(11), {(): np.full(11, 0.3)}, None), ())
    assert found.markdown == pytest.approx(0.1)
    assert found.standard_error == pytest.approx(0.01 * np.sqrt(10 + 4))
    assert found.half_width(0.025) == pytest.approx(
        stats.t.isf(0.025, 14**2 / (10 + 16)) * 0.01 * np.sqrt(14)
    )
    assert estimate(w, f, Regression(e, {(): f}, None), ()).markdown == pytest.approx(0)


@pytest.mark.parametrize("seed", range(3))
def test_the_markdown_agrees_with_least_squares_where_that_is_true(seed):
    people, rng = applicants(2000, seed, apart=1), np.random.default_rng(seed + 10)
    X = np.c_[people["sex"] == "f", people["town"] == "north", people[["income", "debt", "age"]]]
    scores = 0.5 + X @ [-0.03, 0.01, 0.08, -0.05, 0.002] + rng.normal(0, 0.03, 2000)
    design = np.c_[X, np.ones(2000)]
    coefficients, (squares,), *_ = np.linalg.lstsq(design, scores)
    errors = np.sqrt(squares / 1994 * np.linalg.inv(design.T @ design).diagonal())
    table = markdown_audit(people, scores).markdowns().loc[["sex=f", "town=north"]]
    assert not misses(table, -coefficients[:2])
    # No unbiased estimate beats least squares here, and matching should not be far worse.
    widths = (table["upper"] - table["markdown"]) / (stats.norm.isf(0.05 / 8) * errors[:2])
    assert widths.between(0.9, 2).all()


def test_marking_a_group_down_moves_its_markdown_by_that_much_and_no_other_columns():
    people = applicants()
    blind, marked = (
        markdown_audit(people, people["blind"] - s * (people["sex"] == "f")).markdowns()
        for s in (0, 0.1)
    )
    assert (marked["markdown"] - blind["markdown"]).tolist() == pytest.approx(
        [0.1, -0.1, 0, 0], abs=5e-4
    )


def test_two_columns_for_the_same_people_share_no_blame_with_certainty():
    people = applicants().assign(town=lambda p: p["sex"].map({"f": "north", "m": "south"}))
    found = markdown_audit(people, people["blind"] - 0.1 * (people["sex"] == "f"))
    for _, row in found.markdowns().loc[["sex=f", "town=north"]].iterrows():
        assert -0.01 < row["lower"] < 0 < 0.1 < row["upper"] < 0.11
    assert "cannot be told apart" in found.caveats[0]


def test_no_figure_depends_on_the_order_of_the_rows():
    people = applicants(600).assign(income=lambda p: p["income"].round(1))
    first, second = (
        markdown_audit(p, p["blind"], threshold=0.5)
        for p in (people, people.sample(frac=1, random_state=0))
    )
    for table in "markdowns", "overlap", "balance":
        pd.testing.assert_frame_equal(
            getattr(first, table)(), getattr(second, table)(), rtol=1e-9, atol=1e-12
        )


def noisy(people, rng):
    return people.assign(blind=people["blind"] + rng.normal(0, 0.05, len(people)))


def rare_extremes(people, rng):
    return people.assign(blind=people["blind"] + 0.5 * (rng.random(len(people)) < 0.01))


def shuffled(people, rng):
    return people.assign(sex=rng.permutation(people["sex"]), town=rng.permutation(people["town"]))


def a_group_of_ten(people, rng):
    return noisy(people, rng).assign(town=np.where(people.index < 10, "isle", people["town"]))


def towns_by_sex(people, rng):
    """The two group columns nearly agree, so neither's effect is well known."""
    north = (people["sex"] == "f") ^ (rng.random(len(people)) < 0.04)
    return noisy(people, rng).assign(town=np.where(north, "north", "south"))


def a_rare_outcome(people, rng):
    """The twelve islanders often all have the usual outcome, and so have no residuals."""
    town = np.where(people.index < 12, "isle", "city")
    return people.assign(blind=1.0 * (rng.random(len(people)) < 0.92), town=town)


def few_men(people, rng):
    """Each is then the counterpart of very many women."""
    return noisy(people, rng).query("sex == 'f' or index < 40")


@pytest.mark.parametrize(
    "spoil", [noisy, rare_extremes, shuffled, a_group_of_ten, towns_by_sex, a_rare_outcome, few_men]
)
def test_a_fair_rough_score_is_seldom_accused(spoil):
    """At a true rate of 5%, four or more of 20 come once in 60 times."""
    missed = 0
    for seed in range(20):
        people = spoil(applicants(400, seed), np.random.default_rng(seed + 100))
        missed += misses(markdown_audit(people, people["blind"]).markdowns())
    assert missed <= 3


@pytest.mark.parametrize(
    "model",
    [
        lambda X: 1 / (1 + np.exp(-X.sum(axis=1) / 2)),
        lambda X: 1 / (1 + np.exp(-1.5 * X[:, 0])) / (1 + np.exp(X[:, 1] ** 2 / 4 - X.sum(1) / 3)),
    ],
    ids=["logistic", "product"],
)
def test_a_smooth_score_of_many_columns_is_not_accused_where_the_groups_differ(model):
    """Matches are poor in ten dimensions, and with no noise any error of the regression shows."""
    missed = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        group = rng.random(2000) < 0.4
        X = rng.normal(size=(2000, 10)) + 0.3 * group[:, None]
        people = pd.DataFrame(X).add_prefix("x")
        rule = mf.Counterparts(["group"], list(people))
        table = markdown_audit(people.assign(group=group), model(X), rule).markdowns()
        missed += misses(table)
        assert table["upper"].max() < 0.015
    assert missed <= 1


def test_the_correction_removes_the_lean_of_a_blind_boosted_model():
    people = workers()[:8000]
    sets = mf.Counterparts(["SEX", "RACE"], FAIR_COLUMNS).bind(people)
    found = mf.audit(people["blind"], [mf.Multifair(sets, mf.Distances.known([0.01] * 9), 0.01)])
    assert found.to_frame().loc["SEX=female ~ counterparts", "lean"] < -0.015
    assert not misses(found.markdowns())
    assert found.markdowns().loc["SEX=female", "upper"] < 0.005


@pytest.mark.parametrize("scale", [1e-8, 550, 1e8])
def test_the_figures_follow_the_scores_units(scale):
    people = applicants(300)
    plain, scaled = (
        markdown_audit(people, unit * people["blind"]).markdowns()[["markdown", "lower", "upper"]]
        for unit in (1, scale)
    )
    assert scaled.to_numpy() / scale == pytest.approx(plain.to_numpy(), abs=1e-3)


def test_equal_scores_pass_and_are_never_a_finding():
    people = applicants(100)
    found = markdown_audit(people, np.full(100, 0.3), threshold=0.5)
    assert (found.verdict, found.findings()) == ("pass", [])


def test_a_few_people_get_no_interval_and_no_claim():
    people = pd.DataFrame({"sex": list("fffmmm"), "debt": [1, 2, 3, 1, 2, 3]})
    rule = mf.Counterparts(["sex"], ["debt"], k=1)
    found = markdown_audit(people, [0.7, 0.5, 0.3, 0.8, 0.6, 0.4], rule)
    row = found.markdowns().loc["sex=f", ["markdown", "lower", "upper"]]
    assert row.tolist() == pytest.approx([0.1, -np.inf, np.inf])
    assert (found.verdict, found.findings()) == ("undecided", [])
    assert "an interval needs 5 members" in found.caveats[0]


def test_blanks_categories_and_dates_are_corrected_for_too():
    people, rng = applicants(), np.random.default_rng(1)
    women = people["sex"] == "f"
    people["job"] = np.where(rng.random(1000) < 0.3 + 0.3 * women, "nurse", "clerk")
    people["hired"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(people["age"] - 5 * women, "D")
    people["debt"] = people["debt"].mask(rng.random(1000) < 0.1)
    scores = 0.2 * (people["job"] == "nurse") + people["debt"].fillna(3) / 20 + people["income"] / 9
    scores += (people["age"] - 5 * women) / 100 - 0.02 * women
    rule = mf.Counterparts(["sex"], ["job", "hired", "debt", "income"])
    table = markdown_audit(people, scores, rule).markdowns()
    assert table["markdown"].tolist() == pytest.approx([0.02, -0.02], abs=1e-4)


def test_sets_without_their_columns_have_no_markdowns(tmp_path):
    people = applicants(60)
    with pytest.raises(ValueError, match="no counterparts"):
        mf.MarkdownLimit(mf.Subgroups(["sex"]).bind(people), 0.01)
    fair = mf.Multifair(ALIKE.bind(people), mf.Distances.known([0] * 4), 0)
    mf.save(mf.Problem(people["blind"], [fair]), tmp_path / "problem.json")
    found = mf.audit(people["blind"], mf.load(tmp_path / "problem.json").constraints)
    with pytest.raises(ValueError, match="saved problem"):
        found.markdowns()
    assert "differ by" in found.findings()[0]


def test_a_feature_that_the_metric_ignores_explains_nothing():
    people = applicants().assign(height=lambda p: p["debt"] - 3 * (p["sex"] == "f"))
    rule = mf.Counterparts(["sex"], ["income", "height"], np.diag([1.0, 0]))
    found = markdown_audit(people, 0.5 + people["income"] / 10 + people["height"] / 50, rule)
    assert found.balance().index.unique("column").tolist() == ["income"]
    assert not misses(found.markdowns(), [0.06, -0.06])
    assert found.verdict == "fail"
