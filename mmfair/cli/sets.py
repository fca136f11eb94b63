"""From the flags that say whom to compare to the comparison sets."""

from __future__ import annotations

from dataclasses import dataclass

import click
import pandas as pd

import mmfair as mf
from mmfair.cli.printing import explain
from mmfair.comparisons.subgroups import Grouping
from mmfair.core.errors import InputError
from mmfair.core.wording import counted

Rule = mf.Counterparts | mf.Subgroups


@dataclass(frozen=True)
class SetFlags:
    groups: list[str]
    similar_on: list[str]
    counterparts: int | None
    matched_on: list[str]
    depth: int

    @property
    def needs(self) -> dict[str, list[str]]:
        """The columns that each flag names."""
        return {
            "--groups": self.groups,
            "--similar-on": self.similar_on,
            "--matched-on": self.matched_on,
        }

    @property
    def columns(self) -> list[str]:
        return self.groups + self.similar_on + self.matched_on

    def rule(self, metric: mf.TripletMetric | None) -> Rule:
        if not (self.similar_on or self.counterparts):
            return mf.Subgroups(self.groups, self.depth, self.matched_on)
        if not (self.similar_on or metric):
            raise click.UsageError(
                "--counterparts needs --similar-on or --metric, to say who is alike."
            )
        return mf.Counterparts(
            self.groups,
            self.similar_on,
            None if self.similar_on else metric,
            self.counterparts or 3,
            depth=self.depth,
            matched_on=self.matched_on,
        )


def make_sets(rule: Rule, people: pd.DataFrame) -> tuple[mf.Comparisons, str]:
    """The sets, and what they are in words, which is also printed."""
    try:
        grouping = Grouping.learn(
            rule if isinstance(rule, mf.Subgroups) else rule.subgroups, people
        )
    except ValueError as error:
        raise InputError(f"Check --groups and --depth. {error}") from None
    if isinstance(rule, mf.Subgroups):
        sets, meaning = (
            grouping.bind(people),
            '"A ~ B" is every pair of someone in A and someone in B',
        )
    else:
        sets, columns = rule.bind_groups(grouping, people), ", ".join(rule.similar_on or ())
        meaning = (
            '"A ~ counterparts" pairs each person in A with the '
            f"{counted(rule.k, 'person', 'people')} "
            f"outside A most like them {'in' if rule.metric is None else 'under the metric on'} "
            f"{columns}"
        )
    if not sets.sizes.any():
        raise InputError("No two people can be compared. Add people, or use fewer --matched-on.")
    among = ", of those" * isinstance(rule, mf.Counterparts)
    meaning += f"{among} who match on {', '.join(grouping.matching)}." if rule.matched_on else "."
    explain(f"Made {counted(len(sets), 'comparison set')}. {meaning}")
    return sets, meaning
