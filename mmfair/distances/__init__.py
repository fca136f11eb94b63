"""What is known of each set's mean distance, with confidence bounds."""

from mmfair.distances.distances import Distances

__all__ = ["Distances"]
