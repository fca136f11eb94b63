"""A finding is the set that was tested, whatever the design of the sheet."""

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from tests.search.designs import DESIGNS, case, trial, true_excesses

pytestmark = pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")


def trials(scores_are, design, count):
    each = [trial(scores_are, design, s, give_sets=s % 2, confidence=0.8) for s in range(count)]
    return np.sum(each, axis=0)


@pytest.mark.parametrize("design", DESIGNS)
def test_scores_at_the_limit_are_accused_no_more_often_than_stated(design):
    _, false = trials("at the limit", design, 10)
    assert false <= 2


@pytest.mark.parametrize("design", DESIGNS[1:])
def test_where_the_plan_looks_is_unfair_and_the_rest_is_fair(design):
    scores_are = "marked down" if "counterparts" in design else "a small rough group"
    found, false = trials(scores_are, design, 6)
    assert (found, false) == (6, 0)


def test_a_finding_is_named_for_the_pairs_that_it_holds():
    scores, people, ratings, sets, tau, _ = case("marked down", "counterparts", 0, budget=3000)
    compared = {frozenset(pair) for name in sets.names for pair in sets.pairs(name).tolist()}
    rated = {frozenset(pair) for pair in ratings.ratings[["left", "right"]].to_numpy().tolist()}
    for given, prefix, frame in (sets, "compared: ", compared), (None, "rated: ", rated):
        found = mf.search_audit(scores, people, ratings, tau, sets=given).sets
        assert found.names[0].startswith(prefix)
        assert {frozenset(pair) for pair in found.pairs(found.names[0]).tolist()} <= frame


def test_a_plan_for_all_pairs_confirms_whole_products_only_in_its_own_strata():
    people = pd.DataFrame({"town": ["north", "south"] * 100, "shift": [0, 0, 1, 1] * 50})
    scores = np.where(people["town"] == "north", 0.7, 0.3)
    for matched_on, prefix in (None, ""), (["shift"], "rated: "):
        sets = mf.Subgroups(["town"], matched_on=matched_on).bind(people)
        ratings = mf.Ratings(mf.plan_ratings(sets, 900, 0).assign(distance=0.1), people)
        found = mf.search_audit(scores, people, ratings, 0.05, sets=sets, columns=["town"])
        assert found.sets.names == [f"{prefix}town=north ~ town=south"]


def test_ratings_of_some_people_say_nothing_of_the_others():
    people = pd.DataFrame({"town": ["north", "south"] * 200})
    scores = np.where((people["town"] == "north") & (people.index < 100), 0.7, 0.3)
    sheet = mf.datasets.simulate_ratings(lambda i, j: 0 * i + 0.1, 900, n=100, random_state=0)
    findings = mf.search_audit(scores, people, mf.Ratings(sheet, people[:100]), 0.05)
    assert findings.found
    assert (true_excesses(findings, scores, np.full((400, 400), 0.1), 0.05) > 0).all()


@pytest.mark.parametrize("design", DESIGNS[3:])
@pytest.mark.parametrize("give_sets", [True, False])
def test_a_repair_from_counterpart_ratings_does_not_flatten_the_scores(design, give_sets):
    scores, people, ratings, sets, tau, _ = case("marked down", design, 0, budget=3000)
    repair = mf.search_repair(scores, people, ratings, tau, sets=sets if give_sets else None)
    assert repair.rounds[0].found
    assert repair.scores.std() > 0.85 * scores.std()
    women = (people["sex"] == "f").to_numpy()
    moves = repair.scores - scores
    assert moves[women].mean() - moves[~women].mean() > 0.02


@pytest.mark.parametrize("give_sets", [True, False])
def test_a_stripped_sheet_is_noticed_by_columns_that_are_not_searched(give_sets):
    design = "counterparts, no probabilities"
    scores, people, ratings, sets, tau, true = case("marked down", design, 0, n=3000, budget=900)
    searched = people.assign(town=np.arange(3000) % 3), ratings, tau
    options = {"columns": ["town"], "sets": sets if give_sets else None}
    findings = mf.search_audit(scores, *searched, **options)
    assert findings.found
    assert (true_excesses(findings, scores, true, tau) > 0).all()
    assert mf.search_repair(scores, *searched, **options).scores.std() > 0.85 * scores.std()


def test_an_aimed_round_is_never_learned_from_while_an_earlier_one_confirms():
    _, people, ratings, *_ = case("a small rough group", "aimed", 0)
    learning, confirming = (share.draws.rounds for share in ratings.sources(people, 1, 2, seed=0))
    assert (learning.max(), confirming.min(), confirming.max()) == (2, 2, 3)


def test_a_study_searches_the_pairs_that_its_sheets_were_planned_for():
    scores, people, ratings, _, tau, true = case("marked down", "counterparts", 0, budget=3000)
    rule = mf.Counterparts(["sex", "isles"], ["debt"])
    review = mf.Study(people.assign(score=scores), rule, ratings, tau=tau).audit(search=True)
    assert review.search.sets.names[0].startswith("compared: ")
    assert (true_excesses(review.search, scores, true, tau) > 0).all()


def test_the_report_says_what_a_findings_name_means(tmp_path):
    scores, people, ratings, _, tau, _ = case("marked down", "counterparts", 0, budget=3000)
    rule = mf.Counterparts(["sex", "isles"], ["debt"])
    review = mf.Study(people.assign(score=scores), rule, ratings, tau=tau).audit(search=True)
    review.write_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "“compared:” contains only the pairs that the audit compares" in page
    assert "“rated:”" not in page
