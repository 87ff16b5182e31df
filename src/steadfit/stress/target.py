"""The outcome of a stress test, and where each model's classes belong in it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from steadfit.errors import InputError, warn
from steadfit.stress.models import classes_of
from steadfit.table import Labels, read_outcome
from steadfit.table.names import listing


@dataclass(frozen=True)
class Target:
    """An outcome's name and classes. For two classes, code 1 is always the event.

    Attributes
    ----------
    name : str
    labels : Labels
        The outcome with its classes in sorted order.
    order : ndarray
        The code of each sorted class.
    """

    name: str
    labels: Labels
    order: np.ndarray

    @classmethod
    def of(
        cls, y: Any, models: Sequence[Any], task: str | None = None, event: Any = None
    ) -> Target:
        """Read the outcome. The models say what the task is, and may know of further classes."""
        known = [found for model in models if (found := classes_of(model)) is not None]
        if task is None and known:
            task = "classification"
        elif task is None and any(map(_regresses, models)):
            task = "regression"
        labels = read_outcome(y, task)
        if len(labels.classes) and known and len(most := max(known, key=len)) > len(labels.classes):
            labels = read_outcome(y, classes=most)
        order, place = np.arange(len(labels.classes)), labels.event
        if event is not None:
            if len(order) != 2:
                raise InputError(f"An event applies to two classes, but the task is {labels.task}.")
            if (found := _among([event], labels)) is None:
                raise InputError(
                    f"The event {event!r} is not one of the classes, {listing(labels.classes)}."
                )
            place = int(found[0])
        name = getattr(y, "name", None)
        return cls(str(name) if name else "outcome", labels, order[::-1] if place == 0 else order)

    @property
    def classes(self) -> int:
        """The number of classes, or 0 for a regression."""
        return len(self.order)

    @property
    def names(self) -> list[Any]:
        """Each code's class."""
        return list(self.labels.classes[np.argsort(self.order)])

    @property
    def y(self) -> np.ndarray:
        """Each test row's code, or its number."""
        return self.order[self.labels.y] if self.classes else self.labels.y

    def code(self, y: Any) -> np.ndarray:
        """Read other rows of the same outcome."""
        if not self.classes:
            return read_outcome(y, "regression").y
        return np.asarray(self.order[read_outcome(y, classes=self.labels.classes).y])

    def has(self, classes: Any) -> bool:
        """Whether these are all classes of the outcome."""
        return _among(classes, self.labels) is not None

    def places(self, classes: Any, model: str) -> np.ndarray:
        """Return the code of each of a model's classes. Unnamed ones are in sorted order."""
        if classes is None:
            return self.order
        if not self.classes:
            raise InputError(f"The model {model!r} is a classifier, but the task is a regression.")
        if (found := _among(classes, self.labels)) is not None:
            return np.asarray(self.order[found])
        # Where the words put the event first, 1 could mean the event or the second class.
        if not np.array_equal(classes, np.arange(self.classes)) or self.labels.event == 0:
            raise InputError(
                f"The model {model!r} has the classes {listing(classes)}, but the outcome holds "
                f"{listing(self.labels.classes)}. Code the outcome as it was for training."
            )
        warn(
            f"The classes {listing(classes)} of the model {model!r} were taken to be "
            f"{listing(self.labels.classes)}, in that order, as LabelEncoder numbers them."
        )
        return self.order


def _regresses(model: Any) -> bool:
    return (
        hasattr(model, "__sklearn_tags__") and not isinstance(model, type) and is_regressor(model)
    )


def _among(classes: Any, labels: Labels) -> np.ndarray | None:
    with suppress(InputError):
        found = read_outcome(pd.Series(list(classes)), classes=labels.classes).y
        return found if len(set(found)) == len(found) else None
    return None
