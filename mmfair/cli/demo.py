"""``mmfair demo``: triplets, metric, audit and repair, on patients that scikit-learn ships."""

from pathlib import Path

import click
import numpy as np
import pandas as pd

import mmfair as mf
from mmfair.cli.printing import BadInput, explain, say
from mmfair.cli.results import show_audit, show_metric, show_repair
from mmfair.cli.sets import make_sets
from mmfair.cli.writing import write_sheet
from mmfair.metric import simulate_triplets

_FEATURES = ["age", "sex", "bmi", "pressure", "triglycerides", "glucose"]
_PANEL_WEIGHS = {"bmi": 1.0, "triglycerides": 1.0, "pressure": 0.6}
_RULE = mf.Subgroups(["sex", "age"])
_ANSWERS, _RATINGS, _LIPSCHITZ, _TAU = 3_000, 3_000, 0.16, 0.02
_FILES = ("people.csv", "simulated_triplets.csv", "simulated_ratings.csv")


@click.command()
@click.option(
    "--write",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also put example files for the other commands in this folder.",
)
def demo(folder: Path | None) -> None:
    """See it all work, on 442 real patients and a simulated panel."""
    paths = [folder / name for name in _FILES] if folder else []
    for path in filter(Path.exists, paths):
        raise BadInput(f"{path} exists already. Give --write a new folder.")

    people = _patients()
    say("1. The scores")
    explain(
        f"These are {len(people)} real patients, from scikit-learn's diabetes data. A model scores "
        "each one's risk, from 0 to 1, that the disease is worse than most a year later. Do "
        "similar patients get similar scores, whatever their sex and age?"
    )

    say("", "2. Who is similar?")
    X = people[_FEATURES]
    truth = np.diag([(_PANEL_WEIGHS.get(name, 0) / X[name].std()) ** 2 for name in _FEATURES])
    triplets = simulate_triplets(truth, X, _ANSWERS, random_state=0)
    explain(
        f'A simulated panel, not real people, answers {_ANSWERS:,} questions: "is B or C more like '
        f'A?" It makes mistakes, and looks only at {", ".join(_PANEL_WEIGHS)}. mmfair sees just '
        "the answers."
    )
    metric = mf.TripletMetric().fit(X, triplets)
    show_metric(metric, X, triplets)

    say("", "3. Are the scores fair?")
    sets, _ = make_sets(_RULE, people)
    explain(
        f"Two patients' scores may differ by {_LIPSCHITZ:g} times their distance in the metric, "
        f"on average over each set, with a slack, tau, of {_TAU:g}."
    )
    fair = mf.Multifair(sets, mf.Distances.from_metric(sets, metric, X, _LIPSCHITZ), _TAU)
    show_audit(mf.audit(people["score"], [fair], bounds=(0, 1)), fair)

    say("", "4. The least change that makes them fair")
    show_repair(mf.solve(mf.Problem(people["score"], [fair])), fair)

    if folder is None:
        say("", 'To try the other commands on these patients, run "mmfair demo --write example".')
        return
    answers = pd.DataFrame(triplets + 1, columns=["anchor", "closer", "farther"])
    folder.mkdir(parents=True, exist_ok=True)
    for path, table in zip(paths, (people, answers, _ratings(sets, X, truth)), strict=True):
        write_sheet(path, table)
    say("", f"Wrote {', '.join(_FILES)} to {folder}.")


def _patients() -> pd.DataFrame:
    """Ids count from 1. The source codes sex as 1 and 2, and does not say which is which."""
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    risk = cross_val_predict(model, X, progression > progression.median(), method="predict_proba")
    people = X.rename(columns={"bp": "pressure", "s5": "triglycerides", "s6": "glucose"})[_FEATURES]
    people = people.astype({"age": int, "sex": int, "glucose": int})
    people.insert(0, "id", people.index + 1)
    return people.assign(score=risk[:, 1].round(4))


def _ratings(sets: mf.Comparisons, X: pd.DataFrame, truth: np.ndarray) -> pd.DataFrame:
    """The same simulated panel's ratings of a planned sheet, each about a fifth off."""
    rng = np.random.default_rng(0)
    sheet = mf.plan_ratings(sets, _RATINGS, rng)
    points = X.to_numpy() @ np.sqrt(truth)
    apart = np.linalg.norm(points[sheet["left"]] - points[sheet["right"]], axis=1)
    rated = _LIPSCHITZ * apart * rng.gamma(25, 1 / 25, len(sheet))
    sheet[["left", "right"]] += 1
    return sheet.assign(distance=rated.clip(0, 1).round(2))
