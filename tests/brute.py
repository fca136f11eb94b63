"""Random instances, and a pairwise model written from the definitions alone."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement, permutations

import cvxpy as cp
import numpy as np

import mmfair as mf

LOSSES = ["squared", "absolute", "hinge"]


def list_pairs(groups, strata=None):
    """Each set's ordered pairs, by looking at every pair."""
    n = len(next(iter(groups.values())))
    strata = np.zeros(n) if strata is None else strata
    everyone = [(i, j) for i, j in permutations(range(n), 2) if strata[i] == strata[j]]
    return {
        f"{a} ~ {b}": [(i, j) for i, j in everyone if groups[a][i] and groups[b][j]]
        for a, b in combinations_with_replacement(groups, 2)
    }


def mean_gaps(listed, f):
    return np.array([np.mean([abs(f[i] - f[j]) for i, j in p] or [0]) for p in listed.values()])


def mean_loss(loss, f, y):
    """For bounds (0, 1), and NumPy or cvxpy scores."""
    if loss == "squared":
        return cp.sum_squares(f - y) / (2 * len(y))
    if loss == "absolute":
        return cp.norm1(f - y) / len(y)
    return cp.sum(cp.pos(1 - cp.multiply(2 * f - 1, 2 * y - 1))) / len(y)


def optimum(y, loss, rows, X=None, max_coef=None):
    """The least loss subject to ``rows(f)``."""
    f = cp.Variable(len(y))
    if X is None:
        domain = [f >= 0, f <= 1]
    else:
        domain = [f == X @ cp.Variable(X.shape[1], bounds=[-max_coef, max_coef]) + cp.Variable()]
    problem = cp.Problem(cp.Minimize(100 * mean_loss(loss, f, y)), domain + rows(f))
    problem.solve(solver="CLARABEL")
    assert problem.status == "optimal"
    return problem.value / 100


def gaps(f, pairs):
    left, right = np.array(pairs).T
    return cp.abs(f[left] - f[right])


@dataclass
class Case:
    problem: mf.Problem
    listed: dict
    limits: np.ndarray

    def rows(self, f):
        sets = zip(self.listed.values(), self.limits, strict=True)
        return [cp.mean(gaps(f, pairs)) <= limit for pairs, limit in sets if pairs]

    def optimum(self, **hypothesis):
        return optimum(self.problem.targets, self.problem.loss, self.rows, **hypothesis)


def random_case(seed, loss="squared", n=20, zero_limit=False):
    """Overlapping groups, and by turns strata, tied targets and listed pairs."""
    rng = np.random.default_rng(seed)
    groups = {
        name: rng.random(n) < share for name, share in zip("abc", (0.6, 0.4, 0.2), strict=True)
    }
    strata = rng.integers(2, size=n) if seed % 2 else None
    y = rng.random(n).round(1 if seed % 3 == 0 else 8)
    y = y.round() if loss == "hinge" else y
    sets, listed = mf.Comparisons.from_groups(groups, strata), list_pairs(groups, strata)
    if seed % 4 >= 2:
        extra = {"listed": [tuple(rng.choice(n, 2, replace=False)) for _ in range(4)]}
        sets, listed = sets + mf.Comparisons.from_pairs(extra, n), listed | extra
    distances = mean_gaps(listed, y) * rng.uniform(0.4, 1.2, len(sets))
    tau = 0.0 if zero_limit else 0.01
    distances[-1] *= not zero_limit
    fair = mf.Multifair(sets, mf.Distances.known(distances), tau)
    return Case(mf.Problem(y, [fair], loss), listed, distances + tau)


def pair_problem(targets=(0.0, 1.0), distance=0.1, tau=0.05, **options):
    sets = mf.Comparisons.from_pairs({"pair": [(0, 1)]}, n=len(targets))
    return mf.Problem(targets, [mf.Multifair(sets, mf.Distances.known([distance]), tau)], **options)


def column_problem(n, seed=0, loss="squared", decimals=8):
    """Three columns of groups, and limits around the current gaps. Also returns the columns."""
    rng = np.random.default_rng(seed)
    columns = rng.integers((2, 3, 2), size=(n, 3))
    y = (1 / (1 + np.exp(-rng.normal(size=n) - columns @ [0.5, -0.3, 0.2]))).round(decimals)
    y = y.round() if loss == "hinge" else y
    groups = {f"{k}={v}": c == v for k, c in enumerate(columns.T) for v in np.unique(c)}
    sets = mf.Comparisons.from_groups(groups)
    distances = mf.Distances.known(sets.mean_gaps(y) * rng.uniform(0.6, 1.2, len(sets)))
    return mf.Problem(y, [mf.Multifair(sets, distances, 0.01)], loss), columns


class Quartic(mf.Loss):
    """With a cost for each person, and least a little above the target."""

    def __init__(self, costs):
        self.costs = costs

    def expression(self, f, y):
        return cp.multiply(self.costs, cp.power(f - y - 0.05, 4)) + cp.pos(y - f) / 50

    def value(self, f, y):
        return self.costs * (f - y - 0.05) ** 4 + np.maximum(y - f, 0) / 50

    def subgradient(self, f, y):
        return 4 * self.costs * (f - y - 0.05) ** 3 - (f < y) / 50


class Spread(mf.Constraint):
    def __init__(self, widest, longest):
        self.names, self.limits = ["widest", "longest"], np.array([widest, longest])

    def expression(self, f):
        return cp.hstack([cp.max(f) - cp.min(f), cp.norm(f)])

    def value(self, f):
        return np.array([np.ptp(f), np.linalg.norm(f)])

    def subgradient(self, f, weights):
        slope = weights[1] * f / (np.linalg.norm(f) or 1)
        slope[f.argmax()] += weights[0]
        slope[f.argmin()] -= weights[0]
        return slope


def curve_rows(f, y, curves):
    """``f = y + Σ φ_g(y)``, in order within each combination of groups. Only the knots are ours."""
    unmoved = mf.solve(mf.Problem(y, [mf.MoveLimit(0, 0)], hypothesis=curves)).curves
    knots = {name: own["score"].to_numpy() for name, own in unmoved.groupby("group")}
    moves = {name: cp.Variable(len(own)) for name, own in knots.items()}

    def moved(scores, person):
        total = cp.Constant(np.zeros(len(scores)))
        for name, own in knots.items():
            if curves.groups[name][person]:
                units = np.array([np.interp(scores, own, unit) for unit in np.eye(len(own))])
                total += units.T @ moves[name]
        return total

    rows, everywhere = [], np.unique(np.r_[-1, unmoved["score"], 2])
    kinds = np.column_stack(list(curves.groups.values()))
    for kind in np.unique(kinds, axis=0):
        who = np.flatnonzero((kinds == kind).all(axis=1))
        along = moved(everywhere, who[0])
        rows += [f[who] == y[who] + moved(y[who], who[0])]
        rows += [cp.diff(everywhere + along) >= 0, cp.abs(along) <= 1]
    return rows


@dataclass
class Mixture:
    """A random choice among all the terms, beside the same program written from the definitions."""

    problem: mf.Problem
    each_loss: object
    excesses: list
    """Functions from scores to cvxpy expressions, which must be at most 0."""
    slack: cp.Parameter = field(default_factory=cp.Parameter)

    @cached_property
    def model(self):
        problem, f = self.problem, cp.Variable(len(self.problem.targets))
        rows = [excess(f) <= self.slack for excess in self.excesses]
        if not isinstance(problem.hypothesis, mf.Linear) or problem.loss == "log":
            rows += [f >= 0, f <= 1]
        if isinstance(problem.hypothesis, mf.Curves):
            rows += curve_rows(f, problem.targets, problem.hypothesis)
        elif problem.hypothesis is not None:
            X = problem.hypothesis.X
            rows += [f == X @ cp.Variable(X.shape[1], bounds=[-1, 1]) + cp.Variable()]
        weights = np.ones(f.size) if problem.weights is None else problem.weights
        return cp.Problem(cp.Minimize(100 * weights @ self.each_loss(f) / weights.sum()), rows)

    def solved(self, slack=0.0):
        """The least loss with every limit raised by ``slack``, or infinity."""
        model, self.slack.value = self.model, slack
        with warnings.catch_warnings(action="ignore"):
            for accuracy in 1e-11, 1e-8:  # with no interior, 1e-8 can leave the value 1e-7 too low
                with suppress(cp.SolverError):
                    model.solve(
                        "CLARABEL", tol_feas=accuracy, tol_gap_rel=accuracy, tol_gap_abs=accuracy
                    )
                    if model.status in ("optimal", "infeasible"):
                        return model.value / 100
        return np.nan

    def excess(self, scores):
        return max(np.max(excess(cp.Constant(scores)).value) for excess in self.excesses)

    def check(self, solver, tol, **options):
        """Solve, hold the answer against the definitions, and say how the solve ended."""
        try:
            with warnings.catch_warnings(action="ignore", category=mf.NotOptimalWarning):
                found = mf.solve(self.problem, solver, tol, **options)
        except (mf.Infeasible, mf.SolveError) as error:
            found = error
        if isinstance(found, mf.Infeasible):
            assert not self.solved() < np.inf, "feasible, but called infeasible"
            assert found.excess > 0
            assert not self.solved(0.9 * found.excess) < np.inf or found.excess < 1e-6
            return "infeasible"
        if isinstance(found, mf.SolveError):
            assert "neither" in str(found)
            return "undecided"
        best, rounding = self.solved(), 1e-7
        assert self.excess(found.scores) <= 1e-8
        assert not found.lower_bound > best + rounding, "the bound is above the optimum"
        assert not found.loss < best - rounding or best == np.inf
        assert (found.prices >= 0).all()
        # Prices promise that looser limits cannot save more than they say.
        assert not self.solved(0.01) < found.lower_bound - 0.01 * found.prices.sum() - rounding
        return found.status


def random_mixture(seed, curves=False):
    rng = np.random.default_rng([seed, 1])
    n, kind = int(rng.integers(4, 14)), rng.choice([*LOSSES, "log", "huber", "own"])
    case = random_case(seed, "hinge" if kind == "hinge" else "squared", n, rng.random() < 0.1)
    y, costs = case.problem.targets, rng.uniform(1, 5, n)
    loss = {"huber": mf.Huber(0.05), "own": Quartic(costs)}.get(kind, str(kind))
    each_loss = {
        "squared": lambda f: cp.square(f - y) / 2,
        "absolute": lambda f: cp.abs(f - y),
        "hinge": lambda f: cp.pos(1 - cp.multiply(2 * f - 1, 2 * y - 1)),
        "log": lambda f: cp.kl_div(y, f) + cp.kl_div(1 - y, 1 - f),
        "huber": lambda f: cp.huber(f - y, 0.05) / 2,
        "own": lambda f: Quartic(costs).expression(f, y),
    }[kind]
    sets = [
        (pairs, limit)
        for pairs, limit in zip(case.listed.values(), case.limits, strict=True)
        if pairs
    ]
    pairs, delta = (
        [tuple(rng.choice(n, 2, replace=False)) for _ in range(4)],
        rng.uniform(0, 0.5, 4),
    )
    down = [0.0, rng.uniform(0, 0.4), rng.uniform(0, 0.5, n)][rng.integers(3)]
    up = [None, rng.uniform(0, 0.5)][rng.integers(2)]
    masks = {name: (rng.random(n) < 0.5) | (np.arange(n) == 0) for name in "uv"}
    A = rng.normal(size=(3, n)).round(rng.integers(2) * 8)
    middle = A @ y + rng.normal(0, 0.2, 3)
    low, high = middle - [np.inf, 0.1, 0.1 * rng.integers(2)], middle + np.array([0, np.inf, 0])
    spread = Spread(
        np.ptp(y) * rng.uniform(0.6, 1.1) + 0.01, np.linalg.norm(y) * rng.uniform(0.9, 1.1) + 0.01
    )
    every = sorted({tuple(sorted(pair)) for pairs, _ in sets for pair in pairs})
    means = np.array(
        [[sum(tuple(sorted(q)) == pair for q in p) / len(p) for pair in every] for p, _ in sets]
    )
    offered = [
        (
            0.85,
            case.problem.constraints[0],
            [lambda f: means @ gaps(f, every) - [b for _, b in sets]] * bool(sets),
        ),
        (0.2, mf.MetricFair(pairs, delta), [lambda f: gaps(f, pairs) - delta]),
        (
            0.2,
            mf.StrongMultifair(pairs, delta, 0.02),
            [lambda f: cp.mean(cp.pos(gaps(f, pairs) - delta)) - 0.02],
        ),
        (
            0.5,
            mf.MoveLimit(down, up),
            [lambda f: y - f - down, lambda f: f - y - (np.inf if up is None else up)][
                : 1 + (up is not None)
            ],
        ),
        (
            0.3,
            mf.KeepMeans(masks),
            [lambda f, m=m: cp.abs(cp.mean(f[m]) - y[m].mean()) for m in masks.values()],
        ),
        (
            0.3,
            mf.LinearConstraint(A, low, high),
            [lambda f: (A @ f - middle)[[0, 2]], lambda f: low[1:] - A[1:] @ f],
        ),
        (0.25, spread, [lambda f: spread.expression(f) - spread.limits]),
    ]
    chosen = [(term, rows) for chance, term, rows in offered if rng.random() < chance and rows] or [
        offered[1][1:]
    ]
    weights = [None, None, rng.integers(1, 3, n), np.r_[1, rng.random(n - 1).round(1)]][
        rng.integers(4)
    ]
    X = y[:, None] + rng.normal(0, 0.1, size=(n, 3))
    hypothesis = mf.Linear(X, 1.0) if rng.random() < 0.2 else None
    if curves:
        first, second = rng.random((2, n)) < 0.5
        groups = {"a": first, "b": ~first, "c": second, "d": ~second}
        hypothesis = mf.Curves(groups, knots=rng.integers(2, 5), people_per_knot=rng.integers(1, 3))
    problem = mf.Problem(
        y, [term for term, _ in chosen], loss, hypothesis=hypothesis, weights=weights
    )
    return Mixture(problem, each_loss, [row for _, rows in chosen for row in rows])
