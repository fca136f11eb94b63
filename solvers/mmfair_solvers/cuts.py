"""A working set of cuts, and the projection onto them.

The nearest point to ``x`` with ``A @ z <= b`` is ``x - Aᵀw``, where ``w >= 0`` minimises
``½ |Aᵀw|² - wᵀ(Ax - b)``: a non-negative least-squares problem with one unknown for each cut.
Any ``w >= 0`` gives a valid cut, so solving it roughly can only cost rounds.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls

from mmfair_solvers.oracles import Cut, Indices, Slopes, Vector

_RIDGE = 1e-11  # cuts can be linearly dependent
_GRADIENT_STEPS = 60


def row_lengths(slopes: Slopes) -> Vector:
    return np.sqrt((slopes * slopes).sum(axis=1))


class CutPool:
    """Many sparse cuts. Rows of ``A`` have length 1, and remember their constraint."""

    def __init__(self, dimension: int, constraints: int) -> None:
        self.constraints = constraints
        self.A: Slopes = sparse.csr_array((0, dimension))
        self.b, self.lengths, self.weights = np.zeros(0), np.zeros(0), np.zeros(0)
        self.rows = np.zeros(0, dtype=np.intp)

    def add(self, slopes: Slopes, offsets: Vector, rows: Indices) -> None:
        """Replace the cuts that the last projection did not use with these."""
        lengths, kept = row_lengths(slopes), np.flatnonzero(self.weights)
        self._replace_rows(kept, slopes * (1 / lengths)[:, None])
        self.b = np.r_[self.b[kept], offsets / lengths]
        self.lengths = np.r_[self.lengths[kept], lengths]
        self.weights = np.r_[self.weights[kept], np.zeros(len(rows))]
        self.rows = np.r_[self.rows[kept], rows]

    def project(self, x: Vector) -> Vector:
        excess = self.A @ x - self.b
        self.weights = self._dual(excess) if (excess > 0).any() else np.zeros(len(excess))
        return x - self.weights @ self.A

    def combined(self) -> Cut:
        """The sum of the cuts, weighted as in the last projection."""
        prices = np.bincount(self.rows, self.weights / self.lengths, self.constraints)
        return Cut(self.weights @ self.A, float(self.weights @ self.b), prices.astype(float))

    def _replace_rows(self, kept: Indices, new: Slopes) -> None:
        self.A = sparse.vstack([self.A[kept], sparse.csr_array(new)], "csr")

    def _dual(self, excess: Vector) -> Vector:
        """Accelerated projected gradient steps, from the last weights."""
        A, AT = self.A, self.A.T
        probe = np.random.default_rng(0).standard_normal(len(excess))
        for _ in range(15):  # power iteration, for the step size
            probe = A @ (AT @ (probe / np.linalg.norm(probe)))
        step = 1 / (1.2 * np.linalg.norm(probe))
        w = ahead = self.weights
        momentum = 0
        for _ in range(_GRADIENT_STEPS):
            new = np.maximum(ahead - step * (A @ (AT @ ahead) - excess), 0)
            momentum = 0 if (ahead - new) @ (new - w) > 0 else momentum + 1
            w, ahead = new, new + momentum / (momentum + 3) * (new - w)
        return w


class DenseCutPool(CutPool):
    """A few hundred dense cuts, with their Gram matrix and an exact projection."""

    def __init__(self, dimension: int, constraints: int) -> None:
        super().__init__(dimension, constraints)
        self.A, self.gram = np.zeros((0, dimension)), np.zeros((0, 0))

    def _replace_rows(self, kept: Indices, new: Slopes) -> None:
        A = np.empty((len(kept) + new.shape[0], self.A.shape[1]))
        self.A.take(kept, axis=0, out=A[: len(kept)], mode="clip")
        A[len(kept) :] = new.toarray() if sparse.issparse(new) else new
        gram = np.empty((len(A), len(A)))
        gram[: len(kept), : len(kept)] = self.gram[np.ix_(kept, kept)]
        gram[len(kept) :] = A[len(kept) :] @ A.T
        gram[:, len(kept) :] = gram[len(kept) :].T.copy()
        self.A, self.gram = A, gram

    def _dual(self, excess: Vector) -> Vector:
        """Guess which weights are positive, starting from the last ones. That is usually quick."""
        Q = self.gram + _RIDGE * np.eye(len(excess))
        positive = (self.weights > 0) | (Q @ self.weights < excess)
        for _ in range(10):
            w = np.zeros(len(excess))
            factor = cho_factor(Q[positive][:, positive], check_finite=False)
            w[positive] = cho_solve(factor, excess[positive], check_finite=False)
            wrong = np.where(positive, w < 0, Q @ w < excess - 1e-13)
            if not wrong.any():
                return w
            positive ^= wrong
        R = cholesky(Q, check_finite=False)
        target = solve_triangular(R, excess, trans="T", check_finite=False)
        return nnls(R, target, maxiter=50 * len(excess))[0]
