"""How much work a default model does, and the settings that follow from a table's size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadfit.errors import InputError

MANY_CLASSES = 6
_ROWS_A_STEP = 85  # a third of a batch, so the network sees each damaged row three times
_MOST_CELLS = 2**24


@dataclass(frozen=True)
class Effort:
    """One setting of ``effort=``.

    Attributes
    ----------
    folds, members : int
        Rows are split into ``folds``, and the first ``members`` are each held out from a model.
    copies : int
        Damaged copies of a small table that the trees see.
    tree_rows : int
        The most damaged rows that the trees see, unless the table itself has more.
    rate, plain_rate : float
        The learning rates of the rehearsed trees, and of those that see no damage.
    steps, width : int
        The network's training steps on 4,000 rows, and its layers' size; 0 steps for none.
    cuts : int
        The most thresholds of the plain trees that the network is handed.
    restoring : float
        The weight of the network's second loss, for restoring hidden cells.
    teaching : float
        The share of a label that the clean models' prediction replaces, if labels are all noise.
    """

    folds: int
    members: int
    copies: int
    tree_rows: int
    rate: float
    plain_rate: float
    steps: int
    width: int
    cuts: int = 24
    restoring: float = 0.4
    teaching: float = 0.88

    def for_table(self, rows: int, classes: int) -> Effort:
        """Return the settings for a table of this size; ``classes`` is 0 for a number."""
        # On few rows, a threshold is mostly chance.
        effort = replace(self, cuts=min(self.cuts, rows // 100))
        if rows > 10_000 * self.members:
            # A large table needs fewer rows held out, and gains less from averaging models.
            effort = replace(effort, folds=8, members=1)
        if classes != 2:
            # Such a label says more than yes or no, and repays a larger network and more training.
            effort = replace(effort, steps=2 * self.steps, width=self.width * 4 // 3)
        if classes > MANY_CLASSES:
            # Every round grows a tree for each class.
            effort = replace(effort, plain_rate=min(1.5 * self.plain_rate, 0.21))
            effort = replace(effort, tree_rows=self.tree_rows // 3, copies=3)
        return effort

    def copies_of(self, rows: int, terms: int) -> tuple[int, int]:
        """Return how many damaged copies the trees see, and how many are drawn in all."""
        affordable = max(1, _MOST_CELLS // (rows * terms))
        copies = int(np.clip(self.tree_rows // rows, 1, min(self.copies, affordable)))
        return copies, max(copies, min(_ROWS_A_STEP * self.steps // rows, 60, affordable))

    def taught_share(self, unexplained: float, classes: int) -> float:
        """Return how much of a label to replace, given the loss that the clean models leave.

        Their prediction helps where labels are noisy, as a yes or no always is, and else it only
        hands on their errors.
        """
        return float(self.teaching * min(unexplained, 1) ** (0.4 if classes == 2 else 2))

    def plain_trees(self, rows: int) -> dict[str, Any]:
        """Return arguments of ``fit_trees``."""
        leaves, leaf = int(np.clip(rows**0.5 / 6, 8, 64)), int(np.clip(rows // 20, 2, 5))
        best = {"num_leaves": leaves, "max_bin": 255, "feature_fraction": 0.6, "lambda_l2": 1}
        best |= {"min_data_in_leaf": leaf, "min_sum_hessian_in_leaf": 0.3}
        return _trees(self.plain_rate, best)

    def rehearsed_trees(self, rows: int, copies: int, naive_loss: float) -> dict[str, Any]:
        """Return arguments of ``fit_trees``. Leaf size and penalty grow with the copies."""
        leaves, leaf = int(np.clip(rows**0.5 / 4, 14, 64)), int(np.clip(rows // 20, 2, 15))
        own = {"num_leaves": leaves, "min_data_in_leaf": leaf * copies, "lambda_l2": 5 * copies}
        own |= {"bin_construct_sample_cnt": max(8000, rows // 10)}
        # Soft labels go on giving tiny gains for many rounds, which every prediction would pay for.
        least = naive_loss * self.rate / 300 / max(rows / 10_000, 1) ** 0.5
        return _trees(self.rate, own) | {"min_delta": least}


def _trees(rate: float, params: dict[str, Any]) -> dict[str, Any]:
    common = {"num_iterations": int(60 / rate), "learning_rate": rate, "feature_fraction": 0.45}
    return {"params": common | params, "patience": round(1.4 / rate)}


EFFORTS = {
    "fast": Effort(4, 4, copies=3, tree_rows=12_000, rate=0.3, plain_rate=0.18, steps=0, width=0),
    "default": Effort(
        4, 4, copies=6, tree_rows=36_000, rate=0.24, plain_rate=0.1, steps=560, width=48
    ),
    "thorough": Effort(
        6, 6, copies=12, tree_rows=120_000, rate=0.08, plain_rate=0.04, steps=1400, width=96
    ),
}


def effort_named(name: str) -> Effort:
    if not isinstance(name, str) or name not in EFFORTS:
        raise InputError(f"effort must be one of {', '.join(map(repr, EFFORTS))}, not {name!r}.")
    return EFFORTS[name]
