import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import mmfair as mf
from tests.estimators.people import METRIC, RULE, applicants, ratings_of

PEOPLE = applicants(300)
X, Y = PEOPLE.drop(columns="score"), PEOPLE["score"]
RATINGS = mf.Ratings(ratings_of(X), X)


def euclidean(a, b):
    return float(np.linalg.norm(a - b))


def checked(kind, **options):
    """The checks use plain arrays and targets of any size, so the sets and bounds must suit."""
    return kind(mf.Subgroups([0], bins=2), mf.Metric(euclidean, lipschitz=1e3), tau=1.0, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@estimator_checks.parametrize_with_checks(
    [checked(mf.MultifairRegressor, bounds=(-1e3, 1e3)), checked(mf.MultifairClassifier)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        # The other checks feed plain arrays, and a repair needs named columns.
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    ],
)
def test_scikit_learn_checks_that_apply_to_a_repair(check):
    check("MultifairRepair", mf.MultifairRepair(RULE, METRIC))


def test_with_slack_to_spare_the_regressor_is_least_squares():
    model = mf.MultifairRegressor(RULE, METRIC, tau=1).fit(X, Y)
    plain = LinearRegression().fit(X[["age", "history", "debt"]], Y)
    assert model.coef_ == pytest.approx(plain.coef_)
    assert model.predict(X) == pytest.approx(plain.predict(X[model.features_]).clip(0, 1))


@pytest.mark.parametrize("rule", [RULE, mf.Neighbours([[1.0]], ["sex"], columns=["debt"])])
@pytest.mark.parametrize("loss", ["squared", "hinge"])
def test_the_classifiers_probabilities_pass_the_audit(rule, loss):
    model = mf.MultifairClassifier(rule, METRIC, loss=loss, tol=5e-2).fit(X, Y > 0.5)
    sets = rule.bind(X)
    fair = mf.Multifair(sets, mf.Distances.from_metric(sets, [[1.0]], X[["debt"]]), 0.02)
    assert not mf.audit(Y, [fair]).passed
    assert mf.audit(model.predict_proba(X)[:, 1], [fair]).passed


def test_randomised_rounding_keeps_each_persons_chance():
    model = mf.MultifairClassifier(RULE, METRIC).fit(X, np.where(Y > 0.5, "yes", "no"))
    drawn = model.sample(X.iloc[np.tile([0, 1, 2], 20_000)], random_state=0).reshape(-1, 3)
    assert (drawn == "yes").mean(axis=0) == pytest.approx(
        model.predict_proba(X[:3])[:, 1], abs=0.01
    )


def test_ratings_stay_with_their_people_through_a_pipeline_and_a_search():
    encode = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), ["sex"]),
        (StandardScaler(), ["age", "history", "debt"]),
        verbose_feature_names_out=False,
    )
    pipeline = make_pipeline(encode, mf.MultifairRegressor(RULE, RATINGS)).set_output(
        transform="pandas"
    )
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, {"multifairregressor__tau": [0.0, 0.05]}, cv=folds).fit(X, Y)
    assert search.best_params_ == {"multifairregressor__tau": 0.05}

    train, test = next(folds.split(X))
    encoded = X.assign(male=X["sex"] == "m")
    by_hand = mf.MultifairRegressor(RULE, RATINGS, 0.05).fit(encoded.iloc[train], Y.iloc[train])
    score = by_hand.score(encoded.iloc[test], Y.iloc[test])
    assert search.cv_results_["split0_test_score"][1] == pytest.approx(score, abs=1e-6)
    assert clone(by_hand).similarity is RATINGS


def test_other_people_with_the_same_labels_keep_their_own_groups():
    others = applicants(300, seed=1).set_axis(X.index)
    model = mf.MultifairRegressor(mf.Subgroups(["sex"]), RATINGS, features=["debt"]).fit(
        others, others["score"]
    )
    groups = model.solution_.problem.constraints[0].sets.groups
    assert groups["sex=f"].tolist() == (others["sex"] == "f").tolist()


def test_rows_that_lost_their_ids_are_refused():
    with pytest.raises(ValueError, match="set_output"):
        mf.MultifairRegressor(RULE, RATINGS).fit(X[["age", "debt"]].to_numpy(), Y)
