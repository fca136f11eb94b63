"""Say which comparison sets some scores treat unfairly."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair.auditing import people, raters, words
from mmfair.auditing.blind_spots import blind_spots
from mmfair.auditing.evidence import Fair, figures
from mmfair.auditing.verdicts import VERDICTS, thresholds, verdicts, worst_first
from mmfair.comparisons.family import Sides
from mmfair.comparisons.listed import ListedPairs
from mmfair.core.checks import Mask, Vector, as_bounds, as_count, as_vector, check_within, listing
from mmfair.core.frames import check_order
from mmfair.model import Multifair
from mmfair.model.constraints import Constraint, as_constraints, by_constraint, row_names, tolerance

_MOST_GROUPS = 24  # whose blind spots a summary looks for, among group products
_MOST_LISTED_GROUPS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A verdict for each set, and what the verdicts could not see. Made by `audit`.

    ``print(result)`` gives the findings in sentences.

    Examples
    --------
    >>> result = mf.audit([0.1, 0.9], [mf.MetricFair([(0, 1)], [0.3])])
    >>> result.verdict, result.passed
    ('fail', False)
    """

    scores: Vector
    constraints: tuple[Fair, ...]
    table: pd.DataFrame
    tolerance: float

    def to_frame(self) -> pd.DataFrame:
        """One row per set, in the constraints' order.

        ``gap`` is the mean gap, ``limit`` is ``lower + tau``, ``upper_limit`` is ``upper + tau``
        and ``excess`` is ``gap - limit``. After ``verdict`` come the set's estimated ``distance``,
        its number of ``pairs``, its ``share`` γ and its number of ``ratings``, where known.
        ``lean`` is the mean of the first person's score less the second's, so in "A ~ B" it is
        negative when A is scored lower.
        """
        return self.table.drop(columns="scarce", errors="ignore")

    def worst(self, count: int | None = 10) -> pd.DataFrame:
        """The rows of `to_frame` by verdict, failures first, and then by excess.

        Within a verdict, sets that are short of ratings come last.
        """
        return self.to_frame().iloc[worst_first(self.table)[:count]]

    @property
    def counts(self) -> dict[str, int]:
        """The number of sets with each verdict."""
        return {verdict: int((self.table["verdict"] == verdict).sum()) for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        """The worst verdict of any set."""
        return next(verdict for verdict, count in self.counts.items() if count)

    @property
    def passed(self) -> bool:
        """Whether some set was assessed, and none failed or is undecided."""
        return self.verdict == "pass"

    @cached_property
    def groups(self) -> dict[str, Mask]:
        """The sets' groups that have members, as masks."""
        masks = (c.sets.groups for c in self.constraints if isinstance(c, Multifair))
        return {name: mask for own in masks for name, mask in own.items() if mask.any()}

    def blind_spots(self, groups: Iterable[str] | None = None) -> pd.DataFrame:
        """How large a markdown of each group this audit would have let through.

        Take ``s`` from the score of every member of one group, unclipped, and audit again. The
        audit still passes while ``s <= passes_up_to``, and fails once ``s > fails_from``. Each is 0
        if it is so already, and infinite if no markdown would do it.

        Parameters
        ----------
        groups : list of str, optional
            By default all of `Comparisons.groups`.

        Examples
        --------
        >>> sets = mf.Comparisons.from_groups({"a": [1, 0], "b": [0, 1]})
        >>> fair = mf.Multifair(sets, mf.Distances.known([0, 0.25, 0]), tau=0.05)
        >>> mf.audit([0.5, 0.6], [fair]).blind_spots()["fails_from"].round(3).to_dict()
        {'a': 0.2, 'b': 0.4}
        """
        names = (
            list(self.groups)
            if groups is None
            else [groups]
            if isinstance(groups, str)
            else list(groups)
        )
        if unknown := [name for name in names if name not in self.groups]:
            raise ValueError(
                f"groups names {listing(unknown)}. Choose from {listing(self.groups)}."
            )
        chosen = {name: self.groups[name] for name in names}
        return blind_spots(self.scores, self.constraints, chosen, self._thresholds)

    def worst_people(self, count: int = 10) -> pd.DataFrame:
        """The people who are scored furthest below their counterparts, worst first.

        They come from the sets that fail, or from all if none of those lists its pairs. Under a
        metric, the gap that it allows is discounted. One person's figures are evidence to look
        into, not a verdict: only the mean over a set is tested.

        Returns
        -------
        DataFrame
            By row position: the ``set``, the person's ``score``, their ``counterparts`` and
            ``counterpart_scores``, their ``lean`` against the mean of those, and the mean gap
            that is ``allowed``, which ratings leave unknown.

        Examples
        --------
        >>> found = mf.audit([0.1, 0.5, 0.6], [mf.MetricFair([(0, 1), (1, 2)], [0.1, 0.2])])
        >>> found.worst_people(1)[["counterparts", "lean", "allowed"]].reset_index()
           person counterparts  lean  allowed
        0       0          [1]  -0.4      0.1
        """
        verdict = self.table["verdict"].to_numpy()
        for rows in verdict == "fail", verdict != "empty":
            if listed := list(people.listed_sets(self.constraints, rows)):
                return people.worst_people(self.scores, listed, as_count(count, "count"))
        raise ValueError(
            "Group products pair a person with everyone, so nobody has counterparts to be shown "
            "beside. Make the sets with Counterparts."
        )

    def break_even(self) -> pd.DataFrame:
        """How much the verdict of the `Multifair` sets rests on ``tau``, and on ``lipschitz``.

        A row for each setting, with the other held as it is: its ``given`` value, the value that
        the scores ``fail_below``, and the one that they ``pass_from``. Between the two they are
        undecided. There is a row for ``lipschitz`` if the distances come from a metric. If that
        has a range, a pass is up to its low end and a failure to its high end.

        Examples
        --------
        >>> sets = mf.Comparisons.from_pairs({"pair": [(0, 1)]}, n=2)
        >>> apart = mf.Distances.from_metric(sets, [[1.0]], [[0], [2]], lipschitz=0.1)
        >>> found = mf.audit([0.2, 0.7], [mf.Multifair(sets, apart, tau=0.1)])
        >>> found.break_even()["pass_from"].round(3).to_dict()
        {'tau': 0.3, 'lipschitz': 0.2}
        """
        gap, rows = self.table["gap"].to_numpy(), []
        over = gap - np.array(self._thresholds[::-1]) + self.tolerance
        over[:, self.table["pairs"] == 0] = -np.inf
        for fair, own in zip(self.constraints, by_constraint(self.constraints, over), strict=True):
            if not isinstance(fair, Multifair):
                continue
            rows.append(("tau", fair.tau, *np.maximum(fair.tau + own.max(axis=1), 0)))
            if measured := fair.distances.measured:
                needed = own + np.array([fair.distances.upper, fair.distances.lower])
                given = np.nan if np.ptp(measured.lipschitz_range) else measured.lipschitz
                rows.append(("lipschitz", given, *measured.least_lipschitz(*needed)))
        table = pd.DataFrame(rows, columns=["setting", "given", "fail_below", "pass_from"])
        by_setting = table.groupby("setting", sort=False)
        given = by_setting["given"].first().where(by_setting["given"].nunique() == 1)
        return by_setting.max().assign(given=given)

    def without_raters(self) -> pd.DataFrame:
        """By rater, the ``verdict`` without their ratings, and whether this one ``rests_on`` them.

        Fewer ratings widen the bounds, so an unflagged rater counts only if the others' ratings
        point the other way. With over 30 raters, or very many sets, only flagged raters are tried.
        """
        return raters.without_each(self.table, self.constraints, self.tolerance)

    @property
    def cautions(self) -> list[str]:
        """A sentence for each rater on whom the verdict rests."""
        return raters.sentences(self.without_raters())

    def findings(self, count: int = 3) -> list[str]:
        """Who is scored lower, in a sentence for each of the worst failures."""
        rows = worst_first(self.table)[: min(self.counts["fail"], 10 * count)]
        return words.leanings(self.table.iloc[rows], [self._sides(row) for row in rows])[:count]

    @cached_property
    def main_blind_spots(self) -> pd.DataFrame:
        """`blind_spots` for as many groups as is quick, the largest. Empty if the audit fails."""
        sizes = {name: mask.sum() for name, mask in self.groups.items() if not mask.all()}
        families = (c.sets.family for c in self.constraints if isinstance(c, Multifair))
        quick = all(isinstance(family, ListedPairs) for family in families)
        largest = sorted(sizes, key=lambda name: -sizes[name])[
            : _MOST_LISTED_GROUPS if quick else _MOST_GROUPS
        ]
        wanted = self.verdict in ("pass", "undecided")
        return self.blind_spots([name for name in sizes if wanted and name in largest])

    @property
    def blind_spot(self) -> words.BlindSpot | None:
        """The largest of those in a sentence, and whether it is cause for a warning."""
        if self.main_blind_spots.empty:
            return None
        alike = any(c.sets.family.alike for c in self.constraints if isinstance(c, Multifair))
        skipped = sum(not mask.all() for mask in self.groups.values()) - len(self.main_blind_spots)
        return words.blind_spot(
            self.main_blind_spots, float(self.scores.std()), skipped, alike=alike
        )

    @property
    def _thresholds(self) -> tuple[Vector, Vector]:
        passing, failing = thresholds(self.table, self.tolerance)
        unjudged = np.where(self.table["verdict"] == "empty", np.inf, 0)
        return passing + unjudged, failing + unjudged

    def _sides(self, row: int) -> Sides | None:
        for fair in self.constraints:
            if row < len(fair.limits):
                break
            row -= len(fair.limits)
        return fair.sets.family.sides(row) if isinstance(fair, Multifair) else None

    def _sentences(self) -> list[str]:
        spot = self.blind_spot
        return (
            self.findings()
            + [f"Warning: {said}" for said in self.cautions]
            + ([f"{'Warning: ' * spot.large}{spot.sentence}"] if spot else [])
        )

    def __repr__(self) -> str:
        return "Audit(" + ", ".join(f"{n:,} {v}" for v, n in self.counts.items() if n) + ")"

    def __str__(self) -> str:
        return "\n".join([repr(self), *self._sentences()])

    def _repr_html_(self) -> str:
        worst = self.worst()[["gap", "lean", "limit", "upper_limit", "verdict"]]
        caption = f"<p>{self!r}{'. The ten worst sets:' * (len(self.table) > 10)}</p>"
        said = "".join(f"<p>{escape(sentence)}</p>" for sentence in self._sentences())
        return caption + str(worst.to_html(float_format="{:.4g}".format)) + said


def audit(
    scores: ArrayLike, constraints: Iterable[Constraint], *, bounds: ArrayLike | None = None
) -> Audit:
    """Hold each set's mean gap against what is known of its mean distance.

    A set's verdict is "pass" when its gap is at most ``lower + tau``, "fail" when it is above
    ``upper + tau``, "undecided" between the two, and "empty" when it has no pairs. A pass is only
    as strong as the sets: see `Audit.blind_spots`.

    Parameters
    ----------
    scores : shape (n,)
    constraints : list of Multifair, StrongMultifair or MetricFair
        Any others, such as `MoveLimit`, are no part of an audit and are passed over.
    bounds : (low, high), optional
        Scores outside are refused. Gaps may pass a limit by 1e-9 of the width, or of the least
        power of ten that covers the scores if that is less.

    Examples
    --------
    >>> sets = mf.Comparisons.from_pairs({"alike": [(0, 1)], "unlike": [(1, 2)]}, n=3)
    >>> fair = mf.Multifair(sets, mf.Distances.known([0.1, 0.6]), tau=0.05)
    >>> mf.audit([0.1, 0.4, 0.9], [fair]).to_frame()[["gap", "limit", "verdict"]]
            gap  limit verdict
    set
    alike   0.3   0.15    fail
    unlike  0.5   0.65    pass
    """
    f = as_vector(scores, "scores")
    fair = tuple(c.for_targets(f) for c in as_constraints(constraints) if isinstance(c, Fair))
    if not fair:
        raise ValueError("constraints holds no Multifair, StrongMultifair or MetricFair to audit.")
    check_order(**{f"constraints[{k}]": c for k, c in enumerate(fair)}, scores=scores)
    width = np.inf
    if bounds is not None:
        low, high = as_bounds(bounds)
        check_within(f, "scores", (low, high))
        width = high - low
    for constraint in fair:
        if isinstance(constraint, Multifair):
            constraint.distances.check_scale(max(np.ptp(f), 1) if bounds is None else width)

    table = pd.concat([figures(constraint, f) for constraint in fair], ignore_index=True)
    table["verdict"] = verdicts(table, tolerance(f, width))
    for said in raters.sentences(
        raters.without_each(table, fair, tolerance(f, width), only_flagged=True)
    ):
        warnings.warn(said, stacklevel=2)
    return Audit(f, fair, table.set_axis(row_names(fair)), tolerance(f, width))
