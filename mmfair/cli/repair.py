"""``mmfair repair`` and ``mmfair explain``: fair scores for these people, and why each is so."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.cli import records
from mmfair.cli.case import Case, read_case
from mmfair.cli.printing import explain, show
from mmfair.cli.results import show_repair
from mmfair.cli.terminal import say
from mmfair.cli.writing import write_page
from mmfair.core.checks import Vector
from mmfair.core.errors import InputError
from mmfair.core.wording import figure
from mmfair.model.side import side_constraints
from mmfair.tables.writing import write_scores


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
    def read(cls, flags: dict[str, Any]) -> _Repair:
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


def repair(
    out: Path,
    report: Path | None,
    save: Path | None,
    json_: Path | None,
    label: str | None,
    threshold: float | None,
    high_is_bad: bool,
    **flags: Any,
) -> None:
    job = _Repair.read(flags | {"scores_to": out})
    case = job.case
    reviewed = case.reviewer(label, threshold, high_is_bad=high_is_bad)
    say("Looking for the least change that is fair...", err=True)
    rule = job.fit() if save else None
    plain = job.solver == "auto" and not (job.backend or job.tol)
    solution = rule.solution_ if rule and plain else job.solve()
    review = reviewed(solution)
    write_scores(out, case.table, solution.scores, case.id_)
    show_repair(review, case.fair)
    say("", f'Wrote {out}, with the new scores in the column "fair_score".')
    if report:
        write_page(report, review, f"Repair of {case.score} in {case.table.path.name}", case.notes)
    if json_:
        records.write_json(json_, records.of_review(review))
    if save and rule:
        mf.save(rule, save)
        apart = np.abs(rule.predict(case.people) - solution.scores)
        holds = (
            "quantiles of each group's scores, which can disclose the scores of a group of a few "
            "hundred or fewer, so keep it as safe as the data"
            if rule.fitted_.by_prices
            else "averages over ten people or more, and nobody's row"
        )
        explain(
            f'Wrote {save}, a rule for "mmfair apply". On these people it is within '
            f"{figure(apart.max())} "
            f"of fair_score, and {figure(apart.mean())} on average. It holds {holds}."
        )


def explain_person(person: str, **flags: Any) -> None:
    job = _Repair.read(flags)
    ids = job.case.people.index
    if person.strip() not in ids:
        raise InputError(f'"{person}" is not an id in {job.case.table.path}. Check --id.')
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
