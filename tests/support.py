"""Helpers shared by the tests."""

from pathlib import Path
from tempfile import TemporaryDirectory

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


def saved_and_loaded(model):
    """What comes back from a file, and the file's text."""
    with TemporaryDirectory() as folder:
        mf.save(model, path := Path(folder, "model.json"))
        return mf.load(path), path.read_text("utf-8")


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


FAIR_COLUMNS = ["AGEP", "SCHL", "MAR", "RELP", "COW", "WKHP", "JWMNP", "DIS", "MIL"]


def workers():
    """16,000 real workers. ``blind`` is a boosted model that never saw SEX or RACE."""
    return pd.read_csv(shared_data("workers_scored.csv.gz"), index_col="id")


def applicants(n=1000, seed=0, apart=0.5):
    """Simulated people, and a rough score that is blind to sex and town.

    Women earn less by ``apart`` standard deviations, and most of the north is women.
    """
    rng = np.random.default_rng(seed)
    women = rng.random(n) < 0.5
    people = pd.DataFrame(
        {
            "sex": np.where(women, "f", "m"),
            "town": np.where(rng.random(n) < 0.2 + 0.5 * women, "north", "south"),
            "income": rng.normal(size=n) - apart * women,
            "debt": rng.normal(size=n),
            "age": rng.integers(20, 60, n),
        }
    )
    steps = 0.03 * (people["age"] % 4) + 0.04 * people["debt"].round().clip(-2, 2)
    return people.assign(blind=0.3 + 0.4 / (1 + np.exp(-2 * people["income"])) + steps)


ALIKE = mf.Counterparts(["sex", "town"], ["income", "debt", "age"])


def markdown_audit(people, scores, rule=ALIKE, limit=0.005, **options):
    return mf.audit(scores, [mf.MarkdownLimit(rule.bind(people), limit)], **options)
