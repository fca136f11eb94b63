"""``mmfair demo``: a planted markdown is found, said in words and repaired."""

from __future__ import annotations

from pathlib import Path

import mmfair as mf
from mmfair.cli import examples
from mmfair.cli.printing import explain, show
from mmfair.cli.terminal import say
from mmfair.core.errors import InputError
from mmfair.tables.writing import write_sheet

_TAU, _THRESHOLD = 0.01, 0.7


def demo(folder: Path | None) -> None:
    for path in filter(Path.exists, [folder / name for name in examples.FILES] if folder else []):
        raise InputError(f"{path} exists already. Give --write a new folder.")
    people = examples.applicants()
    sets, ratings = examples.counterpart_ratings(people)
    fair, scores = (
        mf.Multifair(sets, mf.Distances.from_ratings(sets, ratings), _TAU),
        people["score"],
    )

    explain(
        f"1. These are {len(people):,} simulated loan applicants, and a score of {_THRESHOLD} is "
        f"approved. We planted a markdown: {examples.MARKDOWN} was taken from every woman's score. "
        "mmfair is not told."
    )
    say("")
    explain(
        "2. Each applicant is paired with the three of the other sex who are most like them in "
        f"income and debt. A simulated panel says how far apart the scores of {len(ratings):,} "
        "such pairs may be."
    )
    found = mf.audit(scores, [fair])
    say("", f"   Audit: {found.verdict}. {found.findings()[0]}", "")

    least, lifted = (
        mf.solve(mf.Problem(scores, [fair, *side])) for side in ([], [mf.MoveLimit(down=0)])
    )
    explain("3. Two repairs both pass the audit. The share of people approved:")
    stages = {
        "before": scores,
        "least change": least.scores,
        "nobody lowered": lifted.scores,
        "with no markdown": people["unmarked"],
    }
    approved = {
        name: mf.impact(new, None, sets.groups, threshold=_THRESHOLD)["approved_before"]
        for name, new in stages.items()
    }
    table = approved.pop("before").to_frame("before").assign(**approved)
    show(table.iloc[1:], dict.fromkeys(table.columns, ".0%"))
    explain(
        "The least change levels down: it lowers men to meet women, and mmfair warns of that. With "
        "--max-down 0 it lifts the women instead. That repair is proven to be within "
        f"{max(lifted.gap, 1e-3):.1%} of the least change that lowers nobody."
    )
    if folder is None:
        say("", 'To try the commands on these applicants, run "mmfair demo --write example".')
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name, sheet in zip(examples.FILES, examples.tables(people, ratings), strict=True):
        write_sheet(folder / name, sheet)
    say("")
    explain(f"Wrote {', '.join(examples.FILES)} to {folder}.")
