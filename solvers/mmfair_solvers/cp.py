"""cvxpy, imported on first use: it is slow to load, and tries every solver that is installed."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cvxpy import *  # noqa: F403
else:

    def __getattr__(name):
        if name.startswith("__"):  # tools that inspect modules ask for these
            raise AttributeError(name)
        return getattr(import_module("cvxpy"), name)
