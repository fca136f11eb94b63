"""Solvers of one's own, any backend, level races, the suite, and problems in files."""

import time
from itertools import count
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.lab.benchmarking import Benchmark
from mmfair.lab.racing import SolverComparison
from tests import brute

pytestmark = pytest.mark.filterwarnings("ignore::mmfair.NotOptimalWarning")
PAIR, BEST = brute.pair_problem(), 0.425**2 / 2


def primal_dual(problem):
    oracle, f, prices = problem.oracle(), problem.targets, np.zeros(len(problem.limits))
    for k in count(1):
        slope = oracle.loss_subgradient(f) + oracle.subgradient(f, prices)
        f = oracle.project(f - slope / problem.shares / np.sqrt(k + 10))
        prices = np.maximum(prices + 0.05 * oracle.excess(f), 0)
        yield f, prices


def test_the_oracle_by_hand():
    oracle = brute.pair_problem(weights=[3, 1]).oracle()
    assert oracle.loss([0.2, 0.6]) == pytest.approx(0.75 * 0.02 + 0.25 * 0.08)
    assert oracle.loss_subgradient([0.2, 0.6]) == pytest.approx([0.15, -0.1])
    f = np.array([0.2, 0.6])
    assert oracle.excess(f) == pytest.approx([0.25])
    f[0] = 0.9  # changed in place, as solvers do
    assert oracle.subgradient(f, [2]) == pytest.approx([2, -2])
    assert oracle.project([-1, 0.5]).tolist() == [0, 0.5]


def test_the_oracle_projects_onto_linear_models():
    fair, X = mf.MetricFair([(0, 1)], [0.1]), [[0.0], [1.0], [2.0]]
    for box, expected in (1, [0, 0.3, 0.6]), (0.1, [0.2, 0.3, 0.4]):
        oracle = mf.Problem([0, 0, 1], [fair], hypothesis=mf.Linear(X, box)).oracle()
        assert oracle.project([0.1, 0.1, 0.7]) == pytest.approx(expected)


@pytest.mark.parametrize("presolve", [None, True])
def test_a_generator_gets_fair_scores_and_a_true_bound(presolve):
    case = brute.random_case(0)
    found = mf.solve(case.problem, primal_dual, tol=0.05, max_iter=3000, presolve=presolve)
    assert (found.status, found.solver) == ("optimal", "primal_dual")
    assert found.lower_bound <= case.optimum() + 1e-9 <= found.loss + 2e-9
    assert found.violation < 1e-9


@pytest.mark.parametrize("presolve", [False, True])
def test_a_generators_own_prices_prove_the_bound_in_its_own_units(presolve):
    """Two like pairs, which presolve merges. At price p the dual is 0.85 p - 2 p²."""
    sets = mf.Comparisons.from_groups({"a": [1, 1, 0, 0], "b": [0, 0, 1, 1]}, pairs=[("a", "b")])
    problem = mf.Problem([0, 0, 1, 1], [mf.Multifair(sets, mf.Distances.known([0.1]), 0.05)])

    def exact(problem):
        assert len(problem.targets) == (2 if presolve else 4)
        yield 0.425 + 0.15 * problem.targets, [0.2125]

    found = mf.solve(problem, exact, tol=1e-9, presolve=presolve)
    assert found.history["lower_bound"].iloc[1] == pytest.approx(0.85 * 0.2125 - 2 * 0.2125**2)
    assert found.status == "optimal"


def test_a_generator_without_prices_borrows_a_bound_but_no_scores():
    case = brute.random_case(1)

    def idle(problem):
        while True:
            yield np.full(len(problem.targets), 0.5)

    found = mf.solve(case.problem, idle, max_iter=5)
    assert (found.status, found.iterations) == ("iteration_limit", 5)
    assert found.lower_bound == pytest.approx(case.optimum(), rel=1e-3)
    assert found.loss > 1.01 * case.optimum()
    assert mf.solve(case.problem, idle, time_limit=0.05).status == "time_limit"


@pytest.mark.parametrize(
    ("offer", "message"),
    [([np.nan] * 20, "scores from step 1"), (([0.5] * 20, [-1]), "prices from")],
)
def test_a_bad_offer_is_named(offer, message):
    with pytest.raises(ValueError, match=message):
        mf.solve(brute.random_case(0).problem, lambda problem: iter([offer]))


def test_any_installed_backend_with_its_own_options():
    case = brute.random_case(2)
    found = mf.solve(case.problem, backend="osqp", options={"max_iter": 50_000}, presolve=False)
    assert found.loss == pytest.approx(case.optimum(), rel=1e-3)
    assert mf.solve(case.problem, backend="OSQP", options={"max_iter": 1}).status != "optimal"
    absolute = brute.random_case(2, "absolute")
    assert mf.solve(absolute.problem, backend="SCIPY").loss == pytest.approx(absolute.optimum())


@pytest.mark.parametrize("backend", [None, "CLARABEL", "SCS", "OSQP", "HIGHS"])
def test_a_mistyped_option_is_named(backend):
    chosen = {"backend": backend} if backend else {}
    with pytest.raises(ValueError, match=r"refused the options.*no_such"):
        mf.solve(brute.random_case(2).problem, options={"no_such": 1}, **chosen)


def test_everyone_in_a_race_gets_the_same_points():
    problem = brute.column_problem(5000)[0]
    entrants = {"solvers": ["switching-paper", "cutting-plane"], "custom": {"mine": primal_dual}}
    merged, whole = (
        mf.compare_solvers(problem, **entrants, tol=0.3, time_limit=0.3, presolve=on).to_frame()
        for on in (True, False)
    )
    assert merged["points"].nunique() == 1
    assert merged["points"].max() < 2500
    assert whole["points"].tolist() == [5000] * 3


def test_a_nearly_fair_answer_is_restored_and_a_late_one_is_late():
    custom = {
        "nearly": lambda problem: [0.425 - 7e-7, 0.575],
        "late": lambda problem: time.sleep(0.6) or [0.425, 0.575],
    }
    table = mf.compare_solvers(
        PAIR, solvers=["switching"], custom=custom, time_limit=0.5
    ).to_frame()
    assert table["status"].tolist()[1:] == ["optimal", "time_limit"]
    assert table.loc["nearly", "raw_loss"] < BEST <= table.loc["nearly", "loss"] + 1e-12


def test_algorithm_3_1s_own_figures_by_hand():
    """It keeps only iterates with a gap under 0.1 + 0.8 × 0.05. γ = 1/4, but M² ≤ 4 n = 8."""
    found = mf.solve(PAIR, variant="paper", tol=1e-12, max_iter=3000)
    raw = found.as_printed
    assert 0.1 < np.ptp(raw.scores) <= 0.14
    assert raw.loss == pytest.approx(np.mean((raw.scores - [0, 1]) ** 2) / 2)
    assert raw.loss > 1.02 * found.loss
    assert pytest.approx((8**0.5, 1)) == (raw.M, raw.G)
    assert raw.excess_bound == pytest.approx(3 * 0.05 / (5 * 8**0.5))
    assert raw.steps_needed == pytest.approx(900 * 8 * 0.25 * np.log(2 * 160) / 0.05**2)


def test_the_summary_and_profile_by_hand():
    def race(*runs):
        table = pd.DataFrame(runs, pd.Index(["a", "b"], name="solver"), ["solve_seconds", "status"])
        rest = {"own_cpu_seconds": 3.0, "judge_cpu_seconds": 1.0, "borrowed": [True, False]}
        return SolverComparison({}, table.assign(setup_seconds=0.0, iterations=1, **rest))

    races = {
        "p": [race((1, "optimal"), (4, "optimal"))],
        "q": [race((0.1, "inaccurate"), (1, "optimal"))],
    }
    runs = Benchmark(races, {}, 1e-3, 9)
    summary = runs.summary(shift=0)
    assert summary["shifted_geometric_mean"].to_dict() == pytest.approx({"b": 2, "a": 3})
    assert summary["success_rate"].to_dict() == {"b": 1, "a": 0.5}
    assert summary[["judge_share", "borrowed"]].to_numpy().tolist() == [[0.25, 0], [0.25, 1]]
    b, a = mf.report.plot_profile(runs).lines
    assert (b.get_xydata()[1:3].tolist(), a.get_ydata()[-1]) == ([[1, 0.5], [4, 1]], 0.5)


def test_the_suite_is_seeded_and_every_problem_needs_a_repair():
    suite, more = mf.datasets.instances([20]), mf.datasets.instances([20], seeds=2)
    assert (len(suite), len(more)) == (18, 36)
    for name, problem in suite.items():
        assert problem.limits.tolist() == more[name].limits.tolist()
        assert problem.evaluate(problem.targets).violation > 0
    runs = mf.benchmark(list(suite.values())[:2], solvers=["auto"], repeats=2)
    assert runs.to_frame()["status"].tolist() == ["optimal"] * 4
    assert runs.versions["numpy"] == np.__version__


def every_term(loss="squared", hypothesis=None):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"a": rng.integers(2, size=12), "s": rng.integers(2, size=12), "x": rng.random(12)}
    )
    sets = mf.Subgroups(["a"], matched_on=["s"]).bind(people) + mf.Counterparts(["a"], ["x"]).bind(
        people
    )
    terms = [
        mf.Multifair(sets, mf.Distances.known([0.1] * len(sets)), 0.02),
        mf.MetricFair([(0, 1)], [0.05]),
        mf.StrongMultifair([(2, 3), (4, 5)], [0.02, 0.1], 0.01),
        mf.MoveLimit(down=[np.inf] + [0.9] * 11, up=0.9),
        mf.KeepMeans({"a": people["a"] == 1}),
        mf.LinearConstraint(np.eye(12)[:1], upper=0.6),
    ]
    return mf.Problem(rng.random(12), terms, loss, hypothesis=hypothesis, weights=rng.random(12))


LINEAR = mf.Linear(np.random.default_rng(1).random((12, 3)), 2)


@pytest.mark.parametrize("problem", [every_term(mf.Huber(0.1)), every_term("absolute", LINEAR)])
def test_a_saved_problem_judges_scores_as_before(problem, tmp_path):
    mf.save(problem, tmp_path / "p.json")
    loaded, f = mf.load(tmp_path / "p.json"), np.linspace(0, 1, 12)
    assert loaded.evaluate(f) == problem.evaluate(f)
    assert loaded.evaluate(f).excess == pytest.approx(problem.evaluate(f).excess)
    assert mf.solve(loaded).prices.to_dict() == pytest.approx(
        mf.solve(problem).prices.to_dict(), abs=1e-6
    )


def test_a_saved_problem_of_format_version_2_keeps_opening():
    loaded = mf.load(Path(__file__).parents[1] / "fixtures" / "v2-problem.json")
    assert mf.solve(loaded).loss == pytest.approx(mf.solve(every_term("absolute", LINEAR)).loss)


@pytest.mark.parametrize(
    "problem", [every_term(), every_term("absolute"), every_term("absolute", LINEAR)]
)
def test_an_mps_file_has_the_same_optimum(problem, tmp_path):
    problem.to_mps(tmp_path / "p.mps")
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "p.mps"))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(mf.solve(problem, tol=1e-6).loss, rel=1e-4)
    assert problem.evaluate(highs.getSolution().col_value[:12]).violation < 1e-6


def test_the_rows_of_an_mps_file_carry_their_names(tmp_path):
    names = ["north ~ south", "north_~_south", "RHS", "", "* 女\n$", "x" * 300]
    rows = mf.LinearConstraint(np.ones((6, 2)), upper=np.arange(2, 8), names=names)
    fair = brute.pair_problem().constraints[0]
    mf.Problem([0, 1], [fair, rows, mf.MoveLimit(down=0.5)]).to_mps(tmp_path / "p.mps")
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "p.mps"))
    read = highs.getLp()
    assert dict(zip(read.row_names_, read.row_upper_, strict=True)) == pytest.approx(
        {"below0_0": 0, "above0_0": 0, "pair": 0.15, "north_~_south": 2, "north_~_south#4": 3}
        | {"RHS#5": 4, "#6": 5, "%2A_%E5%A5%B3%0A%24": 6, "x" * 200: 7}
        | {"largest_move_down_0": np.inf, "largest_move_down_1": np.inf}
    )


def test_code_is_never_written_to_a_file(tmp_path):
    problem = brute.pair_problem(loss=brute.Quartic(np.ones(2)))
    with pytest.raises(TypeError, match="of your own"):
        mf.save(problem, tmp_path / "p.json")
    with pytest.raises(mf.UnsupportedProblem, match="MPS takes"):
        problem.to_mps(tmp_path / "p.mps")
    assert not list(tmp_path.iterdir())


def test_auto_changes_solver_when_cutting_planes_stall():
    (problem,) = mf.datasets.instances(
        [70], tightness=[0.2], losses=["absolute"], kinds=["products"]
    ).values()
    found = mf.solve(problem, tol=1e-6)
    assert (found.solver, found.status) == ("clarabel", "optimal")
    assert found.loss == pytest.approx(problem.to_cvxpy().problem.solve("HIGHS"), rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_careless_prices_never_prove_too_much_whatever_the_terms(seed):
    def careless(problem):
        rng, oracle = np.random.default_rng(0), problem.oracle()
        for _ in range(5):
            yield oracle.project(rng.random(len(problem.targets))), rng.random(len(problem.limits))

    brute.random_mixture(seed).check(careless, 1e-2, presolve=bool(seed % 2))


def test_one_racer_cannot_change_the_problem_for_the_next():
    problem = brute.pair_problem(weights=[3, 1])
    for array in problem.targets, problem.limits, problem.shares:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0.5


def test_a_nearly_fair_answer_is_restored_beside_side_constraints():
    problem = every_term()
    scores = mf.solve(problem, tol=1e-6).scores + 7e-7 * np.eye(12)[0]
    race = mf.compare_solvers(problem, solvers=["cutting-plane"], custom={"mine": lambda _: scores})
    assert race.to_frame().loc["mine", "status"] == "optimal"
