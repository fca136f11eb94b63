"""From any scores to fair ones: constants are always fair, so shrink towards them."""

from dataclasses import dataclass

import numpy as np

from mmfair.comparisons.labels import join
from mmfair.core.checks import Indices, Vector
from mmfair.model.constraints import FEASIBILITY
from mmfair.model.problem import Problem


@dataclass(frozen=True)
class Links:
    """How the constraints connect the people. In both labellings, -1 is connected to nobody."""

    blocks: Indices
    """No pair joins two blocks."""
    ties: Indices
    """Limits of 0 force the scores within a tie to be equal."""

    @classmethod
    def of(cls, problem: Problem) -> "Links":
        n, fair = len(problem.targets), problem.constraints
        blocks = join(*(c._components(n, np.ones(len(c.limits), dtype=bool)) for c in fair))
        ties = [c._ties(n) for c in fair if c._tie_costs().any()]
        return cls(blocks, join(*ties) if ties else np.broadcast_to(np.intp(-1), n))

    def take(self, people: Indices) -> "Links":
        return Links(self.blocks[people], self.ties[people])


def means_within(labels: Indices, values: Vector, shares: Vector) -> Vector:
    """Each value replaced by the mean of its label. Label -1 keeps its values."""
    if labels.max() < 0:
        return values
    slots = labels + 1
    totals = np.bincount(slots, shares)
    means = np.bincount(slots, shares * values) / np.where(totals > 0, totals, 1)
    return np.where(labels < 0, values, means[slots])


def limit_floor(problem: Problem) -> float:
    """Limits are raised to this, or a rounding error on a limit of 0 would flatten everyone."""
    return FEASIBILITY / 2 * float(np.ptp(problem.targets))


def restore(problem: Problem, links: Links, scores: Vector) -> Vector:
    """Fair free scores: ``centre + t (scores - centre)``, with ``t`` as large as the limits allow.

    Each block has its own centre. Scores with room to spare are stretched if that lowers the loss.
    """
    y = problem.targets
    hull = y.min(), y.max()  # clipping to it narrows every gap and lowers every loss
    scores = np.where(links.blocks < 0, y, np.clip(scores, *hull))
    scores = means_within(links.ties, scores, problem._shares)
    t = problem._headroom(scores, limit_floor(problem))
    if t == np.inf:
        return np.clip(scores, *hull)
    centre = means_within(links.blocks, scores, problem._shares)
    moved = np.clip(centre + t * (scores - centre), *hull)
    return moved if t < 1 else min(np.clip(scores, *hull), moved, key=problem._mean_loss)
