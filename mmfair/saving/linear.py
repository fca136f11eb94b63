"""A linear model in a file: its coefficients, and neither its rule nor its similarity."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from mmfair.core.checks import as_bounds, as_vector
from mmfair.estimators.linear import LinearFit, MultifairClassifier, MultifairRegressor
from mmfair.saving import format
from mmfair.saving.parts import arguments, fields_of, read_loss, read_prices, write_loss

Linear = MultifairRegressor | MultifairClassifier


def write_linear(model: Linear) -> format.MultifairRegressor:
    check_is_fitted(model)
    loss, bounds = write_loss(model.loss), model.fitted_.bounds
    state: dict[str, Any] = {
        "options": fields_of(model, format.LinearOptions, loss=loss, bounds=bounds),
        "columns": model.fitted_.columns,
        "features": model.features_,
        "coef": model.coef_,
        "intercept": model.intercept_,
        "sets": model.prices_.index,
        "prices": model.prices_,
    }
    if isinstance(model, MultifairClassifier):
        return format.MultifairClassifier(**state, classes=tuple(model.classes_.tolist()))
    return format.MultifairRegressor(**state)


def read_linear(saved: format.MultifairRegressor) -> Linear:
    bounds = as_bounds(saved.options.bounds)
    options = arguments(saved.options, loss=read_loss(saved.options.loss), bounds=bounds)
    model: Linear
    if isinstance(saved, format.MultifairClassifier):
        model = MultifairClassifier(None, None, **options)
        model.classes_ = np.array(saved.classes)
    else:
        model = MultifairRegressor(None, None, **options)
    validate_data(model, pd.DataFrame(columns=saved.columns), skip_check_array=True)
    coef = as_vector(saved.coef, "coef", len(saved.features))
    prices = read_prices(saved.prices, saved.sets)
    model.adopt(LinearFit(saved.columns, saved.features, coef, saved.intercept, bounds, prices))
    return model
