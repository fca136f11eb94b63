"""The oracles of Algorithm 3.1: exact (the paper's batch form) or sampled (Proposition 3.2)."""

import numpy as np

from mmfair.core.checks import Vector
from mmfair.solving.coefficient_program import CoefficientProgram
from mmfair.solving.program import Linearization, ScoreProgram

_PAIRS_A_SET = 1_000


class BatchOracle:
    """Exact residuals and subgradients, with ``M² = 4/γ`` for the smallest share γ of any set."""

    def __init__(self, program: ScoreProgram, people: int) -> None:
        self.program = program
        sizes = np.concatenate([own.pair_counts() for own in program.fair or ()])
        gamma = np.min(sizes[sizes > 0], initial=people**2) / people**2
        self.M = float(np.sqrt(min(4 / min(gamma, 1), 4 * people)))
        self.G = program.lipschitz or 1.0
        self._last: Linearization | None = None

    def _at(self, x: Vector) -> Linearization:
        if self._last is None or self._last.x is not x:
            self._last = self.program.linearize(x)
        return self._last

    def excess(self, x: Vector) -> Vector:
        return self._at(x).excess

    def constraint_subgradient(self, x: Vector, row: int) -> Vector:
        return self._at(x).cut(1.0 * (np.arange(len(self.program.limits)) == row)).slope

    def objective_subgradient(self, x: Vector) -> Vector:
        return self.program.subgradient(x)


class SampledOracle:
    """One pair or one person a step, so that a step costs the same for any number of people.

    Residuals are estimated on 1,000 pairs drawn from each set. A constraint's subgradient is
    ``sgn⟨w, x - x'⟩ (x - x')`` for one of them. ``M²`` and ``G²`` are second moments.
    """

    def __init__(self, program: CoefficientProgram, rng: np.random.Generator) -> None:
        self.program, self.rng = program, rng
        drawn = [own.sample(_PAIRS_A_SET, rng) for own in program.fair or ()]
        pairs, self.allowances = (np.concatenate(part) for part in zip(*drawn, strict=True))
        self.features = program.Z @ program.R_inverse
        self.differences = self.features[pairs[..., 0]] - self.features[pairs[..., 1]]
        self.M = float(np.sqrt((self.differences**2).sum(axis=2).mean(axis=1).max())) or 1.0
        self.G = float(np.sqrt((self.features**2).sum(axis=1).mean())) * (program.lipschitz or 1.0)

    def excess(self, x: Vector) -> Vector:
        gaps = np.maximum(np.abs(self.differences @ x) - self.allowances, 0)
        return gaps.mean(axis=1) - self.program.limits

    def constraint_subgradient(self, x: Vector, row: int) -> Vector:
        pair = row, self.rng.integers(_PAIRS_A_SET)
        gap = self.differences[pair] @ x
        return np.sign(gap) * (abs(gap) > self.allowances[pair]) * self.differences[pair]

    def objective_subgradient(self, x: Vector) -> Vector:
        problem, i = self.program.problem, self.rng.integers(len(self.features))
        loss, weight = self.program.loss, len(self.features) * problem.shares[i]
        who = slice(i, i + 1) if loss.degree else slice(None)  # any other may hold data on people
        slopes = loss.subgradient(self.features[who] @ x, problem.targets[who])
        return weight * slopes[0 if loss.degree else i] * self.features[i]
