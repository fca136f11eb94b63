"""``mmfair audit``: which sets the scores treat unfairly."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import pandas as pd

import mmfair as mf
from mmfair.cli.case import read_case
from mmfair.cli.markdowns import show_hidden
from mmfair.cli.printing import legend, show
from mmfair.cli.results import MOST_ROWS, STATUS, show_audit, show_impact, show_worst_people
from mmfair.cli.rounds import show_next_round
from mmfair.cli.terminal import say
from mmfair.cli.writing import write_json, write_page
from mmfair.comparisons.counterparts import set_name
from mmfair.core.wording import counted
from mmfair.search.finding import Findings
from mmfair.tables.writing import write_sheet


def audit(
    search: bool,
    search_on: list[str],
    out: Path | None,
    report: Path | None,
    json_: Path | None,
    **flags: Any,
) -> None:
    case = read_case(**flags, search_on=search_on if search or search_on else None)
    review = case.study.audit()
    show_audit(found := review.before)
    if flags["label"] or flags["threshold"] is not None:
        show_impact(review.impact)
    if found.verdict == "fail" and isinstance(case.rule, mf.Counterparts):
        show_worst_people(found, case.study.binding.people.index)
    if case.searched:
        say("", f"Searching for unfair sets and parts of groups in {', '.join(case.searched)}...")
        review = review.with_search(case.searched)
        if review.hidden is not None:
            show_hidden(review.hidden)
        if review.search is not None:
            _show_sets(review.search)
    if review.verdict != found.verdict:
        say("", "Verdict: fail, because of what the search found.")
    command = review.next_round and show_next_round(review.next_round, case)
    if out or report:
        say("")
    if out:
        write_sheet(out, _sheet(found).reset_index(), like=case.table)
        say(f"Wrote {out}, with a row for every {'set' if found.constraints else 'group'}.")
    if report:
        write_page(report, review, case.table.path, case.notes)
    if json_:
        content = review.to_dict()
        if content["next_round"]:
            content["next_round"]["command"] = command
        write_json(json_, content)
    click.get_current_context().exit(STATUS[review.verdict])


def _sheet(found: mf.Audit) -> pd.DataFrame:
    """The sets' figures, the groups' markdowns, or each set beside its group."""
    if not found.markdown_limits:
        return found.worst(None)
    if not found.constraints:
        return found.markdowns()
    groups = found.markdowns().rename(index=set_name, columns={"verdict": "verdict_of_markdown"})
    return found.worst(None).join(groups)


def _show_sets(findings: Findings) -> None:
    if not findings.found:
        say("Search: none found. That does not prove that there are none.")
        return
    table = findings.to_frame().rename(
        columns={"excess_lower": "over by", "pairs_checked": "pairs"}
    )
    say(f"Search: found {counted(len(table), 'set that fails', 'sets that fail')}.")
    show(table[["gap", "distance", "over by", "pairs"]].head(MOST_ROWS))
    legend(
        {
            **findings.legend,
            "distance": "its mean over the set, which the gap may exceed by tau",
            "over by": "the gap is too wide by at least this much, at the same confidence",
            "pairs": "how many confirmed it, none of which the search had seen",
        }
    )
