"""``mmfair audit``: which sets the scores treat unfairly."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import mmfair as mf
from mmfair.cli import records
from mmfair.cli.case import Case, read_case
from mmfair.cli.printing import counted, legend, show
from mmfair.cli.results import MOST_ROWS, STATUS, show_audit, show_impact, show_worst_people
from mmfair.cli.rounds import next_round
from mmfair.cli.terminal import say
from mmfair.cli.writing import write_page
from mmfair.core.names import header_key
from mmfair.search.finding import Findings
from mmfair.tables.writing import FAIR_SCORE, write_sheet


def audit(
    search: bool,
    search_on: list[str],
    out: Path | None,
    report: Path | None,
    label: str | None,
    threshold: float | None,
    json_: Path | None,
    **shared: Any,
) -> None:
    case = read_case(**shared)
    case.table.require(search_on, "Check --search-on.")
    found = mf.audit(case.scores, [case.fair], bounds=case.bounds)
    review = case.reviewer(label, threshold)(found)
    show_audit(found)
    if label or threshold is not None:
        show_impact(review.impact)
    if found.verdict == "fail" and isinstance(case.rule, mf.Counterparts):
        show_worst_people(found, case.people.index)
    searched = _search(case, search_on) if search or search_on else None
    ask = None if searched else next_round(found, case)
    if out or report:
        say("")
    if out:
        write_sheet(out, found.worst(None).reset_index(), like=case.table)
        say(f"Wrote {out}, with a row for every set.")
    if report:
        write_page(
            report, review, f"Audit of {case.score} in {case.table.path.name}", case.notes, searched
        )
    verdict = "fail" if searched else found.verdict
    if json_:
        sets = records.rows(None if searched is None else searched.to_frame())
        records.write_json(
            json_,
            records.of_review(review) | {"verdict": verdict, "search": sets, "next_round": ask},
        )
    click.get_current_context().exit(STATUS[verdict])


def _search(case: Case, names: list[str]) -> Findings:
    """Print the sets that a search confirms."""
    left_out = {header_key(name) for name in (case.id_, case.score, FAIR_SCORE)}
    names = names or [name for name in case.table.names if header_key(name) not in left_out]
    others = case.table.columns([name for name in names if name not in case.people])
    people = case.people.assign(**{name: column.to_numpy() for name, column in others.items()})
    say("", f"Searching for unfair sets made from {', '.join(names)}...")
    findings = mf.search_audit(
        case.scores,
        people,
        case.similarity,
        case.fair.tau,
        columns=names,
        matched_on=case.rule.matched_on,
        bounds=case.bounds,
        confidence=case.fair.distances.confidence,
    )
    if not findings.found:
        say("Search: none found. That does not prove that there are none.")
        return findings
    table = findings.to_frame().rename(
        columns={"excess_lower": "over by", "pairs_checked": "pairs"}
    )
    say(f"Search: found {counted(len(table), 'set that fails', 'sets that fail')}.")
    show(table[["gap", "distance", "over by", "pairs"]].head(MOST_ROWS))
    legend(
        {
            "distance": "its mean over the set, which the gap may exceed by tau",
            "over by": "the gap is too wide by at least this much, at the same confidence",
            "pairs": "how many confirmed it, none of which the search had seen",
        }
    )
    return findings
