"""Finding violated sets with a learner, for when the sets cannot be listed."""

from mmfair.search.finding import search_audit
from mmfair.search.markdowns import search_markdowns
from mmfair.search.repairing import search_repair

__all__ = ["search_audit", "search_markdowns", "search_repair"]
