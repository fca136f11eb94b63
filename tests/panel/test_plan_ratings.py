import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.datasets import simulate_ratings
from tests import brute

pytestmark = pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")


def population(n=5000):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"sex": rng.choice(["f", "m"], n), "school": rng.choice(4, n, p=[0.45, 0.35, 0.18, 0.02])}
    )
    x = rng.random(n)
    return mf.Subgroups(["sex", "school"]).bind(people), lambda i, j: 0.1 + 0.5 * abs(x[i] - x[j])


def test_recorded_probabilities_are_the_true_chances():
    groups, strata = {"a": [1, 1, 1, 0, 0, 1], "b": [0, 1, 1, 1, 1, 0]}, [0, 0, 0, 0, 1, 1]
    extra = {"listed": [(0, 5), (0, 1)]}
    sets = mf.Comparisons.from_groups(groups, strata) + mf.Comparisons.from_pairs(extra, 6)
    listed = list((brute.list_pairs(groups, strata) | extra).values())
    sheet = mf.plan_ratings(sets, 60_000, random_state=0)
    assert sheet["distance"].isna().all()
    ends = np.sort(sheet[["left", "right"]], axis=1)
    for (i, j), rows in sheet.groupby([ends[:, 0], ends[:, 1]]):
        chance = np.mean([(p.count((i, j)) + p.count((j, i))) / len(p) for p in listed])
        assert rows["probability"].to_numpy() == pytest.approx(chance)
        assert len(rows) / len(sheet) == pytest.approx(chance, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_the_weights_scale_is_a_true_floor_over_every_pair(seed):
    family = brute.random_case(seed).problem.constraints[0].sets.family
    odds = np.random.default_rng(seed).random(len(family.sizes))
    multiplicity = family.multiplicity(*np.triu_indices(family.n, 1)).toarray()
    assert np.all(
        multiplicity * np.nan_to_num(family.least_chance(odds), posinf=0)[:, None]
        <= odds @ multiplicity + 1e-12
    )


def test_3000_planned_ratings_beat_60000_uniform_ones_with_hoeffding():
    sets, distance = population()

    def worst(questions, method):
        ratings = simulate_ratings(distance, questions, n=sets.n, noise=0.3, random_state=0)
        found = mf.Distances.from_ratings(sets, ratings, method=method)
        return np.max(found.estimate - found.lower)

    assert worst(mf.plan_ratings(sets, 3000, 0), "betting") < worst(60_000, "hoeffding")


def test_a_sheet_survives_a_spreadsheets_rounding():
    sets, distance = population()
    ratings = simulate_ratings(distance, mf.plan_ratings(sets, 500, 0))
    rounded = ratings.assign(probability=[float(f"{p:.2e}") for p in ratings["probability"]])
    exact, saved = (mf.Distances.from_ratings(sets, table) for table in (ratings, rounded))
    assert saved.lower == pytest.approx(exact.lower)


def test_a_sheet_cannot_speak_for_sets_that_it_does_not_cover():
    young = np.arange(100) < 50
    planned_for = mf.Comparisons.from_groups({"young": young})
    ratings = mf.plan_ratings(planned_for, 1000, 0).assign(distance=0.5)
    reused = mf.Comparisons.from_groups({"all": young | ~young, "young": young})
    with pytest.warns(mf.FewRatingsWarning, match='cannot cover 2 of 3 sets: "all ~ all"'):
        found = mf.Distances.from_ratings(reused, ratings)
    assert found.lower[:2].tolist() == [0, 0]
    assert 0.45 < found.lower[2] <= 0.5


def test_a_gap_in_coverage_too_small_to_notice_is_still_allowed_for():
    rated = np.arange(100) < 97
    ratings = mf.plan_ratings(mf.Comparisons.from_groups({"g": rated}), 2000, 0).assign(
        distance=0.5
    )
    found = mf.Distances.from_ratings(mf.Comparisons.from_groups({"all": np.ones(100)}), ratings)
    assert found.lower[0] <= 0.5 * (97 * 96) / (100 * 99)  # the truth, if the rest are at 0
    assert found.upper[0] >= 1 - 0.5 * (97 * 96) / (100 * 99)  # and if they are at 1


def test_the_papers_budget_by_hand():
    sets = mf.Comparisons.from_groups({"a": [1, 1, 0, 0], "b": [0, 0, 1, 1]})
    budget = mf.rating_budget(sets, 0.1, confidence=0.9, max_distance=2)
    assert budget.uniform == np.ceil(2 * 4 * np.log(2 * 3 / 0.1) / 0.01 / (2 / 12))


def test_a_pilots_budget_gives_about_the_width_that_it_promises():
    sets, distance = population()

    def rated(size):
        return simulate_ratings(
            distance, mf.plan_ratings(sets, size, size), noise=0.3, random_state=0
        )

    budget = mf.rating_budget(sets, 0.06, pilot=rated(1000))
    found = mf.Distances.from_ratings(sets, rated(budget.planned))
    assert np.max(found.estimate - found.lower) == pytest.approx(0.03, rel=0.25)
    assert budget.planned < budget.uniform / 100


def test_one_more_set_among_hundreds_is_not_mistaken_for_planned():
    place = np.arange(600)
    sets = mf.Comparisons.from_groups({str(k): place // 10 == k for k in range(30)})
    ratings = mf.plan_ratings(sets, 5000, 0).assign(distance=0.5)
    more = sets + mf.Comparisons.from_groups({"all": place >= 0})
    with pytest.warns(mf.FewRatingsWarning, match='cannot cover.*"all ~ all"'):
        assert mf.Distances.from_ratings(more, ratings).lower[-1] == 0
