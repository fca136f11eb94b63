"""Optimisation methods that know nothing of fairness."""
