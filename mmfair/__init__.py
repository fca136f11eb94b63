"""Individual fairness by convex optimisation."""
