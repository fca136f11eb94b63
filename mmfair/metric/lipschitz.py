"""The constant L in |f(x) − f(x′)| ≤ L · d(x, x′): measured, fitted, and carried across metrics."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair.core.checks import (
    Indices,
    Vector,
    as_count,
    as_distances,
    as_floats,
    as_number,
    as_positions,
    as_vector,
    check_columns,
    refuse_rows,
)
from mmfair.metric.space import AnyMetric, as_space


@dataclass(frozen=True)
class Lipschitz:
    """The ``constant``, and the ``worst`` pairs: their left, right, gap, distance and ratio."""

    constant: float
    worst: pd.DataFrame


def empirical_lipschitz(
    scores: ArrayLike,
    metric: AnyMetric,
    X: ArrayLike,
    *,
    pairs: ArrayLike | None = None,
    worst: int = 10,
) -> Lipschitz:
    """The largest |fᵢ − fⱼ| / d(i, j): the least L for which the scores are individually fair.

    Two people at distance 0 make it infinite, unless their scores are equal.

    Parameters
    ----------
    scores : array of shape (n,)
    metric : fitted TripletMetric, PSD matrix of shape (p, p), or function of two rows of X
    X : array or DataFrame of shape (n, p)
    pairs : array of shape (m, 2), optional
        Row positions. By default all pairs, in time n² but little memory.
    worst : int
        How many pairs to list.

    Returns
    -------
    Lipschitz
        ``.constant``, and ``.worst``, a frame with the largest ratio first.

    Examples
    --------
    >>> empirical_lipschitz([0.0, 0.1, 0.9], [[1.0]], [[0], [1], [3]], worst=2).worst
       left  right  gap  distance  ratio
    0     1      2  0.8       2.0    0.4
    1     0      2  0.9       3.0    0.3
    """
    space = as_space(metric, X)
    scores = as_vector(scores, "scores", len(space))
    worst = as_count(worst, "worst")
    n = len(space)
    table = np.empty((0, 5))
    for block in _all_pairs(n) if pairs is None else [as_positions(pairs, "pairs", n, 2)]:
        gap, distance = np.abs(scores[block[:, 0]] - scores[block[:, 1]]), space.distances(block)
        ratio = np.divide(gap, distance, out=np.where(gap > 0, np.inf, 0.0), where=distance > 0)
        new = np.flatnonzero(ratio > (table[-1, 4] if len(table) == worst else -1))
        table = np.vstack(
            [table, np.column_stack([block[new], gap[new], distance[new], ratio[new]])]
        )
        table = table[np.argsort(-table[:, 4], kind="stable")[:worst]]
    frame = pd.DataFrame(table, columns=["left", "right", "gap", "distance", "ratio"])
    return Lipschitz(float(table[:, 4].max(initial=0)), frame.astype({"left": int, "right": int}))


def _all_pairs(n: int) -> Iterator[Indices]:
    for i in range(n - 1):
        yield np.column_stack([np.full(n - 1 - i, i), np.arange(i + 1, n)])


def transfer_bound(
    metric: AnyMetric, X: ArrayLike, pairs: ArrayLike, *, lipschitz: float, error: float
) -> Vector:
    """How far apart scores can be under one metric, if they are fair under a nearby one.

    If ‖K̂ − K‖₂ ≤ ε and the scores are L-Lipschitz for K̂, then

        |f(x) − f(x′)| ≤ L · d_K(x, x′) + L · √ε · ‖x − x′‖.

    This is the additive form of Theorem 5 of Olson, Zhang, Deng and Sur. No multiple of d_K
    alone would do: a low-rank K puts some people at distance 0 whom K̂ keeps apart.

    Parameters
    ----------
    metric : fitted TripletMetric, or PSD matrix of shape (p, p)
        K.
    X : array or DataFrame of shape (n, p)
    pairs : array of shape (m, 2)
        Row positions.
    lipschitz, error : float
        L, and ε in the units of K.

    Returns
    -------
    array of shape (m,)
        The right-hand side for each pair.

    Examples
    --------
    >>> transfer_bound(np.diag([1.0, 0]), [[0, 0], [3, 4]], [(0, 1)], lipschitz=0.1, error=0.04)
    array([0.4])
    """
    space = as_space(metric, X)
    pairs = as_positions(pairs, "pairs", len(space), 2)
    apart = np.linalg.norm(space.features[pairs[:, 0]] - space.features[pairs[:, 1]], axis=1)
    slack = np.sqrt(as_number(error, "error")) * apart
    return as_number(lipschitz, "lipschitz") * (space.distances(pairs) + slack)


def fit_lipschitz(
    metric: AnyMetric, X: ArrayLike, ratings: pd.DataFrame, *, max_distance: float = 1.0
) -> float:
    """The L that puts a metric on the scale of a few ratings.

    Triplets say who is closer, but not how far apart two scores may be. This solves

        Σ min(max_distance, L · d(i, j)) = Σ rating(i, j)

    over the rated pairs, so that the scaled metric allows as much as the panel does on average.
    It is an estimate: `Distances.from_metric` takes L as given, with no allowance for its error.

    Parameters
    ----------
    metric : fitted TripletMetric, PSD matrix of shape (p, p), or function of two rows of X
    X : array or DataFrame of shape (n, p)
    ratings : DataFrame
        Row positions ``left`` and ``right``, and a ``distance`` in the scores' units. Rows with
        a blank distance are left out.
    max_distance : float
        The top of the rating scale.

    Examples
    --------
    >>> ratings = pd.DataFrame({"left": [0, 0], "right": [1, 2], "distance": [0.25, 0.75]})
    >>> fit_lipschitz([[1.0]], [[0], [1], [3]], ratings)
    0.25
    """
    space = as_space(metric, X)
    cap = as_number(max_distance, "max_distance", strict=True)
    check_columns(ratings, "ratings", ["left", "right", "distance"])
    pairs = as_positions(ratings[["left", "right"]], "ratings", len(space), 2)
    given = as_floats(ratings["distance"], "ratings")
    answered = ~np.isnan(given)
    rated = as_distances(np.where(answered, given, 0), "ratings")
    problem = f"is above max_distance, {cap:g}. Give the top of the rating scale."
    refuse_rows(rated > cap, "ratings", rated, problem)

    d = np.sort(space.distances(pairs[answered]))
    d = d[d > 0]
    if len(d) == 0:
        raise ValueError("ratings has no answer for a pair that the metric tells apart. Rate some.")
    # With the k farthest pairs at the cap, the sum is linear in L. It is the least of those lines.
    capped = np.arange(len(d))[::-1]
    return float(np.max((min(rated.sum(), cap * len(d)) - cap * capped) / np.cumsum(d)))
