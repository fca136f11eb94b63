import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from tests import brute


def groups(people, *args, **options):
    found = mf.Subgroups(*args, **options).bind(pd.DataFrame(people)).groups
    return {name: np.flatnonzero(mask).tolist() for name, mask in found.items()}


def test_a_rule_gives_the_sets_of_its_masks_and_strata():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"sex": rng.choice(["f", "m"], 20), "h": rng.integers(2, size=20)})
    people["k"], f = rng.integers(2, size=20), rng.random(20)
    masks = {f"sex={s}": people["sex"] == s for s in "fm"}
    listed = brute.list_pairs(masks, 2 * people["h"] + people["k"])
    sets = mf.Subgroups(["sex"], matched_on=["h", "k"]).bind(people)
    assert sets.names == list(listed)
    assert sets.mean_gaps(f) == pytest.approx(brute.mean_gaps(listed, f))


def test_depth_adds_the_intersections_that_have_members():
    assert groups({"a": [0, 0, 1], "b": ["x", "y", "y"]}, ["a", "b"], depth=2) == {
        "a=0": [0, 1], "a=1": [2], "b=x": [0], "b=y": [1, 2],
        "a=0 & b=x": [0], "a=0 & b=y": [1], "a=1 & b=y": [2],
    }  # fmt: skip


def test_many_valued_numbers_are_cut_at_quantiles():
    assert groups({"age": [*range(20, 36), np.nan]}, ["age"], bins=2) == {
        "age<=27": list(range(8)), "age>27": list(range(8, 16)), "age=(blank)": [16],
    }  # fmt: skip


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_ranges_hold_the_same_people_in_any_units(factor):
    x = np.random.default_rng(0).normal(size=50)
    assert list(groups({"x": x * factor}, "x").values()) == list(groups({"x": x}, "x").values())


@pytest.mark.parametrize("column", [[1, None, 10, 2], ["1", "", "10", " 2"], [1.0, np.nan, 10, 2]])
@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_blank_labels_are_a_group_however_they_are_held(column, dtype):
    found = groups({"g": pd.Series(column, dtype=dtype)}, ["g"])
    assert list(found.items()) == [("g=1", [0]), ("g=2", [3]), ("g=10", [2]), ("g=(blank)", [1])]


def test_a_rule_keeps_nothing_from_one_table_to_the_next():
    people, rule = pd.DataFrame({"g": list("aabbcc")}), mf.Subgroups(["g"])
    assert len(rule.bind(people[:4])) == 3
    assert len(rule.bind(people)) == 6
    assert rule == mf.Subgroups(["g"])


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ({"other": [1]}, 'no column "g".*"other"'),
        ({"g": [1, np.inf]}, "row 1"),
        ({"g": [*range(20), np.inf]}, "row 20"),
        ({"g": [f"id{k}" for k in range(20_000)]}, "limit.*an id"),
        ({"g": []}, "no rows"),
    ],
)
def test_bad_tables_are_refused(people, message):
    with pytest.raises(ValueError, match=message):
        groups(people, ["g"])
