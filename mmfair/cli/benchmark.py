"""``mmfair benchmark``: solvers over the suite, or over saved problems."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

import mmfair as mf
from mmfair.cli.printing import explain, legend, show
from mmfair.cli.terminal import say
from mmfair.cli.writing import write_plot
from mmfair.core.errors import InputError
from mmfair.core.wording import counted
from mmfair.tables.writing import write_sheet


def benchmark(
    problems: tuple[Path, ...],
    sizes: list[str],
    losses: list[str],
    seeds: int,
    solvers: list[str],
    tol: float,
    time_limit: float,
    no_presolve: bool,
    repeats: int,
    out: Path | None,
    plot: Path | None,
) -> None:
    if problems and (sizes or losses or seeds > 1):
        raise click.UsageError(
            "--sizes, --losses and --seeds are for the suite, not saved problems."
        )
    if not all(size.isdecimal() for size in sizes):
        raise click.UsageError("--sizes takes whole numbers, such as 50,200.")
    suite = {str(path): mf.load(path) for path in problems}
    for name in (name for name, loaded in suite.items() if not isinstance(loaded, mf.Problem)):
        raise InputError(f"{name} is not a saved problem. Make one with compare --save-problem.")
    grades: dict[str, Any] = {"sizes": list(map(int, sizes)), "losses": losses}
    suite = suite or mf.datasets.instances(seeds=seeds, **{k: v for k, v in grades.items() if v})
    say(
        f"Racing on {counted(len(suite), 'problem')}, for up to {time_limit:g} s a solve...",
        err=True,
    )
    runs = mf.benchmark(
        suite,
        solvers=solvers or None,
        tol=tol,
        time_limit=time_limit,
        repeats=repeats,
        presolve=not no_presolve,
        progress=sys.stderr.isatty(),
    )
    titles = ["solved", "refused", "seconds", "relative", "iterations"]
    formats = dict(zip(titles, [".0%", ".0%", ".3f", ".1f", ",.0f"], strict=True))
    show(runs.summary().set_axis(titles, axis=1), formats)
    legend(
        {
            "solved": f"proven within {100 * tol:g}% and in time, in every repeat",
            "seconds": "the geometric mean, shifted by 0.01, with the limit for any not solved",
            "iterations": "the median",
        }
    )
    explain("Versions: " + ", ".join(f"{name} {own}" for name, own in runs.versions.items()) + ".")
    if out:
        write_sheet(out, runs.to_frame())
        say(f"Wrote {out}.")
    if plot:
        write_plot(plot, mf.report.plot_profile, runs)
