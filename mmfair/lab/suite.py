"""A seeded suite of simulated problems, for comparing solvers."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd

from mmfair.comparisons import Counterparts, Subgroups
from mmfair.core.checks import as_count, as_number, check_choice
from mmfair.distances import Distances
from mmfair.model import Multifair, Problem

_RULES: dict[str, Subgroups | Counterparts] = {
    "products": Subgroups(["a", "b", "c"]),
    "matched": Subgroups(["a", "b", "c"], matched_on=["stratum"]),
    "counterparts": Counterparts(["a", "b", "c"], ["merit"]),
}


def instances(
    sizes: Iterable[int] = (20, 100, 2_000),
    seeds: int = 1,
    *,
    tightness: Iterable[float] = (0.2, 0.7),
    losses: Iterable[str] = ("squared", "absolute", "hinge"),
    kinds: Iterable[str] = tuple(_RULES),
) -> dict[str, Problem]:
    """Simulated problems by name: one for each size, kind of set, loss, tightness and seed.

    Scores follow a merit, and are shifted by three yes/no columns that make six groups. The hinge
    loss gets them rounded to 0 or 1.

    Parameters
    ----------
    sizes : list of int
        Numbers of people, at least 8.
    seeds : int
        How many problems of each sort. More seeds only add problems.
    tightness : list of float, in (0, 1)
        Each set's limit is below its current gap by between half this share and all of it. A fifth
        of the smallest limit is its ``tau``.
    kinds : list of {"products", "matched", "counterparts"}
        All 21 pairs of groups; the same within four strata; or each group's counterparts.

    Examples
    --------
    >>> list(mf.datasets.instances([50], tightness=[0.5], losses=["squared"], kinds=["matched"]))
    ['n=50 matched squared tightness=0.5 seed=0']
    """
    suite = {}
    grades = product(sizes, kinds, losses, tightness, range(as_count(seeds, "seeds")))
    for n, kind, loss, tight, seed in grades:
        check_choice(kind, "kinds", _RULES)
        rng = np.random.default_rng([seed, as_count(n, "sizes", 8)])
        people = pd.DataFrame({name: rng.permutation(n) % 2 for name in "abc"})
        merit = rng.normal(size=n)
        z = merit + (people.to_numpy() - 0.5) @ [0.9, 0.6, 0.3] + rng.normal(0, 0.3, n)
        y = 1.0 * (z > np.median(z)) if loss == "hinge" else 1 / (1 + np.exp(-z))
        sets = _RULES[kind].bind(people.assign(merit=merit, stratum=rng.integers(4, size=n)))
        cut = as_number(tight, "tightness", 0, 1, strict=True) * rng.uniform(0.5, 1, len(sets))
        limits = np.maximum((1 - cut) * sets.mean_gaps(y), 0.01)
        fair = Multifair(sets, Distances.known(limits - limits.min() / 5), limits.min() / 5)
        suite[f"n={n} {kind} {loss} tightness={tight:g} seed={seed}"] = Problem(y, [fair], loss)
    return suite
