"""The ImageScorer estimator."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from steadfit.errors import InputError, warn
from steadfit.learn.base import relabels
from steadfit.learn.folds import assign_folds
from steadfit.learn.outcome import Outcome, link, read_groups, read_weights
from steadfit.methods.arguments import COUNT, POSITIVE, whole
from steadfit.methods.images.backbone import Backbone
from steadfit.methods.images.files import (
    image_column,
    read_paths,
    read_pixels,
    rows_read,
    tied_rows,
)
from steadfit.methods.images.head import fit_head
from steadfit.nn.runtime import run_training
from steadfit.table import as_frame, like, read_outcome
from steadfit.table.frames import has_names
from steadfit.table.names import listing, locate

_FEWEST_IMAGES = 10


class ImageScorer(TransformerMixin, BaseEstimator):
    """Replace a column of image paths by a score for the outcome, and pass the others through.

    A pretrained network gives each image's features, and its last layer is refitted to the
    outcome. ``fit_transform``, which a ``Pipeline`` calls, gives out-of-fold scores, so that the
    next step does not learn to trust the score too much. A row with no image gets a gap.

    Needs the ``images`` extra.

    Parameters
    ----------
    column : str, optional
        The column of paths; by default the only one whose values end like image files. It becomes
        ``<column>_score``: the probability of the event, or the predicted number. Three classes
        or more give ``<column>_score_<class>`` for each.
    backbone : str, path or torch module, default="timm/resnet18.a1_in1k"
        A timm model on the Hugging Face hub, or a folder with its ``config.json`` and
        ``model.safetensors``. A module must map (images, 3, size, size) to features; a scorer
        that has one can be pickled, but not saved.
    folder : str or path, optional
        Where relative paths start; by default the working directory.
    size : int, optional
        The side that images are resized to; by default the backbone's own.
    folds : int, default=5
    epochs : float, default=3
        Passes over the related images, if ``fit`` is given any.
    learning_rate : float, default=1e-3
        For that fine-tuning.
    task : {"classification", "regression"}, optional
        By default words, booleans and up to ten distinct whole numbers are classes.
    device : str, optional
        A GPU if there is one.
    random_state : int, default=0

    Attributes
    ----------
    column_ : str
    backbone_ : Backbone
    head_ : ndarray of shape (1 + features, outputs)
    classes_ : ndarray
        Empty for a numeric outcome.
    event_ : int or None
        For two classes, the place in ``classes_`` of the one that the score is for.
    """

    def __init__(
        self,
        column: str | None = None,
        *,
        backbone: Any = "timm/resnet18.a1_in1k",
        folder: str | Path | None = None,
        size: int | None = None,
        folds: int = 5,
        epochs: float = 3,
        learning_rate: float = 1e-3,
        task: str | None = None,
        device: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.column = column
        self.backbone = backbone
        self.folder = folder
        self.size = size
        self.folds = folds
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.task = task
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, related: Any = None
    ) -> Self:
        """Fit as ``fit_transform`` does. Use that one to score the training rows themselves."""
        self.fit_transform(X, y, sample_weight, groups, related)
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        related: Any = None,
    ) -> Any:
        """Fit, and return ``X`` with each row scored by a last layer that did not see it.

        Parameters
        ----------
        X : table
        y : array
        sample_weight : array, optional
        groups : array, optional
            Each row's patient. Their rows stay in one fold, as do rows that name one file.
        related : (paths, labels), optional
            Other labelled images, on which the whole network is fine-tuned first. They should be
            of other patients. The labels need not be the outcome.
        """
        self._check_settings()
        frame, labels = as_frame(X), read_outcome(y, self.task)
        label, rows = image_column(frame, self.column), len(frame)
        if len(labels.y) != rows:
            raise InputError(f"X has {rows} rows, but y has {len(labels.y)}.")
        places, files = read_paths(frame[label], self.folder)
        patients = tied_rows(places, read_groups(groups, rows))
        outcome = Outcome(
            labels.y, len(labels.classes), read_weights(sample_weight, rows), patients
        )
        _check_enough(outcome, np.isin(places, np.flatnonzero([f.is_file() for f in files])), files)

        seed = int(check_random_state(self.random_state).randint(2**31))
        tuning = None if related is None else self._related(related, files)
        backbone = run_training(Backbone.open, self.backbone, self.size)
        if tuning:
            recipe = (self.epochs, self.learning_rate, self.backbone, self.device, seed)
            backbone = run_training(backbone.fine_tuned, *tuning, *recipe)
        x, read = self._features(backbone, places, files)
        _check_enough(outcome, read, files)
        outcome = outcome.take(read)
        self.head_, raw = fit_head(x, outcome, assign_folds(outcome, self.folds, seed))
        self.column_, self.backbone_ = str(label), backbone
        self.classes_, self.event_ = labels.classes, labels.event
        self.n_features_in_ = frame.shape[1]
        self.feature_names_in_ = np.array(list(map(str, frame.columns)), dtype=object)
        return self._with_scores(X, raw, read)

    def transform(self, X: Any) -> Any:
        """Return new rows with their paths replaced by scores."""
        check_is_fitted(self)
        frame, raw = as_frame(X), np.empty((0, self.head_.shape[1]))
        place, read = self._place(frame), np.zeros(len(frame), dtype=bool)
        if place < 0:
            warn(f"Column {self.column_!r} is absent, so every row's image score is missing.")
            return self._with_scores(X, raw, read)
        places, files = read_paths(frame.iloc[:, place], self.folder)
        if files:
            x, read = self._features(self.backbone_, places, files)
            raw = self.head_[0] + x @ self.head_[1:]
        return self._with_scores(X, raw, read)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the training table's column names, with the scores' in place of the paths'."""
        check_is_fitted(self)
        names = list(self.feature_names_in_)
        place = names.index(self.column_)
        return np.array([*names[:place], *self._score_names, *names[place + 1 :]], dtype=object)

    def export_backbone(self, folder: str | Path) -> None:
        """Write the network, fine-tuned if it was, as a folder that ``backbone`` accepts."""
        check_is_fitted(self)
        self.backbone_.write(Path(folder))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    @property
    def _score_names(self) -> list[str]:
        name = f"{self.column_}_score"
        return [f"{name}_{level}" for level in self.classes_] if len(self.classes_) > 2 else [name]

    def _place(self, frame: pd.DataFrame) -> int:
        present = tuple(map(str, frame.columns))
        return locate((self.column_,), tuple(self.feature_names_in_), present)[0]

    def _check_settings(self) -> None:
        whole(2).check("folds", self.folds)
        if self.size is not None:
            COUNT.check("size", self.size)
        POSITIVE.check("epochs", self.epochs)
        POSITIVE.check("learning_rate", self.learning_rate)

    def _related(self, related: Any, own: list[Path]) -> tuple[list[Path], Outcome]:
        """Return the related set's readable files and their labels."""
        if not isinstance(related, tuple | list) or len(related) != 2:
            raise InputError("related must be a pair: (image paths, their labels).")
        (places, files), labels = read_paths(related[0], self.folder), read_outcome(related[1])
        if len(places) != len(labels.y):
            raise InputError(f"related has {len(places)} paths, but {len(labels.y)} labels.")
        if shared := sorted(set(files) & set(own)):
            raise InputError(
                f"{len(shared):,} related images are also in the training table, such as "
                f"{listing(shared, 1)}. Their scores would not be out of fold. Remove them from "
                "related."
            )
        read = rows_read(places, files, np.array([read_pixels(f, 1) is not None for f in files]))
        outcome = Outcome.of(labels.y, len(labels.classes))
        _check_enough(outcome, read, files)
        return [files[place] for place in places[read]], outcome.take(read)

    def _features(
        self, backbone: Backbone, places: np.ndarray, files: list[Path]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features of the rows that have a readable image, and which rows those are."""
        features = run_training(backbone.features, files, self.backbone, self.device)
        read = rows_read(places, files, ~np.isnan(features).any(axis=1))
        return features[places[read]], read

    def _with_scores(self, X: Any, raw: np.ndarray, read: np.ndarray) -> Any:
        frame, scores = as_frame(X), np.full((len(read), len(self._score_names)), np.nan)
        if read.any():
            predicted = link(raw, len(self.classes_))
            scores[read] = predicted if self.event_ is None else predicted[:, [self.event_]]
        place = self._place(frame)
        result = frame.drop(columns=[] if place < 0 else [frame.columns[place]])
        for k, name in enumerate(self._score_names):
            if name in result:
                raise InputError(f"The table already has a column {name!r}. Rename or remove it.")
            result.insert(place + k if place >= 0 else result.shape[1], name, scores[:, k])
        if has_names(X) and relabels(self):
            result = result.reindex(columns=self.get_feature_names_out())
        return like(result, X)


def _check_enough(outcome: Outcome, usable: np.ndarray, files: list[Path]) -> None:
    if usable.sum() < _FEWEST_IMAGES:
        raise InputError(
            f"At least {_FEWEST_IMAGES} rows need an image, but {usable.sum()} have one that can "
            f"be read (looked for {listing(files, 2) or 'no file'}). If the paths are relative, "
            "set folder."
        )
    if outcome.classes and len(np.unique(outcome.y[usable])) < 2:
        raise InputError("Every row that has an image is of one class, so images cannot be scored.")
