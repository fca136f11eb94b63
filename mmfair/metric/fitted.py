"""What a fitted metric can do, apart from how it was fitted."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mmfair.core.checks import Matrix, Vector, as_distances, as_floats, as_matrix
from mmfair.metric.answers import read_answers
from mmfair.metric.features import project, select_features
from mmfair.metric.likelihood import margins
from mmfair.metric.refinement import Bootstrap, Refits

_FACTS = ("n_iter_", "converged_", "n_answers_", "n_blank_")


class FittedMetric(TransformerMixin, BaseEstimator):
    """The half of `TripletMetric` that needs only ``components_``, and survives saving."""

    def transform(self, X: ArrayLike) -> Matrix:
        """X A, of shape (n, rank_), in which the metric is the Euclidean distance.

        If the fit had named columns, a DataFrame's columns are taken by name.
        """
        return project(self._features(X), self.components_)

    def get_mahalanobis_matrix(self) -> Matrix:
        """K = A Aᵀ, of shape (p, p), in the features' own units."""
        check_is_fitted(self)
        return self.components_.T @ self.components_

    def score(self, X: ArrayLike, triplets: ArrayLike | None = None) -> float:
        """The share of answers, in any form that `fit` takes, that agree with the metric."""
        check_is_fitted(self)
        answers, _ = read_answers(X if triplets is None else self._features(X), triplets)
        points = project(self._features(answers.people), self.components_)
        side = np.sign(margins(points, answers.questions))
        return float(np.average(0.5 + side * (answers.share - 0.5), weights=answers.votes))

    def feature_table(self) -> pd.DataFrame:
        """Which features the metric uses, the most used first.

        ``per_unit`` is √K[a, a], the distance between two people who differ by 1 in feature a
        alone. ``per_deviation`` is the same for one standard deviation, and ``share`` is its
        square as a share of the total.
        """
        per_unit = np.sqrt(self.get_mahalanobis_matrix().diagonal())
        table = pd.DataFrame({"per_unit": per_unit, "per_deviation": per_unit * self._deviations})
        table["share"] = (table.per_deviation**2 / (table.per_deviation**2).sum()).fillna(0.0)
        table.index = pd.Index(getattr(self, "feature_names_in_", table.index), name="feature")
        return table.sort_values("share", ascending=False, kind="stable")

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> ArrayLike:
        """Names for the columns of `transform`."""
        check_is_fitted(self)
        return np.array([f"component_{c}" for c in range(self.rank_)], dtype=object)

    def _adopt(
        self,
        components: Matrix,
        names: list[str] | None,
        deviations: Vector,
        bootstrap: Bootstrap | list[Refits],
    ) -> None:
        self.components_ = components
        self.rank_, self.n_features_in_ = components.shape
        self._deviations, self._bootstrap = deviations, bootstrap
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _features(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        return select_features(X, getattr(self, "feature_names_in_", None), self.n_features_in_)

    def refits(self) -> list[Refits]:
        """This fit's bootstrap, then any rival's. They cost a hundred fits, so are made late."""
        if isinstance(self._bootstrap, Bootstrap):
            self._bootstrap = self._bootstrap.run()
        return self._bootstrap

    def to_state(self) -> dict[str, Any]:
        """Plain JSON values that hold no person and no answer."""
        check_is_fitted(self)
        options = self.get_params()
        if not isinstance(options["random_state"], int | np.integer):
            options["random_state"] = None
        return {
            "options": {name: np.asarray(value).tolist() for name, value in options.items()},
            "features": np.asarray(getattr(self, "feature_names_in_", None)).tolist(),
            "components": self.components_.tolist(),
            "deviations": self._deviations.tolist(),
            "refits": [[part.tolist() for part in refits] for refits in self.refits()],
            "facts": {name: getattr(self, name) for name in _FACTS},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        components = as_matrix(state["components"], "components").copy()
        p, names = components.shape[1], state["features"]
        refits = [Refits(*(as_floats(part, "refits") for part in fit)) for fit in state["refits"]]
        if not refits or not all(
            again.shape[1:] == (len(fit), p) == fit.shape and np.isfinite(again + fit).all()
            for fit, again in refits
        ):
            raise ValueError("The saved metric's replicates do not match its components.")
        if names is not None and len(names) != p:
            raise ValueError(f"The saved metric has {p} features, but names {len(names)}.")
        deviations = as_distances(state["deviations"], "deviations", p)
        metric = cls(**state["options"])
        metric._adopt(components, names, deviations, refits)
        metric.__dict__.update({name: state["facts"][name] for name in _FACTS})
        return metric
