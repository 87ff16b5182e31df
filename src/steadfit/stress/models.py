"""The caller's models: their names, and what each says of itself without being called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.errors import InputError


@dataclass
class OutOfFold:
    """One model for each fold. A row is scored by the member that has its ``fold`` number."""

    members: Sequence[Any]
    fold: np.ndarray


def members_of(model: Any) -> list[Any]:
    """Return the models of an :class:`OutOfFold`, or any other model alone."""
    return list(model.members) if isinstance(model, OutOfFold) else [model]


def named(models: Any) -> dict[str, Any]:
    """Return models by name, given a dict, a list or a single one."""
    if isinstance(models, Mapping):
        found = {str(name): model for name, model in models.items()}
    else:
        found = {}
        for model in models if isinstance(models, list | tuple) else [models]:
            last = getattr(model, "steps", [("", model)])[-1][1]
            name = getattr(last, "__name__", type(last).__name__).replace("<lambda>", "model")
            found[unused(name, found)] = model
    if not found:
        raise InputError("There is no model to test. Give one, or a dict of them by name.")
    return found


def unused(name: str, taken: Any) -> str:
    """Return the name, with a number after it if it is taken."""
    options = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 3)))
    return next(option for option in options if option not in taken)


def declared_inputs(model: Any) -> list[str] | None:
    """Return the names of the columns that a model was fitted on, if it keeps them."""
    if hasattr(model, "schema_"):
        return [*model.schema_.names, *getattr(model, "companions_", ())]
    for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
        names = getattr(model, attribute, None)
        names = names() if callable(names) else names
        if names is not None and len(names):
            # Boosters make up names for the columns of an array.
            made_up = all(str(n) in (f"Column_{j}", f"f{j}", str(j)) for j, n in enumerate(names))
            return None if made_up else [str(name) for name in names]
    return None


def ranks_only(model: Any) -> bool:
    """Whether the model gives scores that order the rows but are not probabilities."""
    return hasattr(model, "decision_function") and not hasattr(model, "predict_proba")


def library_of(model: Any) -> str:
    """Return the top-level package that the model's class comes from."""
    return type(model).__module__.partition(".")[0]


def classes_of(model: Any) -> np.ndarray | None:
    """Return a fitted classifier's classes; None for any other model."""
    classes = getattr(model, "classes_", None)
    return np.asarray(classes) if classes is not None and len(classes) else None
