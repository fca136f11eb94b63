"""Whether a repair by curves should hold a markdown's bands, or only its mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmfair.core.errors import Infeasible, SolveError
from mmfair.model import Curves, MarkdownLimit, Problem
from mmfair.solving import Solution


def with_bands_if_they_help(problem: Problem, solve: Callable[[Problem], Solution]) -> Solution:
    """Hold the bands only if they move people by less than the error that they mend.

    Bands go by the expected score, and curves by the actual one. Where many scores are piled at a
    bound the two differ, and curves could then meet the bands only by squeezing everyone together.
    """
    has_limit = any(isinstance(own, MarkdownLimit) for own in problem.constraints)
    if not (has_limit and isinstance(problem.hypothesis, Curves)):
        return solve(problem)
    mean_only = problem.with_constraints(
        replace(own, bands=1) if isinstance(own, MarkdownLimit) else own
        for own in problem.constraints
    )
    if len(mean_only.limits) == len(problem.limits):
        return solve(problem)
    plain = solve(mean_only)
    try:
        banded = solve(problem)
    except (Infeasible, SolveError):
        return plain
    difference = np.sqrt(np.mean((banded.scores - plain.scores) ** 2))
    # The two also differ by the solver's tolerance, which a share of the moves allows for.
    slack = np.sqrt(np.mean((plain.scores - problem.targets) ** 2)) / 4
    return banded if difference <= problem.evaluate(plain.scores).violation + slack else plain
