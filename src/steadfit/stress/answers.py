"""Asking a model for predictions in its library's way, and checking what comes back."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from steadfit.errors import InputError
from steadfit.stress.models import library_of, ranks_only
from steadfit.stress.target import Target
from steadfit.table.frames import has_names
from steadfit.table.names import listing


class UnscoredError(InputError):
    """A model answered, but not with one usable prediction for each row."""


def ask(model: Any, table: Any, classes: int, **options: Any) -> Any:
    """Return the model's probabilities, or its numbers if ``classes`` is 0, in any form."""
    if classes and hasattr(model, "predict_proba"):
        return model.predict_proba(table, **options)
    if classes and ranks_only(model):
        scores = np.asarray(model.decision_function(table), dtype=float)
        # asinh keeps the order, and keeps large scores from all becoming 1.
        return expit(np.arcsinh(scores)) if scores.ndim == 1 else softmax(scores, axis=1)
    if classes and hasattr(model, "predict") and library_of(model) == "catboost":
        return model.predict(table, prediction_type="Probability")
    if library_of(model) == "xgboost" and hasattr(model, "inplace_predict"):
        if classes > 2:  # multi:softmax would give labels
            return softmax(model.inplace_predict(table, predict_type="margin"), axis=1)
        return model.inplace_predict(table)
    return model.predict(table, **options) if hasattr(model, "predict") else model(table)


def read(
    answer: Any, rows: int, target: Target, places: np.ndarray | None, name: str
) -> np.ndarray:
    """Return (rows, classes) probabilities in the outcome's order, or (rows, 1) numbers.

    ``places`` has the outcome's code for each of the model's classes, if the model names them.
    Headings that are classes take precedence.
    """
    values = _numbers(answer, rows)
    if not target.classes:
        if values.shape[1] != 1:
            raise UnscoredError(f"It gave {values.shape[1]} numbers a row for a regression.")
        return values
    if values.min() < -1e-6 or values.max() > 1 + 1e-6:
        raise UnscoredError(
            f"Its predictions run from {values.min():.3g} to {values.max():.3g}, but a "
            "classifier must give probabilities. For a regression, give the task."
        )
    if isinstance(answer, pd.DataFrame) and has_names(answer):
        headings = [re.sub(r"^(probability_|\.pred_)", "", str(heading)) for heading in answer]
        if target.has(headings):
            places = target.places(headings, name)
    values = np.clip(values, 0, 1)
    if values.shape[1] == 1 and target.classes == 2:
        code = 1 if places is None else places[-1]
        values, places = np.hstack([1 - values, values]), np.array([1 - code, code])
    if np.abs(values.sum(axis=1) - 1).max() > 0.01 + 0.005 * values.shape[1]:
        raise UnscoredError("Its class probabilities do not add up to 1.")
    return in_order(values, target.order if places is None else places, target)


def in_order(values: np.ndarray, places: np.ndarray, target: Target) -> np.ndarray:
    """Move each column to its place among the outcome's classes; any other class gets 0."""
    if len(places) != values.shape[1]:
        raise UnscoredError(
            f"It gave {values.shape[1]} probabilities a row, for the {len(places)} classes "
            f"{listing(target.labels.classes)}."
        )
    ordered = np.zeros((len(values), target.classes))
    ordered[:, places] = values
    return ordered


def _numbers(answer: Any, rows: int) -> np.ndarray:
    try:
        values = np.array(answer, dtype=float)
    except (TypeError, ValueError):
        raise UnscoredError("Its predictions are not all numbers.") from None
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != rows:
        raise UnscoredError(f"It gave predictions of shape {values.shape} for {rows:,} rows.")
    if bad := np.count_nonzero(~np.isfinite(values).all(axis=1)):
        raise UnscoredError(f"It gave no prediction for {bad:,} of {rows:,} rows.")
    return values
