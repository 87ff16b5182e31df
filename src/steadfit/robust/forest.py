"""Boosted trees as a member of the default model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import run_all
from steadfit.learn.trees import Trees, fit_trees
from steadfit.robust.folded import Folds, across
from steadfit.store import stored


@stored
@dataclass
class Forest:
    """One model for new rows and, while fitting goes on, one for each fold."""

    whole: Trees
    folded: list[Trees]

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        start: np.ndarray,
        taught: Outcome,
        true: Outcome,
        folds: np.ndarray,
        members: int,
        settings: Mapping[str, Any],
    ) -> Forest:
        """Boost from ``start`` toward ``taught``, and stop on each fold's ``true`` outcome.

        The folds say how many rounds suit the table. A model of all its rows is then both better
        and quicker than their average, unless the one fold model has seen nearly all of them.
        """
        settings = {**settings, "add_gaps": False}
        owner = folds % members if members > 1 else folds
        fit = partial(_fit_fold, x, start, taught, true, owner, settings)
        folded = run_all(fit, range(members), settings["n_jobs"])
        if members == 1:
            return cls(folded[0], folded)
        more = (members / (members - 1)) ** 0.5  # more rows bear more rounds
        rounds = round(more * np.mean([trees.booster.current_iteration() for trees in folded]))
        settings["params"] = {**settings["params"], "num_iterations": max(rounds, 1)}
        return cls(fit_trees(x, taught, start=(start, None), **settings), folded)

    def raw(self, x: np.ndarray, folds: Folds = None) -> np.ndarray:
        """Return what the trees add to their starting scores."""
        if folds is None:
            return self.whole.raw(x)
        return across(len(self.folded), folds, lambda m, rows: self.folded[m].raw(x[rows]))


def _fit_fold(
    x: np.ndarray,
    start: np.ndarray,
    taught: Outcome,
    true: Outcome,
    folds: np.ndarray,
    settings: Mapping[str, Any],
    member: int,
) -> Trees:
    own, held = folds != member, folds == member
    return fit_trees(
        x[own],
        taught.take(own),
        held=(x[held], true.take(held)),
        start=(start[own], start[held]),
        **{**settings, "seed": settings["seed"] + member},
    )
