"""The whole path from one table to an audit or a repair, for Python, commands and estimators."""

from mmfair.study.study import Study

__all__ = ["Study"]
