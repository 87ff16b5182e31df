"""The one LightGBM wrapper."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import cores
from steadfit.store.registry import ModelText, stored

DEFAULTS: Mapping[str, Any] = {
    "num_iterations": 300,
    "learning_rate": 0.06,
    "num_leaves": 16,
    "feature_fraction": 0.5,
    "min_data_in_leaf": 15,
    "lambda_l2": 5.0,
    "max_bin": 63,
}
_FIXED = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
# On less work than this, a thread costs more in waiting than it saves.
_ROWS_PER_THREAD, _CELLS_PER_THREAD = 256, 50_000


@stored
@dataclass
class Trees:
    """Fitted trees, kept as LightGBM's text."""

    text: ModelText

    @cached_property
    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, Any]:
        return {"text": self.text}

    def raw(self, x: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return raw scores, (rows, outputs), without any starting score given at fit."""
        if not len(x):
            return np.zeros((0, self.booster.num_model_per_iteration()))
        threads = min(cores(n_jobs), 1 + len(x) // _ROWS_PER_THREAD)
        scores = self.booster.predict(_wide_enough(x), raw_score=True, num_threads=threads)
        return np.reshape(scores, (len(x), -1))

    def importance(self) -> np.ndarray:
        """Return each input's total gain."""
        return np.asarray(self.booster.feature_importance("gain"))

    def splits(self) -> list[np.ndarray]:
        """Return every split's input, threshold and gain."""
        fields = ("split_feature", "threshold", "split_gain")
        lines = (re.findall(f"^{field}=(.*)$", self.text, re.MULTILINE) for field in fields)
        return [np.array(" ".join(found).split(), float) for found in lines]


def fit_trees(
    x: np.ndarray,
    outcome: Outcome,
    levels: Sequence[int] | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    held: tuple[np.ndarray, Outcome] | None = None,
    start: tuple[np.ndarray, np.ndarray | None] | None = None,
    patience: int = 30,
    min_delta: float = 0.0,
    add_gaps: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Trees:
    """Fit LightGBM.

    Parameters
    ----------
    x : ndarray of shape (rows, inputs)
    outcome : Outcome
        With two classes, ``y`` may hold probabilities.
    levels : sequence of int, optional
        As in ``Cells``: the number of categories of each input, 0 for a number.
    params : dict, optional
        LightGBM settings, by their main names, on top of ``DEFAULTS``.
    held : (x, outcome), optional
        Rows on which to stop early, after ``patience`` rounds that gain under ``min_delta``.
    start : (raw, raw for ``held``), optional
        Scores to boost from. The caller adds them to what ``Trees.raw`` returns.
    add_gaps : bool
        LightGBM reads a gap as 0 in an input that had none at fit, so such inputs are hidden in
        copies of some rows. Turn this off only for inputs that can never have a gap.
    """
    import lightgbm

    x, (first, held_first) = _wide_enough(x), start or (None, None)
    if add_gaps and (extra := _rows_with_gaps(x, seed)):
        rows = np.concatenate([np.arange(len(x)), extra[0]])
        x, outcome = np.concatenate([x, extra[1]]), outcome.take(rows)
        first = None if first is None else first[rows]
    settings = {**DEFAULTS, **_objective(outcome), **(params or {}), **_FIXED}
    threads = min(cores(n_jobs), 1 + x.size // _CELLS_PER_THREAD)
    settings |= {"seed": seed % 2**31, "num_threads": threads}
    rounds = settings.pop("num_iterations")
    # Two categories split no differently from a number, and a number can send gaps either way.
    categorical = [j for j, count in enumerate(levels or ()) if count > 2]

    def dataset(x: np.ndarray, outcome: Outcome, first: np.ndarray | None, **more: Any) -> Any:
        weight = None if (outcome.weight == 1).all() else outcome.weight
        if first is not None and outcome.outputs == 1:
            first = first.ravel()
        return lightgbm.Dataset(x, outcome.y, weight=weight, init_score=first, **more)

    rows_in = dataset(x, outcome, first, categorical_feature=categorical)
    checks: list[Any] = []
    stops: list[Any] = []
    if held is not None:
        checks = [dataset(_wide_enough(held[0]), held[1], held_first, reference=rows_in)]
        stops = [lightgbm.early_stopping(patience, verbose=False, min_delta=min_delta)]
    booster = lightgbm.train(
        settings, rows_in, rounds, valid_sets=checks, callbacks=stops, keep_training_booster=True
    )
    return Trees(_without_extremes(booster.model_to_string(), x.shape[1]))


def _objective(outcome: Outcome) -> dict[str, Any]:
    if outcome.classes > 2:
        return {"objective": "multiclass", "num_class": outcome.classes}
    if outcome.classes:
        return {"objective": "cross_entropy" if outcome.y.dtype.kind == "f" else "binary"}
    return {"objective": "regression"}


def _wide_enough(x: np.ndarray) -> np.ndarray:
    """LightGBM needs one input, even for a model that has none and predicts the prior."""
    return x if x.shape[1] else np.zeros((len(x), 1))


def _rows_with_gaps(x: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return some rows' numbers and copies of them with gaps in the inputs that have too few."""
    lacking = np.flatnonzero(np.isnan(x).mean(axis=0) < 0.01)
    if not len(lacking):
        return None
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(x))[: max(100, len(x) // 4)]
    hidden = np.zeros((len(rows), x.shape[1]), dtype=bool)
    hidden[:, lacking] = rng.permuted(
        np.broadcast_to(np.arange(len(rows))[:, None] % 4 == 0, (len(rows), len(lacking))), axis=0
    )
    return rows, np.where(hidden, np.nan, x[rows])


def _without_extremes(text: str, width: int) -> ModelText:
    """Blank each input's exact range, and drop the notes after the trees (thread counts too)."""
    trees = text[: text.index("end of trees")] + "end of trees\n"
    blank = "feature_infos=" + " ".join(["none"] * width)
    return ModelText(re.sub(r"^feature_infos=.*$", blank, trees, count=1, flags=re.MULTILINE))
