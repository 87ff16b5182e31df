"""Any kind of model, adapted to one callable that gives predictions in the outcome's order."""

from __future__ import annotations

import copy
import inspect
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from steadfit.errors import InputError
from steadfit.stress import answers
from steadfit.stress.models import (
    OutOfFold,
    classes_of,
    declared_inputs,
    library_of,
    members_of,
    ranks_only,
)
from steadfit.stress.target import Target
from steadfit.table.frames import as_frame, has_names
from steadfit.table.names import find_column, listing

COVERAGE = 0.9
"""The level at which prediction sets and intervals are checked."""

# Nothing says that a caller's own function may run on two threads at once.
_ONE_AT_A_TIME = threading.RLock()
_LIBRARIES = ("steadfit", "sklearn", "xgboost", "lightgbm", "catboost")


@dataclass
class Scorer:
    """A model as the stress test calls it.

    Attributes
    ----------
    members : list
        The model, or one for each fold.
    places : list of ndarray
        For each member, the outcome's code for each of its classes.
    fold : ndarray of shape (rows,), optional
    reads : list, optional
        The table's columns that the model says it reads, in its own order.
    covers : bool
        Whether this scorer gives prediction sets or intervals, and not predictions.
    stacks : bool
        Whether a row's prediction is known not to depend on the other rows in the call.
    """

    name: str
    target: Target
    members: list[Any]
    places: list[np.ndarray]
    fold: np.ndarray | None = None
    reads: list[Any] | None = None
    covers: bool = False
    stacks: bool = False
    takes_sd: bool = field(init=False)

    def __post_init__(self) -> None:
        method = getattr(self.model, "predict_proba", None) or getattr(self.model, "predict", None)
        self.takes_sd = inspect.ismethod(method) and "error_sd" in _parameters(method)

    @classmethod
    def of(cls, name: str, model: Any, target: Target, X: Any) -> Scorer:
        """Adapt an estimator, a native booster, a callable or an :class:`OutOfFold`."""
        members = members_of(model)
        first = members[0]
        if inspect.isclass(first) or not (
            callable(first) or hasattr(first, "predict") or hasattr(first, "predict_proba")
        ):
            raise InputError(
                f"The model {name!r} must be a fitted estimator or a function from a table to "
                f"predictions, but it is a {type(first).__name__}."
            )
        places = [target.places(classes_of(member), name) for member in members]
        fold = model.fold if isinstance(model, OutOfFold) else None
        return cls(name, target, members, places, fold, _reads(first, X, name))

    @property
    def model(self) -> Any:
        return self.members[0]

    @property
    def ours(self) -> bool:
        """Whether the model finds its columns through a ``Schema``."""
        return hasattr(self.model, "schema_")

    @property
    def reads_noise(self) -> bool:
        """Whether the model can be told the SD of a reading's error."""
        return self.takes_sd and (not self.ours or hasattr(self.model, "error_sd"))

    @property
    def ranks_only(self) -> bool:
        return ranks_only(self.model)

    @property
    def can_cover(self) -> bool:
        """Whether the model has steadfit's prediction sets or intervals."""
        method = "predict_set" if self.target.classes else "predict_interval"
        return self.ours and hasattr(self.model, method)

    def describe(self) -> dict[str, str]:
        """Return the model's own description, or else the kind of model that it is."""
        if library_of(self.model) == "steadfit" and hasattr(self.model, "describe"):
            return dict(self.model.describe())
        steps = [step for _, step in getattr(self.model, "steps", [])] or [self.model]
        kinds = ", then ".join(type(step).__name__ for step in steps if not isinstance(step, str))
        return {"Model": "A Python function." if inspect.isroutine(self.model) else f"{kinds}."}

    def __call__(
        self, table: Any, rows: np.ndarray, error_sd: Mapping[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """Return (rows, classes) or (rows, 1); ``rows`` are the table's places in the test set."""
        error_sd = error_sd if self.takes_sd else None
        if self.fold is None:
            return self._score(0, table, len(rows), error_sd or {})
        parts, places = [], []
        for number in range(len(self.members)):
            if len(own := np.flatnonzero(self.fold[rows] == number)):
                sds = {name: sd[own] for name, sd in (error_sd or {}).items()}
                parts.append(self._score(number, take_rows(table, own), len(own), sds))
                places.append(own)
        return np.concatenate(parts)[np.argsort(np.concatenate(places))]

    def _score(self, member: int, table: Any, count: int, sds: Mapping[str, Any]) -> np.ndarray:
        model, places = self.members[member], self.places[member]
        if self.reads is not None and not self.ours and self.reads != list(table.columns):
            table = table[self.reads]
        if isinstance(table, pd.DataFrame) and library_of(model) in ("xgboost", "lightgbm"):
            # They refuse text, which is how a file holds the categories that they were fitted on.
            table = table.astype(dict.fromkeys(table.select_dtypes(["str", object]), "category"))
        elif isinstance(table, pd.DataFrame | np.ndarray) and not self.ours:
            table = copy.copy(table)  # some models fill gaps in place
        if self.ours and sds:
            sds = _understood(sds, model, table)
        more = {"error_sd": sds} if sds else {}
        if self.covers and not self.target.classes:
            return np.asarray(model.predict_interval(table, level=COVERAGE, **more), dtype=float)
        if self.covers:
            sets = np.asarray(model.predict_set(table, level=COVERAGE, **more), dtype=float)
            return answers.in_order(sets, places, self.target)
        with nullcontext() if library_of(model) in _LIBRARIES else _ONE_AT_A_TIME:
            answer = answers.ask(model, table, self.target.classes, **more)
            known = places if classes_of(model) is not None else None
            return answers.read(answer, count, self.target, known, self.name)


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    """Return rows of a table by position, in its own container."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else _safe_indexing(X, rows)


def column_names(X: Any) -> list[Any]:
    """Return a table's column labels, without converting its rows."""
    return list(as_frame(take_rows(X, slice(1))).columns)


def _reads(model: Any, X: Any, name: str) -> list[Any] | None:
    """Return the table's columns that the model reads, or None if it is to get them all."""
    wanted = declared_inputs(model)
    if wanted is None or not has_names(X):
        return None
    columns = column_names(X)
    found = [find_column(each, columns) for each in wanted]
    if hasattr(model, "schema_"):
        return [column for column in found if column is not None] or None
    if absent := [each for each, column in zip(wanted, found, strict=True) if column is None]:
        if library_of(model) == "sklearn":  # a pipeline need not use every column that it was given
            return None
        raise InputError(f"The model {name!r} reads {listing(absent)}, which the table lacks.")
    return found


def _understood(sds: Mapping[str, np.ndarray], model: Any, table: Any) -> dict[str, np.ndarray]:
    """Keep the SDs that one of our models can use; for some, that is infinite ones only."""
    names, levels = model.schema_.names, model.schema_.levels
    # error_sd replaces what the model knows of a reading's quality, but noise adds to it.
    known = model._cells(table).sd if model.quality_.given or model.quality_.graded else None
    found = {}
    for name, sd in sds.items():
        if (own := find_column(name, names)) is not None:
            sd = sd if known is None else np.hypot(sd, known[:, names.index(own)])
            graded = hasattr(model, "error_sd") and not levels[names.index(own)]
            found[own] = sd if graded else np.where(np.isinf(sd), sd, 0.0)
    return {name: sd for name, sd in found.items() if sd.any()}


def _parameters(method: Any) -> Mapping[str, Any]:
    try:
        return inspect.signature(method).parameters
    except (TypeError, ValueError):  # compiled code has no signature
        return {}
