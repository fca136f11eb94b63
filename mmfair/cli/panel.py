"""``mmfair ask`` and ``mmfair learn-metric``: questions for a panel, and what its answers teach."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

import mmfair as mf
from mmfair.cli import options
from mmfair.cli.answers import People, read_ratings, read_triplets
from mmfair.cli.case import load_metric
from mmfair.cli.numbers import is_code
from mmfair.cli.printing import counted, explain, say, warn
from mmfair.cli.results import show_metric
from mmfair.cli.sets import SetFlags, make_sets
from mmfair.cli.writing import is_workbook, write_model, write_sheet

_SHEET = options.together(
    options.names("--show", "The columns that the panel sees.", required=True),
    click.option(
        "--budget", type=click.IntRange(1), metavar="N", required=True, help="How many questions."
    ),
    click.option("--out", type=options.OUTPUT, required=True, help="The sheet, .xlsx or .csv."),
    click.option(
        "--seed",
        type=click.IntRange(0),
        metavar="N",
        help="To draw the same sheet again.  [default: new questions each time]",
    ),
)


@click.group()
def ask() -> None:
    """Write a sheet of questions for a panel to fill in."""


@ask.command(cls=options.Command)
@options.people
@options.grouping
@_SHEET
@click.option(
    "--tau", type=options.POSITIVE, metavar="T", help="Estimate how many ratings this tau needs."
)
@options.ratings("A pilot, to sharpen that estimate.")
@click.option("--metric", type=options.INPUT, help="With --counterparts: who is alike.")
@options.max_distance
@options.confidence
@options.encoding
def pairs(
    people: Path,
    id_: str,
    metric: Path | None,
    show: list[str],
    budget: int,
    out: Path,
    seed: int | None,
    tau: float | None,
    ratings: tuple[Path, ...],
    max_distance: float,
    confidence: float,
    encoding: str,
    **set_flags: Any,
) -> None:
    """Ask how far apart two people's scores may be.

    Every comparison set gets an equal share of the questions, however small its groups are.
    """
    if ratings and not tau:
        raise click.UsageError("--ratings is a pilot for the estimate, so it needs --tau.")
    flags, fitted = SetFlags(**set_flags), load_metric(metric) if metric else None
    if fitted and (flags.similar_on or not flags.counterparts):
        raise click.UsageError(
            "--metric picks counterparts: give --counterparts, not --similar-on."
        )
    rule, features = flags.rule(fitted), list(fitted.feature_names_in_) if fitted else []
    everyone = People.read(
        people, id_, encoding, flags.needs | {"--show": show, "--metric": features}
    )
    sets, _ = make_sets(rule, everyone.columns(flags.columns, features))
    if tau:
        pilot = read_ratings(ratings, everyone, max_distance, encoding) if ratings else None
        need = mf.rating_budget(
            sets, tau, confidence=confidence, max_distance=max_distance, pilot=pilot
        )
        explain(
            f"To know every set's mean distance to within {tau / 2:g}, half of tau, could take "
            f"{need.uniform:,} ratings of pairs drawn at random. "
            + (
                f"On a sheet like this one, going by the pilot, it takes about {need.planned:,}."
                if need.planned
                else "A sheet like this one usually needs far fewer: have a few hundred rated, "
                "and give them as --ratings for an estimate."
            )
            + " Fewer ratings are still valid, but give stricter limits and more undecided sets."
        )
    plan = mf.plan_ratings(sets, budget, random_state=seed)
    _write_questions(out, everyone, plan, show, ["left", "right"], "distance")
    explain(
        f'In "distance", the panel puts the largest fair difference between the two scores, from 0 '
        f'to {max_distance:g}. Keep "probability" and any repeated pairs. Then give the sheet to '
        "audit or repair as --ratings, with the same flags for whom to compare."
    )


@ask.command(cls=options.Command)
@options.people
@_SHEET
@click.option("--metric", type=options.INPUT, help="The fit so far, to aim the questions.")
@click.option(
    "--triplets",
    "answers",
    type=options.INPUT,
    multiple=True,
    help="With --metric: the answers so far. Repeat it for each file.",
)
@options.encoding
def triplets(
    people: Path,
    id_: str,
    show: list[str],
    budget: int,
    out: Path,
    seed: int | None,
    metric: Path | None,
    answers: tuple[Path, ...],
    encoding: str,
) -> None:
    """Ask which of two people is more like a third.

    The questions are random or, with --metric, those expected to teach it most.
    """
    if answers and not metric:
        raise click.UsageError("--triplets needs the --metric that was learned from them.")
    fitted = load_metric(metric) if metric else None
    features = list(fitted.feature_names_in_) if fitted else []
    everyone = People.read(people, id_, encoding, {"--show": show, "--metric": features})
    so_far = read_triplets(answers, everyone, encoding) if answers else None
    X = everyone.table.features(features)
    plan = mf.plan_triplets(fitted, X, so_far, budget, random_state=seed)
    _write_questions(out, everyone, plan, show, ["anchor", "left", "right"], "chosen")
    explain(
        'In "chosen", the panel puts left or right, whichever is more like the anchor, or same. '
        "Then give the sheet to learn-metric as --triplets."
    )


def _write_questions(
    path: Path, people: People, plan: pd.DataFrame, show: list[str], roles: list[str], answer: str
) -> None:
    """Ids, then each shown column for all the people side by side, then the cells to fill in."""
    table = people.table
    sheet = {role: people.ids.to_numpy()[plan[role]] for role in roles}
    for name in show:
        cells = table.values[table.position(name)].to_numpy()
        sheet |= {f"{role}: {name}": cells[plan[role]] for role in roles}
    blank = pd.DataFrame(sheet).assign(**{answer: "", "rater": ""})
    write_sheet(path, blank.join(plan.filter(["probability"])), like=table)
    say(f"Wrote {counted(len(plan), 'question')} to {path}.")
    code = next(filter(is_code, people.ids), None)
    if code and not is_workbook(path):
        warn(f'A spreadsheet may turn ids such as "{code}" into numbers. Use --out with .xlsx.')


@click.command(cls=options.Command)
@options.people
@options.names("--features", "Numeric columns that may make people alike.", required=True)
@click.option(
    "--triplets",
    type=options.INPUT,
    multiple=True,
    required=True,
    help="Answers, with columns anchor, left, right, chosen. Repeat it for each file.",
)
@click.option("--out", type=options.OUTPUT, required=True, help="The metric, as JSON.")
@click.option(
    "--rank",
    type=click.IntRange(1),
    metavar="N",
    help="How many directions matter.  [default: chosen on held-out answers]",
)
@options.ratings("A few rated pairs, to estimate --lipschitz.")
@options.max_distance
@options.encoding
def learn_metric(
    people: Path,
    id_: str,
    features: list[str],
    triplets: tuple[Path, ...],
    out: Path,
    rank: int | None,
    ratings: tuple[Path, ...],
    max_distance: float,
    encoding: str,
) -> None:
    """Learn what makes people alike from a panel's triplet answers."""
    everyone = People.read(people, id_, encoding, {"--features": features})
    X = everyone.table.features(features)
    answers = read_triplets(triplets, everyone, encoding)
    rated = read_ratings(ratings, everyone, max_distance, encoding) if ratings else None
    say("Learning the metric and its uncertainty...", err=True)
    metric = mf.TripletMetric(rank or "auto").fit(X, answers)
    show_metric(metric, X, answers)
    if rated is None:
        use = "L, where L is the gap in scores that a distance of 1 justifies"
    else:
        lipschitz = mf.fit_lipschitz(metric, X, rated, max_distance=max_distance)
        use = f"{lipschitz:.3g}, which matches the ratings on average"
    write_model(out, metric)
    say("", f"Wrote {out}. Give it to audit or repair as --metric, with --lipschitz {use}.")
