"""The errors and warnings that a program may want to catch."""


class UnsupportedProblem(ValueError):
    """A solver cannot take this problem. The message says why, and which solver can."""


class NotOptimalWarning(UserWarning):
    """The scores are fair, but not proven to be within ``tol`` of the least change."""


class FewRatingsWarning(UserWarning):
    """The ratings say little or nothing about some sets, so their limits are close to ``tau``."""
