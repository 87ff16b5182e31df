"""Scoring each training row with the fold model that never saw it."""

from collections.abc import Callable

import numpy as np

Folds = np.ndarray | None
"""Each row's fold, or ``None`` for new rows."""


def across(
    members: int, folds: np.ndarray, score: Callable[[int, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Join ``score(member, rows)``. Fewer members than folds take the folds in turn."""
    owner = folds % members
    parts = [score(m, np.flatnonzero(owner == m)) for m in range(members)]
    result = np.empty((len(folds), parts[0].shape[1]))
    result[np.argsort(owner, kind="stable")] = np.concatenate(parts)
    return result
