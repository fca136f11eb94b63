"""The score that the fair columns lead one to expect, cross-fitted.

The model is least squares on the fair columns, the group columns, and one more column: the
prediction of boosted trees. The trees follow a rough score. Least squares is exact for a linear
one, and takes a whole group's markdown in full, where trees would shrink it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmfair.comparisons.matching import Matching
from mmfair.core.checks import Indices, Mask, Matrix, Vector

FOLDS = 3
_FEWEST_PEOPLE = 10  # with fewer, nothing is fitted and everyone is expected to score the mean
_MOST_TRAINED = 50_000  # people for each fold's trees. Among more, the matches are close anyway
_MOST_VALUES = 3  # of a group column, to average over. Each costs a prediction for everyone
# Small trees with a fast rate were as accurate on a boosted score as the defaults, in half the time
_BOOSTING = {"learning_rate": 0.2, "max_leaf_nodes": 12, "min_samples_leaf": 5}
_TREES = 100
_MANY_PEOPLE = 200_000  # outside a fold. Predicting is then the slow part, so half the trees do
# Ridge penalties that only make the solution unique. A group's effect must not be shrunk.
_SLOPE_PENALTY, _EFFECT_PENALTY = 1e-2, 1e-6

Predictor = Callable[[Indices], Vector]
"""Everyone's prediction, from a table of the levels that they are supposed to have."""


class Regression(NamedTuple):
    residuals: Vector
    """``e``: each value less its prediction from the fair columns and the person's own groups."""
    expected: dict[tuple[str, ...], Vector]
    """``m``, by group columns: the prediction averaged over their values, with the others held."""


def regress(values: Vector, matching: Matching) -> Regression:
    """Predict each person's value by a model that was fitted on other people."""
    order, wanted = matching.order, dict.fromkeys(matching.defined_by.values())
    centre, scale = values[order].mean(), np.ptp(values)
    if len(values) < _FEWEST_PEOPLE or scale == 0:
        return Regression(values - centre, dict.fromkeys(wanted, np.full(len(values), centre)))
    X = np.hstack([np.empty((len(values), 0)), *matching.coordinates().values()])[order]
    levels = matching.levels.to_numpy()[order]
    predict, by_row = _cross_fit(X, levels, (values[order] - centre) / scale), np.argsort(order)
    expected = {
        names: _averaged(predict, levels, matching.levels.columns.isin(names)) for names in wanted
    }
    return Regression(
        values - (centre + scale * predict(levels)[by_row]),
        {names: centre + scale * m[by_row] for names, m in expected.items()},
    )


def _averaged(predict: Predictor, levels: Indices, columns: Mask) -> Vector:
    """The mean prediction when everyone is given each common value of these columns in turn."""
    counts = pd.DataFrame(levels[:, columns]).value_counts(sort=False).nlargest(_MOST_VALUES)
    mean = np.zeros(len(levels))
    for value, share in (counts / counts.sum()).items():
        supposed = levels.copy()
        supposed[:, columns] = value
        mean += share * predict(supposed)
    return mean


def _cross_fit(X: Matrix, levels: Indices, y: Vector) -> Predictor:
    """For each fold, boost on the other folds, and then fit least squares on them."""
    # Dealing people out in the order of their groups puts even a tiny group in every fold.
    fold = np.argsort(np.lexsort(levels.T)) % FOLDS
    held_out, sizes = [fold == k for k in range(FOLDS)], levels.max(axis=0) + 1
    boosters = [_boost(X[~out], levels[~out], sizes, y[~out]) for out in held_out]

    def boosted(supposed: Indices, who: Mask) -> Vector:
        predicted = np.zeros(len(y))
        for out, booster in zip(held_out, boosters, strict=True):
            if (rows := out & who).any():
                predicted[rows] = booster(X[rows], supposed[rows])
        return predicted

    actual = boosted(levels, np.ones(len(y), dtype=bool))
    unit = actual.std() or 1.0
    fits = [
        _least_squares(np.column_stack([X, actual / unit])[~out], levels[~out], sizes, y[~out])
        for out in held_out
    ]

    def predict(supposed: Indices) -> Vector:
        changed = (supposed != levels).any(axis=1)
        columns = np.column_stack([X, np.where(changed, boosted(supposed, changed), actual) / unit])
        predicted = np.empty(len(y))
        for out, fit in zip(held_out, fits, strict=True):
            predicted[out] = columns[out] @ fit.slopes + fit.of_groups(supposed[out])
        return predicted

    return predict


def _boost(
    X: Matrix, levels: Indices, sizes: Indices, y: Vector
) -> Callable[[Matrix, Indices], Vector]:
    """Fit boosted trees to ``y`` less the groups' effects, as least squares finds them.

    Marking a whole group down then changes nothing that the trees see. They are also given the
    linear prediction, because splits on single columns follow a logistic model badly.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor

    linear, some = _least_squares(X, levels, sizes, y), slice(_MOST_TRAINED)

    def inputs(X: Matrix, levels: Indices) -> Matrix:
        return np.column_stack([X, X @ linear.slopes, levels])

    trees = HistGradientBoostingRegressor(
        max_iter=_TREES if len(y) < _MANY_PEOPLE else _TREES // 2,
        early_stopping=False,
        random_state=0,
        **_BOOSTING,
    ).fit(inputs(X[some], levels[some]), y[some] - linear.of_groups(levels[some]))
    return lambda X, levels: trees.predict(inputs(X, levels))


class _LinearFit(NamedTuple):
    slopes: Vector
    effects: list[Vector]
    """For each group column, the effect of each level. Between them they hold the intercept."""

    def of_groups(self, levels: Indices) -> Vector:
        return np.sum([own[level] for own, level in zip(self.effects, levels.T, strict=True)], 0)


def _least_squares(X: Matrix, levels: Indices, sizes: Indices, y: Vector) -> _LinearFit:
    """Minimise ``‖X β + G γ - y‖²``, where ``G`` has an indicator for each level of each column."""
    G = sparse.hstack(
        [
            sparse.eye_array(size, format="csr")[own]
            for size, own in zip(sizes, levels.T, strict=True)
        ]
    )
    cross, p = G.T @ X, X.shape[1]
    gram = np.block([[X.T @ X, cross.T], [cross, (G.T @ G).toarray()]])
    penalty = np.repeat([_SLOPE_PENALTY, _EFFECT_PENALTY], [p, sizes.sum()])
    solution = np.linalg.solve(gram + np.diag(penalty), np.r_[y @ X, y @ G])
    return _LinearFit(solution[:p], np.split(solution[p:], np.cumsum(sizes)[:-1]))
