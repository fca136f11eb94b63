"""Which pairs to ask a panel to rate, and how many."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mmfair.comparisons.sets import Comparisons, check_sets
from mmfair.core.checks import Seed, Vector, as_count, as_number
from mmfair.core.errors import InputError
from mmfair.distances.confidence import betting_draws
from mmfair.distances.design import draw_planned, planned_odds
from mmfair.distances.from_ratings import Sample, samples
from mmfair.distances.ratings import Draws

_TRIAL_DRAWS = 20_000
_OWN_PILOT = 10  # a set with fewer pilot ratings borrows the whole pilot's


def plan_ratings(sets: Comparisons, budget: int, random_state: Seed = None) -> pd.DataFrame:
    """Draw pairs to rate so that every set gets an equal share, however small it is.

    Each question picks a non-empty set at random and then a pair from it. Keep repeats, and keep
    ``probability``: `Distances.from_ratings` needs it to undo the uneven drawing.

    Returns
    -------
    DataFrame
        ``left`` and ``right`` (row positions), ``probability``, and a blank ``distance``.

    Examples
    --------
    >>> sets = Comparisons.from_groups({"all": [True] * 5})
    >>> plan_ratings(sets, budget=2, random_state=0)["probability"].tolist()
    [0.1, 0.1]
    """
    _check_has_pairs(sets)
    family = sets.family
    left, right = draw_planned(
        family, as_count(budget, "budget"), np.random.default_rng(random_state)
    ).T
    probability = np.minimum(planned_odds(family) @ family.multiplicity(left, right), 1)
    columns = {"left": left, "right": right, "probability": probability, "distance": np.nan}
    return pd.DataFrame(columns)


@dataclass(frozen=True, eq=False)
class RatingBudget:
    """How many ratings bring every set's lower bound within ``tau / 2`` of its estimate.

    Attributes
    ----------
    uniform : int
        Uniformly drawn pairs with Hoeffding's bound, by the paper's Proposition 3.1.
    planned : int or None
        Pairs from `plan_ratings` with the betting bound, if ratings vary as the pilot's did.
    by_set : DataFrame
        The size of sheet that each set alone calls for.
    """

    uniform: int
    planned: int | None
    by_set: pd.DataFrame = field(repr=False)


def rating_budget(
    sets: Comparisons,
    tau: float,
    *,
    confidence: float = 0.95,
    max_distance: float = 1.0,
    pilot: pd.DataFrame | None = None,
    random_state: Seed = 0,
) -> RatingBudget:
    """Estimate how many ratings a given ``tau`` and ``confidence`` need.

    Proposition 3.1 asks for ``2 R² log(2 |C| / ξ) / (γ τ²)`` uniform draws, where ratings span
    ``R = max_distance``, ``ξ = 1 - confidence`` and γ is the smallest set's share.

    Parameters
    ----------
    pilot : DataFrame, optional
        Some ratings, as for `Distances.from_ratings`. A few hundred are enough.

    Examples
    --------
    >>> rating_budget(Comparisons.from_groups({"all": [True] * 5}), tau=0.1)
    RatingBudget(uniform=738, planned=None)
    """
    _check_has_pairs(sets)
    tau = as_number(tau, "tau", strict=True)
    risk = 1 - as_number(confidence, "confidence", 0, 1, strict=True)
    max_distance = as_number(max_distance, "max_distance", strict=True)
    live = sets.sizes > 0
    each = 2 * (max_distance / tau) ** 2 * np.log(2 * live.sum() / risk)
    heaviest = sets.family.multiplicity_range()[1]
    shares = sets.shares * 2 / np.where(np.isin(heaviest, (1, 2)), 2, heaviest)
    table = pd.DataFrame({"share": sets.shares}, pd.Index(sets.names, name="set"))[live]
    table["uniform"] = np.ceil(each / shares[live])
    if pilot is None:
        return RatingBudget(int(table["uniform"].max()), None, table)

    answers = Draws.read(pilot, sets.n, max_distance)
    if len(answers.values) < _OWN_PILOT:
        raise InputError(
            f"has {len(answers)} ratings. Give at least {_OWN_PILOT}.", argument="pilot"
        )
    rng = np.random.default_rng(random_state)
    size = max(_TRIAL_DRAWS, 20 * len(sets))
    trial = Draws.read(plan_ratings(sets, size, rng).assign(distance=0.0), sets.n, max_distance)
    needs = []
    for (planned,), (own, *_) in zip(
        samples(trial, sets.family), samples(answers, sets.family), strict=True
    ):
        x, weights = _typical(own, answers.values)
        draws = betting_draws(x, weights, planned.weights[:200], tau / 2, risk / live.sum())
        needs.append(draws * size / max(len(planned.weights), 1))
    table["planned"] = np.maximum(np.ceil(needs), 1)[live]
    return RatingBudget(int(table["uniform"].max()), int(table["planned"].max()), table)


def _typical(own: Sample, everything: Vector) -> tuple[Vector, Vector]:
    """Ratings like those that a set will get, with shares that sum to 1."""
    if len(own.values) < _OWN_PILOT:
        own = Sample(everything, np.ones(len(everything)))
    return own.values[:500], own.weights[:500] / own.weights[:500].sum()


def _check_has_pairs(sets: Comparisons) -> None:
    check_sets(sets)
    if not sets.sizes.any():
        raise ValueError("No set has any pairs, so there is nothing to rate.")
