import numpy as np
import pytest

import mmfair as mf

SETS = mf.Comparisons.from_pairs({"<b>x</b>": [(0, 1)], "b": [(0, 2)], "c": [(0, 3)], "d": []}, 4)


def fair(unit=1.0):
    known = mf.Distances([0.15 * unit] * 4, [0.1 * unit] * 4, [0.2 * unit] * 4)
    return mf.Multifair(SETS, known, tau=0.05 * unit)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_the_four_verdicts_in_any_units(unit):
    found = mf.audit(np.array([0, 0.15, 0.25, 0.2501]) * unit, [fair(unit)])
    assert found.to_frame()["verdict"].tolist() == ["pass", "undecided", "fail", "empty"]
    assert found.worst().index.tolist() == ["c", "b", "<b>x</b>", "d"]
    assert (found.verdict, found.passed) == ("fail", False)


def test_undecided_is_not_a_pass():
    assert not mf.audit([0, 0, 0, 0.2], [fair()]).passed
    assert mf.audit([0, 0, 0, 0.15 + 5e-10], [fair()]).passed


def test_other_constraints_are_audited_too():
    pairs, delta = [(0, 1), (1, 2)], [0.1, 0.5]
    table = mf.audit(
        [0, 0.3, 0.4], [mf.MetricFair(pairs, delta), mf.StrongMultifair(pairs, delta, 0.1)]
    ).to_frame()
    assert table["gap"].tolist() == pytest.approx([0.3, 0.1, 0.1])
    assert table["verdict"].tolist() == ["fail", "pass", "pass"]


def test_names_stay_text_in_a_notebook():
    scores = [0, 0.5, 0, 0]
    for shown in mf.audit(scores, [fair()]), mf.solve(mf.Problem(scores, [fair()])):
        assert "&lt;b&gt;x&lt;/b&gt;" in shown._repr_html_()


def test_bad_scores_are_refused_by_row():
    with pytest.raises(ValueError, match="scores, row 2"):
        mf.audit([0, 0, np.nan, 0], [fair()])
    with pytest.raises(ValueError, match=r"scores, row 1.*bounds"):
        mf.audit([0, 2, 0, 0], [fair()], bounds=(0, 1))


def test_bounds_far_too_wide_change_no_verdict():
    assert mf.audit([0, 0.5, 0, 0], [fair()], bounds=(0, 1e9)).verdict == "fail"


def test_nothing_assessed_is_no_pass():
    nobody = mf.Comparisons.from_groups({"a": [1]})
    assert not mf.audit([0.5], [mf.Multifair(nobody, mf.Distances.known([0]), 0)]).passed


def test_sets_without_ratings_do_not_crowd_out_those_near_to_failing():
    sets = mf.Comparisons.from_pairs({"unrated": [(0, 1)], "rated": [(0, 2)]}, 3)
    known = mf.Distances([np.nan, 0.1], [0, 0.08], [1, 0.12], counts=[0, 99], scarce=[True, False])
    found = mf.audit([0, 0.9, 0.11], [mf.Multifair(sets, known, 0)])
    assert found.worst().index.tolist() == ["rated", "unrated"]
