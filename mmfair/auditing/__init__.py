"""Verdicts on scores, what they rest on, and what they could not see."""

from mmfair.auditing.explaining import explain
from mmfair.auditing.impact import impact
from mmfair.auditing.result import Audit, audit
from mmfair.auditing.review import harms

__all__ = ["Audit", "audit", "explain", "harms", "impact"]
