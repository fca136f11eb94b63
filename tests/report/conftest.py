import pytest

import mmfair as mf


@pytest.fixture(scope="session")
def repair():
    """Targets 0.1, 0.9, 0.5 and 0.55. Only "a ~ b" binds: its two people end at 0.4 and 0.6."""
    groups = {"a": [1, 0, 0, 0], "b": [0, 1, 0, 0], "c": [0, 0, 1, 1]}
    sets = mf.Comparisons.from_groups(groups, pairs=[("c", "c"), ("a", "a"), ("a", "b")])
    distances = mf.Distances([0.3, 0.3, 0.25], [0.2, 0.2, 0.15], [0.4, 0.4, 0.35])
    problem = mf.Problem([0.1, 0.9, 0.5, 0.55], [mf.Multifair(sets, distances, tau=0.05)])
    return mf.solve(problem, "cutting-plane", tol=1e-6)
