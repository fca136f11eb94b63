"""A working set of cuts, and the projection onto them."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mmfair_solvers.oracles import Cut, Indices, Matrix, Vector

_RIDGE = 1e-11  # cuts can be linearly dependent


class CutPool:
    """The polyhedron ``A @ x <= b``. Rows have length 1, and remember their constraint."""

    def __init__(self, dimension: int, constraints: int) -> None:
        self.constraints = constraints
        self.A = np.zeros((0, dimension))
        self.gram = np.zeros((0, 0))
        self.b, self.lengths, self.weights = np.zeros(0), np.zeros(0), np.zeros(0)
        self.rows = np.zeros(0, dtype=np.intp)

    def add(self, slopes: Matrix, offsets: Vector, rows: Indices) -> None:
        lengths = np.sqrt(np.einsum("ij,ij->i", slopes, slopes))
        slopes = slopes / lengths[:, None]
        cross = self.A @ slopes.T
        self.gram = np.block([[self.gram, cross], [cross.T, slopes @ slopes.T]])
        self.A = np.concatenate([self.A, slopes])
        self.b = np.concatenate([self.b, offsets / lengths])
        self.lengths = np.concatenate([self.lengths, lengths])
        self.weights = np.concatenate([self.weights, np.zeros(len(rows))])
        self.rows = np.concatenate([self.rows, rows])

    def drop_unused(self) -> None:
        kept = np.flatnonzero(self.weights)
        self.gram = self.gram[np.ix_(kept, kept)]
        self.A, self.b, self.rows = self.A[kept], self.b[kept], self.rows[kept]
        self.lengths, self.weights = self.lengths[kept], self.weights[kept]

    def project(self, x: Vector) -> Vector:
        """The nearest point to ``x`` is ``x - Aᵀw``, where ``w >= 0`` solves the dual:

        minimise ½ wᵀ(AAᵀ)w - wᵀ(Ax - b), a non-negative least-squares problem.
        """
        if len(self.b):
            R = cholesky(self.gram + _RIDGE * np.eye(len(self.b)), check_finite=False)
            target = solve_triangular(R, self.A @ x - self.b, trans="T", check_finite=False)
            self.weights = nnls(R, target, maxiter=50 * len(self.b))[0]
        return x - self.weights @ self.A

    def combined(self) -> Cut:
        """The sum of the cuts, weighted as in the last projection."""
        prices = np.bincount(self.rows, self.weights / self.lengths, self.constraints)
        return Cut(self.weights @ self.A, float(self.weights @ self.b), prices.astype(float))
