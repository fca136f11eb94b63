"""``mmfair audit``: which sets the scores treat unfairly."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import pandas as pd

import mmfair as mf
from mmfair.cli import records
from mmfair.cli.case import Case, Scored, metric_chooses, read_case, read_scored
from mmfair.cli.markdowns import show_hidden
from mmfair.cli.printing import legend, show
from mmfair.cli.results import MOST_ROWS, STATUS, show_audit, show_impact, show_worst_people
from mmfair.cli.rounds import next_round
from mmfair.cli.terminal import say
from mmfair.cli.writing import write_page
from mmfair.comparisons.counterparts import set_name
from mmfair.core.names import header_key
from mmfair.core.wording import counted
from mmfair.search.finding import Findings
from mmfair.search.markdowns import HiddenMarkdowns
from mmfair.tables.writing import FAIR_SCORE, write_sheet


def audit(
    markdown_limit: float | None,
    search: bool,
    search_on: list[str],
    out: Path | None,
    report: Path | None,
    label: str | None,
    threshold: float | None,
    high_is_bad: bool,
    json_: Path | None,
    **shared: Any,
) -> None:
    case = _read(markdown_limit, shared)
    case.table.require(search_on, "Check --search-on.")
    reviewed = case.reviewer(label, threshold, high_is_bad=high_is_bad)
    terms: list[mf.Multifair | mf.MarkdownLimit] = [case.fair] if isinstance(case, Case) else []
    if markdown_limit is not None:
        terms.append(mf.MarkdownLimit(case.sets, markdown_limit, threshold, shared["confidence"]))
    found = mf.audit(
        case.scores, terms, bounds=case.bounds, threshold=threshold, high_is_bad=high_is_bad
    )
    review = reviewed(found)
    show_audit(found)
    if label or threshold is not None:
        show_impact(review.impact)
    if found.verdict == "fail" and isinstance(case.rule, mf.Counterparts):
        show_worst_people(found, case.people.index)
    searched, hidden = _search(found, case, search_on) if search or search_on else (None, None)
    verdict = "fail" if searched or hidden else found.verdict
    if verdict != found.verdict:
        say("", "Verdict: fail, because of what the search found.")
    ask = next_round(found, case) if isinstance(case, Case) and verdict != "fail" else None
    if out or report:
        say("")
    if out:
        write_sheet(out, _sheet(found).reset_index(), like=case.table)
        say(f"Wrote {out}, with a row for every {'set' if found.constraints else 'group'}.")
    if report:
        title = f"Audit of {case.score} in {case.table.path.name}"
        write_page(report, review, title, case.notes, searched, hidden)
    if json_:
        searches = {
            key: None if own is None else records.rows(own.to_frame())
            for key, own in {"search": searched, "hidden_markdowns": hidden}.items()
        }
        content = records.of_review(review) | {"verdict": verdict, "next_round": ask}
        records.write_json(json_, content | searches)
    click.get_current_context().exit(STATUS[verdict])


def _read(markdown_limit: float | None, flags: dict[str, Any]) -> Scored:
    """With distances, if the flags say where they come from."""
    only_chooses = metric_chooses(flags) and flags["lipschitz"] is None
    has_panel = flags["ratings"] or flags["lipschitz"] is not None or flags["metric"]
    if markdown_limit is None:
        if not has_panel:
            raise click.UsageError(
                "Give either --ratings, or both --metric and --lipschitz. With no panel, give "
                "--similar-on and --markdown-limit."
            )
        return read_case(**flags)
    if not (flags["similar_on"] or flags["counterparts"]):
        raise click.UsageError(
            "--markdown-limit needs --similar-on: the columns that may fairly affect a score."
        )
    measures = flags["ratings"] or (has_panel and not only_chooses)
    return read_case(**flags) if measures else read_scored(**flags)


def _sheet(found: mf.Audit) -> pd.DataFrame:
    """The sets' figures, the groups' markdowns, or each set beside its group."""
    if not found.markdown_limits:
        return found.worst(None)
    if not found.constraints:
        return found.markdowns()
    groups = found.markdowns().rename(index=set_name, columns={"verdict": "verdict_of_markdown"})
    return found.worst(None).join(groups)


def _search(
    found: mf.Audit, case: Scored, names: list[str]
) -> tuple[Findings | None, HiddenMarkdowns | None]:
    """Search for whatever has a verdict: sets with wide gaps, and markdowns in part of a group."""
    left_out = {header_key(name) for name in (case.id_, case.score, FAIR_SCORE)}
    names = names or [name for name in case.table.names if header_key(name) not in left_out]
    others = case.table.columns([name for name in names if name not in case.people])
    people = case.people.assign(**{name: column.to_numpy() for name, column in others.items()})
    hidden = None
    if found.markdown_limits:
        say("", f"Searching for markdowns in parts of groups, made from {', '.join(names)}...")
        show_hidden(hidden := mf.search_markdowns(found, people, columns=names))
    return _search_sets(case, people, names) if isinstance(case, Case) else None, hidden


def _search_sets(case: Case, people: pd.DataFrame, names: list[str]) -> Findings:
    """Print the sets that a search confirms."""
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
