"""Which rows and columns of a large table each part of the fit looks at."""

from __future__ import annotations

import numpy as np
from scipy.cluster import hierarchy

from steadfit.damage.summaries import thinned
from steadfit.learn.standard import Standardiser
from steadfit.robust.filling.coding import MOST_GROUPS
from steadfit.table.cells import Cells

_ONE_BLOCK = 100  # dimensions
_FILLED, _READ = 32, 16
_FEWEST_PER_COLUMN = 500


def choose_rows(known: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Return shuffled rows: up to ``most``, and more for columns that those hardly show."""
    order = rng.permutation(len(known))
    chosen = np.zeros(len(known), dtype=bool)
    chosen[order[:most]] = True
    scarce = np.flatnonzero((known[chosen].sum(0) < _FEWEST_PER_COLUMN) & (len(known) > most))
    for j in scarce:
        extra = min(_FEWEST_PER_COLUMN, max(most // len(scarce), 50))
        chosen[order[known[order, j]][:extra]] = True
    return order[chosen[order]]


def hold_out(known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark an eighth of each column's known cells, at most 2,000 of them."""
    hidden = np.zeros(known.shape, dtype=bool)
    for j, column in enumerate(known.T):
        rows = np.flatnonzero(column)
        hidden[rng.choice(rows, min(len(rows) // 8, 2_000), replace=False), j] = True
    return hidden


def split_columns(cells: Cells) -> list[tuple[list[int], list[int]]]:
    """Return blocks: the columns that each one fills, and the related ones that it also reads."""
    widths = np.clip(np.array(cells.levels) - 1, 1, MOST_GROUPS - 1)
    if widths.sum() <= _ONE_BLOCK:
        return [(list(range(len(widths))), [])]
    related = _relatedness(cells)
    distances = 1 - related[np.triu_indices(len(related), 1)]
    tree = hierarchy.to_tree(hierarchy.linkage(distances.clip(0), "average"))
    blocks: list[list[int]] = [[]]
    waiting = [tree]
    while waiting:  # Clusters that fit in a block are never cut.
        node = waiting.pop()
        if node.count > _FILLED or widths[columns := node.pre_order()].sum() > _FILLED:
            waiting += [node.left, node.right]
        elif widths[blocks[-1] + columns].sum() > _FILLED:
            blocks.append(columns)
        else:
            blocks[-1] += columns
    return [(block, _context(related, block, widths)) for block in blocks]


def _context(related: np.ndarray, block: list[int], widths: np.ndarray) -> list[int]:
    """Return the outside columns that add most to what the block's own columns say."""
    inside = related[np.ix_(block, block)] - np.eye(len(block))
    gain = related[block] ** 4 * (1.05 - inside.max(1, keepdims=True) ** 2)
    order = [int(j) for j in np.argsort(-gain.sum(0), kind="stable") if j not in block]
    return order[: np.searchsorted(widths[order].cumsum(), _READ, side="right")]


def _relatedness(cells: Cells) -> np.ndarray:
    """Return the largest absolute correlation between any dimensions of each pair of columns."""
    values = thinned(cells.values, 3_000).copy()
    for j, levels in enumerate(cells.levels):
        if levels > MOST_GROUPS:
            values[:, j] %= MOST_GROUPS
    few = Cells.exact(values, cells.names, np.minimum(cells.levels, MOST_GROUPS).tolist())
    scale = Standardiser.fit(few)
    x = scale.transform(few).clip(-3, 3).astype(np.float32)
    x /= np.linalg.norm(x, axis=0) + 1e-9
    starts = np.flatnonzero(np.diff(scale.owner, prepend=-1))
    parts = np.array_split(x.T, 1 + x.shape[1] // 500)
    across = np.vstack([np.maximum.reduceat(np.abs(part @ x), starts, axis=1) for part in parts])
    return np.maximum.reduceat(across, starts, axis=0).astype(float)
