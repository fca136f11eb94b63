"""Against inFairness's graph-Laplacian post-processing, at the same worst excess.

The two optimise different things. The Laplacian penalises squared gaps between near neighbours,
and sets no limit. It is given the same metric, the best of three bandwidths, and the least
penalty that brings every set within its limit. Its time is for one run, without that tuning.

python benchmarks/laplacian.py DATA        (needs the "experiments" extra)
"""

import numpy as np
import pandas as pd
from common import data_folder, in_fresh_process, peak_megabytes, timed
from scipy.optimize import brentq

import mmfair as mf

BANDWIDTHS = (0.1, 1.0, 10.0)


def credit_case(data, n):
    people = pd.read_csv(data / "credit_scores.csv.gz").sample(n, random_state=0)
    X = people[["PAY_0", "PAY_2", "PAY_3"]].assign(limit=np.log(people["LIMIT_BAL"]))
    X = ((X - X.mean()) / X.std()).to_numpy()
    sets = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0"]).bind(people)
    return X, people["score"].to_numpy(), sets


def problem_of(X, scores, sets):
    distances = mf.Distances.from_metric(sets, np.eye(4), X, lipschitz=0.05)
    return mf.Problem(scores, [mf.Multifair(sets, distances, tau=0.01)])


def smoother(X, scores):
    import torch
    from inFairness.distances import SquaredEuclideanDistance
    from inFairness.postprocessing import GraphLaplacianIF

    torch.set_flush_denormal(True)  # far pairs' weights underflow, which would slow it unfairly
    distance = SquaredEuclideanDistance()
    distance.fit(num_dims=X.shape[1])
    tool = GraphLaplacianIF(distance, is_output_probas=False)
    tool.add_datapoints(*(torch.tensor(a, dtype=torch.float32) for a in (X, scores[:, None])))
    return lambda penalty, scale: (
        tool.postprocess("exact", penalty, scale, 1e10).y_solution[:, 0].numpy()
    )


def tune(data, n):
    X, scores, sets = credit_case(data, n)
    problem, smooth, tried = problem_of(X, scores, sets), smoother(X, scores), []
    for scale in BANDWIDTHS:

        def excess(log_penalty, scale=scale):
            return problem.evaluate(smooth(10**log_penalty, scale)).excess.max()

        if excess(1) < 0:
            penalty = 10 ** brentq(excess, -6, 1, xtol=2e-3)
            tried.append((problem.evaluate(smooth(penalty, scale)).loss, penalty, scale))
    return min(tried)[1:]


def measure(data, n, setting):
    """Memory is what the run adds to the process's peak, after its imports."""
    X, scores, sets = credit_case(data, n)
    if setting:
        smoother(X[:5], scores[:5])
    before = peak_megabytes()
    if setting:
        seconds, repaired = timed(lambda: smoother(X, scores)(*setting))
    else:
        seconds, repaired = timed(lambda: mf.solve(problem_of(X, scores, sets)).scores)
    megabytes, verdict = peak_megabytes() - before, problem_of(X, scores, sets).evaluate(repaired)
    name = "Laplacian" if setting else "mmfair"
    print(
        f"n={n:<7,} {name:9} {seconds:6.2f} s {megabytes:6.0f} MB  "
        f"loss {verdict.loss:.2e}  worst excess {verdict.excess.max():+.0e}",
        flush=True,
    )


if __name__ == "__main__":
    folder = data_folder(__doc__)
    for n in 1_000, 2_000, 4_000:
        in_fresh_process(measure, folder, n, None)
        in_fresh_process(measure, folder, n, in_fresh_process(tune, folder, n))
    in_fresh_process(measure, folder, 30_000, None)
