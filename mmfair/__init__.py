"""Individual fairness by convex optimisation: similar people should get similar scores.

The public interface is the names listed here, with `mmfair.datasets` and `mmfair.report`.
"""

from mmfair._errors import FewRatingsWarning, NotOptimalWarning, UnsupportedProblem
from mmfair.auditing import Audit, audit
from mmfair.comparisons import Comparisons, Neighbours, Subgroups
from mmfair.distances import Distances
from mmfair.metric import (
    TripletMetric,
    empirical_lipschitz,
    fit_lipschitz,
    to_infairness,
    transfer_bound,
)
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
from mmfair.panel.triplets import plan_triplets

__all__ = [
    "Audit",
    "Comparisons",
    "Distances",
    "FewRatingsWarning",
    "Linear",
    "MetricFair",
    "Multifair",
    "Neighbours",
    "NotOptimalWarning",
    "Problem",
    "Solution",
    "StrongMultifair",
    "Subgroups",
    "TripletMetric",
    "UnsupportedProblem",
    "audit",
    "compare_solvers",
    "empirical_lipschitz",
    "fit_lipschitz",
    "plan_ratings",
    "plan_triplets",
    "rating_budget",
    "solve",
    "to_infairness",
    "tradeoff_curve",
    "transfer_bound",
]
