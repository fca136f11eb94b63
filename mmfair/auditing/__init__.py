"""Verdicts on scores, what they rest on, and what they could not see."""

from mmfair.auditing.result import Audit, audit

__all__ = ["Audit", "audit"]
