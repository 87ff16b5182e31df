"""The HTree-VAE estimator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from steadfit.methods.autoencoder.base import NetworkImputer
from steadfit.methods.htree.network import HTreeNetwork
from steadfit.nn.dense import Weights

PRESETS = {
    "default": HTreeNetwork(),
    "paper": HTreeNetwork(
        beta=0.3,
        members=1,
        epochs=60,
        learning_rate=1e-3,
        anneal=False,
        published=True,
    ),
}


class HTreeVAE(NetworkImputer):
    """Fill gaps and correct measurement error with a tree-routed variational autoencoder.

    The method of Khadem Charvadeh, Yi, Gönen and Faroughi (arXiv:2608.30040). A row's pattern of
    gaps conditions the prior, a model of the gaps, and an encoder whose routes split and
    reconverge. The route that a row takes is its subgroup.

    Parameters
    ----------
    accurate : dict, optional
        From each error-prone column to the column that holds its accurate value in a validation
        subset. ``transform`` completes the accurate column, and new rows need not have it.
    preset : {"default", "paper"}
        Gives every argument below that is None. ``"paper"`` is one network whose decoded values
        are the result. ``"default"`` trains four in folds, hides more cells from them, and ends
        with a regression on the validated rows.
    width : int, optional
        Units in each layer of the encoder and the decoder.
    depth, branches : int, optional
        The number of decision points (3), and of branches at each (2).
    latent : int, optional
        The size of z.
    beta : float, optional
        The weight of the KL term.
    entropy : float, optional
        The weight of the term that keeps all branches in use (0.1).
    importance_draws : int, optional
        1 trains on the evidence lower bound. More train on the importance-weighted bound with
        that many draws, and fill by importance weighting.
    members : int, optional
        The number of networks and folds. With 1 there are no held-out rows, so ``scores_`` is
        empty (use ``score_columns``) and SDs come from training rows.
    epochs : float, optional
    batch_size : int, optional
    learning_rate : float, optional
    anneal : bool, optional
        Whether the learning rate falls to zero.
    categorical : list of column names, optional
        Columns to read as categories whatever they look like.
    missing : value, list or dict, optional
        Codes that stand for a gap, such as -999.
    device : str, optional
        Where to train; a GPU if there is one. Filling runs on NumPy.
    random_state : int, default=0

    Examples
    --------
    >>> from steadfit.datasets import make_subgroup_cohort
    >>> cohort = make_subgroup_cohort((50, 200, 50, 200))
    >>> model = HTreeVAE({"severity_recorded": "severity"}, epochs=5).fit(cohort.train)
    >>> int(model.transform(cohort.test).isna().sum().sum())
    0
    """

    _presets = PRESETS
    network_: HTreeNetwork

    def __init__(
        self,
        accurate: Mapping[str, str] | None = None,
        *,
        preset: str = "default",
        width: int | None = None,
        depth: int | None = None,
        branches: int | None = None,
        latent: int | None = None,
        beta: float | None = None,
        entropy: float | None = None,
        importance_draws: int | None = None,
        members: int | None = None,
        epochs: float | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        anneal: bool | None = None,
        categorical: Any = None,
        missing: Any = None,
        device: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.accurate = accurate
        self.preset = preset
        self.width = width
        self.depth = depth
        self.branches = branches
        self.latent = latent
        self.beta = beta
        self.entropy = entropy
        self.importance_draws = importance_draws
        self.members = members
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.anneal = anneal
        self.categorical = categorical
        self.missing = missing
        self.device = device
        self.random_state = random_state

    def subgroups(self, X: Any) -> np.ndarray:
        """Return each row's route through the first member, from 0 to ``branches**depth - 1``.

        The root's choice is the leading digit in base ``branches``, so dividing by ``branches``
        merges the routes that part last. Routes are learnt for imputing, and need not be
        clinical subgroups.
        """

        def route(weights: Weights, x: np.ndarray, seen: np.ndarray) -> np.ndarray:
            choices = [p.argmax(-1) for p in self.network_.encode(weights, x, seen).routes]
            return np.asarray(
                np.ravel_multi_index(choices, [self.network_.branches] * len(choices))
            )

        return self._run(route, self._cells(X), 0).astype(int)

    def embed(self, X: Any) -> np.ndarray:
        """Return each row's posterior mean of z under the first member, (rows, latent)."""
        return self._run(lambda *inputs: self.network_.encode(*inputs).mean, self._cells(X), 0)
