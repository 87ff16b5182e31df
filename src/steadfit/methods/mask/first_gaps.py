"""Gaps in columns that had (almost) none in training, about which no model has learnt anything.

Trees would send such a gap down an arbitrary branch. It is instead scored as the average over a
few values of its column, which works alike for every base estimator.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from steadfit.damage.summaries import frequencies
from steadfit.learn.parallel import blocks
from steadfit.table import QUANTILES, Cells, Schema

_STAND_INS = 16
_GAPS_TO_LEARN_FROM = 20
_CELLS_AT_ONCE = 1 << 18


def stand_ins(cells: Cells, schema: Schema, seed: int) -> np.ndarray:
    """Return rows of evenly spaced quantiles, with NaN in the columns whose gaps can be learnt."""
    rows = np.full((_STAND_INS, len(cells.names)), np.nan)
    levels = (np.arange(_STAND_INS) + 0.5) / _STAND_INS
    gaps = cells.missing.sum(axis=0)
    for j in np.flatnonzero(gaps < min(_GAPS_TO_LEARN_FROM, len(cells) / 10)).tolist():
        column = schema.columns[j]
        if cells.levels[j]:
            rows[:, j] = np.searchsorted(frequencies(cells, j).cumsum(), levels)
        elif column.whole:
            # Not interpolated: the 0 and 1 of a flag have no values between them.
            known = cells.values[:, j]
            rows[:, j] = np.nanquantile(known, levels, method="nearest").clip(*column.span)
        else:
            rows[:, j] = np.interp(levels, QUANTILES, column.quantiles)
    return np.random.default_rng(seed).permuted(rows, axis=0)


def averaged(
    predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Return ``predict(x)``; for a row with a first gap, its mean over the stand-ins ``others``."""
    prediction = predict(x)
    gapped = np.flatnonzero((np.isnan(x) & ~np.isnan(others[0])).any(axis=1))
    if not len(gapped):
        return prediction
    for block in blocks(len(gapped), max(_CELLS_AT_ONCE // x.shape[1], 1)):
        rows = gapped[block]
        copies = np.where(np.isnan(x[rows, None]), others, x[rows, None])
        each = predict(copies.reshape(-1, x.shape[1]))
        prediction[rows] = each.reshape(len(rows), len(others), -1).mean(axis=1)
    return prediction
