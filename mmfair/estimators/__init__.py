"""scikit-learn estimators, and saving and loading them."""

from mmfair.estimators.linear import MultifairClassifier, MultifairRegressor
from mmfair.estimators.repair import MultifairRepair
from mmfair.estimators.saving import load, save

__all__ = ["MultifairClassifier", "MultifairRegressor", "MultifairRepair", "load", "save"]
