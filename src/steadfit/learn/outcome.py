"""What a model is fitted to predict, and how a prediction of it is scored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from steadfit.errors import InputError
from steadfit.table.cells import Array

FLOOR = 1e-7


def link(raw: np.ndarray, classes: int) -> np.ndarray:
    """Turn raw scores (..., outputs) into probabilities (..., classes); numbers stay the same."""
    if classes == 2:
        return np.asarray(expit(np.concatenate([-raw, raw], axis=-1)))
    return softmax(raw, axis=-1) if classes else raw


def unlink(prediction: np.ndarray, classes: int) -> np.ndarray:
    """Turn probabilities back into raw scores: log-odds, or centred log-probabilities."""
    if not classes:
        return prediction
    logs = np.log(np.maximum(prediction, 1e-12))
    return logs[..., 1:] - logs[..., :1] if classes == 2 else logs - logs.mean(-1, keepdims=True)


@dataclass(frozen=True)
class Outcome:
    """Each row's outcome, weight and patient.

    Attributes
    ----------
    y : ndarray of shape (rows,)
        Class numbers 0, 1, ... or, when ``classes`` is 0, the numbers to predict.
    classes : int
    weight : ndarray of shape (rows,)
    groups : ndarray of shape (rows,), optional
        Rows with the same number stay in the same fold.
    """

    y: np.ndarray
    classes: int
    weight: np.ndarray
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, y: Array, classes: int = 0) -> Outcome:
        """Wrap outcomes that all count the same."""
        return cls(np.asarray(y, dtype=int if classes else float), classes, np.ones(len(y)))

    def __len__(self) -> int:
        return len(self.y)

    @property
    def outputs(self) -> int:
        """The number of raw scores that a model gives for a row."""
        return self.classes if self.classes > 2 else 1

    @property
    def targets(self) -> np.ndarray:
        """The outcome in the shape of a prediction: one-hot classes, or one column."""
        return np.eye(self.classes)[self.y] if self.classes else self.y[:, None]

    @property
    def prior(self) -> np.ndarray:
        """The prediction for a row of which nothing is known."""
        if self.classes:
            return np.bincount(self.y, self.weight, self.classes) / self.weight.sum()
        return np.array([np.average(self.y, weights=self.weight)])

    def take(self, rows: np.ndarray | slice) -> Outcome:
        """Return the given rows."""
        groups = None if self.groups is None else self.groups[rows]
        return Outcome(self.y[rows], self.classes, self.weight[rows], groups)

    def link(self, raw: np.ndarray) -> np.ndarray:
        """Turn raw scores into predictions."""
        return link(raw, self.classes)

    def losses(self, prediction: np.ndarray) -> np.ndarray:
        """Return each row's log-loss or squared error."""
        if self.classes:
            return -np.log(np.maximum(prediction[np.arange(len(self)), self.y], FLOOR))
        return np.asarray((prediction[:, 0] - self.y) ** 2)

    def loss(self, prediction: np.ndarray) -> float:
        """Return the weighted mean of :meth:`losses`."""
        return float(np.average(self.losses(prediction), weights=self.weight))

    @property
    def naive_loss(self) -> float:
        """The loss of quoting :attr:`prior` for every row, or 1 if that is none."""
        return self.loss(np.broadcast_to(self.prior, (len(self), len(self.prior)))) or 1.0


def read_weights(sample_weight: Array, rows: int) -> np.ndarray:
    """Return checked weights that average 1."""
    if sample_weight is None:
        return np.ones(rows)
    weight = np.asarray(sample_weight, dtype=float)
    if weight.shape not in ((), (rows,)):
        raise InputError(f"sample_weight must have shape ({rows},), but has {weight.shape}.")
    weight = np.broadcast_to(weight, rows)
    if (bad := ~np.isfinite(weight) | (weight < 0)).any():
        raise InputError(
            f"Weights must be finite and not negative, but row {bad.argmax() + 1} has "
            f"{weight[bad.argmax()]:g}."
        )
    if not weight.any():
        raise InputError("Every sample weight is zero. At least one must be above zero.")
    return np.asarray(weight / weight.mean())


def read_groups(groups: Array, rows: int, argument: str = "groups") -> np.ndarray | None:
    """Number the groups from 0. A row with no group is a group of its own."""
    if groups is None:
        return None
    if np.shape(groups) not in ((rows,), (rows, 1)):
        raise InputError(f"{argument} must have shape ({rows},), but has {np.shape(groups)}.")
    codes = pd.factorize(np.asarray(groups).ravel())[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return np.asarray(codes)
