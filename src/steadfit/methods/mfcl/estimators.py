"""MFCL as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from steadfit.damage import Damage
from steadfit.learn.base import ErrorSD, TableClassifier, TablePredictor, TableRegressor
from steadfit.learn.fitting import all_or_nothing
from steadfit.methods.arguments import chosen_settings
from steadfit.methods.mfcl.plot import plot_changes
from steadfit.methods.mfcl.settings import PRESETS
from steadfit.methods.mfcl.training import fit_network
from steadfit.methods.networks import weighted_rows
from steadfit.table.cells import Cells


class _MFCL(TablePredictor):
    def __init__(
        self,
        preset: str = "default",
        *,
        error_sd: ErrorSD = None,
        grades: Mapping[str, str] | None = None,
        hidden: Sequence[int] | None = None,
        trunk: Sequence[int] | None = None,
        rank: int | str | None = None,
        members: int | None = None,
        augment: Damage | float | None = None,
        copies: int | None = None,
        epochs: float | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        categorical: Any = None,
        missing: Any = None,
        device: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.preset = preset
        self.error_sd = error_sd
        self.grades = grades
        self.hidden = hidden
        self.trunk = trunk
        self.rank = rank
        self.members = members
        self.augment = augment
        self.copies = copies
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.categorical = categorical
        self.missing = missing
        self.device = device
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the networks. Rows with the same value in ``groups`` are held out together."""
        settings = chosen_settings(PRESETS, self)
        data = weighted_rows(*self._training_data(X, y, sample_weight, groups))
        self.network_ = fit_network(*data, settings, self._seed(), self.device)
        return self

    def _predict_cells(self, cells: Cells) -> np.ndarray:
        return self.network_.predict(cells)

    def predict_members(self, X: Any, error_sd: ErrorSD = None) -> np.ndarray:
        """Return each member's predictions, (members, rows, classes or 1), not recalibrated."""
        cells = self._cells(X, error_sd)
        return self.network_.predict_members(cells)

    def weight_changes(self) -> pd.DataFrame:
        """Return how far each input's weights (columns) move when one input (rows) is missing.

        Each value is the length of the change in the input's first-layer weights, for a row
        that is otherwise average, as a share of a typical input's weights.
        """
        check_is_fitted(self)
        names = list(self.schema_.names)
        index, columns = pd.Index(names, name="missing"), pd.Index(names, name="weights of")
        return pd.DataFrame(self.network_.weight_changes(), index=index, columns=columns)

    def plot_weight_changes(self, ax: Any = None, most: int = 40) -> Any:
        """Draw :meth:`weight_changes` for at most ``most`` inputs, and return the figure."""
        return plot_changes(self.weight_changes(), ax, most)

    def describe(self) -> dict[str, str]:
        """Return facts about the fitted model in plain sentences, by topic."""
        check_is_fitted(self)
        members, _, units = self.network_.weights["first_base"].shape
        count = "One network" if members == 1 else f"The mean of {members} networks"
        method = (
            f"MFCL. {count}, whose first layer of {units} units takes its weights from each "
            "row's values, gaps and measurement errors."
        )
        return {"Method": method} | super().describe()


class MFCLClassifier(_MFCL, TableClassifier):
    """A classifier whose first layer is modulated by which inputs are missing or unreliable.

    The method is that of Abdelhack et al., "A Modulation Layer to Increase Neural Network
    Robustness Against Data Quality Issues". A setting left as None takes the preset's value.

    Parameters
    ----------
    preset : str, default "default"
        "default" averages four low-rank networks, trained on damaged copies and stopped early.
        "paper" (breast cancer), "paper_oasis", "paper_actfast", "paper_actfast_mortality" and
        "paper_copd" are the published settings for each task.
    error_sd : dict, optional
        For an input, its error SD: a number, ``inf``, or the column that holds it.
    grades : dict, optional
        For an input, the column that holds its quality label or device name.
    hidden, trunk : tuple of int, optional
        The widths of the main layers, of which the first is modulated, and of the trunk.
    rank : int or "full", optional
        The rank of the change that the signal makes to the weights.
    members : int, optional
        How many networks are trained, as one batch, and averaged.
    augment : float or Damage, optional
        What spoils the copies of the table: a share of cells to hide, or any damage; 0 for no
        copies. The paper's variant for complete data is ``preset="paper", augment=0.2``.
    copies : int, optional
        How many damaged copies are appended.
    epochs : float, optional
        Passes over the table and its copies.
    batch_size : int, optional
    learning_rate : float, optional
    categorical, missing : optional
        Columns to read as categories, and further codes that mean "missing".
    device : str, optional
        Where to train; by default a GPU if there is one. Scoring runs on NumPy.
    random_state : int, default 0

    Attributes
    ----------
    classes_ : ndarray
    network_ : MFCLNetwork
    """


class MFCLRegressor(_MFCL, TableRegressor):
    """MFCL for a numeric outcome, under squared error. See :class:`MFCLClassifier`."""
