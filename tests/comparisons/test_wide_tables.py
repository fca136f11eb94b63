"""Counterparts by brute force: as a stand-in for the k-d tree, and on request."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import mmfair as mf
from mmfair.comparisons import nearest, site_search
from mmfair.core import progress

TABLES = {
    "numbers": lambda rng: rng.normal(size=(300, 30)),
    "binary": lambda rng: rng.integers(2, size=(300, 12)),
    "categories": lambda rng: rng.integers(25, size=(300, 2)).astype(str),
    "an outlier": lambda rng: np.r_[np.full((1, 3), 1e11), rng.normal(size=(299, 3))],
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(TABLES[name](rng)).add_prefix("x")
    return X.assign(sex=rng.integers(2, size=300), shift=rng.integers(30, size=300)), list(X)


def pairs(people, columns, **options):
    return mf.Counterparts(["sex"], columns, **options).bind(people).pairs("sex=0 ~ counterparts")


@pytest.mark.parametrize("matched_on", [None, ["shift"]])
@pytest.mark.parametrize("name", TABLES)
def test_brute_force_in_place_of_the_tree_changes_no_pair(name, matched_on, monkeypatch):
    by_tree = pairs(*table(name), matched_on=matched_on)
    monkeypatch.setattr(nearest, "is_quicker", lambda *searches: True)
    monkeypatch.setattr(site_search, "_BATCH", 500)
    assert pairs(*table(name), matched_on=matched_on).tolist() == by_tree.tolist()


@pytest.mark.parametrize("name", TABLES)
def test_brute_force_on_request_is_exact_at_any_size_and_in_any_row_order(name, monkeypatch):
    monkeypatch.setattr(nearest, "_EXACT", 0)
    people, columns = table(name)
    found, X = pairs(people, columns, algorithm="brute"), people[columns]
    points = pd.get_dummies(X) if name == "categories" else X / X.std(ddof=0)
    apart = cdist(points, points)
    least = np.sort(apart[people["sex"] == 0][:, people["sex"] == 1])[:, :3]
    assert apart[*found.T] == pytest.approx(least.ravel(), rel=1e-3, abs=0)
    shuffled = people.sample(frac=1, random_state=0)
    again = shuffled.index.to_numpy()[pairs(shuffled, columns, algorithm="brute")]
    assert sorted(again.tolist()) == sorted(found.tolist())


def test_an_unknown_algorithm_is_refused():
    with pytest.raises(ValueError, match="algorithm"):
        mf.Counterparts(["sex"], ["x"], algorithm="tree")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_slow_work_shows_progress_on_a_terminal_only(stream, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", stream())
    pairs(*table("numbers"))
    X = mf.datasets.simulate_features(30, 2, random_state=0)
    mf.TripletMetric().fit(
        X, mf.datasets.simulate_triplets(np.eye(2), X, 100, random_state=0)
    ).refits()
    shown = [label in sys.stderr.getvalue() for label in ("Choosing", "Trying ranks", "Refitting")]
    assert shown == [stream is Terminal] * 3


def test_ctrl_c_is_heard_between_batches(monkeypatch):
    asked, usual = [], site_search.TreeSearch.nearest

    def interrupted(search, sites, width):
        asked.append(len(sites))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return usual(search, sites, width)

    monkeypatch.setattr(site_search.TreeSearch, "nearest", interrupted)
    monkeypatch.setattr(site_search, "_BATCH", 300)
    monkeypatch.setattr(nearest, "is_quicker", lambda *searches: False)
    with pytest.raises(KeyboardInterrupt):
        pairs(*table("numbers"))
    assert asked == [11, 11]
