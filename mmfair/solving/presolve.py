"""Merge interchangeable people into weighted points, and lift the points' scores back.

Averaging fair scores over interchangeable people keeps them fair, and by Jensen's inequality does
not raise the loss against their averaged targets. So a lower bound for the points holds for the
people too, however coarse the points are.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from mmfair.comparisons.labels import refine, representatives
from mmfair.core.checks import Indices, Vector
from mmfair.model.problem import Problem, unchecked_problem
from mmfair.solving.restoring import Links

_GRID = 2**16


@dataclass(frozen=True)
class Points:
    """A smaller problem, in units of the targets' spread. Points go by cell, then by target."""

    problem: Problem
    links: Links
    cell: Indices
    point: Indices
    """Of each person."""
    exact: bool
    """Whether only identical people were merged."""
    centre: float
    unit: float

    def lift(self, scores: Vector, targets: Vector) -> Vector:
        """Everyone's scores, in their own units, rising with the targets within each cell.

        A point's people are spread around its score at the gentler of the slopes to the two
        neighbouring points. That shifts them alike where the repair is mild, and gives them one
        score where it flattens.
        """
        y, f = self.problem.targets, self._in_order(scores)
        lifted = self.centre + self.unit * f
        if self.exact:
            return lifted[self.point]
        neighbours = np.diff(self.cell) == 0
        secants = np.full(len(f) + 1, np.nan)
        secants[1:-1][neighbours] = np.diff(f)[neighbours] / np.diff(y)[neighbours]
        slopes = np.clip(np.fmin(secants[:-1], secants[1:]), 0, 1)
        alone = np.isnan(slopes)
        slopes[alone] = 1.0 if alone.all() else slopes[~alone].mean()
        spread = targets - (self.centre + self.unit * y)[self.point]
        return lifted[self.point] + slopes[self.point] * spread

    def _in_order(self, scores: Vector) -> Vector:
        """Isotonic regression in each cell. It only averages, and no loss rises under it."""
        scores, shares = scores.copy(), self.problem._shares
        disordered = self.cell[1:][(np.diff(self.cell) == 0) & (np.diff(scores) < 0)]
        for cell in np.unique(disordered):
            span = slice(*np.searchsorted(self.cell, [cell, cell + 1]))
            scores[span] = isotonic_regression(scores[span], weights=shares[span]).x
        return scores


class Coarsener:
    """Makes `Points` for one problem with free scores, at any resolution."""

    def __init__(self, problem: Problem) -> None:
        self.problem, y = problem, problem.targets
        self.cells = refine(*(c._cells(len(y)) for c in problem.constraints))
        self.links = Links.of(problem)
        self.centre = float(y.mean())
        self.unit = float(y.std()) if np.ptp(y) > 0 else 1.0

    def _levels(self, bins: int) -> Indices:
        """Bins of the targets: half the edges are at quantiles, and half evenly spaced."""
        y = self.problem.targets
        slot = ((y - y.min()) * ((_GRID - 1) / (np.ptp(y) or 1.0))).astype(np.intp)
        mass = np.bincount(slot, minlength=_GRID) / len(y) + 1 / _GRID
        return ((np.cumsum(mass) - mass / 2) * (bins / 2)).astype(np.intp)[slot]

    def points(self, bins: int | None) -> Points:
        """Merge within ``bins`` bins a cell. If that saves little, merge only identical people."""
        problem, y = self.problem, self.problem.targets
        level = self._levels(bins) if bins else np.unique(y, return_inverse=True)[1]
        key = self.cells * (level.max() + 1) + level
        if key.max() <= 4 * len(y):
            point = (np.cumsum(np.bincount(key) > 0) - 1)[key]
        else:
            point = np.unique(key, return_inverse=True)[1]
        counts = np.bincount(point).astype(float)
        if bins and len(counts) > len(y) / 2:
            return self.points(None)

        person = representatives(point)
        exact = not bins or bool((y[person][point] == y).all())
        means = y[person] if exact else np.bincount(point, y) / counts
        targets = (means - self.centre) / self.unit
        low, high = (np.array(problem.bounds) - self.centre) / self.unit
        merged = unchecked_problem(
            targets=targets,
            constraints=tuple(c._merged(point, counts, self.unit) for c in problem.constraints),
            loss=problem.loss,
            # Bounds far from every target cannot bind, and would only upset a backend's scaling.
            bounds=(max(low, targets.min() - 1), min(high, targets.max() + 1)),
            hypothesis=None,
            _shares=counts / len(y),
        )
        links, cell = self.links.take(person), self.cells[person]
        return Points(merged, links, cell, point, exact, self.centre, self.unit)
