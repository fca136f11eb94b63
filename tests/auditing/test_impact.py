"""What a repair does to people: the impact table, its harms, and one person's explanation."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import mmfair as mf
from tests import brute


def test_the_impact_table_agrees_with_scikit_learn_group_by_group():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"sex": rng.choice(["f", "m"], 400), "town": rng.integers(3, size=400)})
    before = rng.random(400).round(2)  # with ties, and scores on the threshold and the bins' edges
    after, labels = (0.8 * before + 0.2 * rng.random(400)).round(2), rng.random(400) < before
    table = mf.impact(before, after, people, labels, 0.5)
    masks = {"Everyone": np.ones(400, dtype=bool)} | mf.Subgroups(["sex", "town"]).bind(
        people
    ).groups
    assert table.index.tolist() == list(masks)
    for name, mask in masks.items():
        for stage, scores in ("before", before[mask]), ("after", after[mask]):
            y, decided = labels[mask], scores >= 0.5
            (_, false_positive), (false_negative, _) = metrics.confusion_matrix(
                y, decided, normalize="true"
            )
            seen, said = calibration_curve(y, scores, n_bins=10, strategy="uniform")
            sizes = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], scores))
            expected = {
                "mean": scores.mean(),
                "spread": scores.std(),
                "auc": metrics.roc_auc_score(y, scores),
                "brier": metrics.brier_score_loss(y, scores),
                "calibration": scores.mean() - y.mean(),
                "calibration_error": np.average(abs(seen - said), weights=sizes[sizes > 0]),
                "approved": decided.mean(),
                "error_rate": metrics.zero_one_loss(y, decided),
                "false_positive_rate": false_positive,
                "false_negative_rate": false_negative,
            }
            assert {k: table.loc[name, f"{k}_{stage}"] for k in expected} == pytest.approx(expected)
        (_, gained), (lost, _) = metrics.confusion_matrix(before[mask] >= 0.5, after[mask] >= 0.5)
        assert table.loc[name, ["gained", "lost"]].tolist() == [gained, lost]


def test_figures_that_a_group_cannot_have_are_blank():
    groups = {"good": [1, 1, 0], "nobody": [0, 0, 0]}
    table = mf.impact([400, 600, 800], None, groups, [1, 1, 0], 500)
    assert (
        table.loc["good", ["auc_before", "false_positive_rate_before", "brier_before"]].isna().all()
    )
    assert table.loc["nobody"].drop("people").isna().all()
    assert (
        mf.impact([400, 600, 800], None, groups, [1, 1, 0], bounds=(400, 800)).loc[
            "good", "brier_before"
        ]
        == 0.625
    )
    with pytest.raises(ValueError, match="labels, row 1"):
        mf.impact([0, 1], None, ["a", "b"], [0, 2])


def two_groups(lower, upper=None, side=(), **options):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"sex": np.tile(["f", "m"], 100), "debt": np.repeat(rng.random(100), 2)})
    sets = mf.Counterparts(["sex"], ["debt"], k=1).bind(people)
    known = mf.Distances([lower] * 2, [lower] * 2, [upper or lower] * 2)
    scores = 0.2 + 0.6 * people["debt"] + 0.1 * (people["sex"] == "m")
    return mf.solve(mf.Problem(scores, [mf.Multifair(sets, known, 0, **options), *side]), tol=1e-5)


def kinds(solution):
    return [harm.kind for harm in mf.harms(solution)]


def test_each_harm_is_named_and_its_remedy_removes_it():
    assert "fell by 0.04 on average" in mf.harms(two_groups(0.02))[0].detail
    assert kinds(two_groups(0.02)) == ["levelled_down"]
    assert kinds(two_groups(0.02, side=[mf.MoveLimit(down=0)])) == []
    assert kinds(two_groups(0.02, 0.5)) == ["levelled_down", "unproven"]
    assert kinds(two_groups(0.02, 0.5, enforce="upper")) == []

    y = np.random.default_rng(0).random(50)
    everyone = mf.Comparisons.from_groups({"all": np.ones(50)})
    assert kinds(
        mf.solve(mf.Problem(y, [mf.Multifair(everyone, mf.Distances.known([0.1]), 0)]))
    ) == ["flattened"]


def test_a_move_is_shared_among_the_sets_by_hand():
    # Person 0 rises to t, and each partner falls to t plus their limit: 3 t = 0 + 0.7 + 0.5.
    solution = mf.solve(
        mf.Problem([0, 0.8, 0.7], [mf.MetricFair([(0, 1), (0, 2)], [0.1, 0.2])]), tol=1e-6
    )
    found = mf.explain(solution, 0)
    assert found.moves.to_dict() == pytest.approx({"0 ~ 1": 0.3, "0 ~ 2": 0.1}, abs=1e-4)
    assert found.counterparts["after"].to_dict() == pytest.approx({1: 0.5, 2: 0.6}, abs=1e-4)
    assert "raised by 0.4" in repr(found)


def test_a_limit_on_moves_is_named_for_what_it_held_back():
    found = mf.explain(two_groups(0.02, side=[mf.MoveLimit(down=0)]), 1)
    assert "was not changed" in found.sentence
    assert found.moves["limit on moves down"] == pytest.approx(0.08, abs=2e-3)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("seed", [0, 2, 3])
def test_the_sets_account_for_everyones_move(seed, loss):
    problem = brute.random_case(seed, loss).problem
    solution = mf.solve(problem, "cvxpy", 1e-6)
    for person in range(20):
        moves = mf.explain(solution, person).moves.drop("solver's tolerance", errors="ignore")
        assert moves.sum() == pytest.approx(
            solution.scores[person] - problem.targets[person], abs=2e-3
        )
