"""What an undecided audit should ask its panel next."""

from __future__ import annotations

import shlex
from itertools import count
from pathlib import Path

import click
import numpy as np

import mmfair as mf
from mmfair.cli.case import Case
from mmfair.cli.commands import pairs
from mmfair.cli.printing import explain
from mmfair.cli.terminal import say
from mmfair.core.names import header_key
from mmfair.panel.aiming import aim
from mmfair.tables.writing import FAIR_SCORE

_HOPELESS = 100_000  # answers
_LARGEST_ROUND = 500


def next_round(found: mf.Audit, case: Case) -> dict[str, object] | None:
    """Print how many more answers would settle the audit, and the command that asks for them."""
    rated = case.fair.distances.rated
    if found.gap_verdict != "undecided" or rated is None:
        return None
    prospect = aim(found)
    needed = int(10 * np.ceil(prospect.needed / 10))
    say("")
    if needed > _HOPELESS:
        explain(
            "A gap is so near its limit that no panel is likely to settle it. Repair the scores, "
            "or reconsider --tau."
        )
        return None
    outcome = "a failure" if prospect.goal == "fail" else "a pass"
    explain(
        f"If the ratings go on as they are, about {needed:,} more answers would settle this, as "
        f"{outcome}. The bounds hold however often you look. To ask for the next round:"
    )
    ctx = click.get_current_context()
    words = ["mmfair", "ask", "pairs", str(ctx.params["people"])]
    passed_on = {param.name for param in pairs.params}
    for param in ctx.command.params:
        name = param.name or ""
        given = ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if (
            given
            and isinstance(param, click.Option)
            and name in passed_on - {"out", "max_distance"}
        ):
            words += _as_words(param.opts[0], ctx.meta.get(param.opts[0], ctx.params[name]))
    words += _as_words("--max-distance", rated.max_distance) * (rated.max_distance != 1)
    words += ["--show", ",".join(_shown(case)), "--budget", str(min(needed, _LARGEST_ROUND))]
    names = (f"round{k}" for k in count(rated.draws.rounds.max(initial=0) + 1))
    unused = next(name for name in names if not any(Path().glob(f"{name}[.-]*")))
    command = shlex.join([*words, "--out", f"{unused}.xlsx"])
    say("", f"  {command}")
    return {"answers": needed, "prospect": prospect.goal, "command": command}


def _as_words(flag: str, value: object) -> list[str]:
    if isinstance(value, list):  # names
        return [flag, ",".join(value)]
    if isinstance(value, dict):
        value = tuple(f"{ours}={theirs}" for ours, theirs in value.items())
    if isinstance(value, tuple) and flag != "--rating-scale":
        return [word for one in value for word in (flag, str(one))]
    return [flag, *map(str, value if isinstance(value, tuple) else [value])]


def _shown(case: Case) -> list[str]:
    """The columns that make people alike, or else some that are neither groups nor scores."""
    hidden = {header_key(name) for name in (case.id_, case.score, FAIR_SCORE, *case.rule.columns)}
    others = [
        name for name in case.table.names if header_key(name) not in hidden and "," not in name
    ]
    return list(getattr(case.rule, "similar_on", ())) or others[:6] or [case.id_]
