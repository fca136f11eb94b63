"""A feasible point near a stalled iterate, found by freezing the iterate's order."""

import numpy as np
from scipy.optimize import isotonic_regression, minimize

from mmfair_solvers.oracles import SeparableProgram, Vector

_MOST_ENTRIES = 20_000_000  # in the matrix of frozen constraints


def polish(program: SeparableProgram, x: Vector, target: Vector, prices: Vector) -> Vector:
    """The nearest feasible point to ``target`` among those in the same order as ``x``.

    On that cone every constraint is linear, ``A z <= b``. For given prices λ the best ``z`` is the
    isotonic regression of ``target - Aᵀλ``, and L-BFGS-B maximises over λ, from ``prices``.
    """
    scale = program.scale
    levels = x / scale
    # Ties are broken here, so that the order and the tangents agree on them.
    levels = levels + 1e-11 * np.ptp(levels) * np.linspace(0, 1, len(x))
    x = levels * scale
    order = np.lexsort((levels, program.blocks))
    here = program.linearize(x)
    tightness = np.where(prices > 0, np.inf, here.excess / (program.limits + 1e-300))
    rows = np.argsort(-tightness)[: min(np.sum(tightness > -0.05), _MOST_ENTRIES // len(x))]
    A = here.slopes(rows)
    lengths = np.linalg.norm(A, axis=1)
    rows, A, lengths = rows[lengths > 0], A[lengths > 0], lengths[lengths > 0]
    if len(rows) == 0:
        return x
    b = (A @ x - here.excess[rows]) / lengths
    A = A.take(order, axis=1) / lengths[:, None]
    target, scale = target[order], scale[order]
    block = np.cumsum(np.diff(program.blocks[order], prepend=program.blocks.min()) > 0)
    unit = np.linalg.norm(x[order] - target)

    def best_response(weights: Vector) -> Vector:
        levels = (target - unit * (weights @ A)) / scale
        apart = 2 * np.ptp(levels) * block  # so that one regression never pools two blocks
        return (isotonic_regression(levels + apart, weights=scale**2).x - apart) * scale

    def negative_dual(weights: Vector) -> tuple[float, Vector]:
        z = best_response(weights)
        excess = (A @ z - b) / unit
        return -float(np.sum((z - target) ** 2) / (2 * unit**2) + weights @ excess), -excess

    fit = minimize(
        negative_dual,
        prices[rows] * lengths / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(rows),
        options={"maxiter": 300, "maxcor": 30, "ftol": 0, "gtol": 1e-9},
    )
    polished = np.empty_like(x)
    polished[order] = best_response(fit.x)
    return polished
