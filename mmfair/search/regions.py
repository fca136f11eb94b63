"""From a learner's fit to candidate sets that a person can read."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from mmfair._checks import Indices, Mask, Matrix, Vector, as_matrix
from mmfair.comparisons.text import encode

_MOST_LEVELS = 30  # of a text column; rarer values are not split on
_CANDIDATES = 5


@dataclass(frozen=True)
class Features:
    """People's columns as numbers. A text column becomes one indicator for each value."""

    values: Matrix
    names: list[tuple[str, str | None]]
    """The column and, for an indicator, the value."""

    @classmethod
    def of(cls, people: pd.DataFrame) -> "Features":
        columns: dict[tuple[str, str | None], Any] = {}
        for name, column in people.items():
            if pd.api.types.is_numeric_dtype(column) and column.nunique(dropna=False) > 2:
                columns[name, None] = as_matrix(column.to_frame(), "people")[:, 0]
                continue
            codes, levels = encode(column, f'people["{name}"]')
            common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS])
            for level in common:
                columns[name, levels[level]] = codes == level
        return cls(np.column_stack(list(columns.values())).astype(float), list(columns))

    def describe(self, low: Vector, high: Vector) -> str:
        """The people with ``low < values <= high``, in words."""
        conditions, settled = [], {self.names[k][0] for k in np.flatnonzero(np.isfinite(low))}
        for k in np.flatnonzero(np.isfinite(low) | np.isfinite(high)):
            name, level = self.names[k]
            others = [v for column, v in self.names if column == name and v != level]
            if level is None:
                above = f"{low[k]:.10g}<" * bool(np.isfinite(low[k]))
                is_open = high[k] == np.inf
                text = f"{name}>{low[k]:.10g}" if is_open else f"{above}{name}<={high[k]:.10g}"
                conditions.append(text)
            elif np.isfinite(low[k]):
                conditions.append(f"{name}={level}")
            elif name not in settled:
                conditions.append(f"{name}={others[0]}" if len(others) == 1 else f"{name}≠{level}")
        return " & ".join(conditions) or "anyone"


class Region(NamedTuple):
    """The pairs of one person from ``first`` and one from ``second``."""

    groups: tuple[str, str]
    first: Mask
    second: Mask

    @property
    def name(self) -> str:
        return " ~ ".join(self.groups)

    def weights(self, pairs: Indices) -> Vector:
        """Half of each pair's multiplicity."""
        i, j = pairs.T
        return (1.0 * (self.first[i] & self.second[j]) + (self.first[j] & self.second[i])) / 2


def shallow_tree(pairs: int, seed: int) -> DecisionTreeRegressor:
    leaf = max(20, pairs // 200)
    return DecisionTreeRegressor(
        max_depth=6, max_leaf_nodes=40, min_samples_leaf=leaf, random_state=seed
    )


def candidates(
    features: Features, pairs: Indices, v: Vector, weights: Vector, learner: Any, seed: int
) -> list[Region]:
    """The most promising nodes of a tree that predicts ``v`` from the two people's features.

    Any other learner is summarised by a shallow tree fitted to its predictions.
    """
    # Trees work in single precision, which ranks survive at any scale.
    ranks = pd.DataFrame(features.values).rank(method="dense").to_numpy(np.float32)
    both_ways = np.r_[pairs, pairs[:, ::-1]]
    labels, sample_weight = np.tile(v, 2) / (v.std() or 1), np.tile(weights, 2)
    if isinstance(learner, DecisionTreeRegressor):
        tree = _seeded(learner, seed)
    else:
        tree = shallow_tree(len(pairs), seed)
        if learner is not None:
            inputs = features.values[both_ways].reshape(len(both_ways), -1)
            weighted = has_fit_parameter(learner, "sample_weight")
            options = {"sample_weight": sample_weight} if weighted else {}
            labels = _seeded(learner, seed).fit(inputs, labels, **options).predict(inputs)
    tree.fit(ranks[both_ways].reshape(len(both_ways), -1), labels, sample_weight=sample_weight)

    def promise(region: Region) -> float:
        w = weights * region.weights(pairs)
        return float(w @ v / np.linalg.norm(w)) if w.any() else 0.0

    regions = {region.name: region for region in _nodes(tree, features)}.values()
    promising = sorted(((promise(region), region) for region in regions), key=lambda p: -p[0])
    chosen: list[Region] = []
    taken = np.zeros(len(pairs), dtype=bool)
    for value, region in promising:
        inside = region.weights(pairs) > 0
        if value > 0 and len(chosen) < _CANDIDATES and taken[inside].mean() < 0.5:
            chosen.append(region)
            taken |= inside
    return chosen


def _seeded(learner: Any, seed: int) -> Any:
    fresh = clone(learner)
    unseeded = fresh.get_params().get("random_state", 0) is None
    return fresh.set_params(random_state=seed) if unseeded else fresh


def _nodes(tree: DecisionTreeRegressor, features: Features) -> list[Region]:
    """Every node's box, as a group of left people and a group of right people."""
    nodes, X, p = tree.tree_, features.values, len(features.names)
    regions, pending = [], [(0, np.full(2 * p, -np.inf), np.full(2 * p, np.inf))]
    while pending:
        node, low, high = pending.pop()
        sides = {}
        for side, own in enumerate((slice(0, p), slice(p, None))):
            used = np.isfinite(low[own]) | np.isfinite(high[own])
            inside = (low[own][used] < X[:, used]) & (X[:, used] <= high[own][used])
            name = features.describe(low[own], high[own])
            sides[name == "anyone", name, side] = inside.all(axis=1)
        (first, A), (second, B) = sorted(sides.items(), key=lambda item: item[0])
        regions.append(Region((first[1], second[1]), A, B))
        if nodes.children_left[node] >= 0:
            k = nodes.feature[node]
            cut = _roundest_cut(np.unique(X[:, k % p]), int(nodes.threshold[node]))
            at = np.arange(2 * p) == k
            pending.append((nodes.children_left[node], low, np.where(at, cut, high)))
            pending.append((nodes.children_right[node], np.where(at, cut, low), high))
    return regions


def _roundest_cut(values: Vector, rank: int) -> float:
    """A number of few digits with exactly ``rank`` of the sorted ``values`` at or below it."""
    below, above = values[rank - 1], values[rank]
    middle = (below + above) / 2
    tries = (float(f"{x:.{digits}g}") for digits in range(1, 11) for x in (below, middle))
    return next((cut for cut in tries if below <= cut < above), float(below))
