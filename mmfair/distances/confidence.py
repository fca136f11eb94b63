"""One-sided confidence bounds on a mean, from independent weighted draws in [0, 1].

Each takes values ``x``, weights ``w`` in [0, 1] and an error rate ``alpha``, and bounds
``E[w x] / E[w]`` from below. The upper bound is one minus the lower bound for ``1 - x``.
"""

import numpy as np
from scipy.optimize import brentq

from mmfair.core.checks import Vector

# Small stakes suit many ratings, and stakes near 1 suit a few that agree.
_STAKES = np.array([0.0004, 0.002, 0.008, 0.025, 0.06, 0.13, 0.25, 0.45, 0.7, 0.95])


def hoeffding_lower(x: Vector, w: Vector, alpha: float) -> float:
    """``mean - sqrt(m log(1/α) / 2) / Σw``, as each ``w (x - μ)`` lies in a range of width 1."""
    if not w.any():
        return 0.0
    return max(0.0, float((w @ x - np.sqrt(len(x) * np.log(1 / alpha) / 2)) / w.sum()))


def betting_lower(x: Vector, w: Vector, alpha: float, zeros: int = 0) -> float:
    """The mean ``μ`` at which the wealth ``Π(1 + λ w (x/μ - 1))``, averaged over λ, is ``1/α``.

    At the true mean the wealth has expectation 1, so it passes ``1/α`` with chance at most α
    (Waudby-Smith and Ramdas, arXiv:2010.09686). It falls as ``μ`` rises. Only ``x >= 0`` is
    needed. ``zeros`` counts further draws with value 0 and weight 1.
    """
    if not (w @ x) > 0:
        return 0.0
    stakes = _STAKES[:, None] * w
    lost = zeros * np.log1p(-_STAKES)

    def surplus(log_mean: float) -> float:
        wealth = np.log1p(stakes * (x / np.exp(log_mean) - 1)).sum(axis=1) + lost
        return float(np.logaddexp.reduce(wealth) - np.log(len(_STAKES) / alpha))

    top = np.log(w @ x / (w.sum() + zeros))  # the wealth is at most 1 here, by Jensen
    if surplus(top - 30) <= 0:
        return 0.0
    return float(np.exp(brentq(surplus, top - 30, top, xtol=1e-10)))


def betting_draws(x: Vector, shares: Vector, w: Vector, slack: float, alpha: float) -> float:
    """About how many draws bring `betting_lower` within ``slack`` of the mean.

    Values are ``x`` with chances ``shares``, and weights are like ``w``. The best stake's expected
    log wealth grows by the same amount with each draw.
    """
    aim = shares @ x - slack
    if aim <= 0 or len(w) == 0:
        return 0.0
    growth = max((np.log1p(np.outer(s * w, x / aim - 1)) @ shares).mean() for s in _STAKES)
    # Past the smallest stake's reach, the quadratic expansion gives the order of magnitude.
    growth = growth if growth > 0 else slack**2 / (2 * shares @ (x - aim) ** 2)
    return float(np.log(len(_STAKES) / alpha) / growth)


LOWER_BOUNDS = {"betting": betting_lower, "hoeffding": hoeffding_lower}
