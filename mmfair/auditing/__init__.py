"""Verdicts on scores, what they rest on, and what they could not see."""

from mmfair.auditing.explaining import explain
from mmfair.auditing.impact import impact
from mmfair.auditing.result import Audit
from mmfair.auditing.review import harms
from mmfair.auditing.run import audit

__all__ = ["Audit", "audit", "explain", "harms", "impact"]
