"""``mmfair compare``: solvers side by side, or the cost of each ``tau``."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

import mmfair as mf
from mmfair.cli import options
from mmfair.cli.case import read_case
from mmfair.cli.printing import legend, say, show
from mmfair.cli.results import share
from mmfair.cli.writing import whole


@click.command(cls=options.Command)
@options.case
@options.loss
@options.names("--solvers", "Only these, as named in the table.  [default: all]")
@click.option(
    "--tol", type=options.FRACTION, metavar="F", default=1e-3, help="The proven gap to aim for."
)
@click.option(
    "--time-limit", type=options.POSITIVE, metavar="SECONDS", default=10, help="For each solver."
)
@click.option("--tradeoff", is_flag=True, help="Compare values of tau instead of solvers.")
@click.option(
    "--plot",
    type=options.File(".png", ".svg", ".pdf", written=True),
    help="Draw the proven gap against time, or with --tradeoff the loss against tau.",
)
def compare(
    loss: str,
    solvers: list[str],
    tol: float,
    time_limit: float,
    tradeoff: bool,
    plot: Path | None,
    **shared: Any,
) -> None:
    """Race the solvers on one repair, or show what each tau costs."""
    if tradeoff and solvers:
        raise click.UsageError("--tradeoff picks its own solver. Leave out --solvers.")
    case = read_case(**shared)
    problem = case.problem(loss)
    result: Any
    if tradeoff:
        say("Repairing at each tau...", err=True)
        result = mf.tradeoff_curve(problem, tol=tol)
        if case.fair.tau not in result.index:
            result = pd.concat([result, mf.tradeoff_curve(problem, [case.fair.tau], tol=tol)])
        result = result.sort_index()
        _show_curve(result, loss)
    else:
        say(f"Running each solver for up to {time_limit:g} s...", err=True)
        result = mf.compare_solvers(
            problem, solvers=solvers or None, tol=tol, time_limit=time_limit
        )
        _show_race(result.to_frame(), loss, tol)
    if plot:
        from matplotlib.figure import Figure

        from mmfair.report import plot_convergence, plot_tradeoff

        figure = Figure(figsize=(8, 5), layout="constrained")
        (plot_tradeoff if tradeoff else plot_convergence)(result, ax=figure.subplots())
        with whole(plot) as draft:
            figure.savefig(draft, dpi=150)
        say(f"Wrote {plot}.")


def _show_curve(curve: pd.DataFrame, loss: str) -> None:
    table = curve[["loss", "mean_move", "status"]].rename(columns={"mean_move": "mean move"})
    show(table, {"loss": ".2e"})
    legend(
        {
            "tau": "the slack in every limit: yours, and steps up to where no repair is needed",
            "loss": f"the least total change that is fair at that tau, as mean {loss} loss",
            "mean move": "how far that repair moves a score, on average",
        }
    )


def _show_race(race: pd.DataFrame, loss: str, tol: float) -> None:
    titles = {"setup_seconds": "set-up (s)", "solve_seconds": "solve (s)", "gap": "proven gap"}
    race = race.sort_values("gap", kind="stable", key=lambda gap: gap.clip(lower=tol))
    table = race[["status", "setup_seconds", "solve_seconds", "loss", "gap", "violation"]]
    formats = {"set-up (s)": ".3f", "solve (s)": ".3f", "loss": ".4e", "violation": ".1g"}
    show(table.assign(gap=race["gap"].map(share)).rename(columns=titles), formats)
    legend(
        {
            "status": f"optimal if the proven gap is within {100 * tol:g}%, or else why it stopped",
            "loss": f"the total change in the scores, as mean {loss} loss",
            "proven gap": "at most this share of the loss could be avoided",
            "violation": "the most by which any set is over its limit",
        }
    )
    for reason, refused in race[race["reason"] != ""].groupby("reason", sort=False):
        say("", f"{', '.join(refused.index)} refused: {reason}")
