"""From a table of rated pairs to each set's weighted sample."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmfair._checks import (
    Indices,
    Vector,
    as_distances,
    as_floats,
    as_positions,
    as_vector,
    check_columns,
    refuse_rows,
)
from mmfair.comparisons.family import Family
from mmfair.distances.design import planned_odds

_SPREADSHEET_ROUNDING = 6e-3  # a spreadsheet saves 1.23456e-8 as 1.23E-08


class Sample(NamedTuple):
    """The ratings that fall in one set."""

    values: Vector
    weights: Vector
    """In [0, 1], and in proportion to multiplicity over probability."""
    importance: Vector | None = None
    """Where probabilities are given: weights whose mean over all draws is the share covered."""
    known_design: bool = True
    """Whether the scale of ``weights`` was fixed in advance."""


@dataclass(frozen=True)
class Draws:
    """Independently drawn pairs, each with its rating."""

    pairs: Indices
    values: Vector
    probability: Vector | None = None

    @classmethod
    def read(cls, ratings: pd.DataFrame, n: int, max_distance: float) -> "Draws":
        check_columns(ratings, "ratings", ["left", "right", "distance"])
        pairs = as_positions(ratings[["left", "right"]], "ratings", n, 2)
        name = 'ratings["distance"]'
        values = as_floats(ratings["distance"], name)
        unanswered = 'is no rating. Drop unanswered rows with ratings.dropna(subset="distance").'
        refuse_rows(np.isnan(values), name, values, unanswered)
        values = as_distances(values, name)
        too_far = f"is above max_distance, {max_distance:g}. Give the top of the rating scale."
        refuse_rows(values > max_distance, name, values, too_far)
        probability = None
        if "probability" in ratings:
            name = 'ratings["probability"]'
            probability = as_vector(ratings["probability"], name)
            outside = (probability <= 0) | (probability > 1)
            refuse_rows(outside, name, probability, "is not above 0 and at most 1.")
        draws = cls(pairs, values, probability)
        return draws._pooled(ratings["rater"], n) if "rater" in ratings and len(pairs) else draws

    def to_frame(self) -> pd.DataFrame:
        table = pd.DataFrame(self.pairs, columns=["left", "right"]).assign(distance=self.values)
        return table if self.probability is None else table.assign(probability=self.probability)

    def _pair_labels(self) -> Indices:
        return np.unique(np.sort(self.pairs, axis=1), axis=0, return_inverse=True)[1].ravel()

    def _pooled(self, raters: pd.Series, n: int) -> "Draws":
        """Average the raters who were given the same questions: theirs are not separate draws."""
        pair = self._pair_labels()
        uniform = np.full(len(pair), 2 / (n * (n - 1)))
        chance = uniform if self.probability is None else self.probability
        # A tiny set's pairs repeat by luck, and would hide the repeats of the rarer pairs.
        order = np.argsort(chance, kind="stable")
        repeats = np.cumsum((np.bincount(pair) - 1)[pair[order]]) / 2
        by_luck = np.cumsum((len(pair) - 1) * chance[order]) / 2
        ends = np.r_[np.diff(chance[order]) > 0, True]
        if np.all((repeats <= 1.5 * by_luck + 5 * np.sqrt(by_luck) + 2)[ends]):
            return self
        rows = pd.DataFrame({"pair": pair, "rater": raters.to_numpy(), "value": self.values})
        rows["turn"] = rows.groupby(["pair", "rater"], dropna=False).cumcount()
        first = ~rows.duplicated(["pair", "turn"]).to_numpy()
        means = rows.groupby(["pair", "turn"])["value"].transform("mean").to_numpy()
        probability = None if self.probability is None else self.probability[first]
        return Draws(self.pairs[first], means[first], probability)

    def samples(self, family: Family) -> Iterator[Sample]:
        """One sample for each set."""
        multiplicity = family.multiplicity(*self.pairs.T)
        multiplicity.eliminate_zeros()
        odds = planned_odds(family)
        planned = odds @ multiplicity
        # The floor on probability over multiplicity is known in advance for two designs.
        floor: Vector | None = None
        absolute = False
        probability = self.probability
        if probability is None or np.allclose(probability * family.n * (family.n - 1), 2):
            probability = np.ones(len(self.pairs))
            floor = 1 / family.multiplicity_range()[1]
        elif np.allclose(probability, planned, rtol=_SPREADSHEET_ROUNDING, atol=0):
            probability, floor, absolute = planned, family.least_chance(odds), True
        else:
            distinct = np.unique(self._pair_labels(), return_index=True)[1]
            absolute = probability[distinct].sum() <= 1 + _SPREADSHEET_ROUNDING
            if not absolute:
                warnings.warn(
                    "The probabilities of the rated pairs add up to more than 1, so they are taken "
                    "as relative. The bounds then assume that every pair could have been drawn, "
                    "none less often than the rarest pair rated.",
                    stacklevel=3,
                )
        for row, size in enumerate(family.sizes):
            span = slice(*multiplicity.indptr[row : row + 2])
            drawn = multiplicity.indices[span]
            ratio = multiplicity.data[span] / probability[drawn]
            weights = ratio / ratio.max(initial=0) if floor is None else ratio * floor[row]
            importance = ratio / size if absolute else None
            yield Sample(self.values[drawn], np.minimum(weights, 1), importance, floor is not None)
