"""A penalised additive model as a member of the default model."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steadfit.damage.summaries import thinned
from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import blocks
from steadfit.learn.scale import prior_scores
from steadfit.robust.folded import Folds, across
from steadfit.robust.reading import Reading, ramps
from steadfit.store import stored

_BLOCK = 4096


@stored
@dataclass
class Linear:
    """Ridge or logistic regression on expected values, and on which tests were not ordered.

    ``weights`` has the shape (members, inputs, outputs); the last input is a constant. The first
    ``numbers`` terms are numeric, and may bend.
    """

    weights: np.ndarray
    numbers: int

    @classmethod
    def fit(
        cls, reading: Reading, numbers: int, outcome: Outcome, folds: np.ndarray, members: int
    ) -> Linear:
        """Weaken the penalty for as long as the fit gets better out of fold."""
        rows = _keeping_classes(outcome, folds, min(30_000, 2**22 // reading.expected.shape[1]))
        x, outcome, folds = _inputs(reading.take(rows), numbers), outcome.take(rows), folds[rows]
        prior, held = prior_scores(outcome), folds < members
        paths = [_path(x[folds != m, :-1], outcome.take(folds != m)) for m in range(members)]
        options: list[Linear] = []
        losses = [np.inf]
        for weights in zip(*paths, strict=True):
            option = cls(np.array(weights, np.float32), numbers)
            option.weights[:, -1] -= prior
            raw = option._raw(x[held], folds[held]) + prior
            losses.append(outcome.take(held).loss(outcome.link(raw)))
            if options and losses[-1] >= losses[-2]:
                break
            options.append(option)
        return options[-1]

    def raw(self, reading: Reading, folds: Folds = None) -> np.ndarray:
        """Return raw scores, less the prior's."""
        scores = []
        for rows in blocks(len(reading.values), _BLOCK):
            x = _inputs(reading.take(rows), self.numbers)
            scores.append(self._raw(x, None if folds is None else folds[rows]))
        return np.concatenate(scores)

    def _raw(self, x: np.ndarray, folds: Folds) -> np.ndarray:
        if folds is None:
            return np.asarray(x @ self.weights.mean(axis=0, dtype=float))
        return across(len(self.weights), folds, lambda m, rows: x[rows] @ self.weights[m])


def _inputs(reading: Reading, numbers: int) -> np.ndarray:
    # A gap tells of the patient only while the row is otherwise much like a training row.
    belief = 0.7 * (1 - reading.summary[:, :1]) ** 4
    unordered = np.isnan(reading.values) * (1 - reading.doubt) * belief
    bends = ramps(reading.expected[:, :numbers])
    return np.hstack([reading.expected, *bends, unordered, np.ones_like(belief)])


def _path(x: np.ndarray, outcome: Outcome) -> Iterator[np.ndarray]:
    """Yield weights, (inputs + 1, outputs), from a strong penalty to a weak one."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    logistic = LogisticRegression(tol=1e-3, warm_start=True)
    for penalty in (300.0, 100.0, 30.0, 10.0, 3.0, 1.0):
        model = logistic.set_params(C=1 / penalty) if outcome.classes else Ridge(2 * penalty)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(x, outcome.y, sample_weight=outcome.weight)
        yield np.vstack([np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)])


def _keeping_classes(outcome: Outcome, folds: np.ndarray, most: int) -> np.ndarray:
    """Return about ``most`` rows, with every class in every fold that has it."""
    rows = thinned(np.arange(len(outcome)), most)
    if len(rows) == len(outcome) or not outcome.classes:
        return rows
    return np.union1d(rows, np.unique(folds * outcome.classes + outcome.y, return_index=True)[1])
