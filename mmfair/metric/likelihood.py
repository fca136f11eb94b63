"""The Bradley–Terry likelihood of triplet answers, as a function of A, where K = A Aᵀ.

For a question (i, j, k), let M = (xᵢ − xₖ)(xᵢ − xₖ)ᵀ − (xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ. Its *margin* is
z = ⟨M, K⟩ = d(i, k)² − d(i, j)², and the answer is "j is closer" with probability σ(z).
"""

import numpy as np
import pandas as pd
from scipy import sparse

from mmfair.core.checks import Indices, Matrix, Vector
from mmfair.metric.answers import Answers

PENALTY_PER_DIRECTION = 0.2


def margins(points: Matrix, questions: Indices) -> Vector:
    """Each question's margin, for people already mapped to ``points = X A``."""
    anchor, left, right = points[questions.T]
    return np.sum((anchor - right) ** 2 - (anchor - left) ** 2, axis=1)


class Likelihood:
    """The loss of a factor A, per vote, and its gradient. With y the share of votes for left,

        loss(A) = (Σ votes · (log(1 + exp(z)) − y·z) + penalty · trace(A Aᵀ)) / Σ votes.

    No M is ever formed: a call costs O(m·r + n·p·r) for m questions about n people.
    """

    def __init__(self, answers: Answers, penalty: float = 0.0) -> None:
        self.answers = answers
        self.weights = answers.votes / answers.votes.sum()
        self.penalty = penalty / answers.votes.sum()
        # Questions share their pairs, so each pair's distance is computed once.
        n, anchor, others = len(answers.people), answers.questions[:, :1], answers.questions[:, 1:]
        keys = np.minimum(anchor, others) * n + np.maximum(anchor, others)
        pair, pairs = pd.factorize(keys.ravel())
        self._difference = _second_minus_first(np.column_stack(np.divmod(pairs, n)), n)
        self._contrast = _second_minus_first(pair.reshape(-1, 2), len(pairs))

    def __call__(self, factor: Matrix) -> tuple[float, Matrix]:
        people, share = self.answers.people, self.answers.share
        gaps = self._difference @ (people @ factor)
        z = self._contrast @ np.einsum("ij,ij->i", gaps, gaps)
        # One exponential, which cannot overflow, serves both log(1 + exp(z)) and σ(z).
        larger = 1 / (1 + np.exp(-np.abs(z)))
        loss = self.weights @ (np.maximum(z, 0) - np.log(larger) - share * z)
        residual = self.weights * (0.5 + np.copysign(larger - 0.5, z) - share)
        pull = self._difference.T @ ((self._contrast.T @ residual)[:, None] * gaps)
        return (
            float(loss + self.penalty * np.sum(factor**2)),
            2 * (people.T @ pull + self.penalty * factor),
        )

    def gradient_at_zero(self) -> Matrix:
        """The unpenalised gradient with respect to K, at K = 0: the mean of (½ − y)·M."""
        per_pair = self._contrast.T @ (self.weights * (0.5 - self.answers.share))
        laplacian = self._difference.T @ sparse.diags_array(per_pair) @ self._difference
        return self.answers.people.T @ (laplacian @ self.answers.people)


def _second_minus_first(pairs: Indices, n: int) -> sparse.csr_array:
    """The matrix that takes a vector v of length n to v[second] − v[first], for each pair."""
    signs, starts = np.tile([-1.0, 1.0], len(pairs)), np.arange(0, pairs.size + 1, 2)
    return sparse.csr_array((signs, pairs.ravel(), starts), shape=(len(pairs), n))
