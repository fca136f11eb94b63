import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.comparisons import nearest
from tests import brute

WOMEN = "sex=f ~ counterparts"


def crowd(n, seed=0, decimals=8):
    rng = np.random.default_rng(seed)
    columns = {
        "sex": rng.choice(["f", "m"], n),
        "town": rng.choice(["a", "b", "c"], n),
        "debt": (1000 * rng.normal(size=n).round(decimals)),
        "late": rng.integers(3, size=n),
    }
    return pd.DataFrame(columns, index=[f"id{k}" for k in range(n)])


def by_id(sets, people):
    return {
        name: sorted(map(tuple, people.index.to_numpy()[sets.pairs(name)])) for name in sets.names
    }


def euclidean(a, b):
    return float(np.linalg.norm(a - b))


@pytest.mark.parametrize("decimals", [8, 0])
@pytest.mark.parametrize("matched", [False, True])
@pytest.mark.parametrize("kind", ["columns", "matrix", "function"])
def test_each_member_gets_the_k_nearest_people_outside_their_group(kind, matched, decimals):
    people = crowd(90, decimals=decimals)
    numbers = people[["debt", "late"]]
    if kind == "columns":
        options = {"similar_on": ["debt", "late", "town"]}
        points = np.c_[numbers / numbers.std(ddof=0), pd.get_dummies(people["town"]).astype(float)]
    else:
        options = {
            "similar_on": ["debt", "late"],
            "metric": np.eye(2) if kind == "matrix" else euclidean,
        }
        points = numbers.to_numpy(float)
    rule = mf.Counterparts(["sex"], **options, k=4, matched_on=["town"] if matched else None)
    pairs, women = rule.bind(people).pairs(WOMEN), (people["sex"] == "f").to_numpy()
    assert len(np.unique(pairs, axis=0)) == len(pairs) == 4 * women.sum()
    for member in np.flatnonzero(women):
        allowed = ~women & (
            (people["town"] == people["town"].iloc[member]).to_numpy() | (not matched)
        )
        apart, chosen = (
            np.linalg.norm(points - points[member], axis=1),
            pairs[pairs[:, 0] == member, 1],
        )
        assert allowed[chosen].all()
        assert apart[chosen] == pytest.approx(np.sort(apart[allowed])[:4])


@pytest.mark.parametrize("exact", [True, False])
def test_pairs_depend_on_neither_row_order_nor_other_columns(exact, monkeypatch):
    monkeypatch.setattr(nearest, "_EXACT", 10**6 * exact)
    people = crowd(600, decimals=1)
    rule = mf.Counterparts(["sex", "town"], ["debt", "late"], depth=2)
    shuffled = people.sample(frac=1, random_state=0).assign(score=np.arange(600))
    assert by_id(rule.bind(shuffled), shuffled) == by_id(rule.bind(people), people)


def test_an_id_breaks_ties_alike_as_a_number_and_as_text():
    people = pd.DataFrame({"sex": list("fm") * 4, "debt": 0.0}, index=range(10, 18))
    rule = mf.Counterparts(["sex"], ["debt"], k=1)
    pairs = rule.bind(people).pairs(WOMEN).tolist()
    assert rule.bind(people.set_axis(people.index.astype(str))).pairs(WOMEN).tolist() == pairs
    assert pairs == [
        [0, 1],
        [2, 1],
        [4, 1],
        [6, 3],
    ]  # sheets that panels have filled in rely on this


@pytest.mark.parametrize("debt", [np.zeros(1000), np.r_[np.zeros(500), np.tile([-1.0, 1.0], 250)]])
@pytest.mark.filterwarnings("ignore:There are no close")
def test_tied_people_share_the_role_of_counterpart(debt):
    people = pd.DataFrame({"sex": np.repeat(["f", "m"], 500), "debt": debt})
    chosen = mf.Counterparts(["sex"], ["debt"]).bind(people).pairs(WOMEN)[:, 1]
    assert np.bincount(chosen).max() <= 12  # about Poisson with mean 3
    assert len(set(chosen)) > 450
    assert abs(debt[chosen].mean()) < 0.15


def test_sets_are_named_and_grouped_as_by_subgroups():
    people = crowd(200)
    sets = mf.Counterparts(["sex", "town"], ["debt"], depth=2).bind(people)
    expected = mf.Subgroups(["sex", "town"], depth=2).bind(people).groups
    assert sets.names == [f"{name} ~ counterparts" for name in expected]
    assert all((sets.groups[name] == mask).all() for name, mask in expected.items())


def test_blanks_booleans_and_dates_make_people_alike_too():
    people = pd.DataFrame(
        {
            "sex": list("fffmmm"),
            "debt": [np.nan, 1, 1, 1, 1, np.nan],
            "owner": [True, True, False, False, True, True],
            "born": pd.to_datetime(["1970", "1990", "1950", "1951", "1989", "1971"]),
        }
    )
    sets = mf.Counterparts(["sex"], ["debt", "owner", "born"], k=1).bind(people)
    assert sets.pairs(WOMEN).tolist() == [[0, 5], [1, 4], [2, 3]]


def test_a_group_with_no_close_counterparts_is_named():
    people = crowd(200).assign(proxy=lambda p: 1.0 * (p["sex"] == "f"))
    with pytest.warns(UserWarning, match='no close counterparts for "sex=f", "sex=m"'):
        mf.Counterparts(["sex"], ["debt", "proxy"]).bind(people)
    with pytest.warns(UserWarning, match="no close counterparts"):
        assert not mf.Counterparts(["sex"], ["debt"], matched_on=["sex"]).bind(people).sizes.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "similar_on columns, or a metric"),
        ({"similar_on": ["debt"], "k": 0}, "k must be"),
        ({"similar_on": ["debt"], "metric": np.eye(2)}, "names 1 features"),
        ({"similar_on": ["wage"]}, 'no column "wage"'),
        ({"similar_on": ["name"]}, "300 different texts"),
    ],
)
def test_bad_rules_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mf.Counterparts(["sex"], **options).bind(crowd(300).assign(name=lambda p: p.index))


@pytest.mark.parametrize("solver", ["cvxpy", "switching", "cutting-plane"])
def test_every_solver_repairs_counterpart_sets(solver):
    people = crowd(40)
    sets = mf.Counterparts(["sex"], ["debt"]).bind(people)
    y = (0.5 + people["debt"] / 10_000 - 0.1 * (people["sex"] == "f")).to_numpy()
    fair = mf.Multifair(sets, mf.Distances.known([0.02, 0.02]), 0.01)
    case = brute.Case(
        mf.Problem(y, [fair]), {s: sets.pairs(s).tolist() for s in sets.names}, [0.03] * 2
    )
    solution = mf.solve(case.problem, solver, 1e-2)
    assert solution.lower_bound - 1e-9 <= case.optimum() <= solution.loss + 1e-9


@pytest.mark.parametrize(
    "spoil", [lambda x: x * 1e200, lambda x: x.mask(x.index == "id0", 9999999999)]
)
@pytest.mark.filterwarnings("ignore:The column .debt. has the value 9999999999")
def test_an_outlier_or_a_huge_unit_does_not_make_everyone_tie(spoil):
    people, rule = (
        crowd(200).assign(debt=lambda p: p["debt"] / 1000),
        mf.Counterparts(["sex"], ["debt"], k=1),
    )
    plain, spoilt = (
        rule.bind(p).pairs(WOMEN) for p in (people, people.assign(debt=spoil(people["debt"])))
    )
    assert (plain != spoilt).any(axis=1).sum() <= 3
