import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import mmfair as mf
from tests.estimators.people import METRIC, RULE, applicants, ratings_of
from tests.support import shared_data

PEOPLE, NEW = applicants(2000), applicants(20_000, seed=1)


@pytest.fixture(scope="module")
def repair():
    return mf.MultifairRepair(RULE, METRIC, tau=0.02).fit(PEOPLE)


def assert_reproduces_the_solver(repair, people):
    # Any scores within tol of the optimal loss are this close to the optimal scores.
    solution = repair.solution_
    assert solution.status == "optimal"
    radius = np.sqrt(2 * repair.tol * solution.loss)
    assert np.sqrt(np.mean((repair.predict(people) - solution.scores) ** 2)) <= 2 * radius


def test_the_rule_reproduces_the_solver_on_the_fitted_people(repair):
    assert_reproduces_the_solver(repair, PEOPLE)


def test_each_new_score_minimises_the_persons_own_lagrangian(repair):
    sets, f = RULE.bind(PEOPLE), repair.solution_.scores
    groups, grid = sets.groups, np.linspace(0, 1, 2001)
    for row in range(5):
        newcomer = PEOPLE.iloc[[row]].assign(score=row / 4)
        cost = (grid - row / 4) ** 2 / 2
        near = PEOPLE["history"].to_numpy() == newcomer["history"].item()
        for name, price, size in zip(sets.names, repair.prices_, sets.sizes, strict=True):
            a, b = name.split(" ~ ")
            for own, other in (a, b), (b, a):
                gaps = np.abs(grid[:, None] - f[groups[other] & near]).sum(axis=1)
                cost += len(f) * price / size * groups[own][row] * gaps
        assert repair.predict(newcomer)[0] == pytest.approx(grid[cost.argmin()], abs=1.5e-3)


def test_new_people_end_close_to_the_limits(repair):
    before = repair.fitted_.grouping.bind(NEW).mean_gaps(NEW["score"]) - repair.limits_
    after = repair.audit(NEW).to_frame()["excess"]
    assert before.max() > 0.1
    assert after.max() < 0.012


def test_a_margin_lets_held_out_people_pass():
    found = mf.MultifairRepair(RULE, METRIC, tau=0.02, margin=0.025).fit(PEOPLE).audit(NEW)
    table = found.to_frame()
    assert found.passed
    assert (table["gap_lower"] < table["gap"]).all()
    assert (table["gap"] < table["gap_upper"]).all()


def test_held_out_intervals_cover_the_populations_gaps(repair):
    everyone = applicants(200_000, seed=2)
    truth, missed = repair.fitted_.grouping.bind(everyone).mean_gaps(repair.predict(everyone)), 0
    for start in range(0, 40 * 300, 300):
        table = repair.audit(everyone[start : start + 300], confidence=0.8).to_frame()
        missed += ((truth < table["gap_lower"]) | (truth > table["gap_upper"])).any()
    assert missed <= 0.2 * 40


def test_one_person_alone_gets_the_same_score_as_in_a_crowd(repair):
    crowd = NEW[:50].assign(score=np.r_[0.0, 1.0, NEW["score"][2:50]])
    alone = [repair.predict(crowd.iloc[[row]])[0] for row in range(50)]
    assert alone == pytest.approx(repair.predict(crowd), abs=1e-15)


def test_the_new_score_rises_with_the_old(repair):
    ladder = PEOPLE.iloc[[0] * 1001].assign(score=np.linspace(0, 1, 1001))
    assert np.diff(repair.predict(ladder)).min() >= 0


def test_fair_scores_make_a_rule_that_changes_nothing():
    repair = mf.MultifairRepair(RULE, METRIC, tau=0.9).fit(PEOPLE[:100])
    assert repair.predict(NEW[:100]).tolist() == NEW["score"][:100].tolist()


def test_a_limit_of_zero_pins_newcomers_too():
    repair = mf.MultifairRepair(mf.Subgroups(["sex"]), mf.Metric([[0.0]], ["debt"]), tau=0)
    assert repair.fit(PEOPLE[:20]).predict(NEW[:9]) == pytest.approx(PEOPLE["score"][:20].mean())


def test_an_unseen_stratum_is_refused_and_an_unseen_group_is_named(repair):
    with pytest.raises(ValueError, match='"history=7"'):
        repair.predict(NEW[:1].assign(history=7))
    with pytest.warns(UserWarning, match='"sex=F"'):
        repair.predict(NEW[:1].assign(sex="F"))
    with pytest.raises(ValueError, match=r'people\["score"\], row 0'):
        repair.predict(NEW[:1].assign(score=np.nan))
    with pytest.raises(NotFittedError):
        clone(repair).predict(NEW)


def test_each_fit_equals_a_fresh_one_and_changes_no_argument():
    people = pd.DataFrame({"g": list("ababcc"), "debt": 0.0, "score": [0, 1, 0.2, 0.7, 0.1, 0.9]})
    kept = people.copy()

    def fresh():
        return mf.MultifairRepair(mf.Subgroups(["g"]), METRIC, 0.1)

    reused = fresh()
    for rows in people[:4], people:
        assert reused.fit(rows).predict(rows) == pytest.approx(fresh().fit(rows).predict(rows))
    folds = [([0, 1, 2, 4], [3, 5]), ([0, 3, 4, 5], [1, 2]), ([1, 2, 3, 5], [0, 4])]
    crossed = cross_val_predict(reused, people, cv=folds)
    assert crossed[[3, 5]] == pytest.approx(
        fresh().fit(people.iloc[folds[0][0]]).predict(people.iloc[[3, 5]])
    )
    assert reused.get_params() == fresh().get_params()
    pd.testing.assert_frame_equal(people, kept)


def test_ratings_follow_ids_and_not_row_order():
    people = PEOPLE[:300]
    ratings = ratings_of(people)
    shuffled = people.sample(frac=1, random_state=0)
    first = mf.MultifairRepair(RULE, mf.Ratings(ratings, people)).fit(people)
    second = mf.MultifairRepair(RULE, mf.Ratings(ratings, shuffled)).fit(shuffled[::-1])
    assert second.limits_.to_numpy() == pytest.approx(first.limits_.to_numpy())
    with pytest.raises(ValueError, match=r'ratings\["left"\], row \d+: p0-\d+ is not in'):
        mf.Ratings(ratings, people[:10])


def test_dask_partitions_give_the_same_scores(repair):
    parts = dd.from_pandas(NEW.reset_index(drop=True), npartitions=7)
    scores = parts.map_partitions(
        lambda part: pd.Series(repair.predict(part), part.index), meta=("fair_score", float)
    )
    assert scores.compute().to_numpy() == pytest.approx(repair.predict(NEW), abs=1e-15)


@pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")
def test_a_saved_repair_carries_over_to_20000_real_credit_clients(tmp_path):
    people = pd.read_csv(shared_data("credit_scores.csv.gz"), index_col="ID")
    simulated = mf.Ratings(pd.read_csv(shared_data("credit_ratings_simulated.csv")), people)
    fitted = people.sample(10_000, random_state=1)  # a draw that holds every stratum
    rule = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0"])
    repair = mf.MultifairRepair(rule, simulated, tau=0.01).fit(fitted)
    assert_reproduces_the_solver(repair, fitted)
    mf.save(repair, tmp_path / "repair.json")

    others = people.drop(fitted.index)
    excess = (
        rule.bind(others).mean_gaps(mf.load(tmp_path / "repair.json").predict(others))
        - repair.limits_
    )
    counts = {name: mask.sum() for name, mask in rule.bind(fitted).groups.items()}
    large = [min(map(counts.get, name.split(" ~ "))) >= 500 for name in excess.index]
    assert sum(large) == 15
    assert excess[large].max() <= 0.01


def test_a_held_out_audit_allows_for_extreme_scores_that_the_sample_missed():
    rng = np.random.default_rng(0)
    everyone = pd.DataFrame({"g": "all", "debt": 0.0, "score": rng.random(4000) / 100})
    everyone.loc[::100, "score"] = 1.0
    repair = mf.MultifairRepair(mf.Subgroups(["g"]), METRIC, tau=0.5).fit(everyone[:50])
    truth = mf.Subgroups(["g"]).bind(everyone).mean_gaps(everyone["score"])[0]
    samples = (everyone.sample(100, random_state=seed) for seed in range(40))
    ends = pd.concat(repair.audit(sample).to_frame() for sample in samples)
    assert ((ends["gap_lower"] <= truth) & (truth <= ends["gap_upper"])).mean() >= 0.95


def test_a_group_that_is_missing_from_the_sample_is_not_passed():
    repair = mf.MultifairRepair(mf.Subgroups(["sex"]), METRIC, tau=0.9).fit(PEOPLE[:100])
    found = repair.audit(NEW[:1000].query("sex == 'f'"))
    assert found.to_frame()["verdict"].tolist() == ["pass", "undecided", "undecided"]


def test_a_set_that_matching_leaves_to_a_few_people_is_not_passed():
    people = pd.DataFrame({"g": np.tile(["a", "b"], 1000), "debt": 0.0, "score": 0.0})
    people["m"] = people["g"].mask(people.index < 20, "shared")
    repair = mf.MultifairRepair(mf.Subgroups(["g"], matched_on=["m"]), METRIC, tau=0.05).fit(people)
    assert repair.audit(people).to_frame()["verdict"].tolist() == ["pass", "undecided", "pass"]


def test_a_clone_keeps_its_own_copy_of_a_fit_request_and_shares_the_model():
    model = LinearRegression().fit(PEOPLE[["debt"]], PEOPLE["score"])
    with config_context(enable_metadata_routing=True):
        repair = mf.MultifairRepair(RULE, METRIC, estimator=model)
        cloned = clone(repair.set_fit_request(sample_weight="weight"))
        repair.set_fit_request(sample_weight=False)
        assert cloned.get_metadata_routing().fit.requests["sample_weight"] == "weight"
    assert cloned.estimator is repair.estimator is model
    assert cloned.rule is RULE
