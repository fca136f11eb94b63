"""A problem as plain values: the program, and not the panel or metric behind its limits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mmfair.comparisons.family import Family, Sides, Union
from mmfair.comparisons.listed import ListedPairs
from mmfair.comparisons.products import GroupProducts
from mmfair.comparisons.sets import Comparisons
from mmfair.core.checks import as_positions, as_vector
from mmfair.distances import Distances
from mmfair.model.constraints import Constraint
from mmfair.model.fairness import MetricFair, Multifair, StrongMultifair
from mmfair.model.hypotheses import Linear
from mmfair.model.losses import Huber
from mmfair.model.problem import Problem
from mmfair.model.side import KeepMeans, LinearConstraint, MoveLimit

State = dict[str, Any]
_OF_DISTANCES = ("estimate", "lower", "upper", "names", "confidence", "method", "counts", "scarce")
_ARGUMENTS: dict[type, tuple[str, ...]] = {
    MetricFair: ("pairs", "pair_distances"),
    StrongMultifair: ("pairs", "pair_distances", "epsilon"),
    KeepMeans: ("groups",),
}


def problem_state(problem: Problem) -> State:
    loss, linear = problem.loss, problem.hypothesis
    if not isinstance(loss, str) and type(loss) is not Huber:
        raise TypeError("A loss of your own is code, which a saved file never holds.")
    return {
        "targets": problem.targets,
        "constraints": [[type(c).__name__, _constraint_state(c)] for c in problem.constraints],
        "loss": {"delta": loss.delta} if isinstance(loss, Huber) else loss,
        "bounds": problem.bounds,
        "hypothesis": linear and {"X": linear.X, "max_coef": linear.max_coef},
        "weights": problem.weights,
    }


def problem_from(state: State) -> Problem:
    loss, linear = state["loss"], state["hypothesis"]
    built: State = {
        "constraints": [
            _constraint_from(kind, own, len(state["targets"])) for kind, own in state["constraints"]
        ],
        "loss": loss if isinstance(loss, str) else Huber(**loss),
        "hypothesis": linear and Linear(**linear),
    }
    return Problem(**state | built)


def _ends(values: ArrayLike | None) -> Any:
    """JSON has no infinity, so it is written as text."""
    if values is None:
        return None
    ends = np.asarray(values, dtype=float)
    return np.where(np.isinf(ends), ends.astype(str).astype(object), ends).tolist()


def _constraint_state(c: Any) -> State:
    if type(c) is Multifair:
        return {
            "names": c.sets.names,
            "parts": [_family_state(part) for part in Union.of(c.sets.family).parts],
            "distances": {name: getattr(c.distances, name) for name in _OF_DISTANCES},
            "tau": c.tau,
            "enforce": c.enforce,
        }
    if type(c) is MoveLimit:
        return {"down": _ends(c.down), "up": _ends(c.up)}
    if type(c) is LinearConstraint:
        A = {"entries": [c.A.data, c.A.indices, c.A.indptr], "shape": c.A.shape}
        return A | {"lower": _ends(c.lower), "upper": _ends(c.upper), "names": c.names}
    if type(c) not in _ARGUMENTS:
        raise TypeError(f"{type(c).__name__} is code of your own, which a saved file never holds.")
    return {name: getattr(c, name) for name in _ARGUMENTS[type(c)]}


def _constraint_from(kind: str, state: State, n: int) -> Constraint:
    if kind == "Multifair":
        parts = [_family_from(part, n) for part in state["parts"]]
        if sum(len(part.sizes) for part in parts) != len(state["names"]):
            raise ValueError("its sets and their names do not fit together")
        sets = Comparisons(tuple(state["names"]), Union.of(*parts) if parts[1:] else parts[0])
        return Multifair(
            sets, Distances(**state["distances"]), state["tau"], enforce=state["enforce"]
        )
    if kind == "MoveLimit":
        return MoveLimit(
            *(state[side] and np.array(state[side], float)[()] for side in ("down", "up"))
        )
    if kind == "LinearConstraint":
        A = sparse.csr_array(tuple(state["entries"]), tuple(state["shape"]))
        A.check_format()
        lower, upper = (np.array(state[end], float) for end in ("lower", "upper"))
        return LinearConstraint(A, lower, upper, state["names"])
    built: Constraint = {cls.__name__: cls for cls in _ARGUMENTS}[kind](**state)
    return built


def _family_state(part: Family) -> State:
    if isinstance(part, GroupProducts):
        layout = part.layout
        sides = {"groups": part.groups, "first": part.first, "second": part.second}
        return sides | {
            "members": layout.members,
            "profile": layout.cell,
            "stratum": layout.stratum[layout.cell],
        }
    assert isinstance(part, ListedPairs)
    return {
        "n": part.n,
        "listed": part.given,
        "groups": dict(part.groups),
        "sides": part.named_sides,
    }


def _family_from(state: State, n: int) -> Family:
    groups, misfit = state["groups"], ValueError("its sets and its people do not fit together")
    if "members" in state:
        arrays = {name: np.array(state[name]) for name in state if name != "groups"}
        first, second = arrays["first"], arrays["second"]
        if not (
            len(arrays["members"]) == len(groups) > np.r_[first, second].max()
            and len(first) == len(second)
            and len(arrays["profile"]) == len(arrays["stratum"]) == n > arrays["stratum"].max()
        ):
            raise misfit
        return GroupProducts.build(tuple(groups), **arrays)
    if {state["n"], *map(len, groups.values())} != {n} or len(state["sides"]) not in (
        0,
        len(state["listed"]),
    ):
        raise misfit
    return ListedPairs.of(
        n,
        [as_positions(pairs, "pairs", n, 2) for pairs, _ in state["listed"]],
        [as_vector(weights, "weights", len(pairs)) for pairs, weights in state["listed"]],
        {name: np.array(mask, bool) for name, mask in groups.items()},
        [Sides(*sides) for sides in state["sides"]],
    )
