"""The demo's example files: simulated applicants, real patients, and simulated panels for both."""

from __future__ import annotations

import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.datasets import simulate_triplets

FILES = (
    "applicants.csv",
    "simulated_counterpart_ratings.csv",
    "people.csv",
    "simulated_triplets.csv",
    "simulated_ratings.csv",
)
MARKDOWN = 0.1
_FEATURES = ["age", "sex", "bmi", "pressure", "triglycerides", "glucose"]
_PANEL_WEIGHS = {"bmi": 1.0, "triglycerides": 1.0, "pressure": 0.6}
_ANSWERS, _RATINGS, _LIPSCHITZ = 3_000, 3_000, 0.16


def applicants(n: int = 3_000) -> pd.DataFrame:
    """Sex has no bearing on who repays. ``score`` is ``unmarked`` less a planted markdown."""
    rng = np.random.default_rng(0)
    income, debt = rng.normal(size=(2, n))
    chance, female = 1 / (1 + np.exp(debt - 0.7 * income - 1)), rng.random(n) < 0.5
    unmarked = (MARKDOWN + (1 - MARKDOWN) * chance).round(3)
    columns = {
        "sex": np.where(female, "female", "male"),
        "income": (45 + 10 * income).round().astype(int),
        "debt": (20 + 4 * debt).round().astype(int),
        "repaid": 1 * (rng.random(n) < chance),
        "unmarked": unmarked,
        "score": (unmarked - MARKDOWN * female).round(3),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, n + 1, name="id"))


def counterpart_ratings(people: pd.DataFrame) -> tuple[mf.Comparisons, pd.DataFrame]:
    sets, rng = mf.Counterparts(["sex"], ["income", "debt"]).bind(people), np.random.default_rng(0)
    points = people[["income", "debt"]].to_numpy() / [10, 4]
    return sets, _rated(mf.plan_ratings(sets, 500, rng), 0.25 * points, rng, decimals=3)


def tables(people: pd.DataFrame, ratings: pd.DataFrame) -> list[pd.DataFrame]:
    """One for each of `FILES`. Ids count from 1."""
    patients, rng = _patients(), np.random.default_rng(0)
    X, sets = patients[_FEATURES], mf.Subgroups(["sex", "age"]).bind(patients)
    truth = np.diag([(_PANEL_WEIGHS.get(name, 0) / X[name].std()) ** 2 for name in _FEATURES])
    triplets = simulate_triplets(truth, X, _ANSWERS, random_state=0)
    answers = pd.DataFrame(triplets + 1, columns=["anchor", "closer", "farther"])
    rated = _rated(
        mf.plan_ratings(sets, _RATINGS, rng),
        _LIPSCHITZ * X.to_numpy() @ np.sqrt(truth),
        rng,
        decimals=2,
    )
    first, second = (r.assign(left=r["left"] + 1, right=r["right"] + 1) for r in (ratings, rated))
    return [people.reset_index(), first, patients, answers, second]


def _patients() -> pd.DataFrame:
    """Ids count from 1. The source codes sex as 1 and 2, and does not say which is which."""
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    risk = cross_val_predict(model, X, progression > progression.median(), method="predict_proba")
    people = X.rename(columns={"bp": "pressure", "s5": "triglycerides", "s6": "glucose"})[_FEATURES]
    people = people.astype({"age": int, "sex": int, "glucose": int})
    people.insert(0, "id", people.index + 1)
    return people.assign(score=risk[:, 1].round(4))


def _rated(
    sheet: pd.DataFrame, points: np.ndarray, rng: np.random.Generator, decimals: int
) -> pd.DataFrame:
    """A simulated panel's ratings, each about a fifth off."""
    apart = np.linalg.norm(points[sheet["left"]] - points[sheet["right"]], axis=1)
    return sheet.assign(
        distance=(apart * rng.gamma(25, 1 / 25, len(sheet))).clip(0, 1).round(decimals)
    )
