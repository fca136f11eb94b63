"""The exact method alone, on programs whose faces are listed."""

from fractions import Fraction as Q
from itertools import count

import numpy as np
import pytest
from scipy.optimize import linprog

from mmfair_solvers.active_set import Empty, dual_active_set
from mmfair_solvers.rationals import Inverse, Rationals, zeros
from mmfair_solvers.working_set import Face, Program


def listed(h, c, A, b, low, high):
    """Each step takes the most violated row."""
    rows = [Rationals.of(row) for row in A]
    faces = [
        Face(k, Rationals(row.numerators), Q(limit) * row.denominator)
        for k, (row, limit) in enumerate(zip(rows, b, strict=True))
    ]

    def separate(x):
        worst = max(faces, key=lambda face: face.excess(x) / rows[face.label].denominator)
        return worst if worst.excess(x) > 0 else None

    ends = ([end] * len(c) for end in (low, high))
    return Program(*map(Rationals.of, (h, c, *ends)), separate)


def at_most(steps):
    taken = count()

    def tick():
        assert next(taken) < steps, "it cycles"

    return tick


@pytest.mark.parametrize("perturbed", [True, False])
def test_a_program_that_cycles_under_the_plain_ratio_test_ends(perturbed, monkeypatch):
    """With no objective, every step has length 0. With no perturbation, Bland's rule is needed."""
    if not perturbed:
        monkeypatch.setattr("mmfair_solvers.pivoting._VARIETY", 0)
    A = [[4, 2, -5, 9], [3, -4, 6, -7], [4, 2, -3, 2], [8, -7, 8, 5]]
    A += [[5, 4, -8, -7], [-7, 8, 5, -5], [1, 3, 2, -2], [0, -5, 1, 2]]
    b = [8, 1, 9, 2, 6, 6, -7, 1]
    found = dual_active_set(listed([0] * 4, [0] * 4, A, b, -9, 9), at_most(150))
    assert (np.array(A) @ list(found.x) <= b).all()


@pytest.mark.parametrize("seed", range(60))
def test_the_kkt_conditions_hold_exactly_or_the_faces_contradict(seed):
    rng = np.random.default_rng(seed)
    h, c = rng.integers(3, size=5) * (seed % 3 > 0), rng.integers(-2, 3, 5)
    A, b = rng.integers(-2, 3, (9, 5)), rng.integers(-2, 4, 9)
    program = listed(*(part.tolist() for part in (h, c, A, b)), -2, 2)
    if not linprog(c, A, b, bounds=(-2, 2)).success:
        with pytest.raises(Empty) as caught:
            dual_active_set(program, at_most(200))
        weighed = caught.value.multipliers.items()
        assert min(u for _, u in weighed) >= 0 > sum(u * face.limit for face, u in weighed)
        assert not sum(u * face.normal.numerators for face, u in weighed).any()
        return
    found = dual_active_set(program, at_most(200))
    x, held = np.array(list(found.x)), list(zip(found.working.faces, found.u, strict=True))
    assert (A @ x <= b).all()
    assert (abs(x) <= 2).all()
    assert all(u >= 0 and face.excess(found.x) == 0 for face, u in held)
    assert not (h * x + c + sum(u * face.normal.numerators for face, u in held)).any()


def test_an_inverse_follows_its_matrix_and_refuses_a_singular_one():
    R = np.array([[0, 2, 1, 3], [2, 0, 5, 0], [1, 5, -4, 1], [3, 0, 1, 0]], dtype=object)

    def assert_inverts(inverse, kept):
        product = inverse.adjugate @ R[np.ix_(kept, kept)]
        assert product.tolist() == (inverse.determinant * np.eye(len(kept), dtype=int)).tolist()

    assert Inverse(zeros(0, 0)).changed(R[:1, :1], []) is None
    assert_inverts(two := Inverse(zeros(0, 0)).changed(R[:2, :2], []), [0, 1])
    assert_inverts(three := two.changed(R[:3, 2:3], []), [0, 1, 2])
    assert_inverts(three.changed(R[:, 3:], [1]), [0, 2, 3])
    assert_inverts(three.changed(zeros(3, 0), [0, 1]), [2])
    assert two.changed(zeros(2, 0), [0]) is None
