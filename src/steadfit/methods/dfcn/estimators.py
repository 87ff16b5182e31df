"""DFCN as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from steadfit.learn.base import TableClassifier, TablePredictor, TableRegressor
from steadfit.learn.fitting import all_or_nothing
from steadfit.methods.arguments import chosen_settings
from steadfit.methods.dfcn.fitted import fit_model
from steadfit.methods.dfcn.settings import PRESETS
from steadfit.methods.networks import weighted_rows
from steadfit.table.cells import Cells

_KINDS = {
    "dfcn": "DFCN. A network that predicts the outcome and reconstructs masked inputs",
    "fcn": "FCN. A network that predicts the outcome",
    "sdae": "SDAE. A network with a bottleneck that predicts and reconstructs masked inputs",
    "dae": "DAE. A linear model on the bottleneck of a denoising autoencoder",
    "forest": "Masked random forest. Bagged trees",
}


class _DFCN(TablePredictor):
    def __init__(
        self,
        preset: str = "default",
        *,
        variant: str = "dfcn",
        masking: float | Sequence[float] | None = None,
        hidden: Sequence[int] | None = None,
        reconstruction: float | None = None,
        epochs: float | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        trees: int | None = None,
        validation_share: float | None = None,
        categorical: Any = None,
        missing: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.preset = preset
        self.variant = variant
        self.masking = masking
        self.hidden = hidden
        self.reconstruction = reconstruction
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.trees = trees
        self.validation_share = validation_share
        self.categorical = categorical
        self.missing = missing
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit every candidate and keep the best. Rows of one group are held out together."""
        settings = chosen_settings(PRESETS, self)
        data = weighted_rows(*self._training_data(X, y, sample_weight, groups))
        self.model_, metric, scores = fit_model(
            *data, settings, self._seed(), self.device, self.n_jobs
        )
        self.sweep_ = {"masking": settings.candidates, metric: scores}
        best = np.argmax(scores) if metric == "auroc" else np.argmin(scores)
        self.masking_ = float(settings.candidates[best])
        return self

    def _predict_cells(self, cells: Cells) -> np.ndarray:
        return self.model_.predict(cells)

    def describe(self) -> dict[str, str]:
        """Return facts about the fitted model in plain sentences, by topic."""
        check_is_fitted(self)
        method = f"{_KINDS[self.variant]}, trained with {self.masking_:.0%} of inputs masked."
        if (tried := len(self.sweep_["masking"])) > 1:
            method += f" That share was the best of {tried} on heavily masked validation rows."
        return {"Method": method} | super().describe()


class DFCNClassifier(_DFCN, TableClassifier):
    """A classifier trained on randomly masked inputs, so that any subset of them will do.

    The method is that of Çallı et al., PLoS ONE 16(7): e0255301, 2021. A setting left as None
    takes the preset's value.

    Parameters
    ----------
    preset : {"default", "paper"}
        "default" chooses by log-loss and calibrates risks for the number of available inputs.
        "paper" chooses by pooled AUROC, with a larger network and longer training.
    variant : {"dfcn", "fcn", "sdae", "dae", "forest"}
        FCN has no decoder. SDAE has a bottleneck. DAE has one too, learns to reconstruct first,
        and then trains only the classifier. "forest" is a random forest on ten masked copies.
    masking : float or sequence of float, optional
        The chance that an input is masked, or candidates for it; by default 0, 0.1, ..., 0.9.
        The paper's "NIM" models have 0.
    hidden : tuple of int, optional
        The widths of the encoder's layers.
    reconstruction : float, optional
        The weight of the reconstruction loss, times the number of inputs.
    epochs : float, optional
    batch_size : int, optional
    learning_rate : float, optional
    trees : int, optional
        For the forest.
    validation_share : float, optional
        The share of patients held out, to the nearest of 1/2, 1/3, 1/4, ...
    categorical, missing : optional
        Columns to read as categories, and further codes that mean "missing".
    device : str, optional
        Where networks train; by default a GPU if there is one. Scoring never needs torch.
    n_jobs : int, optional
        Threads for the forest.
    random_state : int, default 0

    Attributes
    ----------
    classes_ : ndarray
    masking_ : float
        The chosen probability.
    sweep_ : dict of ndarray
        Each candidate's "masking", and its validation "auroc", "log_loss" or "rmse".
    model_ : DFCNModel
    """


class DFCNRegressor(_DFCN, TableRegressor):
    """DFCN for a numeric outcome, under squared error. See :class:`DFCNClassifier`."""
