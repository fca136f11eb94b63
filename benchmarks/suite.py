"""The suites: profiles against the peers, "auto" against the best, and switching's successes.

python benchmarks/suite.py [profile] [auto] [switching] [hard]
"""

import re
import sys
from pathlib import Path

import mmfair as mf

DOCS = Path(__file__).parents[1] / "docs"
PEERS = [f"cvxpy-{name}" for name in ("clarabel", "ecos", "scs", "osqp", "highs", "piqp")]
SUITE = mf.datasets.instances()


def profile():
    manual = {}
    exec(
        re.search(r"```python\n(.*?)```", (DOCS / "laboratory.md").read_text("utf-8"), re.S)[1],
        manual,
    )
    solvers, mine = (
        ["auto", "cutting-plane", "primal-dual", "switching", *PEERS],
        {"the manual's": manual["subgradient"]},
    )
    runs = mf.benchmark(SUITE, solvers=solvers, custom=mine, tol=1e-2, time_limit=1)
    print(runs, runs.versions, sep="\n")
    mf.report.plot_profile(runs).figure.savefig(DOCS / "images" / "profile.png", dpi=130)
    against_the_best(runs)


def hard():
    conic = [f"cvxpy-{name}" for name in ("clarabel", "ecos", "scs", "piqp")]
    rivals = ["primal-dual", "cutting-plane", "clarabel", *conic, "highs-pdlp"]
    suite = mf.datasets.instances(suite="hard")
    runs = mf.benchmark(suite, solvers=["auto", *rivals], time_limit=5, progress=True)
    print(runs, runs.versions, sep="\n")
    mf.report.plot_profile(runs).figure.savefig(DOCS / "images" / "hard-profile.png", dpi=130)
    seconds = runs.seconds()
    times = seconds["auto"] / seconds.min(axis=1)
    print(f"auto is within 3 times the best on {(times <= 3).sum()} of {len(times)}")
    print(seconds.assign(times=times).round(2).to_string())
    linear = seconds[[suite[name].loss in ("absolute", "hinge") for name in seconds.index]]
    print(f"of the {len(linear)} linear programs:", (linear <= 5).sum().to_dict())


def auto():
    solvers = ["auto", "cutting-plane", "cvxpy-clarabel", "cvxpy-ecos"]
    against_the_best(mf.benchmark(SUITE, solvers=solvers, time_limit=3))


def against_the_best(runs):
    seconds = runs.seconds()
    best = seconds.drop(columns="auto").min(axis=1)
    table = seconds[["auto"]].assign(best=best)
    late = table[table["auto"] > 3 * best + 0.1]
    print(
        f"tol {runs.tol:g}: auto is over 3 times the best, plus 0.1 s, on {len(late)} of "
        f"{len(best)}"
    )
    print(late.to_string() * bool(len(late)))


def switching():
    solved = 0
    for tol, smooth in (1e-2, True), (5e-2, False):
        own = {name: p for name, p in SUITE.items() if (p.loss == "squared") == smooth}
        seconds = mf.benchmark(own, solvers=["switching"], tol=tol).seconds()["switching"]
        solved += (seconds <= 10).sum()
        print(seconds.nlargest(3).to_string())
    print(f"switching proves its gap within 10 s on {solved} of {len(SUITE)}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["profile", "auto", "switching", "hard"]:
        {"profile": profile, "auto": auto, "switching": switching, "hard": hard}[part]()
