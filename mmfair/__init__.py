"""Individual fairness by convex optimisation: similar people should get similar scores.

The public interface is the names listed here, with `mmfair.datasets` and `mmfair.report`.
"""

from mmfair._errors import FewRatingsWarning, NotOptimalWarning, UnsupportedProblem
from mmfair.auditing import Audit, audit
from mmfair.comparisons import Comparisons, Subgroups
from mmfair.distances import Distances
from mmfair.metric import TripletMetric
from mmfair.model import (
    Linear,
    MetricFair,
    Multifair,
    Problem,
    Solution,
    StrongMultifair,
    compare_solvers,
    solve,
    tradeoff_curve,
)
from mmfair.panel.ratings import plan_ratings, rating_budget

__all__ = [
    "Audit",
    "Comparisons",
    "Distances",
    "FewRatingsWarning",
    "Linear",
    "MetricFair",
    "Multifair",
    "NotOptimalWarning",
    "Problem",
    "Solution",
    "StrongMultifair",
    "Subgroups",
    "TripletMetric",
    "UnsupportedProblem",
    "audit",
    "compare_solvers",
    "plan_ratings",
    "rating_budget",
    "solve",
    "tradeoff_curve",
]
