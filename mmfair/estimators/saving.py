"""Fitted models and problems as versioned JSON. Loading a file never runs code from it."""

from __future__ import annotations

import json
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmfair.core.checks import listing
from mmfair.core.files import replacing
from mmfair.core.limits import MOST_NESTING
from mmfair.estimators.linear import MultifairClassifier, MultifairRegressor
from mmfair.estimators.repair import MultifairRepair
from mmfair.estimators.schema import validate
from mmfair.metric import TripletMetric
from mmfair.model import Problem
from mmfair.model.state import problem_from, problem_state

FORMAT_VERSION = 2

Saved = MultifairRepair | MultifairRegressor | MultifairClassifier | TripletMetric
_KINDS: dict[str, type[Saved]] = {
    "MultifairRepair": MultifairRepair,
    "MultifairRegressor": MultifairRegressor,
    "MultifairClassifier": MultifairClassifier,
    "TripletMetric": TripletMetric,
}


def save(model: Saved | Problem, path: str | PathLike[str]) -> None:
    """Write a fitted repair, regressor, classifier or metric, or a problem, whole or not at all.

    A problem's file holds every target, group and pair. Any other holds summaries, and neither
    training rows nor ratings. A repair holds averages over ten people or more or, for `Subgroups`,
    quantiles of each group's repaired scores. Those are people's own, and can be everyone's in a
    group of a few hundred or fewer.

    Examples
    --------
    >>> import tempfile
    >>> metric = mf.TripletMetric(rank=1).fit([[0.0], [1.0], [5.0]], [(0, 1, 2), (2, 1, 0)])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mf.save(metric, f"{folder}/metric.json")
    ...     mf.load(f"{folder}/metric.json").rank_
    1
    """
    kinds = {**_KINDS, "Problem": Problem}
    kind = next((name for name, cls in kinds.items() if isinstance(model, cls)), None)
    if kind is None:
        raise TypeError(f"model must be one of {listing(kinds)}, not {type(model).__name__}.")
    state = problem_state(model) if isinstance(model, Problem) else model.to_state()
    header = {"format": "mmfair", "version": FORMAT_VERSION, "kind": kind}
    text = json.dumps(header | {"state": state}, default=_plain, allow_nan=False)
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or any earlier one.

    It predicts as it did. To fit it again, set the ``similarity`` (and for a linear model the
    ``rule``), which are not saved. A damaged file raises a `ValueError` that names the fault.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mf.save(mf.Problem([0.0, 1.0], [mf.MetricFair([(0, 1)], [0.2])]), f"{folder}/p.json")
    ...     mf.load(f"{folder}/p.json").targets
    array([0., 1.])
    """
    try:
        content = json.loads(Path(path).read_bytes(), parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError(
            f"{path} is damaged: it is nested more than the limit of {MOST_NESTING} levels."
        ) from None
    except OverflowError as error:
        raise ValueError(f"{path} is damaged: {error}. Save the model again.") from None
    except ValueError as error:
        raise ValueError(
            f"{path} is not complete JSON ({error}). It is truncated, or was not saved by mmfair."
        ) from None
    if not isinstance(content, dict) or content.get("format") != "mmfair":
        raise ValueError(f"{path} is JSON, but not a model saved by mmfair.")
    version = content.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer mmfair. This one reads up to "
            f"version {FORMAT_VERSION}. Upgrade mmfair."
        )
    try:
        if version not in (1, FORMAT_VERSION):
            raise ValueError(f"its version is {version!r}")
        kind, state = content["kind"], content["state"]
        validate(kind, state := _from_version_1(kind, state) if version == 1 else state)
        return problem_from(state) if kind == "Problem" else _KINDS[kind].from_state(state)
    except (KeyError, IndexError, AttributeError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {cause}. Save the model again.") from None


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise OverflowError(f"it holds {text}, which is not a finite number")
    return number


def _from_version_1(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """The same model, as the current version holds it."""
    if kind == "TripletMetric":
        refits = [[state["components"], state.pop("replicates"), False]]
        return state | {"refits": refits, "categories": {}, "raters": None}
    if kind == "MultifairRepair":
        return state | {
            "codings": [],
            "rows": state["distances"]["names"],
            "metric": None,
            "wraps_a_model": False,
        }
    return state


def _plain(value: Any) -> Any:
    """NumPy and pandas values as JSON ones, with null for NaN."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"{value!r} cannot be saved. Use text or numbers as names and labels.")
    array = np.asarray(value)
    return np.ma.masked_array(array, pd.isna(array)).tolist()
