import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import mmfair as mf
from mmfair.datasets import simulate_ratings
from mmfair.search import finding

TAU = 0.02


def planted(seed, shift, n=2000):
    """Scores as far apart as the metric allows, but for a shift of the people with a, b and c."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(rng.integers(2, size=(n, 6)), columns=list("abcdef"))
    people["merit"] = merit = rng.random(n)
    hidden = people[["a", "b", "c"]].all(axis=1).to_numpy()

    def distance(i, j):
        return 0.4 * abs(merit[i] - merit[j])

    ratings = simulate_ratings(distance, 12_000, n=n, noise=0.15, random_state=rng)
    return 0.2 + 0.4 * merit + shift * hidden, people, mf.Ratings(ratings, people), hidden


def true_limits(sets, people, tau):
    return sets.mean_gaps(0.4 * people["merit"]) + tau


def names_the_conjunction(findings):
    sides = [side for name in findings.to_frame().index for side in name.split(" ~ ")]
    return any({"a=1", "b=1", "c=1"} <= set(side.split(" & ")) for side in sides)


def test_a_conjunction_that_no_single_column_shows_is_found():
    found, tau = 0, 0.06
    for seed in range(20):
        scores, people, ratings, _ = planted(seed, shift=0.25)
        single = mf.Subgroups(list("abcdef")).bind(people)
        assert np.all(single.mean_gaps(scores) <= true_limits(single, people, tau))
        found += names_the_conjunction(
            mf.search_audit(scores, people, ratings, tau, random_state=seed)
        )
    assert found >= 18


def test_alarms_on_scores_at_the_very_limit_are_as_rare_as_stated():
    alarms = 0
    for seed in range(40):
        scores, people, ratings, _ = planted(seed, shift=0, n=300)
        alarms += mf.search_audit(
            scores, people, ratings, 0, confidence=0.9, random_state=seed
        ).found
    assert alarms <= 4


def test_a_rule_describes_exactly_its_set_and_its_bound_is_true():
    scores, people, ratings, _ = planted(0, shift=0.25)
    findings = mf.search_audit(scores, people, ratings, TAU)
    for name, mask in findings.sets.groups.items():
        query = (
            name.replace("<=", " le ").replace("=", "==").replace(" le ", "<=").replace("&", "and")
        )
        assert mask.all() if name == "anyone" else mask.tolist() == people.eval(query).tolist()
    excess = findings.sets.mean_gaps(scores) - true_limits(findings.sets, people, TAU)
    assert np.all(
        (findings.to_frame()["excess_lower"] > 0) & (findings.to_frame()["excess_lower"] < excess)
    )


def test_any_regressor_can_be_the_learner():
    scores, people, ratings, _ = planted(1, shift=0.25)
    learner = HistGradientBoostingRegressor(max_iter=30)
    assert names_the_conjunction(mf.search_audit(scores, people, ratings, 0.06, learner=learner))


def test_finding_nothing_claims_nothing():
    scores, people, _, _ = planted(0, shift=0, n=200)
    findings = mf.search_audit(scores, people, mf.Metric([[1.0]], ["merit"], 0.4), TAU)
    assert (findings.found, findings.sets, len(findings.to_frame())) == (False, None, 0)
    assert "does not prove" in repr(findings)


@pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")
@pytest.mark.parametrize("source", ["ratings", "metric"])
def test_repair_goes_on_until_none_is_found(source):
    scores, people, ratings, hidden = planted(2, shift=0.25, n=600)
    similarity = ratings if source == "ratings" else mf.Metric([[1.0]], ["merit"], 0.4)
    repair = mf.search_repair(scores, people, similarity, TAU, tol=1e-2)
    assert repair.rounds[0].found
    assert repair.status == "none found"
    sets = repair.solution.problem.constraints[-1].sets
    assert np.all(sets.mean_gaps(repair.scores) <= true_limits(sets, people, TAU) + 1e-9)
    assert repair.scores[hidden].mean() - repair.scores[~hidden].mean() < 0.15


def test_a_repair_that_runs_out_of_rounds_says_so():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"town": rng.choice(list("abcdefgh"), 400), "x": rng.random(400)})
    with pytest.warns(UserWarning, match="max_rounds"):
        repair = mf.search_repair(
            rng.random(400), people, mf.Metric([[1.0]], ["x"], 0.5), 0, max_rounds=1
        )
    assert repair.status == "round_limit"


def test_one_group_scoring_above_another_is_found_among_noisy_columns():
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        people = pd.DataFrame(rng.random((200, 8))).add_prefix("x").assign(sex=["f", "m"] * 100)
        ratings = simulate_ratings(
            lambda i, j: 0 * i + 0.1, 1500, n=200, noise=0.1, random_state=rng
        )
        scores = 0.2 + 0.1 * rng.random(200) + 0.25 * (people["sex"] == "m")
        findings = mf.search_audit(
            scores, people, mf.Ratings(ratings, people), TAU, random_state=seed
        )
        found += "sex=f ~ sex=m" in findings.to_frame().index
    assert found >= 9


def test_matching_keeps_pairs_within_strata_and_blanks_can_be_a_rule():
    people = pd.DataFrame({"income": [*range(100), *[np.nan] * 100], "flat": 0.0})
    scores, alike = 0.3 + 0.4 * people["income"].isna(), mf.Metric([[1.0]], ["flat"])
    found = mf.search_audit(scores, people, alike, TAU).sets.names
    assert found == ["income=(blank) ~ not income=(blank)"]
    assert not mf.search_audit(scores, people, alike, TAU, matched_on=["income"]).found


def test_findings_are_confirmed_on_pairs_that_the_learner_never_saw(monkeypatch):
    # Every pair has a distance of its own, so the rows that confirm can be identified.
    people = pd.DataFrame({"town": ["north", "south"] * 300})
    left, right = np.arange(0, 600, 2), np.arange(1, 600, 2)
    ratings = pd.DataFrame({"left": left, "right": right, "distance": left / 6000})
    learned, candidates = [], finding.candidates
    monkeypatch.setattr(
        finding,
        "candidates",
        lambda f, pairs, *a: learned.append(pairs) or candidates(f, pairs, *a),
    )
    scores = np.tile([0.9, 0.1], 300)
    row = mf.search_audit(scores, people, mf.Ratings(ratings, people), 0.01).to_frame().iloc[0]
    unseen = ratings[~ratings["left"].isin(learned[0].ravel())]
    assert (len(unseen), row["pairs_checked"]) == (150, 150)
    assert row["distance"] == pytest.approx(unseen["distance"].mean(), rel=1e-12)


def test_a_linear_model_is_repaired_against_what_a_search_finds():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"town": rng.integers(2, size=300), "debt": rng.random(300)})
    labels = 0.2 + 0.3 * people["town"] + 0.3 * people["debt"]
    similarity = mf.Metric([[1.0]], ["debt"], lipschitz=0.3)
    repair = mf.search_repair(
        labels, people, similarity, 0.02, hypothesis=mf.Linear(people), tol=1e-2
    )
    assert (repair.status, repair.rounds[0].found) == ("none found", True)
    assert repair.scores == pytest.approx(people @ repair.solution.coef + repair.solution.intercept)
    assert repair.solution.coef[0] < 0.12
    assert repair.solution.coef[1] > 0.15
