"""``mmfair repair`` and ``mmfair apply``: fair scores for these people, and for new ones."""

import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

import mmfair as mf
from mmfair.cli import options
from mmfair.cli.case import Case, check_bounds, read_case
from mmfair.cli.printing import BadInput, counted, explain, figure, say
from mmfair.cli.reading import read_table
from mmfair.cli.results import STATUS, show_held_out, show_moves, show_repair
from mmfair.cli.writing import check_room_for_scores, write_model, write_page, write_scores
from mmfair.solving.methods import SOLVERS
from mmfair_solvers.conic import BACKENDS


@click.command(cls=options.Command)
@options.case
@click.option(
    "--out", type=options.OUTPUT, required=True, help="PEOPLE with a new column, fair_score."
)
@options.report
@click.option("--save", type=options.OUTPUT, help="Save a rule that apply uses on new people.")
@options.loss
@click.option(
    "--solver", type=click.Choice(SOLVERS), default="auto", help="cvxpy takes 500 people at most."
)
@click.option(
    "--backend",
    type=click.Choice(list(BACKENDS), case_sensitive=False),
    help="For --solver cvxpy.  [default: clarabel]",
)
@click.option(
    "--tol",
    type=options.FRACTION,
    metavar="F",
    help="Stop once at most this share of the change is proven avoidable.  "
    "[default: 0.001, or 0.01 for switching]",
)
@click.option(
    "--time-limit",
    type=options.POSITIVE,
    metavar="SECONDS",
    help="Stop the solver early. The scores are still fair.",
)
def repair(
    out: Path,
    report: Path | None,
    save: Path | None,
    loss: str,
    solver: str,
    backend: str | None,
    tol: float | None,
    time_limit: float | None,
    **shared: Any,
) -> None:
    """Make the least change that lets every set pass."""
    if save and loss != "squared":
        raise click.UsageError("--save needs --loss squared: the other losses give no rule.")
    if save and (shared["similar_on"] or shared["counterparts"]):
        raise click.UsageError("--save needs group products. Leave out --similar-on.")
    case = read_case(**shared)
    check_room_for_scores(case.table)
    problem = case.problem(loss)
    say("Looking for the least change that is fair...", err=True)
    rule = _fit_rule(case) if save else None
    if rule and solver == "auto" and not (backend or tol or time_limit):
        solution = rule.solution_
    else:
        solution = mf.solve(
            problem,
            solver,
            tol or (1e-2 if solver == "switching" else 1e-3),
            backend=backend,
            time_limit=time_limit,
            progress=sys.stderr.isatty(),
        )
    write_scores(out, case.table, solution.scores)
    show_repair(solution, case.fair)
    say("", f'Wrote {out}, with the new scores in the column "fair_score".')
    if report:
        title = f"Repair of {case.score} in {case.table.path.name}"
        write_page(report, solution, title, case.notes)
    if save and rule:
        write_model(save, rule)
        apart = np.abs(rule.predict(case.people) - solution.scores).max()
        explain(
            f'Wrote {save}, a rule for "mmfair apply". On these people it is within '
            f"{figure(apart)} of fair_score. It holds quantiles of each group's scores, which can "
            "disclose the scores of a tiny group, so keep it as safe as the data."
        )


def _fit_rule(case: Case) -> mf.MultifairRepair:
    """A rule is made of prices, so it is solved to its own, much tighter, tolerance."""
    rule = mf.MultifairRepair(
        case.rule, case.similarity, case.fair.tau, score_column=case.score, bounds=case.bounds
    )
    return rule.fit(case.people)


@click.command(cls=options.Command)
@click.argument("model", type=options.INPUT)
@click.argument("people", type=options.INPUT)
@click.option(
    "--out", type=options.OUTPUT, required=True, help="PEOPLE with a new column, fair_score."
)
@click.option(
    "--audit",
    is_flag=True,
    help="Also test whether the rule is fair to people like these, with audit's exit status.",
)
@options.encoding
def apply(model: Path, people: Path, out: Path, audit: bool, encoding: str) -> None:
    """Repair new people's scores by a saved rule.

    MODEL comes from repair --save. Each new score depends on that person's row alone.
    """
    rule = mf.load(model)
    if not isinstance(rule, mf.MultifairRepair):
        raise BadInput(f"{model} is not a saved repair. Make one with repair --save.")
    table = read_table(people, rule.columns_, encoding)
    table.require(rule.columns_, f"The rule in {model} needs it.")
    check_room_for_scores(table)
    say(f"Read {counted(len(table), 'person', 'people')} from {people}.")
    frame = table.columns(rule.columns_, numbers=[rule.score_column])
    check_bounds(table, frame, rule.score_column, rule.bounds, "The rule is for that range only.")
    scores = rule.predict(frame)
    write_scores(out, table, scores)
    show_moves(frame[rule.score_column].to_numpy(), scores)
    say(f'Wrote {out}, with the new scores in the column "fair_score".')
    if audit:
        found = rule.audit(frame)
        show_held_out(found)
        click.get_current_context().exit(STATUS[found.verdict])
    say("On new people a rule is only approximately fair. Add --audit to measure that.")
