"""How often a search names a fair set, with simulated sheets of each design.

python benchmarks/search.py
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.search.designs import DESIGNS, SCORES, trial

TRIALS = 100
CONFIDENCE = 0.8  # low, so that a hundred trials can show an excess of false findings

if __name__ == "__main__":
    print(f"Per cent of {TRIALS} searches. The stated rate is {1 - CONFIDENCE:.0%}.")
    for scores_are, design, give_sets in product(SCORES, DESIGNS, (True, False)):
        options = {"give_sets": give_sets, "confidence": CONFIDENCE}
        trials = [trial(scores_are, design, seed, **options) for seed in range(TRIALS)]
        found, false = 100 * np.mean(trials, axis=0)
        given = "with sets" if give_sets else "without"
        print(f"{scores_are:20} {design:31} {given:10} found {found:3.0f}  false {false:3.0f}")
