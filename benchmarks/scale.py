"""The solvers against the plain cvxpy model, and against one sort of the scores.

python benchmarks/scale.py
"""

import numpy as np
from common import in_fresh_process, peak_megabytes, standard_problem, timed

import mmfair as mf


def against_the_plain_model(seed):
    problem = standard_problem(300, seed)
    fast, found = timed(lambda: mf.solve(problem, "cutting-plane", 1e-6), repeats=5)
    plain = {
        backend: timed(lambda b=backend: mf.solve(problem, "cvxpy", 1e-4, backend=b))
        for backend in ("ECOS", "CLARABEL")
    }
    slow, exact = min(plain.values(), key=lambda run: run[0])
    times = ", ".join(f"{backend} {seconds:.1f} s" for backend, (seconds, _) in plain.items())
    print(
        f"n=300 seed {seed}: cutting planes {fast:.3f} s ({found.status}), {times}: "
        f"{slow / fast:.0f} times faster, losses {abs(found.loss / exact.loss - 1):.0e} apart"
    )


def against_a_sort(n, solver, tol, seed):
    problem, repeats = standard_problem(n, seed), 3 if n <= 10**6 else 1
    sort, _ = timed(lambda: np.argsort(problem.targets), repeats)
    seconds, found = timed(lambda: mf.solve(problem, solver, tol), repeats)
    print(
        f"n={n:,} seed {seed}: {solver} {seconds:.2f} s ({found.status}), {seconds / sort:.1f} "
        f"sorts of {sort:.3f} s, {peak_megabytes():,.0f} MB, "
        f"{found.history['points'].iloc[-2]:,} points"
    )
    return seconds


if __name__ == "__main__":
    for solver, tol in ("cutting-plane", 1e-3), ("switching", 1e-2):
        times = [in_fresh_process(against_a_sort, 10**6, solver, tol, seed) for seed in range(3)]
        longer = in_fresh_process(against_a_sort, 10**7, solver, tol, 0) / times[0]
        print(f"  ten times the people take {longer:.1f} times as long")
    for seed in range(3):
        against_the_plain_model(seed)
