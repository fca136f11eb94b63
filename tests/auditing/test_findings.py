"""Who is scored lower, what could not be seen, and how much the verdict rests on the settings."""

import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from tests import brute
from tests.support import FEATURES, MarkedDown


@pytest.fixture(scope="module")
def credit():
    return MarkedDown()


def town(n=60, seed=0):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"sex": rng.choice(["f", "m"], n), "area": rng.integers(3, size=n)})
    return people.assign(debt=rng.random(n), late=rng.integers(2, size=n))


RULES = {
    "products": mf.Subgroups(["sex", "area"], matched_on=["late"]),
    "counterparts": mf.Counterparts(["sex", "area"], ["debt"]),
    "neighbours": mf.Neighbours([[1.0]], ["sex"], columns=["debt"]),
}


@pytest.mark.parametrize("kind", RULES)
def test_lean_is_the_mean_signed_difference_over_the_listed_pairs(kind):
    people = town()
    sets, f = RULES[kind].bind(people), np.random.default_rng(0).random(60)
    table = mf.audit(f, [mf.Multifair(sets, mf.Distances.known([0] * len(sets)), 0)]).to_frame()
    for name in sets.names:
        first, second = sets.pairs(name).T
        assert sets.groups[name.removeprefix("near: ").split(" ~ ")[0]][first].all()
        assert table.loc[name, "lean"] == pytest.approx(np.mean(f[first] - f[second]), abs=1e-12)
        assert table.loc[name, "gap"] == pytest.approx(np.mean(abs(f[first] - f[second])))


def test_a_products_pairs_are_those_of_the_definition():
    case = brute.random_case(3)
    sets = case.problem.constraints[0].sets
    for name, pairs in case.listed.items():
        assert sorted(map(tuple, sets.pairs(name))) == sorted(pairs)


def test_lean_of_weighted_pairs_and_of_the_stricter_notions_by_hand():
    pairs, f = [(0, 1), (2, 0)], [0.5, 0.9, 0.6]
    sets = mf.Comparisons.from_pairs({"s": pairs}, 3, {"s": [3, 1]})
    fair = [mf.MetricFair(pairs, [1, 1]), mf.StrongMultifair(pairs, [1, 1], 0)]
    table = mf.audit(f, [mf.Multifair(sets, mf.Distances.known([1]), 0), *fair]).to_frame()
    assert table["lean"].tolist() == pytest.approx([-0.275, -0.4, 0.1, -0.15])


@pytest.mark.parametrize("kind", RULES)
def test_blind_spots_agree_with_a_scan(kind):
    people = town()
    sets, f = RULES[kind].bind(people), people["debt"].to_numpy() / 2
    gaps = sets.mean_gaps(f)
    fair = [mf.Multifair(sets, mf.Distances(gaps, 1.1 * gaps, 1.3 * gaps), 0.02)]
    listed, grid = {name: sets.pairs(name) for name in sets.names}, np.linspace(0, 1, 2001)
    for name, spot in mf.audit(f, fair).blind_spots().iterrows():
        marked = f - grid[:, None] * sets.groups[name]
        scan = np.array(
            [abs(marked[:, p[:, 0]] - marked[:, p[:, 1]]).mean(1) for p in listed.values()]
        ).T
        passes, fails = (scan <= 1.1 * gaps + 0.02).all(1), (scan > 1.3 * gaps + 0.02).any(1)
        assert spot["passes_up_to"] == pytest.approx(grid[passes].max(), abs=5e-4)
        assert spot["fails_from"] == pytest.approx(grid[fails].min(), abs=5e-4)


def test_blind_spots_at_their_ends():
    sets = mf.Comparisons.from_groups({"all": [1, 1], "one": [1, 0]}, pairs=[("all", "all")])
    fair = [mf.Multifair(sets, mf.Distances([0.2], [0.1], [0.3]), 0)]
    assert mf.audit([0.5, 0.5], fair).blind_spots().loc["all"].tolist() == [2, np.inf, np.inf]
    assert mf.audit([0.3, 0.5], fair).blind_spots().loc["one"].tolist() == pytest.approx(
        [1, 0, 0.1]
    )
    assert mf.audit([0.0, 0.5], fair).blind_spots().loc["one"].tolist() == [1, 0, 0]


def test_the_worst_treated_people_stand_beside_their_counterparts():
    people = pd.DataFrame({"sex": list("fffmmm"), "debt": [0.0, 10, 20, 0, 10, 23]})
    sets = mf.Counterparts(["sex"], ["debt"], k=1).bind(people)
    scores = [0.5, 0.3, 0.2, 0.6, 0.6, 0.6]
    rated = mf.audit(scores, [mf.Multifair(sets, mf.Distances.known([0, 0]), 0)]).worst_people(2)
    assert rated.index.tolist() == [2, 1]
    assert rated.loc[2, ["counterparts", "counterpart_scores"]].tolist() == [[5], [0.6]]
    apart = mf.Distances.from_metric(sets, [[1.0]], people[["debt"]], 0.1)
    measured = mf.audit(scores, [mf.Multifair(sets, apart, 0)]).worst_people()
    assert measured.index.tolist()[0] == 1  # the metric allows person 2 most of their gap
    with pytest.raises(ValueError, match="Counterparts"):
        mf.audit(
            [0, 1],
            [mf.Multifair(mf.Comparisons.from_groups({"a": [1, 1]}), mf.Distances.known([0]), 0)],
        ).worst_people()


@pytest.mark.parametrize("kind", ["products", "counterparts"])
def test_the_verdict_turns_at_the_break_even_values(kind):
    people = town(600)
    sets, X = RULES[kind].bind(people), people[["debt"]]
    metric = mf.TripletMetric(1).fit(
        X, mf.datasets.simulate_triplets([[9.0]], X, 400, random_state=0)
    )
    f = people["debt"] / 2 + 0.1 * (people["sex"] == "m")

    def audited(tau=0.01, lipschitz=0.1):
        return mf.audit(
            f, [mf.Multifair(sets, mf.Distances.from_metric(sets, metric, X, lipschitz), tau)]
        )

    for setting, row in audited().break_even().iterrows():
        values = np.outer(row[["fail_below", "pass_from"]], [0.999, 1.001]).ravel()
        verdicts = [audited(**{setting: value}).verdict for value in values]
        assert verdicts[0] == "fail" != verdicts[1]
        assert verdicts[2] != "pass" == verdicts[3]


def test_counterparts_see_what_group_products_miss(credit):
    fair, blind, women = [credit.fair()], credit.blind, credit.women
    assert mf.audit(blind, fair).passed
    assert mf.audit(blind - 0.02 * women, fair).verdict == "fail"
    assert mf.audit(blind / (1 + women), fair).verdict == "fail"
    said = "People with SEX=female are scored 0.1 below similar people with SEX=male, on average."
    assert mf.audit(credit.marked, fair).findings() == [said]
    assert "Warning" not in str(mf.audit(blind, fair))

    products = [credit.fair(mf.Subgroups(["SEX", "EDUCATION"]))]
    missed = mf.audit(credit.marked, products)
    assert missed.passed
    assert "Warning: Everyone with" in str(missed)
    assert "--similar-on" in mf.report.render_report(missed)
    edge = mf.audit(blind, products).blind_spots(["SEX=female"])["fails_from"].item()
    around = [mf.audit(blind - s * women, products).verdict for s in (edge - 1e-4, edge + 1e-4)]
    assert around == ["undecided", "fail"]


def test_a_markdown_of_one_intersection_fails_at_depth_two(credit):
    fair = [credit.fair(mf.Counterparts(["SEX", "EDUCATION"], FEATURES, depth=2))]
    few = credit.women & (credit.people["EDUCATION"] == "other").to_numpy()
    assert mf.audit(credit.blind, fair).passed
    assert (
        mf.audit(credit.blind - 0.1 * few, fair)
        .worst()
        .index[0]
        .startswith("SEX=female & EDUCATION=other")
    )
    assert "SEX=female & EDUCATION=other are scored 0.1 below" in str(
        mf.audit(credit.blind - 0.1 * few, fair)
    )


def test_a_sentence_never_turns_a_counterpart_set_round():
    """Most women are where women are favoured, and most men where men are."""
    people = pd.DataFrame({"sex": list("ffffmmmm"), "x": [0, 0, 0, 10, 0, 10, 10, 10]})
    people = pd.concat([people] * 100, ignore_index=True)
    fair = mf.Multifair(
        mf.Counterparts(["sex"], ["x"], k=1).bind(people), mf.Distances.known([0, 0]), 0
    )
    said = mf.audit([0.8, 0.8, 0.8, 0.5, 0.5, 0.7, 0.7, 0.7] * 100, [fair]).findings()
    assert [" above " in sentence for sentence in said] == [True, True]


def test_the_worst_treated_come_from_every_constraint():
    fair = [mf.MetricFair([(0, 1)], [0.1]), mf.MetricFair([(2, 3)], [0.1])]
    assert mf.audit([0.1, 0.9, 0.3, 0.6], fair).worst_people().index.tolist() == [0, 2]
