"""The oracle's structure, entrants with duals, whose time is whose, and the hard suite."""

import re
import time
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import mmfair as mf
from tests import brute, proofs

pytestmark = pytest.mark.filterwarnings("ignore::mmfair.NotOptimalWarning")


def by_plain_cvxpy(problem):
    model = problem.to_cvxpy()
    scale = 1 / max(abs(problem.mean_loss(np.full(model.scores.size, problem.bounds[0]))), 1e-9)
    whole = cp.Problem(scale * model.problem.objective, model.constraints)
    whole.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    duals = model.prices() / scale, model.pair_duals()["dual"] / scale
    return whole.status, (model.scores.value, *duals)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("presolve", [False, True])
@pytest.mark.parametrize("parts", [3, 2])
def test_the_optimum_with_its_duals_is_optimal_at_its_first_yield(parts, presolve):
    def entrant(problem):
        yield by_plain_cvxpy(problem)[1][:parts]
        pytest.fail("It was asked for more.")

    cases = [case for seed in range(90) if (case := proofs.mixture(seed)).width == 1]
    feasible = [
        case.problem for case in cases if case.problem.to_cvxpy().problem.solve("CLARABEL") < np.inf
    ]
    assert len(feasible) > 25
    for problem in feasible:
        found = mf.solve(problem, entrant, 1e-4, presolve=presolve)
        assert (found.status, found.borrowed, found.iterations <= 1) == ("optimal", False, True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("curves", [False, True])
def test_so_it_is_with_a_hypothesis_and_side_constraints(curves, seed):
    rng, first = np.random.default_rng(seed), np.arange(20) < 10
    y, groups = 0.05 + 0.6 * rng.random(20) + 0.3 * first, {"a": first, "b": ~first}
    sets = mf.Comparisons.from_groups(groups)
    fair = mf.Multifair(sets, mf.Distances.known([0.3, 0.25, 0.3]), 0)
    side = mf.KeepMeans({"a": first}) if seed % 2 else mf.MoveLimit(0.1 if curves else 0.2)
    X = np.c_[y + 0.05 * rng.normal(size=20), first]
    problem = mf.Problem(y, [fair, side], hypothesis=mf.Curves(groups) if curves else mf.Linear(X))
    found = mf.solve(problem, lambda problem: by_plain_cvxpy(problem)[1], 1e-4)
    assert (found.status, found.borrowed) == ("optimal", False)


@pytest.mark.parametrize("linear", [False, True])
def test_pair_duals_are_used_as_given(linear):
    """With all of them the bound is the optimum. With none it is not, and is true."""
    plain = brute.random_case(0).problem
    hypothesis = mf.Linear(plain.targets[:, None] ** [1, 2]) if linear else None
    problem = mf.Problem(plain.targets, plain.terms, hypothesis=hypothesis)
    scores, prices, z = by_plain_cvxpy(problem)[1]
    whole, none = (
        mf.solve(problem, lambda _, t=t: (scores, prices, t * z), tol=1e-6) for t in (1, 0)
    )
    assert (whole.status, whole.borrowed, none.borrowed) == ("optimal", False, True)
    assert none.history["lower_bound"].iloc[1] < 0.99 * whole.loss


@pytest.mark.parametrize("seed", range(12))
def test_careless_pair_duals_never_prove_too_much(seed):
    def careless(problem):
        rng, oracle = np.random.default_rng(0), problem.oracle()
        for _ in range(3):
            scores = oracle.project(rng.random(len(problem.targets)))
            yield scores, rng.random(len(problem.limits)) / 9, rng.normal(size=len(oracle.pairs))

    brute.random_mixture(seed, curves=seed > 8).check(careless, 1e-2, presolve=bool(seed % 2))


def test_pair_duals_beyond_the_prices_are_clipped():
    """At the price p the most that can be proven is 0.85 p - 2 p²."""
    found = mf.solve(brute.pair_problem(), lambda _: ([0.425, 0.575], [0.1], [-0.2125]))
    assert found.history["lower_bound"].iloc[1] == pytest.approx(0.085 - 0.02)


def test_pair_duals_of_the_wrong_length_are_named():
    with pytest.raises(ValueError, match="pair duals from step 1"):
        mf.solve(brute.pair_problem(), lambda _: ([0.4, 0.5], [1], [1, 2]))


def test_the_oracles_structure_by_hand():
    terms = [
        mf.LinearConstraint([1, 0, 1], upper=1.5),
        mf.StrongMultifair([(0, 1), (2, 1)], [0.1, 0.2], 0.05),
        mf.MoveLimit(down=0.1),
    ]
    oracle = mf.Problem([0, 0.5, 1], terms, weights=[1, 1, 2]).oracle()
    assert oracle.pairs.tolist() == [[0, 1], [2, 1]]
    assert oracle.D.toarray().tolist() == [[1, -1, 0], [0, -1, 1]]
    assert (oracle.W.toarray().tolist(), oracle.delta.tolist()) == ([[0.5, 0.5]], [0.1, 0.2])
    assert (oracle.b.tolist(), oracle.fairness_rows.tolist()) == ([0.05], [1])
    assert [list(part) for part in oracle.linear[1:]] == [[-np.inf], [1.5], [0]]
    assert np.array(oracle.box) == pytest.approx(np.array([[0, 0.4, 0.9], [1, 1, 1]]))
    # A step of 4 times a share of 1/4 goes half of the way, and the last stops at its limit.
    assert oracle.prox([1, 0.9, 0], 4) == pytest.approx([0.5, 0.7, 0.9])
    assert oracle.prox([1, 0.9, 0], [12, 0, 99]) == pytest.approx([0.25, 0.9, 49.5 / 50.5])


def test_the_manuals_entrant_is_short_and_proves_its_own_bound():
    page = (Path(__file__).parents[2] / "docs" / "laboratory.md").read_text("utf-8")
    (code,) = (c for c in re.findall(r"```python\n(.*?)```", page, re.S) if "def pdhg" in c)
    assert len(code.splitlines()) < 30
    exec(code, manual := {"np": np})
    case = brute.random_case(2, "absolute")
    found = mf.solve(case.problem, manual["pdhg"], 1e-4, max_iter=20_000)
    assert (found.status, found.borrowed) == ("optimal", False)
    assert found.lower_bound <= case.optimum() + 1e-9


def test_an_entrants_own_time_is_apart_from_the_judges_and_loans_are_marked():
    def work():
        began = time.process_time()
        while time.process_time() - began < 0.05:
            pass
        return [0.425, 0.575]

    def scores_alone(problem):
        yield work()

    def with_duals(problem):
        yield work(), [0.2125], [-0.2125]

    custom = {"plain": lambda _: work(), "alone": scores_alone, "duals": with_duals}
    began = time.process_time()
    table = mf.compare_solvers(brute.pair_problem(), solvers=["auto"], custom=custom).to_frame()
    assert table["status"].tolist() == ["optimal"] * 4
    assert table["borrowed"].tolist() == [False, True, True, False]
    assert (table["own_cpu_seconds"].iloc[1:] >= 0.05).all()
    assert (
        table[["own_cpu_seconds", "judge_cpu_seconds"]].sum().sum() <= time.process_time() - began
    )


def test_the_hard_suite_has_its_own_tolerances_and_infeasible_problems():
    suite = mf.datasets.instances(suite="hard")
    assert (len(suite), min(suite.tolerances.values())) == (36, 1e-8)
    assert max(len(problem.limits) for problem in suite.values()) > 10_000
    for name in list(suite):
        assert suite[name].evaluate(suite[name].targets).violation > 0
        if not re.match("n=150 products squared|n=2000 near-pairs . tiny", name):
            del suite[name]
    table = mf.benchmark(suite, solvers=["auto", "highs-pdlp"]).to_frame()
    assert table["status"].tolist() == ["optimal", "refused", "proven_infeasible", "refused"]
    assert table["gap"].iloc[0] <= 1e-8
    with pytest.raises(ValueError, match="not for the hard suite"):
        mf.datasets.instances([20], suite="hard")


def test_highs_first_order_method_races_on_linear_programs(capfd):
    case = brute.random_case(2, "absolute")
    table = mf.compare_solvers(case.problem, solvers=["highs-pdlp"]).to_frame()
    assert table.loc["highs-pdlp", "loss"] == pytest.approx(case.optimum(), rel=1e-3)
    assert capfd.readouterr().out == ""


def test_a_backend_that_ends_undecided_fails_and_does_not_end_the_race(monkeypatch):
    def undecided(problem, *args, **options):
        problem.unpack(cp.reductions.Solution("UNKNOWN", None, {}, {}, {}))

    monkeypatch.setattr(cp.Problem, "solve", undecided)
    race = mf.compare_solvers(brute.random_case(2, "absolute").problem, solvers=["highs-pdlp"])
    assert race.to_frame().loc["highs-pdlp", "status"] == "failed"
    f = cp.Variable(2)
    own = cp.Problem(cp.Minimize(cp.sum_squares(f - [0, 1])))
    with pytest.raises(mf.SolveError, match="ended with no status"):
        mf.solve_cvxpy(own, f, [mf.MetricFair([(0, 1)], [0.2])])
