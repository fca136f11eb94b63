"""Helpers shared by the tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mmfair as mf

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_data(name):
    """The path of a real data set that is kept outside the project. Skips where it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in ../shared/data")
    return SHARED / name


FEATURES = ["PAY_0", "PAY_2", "PAY_3", "LOG_LIMIT"]


class MarkedDown:
    """30,000 real clients with made-up scores, and a simulated panel."""

    def __init__(self):
        self.path = shared_data("credit_marked_down.csv.gz")
        self.people = people = pd.read_csv(self.path, index_col="ID")
        self.women = (people["SEX"] == "female").to_numpy()
        self.blind, self.marked = people["blind"].to_numpy(), people["marked"].to_numpy()
        self.points = (people[FEATURES] / people[FEATURES].std(ddof=0)).to_numpy()
        self.rule = mf.Counterparts(["SEX", "EDUCATION"], FEATURES)
        self.flags = f"--id ID --groups SEX,EDUCATION --similar-on {','.join(FEATURES)}"

    def fair(self, rule=None):
        """With the exact distances."""
        sets = (rule or self.rule).bind(self.people)
        return mf.Multifair(sets, mf.Distances.from_metric(sets, np.eye(4), self.points), 0.01)

    def rate(self, left, right, rng):
        apart = np.linalg.norm(self.points[left] - self.points[right], axis=1)
        return np.minimum(0.1 * apart * rng.gamma(16, 1 / 16, len(apart)), 1)

    def fill_in(self, path):
        sheet = pd.read_csv(path)
        left, right = (self.people.index.get_indexer(sheet[side]) for side in ("left", "right"))
        rated = self.rate(left, right, np.random.default_rng(0))
        sheet.assign(distance=rated).to_csv(path, index=False)
