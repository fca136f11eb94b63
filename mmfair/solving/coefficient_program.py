"""A linear hypothesis as a `Program`, over whitened coefficients."""

from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import Bounds, linprog, lsq_linear, minimize

from mmfair.core.checks import Matrix, Vector
from mmfair.model.hypotheses import Linear
from mmfair.model.problem import Problem, unchecked_problem
from mmfair.solving.program import ScoreProgram, best_multiple
from mmfair.solving.restoring import Links, limit_floor, means_within
from mmfair_solvers.oracles import Cut

_MOST_FOR_LP = 10_000  # people
_WIDEST_BOX = 1e3  # a wider one upsets backends, so only the bound uses all of it


class CoefficientProgram(ScoreProgram):
    """Scores ``Z @ θ`` with ``|θ| <= box``, and ``x = R @ θ`` where ``RᵀR = ZᵀZ / n``.

    ``Z`` is a column of ones and the standardised features. Scores are in units of the targets'
    spread.
    """

    def __init__(self, problem: Problem, hypothesis: Linear) -> None:
        X, y = hypothesis.X, problem.targets
        n = len(y)
        self.centre = float(y.mean())
        self.unit = float(y.std()) if np.ptp(y) > 0 else problem.bounds[1] - problem.bounds[0]
        self.means, self.spreads = X.mean(axis=0), hypothesis._spreads()
        self.max_coef = hypothesis._box(problem.bounds)
        varies = (np.ptp(X, axis=0) > 0) & (self.max_coef > 0)
        features = (X - self.means) / self.spreads * varies
        box = np.where(varies, self.max_coef * self.spreads / self.unit, 1.0)
        low, high = (np.array(problem.bounds) - self.centre) / self.unit
        standardised = unchecked_problem(
            targets=(y - self.centre) / self.unit,
            constraints=tuple(
                c._merged(np.arange(n), np.ones(n), self.unit) for c in problem.constraints
            ),
            loss=problem.loss,
            bounds=(low, high),
            hypothesis=Linear(features, np.minimum(box, _WIDEST_BOX)),
        )
        super().__init__(standardised)
        self.ties, self.varies = Links.of(problem).ties, varies

        # An intercept beyond this puts every score on one side of every target.
        swing = float((np.abs(features) @ box).max() + np.abs(standardised.targets).max()) + 1
        self.Z, self.true_box = np.c_[np.ones(n), features], np.r_[swing, box]
        self.box = np.minimum(self.true_box, np.r_[_WIDEST_BOX * len(box), 0 * box + _WIDEST_BOX])
        self.reach = (-2 * swing, 2 * swing)
        _, singular, Vt = np.linalg.svd(np.linalg.qr(self.Z / np.sqrt(n), mode="r"))
        singular = np.maximum(np.pad(singular, (0, len(Vt) - len(singular))), 1e-6)
        self.R, self.R_inverse = singular[:, None] * Vt, Vt.T / singular

    def coefficients(self, x: Vector) -> tuple[Vector, float]:
        """``coef`` and ``intercept`` in the user's units."""
        theta = self.R_inverse @ x * self.unit
        coef = np.clip(theta[1:] * self.varies / self.spreads, -self.max_coef, self.max_coef)
        return coef, float(self.centre + theta[0] - self.means @ coef)

    @cached_property
    def start(self) -> Vector:
        return self.nearest(self.problem.targets)

    def scores(self, x: Vector) -> Vector:
        return self.Z @ (self.R_inverse @ x)

    def pull_back(self, slopes: Matrix) -> Matrix:
        return slopes @ self.Z @ self.R_inverse

    def project(self, x: Vector) -> Vector:
        if (np.abs(self.R_inverse @ x) <= self.box).all():
            return x
        return self.R @ lsq_linear(self.R, x, (-self.box, self.box), "bvls", tol=1e-14).x

    @cached_property
    def _untying(self) -> Matrix:
        """The projection onto coefficients that give equal scores within each tie."""
        shares = self.problem._shares
        apart = np.column_stack([z - means_within(self.ties, z, shares) for z in self.Z.T[1:]])
        apart[np.abs(apart) < 1e-12] = 0
        basis = null_space(np.linalg.qr(apart, mode="r"), rcond=1e-10)
        return basis @ basis.T

    def restore(self, x: Vector) -> Vector:
        """Scale the coefficients as far as the limits and the box allow."""
        coef = self._untying @ (self.R_inverse @ self.project(x))[1:]
        room = np.min(self.box[1:][coef != 0] / np.abs(coef[coef != 0]), initial=1e6)
        t = min(room, self.problem._headroom(self.Z[:, 1:] @ coef, limit_floor(self.problem)))
        return min((self._with_intercept(s * coef) for s in (min(t, 1), t)), key=self.objective)

    def _with_intercept(self, coef: Vector) -> Vector:
        """No constraint sees the intercept, so take the best: a mean, or else a quantile."""
        residuals = self.problem.targets - self.Z[:, 1:] @ coef
        if self.quadratic:
            return self.R @ np.r_[residuals.mean(), coef]
        (below, above), order = self._kink, np.argsort(residuals)
        level = np.searchsorted(np.cumsum((above - below)[order]), -below.sum())
        return self.R @ np.r_[residuals[order[min(level, len(order) - 1)]], coef]

    @cached_property
    def _kink(self) -> tuple[Vector, Vector]:
        """The slopes of a loss that is not quadratic, below each target and above it."""
        loss, y = self.problem._loss, self.problem.targets
        return loss.subgradient(y - 1, y), loss.subgradient(y + 1, y)

    def bound(self, cut: Cut) -> tuple[float, Vector]:
        """Fenchel's inequality, which holds for any ``u``, with the best ``u`` that we can find.

        ``L(f, y) >= u f - L*(u)`` leaves a linear function of θ, whose minimum is at a corner.
        """
        problem = self.problem
        loss, y, shares = problem._loss, problem.targets, problem._shares
        if self.quadratic:
            inside = bool((self.project(self.start) == self.start).all())
            cut = cut.scaled(best_multiple(self.start, cut)) if inside else cut
            u = loss.subgradient(self.scores(self.project(self.start - cut.slope)), y)
        elif len(y) <= _MOST_FOR_LP:
            u = self._best_slopes(cut.slope @ self.R)
        else:
            u = self._smoothed_slopes(cut.slope @ self.R)
        gradient = (shares * u) @ self.Z + cut.slope @ self.R
        bound = -shares @ loss.conjugate(u, y, self.reach) - np.abs(gradient) @ self.true_box
        bound -= cut.offset
        return (float(bound), cut.prices) if bound > 0 else (0.0, 0 * cut.prices)

    def _best_slopes(self, pull: Vector) -> Vector:
        """For a loss with a kink, the best ``u`` solves an LP with one row per coefficient."""
        (below, above), y = self._kink, self.problem.targets
        slack = np.eye(len(self.box))
        fit = linprog(
            np.r_[y, self.box, self.box],
            A_eq=np.c_[self.Z.T, slack, -slack],
            b_eq=-len(y) * pull,
            bounds=np.r_[np.c_[below, above], np.tile([0, np.inf], (2 * len(slack), 1))],
            method="highs-ipm",
            options={"presolve": False},
        )
        return np.clip(fit.x[: len(y)], below, above) if fit.success else np.zeros(len(y))

    def _smoothed_slopes(self, pull: Vector) -> Vector:
        """Nearly as good and much quicker: the slopes at the optimum with rounded kinks."""
        problem, Z = self.problem, self.Z
        loss, y = problem._loss, problem.targets

        def envelope(theta: Vector, step: float) -> tuple[float, Vector, Vector]:
            scores = Z @ theta
            near = loss.prox(scores, y, step)
            u = (scores - near) / step
            value = problem._mean_loss(near) + step * np.mean(u**2) / 2 + pull @ theta
            return value, u @ Z / len(y) + pull, u

        theta = np.clip(self.R_inverse @ self.start, -self.box, self.box)
        for step in (0.1, 0.01):
            theta = minimize(
                lambda theta, step: envelope(theta, step)[:2],
                theta,
                args=(step,),
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(-self.box, self.box),
                options={"maxiter": 300, "maxcor": 50, "ftol": 0, "gtol": 1e-10},
            ).x
        return envelope(theta, step)[2]
