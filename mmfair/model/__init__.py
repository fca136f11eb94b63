"""Formulas: losses, constraints, hypotheses, and the problem that they make."""

from mmfair.model.constraints import Constraint
from mmfair.model.curves import Curves
from mmfair.model.fairness import MetricFair, Multifair, StrongMultifair
from mmfair.model.hypotheses import Linear
from mmfair.model.losses import Huber, Loss
from mmfair.model.markdown import MarkdownLimit
from mmfair.model.problem import Problem
from mmfair.model.side import KeepMeans, LinearConstraint, MoveLimit

__all__ = [
    "Constraint",
    "Curves",
    "Huber",
    "KeepMeans",
    "Linear",
    "LinearConstraint",
    "Loss",
    "MarkdownLimit",
    "MetricFair",
    "MoveLimit",
    "Multifair",
    "Problem",
    "StrongMultifair",
]
