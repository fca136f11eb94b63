"""Labels as text, so that a list, a Series and a file give the same groups."""

from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair._checks import Indices

BLANK = "(blank)"


def _text(value: object) -> str:
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))  # a column of whole numbers turns to floats when one is missing
    return str(value).strip() or BLANK


def encode(labels: ArrayLike, name: str) -> tuple[Indices, list[str]]:
    """Each person's level, and the levels as text: numbers in order, then words, then `BLANK`."""
    if not isinstance(labels, pd.Series | np.ndarray):
        labels = np.asarray(labels, dtype=object)
    if labels.ndim != 1:
        raise ValueError(f"{name} must be one label per person, but its shape is {labels.shape}.")
    codes, values = pd.factorize(labels)
    for code, value in enumerate(values):
        if isinstance(value, Real) and abs(value) == np.inf:
            row = np.argmax(codes == code)
            raise ValueError(f"{name}, row {row}: {value} is not finite. Fix it or leave it blank.")
    texts = [_text(value) for value in values] + [BLANK] * bool((codes < 0).any())
    levels = pd.DataFrame({"text": pd.unique(np.array(texts, dtype=object))})
    levels["blank"] = levels["text"] == BLANK
    levels["number"] = pd.to_numeric(levels["text"], errors="coerce")
    ordered = pd.Index(levels.sort_values(["blank", "number", "text"])["text"])
    return ordered.get_indexer(texts)[codes], ordered.tolist()
