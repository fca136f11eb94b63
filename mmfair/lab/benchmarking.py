"""Races over many problems, summed up as solver papers do."""

from __future__ import annotations

import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import distributions

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmfair.core.checks import as_count, as_number
from mmfair.lab.racing import SolverComparison, compare_solvers, entrants_of
from mmfair.model.problem import Problem
from mmfair.solving.user_solvers import UserSolver
from mmfair_solvers.conic import BACKENDS


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark:
    """The result of `benchmark`. A solver has solved a problem if every repeat was "optimal".

    Attributes
    ----------
    races : dict of problem to list of the results of `compare_solvers`
        One for each repeat. Give one to `report.plot_convergence`.
    versions : dict
        Of Python, the libraries and the backends, and the kind of machine.
    tol, time_limit : float
    """

    races: dict[str, list[SolverComparison]]
    versions: dict[str, str]
    tol: float
    time_limit: float

    def to_frame(self) -> pd.DataFrame:
        """A row for each ``problem``, ``repeat`` and ``solver``, with its total ``seconds``."""
        tables = {
            (name, repeat): race.to_frame()
            for name, races in self.races.items()
            for repeat, race in enumerate(races)
        }
        table = pd.concat(tables, names=["problem", "repeat"]).reset_index()
        return table.assign(seconds=table["setup_seconds"].fillna(0) + table["solve_seconds"])

    def seconds(self) -> pd.DataFrame:
        """Problems by solvers: the median over the repeats, or infinity if it was not solved."""
        table = self.to_frame()
        table["seconds"] = table["seconds"].where(table["status"] == "optimal", np.inf)
        runs = table.groupby(["problem", "solver"], sort=False)["seconds"]
        return runs.median().where(runs.max() < np.inf, np.inf).unstack(sort=False)

    def ratios(self) -> pd.DataFrame:
        """The same, as multiples of the fastest solver's time."""
        seconds = self.seconds()
        return seconds.div(seconds.min(axis=1), axis=0).fillna(np.inf)

    def summary(self, *, shift: float = 0.01) -> pd.DataFrame:
        """A row for each solver, the fastest first.

        ``success_rate`` is the share of the problems that it solved, and ``refused`` the share that
        it could not take. ``shifted_geometric_mean`` is exp(mean of log(seconds + shift)) - shift,
        with the time limit for any problem not solved. ``relative`` is that over the best one.
        """
        seconds, table = self.seconds(), self.to_frame()
        shift = as_number(shift, "shift")
        mean = np.exp(np.log(seconds.clip(upper=self.time_limit) + shift).mean()) - shift
        columns = {
            "success_rate": np.isfinite(seconds).mean(),
            "refused": (table["status"] == "refused").groupby(table["solver"]).mean(),
            "shifted_geometric_mean": mean,
            "relative": mean / mean.min(),
            "median_iterations": table.groupby("solver")["iterations"].median(),
        }
        return pd.DataFrame(columns).sort_values("relative", kind="stable").rename_axis("solver")

    def __repr__(self) -> str:
        return str(self.summary().to_string(float_format="{:.3g}".format, na_rep=""))

    def _repr_html_(self) -> str:
        return str(self.summary().to_html(float_format="{:.3g}".format, na_rep=""))


def benchmark(
    problems: Mapping[str, Problem] | Iterable[Problem],
    *,
    solvers: Iterable[str] | None = None,
    custom: Mapping[str, UserSolver] | None = None,
    tol: float = 1e-3,
    time_limit: float = 10.0,
    repeats: int = 1,
    presolve: bool = True,
    progress: bool = False,
) -> Benchmark:
    """Run `compare_solvers`, whose arguments these are, ``repeats`` times on each problem.

    Examples
    --------
    >>> suite = mf.datasets.instances(sizes=[10], losses=["squared"])
    >>> mf.benchmark(suite, solvers=["cutting-plane"]).summary()["success_rate"].to_dict()
    {'cutting-plane': 1.0}
    """
    named = problems if isinstance(problems, Mapping) else dict(enumerate(problems))
    solvers = None if solvers is None else list(solvers)
    if not named or not entrants_of(solvers, custom):
        raise ValueError("A benchmark needs at least one problem and one solver.")
    limit, count = as_number(time_limit, "time_limit", strict=True), as_count(repeats, "repeats")
    races = {
        str(name): [
            compare_solvers(
                problem,
                solvers=solvers,
                custom=custom,
                tol=tol,
                time_limit=limit,
                presolve=presolve,
            )
            for _ in range(count)
        ]
        for name, problem in tqdm(named.items(), unit="problem", leave=False, disable=not progress)
    }
    wanted = {"mmfair", "numpy", "scipy", "cvxpy", *(spec.package for spec in BACKENDS.values())}
    found = {own.name.lower(): own.version for own in distributions()}
    versions = {"python": platform.python_version(), "machine": platform.machine()}
    return Benchmark(
        races, versions | {n: found[n] for n in sorted(wanted & set(found))}, tol, limit
    )
