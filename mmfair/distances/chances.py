"""Recognising how each sheet was drawn: uniformly, by a plan for the sets, or in another way."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mmfair.comparisons.sets import Comparisons
from mmfair.core.checks import Mask, Vector
from mmfair.distances import design
from mmfair.distances.ratings import Draws, uniform_chance

SPREADSHEET_ROUNDING = 6e-3  # a spreadsheet saves 1.23456e-8 as 1.23E-08
_LOG_EVIDENCE = np.log(1e6)  # by Markov's inequality, one uniform sheet in a million shows as much
_STRAY_SHARE = 0.1  # of a planned sheet's rows, which may be pairs from elsewhere


@dataclass(frozen=True)
class Chances:
    """The sheets that were recognised. Any other sheet is *foreign* to the sets."""

    probability: Vector
    """Of each draw, with a spreadsheet's rounding undone."""
    uniform: list[int]
    planned: dict[int, Vector]
    """For each sheet that was planned for the sets, its `design.odds`."""
    unsure: Mask
    """The draws whose chances fit the sets, on a sheet that does not name them."""
    inferred: Mask
    """The draws that gave no chance, and that only a plan for the sets can explain."""

    @classmethod
    def of(cls, draws: Draws, sets: Comparisons, multiplicity: sparse.csr_array) -> Chances:
        """``multiplicity`` is that of each drawn pair in each set."""
        family, digest = sets.family, design.digest(sets)
        found = cls(draws.probability.copy(), [], {}, *np.zeros((2, len(draws)), dtype=bool))
        for sheet in np.unique(draws.sheet):
            rows, plan = draws.sheet == sheet, draws.designs[sheet]
            shares = plan.shares(sets)
            odds = design.odds(family, 0 * sets.sizes if shares is None else shares)
            stated, planned = draws.probability[rows], (odds @ multiplicity)[rows]
            if is_uniform(draws, sheet, sets.n):
                if plan.round or not _lost_its_plan(planned, sets):
                    found.uniform.append(sheet)
                    continue
                found.inferred[rows] = True
            elif np.allclose(stated, planned, rtol=SPREADSHEET_ROUNDING, atol=0):
                found.unsure[rows] = plan.sets != digest  # similar sets have similar chances
            else:
                continue
            found.planned[sheet] = odds
            found.probability[rows] = np.where(planned > 0, planned, stated)
        return found


def is_uniform(draws: Draws, sheet: int, n: int) -> bool:
    """Whether a sheet says, or lets it be assumed, that every pair had the same chance."""
    stated = draws.probability[draws.sheet == sheet]
    return not draws.designs[sheet].aims and np.allclose(stated, uniform_chance(n), atol=0)


def _lost_its_plan(planned: Vector, sets: Comparisons) -> bool:
    """Whether pairs that gave no chances were evidently drawn with these ``planned`` ones.

    It is a likelihood ratio test against uniform draws. Draws that are uniform among the sets' own
    pairs, such as a list of them all, are a rival explanation too, as they need no other weights.
    """
    among_all, inside = uniform_chance(sets.n), planned > 0
    mixed = (1 - _STRAY_SHARE) * planned + _STRAY_SHARE * among_all
    if np.log(mixed / among_all).sum() <= _LOG_EVIDENCE:
        return False
    pairs_in_sets = sets.family.listing_cost()[0]
    return bool(np.log(planned[inside] * pairs_in_sets).sum() > 0)
