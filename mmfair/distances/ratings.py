"""A table of rated pairs as independent draws."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmfair.core.checks import (
    Indices,
    Mask,
    Vector,
    as_distances,
    as_floats,
    as_positions,
    as_vector,
    check_columns,
    refuse_rows,
)
from mmfair.distances.copies import doubts, infer_questions


@dataclass(frozen=True)
class Draws:
    """Independently drawn pairs, each with its mean rating and the chance of drawing it."""

    pairs: Indices
    values: Vector
    probability: Vector
    sheet: Indices
    """Labels the draws that were made in one way."""
    doubts: tuple[str, ...] = ()
    """Signs that they were not drawn as they say."""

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
        probability = np.full(len(pairs), uniform_chance(n))
        if "probability" in ratings:
            name = 'ratings["probability"]'
            probability = as_vector(ratings["probability"], name)
            outside = (probability <= 0) | (probability > 1)
            refuse_rows(outside, name, probability, "is not above 0 and at most 1.")
        uniform = np.isclose(probability, uniform_chance(n), atol=0)
        designs = ratings["design"] if "design" in ratings else np.zeros(len(pairs))
        sheet = pd.factorize(designs, use_na_sentinel=False)[0]
        # Copies of one sheet may come in several files, so uniform and other draws are taken whole.
        uniform = pd.Series(uniform).groupby(sheet).transform("all").to_numpy(bool)

        question, signs = np.arange(len(pairs)), []
        for label in np.unique(uniform):
            rows = np.flatnonzero(uniform == label)
            if "rater" in ratings:
                own = infer_questions(pairs[rows], probability[rows], ratings["rater"].iloc[rows])
                question[rows] = rows[np.unique(own, return_index=True)[1]][own]
            asked = np.unique(question[rows])
            signs += doubts(pairs[asked], probability[asked], n, uniform=label)
        first, question = np.unique(question, return_inverse=True)
        means = np.bincount(question, values) / np.bincount(question)
        return cls(pairs[first], means, probability[first], sheet[first], tuple(signs))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices | Mask) -> "Draws":
        columns = ("pairs", "values", "probability", "sheet")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})


def uniform_chance(n: int) -> float:
    return 2 / max(n * (n - 1), 2)
