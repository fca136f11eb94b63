"""How large a planted markdown each kind of set misses, on the credit clients.

python benchmarks/blind_spots.py DATA
"""

from common import COUNTERPARTS, data_folder, marked_down

import mmfair as mf

GROUPS = ["SEX", "EDUCATION"]
RULES = {
    "group products": mf.Subgroups(GROUPS),
    "group products, matched on PAY_0": mf.Subgroups(GROUPS, matched_on=["PAY_0"]),
    "counterparts": COUNTERPARTS,
}

if __name__ == "__main__":
    data = data_folder(__doc__)
    for name, rule in RULES.items():
        people, fair = marked_down(data, rule)
        blind, marked = (mf.audit(people[scores], [fair]) for scores in ("blind", "marked"))
        least = blind.blind_spots(["SEX=female"])["fails_from"].item()
        print(
            f"{name}: {blind.verdict} with no markdown, {marked.verdict} with one of 0.1, "
            f"and fail from {least:.3f}"
        )
