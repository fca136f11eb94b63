"""The multifairness paper's claims, on its own constructions."""

import numpy as np
import pytest

import mmfair as mf
from mmfair import datasets


def test_the_steakhouse_passes_parity_and_fails_multifairness():
    case = datasets.steakhouse()
    protected = (case.people["group"] == "protected").to_numpy()
    assert case.targets[protected].mean() == case.targets[~protected].mean()
    table = mf.audit(case.targets, [mf.Multifair(case.sets, case.distances, 0.05)]).to_frame()
    meat = table.loc["other meat ~ protected meat"]
    assert (meat["verdict"], meat["gap"], meat["limit"]) == ("fail", pytest.approx(1 / 3), 0.05)


def test_multifairness_keeps_the_utility_that_stricter_notions_lose():
    case = datasets.utility_separation()

    def error(fair):
        return mf.solve(mf.Problem(case.targets, [fair], "absolute"), tol=1e-2).loss

    assert error(mf.Multifair(case.sets, case.distances, 0.02)) < 0.02
    halves = [case.targets[case.people["half"] == h].mean() for h in (0, 1)]
    majority_vote = np.mean([min(share, 1 - share) for share in halves])
    assert majority_vote > 0.4
    assert error(mf.MetricFair(case.pairs, case.pair_distances)) == pytest.approx(
        majority_vote, rel=1e-2
    )
    assert error(mf.StrongMultifair(case.pairs, case.pair_distances, 0.01)) > 0.9 * majority_vote


@pytest.mark.filterwarnings("ignore::mmfair.FewRatingsWarning")
def test_on_the_parity_instance_the_loss_falls_as_ratings_are_added():
    case, losses = datasets.parity_instance(), []
    for count in (0, 300, 3000, 100_000):
        ratings = datasets.simulate_ratings(case.distance, count, n=case.sets.n, random_state=0)
        fair = mf.Multifair(case.sets, mf.Distances.from_ratings(case.sets, ratings), 0.001)
        losses.append(mf.solve(mf.Problem(case.targets, [fair], "absolute")).loss)
    assert np.all(np.diff(losses) < 0)
    # A third of the people are strings. Blind, all but one must move; informed, only the odd half.
    assert losses[0] == pytest.approx(15 / 48, abs=0.002)
    assert losses[-1] == pytest.approx(8 / 48, abs=0.01)


def test_simulated_ratings_are_unbiased_and_in_range():
    ratings = datasets.simulate_ratings(
        lambda i, j: 0 * i + 1.6, 20_000, n=5, noise=0.5, max_distance=2, random_state=0
    )["distance"]
    assert ratings.between(0, 2).all()
    assert (ratings.mean(), ratings.std()) == pytest.approx((1.6, 0.5 * 0.8), abs=0.01)
