"""How much lower each group is scored than its counterparts, allowing for imperfect matches."""

from mmfair.markdowns.measurement import Measurement, counterpart_parts

__all__ = ["Measurement", "counterpart_parts"]
