"""From a start to a fitted factor, and the refits that choose its rank and size its error."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from mmfair.core.checks import Matrix
from mmfair.metric.answers import Answers
from mmfair.metric.likelihood import Likelihood, margins
from mmfair_solvers.factored import Descent, quasi_newton

REPLICATES = 100
_SPARE_RANK = 2
_MOST_MARGIN = 7.0  # odds of about 1,000 to 1
_ENOUGH_QUESTIONS = 100_000  # for one fold to rank the ranks


def leading_columns(start: Matrix, rank: int, rng: np.random.Generator | None) -> Matrix:
    """The first ``rank`` columns. Descent cannot leave 0, so ``rng`` nudges those near it."""
    factor = np.pad(start, [(0, 0), (0, rank)])[:, :rank]
    if rng is None:
        return factor
    nudge = 0.03 * rng.standard_normal(factor.shape) / np.sqrt(len(factor))
    return np.where(np.linalg.norm(factor, axis=0) < 0.01, nudge, factor)


def refine(loss: Likelihood, start: Matrix, tol: float, max_iter: int) -> Descent:
    """L-BFGS, in units that give the loss about the same curvature along every principal axis."""
    curvature = loss.answers.people.var(axis=0) + loss.penalty + 1e-12
    units = 1 / np.sqrt(curvature)[:, None]
    return quasi_newton(loss, start, tol=tol, max_iter=max_iter, units=units)


def principal_rotation(points: Matrix) -> Matrix:
    """A and A·Q give the same K. This Q makes the columns of X A uncorrelated, widest first."""
    rotation = np.linalg.eigh(points.T @ points).eigenvectors[:, ::-1]
    return rotation * np.where(points[0] @ rotation > 0, -1, 1)


def held_out_losses(
    answers: Answers, start: Matrix, penalty: float, rng: np.random.Generator
) -> pd.Series:
    """The held-out loss at ranks 1, 2, 3, …, in growing steps, until it stops falling.

    Each fold holds out a fifth of the questions. With few questions the losses are noisy, so all
    five folds are used, and the search looks past one rise.
    """
    fold = rng.permutation(len(answers)) % 5
    folds = [
        (
            Likelihood(answers[np.flatnonzero(fold != k)], penalty),
            answers[np.flatnonzero(fold == k)],
        )
        for k in range(np.clip(_ENOUGH_QUESTIONS // len(answers), 1, 5))
    ]
    full, patience = answers.people.shape[1], min(len(folds), 2)
    losses: dict[int, float] = {}
    rank = 0
    while rank < full and (not losses or best_rank(pd.Series(losses)) in list(losses)[-patience:]):
        rank = min(full, rank + max(1, rank // 3))
        first = leading_columns(start, rank, rng)
        losses[rank] = float(
            np.mean([_surprise(out, _rough_fit(loss, first)) for loss, out in folds])
        )
    return pd.Series(losses, name="held_out_loss").rename_axis("rank")


def _surprise(answers: Answers, factor: Matrix) -> float:
    """The mean log loss, capped so that one question about an outlier cannot decide the rank."""
    z = margins(answers.people @ factor, answers.questions).clip(-_MOST_MARGIN, _MOST_MARGIN)
    return float(np.average(np.logaddexp(0, z) - answers.share * z, weights=answers.votes))


def best_rank(losses: pd.Series) -> int:
    """The lowest rank that is as good as the best, give or take the fits' own inexactness."""
    return int(losses.index[losses <= losses.min() + 1e-4][0])


class Refits(NamedTuple):
    """A fit's components, and those of its bootstrap refits, of shape (copies, rank, p)."""

    components: Matrix
    replicates: Matrix


@dataclass(frozen=True)
class Bootstrap:
    """Refits to simulated panels who believe a fit and are asked the same questions.

    A rank that was chosen on the answers may miss a weak direction. Then a *rival* fit of higher
    rank, with refits of its own, shows how far apart people may be along it.
    """

    answers: Answers
    basis: Matrix
    factor: Matrix
    penalty: float
    seed: int
    rank_was_chosen: bool

    def run(self) -> list[Refits]:
        rng, (full, rank) = np.random.default_rng(self.seed), self.factor.shape
        refits = [self._around(self.factor, REPLICATES, rng)]
        if self.rank_was_chosen and rank < full:
            start = leading_columns(self.factor, min(rank + _SPARE_RANK, full), rng)
            rival = refine(Likelihood(self.answers, self.penalty), start, 1e-6, 500).factor
            refits.append(self._around(rival, REPLICATES // 2, rng))
        return refits

    def _around(self, factor: Matrix, copies: int, rng: np.random.Generator) -> Refits:
        chance = expit(margins(self.answers.people @ factor, self.answers.questions))
        votes = np.ceil(self.answers.votes).astype(int)
        start = leading_columns(factor, factor.shape[1], rng)
        loss = Likelihood(self.answers, self.penalty)
        replicates = []
        for _ in range(copies):
            loss.answers = replace(self.answers, share=rng.binomial(votes, chance) / votes)
            replicates.append((self.basis @ _rough_fit(loss, start)).T)
        return Refits((self.basis @ factor).T, np.array(replicates))


def _rough_fit(loss: Likelihood, start: Matrix) -> Matrix:
    """Stop well inside the gradient's own sampling noise, which is about 1 / √votes."""
    return refine(loss, start, 0.02 / np.sqrt(loss.answers.votes.sum()), 500).factor
