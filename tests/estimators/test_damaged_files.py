"""Any edit to a saved file gives a model that works, or an error that names the file."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mmfair as mf

FIXTURES = Path(__file__).parents[1] / "fixtures"
NAMES = sorted(path.name for path in FIXTURES.glob("v*.json") if "answers" not in path.name)
PEOPLE = pd.DataFrame(json.loads((FIXTURES / "v2-answers.json").read_text())["people"])
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2.5,
    10**6,
    10**30,
    1e140,
    1e308,
    np.nan,
    np.inf,
    "",
    "x",
    [],
    {},
    [[]],
    [0],
    ["x"],
]
DELETE, REPEAT = object(), object()


def places(node, path=()):
    """Every field, and the first and last entries of every list."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else {0, len(node) - 1} if node else ():
            yield (*path, key)
            yield from places(node[key], (*path, key))


def edited(content, path, value):
    *parents, key = path
    node = content = json.loads(json.dumps(content))
    for step in parents:
        node = node[step]
    if value is DELETE:
        del node[key]
    elif value is REPEAT and isinstance(node, list):
        node.append(node[key])
    else:
        node[key] = [node[key]] if value is REPEAT else value
    return json.dumps(content)


def figures(model):
    if isinstance(model, mf.Problem):
        return np.r_[model.evaluate(model.targets).excess, model.limits]
    if isinstance(model, mf.TripletMetric):
        sets, X = (
            mf.Subgroups(["sex"]).bind(PEOPLE),
            PEOPLE[list(getattr(model, "feature_names_in_", ["age", "debt"]))],
        )
        return np.r_[model.transform(X).ravel(), mf.Distances.from_metric(sets, model, X).upper]
    if isinstance(model, mf.MultifairRepair):
        return np.r_[model.predict(PEOPLE), model.audit(PEOPLE).to_frame()["limit"]]
    return getattr(model, "predict_proba", model.predict)(PEOPLE)


def check(file):
    try:
        model = mf.load(file)
    except ValueError as error:
        assert str(error).startswith(str(file))  # noqa: PT017
        return
    # An edit can make it a model of other columns or groups, or of scores in another range.
    other_people = (
        "no column|None of|not in index|nobody with|not among|outside the bounds|is not a|not saved"
    )
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            assert np.isfinite(figures(model)).all()
    except (ValueError, KeyError) as error:
        assert any(words in str(error) for words in other_people.split("|")), error  # noqa: PT017


@pytest.mark.parametrize("name", NAMES)
def test_any_edit_gives_a_working_model_or_a_clear_error(name, tmp_path):
    content = json.loads((FIXTURES / name).read_text())

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(list(places(content))), st.sampled_from([DELETE, REPEAT, *VALUES]))
    def try_edits(path, value):
        (tmp_path / name).write_text(edited(content, path, value))
        check(tmp_path / name)

    try_edits()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (
            ("state", "settings", "tau"),
            "wide",
            r"Expected `float`, got `str` - at `\$.settings.tau`",
        ),
        (("state", "price_rule", "knots", 0), np.nan, "NaN, which is not a finite number"),
        (("state", "grouping", "edges", 0), [2, 1], 'ranges of "sex" are out of order'),
    ],
)
def test_the_error_says_what_is_wrong(path, value, message, tmp_path):
    content = json.loads((FIXTURES / "v1-repair.json").read_text())
    (tmp_path / "bad.json").write_text(edited(content, path, value))
    with pytest.raises(ValueError, match=f"bad.json is damaged: .*{message}"):
        mf.load(tmp_path / "bad.json")
