import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mmfair.metric import fit_lipschitz, lipschitz_interval

X = np.arange(101.0)[:, None]
GIVEN = np.random.default_rng(0).gamma(16, 0.2 / 16, 100)
RATINGS = pd.DataFrame({"left": range(100), "right": range(1, 101), "distance": GIVEN})


def test_at_equal_distances_it_is_the_t_interval_of_the_mean_rating():
    lower, estimate, upper = lipschitz_interval([[1]], X, RATINGS, confidence=0.9)
    assert estimate == fit_lipschitz([[1]], X, RATINGS) == pytest.approx(GIVEN.mean())
    assert_allclose(
        [lower, upper], stats.t.interval(0.9, 99, estimate, stats.sem(GIVEN)), rtol=0.005
    )


def test_copies_of_a_pair_are_one_draw():
    turned = RATINGS.rename(columns={"left": "right", "right": "left"})
    copies = pd.concat([RATINGS, turned, RATINGS.assign(distance=np.nan)])
    assert_allclose(lipschitz_interval([[1]], X, copies), lipschitz_interval([[1]], X, RATINGS))
    with pytest.raises(ValueError, match="one pair"):
        lipschitz_interval([[1]], X, copies.loc[[0]])


def test_it_covers_the_pairs_that_the_sheet_drew_rarely():
    rare = np.arange(100) < 30
    sheet = RATINGS.assign(distance=GIVEN * (1 + rare), probability=np.where(rare, 1e-4, 1e-3))
    lower, estimate, upper = lipschitz_interval([[1]], X, sheet)
    assert lower < estimate == fit_lipschitz([[1]], X, sheet)
    assert estimate < np.average(sheet.distance, weights=1 / sheet.probability) < upper
    with pytest.raises(ValueError, match=r"probability.*row 0"):
        lipschitz_interval([[1]], X, sheet.assign(probability=0))
