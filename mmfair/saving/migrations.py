"""Each step brings a file's state up one format version. None is ever removed."""

from __future__ import annotations

from typing import Any

State = dict[str, Any]


def _from_version_1(kind: str, state: State) -> State:
    if kind == "TripletMetric":
        refits = [[state["components"], state.pop("replicates"), False]]
        return state | {"refits": refits, "categories": {}, "raters": None}
    if kind == "MultifairRepair":
        added: State = {"codings": [], "metric": None, "wraps_a_model": False}
        return state | added | {"rows": state["distances"]["names"]}
    return state


def _from_version_2(kind: str, state: State) -> State:
    """Version 3 names the ``kind`` of each constraint, hypothesis and family of sets."""
    if kind != "Problem":
        return state
    constraints = [own | {"kind": name} for name, own in state["constraints"]]
    for part in (part for own in constraints for part in own.get("parts", ())):
        part["kind"] = "Products" if "members" in part else "Listed"
    linear = state["hypothesis"]
    return state | {
        "constraints": constraints,
        "hypothesis": linear and linear | {"kind": "Linear"},
    }


STEPS = {1: _from_version_1, 2: _from_version_2}
