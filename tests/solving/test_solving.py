"""What `solve` promises, whichever solver runs."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import mmfair as mf
from mmfair.solving import run
from tests import brute

BY_SOLVER = pytest.mark.parametrize(
    "solver", ["cvxpy", "clarabel", "switching", "cutting-plane", "primal-dual"]
)
EVERY_WAY = pytest.mark.parametrize(
    "way",
    [
        {"solver": "cvxpy", "backend": b}
        for b in ("CLARABEL", "ECOS", "SCS")
        if b in cp.installed_solvers()
    ]
    + [{"solver": "switching"}, {"solver": "cutting-plane"}, {"solver": "auto"}]
    + [{"solver": "primal-dual"}]
    + [{"solver": "switching", "variant": "paper", "max_iter": 500}],
    ids=lambda way: "-".join(map(str, way.values())),
)
may_stop_early = pytest.mark.filterwarnings("ignore::mmfair.NotOptimalWarning")


@EVERY_WAY
def test_two_people_meet_in_the_middle(way):
    tol = 1e-7 if way["solver"] == "primal-dual" else 1e-3  # its prices are within about √tol
    solution = mf.solve(brute.pair_problem(), tol=tol, **way)
    assert solution.scores == pytest.approx([0.425, 0.575], abs=1e-6)
    assert solution.prices["pair"] == pytest.approx(0.425 / 2, rel=1e-3)


@BY_SOLVER
def test_a_limit_of_zero_joins_its_pair_and_moves_nobody_else(solver):
    solution = mf.solve(brute.pair_problem([0.1, 0.3, 0.6, 0.9], 0, 0), solver)
    assert solution.scores == pytest.approx([0.2, 0.2, 0.6, 0.9], abs=1e-12)
    assert solution.status == "optimal"


@may_stop_early
@EVERY_WAY
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_identical_people_stay_identical_and_order_is_kept(way, loss):
    problem, columns = brute.column_problem(50, loss=loss, decimals=1)
    scores = mf.solve(problem, tol=5e-2, **way).scores
    table = pd.DataFrame(columns).assign(y=problem.targets, f=scores).sort_values("y")
    assert table.groupby([0, 1, 2, "y"])["f"].nunique().max() == 1
    assert table.groupby([0, 1, 2])["f"].is_monotonic_increasing.all()


@BY_SOLVER
def test_people_who_are_identical_in_listed_pairs_stay_identical(solver):
    everyone = mf.Comparisons.from_predicate({"all": lambda i, j: i < j}, 6)
    fair = mf.Multifair(everyone, mf.Distances.known([0.1]), 0)
    problem = mf.Problem([0.1, 0.1, 0.5, 0.9, 0.9, 0.9], [fair], "absolute")
    scores = mf.solve(problem, solver, 5e-2).scores
    assert scores[0] == scores[1]
    assert scores[3] == scores[4] == scores[5]


@EVERY_WAY
@pytest.mark.parametrize("targets", [[0.1, 0.25, 0.7], [0.3, 0.3, 0.3]])
def test_fair_scores_come_back_untouched(way, targets):
    solution = mf.solve(brute.pair_problem(targets), **way)
    assert solution.scores.tolist() == targets
    assert (solution.status, solution.loss, solution.prices.sum()) == ("optimal", 0, 0)


@BY_SOLVER
def test_the_audit_passes_a_repair_that_sits_on_the_bounds(solver):
    problem, _ = brute.column_problem(40, loss="hinge")
    scores = mf.solve(problem, solver, 5e-2).scores
    assert 0 <= scores.min() <= scores.max() <= 1
    assert mf.audit([float(repr(f)) for f in scores.tolist()], problem.constraints).passed


@BY_SOLVER
@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (550, 300)])
def test_the_answer_follows_the_units(solver, factor, shift):
    case = brute.random_case(1)
    fair = mf.Multifair(
        case.problem.constraints[0].sets, mf.Distances.known(case.limits * factor), 0
    )
    scaled = mf.Problem(
        case.problem.targets * factor + shift, [fair], bounds=(shift, shift + factor)
    )
    plain, other = mf.solve(case.problem, solver, 1e-2), mf.solve(scaled, solver, 1e-2)
    assert (other.scores - shift) / factor == pytest.approx(plain.scores, abs=5e-3)
    assert other.loss / factor**2 == pytest.approx(plain.loss, rel=1e-2)
    assert other.prices.sum() / factor == pytest.approx(plain.prices.sum(), rel=5e-2)


@pytest.mark.parametrize("solver", ["cvxpy", "cutting-plane"])
def test_a_price_is_the_slope_of_the_loss_and_splits_between_twin_sets(solver):
    y, pairs = [0.1, 0.5, 0.9, 0.4], [(0, 1), (1, 2), (0, 3)]

    def solved(names, limit):
        sets = mf.Comparisons.from_pairs(dict.fromkeys(names, pairs), 4)
        fair = mf.Multifair(sets, mf.Distances.known([limit] * len(names)), 0)
        return mf.solve(mf.Problem(y, [fair]), solver, 1e-6)

    once = solved("a", 0.2)
    assert once.loss - solved("a", 0.201).loss == pytest.approx(once.prices["a"] * 0.001, rel=1e-2)
    assert solved("ab", 0.2).prices.sum() == pytest.approx(once.prices["a"], rel=1e-3)


@BY_SOLVER
def test_a_set_with_no_pairs_is_empty_and_the_rest_are_solved(solver):
    sets = mf.Comparisons.from_groups({"a": [1, 0], "b": [0, 1]})
    fair = mf.Multifair(sets, mf.Distances.known([0, 0.15, 0]), 0)
    solution = mf.solve(mf.Problem([0, 1], [fair]), solver)
    assert solution.scores == pytest.approx([0.425, 0.575])
    verdicts = mf.audit(solution.scores, [fair]).to_frame()["verdict"]
    assert verdicts.tolist() == ["empty", "pass", "empty"]


@may_stop_early
@EVERY_WAY
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 1e-9}], ids=str)
def test_an_early_stop_warns_and_still_gives_fair_scores(way, limit):
    if way.get("backend") == "ECOS" and "time_limit" in limit:
        pytest.skip("ECOS has no time limit")
    case = brute.random_case(0)
    with pytest.warns(mf.NotOptimalWarning, match="proven gap"):
        solution = mf.solve(case.problem, tol=1e-6, **(way | limit))
    assert solution.status == ("time_limit" if "time_limit" in limit else "iteration_limit")
    assert solution.loss == pytest.approx(
        np.mean((solution.scores - case.problem.targets) ** 2) / 2
    )
    assert np.all(brute.mean_gaps(case.listed, solution.scores) <= case.limits + 1e-9)
    assert solution.lower_bound <= case.optimum() + 1e-9


def test_a_backend_stopped_after_five_iterations_is_not_called_optimal():
    with pytest.warns(mf.NotOptimalWarning):
        solution = mf.solve(brute.column_problem(40)[0], "cvxpy", max_iter=5)
    assert solution.status == "iteration_limit"


def test_a_backend_that_fails_leaves_fair_scores(monkeypatch):
    def fail(*args, **options):
        raise cp.SolverError

    monkeypatch.setattr(cp.Problem, "solve", fail)
    with pytest.warns(mf.NotOptimalWarning, match="backend failed"):
        solution = mf.solve(brute.random_case(0).problem, "cvxpy")
    assert (solution.status, solution.lower_bound) == ("failed", pytest.approx(0))
    assert solution.violation <= 1e-9


@pytest.mark.parametrize("solver", ["switching", "cutting-plane"])
def test_history_closes_in_and_progress_is_shown_only_on_request(solver, capsys):
    problem = brute.random_case(0).problem
    solution = mf.solve(problem, solver, 1e-2)
    assert capsys.readouterr() == ("", "")
    assert np.diff(solution.history["gap"]).max() <= 1e-9
    assert solution.history["loss"].iloc[-1] == solution.loss
    mf.solve(problem, solver, 1e-2, progress=True)
    assert "step" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("solver", "loss", "tol"),
    [
        ("cutting-plane", "squared", 1e-3),
        ("cutting-plane", "absolute", 1e-2),
        ("switching", "squared", 1e-2),
    ],
)
def test_coarsened_solves_bracket_the_uncoarsened_optimum(solver, loss, tol, monkeypatch):
    problem, columns = brute.column_problem(6000, loss=loss)
    coarse = mf.solve(problem, solver, tol)
    assert coarse.status == "optimal"
    assert coarse.history["points"].iloc[0] < 2000
    table = pd.DataFrame(columns).assign(y=problem.targets, f=coarse.scores).sort_values("y")
    assert table.groupby([0, 1, 2])["f"].diff().min() >= -1e-15
    monkeypatch.setattr(run, "_WORTH_COARSENING", np.inf)
    fine = mf.solve(problem, "cutting-plane", tol / 4)
    assert coarse.lower_bound <= fine.loss
    assert fine.lower_bound <= coarse.loss


def test_a_repair_too_mild_for_coarse_points_to_see_is_still_made():
    y = np.random.default_rng(0).random(5000)
    sets = mf.Comparisons.from_groups({"all": np.ones(5000)})
    fair = mf.Multifair(sets, mf.Distances.known(sets.mean_gaps(y) - 1e-6), 0)
    solution = mf.solve(mf.Problem(y, [fair]))
    assert solution.status == "optimal"
    # One set: everyone moves in proportion to their rank, whose mean square is 1/3.
    assert solution.loss == pytest.approx((1e-6) ** 2 / 2 / (4 / 3), rel=2e-3, abs=0)


def test_auto_says_what_it_picked():
    assert mf.solve(brute.pair_problem()).solver == "clarabel"
    assert mf.solve(brute.pair_problem(loss="log")).solver == "cvxpy"
    listed = mf.datasets.instances([2000], tightness=[0.7], losses=["squared"])
    assert (
        mf.solve(listed["n=2000 counterparts squared tightness=0.7 seed=0"]).solver == "primal-dual"
    )
    assert mf.solve(brute.column_problem(300)[0]).solver == "cutting-plane"


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (brute.column_problem(2000)[0], {"solver": "cvxpy"}, '125,000.*"cutting-plane"'),
        (brute.pair_problem(loss="log"), {"backend": "HIGHS"}, "only linear and quad.*CLARABEL"),
        (brute.pair_problem(), {"backend": "SCIPY"}, "cannot take this program"),
        (brute.pair_problem(), {"backend": "MOSEK"}, "not installed.*CLARABEL"),
        (brute.pair_problem(tau=0), {"variant": "paper"}, "tau"),
        (brute.pair_problem(), {"variant": "stochastic"}, "Linear"),
        (
            brute.pair_problem((0.2, 0.8), 0, 0.1, loss="log", hypothesis=mf.Linear([[0], [1]])),
            {"variant": "paper"},
            "log loss.*tuned",
        ),
    ],
)
def test_a_refusal_names_what_would_work(problem, options, message):
    with pytest.raises(mf.UnsupportedProblem, match=message):
        mf.solve(problem, **options)


def test_a_missing_backend_is_named_with_those_that_are_there(monkeypatch):
    monkeypatch.setattr(cp, "installed_solvers", lambda: ["CLARABEL", "SCS"])
    with pytest.raises(ValueError, match=r"not installed \(pip install ecos\).*CLARABEL, SCS"):
        mf.solve(brute.pair_problem(), "cvxpy", backend="ECOS")


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("backend", sorted({"CLARABEL", "ECOS"} & set(cp.installed_solvers())))
def test_the_mildest_repairs_are_proven_too(backend, loss):
    problem = brute.random_case(1).problem
    y, sets = problem.targets, problem.constraints[0].sets
    fair = mf.Multifair(sets, mf.Distances.known(sets.mean_gaps(y) * (1 - 1e-5)), 0)
    solution = mf.solve(mf.Problem(y, [fair], loss), "cvxpy", 1e-4, backend=backend)
    assert solution.status == "optimal"


def test_auto_goes_on_without_a_backend_that_fails(monkeypatch):
    def fail(*args, **options):
        raise cp.SolverError

    monkeypatch.setattr(cp.Problem, "solve", fail)
    problem = brute.random_case(0).problem
    solution = mf.solve(mf.Problem(problem.targets, problem.constraints, "log"))
    assert (solution.solver, solution.status) == ("cutting-plane", "optimal")


def test_scores_bunched_beside_one_outlier_are_solved_unmerged():
    rng = np.random.default_rng(0)
    y = np.r_[1, rng.random(2500) * 1e-5]
    sets = mf.Comparisons.from_groups({"rest": y < 1})
    fair = mf.Multifair(sets, mf.Distances.known(0.8 * sets.mean_gaps(y)), 0)
    assert mf.solve(mf.Problem(y, [fair])).status == "optimal"


def test_bounds_far_too_wide_do_not_excuse_unfair_scores():
    solution = mf.solve(brute.pair_problem(bounds=(-1e9, 1e9)))
    assert solution.scores == pytest.approx([0.425, 0.575])
