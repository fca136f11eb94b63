"""How many answers each rater gave, and how far they agree with the rest of the panel."""

import numpy as np
import pandas as pd

from mmfair.core.checks import Indices, Vector, as_floats, as_positions, check_columns
from mmfair.core.columns import encode
from mmfair.metric.answers import read_votes


def rating_agreement(ratings: pd.DataFrame) -> pd.DataFrame:
    """Each rater's ratings, held against the other raters' mean for the same pairs.

    Parameters
    ----------
    ratings : DataFrame
        Row positions ``left`` and ``right``, ``distance`` and ``rater``. Blanks are left out.

    Returns
    -------
    DataFrame
        By rater: the number of ``answers``, their ``mean``, how many are ``shared`` with another
        rater, and on those the mean absolute ``difference``, which is NaN if none is shared.

    Examples
    --------
    >>> ratings = {"left": [0, 1], "right": [1, 0], "distance": [0.25, 0.75], "rater": ["a", "b"]}
    >>> rating_agreement(pd.DataFrame(ratings))["difference"].to_dict()
    {'a': 0.5, 'b': 0.5}
    """
    check_columns(ratings, "ratings", ["left", "right", "distance", "rater"])
    pairs = np.sort(as_positions(ratings[["left", "right"]], "ratings", None, 2), axis=1)
    given = as_floats(ratings["distance"], 'ratings["distance"]')
    panel = _Panel(ratings["rater"], pairs, given, np.ones(len(given)))
    return panel.table(mean=given, difference=np.abs(given - panel.others))


def triplet_agreement(triplets: pd.DataFrame, n: int) -> pd.DataFrame:
    """How often each rater makes the same choice as another who was asked the same question.

    Parameters
    ----------
    triplets : DataFrame
        Answers in any form that `TripletMetric.fit` takes, with a ``rater`` column.
    n : int
        The number of people.

    Returns
    -------
    DataFrame
        By rater: the number of ``answers``, how many are ``shared`` with another rater, and on
        those the ``agreement``, from 0 to 1. Guessing gives 0.5, and so does a tie.
    """
    check_columns(triplets, "triplets", ["rater"])
    questions, votes, share = read_votes(triplets, n)
    given = np.where(questions[:, 1] < questions[:, 2], share, 1 - share)
    asked = np.column_stack([questions[:, 0], np.sort(questions[:, 1:], axis=1)])
    panel = _Panel(triplets["rater"], asked, given, votes)
    return panel.table(agreement=given * panel.others + (1 - given) * (1 - panel.others))


class _Panel:
    """Who gave each answer, and the mean answer of everyone else to the same question."""

    def __init__(self, raters: pd.Series, questions: Indices, given: Vector, votes: Vector) -> None:
        self.rater, self.names = encode(raters, "rater")
        self.votes = np.where(np.isnan(given), 0, votes)
        question = np.unique(questions, axis=0, return_inverse=True)[1].ravel()
        own = pd.factorize(question * len(self.names) + self.rater)[0]

        def by_others(values: Vector) -> Vector:
            return np.bincount(question, values)[question] - np.bincount(own, values)[own]

        self.others = _ratio(by_others(self.votes * np.nan_to_num(given)), by_others(self.votes))

    def table(self, **measures: Vector) -> pd.DataFrame:
        def total(values: np.ndarray) -> Vector:
            return np.bincount(self.rater, self.votes * values, len(self.names)).astype(float)

        counts = {"answers": np.ones(len(self.votes)), "shared": ~np.isnan(self.others)}
        columns = {name: total(values).round().astype(int) for name, values in counts.items()}
        for name, values in measures.items():
            columns[name] = _ratio(total(np.nan_to_num(values)), total(~np.isnan(values)))
        return pd.DataFrame(columns, pd.Index(self.names, name="rater"))


def _ratio(top: Vector, bottom: Vector) -> Vector:
    return top / np.where(bottom > 0, bottom, np.nan)
