"""Solvers by name, the presolve that they share, and the judge of what they return."""

from mmfair.solving.outer import solve_cvxpy
from mmfair.solving.racing import compare_solvers, tradeoff_curve
from mmfair.solving.run import solve
from mmfair.solving.solution import Solution

__all__ = ["Solution", "compare_solvers", "solve", "solve_cvxpy", "tradeoff_curve"]
