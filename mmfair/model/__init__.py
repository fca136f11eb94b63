"""Formulas: losses, constraints, hypotheses, and the problem that they make."""

from mmfair.model.hypotheses import Linear
from mmfair.model.multifair import Multifair
from mmfair.model.pairwise import MetricFair, StrongMultifair
from mmfair.model.problem import Problem

__all__ = ["Linear", "MetricFair", "Multifair", "Problem", "StrongMultifair"]
