"""An audit's findings as sentences, which Python, the terminal and the report all use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmfair.comparisons.family import Sides

_ONE_WAY = 0.25  # a lean below this share of the gap is no markdown


class BlindSpot(NamedTuple):
    large: bool
    sentence: str


def amount(value: float) -> str:
    """Two significant digits, which is all that a sentence can carry."""
    return np.format_float_positional(value, 2, unique=False, fractional=False, trim="-")


def leanings(table: pd.DataFrame, sides: Sequence[Sides | None]) -> list[str]:
    """Who is scored lower in each of these rows. Failing that, where scores differ both ways.

    Two sets that mirror each other are said once.
    """
    said: dict[frozenset[str], tuple[bool, str]] = {}
    for (name, row), side in zip(table.iterrows(), sides, strict=True):
        size, one_way = amount(abs(row["lean"])), abs(row["lean"]) >= _ONE_WAY * row["gap"]
        spread = f"differ by {amount(row['gap'])} on average"
        if side is None:
            who = "first" if row["lean"] < 0 else "second"
            lower = f", and the {who} of a pair is {size} lower" if one_way else ""
            said[frozenset([str(name)])] = one_way, f'In the set "{name}", scores {spread}{lower}.'
            continue
        similar, first = "similar " * side.alike, f"people with {side.first}"
        second = f"people with {side.second}" if side.second else "people outside that group"
        if side.first == side.second:
            one_way, sentence = False, f"Among {similar}{first}, scores {spread}."
        elif not one_way:
            sentence = f"Scores of {first} and {similar}{second} {spread}, in both directions."
        elif row["lean"] > 0 and not side.counterparts:
            sentence = f"{second} are scored {size} below {similar}{first}, on average."
        else:
            way = "below" if row["lean"] < 0 else "above"
            sentence = f"{first} are scored {size} {way} {similar}{second}, on average."
        lower = (side.first if row["lean"] < 0 else side.second) if one_way else ""
        key = frozenset([side.first, side.second, f"{similar}: {lower}"])
        if key not in said or row["lean"] < 0:
            said[key] = one_way, sentence[0].upper() + sentence[1:]
    markdowns = [sentence for one_way, sentence in said.values() if one_way]
    return markdowns or [sentence for _, sentence in said.values()]


def blind_spot(spots: pd.DataFrame, spread: float, skipped: int, *, alike: bool) -> BlindSpot:
    """The largest markdown that would not have failed. Half the scores' deviation is large."""
    name, size = spots["fails_from"].idxmax(), spots["fails_from"].max()
    markdown = "any amount" if size == np.inf else f"up to {amount(size)}"
    sentence = (
        f"Everyone with {name} could have been marked down by {markdown} without failing this audit"
    )
    if not size > spread / 2:
        rest = f"{skipped:,} smaller groups were not tried, and may have larger blind spots."
        return BlindSpot(
            False, f"{sentence}. {rest}" if skipped else f"{sentence}, and no group by more."
        )
    remedy = (
        "More answers from the panel, a smaller tau or closer counterparts (see --similar-on) "
        "would narrow that."
        if alike
        else "Gaps over all pairs of two groups mostly measure spread. Compare people who are "
        "alike: use --similar-on, or Counterparts in Python."
    )
    against = f"That is large, since the scores' standard deviation is {amount(spread)}."
    return BlindSpot(True, f"{sentence}. {against} {remedy}")


def break_even(table: pd.DataFrame) -> list[str]:
    """How much the verdict rests on each setting."""
    sentences = []
    for name, (given, fails_below, passes_from) in table.iterrows():
        if passes_from == 0:
            sentences.append(f"The scores pass at any {name}.")
            continue
        fails = {0: f"no {name} makes them fail", np.inf: f"they fail at any {name}"}
        passes = f"pass from {name} = {passes_from:.3g}" if passes_from < np.inf else "never pass"
        now = "" if np.isnan(given) else f" It is {given:g} here."
        fail = fails.get(fails_below, f"they fail below {fails_below:.3g}")
        sentences.append(f"The scores {passes}, and {fail}.{now}")
    return sentences
