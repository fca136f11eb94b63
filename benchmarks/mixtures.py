"""Random mixtures of every term, infeasible ones included, against tests/brute.py.

python benchmarks/mixtures.py [COUNT [FIRST_SEED]]

The solvers take turns. Any bound above the optimum, or any feasible program called infeasible, is
printed with its seed.
"""

import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.brute import random_mixture

SOLVERS = [("cvxpy", 1e-4), ("cutting-plane", 1e-3), ("switching", 5e-2)]

if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:]), *(10_000, 0)[len(sys.argv) - 1 :]]
    endings, began = Counter(), time.perf_counter()
    for seed in range(first, first + count):
        solver, tol = SOLVERS[seed // 12 % 3]  # instances cycle through their kinds every 12 seeds
        try:
            ending = random_mixture(seed).check(solver, tol, time_limit=2)
        except Exception as error:
            ending = "WRONG"
            print(traceback.extract_tb(error.__traceback__)[-1].line, repr(error))
        if ending not in ("optimal", "infeasible"):
            print(f"seed {seed}, {solver}: {ending}", flush=True)
        endings[solver, ending] += 1
    for (solver, ending), times in sorted(endings.items()):
        print(f"{solver:14} {ending:16} {times:6,}")
    print(f"{count:,} instances in {time.perf_counter() - began:.0f} s")
