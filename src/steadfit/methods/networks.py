"""What the MFCL and DFCN predictors share."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import blocks
from steadfit.table.cells import Cells

BLOCK = 2048
"""Rows scored at once: few enough for a layer's outputs to stay in the processor's cache."""


def weighted_rows(cells: Cells, outcome: Outcome) -> tuple[Cells, Outcome]:
    """Leave out the rows whose weight is 0, so that no fold is made of them alone."""
    if outcome.weight.all():
        return cells, outcome
    rows = np.flatnonzero(outcome.weight)
    return cells.take(rows), outcome.take(rows)


def in_blocks(function: Callable[[Cells], np.ndarray], cells: Cells) -> np.ndarray:
    """Apply a function to a few rows at a time, and join its results along their row axis, -2."""
    parts = [function(cells.take(rows)) for rows in blocks(len(cells), BLOCK)]
    return np.concatenate(parts, axis=-2)
