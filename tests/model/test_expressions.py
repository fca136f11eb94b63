"""Each built-in constraint's cvxpy form, which students read, against its definition."""

import cvxpy as cp
import numpy as np
import pytest

import mmfair as mf

Y, F = np.array([0.1, 0.5, 0.9]), np.array([0.4, 0.3, 1.0])
PAIRS = [(0, 1), (2, 1)]
GROUPS = mf.Comparisons.from_groups({"a": [1, 1, 0], "b": [0, 0, 1]})
NO_PAIRS = mf.Comparisons.from_pairs({"none": []}, 3)

# Each constraint, and by hand its rows' values less their limits at F.
CASES = {
    "products": (
        mf.Multifair(GROUPS, mf.Distances.known([0.1, 0.2, 0]), 0.05),
        [-0.05, 0.4, -0.05],
    ),
    "no pairs": (mf.Multifair(NO_PAIRS, mf.Distances.known([0.1]), 0), [-0.1]),
    "each pair": (mf.MetricFair(PAIRS, [0.2, 0.3]), [-0.1, 0.4]),
    "mean excess": (mf.StrongMultifair(PAIRS, [0.2, 0.3], 0.05), [0.15]),
    "moves": (mf.MoveLimit(down=0.15, up=0.35), [0.05, -0.05]),
    "own moves": (mf.MoveLimit(up=[np.inf, 0, 0.05]), [0.05]),
    "means": (mf.KeepMeans({"a": [1, 1, 0], "b": [0, 1, 0]}), [0.05, 0.2]),
    "linear": (
        mf.LinearConstraint(np.eye(3), [-np.inf, 0.5, 0.2], [0.3, np.inf, 0.6]),
        [0.1, 0.2, 0.4],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_expression_has_the_value_of_the_definition(name):
    constraint, excess = CASES[name]
    term, f = constraint.for_targets(Y), cp.Variable(3, value=F)
    assert term.expression(f).is_convex()
    assert term.expression(f).value - term.limits == pytest.approx(excess)


@pytest.mark.parametrize("name", CASES)
def test_a_model_typed_from_the_expression_has_the_exact_optimum(name):
    constraint, f = CASES[name][0], cp.Variable(3)
    term, shrink = constraint.for_targets(Y), mf.MetricFair([(0, 2)], [0.5])
    rows = [own.expression(f) <= own.limits for own in (term, shrink)] + [f >= 0, f <= 1]
    typed = cp.Problem(cp.Minimize(cp.sum_squares(f - Y) / 6), rows).solve("CLARABEL")
    assert typed == pytest.approx(
        mf.solve_exact(mf.Problem(Y, [constraint, shrink])).loss, abs=1e-7
    )


def test_a_constraint_on_moves_has_no_expression_without_targets():
    with pytest.raises(ValueError, match="for_targets"):
        mf.MoveLimit(0.1).expression(cp.Variable(3))
