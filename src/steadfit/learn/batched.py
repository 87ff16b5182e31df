"""Linear algebra on very many small problems at once, for the mixtures."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from steadfit.learn.parallel import blocks

_MOST_NUMBERS = 150_000


def by_number_of_gaps(z: np.ndarray, copies: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows that have m gaps, and their (m, rows) gapped columns.

    They come few enough at a time for ``copies`` matrices of each to stay in the cache.
    """
    missing = np.isnan(z)
    counts = missing.sum(1)
    for m in np.unique(counts):
        alike = np.flatnonzero(counts == m)
        size = max(_MOST_NUMBERS // (copies * max(m * m, z.shape[1])), 1)
        for block in blocks(len(alike), size):
            rows = alike[block]
            yield rows, np.nonzero(missing[rows])[1].reshape(len(rows), m).T


def sums(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Add up the rows of ``values`` by group."""
    if (width := values.shape[1]) == 1 or values.size < 10_000:
        places = (groups[:, None] * width + np.arange(width)).ravel()
        totals = np.bincount(places, values.ravel(), size * width)
        return totals.reshape(size, width).astype(values.dtype)
    ones, each = np.ones(len(groups), values.dtype), np.arange(len(groups) + 1)
    return sparse.csc_array((ones, groups, each), shape=(size, len(groups))) @ values


def invert_(matrices: np.ndarray) -> np.ndarray:
    """Invert positive definite (m, m, ...) matrices in place, and return their log-determinants.

    For small ones, Gauss-Jordan steps over the whole batch are several times quicker than LAPACK.
    """
    if len(matrices) > 40 or (len(matrices) > 4 and matrices[0, 0].size < 32):
        stack = np.moveaxis(matrices, (0, 1), (-2, -1))
        log_determinant = np.linalg.slogdet(stack)[1]
        stack[...] = np.linalg.inv(stack)
        return log_determinant
    log_determinant = np.zeros(matrices.shape[2:], matrices.dtype)
    product = np.empty_like(matrices)
    for i in range(len(matrices)):
        pivot = np.maximum(matrices[i, i], 1e-6)
        log_determinant += np.log(pivot)
        column = matrices[:, i].copy()
        column[i] = 0
        matrices[:, i] = 0
        matrices[i, i] = 1
        matrices[i] /= pivot
        matrices -= np.multiply(column[:, None], matrices[i], out=product)
    return log_determinant
