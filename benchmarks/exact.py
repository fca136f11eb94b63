"""solve_exact with ten group products, against the plain cvxpy model on Clarabel.

python benchmarks/exact.py
"""

from itertools import product

import numpy as np
from common import timed

import mmfair as mf

LIMITS = (0.7, 1.1), (0.5, 0.5), (0.2, 0.9)  # the range of each distance, over its present gap


def problems(n, loss, decimals):
    for limits, seed in product(LIMITS, range(4)):
        rng = np.random.default_rng(seed)
        a, b = rng.random((2, n)) < 0.5
        y = (1 / (1 + np.exp(0.4 * b - 0.8 * a - rng.normal(size=n)))).round(decimals)
        sets = mf.Comparisons.from_groups({"a": a, "not a": ~a, "b": b, "not b": ~b})
        distances = (sets.mean_gaps(y) * rng.uniform(*limits, len(sets))).round(decimals)
        yield mf.Problem(y, [mf.Multifair(sets, mf.Distances.known(distances), 0.01)], loss)


def measure(problem, with_path):
    seconds, key = timed(lambda: mf.solve_exact(problem, progress=False))
    plain, value = timed(lambda: problem.to_cvxpy().problem.solve("CLARABEL"))
    assert abs(value - key.loss) < 1e-6
    path = timed(lambda: key.path(progress=False))[0] if with_path else np.nan
    return seconds, seconds / plain, path


if __name__ == "__main__":
    measure(next(problems(8, "squared", 2)), with_path=False)  # loads cvxpy
    sizes = [(8, "squared"), (8, "absolute"), (20, "squared"), (20, "absolute")]
    for (n, loss), decimals in product([*sizes, (100, "squared"), (40, "absolute")], (2, 17)):
        runs = [measure(problem, n <= 20) for problem in problems(n, loss, decimals)]
        (seconds, ratio, path), (most, _, longest) = np.median(runs, 0), np.max(runs, 0)
        paths = f" Path: median {path:.2f} s, most {longest:.2f} s" if n <= 20 else ""
        print(
            f"{n:3} people, {loss:8} {decimals:2} decimals: median {seconds:.3f} s, most "
            f"{most:.3f} s, {ratio:.1f} times Clarabel.{paths}",
            flush=True,
        )
