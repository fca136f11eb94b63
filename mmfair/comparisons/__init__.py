"""Which pairs of people are compared."""

from mmfair.comparisons.counterparts import Counterparts
from mmfair.comparisons.neighbours import Neighbours
from mmfair.comparisons.sets import Comparisons
from mmfair.comparisons.subgroups import Subgroups

__all__ = ["Comparisons", "Counterparts", "Neighbours", "Subgroups"]
