"""Individual fairness by convex optimisation: similar people should get similar scores.

The public interface is the names listed here, with `mmfair.datasets` and `mmfair.report`.
"""

from importlib import import_module
from types import ModuleType

from mmfair import datasets
from mmfair.auditing import Audit, audit, explain, harms, impact
from mmfair.comparisons import Comparisons, Counterparts, Neighbours, Subgroups
from mmfair.core.errors import (
    FewRatingsWarning,
    Infeasible,
    InputError,
    NotOptimalWarning,
    SolveError,
    UnsupportedProblem,
)
from mmfair.distances import Distances
from mmfair.distances.similarity import Metric, Ratings
from mmfair.estimators import MultifairClassifier, MultifairRegressor, MultifairRepair, load, save
from mmfair.metric import (
    TripletMetric,
    compare_starts,
    empirical_lipschitz,
    fit_lipschitz,
    lipschitz_interval,
    to_infairness,
    transfer_bound,
)
from mmfair.model import (
    Constraint,
    Huber,
    KeepMeans,
    Linear,
    LinearConstraint,
    Loss,
    MetricFair,
    MoveLimit,
    Multifair,
    Problem,
    StrongMultifair,
)
from mmfair.panel.ratings import plan_ratings, rating_budget
from mmfair.panel.triplets import plan_triplets
from mmfair.search import search_audit, search_repair
from mmfair.solving import Solution, benchmark, compare_solvers, solve, solve_cvxpy, tradeoff_curve

__all__ = [
    "Audit",
    "Comparisons",
    "Constraint",
    "Counterparts",
    "Distances",
    "FewRatingsWarning",
    "Huber",
    "Infeasible",
    "InputError",
    "KeepMeans",
    "Linear",
    "LinearConstraint",
    "Loss",
    "Metric",
    "MetricFair",
    "MoveLimit",
    "Multifair",
    "MultifairClassifier",
    "MultifairRegressor",
    "MultifairRepair",
    "Neighbours",
    "NotOptimalWarning",
    "Problem",
    "Ratings",
    "Solution",
    "SolveError",
    "StrongMultifair",
    "Subgroups",
    "TripletMetric",
    "UnsupportedProblem",
    "audit",
    "benchmark",
    "compare_solvers",
    "compare_starts",
    "datasets",
    "empirical_lipschitz",
    "explain",
    "fit_lipschitz",
    "harms",
    "impact",
    "lipschitz_interval",
    "load",
    "plan_ratings",
    "plan_triplets",
    "rating_budget",
    "save",
    "search_audit",
    "search_repair",
    "solve",
    "solve_cvxpy",
    "to_infairness",
    "tradeoff_curve",
    "transfer_bound",
]


def __getattr__(name: str) -> ModuleType:
    if name == "report":  # on first use, because it loads matplotlib
        return import_module("mmfair.report")
    raise AttributeError(f"module 'mmfair' has no attribute {name!r}")
