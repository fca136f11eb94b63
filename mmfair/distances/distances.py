"""What is known of each set's mean distance."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmfair._checks import (
    Mask,
    Seed,
    Vector,
    as_distances,
    as_number,
    check_choice,
    frozen,
    listing,
)
from mmfair._errors import FewRatingsWarning
from mmfair.comparisons.sets import Comparisons, check_sets
from mmfair.distances.confidence import LOWER_BOUNDS, betting_lower
from mmfair.distances.from_metric import mean_distances
from mmfair.distances.ratings import Draws, Sample
from mmfair.metric.fitted import FittedMetric
from mmfair.metric.space import AnyMetric, as_space

_FEW = 5  # this many ratings are few, whatever they say
_SCARCE = "Too few ratings for", "Rate more pairs from these sets, or merge small groups."
_UNCOVERED = (
    "The ratings were drawn for other sets, and cannot cover",
    "Use the groups and matching that the sheet was planned for, or plan a new sheet.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Distances:
    """Each set's mean distance ``E_S[δ]``, in the units of the scores.

    Build one with `known`, `from_ratings` or `from_metric`.

    Attributes
    ----------
    estimate : ndarray, shape (sets,)
        NaN where nothing is known.
    lower, upper : ndarray, shape (sets,)
        Each side holds for all sets at once with probability ``confidence``.
    names : list of str or None
        The sets that these belong to. `Multifair` checks them.
    counts : ndarray or None
        The number of ratings in each set.
    scarce : ndarray of bool or None
        The sets that have too few ratings.
    method : str
        Where the bounds come from: "known", "betting", "hoeffding" or "metric".
    """

    estimate: Vector
    lower: Vector
    upper: Vector
    _: KW_ONLY
    names: Sequence[str] | None = None
    confidence: float = 1.0
    method: str = "known"
    counts: Vector | None = None
    scarce: Mask | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "estimate", frozen(np.array(self.estimate, dtype=float)))
        for side in ("lower", "upper"):
            bound = as_distances(getattr(self, side), side, len(self.estimate))
            object.__setattr__(self, side, bound)
        for name in ("counts", "scarce"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, frozen(np.array(getattr(self, name))))

    @classmethod
    def known(cls, values: ArrayLike | Mapping[str, float]) -> "Distances":
        """Exact distances, in the sets' order. A dict, or a Series indexed by name, keeps names.

        Examples
        --------
        >>> Distances.known([0.1, 0.3]).lower
        array([0.1, 0.3])
        """
        given = pd.Series(values) if isinstance(values, Mapping) else values
        exact = as_distances(np.atleast_1d(given), "values")
        named = isinstance(given, pd.Series) and given.index.inferred_type == "string"
        return cls(exact, exact, exact, names=list(pd.Series(given).index) if named else None)

    @classmethod
    def from_ratings(
        cls,
        sets: Comparisons,
        ratings: pd.DataFrame,
        max_distance: float = 1.0,
        confidence: float = 0.95,
        method: str = "betting",
    ) -> "Distances":
        """Bound each set's mean rating, for all sets at once.

        Any number of ratings gives valid bounds. With none, a set's bounds are 0 and
        ``max_distance``. A `FewRatingsWarning` names the sets whose lower bound is under half
        their estimate.

        Parameters
        ----------
        ratings : DataFrame
            ``left`` and ``right`` are row positions, and ``distance`` is in [0, max_distance].
            Pairs are drawn independently, with repeats kept: uniformly, or else with the
            ``probability`` that one draw gives that pair, in either order. With a ``rater``
            column, several raters' answers to the same questions are averaged.
        method : {"betting", "hoeffding"}
            Hoeffding's bound is the paper's. Betting needs far fewer ratings.

        Examples
        --------
        >>> sets = Comparisons.from_groups({"all": [True, True]})
        >>> ratings = pd.DataFrame({"left": 0, "right": 1, "distance": [0.2, 0.4] * 100})
        >>> Distances.from_ratings(sets, ratings).lower.round(2)
        array([0.28])
        """
        check_sets(sets)
        max_distance = as_number(max_distance, "max_distance", strict=True)
        confidence = as_number(confidence, "confidence", 0, 1, strict=True)
        check_choice(method, "method", LOWER_BOUNDS)
        draws = Draws.read(ratings, sets.n, max_distance)
        live = sets.sizes > 0
        alpha = (1 - confidence) / max(int(live.sum()), 1)

        rows, uncovered = [], np.zeros(len(sets), dtype=bool)
        for row, sample in enumerate(draws.samples(sets._family)):
            sample = sample._replace(values=sample.values / max_distance)
            uncovered[row] = _misses_part_of_set(sample, len(draws.values))
            blind = uncovered[row] or not sample.weights.any()
            interval = (np.nan, 0, 1) if blind else _interval(sample, draws, method, alpha)
            rows.append((*(max_distance * np.array(interval)), len(sample.values)))
        estimate, lower, upper, counts = np.array(rows).T

        scarce = live & ((counts <= _FEW) | ~(lower >= estimate / 2))
        for flagged, (cause, remedy) in (uncovered, _UNCOVERED), (scarce & ~uncovered, _SCARCE):
            if flagged.any():
                worst = [sets._names[i] for i in np.argsort(counts, kind="stable") if flagged[i]]
                warnings.warn(
                    f"{cause} {len(worst):,} of {len(sets):,} sets: {listing(worst, 20)}. Their "
                    f"limits fall towards tau, so a repair may flatten their scores. {remedy}",
                    FewRatingsWarning,
                    stacklevel=2,
                )
        return cls(
            estimate,
            lower,
            upper,
            names=sets.names,
            confidence=confidence,
            method=method,
            counts=counts.astype(int),
            scarce=scarce,
        )

    @classmethod
    def from_metric(
        cls,
        sets: Comparisons,
        metric: AnyMetric,
        X: ArrayLike,
        lipschitz: float = 0.1,
        max_distance: float = 1.0,
        confidence: float = 0.95,
        random_state: Seed = 0,
    ) -> "Distances":
        """Bound each set's mean of ``δ = min(max_distance, lipschitz · d)``, for all sets at once.

        Listed sets, and group products of up to 40,000 pairs (10,000 for a function), are averaged
        exactly. Larger ones are sampled, with betting bounds. For a fitted metric the bounds also
        allow for its error, by a parametric bootstrap. That part is approximate, and assumes that
        the panel follows the fitted model.

        Parameters
        ----------
        metric : fitted TripletMetric, PSD matrix of shape (p, p), or function
            A function takes two rows of ``X`` and returns their distance.
        X : array or DataFrame, shape (n, p)
        lipschitz : float
            The gap in scores that one unit of distance justifies. See `fit_lipschitz`.

        Examples
        --------
        >>> sets = Comparisons.from_pairs({"pair": [(0, 1)]}, n=2)
        >>> Distances.from_metric(sets, np.diag([4, 1]), [[0, 0], [0.1, 0]], lipschitz=1).lower
        array([0.2])
        """
        check_sets(sets)
        space = as_space(metric, X)
        if len(space) != sets.n:
            raise ValueError(f"X has {len(space):,} rows, but the sets have {sets.n:,} people.")
        confidence = as_number(confidence, "confidence", 0, 1, strict=True)
        estimate, lower, upper = mean_distances(
            sets._family,
            space,
            lipschitz=as_number(lipschitz, "lipschitz"),
            max_distance=as_number(max_distance, "max_distance", strict=True),
            confidence=confidence,
            refits=metric._replicates() if isinstance(metric, FittedMetric) else None,
            rng=np.random.default_rng(random_state),
        )
        return cls(estimate, lower, upper, names=sets.names, confidence=confidence, method="metric")

    def to_frame(self) -> pd.DataFrame:
        """One row per set: ``lower``, ``estimate``, ``upper`` and, if rated, ``ratings``."""
        table = pd.DataFrame({"lower": self.lower, "estimate": self.estimate, "upper": self.upper})
        if self.counts is not None:
            table["ratings"] = self.counts
        return table if self.names is None else table.set_axis(pd.Index(self.names, name="set"))

    def __len__(self) -> int:
        return len(self.estimate)

    def __repr__(self) -> str:
        return f'Distances({len(self):,} sets, "{self.method}", confidence {self.confidence:g})'


def _interval(sample: Sample, draws: Draws, method: str, alpha: float) -> tuple[float, ...]:
    """The estimate, lower bound and upper bound for ratings in [0, 1]."""
    x, w, importance, known_design = sample

    def below(values: Vector) -> float:
        bound = LOWER_BOUNDS[method](values, w, alpha)
        if known_design or importance is None:
            return bound
        # The weights were scaled by their largest, which was not fixed in advance. This bound
        # needs no such scale, and assumes the worst of any pair that could not be drawn.
        elsewhere = len(draws.values) - len(x)
        return min(bound, betting_lower(importance * values, np.ones(len(x)), alpha, elsewhere))

    return w @ x / w.sum(), below(x), 1 - below(1 - x)


def _misses_part_of_set(sample: Sample, draws: int) -> bool:
    """Whether the share of the set that could be drawn is evidently below 1."""
    if sample.importance is None or len(sample.importance) == 0:
        return False
    noise = 4 * np.linalg.norm(sample.importance) + 4 * sample.importance.max()
    return bool(sample.importance.sum() + noise < draws)
