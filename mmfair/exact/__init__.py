"""Exact answers in rational arithmetic: the optimum, its proof, and its path in τ."""

from mmfair.exact.exams import exam_problem
from mmfair.exact.key import ExactSolution, solve_exact
from mmfair.exact.path import ExactPath

__all__ = ["ExactPath", "ExactSolution", "exam_problem", "solve_exact"]
