"""Fitted models and problems as versioned JSON. `format` is what a file holds."""

from mmfair.saving.files import load, save

__all__ = ["load", "save"]
