"""Fitting a model for each combination of absent panels, and routing rows to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from steadfit.errors import InputError
from steadfit.learn.base import TablePredictor
from steadfit.learn.fitting import all_or_nothing
from steadfit.learn.folds import assign_folds
from steadfit.learn.parallel import run_all
from steadfit.methods.arguments import one_of
from steadfit.methods.mask.first_gaps import stand_ins
from steadfit.methods.mask.learners import Learner
from steadfit.methods.mask.panels import MaskPanels
from steadfit.methods.mask.propose import PROPOSED, propose
from steadfit.methods.mask.submodel import MaskModel, Training
from steadfit.table import Cells, like
from steadfit.table.frames import is_foreign_frame
from steadfit.table.labels import event_class
from steadfit.table.windows import Window

_PRESETS = {"default": ("lightgbm", 5), "paper": ("xgboost", 0)}


class MaskEstimator(TablePredictor):
    """What the classifier and the regressor share."""

    _calibrations: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        panels: Mapping[str, Sequence[str]] | None = None,
        *,
        linked: Mapping[str, Sequence[str]] | None = None,
        indicators: Mapping[str, Sequence[str]] | None = None,
        windows: Mapping[str, Window] | None = None,
        masks: str | Sequence[Sequence[str]] = "all",
        preset: str = "default",
        estimator: Any = None,
        params: Mapping[str, Any] | None = None,
        calibration: str | None = "auto",
        calibrate_on: str = "all",
        folds: int | None = None,
        categorical: Any = None,
        missing: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.panels = panels
        self.linked = linked
        self.indicators = indicators
        self.windows = windows
        self.masks = masks
        self.preset = preset
        self.estimator = estimator
        self.params = params
        self.calibration = calibration
        self.calibrate_on = calibrate_on
        self.folds = folds
        self.categorical = categorical
        self.missing = missing
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit every model on all rows. Rows with the same ``groups`` value stay in one fold."""
        estimator, folds, calibration = self._settings()
        cells, outcome = self._training_data(X, y, sample_weight, groups)
        seed = self._seed()
        learner = Learner(estimator, dict(self.params or {}), seed)
        learner.check(outcome)
        given = self.panels
        if given is None:
            given = propose(cells, outcome, PROPOSED, seed, self.n_jobs)
        panels = MaskPanels.of(
            cells, self.schema_, given, self.linked, self.indicators, self.windows
        )
        pattern = panels.pattern(cells.values)
        indices = panels.needed(self.masks, pattern)
        training = Training(
            cells,
            outcome,
            panels,
            learner,
            calibration,
            assign_folds(outcome, folds, seed) if folds else None,
            panels.route(pattern, indices) if self.calibrate_on == "pattern" else None,
        )
        models = run_all(training.fit, indices, self.n_jobs)
        self.routing_, self.counts_ = panels, panels.counts(pattern, indices)
        self.stand_ins_ = stand_ins(cells, self.schema_, seed)
        self.models_: dict[int, MaskModel] = dict(zip(indices, models, strict=True))
        return self

    @property
    def panels_(self) -> dict[str, list[str]]:
        """Each panel's columns, linked ones included, in the order of their bits."""
        check_is_fitted(self)
        pairs = zip(self.routing_.names, self.routing_.omitted, strict=True)
        return {name: [self.schema_.names[j] for j in columns] for name, columns in pairs}

    def predict_details(self, X: Any) -> Any:
        """Return each row's calibrated ``score``, its ``raw_score`` and its ``model_index``.

        With two classes the scores are the risk of the event; with more, each class has its own.
        """
        raw, score, index = self._scores(self._cells(X))
        if self.recalibration_ is not None:
            score = self.recalibration_.apply(score)
        columns = {**self._named("score", score), **self._named("raw_score", raw)}
        rows = X.index if isinstance(X, pd.DataFrame) else None
        frame = pd.DataFrame({**columns, "model_index": index}, rows)
        return like(frame, X) if is_foreign_frame(X) else frame

    def details_cells(self, cells: Cells) -> dict[str, np.ndarray]:
        """Return the raw score and the model index of rows that are already encoded."""
        raw, _, index = self._scores(cells)
        return {**self._named("raw_score", raw), "model_index": index}

    def mask_frequencies(self, X: Any = None) -> pd.DataFrame:
        """Return how many rows of ``X``, or of the training table, lack each panel."""
        absent, routed = self._counted(X)
        table = {"panel": self.routing_.names, "bit": range(len(absent)), "rows": absent}
        return pd.DataFrame({**table, "percent": 100 * absent / max(routed.sum(), 1)})

    def model_frequencies(self, X: Any = None) -> pd.DataFrame:
        """Return how many rows of ``X``, or of the training table, go to each model."""
        routed, models = self._counted(X)[1], self.models_.values()
        table = {
            "model_index": list(self.models_),
            "absent": [", ".join(self.routing_.absent(index)) for index in self.models_],
            "inputs": [len(model.inputs) for model in models],
            "calibration": [model.calibration for model in models],
            "rows": routed,
        }
        return pd.DataFrame({**table, "percent": 100 * routed / max(routed.sum(), 1)})

    def describe(self) -> dict[str, str]:
        """Return the method in plain sentences, for a report."""
        estimator, folds, _ = self._settings()
        names = {"lightgbm": "LightGBM", "xgboost": "XGBoost"}
        base = names[estimator] if isinstance(estimator, str) else type(estimator).__name__
        panels = "; ".join(f"{name} ({', '.join(own)})" for name, own in self.panels_.items())
        kinds = sorted({model.calibration for model in self.models_.values()} - {"none"})
        source = f"{folds}-fold out-of-fold" if folds else "its own training"
        calibrated = f"Each model is calibrated ({'; '.join(kinds)}) on {source} predictions."
        return super().describe() | {
            "Method": f"MASK: {len(self.models_)} {base} models, each for one combination of "
            "absent panels and fitted on all rows.",
            "Missing inputs": "A panel is absent when half or more of its signals are missing, "
            f"and the row goes to the model without it. The panels are: {panels or 'none'}.",
            "Calibration": calibrated if kinds else "None.",
        }

    def _settings(self) -> tuple[Any, int, str | None]:
        """Return the base estimator, the number of folds and the calibration."""
        one_of(_PRESETS).check("preset", self.preset)
        one_of(("auto", *self._calibrations, None)).check("calibration", self.calibration)
        one_of(("all", "pattern")).check("calibrate_on", self.calibrate_on)
        estimator, folds = _PRESETS[self.preset]
        folds = folds if self.folds is None else self.folds
        if not isinstance(folds, Integral) or folds < 0 or folds == 1:
            raise InputError(f"folds must be 2 or more, or 0 for no folds, not {folds!r}.")
        published = self.preset == "paper" and self.calibration == "auto"
        calibration = self._calibrations[0] if published else self.calibration
        return estimator if self.estimator is None else self.estimator, int(folds), calibration

    def _scores(self, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        index = self.routing_.route(self.routing_.pattern(cells.values), list(self.models_))
        raw, score = np.empty((2, len(cells), len(self.models_[0].prior)))
        order = np.argsort(index, kind="stable")
        used, starts = np.unique(index[order], return_index=True)
        for number, rows in zip(used.tolist(), np.split(order, starts)[1:], strict=True):
            model = self.models_[number]
            raw[rows] = own = model.raw(cells.values[rows], self.stand_ins_, self.n_jobs)
            score[rows] = model.calibrated(own)
        return raw, score, index

    def _predict_cells(self, cells: Cells) -> np.ndarray:
        return self._scores(cells)[1]

    def _named(self, name: str, scores: np.ndarray) -> dict[str, np.ndarray]:
        labels: Any = getattr(self, "classes_", ())
        if len(labels) <= 2:
            return {name: scores[:, event_class(labels) if len(labels) else 0]}
        return {f"{name}_{label}": own for label, own in zip(labels, scores.T, strict=True)}

    def _counted(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if X is None:
            return self.counts_
        pattern = self.routing_.pattern(self._cells(X).values)
        return self.routing_.counts(pattern, list(self.models_))
