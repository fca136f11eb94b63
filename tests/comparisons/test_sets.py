from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mmfair as mf
from mmfair.comparisons import sweep
from tests import brute


@st.composite
def people(draw):
    n = draw(st.integers(1, 12))

    def column(values):
        return np.array(draw(st.lists(values, min_size=n, max_size=n)))

    groups = {name: column(st.booleans()) for name in "abc"}
    return groups, column(st.integers(0, 2)), column(st.sampled_from([0, 0.1, 0.25, 0.7, 1.0]))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(people())
def test_group_products_agree_with_their_listed_pairs(drawn):
    groups, strata, scores = drawn
    sets, listed = mf.Comparisons.from_groups(groups, strata), brute.list_pairs(groups, strata)
    assert sets.names == list(listed)
    assert sets.sizes.tolist() == [len(pairs) for pairs in listed.values()]
    assert sets.mean_gaps(scores) == pytest.approx(brute.mean_gaps(listed, scores), abs=1e-14)


@pytest.mark.parametrize("seed", range(4))
def test_subgradients_touch_the_mean_gap_and_stay_below_it(seed):
    case, rng = brute.random_case(seed), np.random.default_rng(seed)
    f = case.problem.targets
    tangent = case.problem.constraints[0].sets.family.at(f)
    rows = rng.permutation(len(case.limits))
    slopes = tangent.slopes(rows)
    assert slopes @ f == pytest.approx(brute.mean_gaps(case.listed, f)[rows])
    for other in rng.normal(size=(20, len(f))):
        assert np.all(slopes @ other <= brute.mean_gaps(case.listed, other)[rows] + 1e-12)
    weights = rng.random(len(rows))
    assert tangent.slope(weights) == pytest.approx(weights[rows] @ slopes)


def test_chunks_do_not_change_gaps_or_subgradients(monkeypatch):
    rng = np.random.default_rng(0)
    groups = {name: rng.random(900) < 0.5 for name in "ab"}
    strata, f = rng.integers(3, size=900), rng.random(900)
    monkeypatch.setattr(sweep, "_CHUNK", 1)
    monkeypatch.setattr(sweep, "_KEPT", 0)
    tangent = mf.Comparisons.from_groups(groups, strata).family.at(f)
    inside = (
        np.outer(groups["a"], groups["b"]) & (strata[:, None] == strata) & ~np.eye(900, dtype=bool)
    )
    signs = np.sign(f[:, None] - f) * inside / inside.sum()
    assert tangent.values[1] == pytest.approx(np.abs(f[:, None] - f)[inside].mean())
    assert tangent.slopes(np.array([1]))[0] == pytest.approx(signs.sum(1) - signs.sum(0))


def test_the_quick_sort_is_exact_where_rounding_merges_scores():
    scores = np.r_[np.random.default_rng(0).normal(size=200_000) * 1e-20, 1, -1]
    for labels in np.zeros(len(scores), dtype=int), np.arange(len(scores)) % 1_000:
        order, ordered = sweep.sort_within(labels, scores)
        assert np.array_equal(order, np.lexsort((scores, labels)))
        assert np.array_equal(ordered, scores[order])


def test_chosen_pairs_among_many_groups():
    groups = {str(k): np.arange(60) // 2 == k for k in range(30)}
    sets = mf.Comparisons.from_groups(groups, pairs=[("3", "0"), ("1", "1")])
    assert sets.names == ["3 ~ 0", "1 ~ 1"]
    assert sets.mean_gaps(np.arange(60)) == pytest.approx([6, 1])


def test_shares_count_ordered_pairs():
    sets = mf.Comparisons.from_groups({"a": [1, 1, 1, 0], "b": [0, 0, 0, 1]})
    assert sets.shares == pytest.approx([6 / 12, 3 / 12, 0])


def test_listed_pairs_take_weights_and_repeats():
    pairs = {"weighted": [(0, 1), (1, 2)], "repeated": [(0, 1), (1, 0), (2, 1)], "none": []}
    sets = mf.Comparisons.from_pairs(pairs, 3, weights={"weighted": [3, 1]})
    assert sets.mean_gaps([0, 0.1, 0.5]) == pytest.approx([0.7 / 4, 0.6 / 3, 0])


def test_a_predicate_gives_the_pairs_that_it_accepts():
    sets = mf.Comparisons.from_predicate({"next": lambda i, j: j == i + 1}, 3)
    assert sets.mean_gaps([0, 0.1, 0.5]) == pytest.approx([0.25])
    with pytest.raises(ValueError, match="from_groups"):
        mf.Comparisons.from_predicate({"all": lambda i, j: i < j}, 5000)


def test_samples_are_uniform_over_a_sets_ordered_pairs():
    groups, strata = {"a": [1, 1, 1, 0, 1, 0], "b": [0, 1, 1, 1, 0, 1]}, [0, 0, 0, 0, 1, 1]
    listed = brute.list_pairs(groups, strata)["a ~ b"]
    drawn = mf.Comparisons.from_groups(groups, strata).sample("a ~ b", 40_000, random_state=0)
    counts = Counter(map(tuple, drawn.tolist()))
    assert set(counts) == set(listed)
    assert list(counts.values()) == pytest.approx([40_000 / len(listed)] * len(listed), rel=0.05)


def test_only_people_who_can_swap_places_share_a_cell():
    star_and_pair = [(0, 1), (0, 2), (0, 3), (4, 5), (6, 7), (7, 8), (8, 9)]
    cells = mf.Comparisons.from_pairs({"s": star_and_pair}, 10).family.cells()
    assert sorted(np.flatnonzero(cells == c).tolist() for c in set(cells)) == [
        [0], [1, 2, 3], [4, 5], [6], [7], [8], [9],
    ]  # fmt: skip


@pytest.mark.parametrize("blank", [None, np.nan, "", "  ", pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_blank_labels_form_a_stratum_of_their_own(blank, container):
    sets = mf.Comparisons.from_groups({"all": [True] * 4}, container(["x", blank, "x", None]))
    assert sets.mean_gaps([0, 0.1, 0.2, 0.9]) == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda C: C.from_pairs({"p": [(0, 1), (2, 2)]}, 3), r'pairs\["p"\], row 1.*twice'),
        (lambda C: C.from_pairs({"p": [(0, 3)]}, 3), "row 0.*from 0 to 2"),
        (lambda C: C.from_pairs({"p": [(0, -1)]}, 3), "row 0.*from 0 to 2"),
        (lambda C: C.from_pairs({"p": [(0, 1)]}, 3, {"p": [-1]}), "weights.*row 0.*negative"),
        (lambda C: C.from_pairs({"p": [(0, 1)]}, 3, {"q": [1]}), "not in pairs"),
        (lambda C: C.from_groups({"a": [1, np.nan]}), r'groups\["a"\], row 1'),
        (lambda C: C.from_groups({"a": [0, 2]}), "row 1.*mask"),
        (lambda C: C.from_groups({"a": [1, 0], "b": [1]}), '"b".* has 1 rows'),
        (lambda C: C.from_groups({"a": [1, 0]}, strata=[1]), "strata has 1 rows"),
        (lambda C: C.from_groups({"a": [1, 0]}, pairs=[("a", "z")]), "'z'"),
        (lambda C: C.from_groups({}), "empty"),
        (lambda C: C.from_groups({"a": [1]}) + C.from_groups({"a": [1]}), '"a ~ a" is repeated'),
        (lambda C: C.from_groups({"a": [1]}) + C.from_groups({"b": [1, 1]}), "1 and 2 people"),
        (lambda C: C.from_groups(dict.fromkeys(range(500))), "125,250.*limit of 100,000"),
    ],
)
def test_bad_sets_are_refused_by_name(build, message):
    with pytest.raises(ValueError, match=message):
        build(mf.Comparisons)
