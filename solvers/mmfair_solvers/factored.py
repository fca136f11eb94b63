"""Descent over a factor A, which keeps K = A Aᵀ positive semidefinite and of low rank.

A function that is convex in K is not convex in A, so these methods find a stationary point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import minimize

from mmfair_solvers.oracles import Matrix

Objective = Callable[[Matrix], tuple[float, Matrix]]
"""Maps A to the value there and the gradient with respect to A."""


@dataclass(frozen=True)
class Iterate:
    """A factor, the objective's value there, and the largest entry of its gradient in size."""

    factor: Matrix
    value: float
    slope: float


@dataclass(frozen=True)
class Descent:
    """Every iterate, the start included, and why there are no more."""

    path: list[Iterate]
    status: Literal["converged", "iteration_limit", "stalled", "diverged"]

    @property
    def factor(self) -> Matrix:
        return self.path[-1].factor


def gradient_descent(
    objective: Objective, start: Matrix, *, step_size: float, tol: float, max_iter: int
) -> Descent:
    """Repeat ``A ← A − step_size · ∇f(A)``. A step that ends above the start is not kept.

    Examples
    --------
    >>> bowl = lambda A: (float(np.sum(A**2)) / 2, A)
    >>> run = gradient_descent(bowl, np.ones((1, 1)), step_size=0.5, tol=0.2, max_iter=9)
    >>> [step.factor.item() for step in run.path], run.status
    ([1.0, 0.5, 0.25, 0.125], 'converged')
    """
    factor = start
    path: list[Iterate] = []
    for _ in range(max_iter + 1):
        value, gradient = objective(factor)
        if path and not value <= path[0].value:
            return Descent(path, "diverged")
        path.append(Iterate(factor, value, float(np.abs(gradient).max())))
        if path[-1].slope <= tol:
            return Descent(path, "converged")
        factor = factor - step_size * gradient
    return Descent(path, "iteration_limit")


def quasi_newton(
    objective: Objective, start: Matrix, *, tol: float, max_iter: int, units: Matrix | float = 1.0
) -> Descent:
    """Run L-BFGS on ``A / units``, in which the slope is measured too.

    ``units`` broadcasts against A. Units that even out the curvature save iterations.

    Examples
    --------
    >>> bowl = lambda A: (float(np.sum((A - 3) ** 2)) / 2, A - 3)
    >>> quasi_newton(bowl, np.ones((1, 2)), tol=1e-9, max_iter=9).factor.round(6)
    array([[3., 3.]])
    """
    path: list[Iterate] = []
    latest: Iterate

    def flat_objective(point: Matrix) -> tuple[float, Matrix]:
        nonlocal latest
        factor = point.reshape(start.shape) * units
        value, gradient = objective(factor)
        latest = Iterate(factor, value, float(np.abs(gradient * units).max()))
        if not path:
            path.append(latest)
        return value, (gradient * units).ravel()

    minimize(
        flat_objective,
        (start / units).ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: path.append(latest),  # a line search ends on the point it accepts
        options={"gtol": tol, "ftol": 0.0, "maxiter": max_iter, "maxfun": 25 * max_iter},
    )
    if path[-1].slope <= tol:
        return Descent(path, "converged")
    return Descent(path, "iteration_limit" if len(path) > max_iter else "stalled")
