"""A small case in an empty folder, and a way to run commands on it."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mmfair.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run():
    """Run a command line, check its exit status, and return all that it printed on one line."""

    def run(command, status=0):
        result = CliRunner().invoke(main, shlex.split(command), prog_name="mmfair")
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return " ".join(result.output.split())

    return run


@pytest.fixture
def people():
    """people.csv, in which men score 0.4 more than women of the same income."""
    rng = np.random.default_rng(0)
    income, male = rng.uniform(1_000, 9_000, 60).round(2), np.arange(60) % 2 == 1
    table = pd.DataFrame({"id": [f"{i:03}" for i in range(1, 61)]})
    table["sex"], table["income"], table["note"] = np.where(male, "m", "f"), income, "NA"
    table["score"] = (income / 20_000 + 0.4 * male).round(3)
    table.to_csv("people.csv", index=False)
    return table


@pytest.fixture
def ratings(people):
    """ratings.csv, from a simulated panel that looks at income alone."""
    rng = np.random.default_rng(1)
    left, right = np.array([rng.choice(60, 2, replace=False) for _ in range(800)]).T
    ids, income = people["id"].to_numpy(), people["income"].to_numpy()
    distance = (np.abs(income[left] - income[right]) / 20_000).round(3)
    table = pd.DataFrame({"left": ids[left], "right": ids[right], "distance": distance})
    table.to_csv("ratings.csv", index=False)
    return table


@pytest.fixture
def case(ratings):
    """The flags that go with people.csv and ratings.csv."""
    return "--id id --score score --groups sex --ratings ratings.csv --tau 0.05"
