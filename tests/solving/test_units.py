"""The same problem in other units gives the same answer, or a clear refusal."""

import subprocess
import sys
from importlib.util import find_spec

import highspy
import numpy as np
import pytest

import mmfair as mf
from mmfair.solving import outer_rounds
from tests.search import designs
from tests.solving.rescaled import Rescaled

SEEDS = range(48)


def rescaled(seed):
    scores, first, second, weights, objective = 10 ** np.random.default_rng(seed).uniform(-8, 8, 5)
    loss, linear = ["squared", "absolute"][seed % 2], seed % 4 >= 2
    return Rescaled(seed, loss, linear, scores, (first, second), weights, objective)


def count_answers(method, refusals):
    answered = 0
    for seed in SEEDS:
        case = rescaled(seed)
        try:
            loss = method(case)
        except refusals as refusal:
            assert "escale" in str(refusal), seed  # noqa: PT017
        else:
            assert loss == pytest.approx(case.optimum(), rel=1.1e-3), seed
            answered += 1
    return answered


def test_solve_answers_in_any_units():
    assert count_answers(Rescaled.by_solve, ()) == len(SEEDS)


@pytest.mark.parametrize("few_pairs", [0, 10**6])
def test_solve_cvxpy_answers_or_says_to_rescale(few_pairs, monkeypatch):
    monkeypatch.setattr(outer_rounds, "_FEW_PAIRS", few_pairs)
    refusals = mf.SolveError, mf.NotOptimalWarning
    assert count_answers(Rescaled.by_solve_cvxpy, refusals) > 0.6 * len(SEEDS)


def test_an_mps_file_has_the_optimum_or_says_to_rescale(tmp_path):
    answered = count_answers(lambda case: case.by_mps(tmp_path), mf.UnsupportedProblem)
    assert answered > 0.5 * len(SEEDS)


def read(path):
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    return highs


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize(("offset", "size"), [(1.7e15, 1e13), (0, 1e-10), (2000, 5)])
def test_features_in_awkward_units_are_standardised_in_an_mps_file(offset, size, loss, tmp_path):
    case = Rescaled(0, loss, linear=True)
    best, case.X = case.optimum(), offset + size * case.X
    assert case.by_mps(tmp_path) == pytest.approx(best, rel=1e-4)
    assert "standard_coef0" in (tmp_path / "rescaled.mps").read_text()


def test_ordinary_features_keep_their_coefficients_in_an_mps_file(tmp_path):
    X = [[0.0], [1e-17], [2.0], [2.0]]  # rounding error is no reason to refuse
    problem = mf.Problem([0, 0, 1, 1], [mf.MetricFair([(0, 2)], [0.5])], hypothesis=mf.Linear(X))
    problem.to_mps(tmp_path / "p.mps")
    highs = read(tmp_path / "p.mps")
    found = dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True))
    assert (found["coef0"], found["intercept0"]) == pytest.approx((0.25, 0.25), abs=1e-5)


def test_numbers_that_a_reader_would_drop_are_refused(tmp_path):
    y, weights = np.linspace(0, 1, 2000), np.r_[1, np.full(1999, 1e6)]
    fair = mf.MetricFair([(0, 1999)], [0.5])
    with pytest.raises(mf.UnsupportedProblem, match="share of the weights"):
        mf.Problem(y, [fair], weights=weights).to_mps(tmp_path / "p.mps")
    sets = mf.Comparisons.from_pairs({"uneven": [(0, 1), (1, 2)]}, 3, {"uneven": [1, 1e10]})
    uneven = mf.Multifair(sets, mf.Distances.known([0.1]), 0)
    with pytest.raises(mf.UnsupportedProblem, match="uneven"):
        mf.Problem([0, 0.5, 1], [uneven]).to_mps(tmp_path / "p.mps")
    assert not list(tmp_path.iterdir())


def test_a_weight_of_zero_is_written(tmp_path):
    fair = mf.MetricFair([(0, 1), (1, 2)], [0.1, 0.1])
    mf.Problem([0, 0.5, 1], [fair], weights=[1, 0, 1]).to_mps(tmp_path / "p.mps")
    assert read(tmp_path / "p.mps").getObjectiveValue() == pytest.approx(0.4**2 / 2, rel=1e-5)


FULL_DISK = """
import resource, sys
import mmfair as mf
problem = mf.Problem([0.0, 1.0] * 200, [mf.MetricFair([(0, 1)], [0.5])])
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
problem.to_mps(sys.argv[1])
"""


@pytest.mark.skipif(not find_spec("resource"), reason="this system cannot limit a file's size")
def test_a_full_disk_is_an_error_and_keeps_the_old_mps_file(tmp_path):
    (path := tmp_path / "p.mps").write_text("old")
    ran = subprocess.run(
        [sys.executable, "-B", "-c", FULL_DISK, path], capture_output=True, text=True
    )
    assert "p.mps could not be written: it was cut off" in ran.stderr
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_projection_onto_curves_is_the_same_in_other_units(unit):
    rng = np.random.default_rng(0)
    y, wanted, curves = rng.random(80), rng.random(80), mf.Curves({"a": np.arange(80) < 40})

    def projected(unit):
        terms, bounds = [mf.MetricFair([(0, 1)], [unit])], (0, unit)
        problem = mf.Problem(unit * y, terms, bounds=bounds, hypothesis=curves)
        return problem.oracle().project(unit * wanted) / unit

    assert projected(unit) == pytest.approx(projected(1), abs=1e-6)


@pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")
@pytest.mark.parametrize("curves", [True, False])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_study_is_the_same_in_other_units(unit, curves):
    scores, people, ratings, _, tau, _ = designs.case("marked down", "counterparts", 0)
    rule = mf.Counterparts(["sex", "isles"], ["debt"])

    def reviewed(unit):
        rated = mf.Ratings(ratings.ratings, people, scale=(0, 1))
        table = people.assign(score=unit * scores)
        study = mf.Study(table, rule, rated, "score", unit * tau, unit * 0.005, (0, unit))
        audit, repair = study.audit(search=True), study.repair(curves=curves)
        markdowns = audit.before.markdowns()[["markdown", "lower", "upper"]].to_numpy()
        figures = np.r_[markdowns.ravel(), audit.search.to_frame()["excess_lower"]] / unit
        return audit.verdict, figures, repair.scores / unit, repair.rule.predict(table) / unit

    ours, usual = reviewed(unit), reviewed(1)
    assert ours[0] == usual[0] == "fail"
    assert ours[1] == pytest.approx(usual[1], abs=1e-6)
    assert np.array(ours[2:]) == pytest.approx(np.array(usual[2:]), abs=2e-3)
