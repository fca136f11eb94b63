import io
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import mmfair as mf
from mmfair.report import plot_convergence, plot_gaps, plot_moves, plot_prices, plot_tradeoff


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def marks(ax):
    return {line.get_label(): line.get_xdata() for line in ax.lines}


def audit_of(names):
    sets = mf.Comparisons.from_pairs({name: [(0, 1)] for name in names}, n=2)
    distances = mf.Distances.known(np.linspace(0, 0.5, len(names)))
    return mf.audit([0, 1], [mf.Multifair(sets, distances, tau=0.01)])


def test_gaps_are_drawn_before_and_after_with_the_worst_set_first(repair):
    ax = plot_gaps(repair)
    assert rows(ax) == ["a ~ b", "c ~ c"]
    assert marks(ax)["before: fail"] == pytest.approx([0.8])
    assert marks(ax)["before: pass"] == pytest.approx([0.05])
    assert marks(ax)["after"] == pytest.approx([0.2, 0.05], abs=1e-6)
    assert marks(ax)["limit"] == pytest.approx([0.2, 0.25])
    assert [bar.get_x() + bar.get_width() for bar in ax.patches] == pytest.approx([0.4, 0.45])


def test_a_plot_says_when_it_leaves_sets_out():
    ax = plot_gaps(audit_of([f"set {i}" for i in range(1000)]), count=3)
    assert rows(ax) == ["set 0", "set 1", "set 2"]
    assert "3 of 1,000 sets" in ax.get_xlabel()


def test_only_binding_sets_show_a_price(repair):
    ax = plot_prices(repair)
    assert rows(ax) == ["a ~ b"]
    # The loss at limit b is (0.8 - b)² / 16, whose slope at 0.2 is -0.075.
    assert ax.patches[0].get_width() == pytest.approx(0.075, rel=1e-3)


def test_moves_are_signed_and_the_unmoved_group_comes_last(repair):
    ax = plot_moves(repair)
    assert (rows(ax)[0], rows(ax)[-1]) == ("Everyone", "c")
    means = dict(zip(rows(ax), marks(ax)["mean"], strict=True))
    assert means == pytest.approx({"Everyone": 0, "a": 0.3, "b": -0.3, "c": 0}, abs=1e-6)


def test_a_race_shows_each_solver_that_gave_fair_scores(repair):
    custom = {"_flat $x^$": lambda problem: [0.5] * 4, "lazy": lambda problem: problem.targets}
    race = mf.compare_solvers(
        repair.problem, solvers=["cutting-plane", "cvxpy-scipy"], custom=custom, tol=1e-6
    )
    ax = plot_convergence(race)
    ax.figure.savefig(io.BytesIO())
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["cutting-plane", "_flat $x^$ (feasible)"]
    assert ax.lines[0].get_xdata().tolist() == [*race.solutions["cutting-plane"].history["seconds"]]
    assert 0 < ax.lines[0].get_ydata()[-1] <= 1e-6
    assert ax.lines[1].get_ydata() == pytest.approx([1 - 0.18 / 0.3225], rel=1e-4)


def test_an_early_stop_is_named_in_the_legend(repair):
    ax = plot_convergence(replace(repair, status="time_limit"))
    assert ax.get_legend().get_texts()[0].get_text() == "cutting-plane (time_limit)"


def test_the_tradeoff_is_sorted_and_marks_unproven_points(repair):
    curve = mf.tradeoff_curve(repair.problem, [0.25, 0.05], tol=1e-5)
    ax = plot_tradeoff(curve.assign(status=["time_limit", "optimal"]))
    assert ax.lines[0].get_ydata() == pytest.approx([0.6**2 / 16, 0.4**2 / 16], rel=1e-4)
    assert marks(ax)["not proven least"].tolist() == [0.25]


@pytest.mark.parametrize("plot", [plot_gaps, plot_prices, plot_moves, plot_convergence])
def test_a_plot_uses_the_axes_given_and_changes_no_settings(plot, repair):
    ax, settings = Figure().add_subplot(), matplotlib.rcParams.copy()
    assert plot(repair, ax=ax) is ax
    assert ax.has_data()
    assert matplotlib.rcParams.copy() == settings


@pytest.mark.parametrize(
    "plot", [plot_gaps, plot_prices, plot_moves, plot_convergence, plot_tradeoff]
)
def test_a_plot_refuses_a_problem_in_place_of_a_result(plot, repair):
    with pytest.raises(TypeError, match=r"solve|tradeoff_curve"):
        plot(repair.problem)


def test_awkward_names_are_drawn_as_they_are():
    names = ["<b>x</b>", "=1+1", "$x^$", "пол=женский", "φύλο"]
    ax = plot_gaps(audit_of(names))
    ax.figure.savefig(io.BytesIO())  # raises on mathtext, and warns of a missing glyph
    assert rows(ax) == names


def test_long_names_keep_both_ends_of_both_groups_and_leave_room_for_the_plot():
    long = "x" * 300
    ax = plot_gaps(audit_of([f"job={long}1 ~ age={long}2", f"start {long} end"]))
    ax.figure.savefig(io.BytesIO())
    first, second = rows(ax)[0].split("\n")
    assert (first[:4], first[-1], second[:6], second[-1]) == ("job=", "1", "~ age=", "2")
    assert (rows(ax)[1][:5], rows(ax)[1][-3:]) == ("start", "end")
    assert ax.get_position().width > 0.45


def test_the_core_does_not_load_matplotlib_and_the_report_does_not_load_pyplot():
    script = """
import sys, mmfair as mf
assert "matplotlib" not in sys.modules
from mmfair.report import render_report
render_report(mf.audit([0, 1], [mf.MetricFair([(0, 1)], [0.5])]))
assert "matplotlib.pyplot" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
