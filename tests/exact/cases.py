"""Small problems that are often degenerate, each beside the same program written for cvxpy."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import mmfair as mf
from tests import brute


@dataclass
class Case:
    problem: mf.Problem
    rows: list
    """Functions from scores and τ to cvxpy expressions, which must be at most 0."""

    def __post_init__(self):
        y, loss, weights = self.problem.targets, self.problem.loss, self.problem.weights
        self.f, self.tau = cp.Variable(len(y)), cp.Parameter()
        self.fair = [row(self.f, self.tau) <= 0 for row in self.rows] + [self.f >= 0, self.f <= 1]
        if weights is None:
            self.loss = brute.mean_loss(loss, self.f, y)
        else:
            each = [brute.mean_loss(loss, self.f[i : i + 1], y[i : i + 1]) for i in range(len(y))]
            self.loss = cp.hstack(each) @ (weights / weights.sum())
        self.model = cp.Problem(cp.Minimize(100 * self.loss), self.fair)
        self.feasibility = cp.Problem(cp.Minimize(0), self.fair)

    def optimum(self, tau):
        """The least loss, or infinity."""
        self.tau.value = float(tau)
        with warnings.catch_warnings(action="ignore"):
            if self.problem.loss != "squared":
                return self.model.solve("SCIPY") / 100
            if self.feasibility.solve("SCIPY") == np.inf:  # which the simplex method is surer of
                return np.inf
            return self.model.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11) / 100

    def widest_range(self, tau, scores):
        """How much any one score varies over the optima, given one of them."""
        self.tau.value, towards = float(tau), cp.Parameter(len(scores))
        if self.problem.loss == "squared":  # strictly convex in everyone who counts
            weights = self.problem.weights
            who = np.arange(len(scores)) if weights is None else np.flatnonzero(weights)
            optimal = self.f[who] == scores[who]
        else:
            self.f.value = scores
            optimal = self.loss <= self.loss.value + 1e-11
        model = cp.Problem(cp.Maximize(towards @ self.f), [*self.fair, optimal])

        def furthest(direction):
            towards.value = direction
            with warnings.catch_warnings(action="ignore"):
                return model.solve("SCIPY")

        return max(furthest(unit) + furthest(-unit) for unit in np.eye(len(scores)))


TAUS = 0.0, 0.05, 0.0, 0.02


def case(seed, most_people=12, always_sets=False):
    """Tied targets, limits of 0, repeated sets, people of no weight, and limits that conflict."""
    rng = np.random.default_rng([seed, 3])
    n, loss, tau = int(rng.integers(2, most_people + 1)), brute.LOSSES[seed % 3], TAUS[seed % 4]
    digits = rng.choice([1, 1, 2, 17])
    y = rng.random(n).round(0 if loss == "hinge" else digits)

    def numbers(low, high, size=None):
        return np.round(np.clip(rng.uniform(low, high, size), 0, None), digits)

    def some_pairs(count):
        return [tuple(rng.choice(n, 2, replace=False)) for _ in range(count)]

    def multifair(sets, listed):
        distances = numbers(-0.05, 0.5, len(listed))
        own = [(pairs, d) for pairs, d in zip(listed, distances, strict=True) if pairs]
        rows = [lambda f, t, p=p, d=d: cp.mean(brute.gaps(f, p)) - d - t for p, d in own]
        return mf.Multifair(sets, mf.Distances.known(distances), tau), rows

    def products():
        groups = {name: rng.random(n) < 0.5 for name in "ab"}
        groups["c"] = groups["a"] if rng.random() < 0.5 else ~groups["a"]
        strata = rng.integers(2, size=n) if rng.random() < 0.25 else None
        listed = list(brute.list_pairs(groups, strata).values())
        return multifair(mf.Comparisons.from_groups(groups, strata), listed)

    def listed():
        pairs = {"p": (first := some_pairs(4)), "q": some_pairs(2), "again": first}
        return multifair(mf.Comparisons.from_pairs(pairs, n), list(pairs.values()))

    def each_pair():
        pairs, delta = some_pairs(4), numbers(-0.1, 0.6, 4)
        return mf.MetricFair(pairs, delta), [lambda f, t: brute.gaps(f, pairs) - delta]

    def mean_excess():
        pairs, delta, most = some_pairs(5), numbers(-0.1, 0.4, 5), numbers(-0.02, 0.1)
        rows = [lambda f, t: cp.mean(cp.pos(brute.gaps(f, pairs) - delta)) - most]
        return mf.StrongMultifair(pairs, delta, most), rows

    def moves():
        down, up = (numbers(-0.1, 0.5, n if rng.random() < 0.3 else None) for _ in range(2))
        if rng.random() < 0.5:
            return mf.MoveLimit(down), [lambda f, t: y - f - down]
        return mf.MoveLimit(down, up), [lambda f, t: y - f - down, lambda f, t: f - y - up]

    def kept_means():
        masks = {name: (rng.random(n) < 0.5) | (np.arange(n) == 0) for name in "uv"}
        rows = [lambda f, t, m=m: cp.abs(cp.mean(f[m]) - y[m].mean()) for m in masks.values()]
        return mf.KeepMeans(masks), rows

    def linear():
        A = rng.integers(-2, 3, (3, n))
        middle = (A @ y + rng.normal(0, 0.2, 3)).round(1)
        low = (middle - [np.inf, 0.1, 0.1 * rng.integers(2)]).round(1)
        rows = [lambda f, t: (A @ f - middle)[[0, 2]], lambda f, t: low[1:] - A[1:] @ f]
        return mf.LinearConstraint(A, low, middle + np.array([0, np.inf, 0])), rows

    makers = [products, listed, each_pair, mean_excess, moves, kept_means, linear]
    chosen = rng.random(7) < [0.7, 0.3, 0.2, 0.2, 0.35, 0.2, 0.15]
    chosen[0] |= not chosen[:2].any() if always_sets else not chosen.any()
    terms, rows = zip(*(makers[k]() for k in rng.permutation(np.flatnonzero(chosen))), strict=True)
    weights = [None, None, rng.integers(1, 4, n), np.r_[1, rng.integers(3, size=n - 1) / 10]]
    problem = mf.Problem(y, terms, loss, weights=weights[rng.integers(4)])
    return Case(problem, [row for own in rows for row in own]), tau
