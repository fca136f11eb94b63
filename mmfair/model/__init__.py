"""Losses, hypotheses, constraints, the problem that they make, and its solution."""

from mmfair.model.comparing import compare_solvers, tradeoff_curve
from mmfair.model.hypotheses import Linear
from mmfair.model.multifair import Multifair
from mmfair.model.pairwise import MetricFair, StrongMultifair
from mmfair.model.problem import Problem
from mmfair.model.solution import Solution
from mmfair.model.solving import solve

__all__ = [
    "Linear",
    "MetricFair",
    "Multifair",
    "Problem",
    "Solution",
    "StrongMultifair",
    "compare_solvers",
    "solve",
    "tradeoff_curve",
]
