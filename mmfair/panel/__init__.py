"""Which pairs and triplets to ask a panel about, and how many."""

from mmfair.panel.triplets import plan_triplets

__all__ = ["plan_triplets"]
