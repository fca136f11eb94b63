"""How large a planted markdown each kind of set misses, on the credit clients.

python benchmarks/blind_spots.py DATA
"""

import numpy as np
import pandas as pd
from common import SIMILAR_ON, data_folder

import mmfair as mf

GROUPS = ["SEX", "EDUCATION"]
RULES = {
    "group products": mf.Subgroups(GROUPS),
    "group products, matched on PAY_0": mf.Subgroups(GROUPS, matched_on=["PAY_0"]),
    "counterparts": mf.Counterparts(GROUPS, SIMILAR_ON),
}

if __name__ == "__main__":
    people = pd.read_csv(data_folder(__doc__) / "credit_marked_down.csv.gz", index_col="ID")
    X = people[SIMILAR_ON]
    for name, rule in RULES.items():
        sets = rule.bind(people)
        distances = mf.Distances.from_metric(sets, np.diag(1 / X.var()), X)
        blind, marked = (
            mf.audit(people[scores], [mf.Multifair(sets, distances, tau=0.01)])
            for scores in ("blind", "marked")
        )
        least = blind.blind_spots(["SEX=female"])["fails_from"].item()
        print(
            f"{name}: {blind.verdict} with no markdown, {marked.verdict} with one of 0.1, "
            f"and fail from {least:.3f}"
        )
