"""``mmfair repair`` and ``mmfair explain``: fair scores for these people, and why each is so."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.cli import options, records
from mmfair.cli.case import Case, read_case
from mmfair.cli.printing import BadInput, explain, figure, say, show
from mmfair.cli.results import show_repair
from mmfair.cli.writing import check_room_for_scores, write_model, write_page, write_scores
from mmfair.core.checks import Vector
from mmfair.model.fairness import ENFORCED
from mmfair.model.side import side_constraints
from mmfair.solving.methods import SOLVERS

_MOVE = click.FloatRange(0)
_HOW = options.together(
    click.option(
        "--max-down",
        type=_MOVE,
        metavar="D",
        help="Lower no score by more than this. 0 lowers nobody.",
    ),
    click.option("--max-up", type=_MOVE, metavar="U", help="Raise no score by more than this."),
    click.option("--keep-means", is_flag=True, help="Keep each group's mean score."),
    click.option(
        "--enforce",
        type=click.Choice(ENFORCED),
        default="lower",
        help="The bound on each distance to work to. With upper, only proven failures are mended.",
    ),
    click.option("--weight", metavar="COLUMN", help="How much each person's change counts."),
    options.loss,
    click.option(
        "--solver", type=click.Choice(SOLVERS), default="auto", help="cvxpy is for small problems."
    ),
    click.option(
        "--backend",
        metavar="NAME",
        help="For --solver cvxpy.  [default: clarabel]",
    ),
    click.option(
        "--tol",
        type=options.FRACTION,
        metavar="F",
        help="Stop once at most this share of the change is proven avoidable.  "
        "[default: 0.001, or 0.01 for switching]",
    ),
    click.option(
        "--time-limit",
        type=options.POSITIVE,
        metavar="SECONDS",
        help="Stop the solver early. The scores are still fair.",
    ),
)


@dataclass(frozen=True)
class _Repair:
    """A case, and the flags that say how to repair it."""

    case: Case
    max_down: float | None
    max_up: float | None
    keep_means: bool
    enforce: str
    weight: str | None
    loss: str
    solver: str
    backend: str | None
    tol: float | None
    time_limit: float | None

    @classmethod
    def read(cls, flags: dict[str, Any]) -> "_Repair":
        own = {name: flags.pop(name) for name in cls.__annotations__ if name != "case"}
        return cls(read_case(**flags), **own)

    @property
    def weights(self) -> Vector | None:
        if self.weight is None:
            return None
        table = self.case.table
        table.require([self.weight], "Check --weight.")
        weights = table.numbers(self.weight)
        table.refuse(weights < 0, self.weight, "is negative. A weight is 0 or more.")
        return weights.to_numpy()

    def solve(self) -> mf.Solution:
        fair = replace(self.case.fair, enforce=self.enforce)
        side = side_constraints(
            self.max_down, self.max_up, fair.sets.groups if self.keep_means else {}
        )
        return mf.solve(
            self.case.problem(self.loss, [fair, *side], self.weights),
            self.solver,
            self.tol or (1e-2 if self.solver == "switching" else 1e-3),
            backend=self.backend,
            time_limit=self.time_limit,
            progress=sys.stderr.isatty(),
        )

    def fit(self) -> mf.MultifairRepair:
        """A rule of prices is solved to its own, much tighter, tolerance."""
        case, same = (
            self.case,
            ("max_down", "max_up", "keep_means", "enforce", "loss", "time_limit"),
        )
        case.problem(self.loss)  # for its errors, which name the file's rows
        settings = {name: getattr(self, name) for name in same}
        rule = mf.MultifairRepair(
            case.rule, case.similarity, case.fair.tau, case.score, bounds=case.bounds, **settings
        )
        return rule.fit(case.people, sample_weight=self.weights)


@click.command(cls=options.Command)
@options.case
@click.option(
    "--out", type=options.OUTPUT, required=True, help="PEOPLE with a new column, fair_score."
)
@options.report
@click.option("--save", type=options.OUTPUT, help="Save a rule that apply uses on new people.")
@options.outcomes
@_HOW
def repair(
    out: Path,
    report: Path | None,
    save: Path | None,
    json_: Path | None,
    label: str | None,
    threshold: float | None,
    **flags: Any,
) -> None:
    """Make the least change that lets every set pass.

    The least change lowers some people to meet others. To lift the marked-down instead, give
    --max-down 0.
    """
    job = _Repair.read(flags)
    case = job.case
    check_room_for_scores(case.table)
    reviewed = case.reviewer(label, threshold)
    say("Looking for the least change that is fair...", err=True)
    rule = job.fit() if save else None
    plain = job.solver == "auto" and not (job.backend or job.tol)
    solution = rule.solution_ if rule and plain else job.solve()
    review = reviewed(solution)
    write_scores(out, case.table, solution.scores)
    show_repair(review, case.fair)
    say("", f'Wrote {out}, with the new scores in the column "fair_score".')
    if report:
        write_page(report, review, f"Repair of {case.score} in {case.table.path.name}", case.notes)
    if json_:
        records.write_json(json_, records.of_review(review))
    if save and rule:
        write_model(save, rule)
        apart = np.abs(rule.predict(case.people) - solution.scores)
        holds = (
            "quantiles of each group's scores, which can disclose the scores of a tiny group, so "
            "keep it as safe as the data"
            if rule.fitted_.by_prices
            else "averages over ten people or more, and nobody's row"
        )
        explain(
            f'Wrote {save}, a rule for "mmfair apply". On these people it is within '
            f"{figure(apart.max())} "
            f"of fair_score, and {figure(apart.mean())} on average. It holds {holds}."
        )


@click.command("explain", cls=options.Command)
@click.argument("person", metavar="ID")
@options.case
@_HOW
def explain_person(person: str, **flags: Any) -> None:
    """Say whom one person was compared with, and which sets moved their score.

    Give the ID, and then the file and flags that repair had.
    """
    job = _Repair.read(flags)
    ids = job.case.people.index
    if person.strip() not in ids:
        raise BadInput(f'"{person}" is not an id in {job.case.table.path}. Check --id.')
    row = ids.get_loc(person.strip())
    found = mf.explain(job.solve(), row)
    groups = [name for name, mask in job.case.fair.sets.groups.items() if mask[row]]
    say("", f"{ids[row]} has {', '.join(groups)}.", found.sentence)
    if len(found.moves):
        say("", "What moved it, and by how much:")
        show(found.moves.to_frame())
    if len(found.counterparts):
        columns = list(getattr(job.case.rule, "similar_on", ()))
        me = pd.DataFrame(
            {"set": "(this person)", "before": found.before, "after": found.after}, [row]
        )
        table = pd.concat([me, found.counterparts])
        cells = {name: job.case.table.text(name).to_numpy()[table.index] for name in columns}
        say("Their counterparts, who were chosen for being alike:")
        show(
            pd.concat([table.reset_index(drop=True), pd.DataFrame(cells)], axis=1).set_axis(
                pd.Index(ids[table.index], name="id")
            )
        )
