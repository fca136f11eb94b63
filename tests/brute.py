"""Random instances, and a pairwise model written from the definitions alone."""

from dataclasses import dataclass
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
