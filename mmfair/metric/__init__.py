"""Learn a fairness metric from triplet answers, and measure with any metric."""

from mmfair.metric.estimator import TripletMetric
from mmfair.metric.infairness import to_infairness
from mmfair.metric.lipschitz import (
    empirical_lipschitz,
    fit_lipschitz,
    lipschitz_interval,
    transfer_bound,
)
from mmfair.metric.racing import compare_starts
from mmfair.metric.simulate import simulate_features, simulate_metric, simulate_triplets

__all__ = [
    "TripletMetric",
    "compare_starts",
    "empirical_lipschitz",
    "fit_lipschitz",
    "lipschitz_interval",
    "simulate_features",
    "simulate_metric",
    "simulate_triplets",
    "to_infairness",
    "transfer_bound",
]
