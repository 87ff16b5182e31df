"""One of MASK's models: a base estimator on the inputs that remain, and its own calibrator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.isotonic import IsotonicRegression

from steadfit.learn.calibration import Recalibration
from steadfit.learn.outcome import Outcome
from steadfit.methods.mask.first_gaps import averaged
from steadfit.methods.mask.learners import Fitted, Learner, predict
from steadfit.methods.mask.panels import MaskPanels
from steadfit.store import stored
from steadfit.table.cells import Cells

EVENTS_FOR_ISOTONIC = 1_000
"""With fewer rows in the rarest class, two parameters are estimated better than a free curve."""

OWN_ROWS, OWN_EVENTS = 200, 20
"""What a pattern needs, in all and in its rarest class, to be calibrated on its own rows."""


@stored
@dataclass
class Isotonic:
    """A rising, piecewise-linear curve for the second of two classes, or for each of several."""

    curves: list[np.ndarray]

    @classmethod
    def fit(cls, prediction: np.ndarray, outcome: Outcome) -> Isotonic:
        curves, outputs = [], outcome.outputs
        for score, hit in zip(prediction.T[-outputs:], outcome.targets.T[-outputs:], strict=True):
            # Half a contrary row at each end keeps the curve off 0 and 1, which claim certainty.
            fitted = IsotonicRegression().fit(
                np.r_[score, score.min(), score.max()],
                np.r_[hit, 1, 0],
                np.r_[outcome.weight / outcome.weight.mean(), 0.5, 0.5],
            )
            curves.append(np.array([fitted.X_thresholds_, fitted.y_thresholds_]))
        return cls(curves)

    def apply(self, prediction: np.ndarray) -> np.ndarray:
        scores = prediction.T[-len(self.curves) :]
        risks = np.column_stack(
            [np.interp(score, *curve) for score, curve in zip(scores, self.curves, strict=True)]
        )
        if len(self.curves) == 1:
            return np.hstack([1 - risks, risks])
        return np.asarray(risks / risks.sum(axis=1, keepdims=True))


@stored
@dataclass
class MaskModel:
    """The model for one combination of absent panels.

    Attributes
    ----------
    inputs : ndarray of int
        Positions of the columns that it reads.
    base : fitted base estimator, or None if no input remains
    prior : ndarray
        What it predicts without a base estimator: the prevalence, or the mean.
    calibrator : Isotonic, Recalibration or None
    own_rows : bool
        Whether the calibrator was fitted on only the rows that are routed to this model.
    """

    inputs: np.ndarray
    base: Fitted | None
    prior: np.ndarray
    calibrator: Isotonic | Recalibration | None
    own_rows: bool

    @property
    def calibration(self) -> str:
        """The kind of calibration, in a word or three."""
        if self.calibrator is None:
            return "none"
        linear = "Platt" if len(self.prior) > 1 else "linear"
        kind = "isotonic" if isinstance(self.calibrator, Isotonic) else linear
        return f"{kind}, own rows" if self.own_rows else kind

    def raw(
        self, values: np.ndarray, stand_ins: np.ndarray, n_jobs: int | None = None
    ) -> np.ndarray:
        """Return the base estimator's prediction, given every column."""
        if self.base is None:
            return np.tile(self.prior, (len(values), 1))
        classes = len(self.prior) if len(self.prior) > 1 else 0
        base = partial(predict, self.base, classes=classes, n_jobs=n_jobs)
        return averaged(base, values[:, self.inputs], stand_ins[:, self.inputs])

    def calibrated(self, raw: np.ndarray) -> np.ndarray:
        """Return the raw prediction after this model's calibrator."""
        return raw if self.calibrator is None else self.calibrator.apply(raw)


@dataclass(frozen=True)
class Training:
    """What the fits of all the models share.

    Attributes
    ----------
    fold : ndarray of shape (rows,), or None to calibrate on the models' own training predictions
    route : ndarray of shape (rows,), or None to calibrate every model on all rows
        The model that each training row is routed to.
    """

    cells: Cells
    outcome: Outcome
    panels: MaskPanels
    learner: Learner
    calibration: str | None
    fold: np.ndarray | None
    route: np.ndarray | None

    def fit(self, index: int) -> MaskModel:
        """Fit model ``index`` on all rows, without the panels whose bits are set in it."""
        inputs, outcome = self.panels.inputs(index, len(self.cells.names)), self.outcome
        own = self._own_rows(index)
        rows: Any = slice(None) if own is None else own
        if not len(inputs):
            return MaskModel(inputs, None, outcome.take(rows).prior, None, own is not None)
        cells = self.cells.select(inputs)
        scores, rounds = None, None
        if self.fold is not None and (self.calibration or self.learner.stops_early):
            scores, rounds = self._out_of_fold(cells, self.fold)
        base = self.learner.fit(cells, outcome, rounds=rounds)
        if not self.calibration:
            return MaskModel(inputs, base, outcome.prior, None, False)
        if scores is None:
            scores = predict(base, cells.values, outcome.classes)
        calibrator = self._calibrator(scores[rows], outcome.take(rows))
        return MaskModel(inputs, base, outcome.prior, calibrator, own is not None)

    def _out_of_fold(self, cells: Cells, fold: np.ndarray) -> tuple[np.ndarray, int | None]:
        """Return each row's score from a model that did not see it, and the rounds that took."""
        outcome, rounds = self.outcome, []
        scores = np.empty((len(cells), max(outcome.classes, 1)))
        for held in (fold == number for number in np.unique(fold)):
            x, rest = cells.values[held], outcome.take(~held)
            if rest.classes and len(np.unique(rest.y)) < 2:
                scores[held] = outcome.prior
                continue
            model: Any = self.learner.fit(cells.take(~held), rest, (x, outcome.take(held)))
            scores[held] = predict(model, x, outcome.classes)
            if self.learner.stops_early:
                rounds.append(model.booster.current_iteration())
        return scores, round(np.mean(rounds)) if rounds else None

    def _own_rows(self, index: int) -> np.ndarray | None:
        if self.route is None or not self.calibration:
            return None
        rows = np.flatnonzero(self.route == index)
        enough = len(rows) >= OWN_ROWS and _rarest(self.outcome.take(rows)) >= OWN_EVENTS
        return rows if enough else None

    def _calibrator(self, scores: np.ndarray, outcome: Outcome) -> Isotonic | Recalibration:
        plenty = outcome.classes and _rarest(outcome) >= EVENTS_FOR_ISOTONIC
        if self.calibration == "isotonic" or (self.calibration == "auto" and plenty):
            return Isotonic.fit(scores, outcome)
        return Recalibration.fit(scores, outcome)


def _rarest(outcome: Outcome) -> int:
    """Return the number of rows in the rarest class; without classes, of all rows."""
    if not outcome.classes:
        return len(outcome)
    return int(np.bincount(outcome.y[outcome.weight > 0], minlength=outcome.classes).min())
