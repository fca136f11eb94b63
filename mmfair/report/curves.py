"""Curves: the proven gap against time, and the loss against ``tau``."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mmfair.report import canvas
from mmfair.solving import Solution
from mmfair.solving.racing import SolverComparison

_FLOOR = 1e-10  # a logarithmic axis has no place for a gap of 0
_COLOURS = (
    canvas.BLUE,
    canvas.SKY,
    canvas.GREEN,
    canvas.PINK,
    canvas.RED,
    canvas.AMBER,
    canvas.INK,
)


def plot_convergence(result: SolverComparison | Solution, *, ax: Axes | None = None) -> Axes:
    """The proven relative gap against time, on logarithmic axes.

    Each line follows a solution's ``history``. Its marker is the final gap, judged on all the
    people, and is hollow unless the status is "optimal". A solver of your own has only a marker,
    and one that gave no fair scores is left out. Gaps under 1e-10 are drawn at 1e-10.

    Parameters
    ----------
    result : Solution, or the result of `compare_solvers`
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import mmfair as mf
    >>> problem = mf.Problem([0.0, 1.0], [mf.MetricFair([(0, 1)], [0.2])])
    >>> ax = plot_convergence(mf.solve(problem, solver="cutting-plane"))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['cutting-plane']
    """
    runs = _runs(result)
    ax, lines = canvas.axes(ax), []
    for (_, status, history), colour, marker in zip(runs, cycle(_COLOURS), cycle("osD^vP")):
        lines += ax.plot(
            history["seconds"].to_numpy(),
            np.maximum(history["gap"].to_numpy(), _FLOOR),
            drawstyle="steps-post",
            color=colour,
            marker=marker,
            markevery=[len(history) - 1],
            markerfacecolor=colour if status == "optimal" else "white",
        )
    labels = [
        canvas.fit(name if status == "optimal" else f"{name} ({status})", 40)
        for name, status, _ in runs
    ]
    # Labels are set afterwards, because a legend drops those that start with an underscore.
    legend = ax.legend(lines, ["solver"] * len(lines), frameon=False, fontsize=canvas.FONT_SIZE)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **canvas.plain_text(labels))
    ax.set(xscale="log", yscale="log", xlabel="seconds", ylabel="proven relative gap")
    ax.grid(color=canvas.GREY, linewidth=0.5)
    return ax


def plot_tradeoff(curve: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The loss against ``tau``. The least possible loss lies in the band under the line.

    Points whose status is not "optimal" are marked with a cross.

    Parameters
    ----------
    curve : DataFrame
        From `tradeoff_curve`.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import mmfair as mf
    >>> sets = mf.Comparisons.from_pairs({"pair": [(0, 1)]}, n=2)
    >>> fair = mf.Multifair(sets, mf.Distances.known([0.2]), tau=0.1)
    >>> ax = plot_tradeoff(mf.tradeoff_curve(mf.Problem([0.0, 1.0], [fair]), [0, 0.4, 0.8]))
    >>> ax.lines[0].get_ydata().round(3).tolist()
    [0.08, 0.02, 0.0]
    """
    if not isinstance(curve, pd.DataFrame) or not {"loss", "lower_bound", "status"} <= {*curve}:
        raise TypeError("curve must be the table that tradeoff_curve(...) returned.")
    ax, curve = canvas.axes(ax), curve.sort_index()
    tau, loss = curve.index.to_numpy(), curve["loss"].to_numpy()
    ax.plot(tau, loss, "o-", color=canvas.BLUE, ms=5, label="loss of the fair scores")
    ax.fill_between(tau, curve["lower_bound"].to_numpy(), loss, color=canvas.BLUE, alpha=0.2, lw=0)
    if (unproven := (curve["status"] != "optimal").to_numpy()).any():
        ax.plot(
            tau[unproven], loss[unproven], "X", color=canvas.RED, ms=9, label="not proven least"
        )
        ax.legend(frameon=False, fontsize=canvas.FONT_SIZE)
    ax.set(xlabel="slack τ", ylabel="loss")
    ax.grid(color=canvas.GREY, linewidth=0.5)
    return ax


def _runs(result: SolverComparison | Solution) -> list[tuple[str, str, pd.DataFrame]]:
    """Each solver's name, status, and ``gap`` against ``seconds``."""
    if isinstance(result, Solution):
        name = result.solver + (f" ({result.backend})" if result.backend else "")
        return [(name, result.status, result.history)]
    if not isinstance(result, SolverComparison):
        raise TypeError(
            f"result must come from solve or compare_solvers, not be {type(result).__name__}."
        )
    runs = []
    for name, row in result.to_frame().dropna(subset="gap").iterrows():
        end = pd.DataFrame({"seconds": [row["solve_seconds"]], "gap": [row["gap"]]})
        history = result.solutions[name].history if name in result.solutions else end
        runs.append((str(name), row["status"], history))
    return runs
