"""The explicit program as an MPS file, for solvers outside Python."""

from __future__ import annotations

from os import PathLike, fspath
from pathlib import Path
from typing import Any

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mmfair.core.errors import UnsupportedProblem
from mmfair.model.curves import CurveBasis
from mmfair.model.fairness import Fairness
from mmfair.model.formulas import Formulas
from mmfair.model.hypotheses import Linear, Tied
from mmfair.model.losses import Kinked, Squared
from mmfair.model.side import LinearConstraint, Moves


class _Model:
    """A HiGHS model, built in blocks of columns and of rows."""

    def __init__(self) -> None:
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
        self.highs.silent()

    def columns(self, name: str, size: int, low: ArrayLike, high: ArrayLike) -> int:
        """Returns the position of the first."""
        first = int(self.highs.getNumCol())
        self.highs.addVars(size, np.full(size, low, float), np.full(size, high, float))
        for k in range(size):
            self.highs.passColName(first + k, f"{name}{k}")
        return first

    def rows(self, blocks: dict[int, Any], low: ArrayLike, high: ArrayLike) -> None:
        """``low <= A @ columns <= high``, where A has these blocks from these first columns."""
        parts = [(first, sparse.coo_array(block)) for first, block in blocks.items()]
        rows, columns, values = np.hstack([[A.row, first + A.col, A.data] for first, A in parts])
        size = parts[0][1].shape[0]
        A = sparse.csr_array(
            (values, (rows.astype(int), columns.astype(int))), (size, self.highs.getNumCol())
        )
        ends = np.full(size, low, float), np.full(size, high, float)
        self.highs.addRows(size, *ends, A.nnz, A.indptr[:-1], A.indices, A.data)

    def cost(self, first: int, costs: ArrayLike) -> None:
        each = np.array(costs, dtype=float)
        self.highs.changeColsCost(len(each), first + np.arange(len(each)), each)


def _scores(model: _Model, problem: Formulas) -> int:
    """Add the scores' columns, and the hypothesis's rows. Returns the position of the first."""
    space, y, bounds = problem.space, problem.targets, problem.bounds
    n, eye, inf = len(y), sparse.eye_array(len(y), format="csr"), np.inf
    f = model.columns("f", n, *((-inf, inf) if problem.fits_a_model else bounds))
    if isinstance(space, Linear):
        box = space.box(bounds)
        coef = model.columns("coef", space.X.shape[1], -box, box)
        intercept = model.columns("intercept", 1, -inf, inf)
        model.rows({f: -eye, coef: space.X, intercept: np.ones((n, 1))}, 0, 0)
    elif isinstance(space, CurveBasis):
        theta = model.columns("move", space.E.shape[1], -inf, inf)
        model.rows({f: eye, theta: -space.Z}, y, y)
        for G, h in space.rows(bounds).values():
            model.rows({theta: G}, -inf, h)
    elif isinstance(space, Tied):
        model.rows({f: eye - eye[space.leaders]}, 0, 0)
    return f


def write_mps(problem: Formulas, path: str | PathLike[str]) -> None:
    if Path(path).suffix != ".mps":
        raise ValueError(f"{path} must end in .mps.")
    problem.check_listing()
    model, y, loss, shares = _Model(), problem.targets, problem.loss_function, problem.shares
    n, eye, inf = len(y), sparse.eye_array(len(y)), np.inf
    f = _scores(model, problem)

    for k, term in enumerate(problem.terms):
        if isinstance(term, Fairness):
            _, D, W, delta = term.pairwise(n)
            gap = model.columns(f"gap{k}_", D.shape[0], 0, inf)
            for side in -1, 1:
                model.rows({f: side * D, gap: -sparse.eye_array(D.shape[0])}, -inf, delta)
            model.rows({gap: W}, -inf, term.limits)
        elif isinstance(term, LinearConstraint):
            model.rows({f: term.A}, term.lower, term.upper)
        elif isinstance(term, Moves):
            model.rows({f: eye}, term.ends.get(-1, -inf), term.ends.get(1, inf))
        else:
            raise UnsupportedProblem("MPS has no place for a constraint of your own. Use to_cvxpy.")

    if isinstance(loss, Kinked):
        each = model.columns("loss", n, 0, inf)
        model.cost(each, shares)
        for slope in (np.full(n, side) for side in loss.slopes(y)):
            model.rows({f: sparse.diags_array(slope), each: -eye}, -inf, slope * y)
    elif isinstance(loss, Squared):
        model.cost(f, -shares * y)
        model.highs.changeObjectiveOffset(shares @ y**2 / 2)
        size = model.highs.getNumCol()
        starts = np.minimum(np.arange(size), n)
        model.highs.passHessian(
            size, n, highspy.HessianFormat.kTriangular, starts, np.arange(n), np.array(shares)
        )
    else:
        raise UnsupportedProblem("MPS takes the squared, absolute and hinge losses. Use to_cvxpy.")
    if model.highs.writeModel(fspath(path)) == highspy.HighsStatus.kError:
        raise OSError(f"{path} could not be written. Check that its folder exists.")
