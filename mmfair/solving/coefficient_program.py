"""A linear hypothesis as a `Program`, over whitened coefficients."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import Bounds, linprog, lsq_linear, minimize

from mmfair.core.checks import Matrix, Vector
from mmfair.core.errors import SolveError
from mmfair.model.hypotheses import Linear
from mmfair.model.problem import Problem
from mmfair.model.side import Moves
from mmfair.solving.presolve import Presolve
from mmfair.solving.program import ScoreProgram, best_multiple
from mmfair.solving.restoring import headroom, masses, means_within
from mmfair.solving.separable import bisect, finite_range, is_kinked, original, prox, respond
from mmfair_solvers.oracles import Cut, Domain

_MOST_FOR_LP = 10_000  # people
_BLOCK = 2_000  # rows, which stay in the processor's cache
_WIDEST_BOX = 1e3  # a wider one upsets backends, so only the bound uses all of it


class CoefficientProgram(ScoreProgram):
    """Scores ``Z @ θ`` with ``|θ| <= box``, and ``x = R @ θ`` where ``RᵀR`` is mean ``z zᵀ``.

    ``Z`` is a column of ones and the standardised features. If the loss is not finite beyond a
    bound, a last row keeps the scores on its side.
    """

    def __init__(self, presolve: Presolve, hypothesis: Linear) -> None:
        X, bounds = hypothesis.X, presolve.problem.bounds
        self.means = masses(presolve.problem) @ X / masses(presolve.problem).sum()
        self.spreads = hypothesis.spreads(masses(presolve.problem))
        self.max_coef = hypothesis.box(bounds)
        self.varies = (np.ptp(X, axis=0) > 0) & (self.max_coef > 0)
        self.Z = np.ones((len(X), 1 + X.shape[1]))
        features = np.subtract(X, self.means, out=self.Z[:, 1:])
        features *= self.varies / self.spreads
        box = np.where(self.varies, self.max_coef * self.spreads / presolve.unit, 1.0)
        self.points = presolve.everyone(Linear(features, np.minimum(box, _WIDEST_BOX)))
        finite = finite_range(self.points.problem)
        super().__init__(_confine(self.points.problem, finite))

        # An intercept beyond this puts every score on one side of every target. Other terms may
        # want the scores elsewhere, and get the default room that a coefficient has.
        y, (low, high) = self.problem.targets, self.problem.bounds
        near = self.fair is not None and original(self.loss).least_at_target
        blocks = np.array_split(self.Z, 1 + len(y) // max(_BLOCK, 20 * len(box)))
        furthest = max((np.abs(block[:, 1:]) @ box).max() for block in blocks)
        swing = float(furthest + np.abs(y).max()) + 1 + (not near) * 100 * (high - low)
        self.true_box = np.r_[swing, box]
        self.box = np.minimum(self.true_box, np.r_[_WIDEST_BOX * len(box), 0 * box + _WIDEST_BOX])
        self.reach = max(finite[0], -2 * swing), min(finite[1], 2 * swing)
        _, singular, Vt = np.linalg.svd(_triangle(blocks, self.masses))
        singular = np.maximum(np.pad(singular, (0, len(Vt) - len(singular))), 1e-6)
        self._spanned = singular > 1e-6
        self.R, self.R_inverse = singular[:, None] * Vt, Vt.T / singular
        self._theta = np.clip(self.R_inverse @ self.start, -self.box, self.box)

    def coefficients(self, x: Vector) -> tuple[Vector, float]:
        """``coef`` and ``intercept`` in the user's units."""
        if (
            abs(self.R_inverse[0] @ x) > 0.9 * self.box[0]
            and not original(self.loss).least_at_target
        ):
            raise SolveError("The loss keeps falling as the intercept grows, so it has no minimum.")
        theta = self.R_inverse @ x * self.points.to.unit
        coef = np.clip(theta[1:] * self.varies / self.spreads, -self.max_coef, self.max_coef)
        return coef, float(self.points.to.centre + theta[0] - self.means @ coef)

    @cached_property
    def start(self) -> Vector:
        return self.nearest(self.ideal) * self._spanned  # of equally good fits, the shortest

    @cached_property
    def domain(self) -> Domain:
        return Domain(
            len(self.box), faces=(np.r_[self.R_inverse, -self.R_inverse], np.tile(self.box, 2))
        )

    def scores(self, x: Vector) -> Vector:
        return self.Z @ (self.R_inverse @ x)

    def pull_back(self, slopes: Matrix) -> Matrix:
        return slopes @ self.Z @ self.R_inverse

    def project(self, x: Vector) -> Vector:
        if (np.abs(self.R_inverse @ x) <= self.box).all():
            return x
        return self.R @ lsq_linear(self.R, x, (-self.box, self.box), "bvls", tol=1e-14).x

    def least(self, slope: Vector) -> float:
        return -float(np.abs(slope @ self.R) @ self.true_box)

    def constant(self) -> Vector:
        return self.R[:, 0] * (self.problem.shares @ self.ideal)

    @cached_property
    def _untying(self) -> Matrix:
        """The projection onto coefficients that give equal scores within each tie."""
        ties = self.points.links.ties
        if ties.max() < 0:
            return np.eye(len(self.box) - 1)
        apart = np.column_stack([z - means_within(ties, z, self.masses) for z in self.Z.T[1:]])
        apart[np.abs(apart) < 1e-12] = 0
        basis = null_space(np.linalg.qr(apart, mode="r"), rcond=1e-10)
        return basis @ basis.T

    def restore(self, x: Vector) -> Vector | None:
        theta = self.R_inverse @ self.project(x)
        return super().restore(self.R @ np.r_[theta[0], self._untying @ theta[1:]])

    def shrunk(self, x: Vector) -> Vector:
        """Scale the coefficients as far as the limits and the box allow."""
        assert self.fair is not None
        coef = self.R_inverse[1:] @ x
        room = np.min(self.box[1:][coef != 0] / np.abs(coef[coef != 0]), initial=1e6)
        t = min(room, headroom(self.fair, self.Z[:, 1:] @ coef))
        return min((self._with_intercept(s * coef) for s in {min(t, 1), t}), key=self.objective)

    def _with_intercept(self, coef: Vector) -> Vector:
        """No gap sees the intercept, so take the best: a mean, a quantile, or else by search."""
        y, shares, scores = self.problem.targets, self.problem.shares, self.Z[:, 1:] @ coef
        if self.quadratic:
            return self.R @ np.r_[shares @ (y - scores), coef]
        if is_kinked(self.loss):
            (below, above), order = self._kink, np.argsort(y - scores)
            level = np.searchsorted(np.cumsum((shares * (above - below))[order]), -shares @ below)
            return self.R @ np.r_[(y - scores)[order[min(int(level), len(order) - 1)]], coef]
        span = (self.ideal - scores).min(), (self.ideal - scores).max()
        if not original(self.loss).least_at_target:  # it may go on falling beyond the bounds
            falling = [
                side * shares @ self.loss.subgradient(scores + end + side, y) < 0
                for side, end in zip((-1, 1), span, strict=True)
            ]
            span = tuple(np.where(falling, [-self.box[0], self.box[0]], span))
        best = bisect(
            lambda c: np.atleast_1d(shares @ self.loss.subgradient(scores + c, y)), span, 1
        )[0]
        return self.R @ np.r_[best, coef]

    @cached_property
    def _kink(self) -> tuple[Vector, Vector]:
        """The slopes of a loss with one kink, below each target and above it."""
        y = self.problem.targets
        return self.loss.subgradient(y - 1, y), self.loss.subgradient(y + 1, y)

    def bound(self, cut: Cut) -> tuple[float, Vector]:
        """Fenchel's inequality, which holds for any ``u``, with the best ``u`` that we can find.

        ``L(f, y) >= u f - L*(u)`` leaves a linear function of θ, whose minimum is at a corner.
        """
        y, shares = self.problem.targets, self.problem.shares
        if self.quadratic:
            inside = bool((self.project(self.start) == self.start).all())
            cut = cut.scaled(best_multiple(self.start, cut)) if inside else cut
            u = self.loss.subgradient(self.scores(self.project(self.start - cut.slope)), y)
        elif (
            not cut.prices.any()
            and len(y) > _MOST_FOR_LP
            and self.fair
            and np.any(self.linearize(self.project(self.start)).excess > 0)
        ):
            return self._floor, cut.prices  # the unconstrained optimum is dear, and would not do
        elif is_kinked(self.loss) and len(y) <= _MOST_FOR_LP:
            u = self._best_slopes(cut.slope @ self.R)
        else:
            u = self._smoothed_slopes(cut.slope @ self.R)
        gradient = (shares * u) @ self.Z + cut.slope @ self.R
        least = shares @ respond(self.loss, -u, y, self.reach)[1] - np.abs(gradient) @ self.true_box
        return max(
            (float(least - cut.offset), cut.prices),
            (self._floor, 0 * cut.prices),
            key=lambda b: b[0],
        )

    @cached_property
    def _floor(self) -> float:
        """The loss if everyone could have their own best score."""
        y = self.problem.targets
        return float(self.problem.shares @ respond(self.loss, 0 * y, y, self.reach)[1])

    def _best_slopes(self, pull: Vector) -> Vector:
        """For a loss with a kink, the best ``u`` solves an LP with one row per coefficient."""
        (below, above), y = self._kink, self.problem.targets
        slack, weights = np.eye(len(self.box)), len(y) * self.problem.shares
        fit = linprog(
            np.r_[weights * y, self.box, self.box],
            A_eq=np.c_[self.Z.T * weights, slack, -slack],
            b_eq=-len(y) * pull,
            bounds=np.r_[np.c_[below, above], np.tile([0, np.inf], (2 * len(slack), 1))],
            method="highs-ipm",
            options={"presolve": False},
        )
        return np.clip(fit.x[: len(y)], below, above) if fit.success else np.zeros(len(y))

    def _smoothed_slopes(self, pull: Vector) -> Vector:
        """Nearly as good and much quicker: the slopes at the optimum with rounded kinks."""
        Z, y, shares = self.Z, self.problem.targets, self.problem.shares

        def envelope(theta: Vector, step: float) -> tuple[float, Vector, Vector]:
            scores = Z @ theta
            near = prox(self.loss, scores, y, step, self.reach)
            u = (scores - near) / step
            value = self.problem.mean_loss(near) + step * (shares @ u**2) / 2 + pull @ theta
            return float(value), (shares * u) @ Z + pull, u

        for step in (0.1, 0.01):
            self._theta = minimize(
                lambda theta, step: envelope(theta, step)[:2],
                self._theta,
                args=(step,),
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(-self.box, self.box),
                options={"maxiter": 300, "maxcor": 50, "ftol": 0, "gtol": 1e-10},
            ).x
        return envelope(self._theta, step)[2]


def _triangle(blocks: list[Matrix], weights: Vector) -> Matrix:
    """R of the QR factorisation of these blocks of rows, where ``RᵀR`` weighs each row."""
    roots = np.array_split(np.sqrt(weights)[:, None], len(blocks))
    weighted = (block * root for block, root in zip(blocks, roots, strict=True))
    stacked = np.vstack([np.linalg.qr(block, mode="r") for block in weighted])
    return np.asarray(np.linalg.qr(stacked, mode="r"))


def _confine(problem: Problem, finite: tuple[float, float]) -> Problem:
    y, ends = problem.targets, zip((-1, 1), finite, strict=True)
    if not (most := {side: side * (end - y) for side, end in ends if np.isfinite(end)}):
        return problem
    terms = [*problem.terms, Moves(y, most)]
    return Problem(
        y, terms, problem.loss, problem.bounds, problem.hypothesis, weights=problem.weights
    )
