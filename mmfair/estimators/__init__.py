"""scikit-learn estimators."""

from mmfair.estimators.linear import MultifairClassifier, MultifairRegressor
from mmfair.estimators.repair import MultifairRepair

__all__ = ["MultifairClassifier", "MultifairRegressor", "MultifairRepair"]
