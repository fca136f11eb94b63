import numpy as np
import pytest

import mmfair as mf
from tests import brute


def test_every_solver_gets_a_row_and_a_refusal_gives_its_reason():
    table = mf.compare_solvers(brute.pair_problem()).to_frame()
    assert len(table) == 7
    assert table.loc["cvxpy-highs", "status"] == "refused"
    assert "linear programs" in table.loc["cvxpy-highs", "reason"]
    ran = table[table["status"] != "refused"]
    assert len(ran) >= 5
    assert ran["loss"].to_numpy() == pytest.approx(0.425**2 / 2)
    assert (ran[["setup_seconds", "solve_seconds"]] > 0).all(axis=None)


def test_a_users_solver_is_judged_and_not_believed():
    custom = {
        "right": lambda problem: [0.425, 0.575],
        "timid": lambda problem: [0.5, 0.5],
        "cheat": lambda problem: problem.targets,
        "broken": lambda problem: 1 / 0,
        "short": lambda problem: [0.5],
    }
    table = mf.compare_solvers(
        brute.pair_problem(), solvers=["switching"], custom=custom
    ).to_frame()
    assert table["status"].tolist()[1:] == ["optimal", "feasible", "infeasible", "error", "error"]
    assert table.loc["cheat", "violation"] == pytest.approx(0.85)
    assert table.loc["timid", "gap"] == pytest.approx(1 - 0.425**2 / 0.25)


def test_the_tradeoff_curve_by_hand():
    curve = mf.tradeoff_curve(brute.pair_problem())
    move = (0.9 - curve.index.to_numpy()) / 2
    assert curve.index.to_numpy() == pytest.approx(np.linspace(0, 0.9, 9))
    assert curve["loss"].to_numpy() == pytest.approx(move**2 / 2, abs=1e-9)
    assert curve["slope"].to_numpy() == pytest.approx(-move / 2, abs=1e-6)
