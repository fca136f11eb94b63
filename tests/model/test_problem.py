import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.model.losses import LOSSES
from mmfair.model.minimisers import prox, respond
from tests import brute


@pytest.mark.parametrize(("loss", "value"), [("squared", 5.0), ("absolute", 3.0), ("hinge", 0.6)])
def test_the_judge_by_hand(loss, value):
    verdict = brute.pair_problem([10, 20], 1, 0.5, loss=loss, bounds=(10, 20)).evaluate([12, 16])
    assert (verdict.loss, verdict.violation) == pytest.approx((value, 2.5))


def test_free_scores_outside_the_bounds_are_a_violation():
    assert brute.pair_problem().evaluate([1.2, 1.2]).violation == pytest.approx(0.2)


@pytest.mark.parametrize(
    "loss", [*(make((0, 1)) for make in LOSSES.values()), mf.Huber(0.2)], ids=str
)
def test_a_losses_forms_agree_with_a_search_over_a_grid(loss):
    y, grid = np.array([0.0, 1.0]), np.linspace(0, 1, 10_001)[:, None]
    f, values = np.array([0.3, 0.6]), loss.value(grid, y)
    assert loss.expression(cp.Constant(f), y).value == pytest.approx(loss.value(f, y))
    assert np.all(values >= loss.value(f, y) + loss.subgradient(f, y) * (grid - f) - 1e-12)
    for u in np.random.default_rng(0).normal(0, 2, size=(20, 2)):
        assert respond(loss, u, y, (0, 1))[1] == pytest.approx((u * grid + values).min(0), abs=1e-6)
    nearest = grid[(values + (grid - f) ** 2 / 0.2).argmin(0), 0]
    assert prox(loss, f, y, 0.1, (0, 1)) == pytest.approx(nearest, abs=1e-3)


def test_a_hundred_people_make_five_constraint_objects():
    problem, _ = brute.column_problem(100)
    model = problem.to_cvxpy()
    assert len(model.constraints) == 5
    model.problem.solve(solver="CLARABEL")
    assert model.problem.value == pytest.approx(mf.solve(problem, tol=1e-5).loss, rel=1e-4)


def test_a_column_of_targets_is_flattened():
    problem = brute.pair_problem(pd.DataFrame({"score": [0.0, 1.0]}))
    assert mf.solve(problem).scores.shape == (2,)


def test_a_problem_does_not_change_with_its_arguments():
    y = np.array([0.0, 1.0])
    problem = brute.pair_problem(y)
    y[0] = 0.5
    assert problem.targets[0] == 0
    with pytest.raises(AttributeError):
        problem.loss = "absolute"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": [0, np.nan]}, "targets, row 1"),
        ({"targets": [np.inf, 0]}, "targets, row 0"),
        ({"targets": [0, 1.5]}, "targets, row 1.*bounds"),
        ({"targets": np.zeros((2, 2))}, "one column"),
        ({"targets": [0, 0.5], "loss": "hinge"}, "targets, row 1.*hinge"),
        ({"loss": "huber"}, '"squared"'),
        ({"bounds": (1, 0)}, "low < high"),
        ({"tau": -0.1}, "tau"),
        ({"tau": np.nan}, "tau"),
        ({"distance": np.nan}, "values, row 0"),
        ({"hypothesis": mf.Linear([[1.0]])}, "X has 1 rows"),
    ],
)
def test_bad_problems_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        brute.pair_problem(**options)


def test_pairs_must_fit_the_people():
    with pytest.raises(ValueError, match="pairs, row 1"):
        mf.Problem([0, 1], [mf.MetricFair([(0, 1), (0, 2)], [0.1, 0.1])])
    with pytest.raises(ValueError, match="over 2 people, but 3"):
        mf.Problem([0, 1, 1], brute.pair_problem().constraints)
