"""The base estimators of MASK: LightGBM, XGBoost, or any scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from steadfit.damage.summaries import frequencies, moments
from steadfit.errors import InputError
from steadfit.lazy import require
from steadfit.learn.outcome import Outcome, link
from steadfit.learn.parallel import cores
from steadfit.learn.trees import Trees, fit_trees
from steadfit.store import stored
from steadfit.table.cells import Cells

_LIGHTGBM = {"num_iterations": 400, "learning_rate": 0.1}
_PATIENCE = 20
_XGBOOST = {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3}
_LARGEST = 1e30  # XGBoost and scikit-learn's trees work in single precision


@stored
@dataclass
class PlainInputs:
    """Cells as a foreign estimator takes them: categories one-hot, and some gaps filled.

    A gap gets the column's mean if the estimator cannot take gaps, or if the column had no
    gaps, or no values, in training.
    """

    fills: list[np.ndarray]

    @classmethod
    def fit(cls, cells: Cells, takes_gaps: bool) -> PlainInputs:
        means, missing = moments(cells.values)[0], cells.missing
        kept = missing.any(axis=0) & ~missing.all(axis=0) & takes_gaps
        fills = [
            frequencies(cells, j) if levels > 2 else means[j : j + 1]
            for j, levels in enumerate(cells.levels)
        ]
        return cls([fill * np.nan if kept[j] else fill for j, fill in enumerate(fills)])

    def transform(self, values: np.ndarray) -> np.ndarray:
        parts = []
        for column, fill in zip(values.T[:, :, None], self.fills, strict=True):
            coded = column == np.arange(len(fill)) if len(fill) > 1 else column
            parts.append(np.where(np.isnan(column), fill, coded))
        return np.clip(np.hstack(parts), -_LARGEST, _LARGEST)


@stored
@dataclass
class XGBoostTrees:
    """Fitted XGBoost, kept as its own JSON."""

    inputs: PlainInputs
    text: str

    @cached_property
    def booster(self) -> Any:
        return _xgboost().Booster(model_file=bytearray(self.text, "utf-8"))

    def __getstate__(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "text": self.text}

    def raw(self, x: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        scores = self.booster.inplace_predict(self.inputs.transform(x), predict_type="margin")
        return np.asarray(scores, dtype=float).reshape(len(x), -1)


@dataclass
class Foreign:
    """A fitted scikit-learn estimator. A model file cannot hold it."""

    inputs: PlainInputs
    estimator: Any

    def predict(self, x: np.ndarray, classes: int) -> np.ndarray:
        x = self.inputs.transform(x)
        if not classes:
            return np.asarray(self.estimator.predict(x), dtype=float).reshape(-1, 1)
        if hasattr(self.estimator, "predict_proba"):
            seen = self.estimator.predict_proba(x)
        else:
            margins = self.estimator.decision_function(x).reshape(len(x), -1)
            seen = link(margins, len(self.estimator.classes_))
        chances = np.zeros((len(x), classes))
        chances[:, np.asarray(self.estimator.classes_, dtype=int)] = seen
        return chances


Fitted = Trees | XGBoostTrees | Foreign


def predict(model: Fitted, x: np.ndarray, classes: int, n_jobs: int | None = None) -> np.ndarray:
    """Return a base model's probabilities (rows, classes), or its numbers (rows, 1)."""
    if isinstance(model, Foreign):
        return model.predict(x, classes)
    return link(model.raw(x, n_jobs), classes)


@dataclass(frozen=True)
class Learner:
    """A base estimator and its settings, which are the same for every model."""

    estimator: Any
    params: Mapping[str, Any]
    seed: int

    def check(self, outcome: Outcome) -> None:
        """Refuse now what would fail in every fit."""
        estimator = self.estimator
        if isinstance(estimator, str):
            if estimator not in ("lightgbm", "xgboost"):
                raise InputError(
                    "estimator must be 'lightgbm', 'xgboost' or a scikit-learn estimator, "
                    f"not {estimator!r}."
                )
            return
        name = type(estimator).__name__
        needed = ("predict_proba", "decision_function") if outcome.classes else ("predict",)
        if not any(hasattr(estimator, method) for method in needed):
            raise InputError(f"The base estimator needs {' or '.join(needed)}; {name} has none.")
        if (outcome.weight != 1).any() and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(f"{name} takes no sample_weight. Leave it out or change estimator.")

    @property
    def stops_early(self) -> bool:
        """Whether the number of trees is chosen on held-out folds."""
        fixed = "num_iterations" in self.params or "n_estimators" in self.params
        return self.estimator == "lightgbm" and not fixed

    def fit(
        self,
        cells: Cells,
        outcome: Outcome,
        held: tuple[np.ndarray, Outcome] | None = None,
        rounds: int | None = None,
    ) -> Fitted:
        """Fit one model; where it ``stops_early``, give rows to stop on or a number of rounds."""
        if self.estimator == "xgboost":
            return self._xgboost(cells, outcome)
        if self.estimator != "lightgbm":
            return self._foreign(cells, outcome)
        # Leaves shrink with a small table, which could otherwise not be split at all.
        params = {**_LIGHTGBM, "min_data_in_leaf": int(np.clip(len(cells) // 10, 2, 20))}
        params |= self.params
        params["num_iterations"] = rounds or params.pop("n_estimators", params["num_iterations"])
        return fit_trees(
            cells.values,
            outcome,
            cells.levels,
            params=params,
            held=held if self.stops_early else None,
            patience=_PATIENCE,
            add_gaps=False,  # first_gaps.py keeps gaps out of the columns that had none
            seed=self.seed,
        )

    def _xgboost(self, cells: Cells, outcome: Outcome) -> XGBoostTrees:
        xgboost, inputs = _xgboost(), PlainInputs.fit(cells, takes_gaps=True)
        task: dict[str, Any] = {"objective": "reg:squarederror"}
        if outcome.classes == 2:
            task = {"objective": "binary:logistic"}
        elif outcome.classes:
            task = {"objective": "multi:softprob", "num_class": outcome.classes}
        params = {**_XGBOOST, **task, "seed": self.seed, "nthread": cores(), **self.params}
        rounds = params.pop("n_estimators")
        x = inputs.transform(cells.values)
        rows = xgboost.DMatrix(x, outcome.y, weight=outcome.weight, nthread=cores())
        return XGBoostTrees(inputs, xgboost.train(params, rows, rounds).save_raw("json").decode())

    def _foreign(self, cells: Cells, outcome: Outcome) -> Foreign:
        estimator = clone(self.estimator).set_params(**self.params)
        settings = estimator.get_params().items()
        unseeded = [
            key for key, value in settings if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        inputs = PlainInputs.fit(cells, _takes_gaps(estimator))
        weights = {} if (outcome.weight == 1).all() else {"sample_weight": outcome.weight}
        return Foreign(inputs, estimator.fit(inputs.transform(cells.values), outcome.y, **weights))


def _takes_gaps(estimator: Any) -> bool:
    if not isinstance(estimator, Pipeline):
        return bool(get_tags(estimator).input_tags.allow_nan)
    # No tag says that a step removes gaps, so an imputer is known by its name.
    for _, step in estimator.steps:
        if "Imputer" in type(step).__name__:
            return True
        if step not in (None, "passthrough") and not _takes_gaps(step):
            return False
    return True


def _xgboost() -> Any:
    return require("xgboost", extra="xgboost", purpose="MASK with XGBoost")
