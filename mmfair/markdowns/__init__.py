"""How much lower each group is scored than its counterparts, allowing for imperfect matches."""

from mmfair.markdowns.measurement import Measurement, counterpart_parts, measure

__all__ = ["Measurement", "counterpart_parts", "measure"]
