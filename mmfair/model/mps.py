"""The explicit program as an MPS file, for solvers outside Python."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any
from urllib.parse import quote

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

_LONGEST_NAME = 200  # characters. Many readers stop at 255
_KEYWORDS = {"OBJ", "NAME", "ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "QUADOBJ", "ENDATA"}


class _Model:
    """A HiGHS model, built in blocks of columns and of rows."""

    def __init__(self) -> None:
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
        self.highs.silent()
        self.taken = set(_KEYWORDS)

    def columns(self, name: str, size: int, low: ArrayLike, high: ArrayLike) -> int:
        """Returns the position of the first."""
        first = int(self.highs.getNumCol())
        self.highs.addVars(size, np.full(size, low, float), np.full(size, high, float))
        for k in range(size):
            self.highs.passColName(first + k, f"{name}{k}")
        return first

    def rows(
        self, names: str | Iterable[str], blocks: dict[int, Any], low: ArrayLike, high: ArrayLike
    ) -> None:
        """``low <= A @ columns <= high``, where A has these blocks from these first columns.

        A single name is followed by each row's number.
        """
        parts = [(first, sparse.coo_array(block)) for first, block in blocks.items()]
        rows, columns, values = np.hstack([[A.row, first + A.col, A.data] for first, A in parts])
        size = parts[0][1].shape[0]
        A = sparse.csr_array(
            (values, (rows.astype(int), columns.astype(int))), (size, self.highs.getNumCol())
        )
        ends = np.full(size, low, float), np.full(size, high, float)
        start = self.highs.getNumRow()
        self.highs.addRows(size, *ends, A.nnz, A.indptr[:-1], A.indices, A.data)
        each = (f"{names}{k}" for k in range(size)) if isinstance(names, str) else names
        for row, name in enumerate(each, start):
            self.highs.passRowName(row, self._legal(name, row))

    def _legal(self, name: str, row: int) -> str:
        """One word of ASCII, with anything else escaped as in a URL. A repeat gets its position."""
        word = quote(name.replace(" ", "_"), safe="=<>()[],&+/:", errors="replace")[:_LONGEST_NAME]
        if not word or word.upper() in self.taken:
            word += f"#{row}"
        self.taken.add(word.upper())
        return word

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
        model.rows("linear", {f: -eye, coef: space.X, intercept: np.ones((n, 1))}, 0, 0)
    elif isinstance(space, CurveBasis):
        theta = model.columns("move", space.E.shape[1], -inf, inf)
        model.rows("curves", {f: eye, theta: -space.Z}, y, y)
        for name, (G, h) in space.rows(bounds).items():
            model.rows(f"{name} ", {theta: G}, -inf, h)
    elif isinstance(space, Tied):
        model.rows("tie", {f: eye - eye[space.leaders]}, 0, 0)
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
            for side, name in (-1, f"below{k}_"), (1, f"above{k}_"):
                model.rows(name, {f: side * D, gap: -sparse.eye_array(D.shape[0])}, -inf, delta)
            model.rows(term.names, {gap: W}, -inf, term.limits)
        elif isinstance(term, LinearConstraint):
            model.rows(term.names, {f: term.A}, term.lower, term.upper)
        elif isinstance(term, Moves):
            for name, (side, ends) in zip(term.names, term.ends.items(), strict=True):
                model.rows(f"{name} ", {f: eye}, *((-inf, ends) if side > 0 else (ends, inf)))
        else:
            raise UnsupportedProblem("MPS has no place for a constraint of your own. Use to_cvxpy.")

    if isinstance(loss, Kinked):
        each = model.columns("loss", n, 0, inf)
        model.cost(each, shares)
        for name, slope in zip(("loss_below", "loss_above"), loss.slopes(y), strict=True):
            model.rows(
                name, {f: sparse.diags_array(np.full(n, slope)), each: -eye}, -inf, slope * y
            )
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
