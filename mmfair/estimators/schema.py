"""What a saved file may hold: each field's type and range, in the current format version.

Whether the fields fit one another, as the lengths of two lists must, is for each class to check.
"""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Number = Annotated[float, Meta(ge=-1e150, le=1e150)]  # so that products of two are finite
Size = Annotated[float, Meta(ge=0, le=1e150)]
Positive = Annotated[float, Meta(ge=1e-150, le=1e150)]
Chance = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Node = Annotated[int, Meta(ge=-1, le=2**53)]
Row = Annotated[list[Number], Meta(min_length=1)]
Matrix = Annotated[list[Row], Meta(min_length=1)]
Name = str | float
"""Of a column."""
End = Number | Literal["inf", "-inf"]
Enforce = Literal["lower", "estimate", "upper"]


class Part(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Huber(Part):
    delta: Positive


class Distances(Part):
    estimate: list[Size | None]
    lower: list[Size]
    upper: list[Size]
    names: list[str] | None
    confidence: Chance
    method: Literal["known", "betting", "hoeffding", "metric"]
    counts: list[Size] | None
    scarce: list[bool] | None


class MetricOptions(Part):
    rank: Size | Literal["auto", "convex"]
    init: str | Matrix
    refine: str | None
    penalty: Size | Literal["auto"]
    step_size: Size
    tol: Size
    max_iter: Size
    backend: str
    random_state: int | None
    lapse: Size | Literal["auto"] = "auto"


class Facts(Part):
    n_iter_: Count
    converged_: bool
    n_answers_: Count
    n_blank_: Count
    lapse_: Size = 0.0
    n_ties_: Count | None = None
    status_: str | None = None
    loss_: Number | None = None
    lower_bound_: Number | None = None


class Raters(Part):
    rater: list[str]
    answers: list[Size]
    precision: list[Number]
    flagged: list[bool]


class TripletMetric(Part):
    options: MetricOptions
    features: list[str] | None
    components: Matrix
    deviations: list[Size]
    categories: dict[str, list[str]]
    refits: Annotated[list[tuple[Matrix, list[Matrix], bool]], Meta(min_length=1)]
    raters: Raters | None
    facts: Facts


class LinearOptions(Part):
    bounds: tuple[Number, Number]
    features: list[Name] | None
    loss: str | Huber
    margin: Size
    max_coef: Size | list[Size] | None
    solver: str
    tau: Size
    tol: Size


class MultifairRegressor(Part):
    options: LinearOptions
    columns: list[Name]
    features: Annotated[list[Name], Meta(min_length=1)]
    coef: Row
    intercept: Number
    sets: list[str]
    prices: list[Number]


class MultifairClassifier(MultifairRegressor):
    classes: tuple[Name | bool, Name | bool]


class CodedMetric(Part):
    K: Matrix
    features: list[str]
    categories: list[tuple[str, list[str]]]


class Rule(Part):
    columns: list[Name]
    depth: Count
    matched_on: list[Name]
    max_levels: Count
    bins: Count
    similar_on: list[Name] | None = None
    metric: Matrix | CodedMetric | None = None
    k: Count = 3


class Settings(Part):
    tau: Size
    score_column: Name
    bounds: tuple[Number, Number]
    max_down: Size | None = None
    max_up: Size | None = None


class RepairOptions(Part):
    margin: Size
    solver: str
    tol: Size
    enforce: Enforce = "lower"
    keep_means: bool = False
    keep_unplaced: bool = False
    time_limit: Size | None = None
    loss: str | Huber = "squared"


class Grouping(Part):
    columns: list[Name]
    matched_on: list[Name]
    edges: list[list[float | str]]
    groups: Annotated[list[Annotated[list[str], Meta(min_length=1)]], Meta(min_length=1)]


class Coding(Part):
    column: Name
    levels: list[str]
    centre: float | None
    scale: Annotated[float, Meta(gt=0)]


class PriceRule(Part):
    strata: Annotated[list[str], Meta(min_length=1)]
    groups: list[Count]
    pull: list[list[Size]]
    starts: list[Count]
    knots: Row
    balance: list[list[Number]]


class AverageRule(Part):
    feature: Annotated[list[Node], Meta(min_length=1)]
    threshold: Row
    children: list[tuple[Node, Node]]
    starts: list[Count]
    scores: Row
    moves: Row


class Metric(Part):
    metric: Matrix | TripletMetric
    columns: list[Name] | None
    lipschitz: tuple[Size, Size, Size]
    confidence: Chance


class MultifairRepair(Part):
    rule: Rule
    settings: Settings
    options: RepairOptions
    grouping: Grouping
    codings: list[Coding]
    distances: Distances
    rows: list[str]
    prices: list[Number]
    wraps_a_model: bool
    metric: Metric | None
    price_rule: PriceRule | None = None
    average_rule: AverageRule | None = None
    apart: list[Size] | None = None
    leeway: list[Size] | None = None


class Sets(Part):
    """Group products, with ``members``, or else listed pairs."""

    groups: list[str] | dict[str, list[bool]]
    first: list[Count] | None = None
    second: list[Count] | None = None
    members: list[list[bool]] | None = None
    profile: list[Count] | None = None
    stratum: list[Count] | None = None
    n: Count = 0
    listed: list[tuple[list[tuple[Count, Count]], list[Size]]] | None = None
    sides: list[tuple[str, str, bool, bool]] | None = None


class Multifair(Part):
    names: list[str]
    parts: Annotated[list[Sets], Meta(min_length=1)]
    distances: Distances
    tau: Size
    enforce: Enforce


class MetricFair(Part):
    pairs: list[tuple[Count, Count]]
    pair_distances: list[Size]


class StrongMultifair(MetricFair):
    epsilon: Size


class MoveLimit(Part):
    down: End | list[End] | None
    up: End | list[End] | None


class KeepMeans(Part):
    groups: dict[str, list[bool]]


class LinearConstraint(Part):
    entries: tuple[list[Number], list[Count], list[Count]]
    shape: tuple[Count, Count]
    lower: list[End]
    upper: list[End]
    names: list[str]


class Linear(Part):
    X: Matrix
    max_coef: Size | list[Size] | None


class Problem(Part):
    targets: Row
    constraints: list[tuple[str, dict[str, object]]]
    loss: str | Huber
    bounds: tuple[Number, Number]
    hypothesis: Linear | None
    weights: list[Size] | None


_MODELS = MultifairRepair, MultifairRegressor, MultifairClassifier, TripletMetric, Problem
_TERMS = Multifair, MetricFair, StrongMultifair, MoveLimit, KeepMeans, LinearConstraint


def validate(kind: str, state: object, among: tuple[type[Part], ...] = _MODELS) -> None:
    """Raise a `ValueError` that says which field is wrong."""
    schema = next((part for part in among if part.__name__ == kind), None)
    if schema is None:
        raise ValueError(f"{kind!r} is no kind that is saved")
    try:
        checked = msgspec.convert(state, schema)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
    if isinstance(checked, Problem):
        for term in checked.constraints:
            validate(*term, _TERMS)
