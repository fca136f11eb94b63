"""The default solver at both ends of the scale, against plain cvxpy models.

python benchmarks/primal_dual.py DATA
"""

import tempfile
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from common import data_folder, in_fresh_process, peak_megabytes, timed
from default_solver import workers

import mmfair as mf
from mmfair import verify


def six_people():
    """Every solve is of a new problem. The two take turns, so that noise hits both alike."""
    y, women = np.array([0.2, 0.3, 0.4, 0.6, 0.7, 0.9]), np.arange(6) < 3

    def stated(loss):
        sets = mf.Comparisons.from_groups({"women": women, "men": ~women})
        fair = mf.Multifair(sets, mf.Distances.known([0.2] * 3), tau=0.02)
        return mf.Problem(y, [fair], loss)

    def typed(loss):
        i, j = np.triu_indices(6, 1)
        sets = women[i] & women[j], women[i] != women[j], ~women[i] & ~women[j]
        D, W = np.eye(6)[i] - np.eye(6)[j], np.array([pairs / pairs.sum() for pairs in sets])
        f = cp.Variable(6)
        mean = cp.sum_squares(f - y) / 12 if loss == "squared" else cp.norm1(f - y) / 6
        rows = [W @ cp.abs(D @ f) <= 0.22, f >= 0, f <= 1]
        return cp.Problem(cp.Minimize(mean), rows).solve("CLARABEL")

    def turn(loss):
        stating, problem = timed(lambda: stated(loss))
        return stating, timed(lambda: mf.solve(problem))[0], timed(lambda: typed(loss))[0]

    for loss in "squared", "absolute":
        stating, solving, theirs = np.median([turn(loss) for _ in range(500)], axis=0)
        print(
            f"six people, {loss}: {1e3 * solving:.2f} ms, {solving / theirs:.2f} times cvxpy, or "
            f"{(stating + solving) / theirs:.2f} with the sets and the problem. "
            f"Prices {mf.solve(stated(loss)).prices.to_numpy().round(12)}"
        )


def against_clarabel(data):
    scores, fair = workers(data)
    problem = mf.Problem(scores, [fair])
    seconds, found = timed(lambda: mf.solve(mf.Problem(scores, [fair]), tol=1e-6))
    plain, _ = timed(lambda: problem.to_cvxpy().problem.solve("CLARABEL"))
    print(f"workers at 1e-6: {seconds:.2f} s ({found.status}), {plain / seconds:.0f} times faster")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        saving, _ = timed(lambda: found.certificate().save(path))
        checking, _ = timed(lambda: verify.main([str(path)]))
        print(f"certificate {saving:.2f} s, {path.stat().st_size / 1e6:.0f} MB, {checking:.1f} s")


def million():
    """A rough score, with 0.1 taken from one sex, and limits as for the workers."""
    n, rng = 10**6, np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 4))).add_prefix("x")
    people = X.assign(sex=rng.integers(2, size=n), school=rng.integers(4, size=n))
    blind = (0.1 + 0.9 / (1 + np.exp(-X["x0"] - rng.normal(0, 0.25, n)))).round(5)
    binding, sets = timed(lambda: mf.Counterparts(["sex", "school"], list(X)).bind(people))
    fair = mf.Multifair(sets, mf.Distances.known(sets.mean_gaps(blind) / 2), 0.005)
    problem = mf.Problem(blind - 0.1 * people["sex"], [fair])
    seconds, found = timed(lambda: mf.solve(problem))
    print(
        f"a million: {seconds:.0f} s ({found.solver}, {found.status}, {found.iterations} steps), "
        f"{seconds / binding:.1f} times bind, {peak_megabytes():,.0f} MB"
    )


if __name__ == "__main__":
    folder = data_folder(__doc__)
    six_people()
    against_clarabel(folder)
    in_fresh_process(million)
