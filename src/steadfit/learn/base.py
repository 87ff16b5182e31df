"""What every estimator shares: the input door, the outcome, and scikit-learn's conventions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, column_or_1d

from steadfit.errors import InputError, warn
from steadfit.learn.calibration import Recalibration
from steadfit.learn.outcome import Outcome, read_groups, read_weights
from steadfit.learn.quality import Quality, companions
from steadfit.table import Cells, Labels, Schema, audit, read_outcome
from steadfit.table.units import far_cells, warn_of_units

ErrorSD = Mapping[str, Any] | None


class TableEstimator(BaseEstimator):
    """An estimator that reads its input through a :class:`Schema`.

    Subclasses have the arguments ``categorical``, ``missing`` and ``random_state``.
    """

    categorical: Any
    missing: Any
    random_state: Any
    schema_: Schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit_cells(self, X: Any, exclude: Iterable[str] = (), labels: Iterable[str] = ()) -> Cells:
        """Learn the schema. ``exclude`` are no inputs, and ``labels`` are categorical ones."""
        categorical = self.categorical
        if labels := list(labels):
            own = [categorical] if isinstance(categorical, str | int) else categorical
            categorical = [*([] if own is None else own), *labels]
        schema = Schema.infer(X, categorical=categorical, missing=self.missing, exclude=exclude)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.schema_, self.n_features_in_ = schema, len(schema.given)
        if schema.named:
            self.feature_names_in_ = np.array(schema.given, dtype=object)
        return schema.encode(X)

    def out_of_range(self, X: Any) -> pd.DataFrame:
        """Return, rows by inputs, which cells lie far outside what was seen in training."""
        cells = self._encode(X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(far_cells(self.schema_, cells), index=index, columns=list(cells.names))

    def _cells(self, X: Any) -> Cells:
        cells = self._encode(X)
        warn_of_units(self.schema_, cells)
        return cells

    def _encode(self, X: Any) -> Cells:
        if not hasattr(self, "schema_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.schema_.encode(X)

    def _seed(self) -> int:
        """Return one whole number for this fit, whatever kind of ``random_state`` was given."""
        return int(check_random_state(self.random_state).randint(2**31 - 2**20))


class TablePredictor(TableEstimator):
    """A model of an outcome. Subclasses implement ``fit`` and ``_predict_cells``.

    One that has the arguments ``error_sd`` and ``grades`` finds each cell's SD in ``Cells.sd``.
    """

    quality_: Quality
    recalibration_: Recalibration | None

    def predict_cells(self, cells: Cells) -> np.ndarray:
        """Return (rows, classes) probabilities, or (rows, 1) numbers, for encoded cells."""
        if not len(cells):
            return np.zeros((0, len(getattr(self, "classes_", [0]))))
        prediction = np.asarray(self._predict_cells(cells), dtype=float)
        return prediction if self.recalibration_ is None else self.recalibration_.apply(prediction)

    def recalibrate(
        self, X: Any, y: Any, sample_weight: Any = None, error_sd: ErrorSD = None
    ) -> Self:
        """Correct the model's intercept and slope on labelled rows of a new site, in place.

        The order of the risks stays as it is. A second call replaces the first correction.
        """
        cells = self._cells(X, error_sd)
        outcome = self._outcome(self._labels(y, fitting=False), len(cells), sample_weight, None)
        if len(outcome) < 10:
            raise InputError(f"Recalibration needs at least 10 rows, but has {len(outcome)}.")
        prediction = np.asarray(self._predict_cells(cells), dtype=float)
        self.recalibration_ = Recalibration.fit(prediction, outcome)
        return self

    @property
    def companions_(self) -> list[str]:
        """The columns that are no inputs, but hold the error SDs of inputs."""
        return companions(self.quality_.given)

    def describe(self) -> dict[str, str]:
        """Return facts about the fitted model in plain sentences, by topic."""
        facts = {}
        if self.quality_.given or self.quality_.graded:
            facts["Measurement quality"] = self.quality_.describe(self.schema_)
        if fix := self.recalibration_:
            shift = ", ".join(f"{value:+.2f}" for value in fix.intercept)
            rows = f"{fix.rows:,} {'rows' if fix.labelled else 'unlabelled rows'}"
            facts["Recalibration"] = (
                f"Recalibrated on {rows}: slope {fix.slope:.2f}, intercept {shift}."
            )
        return facts

    def _predict_cells(self, cells: Cells) -> np.ndarray:
        raise NotImplementedError

    def _labels(self, y: Any, fitting: bool) -> Labels:
        raise NotImplementedError

    def _cells(self, X: Any, error_sd: ErrorSD = None) -> Cells:
        cells = self._encode(X)
        cells = self.quality_.mark(X, cells, self.schema_, error_sd)
        warn_of_units(self.schema_, cells)
        if error_sd and not hasattr(self, "error_sd") and cells.sd[~cells.unavailable].any():
            raise InputError(
                f"{type(self).__name__} cannot use a reading's SD. Its error_sd can be inf, for "
                "unavailable; for other values, fit a RobustClassifier or RobustRegressor."
            )
        return cells

    def _training_data(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        exclude: Iterable[str] = (),
    ) -> tuple[Cells, Outcome]:
        """Learn the schema, the classes and the quality, and warn of columns that look wrong."""
        error_sd, grades = getattr(self, "error_sd", None), getattr(self, "grades", None)
        graders = grades.values() if isinstance(grades, Mapping) else ()
        cells = self._fit_cells(X, [*exclude, *companions(error_sd)], graders)
        if len(cells) < 2:
            raise InputError("Fitting needs more rows than 1 sample.")
        labels = self._labels(_flat(y), fitting=True)
        outcome = self._outcome(labels, len(cells), sample_weight, groups)
        quality = Quality.fit(X, cells, self.schema_, error_sd, grades)
        grouped = groups is not None
        for finding in audit(X, labels, grouped=grouped, schema=self.schema_, cells=cells):
            warn(finding.message)
        cells = quality.mark(X, cells, self.schema_)
        self.quality_, self.recalibration_ = quality, None
        return cells, outcome

    def _outcome(self, labels: Labels, rows: int, weight: Any, groups: Any) -> Outcome:
        values, classes = labels.y, len(labels.classes)
        if len(values) != rows:
            raise InputError(
                f"Found inconsistent numbers of samples: X has {rows} rows and y has {len(values)}."
            )
        outcome = Outcome(values, classes, read_weights(weight, rows), read_groups(groups, rows))
        if classes:
            self._check_counts(outcome)
        return outcome

    def _check_counts(self, outcome: Outcome) -> None:
        """Refuse a class that fewer than two patients have: no fold could learn and test it."""
        patients = np.arange(len(outcome)) if outcome.groups is None else outcome.groups
        pairs = pd.unique((patients * outcome.classes + outcome.y)[outcome.weight > 0])
        counts = np.bincount(pairs % outcome.classes, minlength=outcome.classes)
        if counts.min() < 2:
            unit = "samples" if outcome.groups is None else "groups"
            listed = zip(self.classes_.tolist()[:20], counts, strict=False)
            raise InputError(
                f"Too few events: each class needs at least 2 {unit} with a weight above 0, but "
                f"the counts are {', '.join(f'{name!r}: {count:,}' for name, count in listed)}."
            )


class TableClassifier(ClassifierMixin, TablePredictor):
    """A model of classes."""

    classes_: np.ndarray

    def predict_proba(self, X: Any, error_sd: ErrorSD = None) -> np.ndarray:
        """Return each class's probability, (rows, classes), in the order of ``classes_``.

        ``error_sd`` gives for some columns an SD, one SD for each row, the name of a column that
        holds them, or ``inf`` for unavailable. For those it overrides the constructor's.
        """
        return self.predict_cells(self._cells(X, error_sd))

    def predict(self, X: Any, error_sd: ErrorSD = None) -> np.ndarray:
        """Return each row's likeliest class."""
        likeliest = self.predict_proba(X, error_sd).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _labels(self, y: Any, fitting: bool) -> Labels:
        if not fitting:
            return read_outcome(y, classes=self.classes_)
        labels = read_outcome(y, "classification")
        self.classes_ = labels.classes
        return labels


class TableRegressor(RegressorMixin, TablePredictor):
    """A model of a number."""

    def predict(self, X: Any, error_sd: ErrorSD = None) -> np.ndarray:
        """Return each row's expected outcome; ``error_sd`` is as in a classifier."""
        return self.predict_cells(self._cells(X, error_sd))[:, 0]

    def _labels(self, y: Any, fitting: bool) -> Labels:
        return read_outcome(y, "regression")


def relabels(transformer: Any) -> bool:
    """Whether ``set_output`` will name a result's columns, which it does by position at fit."""
    chosen = getattr(transformer, "_sklearn_output_config", {})
    return bool(chosen.get("transform", get_config()["transform_output"]) != "default")


def _flat(y: Any) -> Any:
    """Flatten a column vector, with the warning that scikit-learn's conventions ask for."""
    return column_or_1d(y, warn=True) if getattr(y, "shape", ())[1:] == (1,) else y
