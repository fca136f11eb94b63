"""Answers to "is left or right more like the anchor?", from any form into one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair.core.checks import (
    Indices,
    Matrix,
    Vector,
    as_distances,
    as_floats,
    as_matrix,
    as_positions,
    check_columns,
    refuse_rows,
)

LEFT_SHARE = {"left": 1.0, "right": 0.0, "same": 0.5, "tie": 0.5}


@dataclass(frozen=True)
class Answers:
    """Questions, as rows (anchor, left, right) of ``people``, with the votes on each."""

    people: Matrix
    questions: Indices
    votes: Vector
    share: Vector
    """The share of each question's votes that went to left."""

    def __len__(self) -> int:
        return len(self.questions)

    def __getitem__(self, rows: Indices) -> "Answers":
        return Answers(self.people, self.questions[rows], self.votes[rows], self.share[rows])

    def sample(self, most: int, rng: np.random.Generator) -> "Answers":
        return self if len(self) <= most else self[rng.choice(len(self), most, replace=False)]


def read_answers(X: ArrayLike, triplets: ArrayLike | None) -> tuple[Answers, int]:
    """The answers in their one canonical form, and the number of blank ones."""
    if triplets is None:
        stacked = as_floats(X, "X")
        if stacked.ndim != 3 or stacked.shape[1] != 3:
            raise ValueError(
                f"Without triplets, X must have shape (m, 3, p), not {stacked.shape}. "
                "Pass the people and the answers as (X, triplets)."
            )
        finite = np.asarray(np.isfinite(stacked).all(axis=(1, 2)))
        refuse_rows(~finite, "X", stacked, "holds NaN or infinity. Fill it in or drop that row.")
        X = stacked.reshape(3 * len(stacked), stacked.shape[2])
        triplets = np.arange(3 * len(stacked)).reshape(-1, 3)
    if np.ndim(X) == 3:
        raise ValueError("X has shape (m, 3, p), which holds the answers. Leave out triplets or y.")
    people = as_matrix(X, "X")
    questions, votes, share = read_votes(triplets, len(people))
    blank = np.isnan(share)
    answered = np.flatnonzero(~blank & (votes > 0))
    if len(answered) == 0:
        raise ValueError("triplets holds no answers. At least one question must be answered.")
    return _canonical(Answers(people, questions, votes, share)[answered]), int(blank.sum())


def read_votes(triplets: ArrayLike, n: int) -> tuple[Indices, Vector, Vector]:
    """Each row's question, its number of votes, and left's share, which is NaN for a blank."""
    if not isinstance(triplets, pd.DataFrame):
        questions = as_positions(triplets, "triplets", n, 3)
        return questions, np.ones(len(questions)), np.ones(len(questions))

    ordered = "closer" in triplets or "farther" in triplets
    columns = ["anchor", "closer", "farther"] if ordered else ["anchor", "left", "right"]
    check_columns(triplets, "triplets", columns)
    questions = as_positions(triplets[columns], "triplets", n, 3)
    votes = _counts(triplets, "count") if "count" in triplets else np.ones(len(questions))
    if ordered:
        share = np.ones(len(questions))
    elif "votes_left" in triplets or "votes_right" in triplets:
        left, right = _counts(triplets, "votes_left"), _counts(triplets, "votes_right")
        share = left / np.where(left + right > 0, left + right, np.nan)
        votes = votes * (left + right)
    else:
        check_columns(triplets, "triplets", ["chosen"])
        share = _chosen_share(triplets["chosen"], questions)
    return questions, votes, share


def _counts(table: pd.DataFrame, column: str) -> Vector:
    check_columns(table, "triplets", [column])
    return as_distances(table[column], f'triplets["{column}"]')


def _chosen_share(chosen: pd.Series, questions: Indices) -> Vector:
    words = chosen.astype("string").fillna("").str.strip().str.lower()
    person = as_floats(pd.to_numeric(words, errors="coerce"), "chosen")
    share = as_floats(words.map(LEFT_SHARE), "chosen")
    share[person == questions[:, 1]] = 1.0
    share[person == questions[:, 2]] = 0.0
    refuse_rows(
        np.isnan(share) & (words != "").to_numpy(bool),
        'triplets["chosen"]',
        chosen,
        'is not an answer. Give "left", "right", "same", the chosen row position, or a blank.',
    )
    return share


def _canonical(answers: Answers) -> Answers:
    """Keep the distinct people who were asked about, and add up the votes on each question.

    Every form and order of the same answers then gives the same fit.
    """
    asked = np.flatnonzero(np.bincount(answers.questions.ravel()))
    groups = pd.DataFrame(answers.people[asked]).groupby(list(range(answers.people.shape[1])))
    label = np.zeros(len(answers.people), dtype=np.intp)
    label[asked] = groups.ngroup()
    people = np.empty((groups.ngroups, answers.people.shape[1]))
    people[label[asked]] = answers.people[asked]

    anchor, left, right = label[answers.questions].T
    share = np.where(left == right, 0.5, np.where(left < right, answers.share, 1 - answers.share))
    left, right = np.minimum(left, right), np.maximum(left, right)
    # Numbering the (anchor, left) pairs first keeps the key within 64 bits for any n.
    key = pd.factorize(anchor * len(people) + left, sort=True)[0] * len(people) + right
    keys, question = np.unique(key, return_inverse=True)
    questions = np.empty((len(keys), 3), dtype=np.intp)
    questions[question] = np.column_stack([anchor, left, right])
    votes = np.bincount(question, answers.votes).astype(float)
    return Answers(people, questions, votes, np.bincount(question, answers.votes * share) / votes)
