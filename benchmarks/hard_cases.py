"""solver="auto" on tight limits, ties, tiny groups, many sets and the absolute loss.

python benchmarks/hard_cases.py DATA
"""

import warnings

import numpy as np
import pandas as pd
from common import around_current_gaps, data_folder, standard_problem, timed, with_limits
from sklearn.ensemble import HistGradientBoostingClassifier

import mmfair as mf


def cases(data):
    rng = np.random.default_rng(0)
    yield "standard, n=10,000 (the baseline)", standard_problem(10_000)

    credit = pd.read_csv(data / "credit_scores.csv.gz")
    sets = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0"]).bind(credit)
    tiny = {"one": credit.index == 5, "two": credit.index.isin([2, 3])}
    with_tiny = mf.Comparisons.from_groups(sets.groups | tiny, credit["PAY_0"])
    deciles = pd.qcut(credit["score"], 10, labels=False) / 9
    for limit in 0.02, 1e-3, 0:
        yield f"credit, limits {limit}", with_limits(credit["score"], sets, limit)
        yield "  as deciles, with tiny groups", with_limits(deciles, with_tiny, limit)
        yield "  rounded to 0.1, likewise", with_limits(credit["score"].round(1), with_tiny, limit)

    cdc = pd.read_csv(data / "cdc_diabetes.csv.gz")
    labels = cdc.pop("Diabetes_binary")
    risk = HistGradientBoostingClassifier(random_state=0).fit(cdc, labels).predict_proba(cdc)[:, 1]
    sets = mf.Subgroups(["Sex", "Age", "Income"]).bind(cdc)
    yield f"cdc_diabetes, {len(sets)} sets", around_current_gaps(risk, sets, rng)

    scores = rng.beta(2, 3, 5000)
    sets = mf.Comparisons.from_groups({str(g): rng.random(5000) < 0.1 for g in range(100)})
    yield "5,050 group products, n=5,000", around_current_gaps(scores, sets, rng)
    listed = {str(s): rng.choice(5000, (20, 2), replace=False) for s in range(5000)}
    sets = mf.Comparisons.from_pairs(listed, 5000)
    yield "5,000 sets of 20 pairs, n=5,000", around_current_gaps(scores, sets, rng)

    for seed in range(3):
        yield f"absolute loss, n=10,000, seed {seed}", standard_problem(10_000, seed, "absolute")
    sets = mf.Subgroups(["SEX", "EDUCATION"], matched_on=["PAY_0"]).bind(credit)
    yield "absolute loss, credit, limits 0.02", with_limits(credit["score"], sets, 0.02, "absolute")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mf.NotOptimalWarning)  # the status is printed
    mf.solve(standard_problem(100))  # so that the baseline does not time the imports
    baseline = None
    for name, problem in cases(data_folder(__doc__)):
        seconds, found = timed(lambda p=problem: mf.solve(p, time_limit=15))
        baseline = baseline or seconds
        print(
            f"{name:38} {seconds:6.2f} s {seconds / baseline:6.1f} x  {found.solver}, "
            f"{found.status}, gap {found.gap:.1e}",
            flush=True,
        )
