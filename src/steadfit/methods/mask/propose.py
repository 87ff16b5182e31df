"""Proposing panels from a table."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from steadfit.learn.outcome import Outcome
from steadfit.learn.trees import fit_trees
from steadfit.table.cells import Cells
from steadfit.table.windows import AGE

PROPOSED = 4
"""How many panels are proposed at most, by default."""

_MOST_ROWS, _MOST_COLUMNS = 20_000, 500
_ALIKE = 0.7
_LEAST_IMPORTANCE = 0.01
_FEW_GAPS = 0.01
_LOSS_ELSEWHERE = 0.05  # a panel that is never absent here may still be absent at another site


def propose(
    cells: Cells, outcome: Outcome, most: int, seed: int, n_jobs: int | None = None
) -> dict[str, list[str]]:
    """Group columns that go missing or move together, and return the groups that matter most."""
    rows = np.random.default_rng(seed).permutation(len(cells))[:_MOST_ROWS]
    cells, outcome = cells.take(rows), outcome.take(rows)
    trees = fit_trees(
        cells.values,
        outcome,
        cells.levels,
        params={"num_iterations": 60},
        add_gaps=False,
        seed=seed,
        n_jobs=n_jobs,
    )
    gain = pd.Series(trees.importance(), cells.names)
    # A signal's age goes wherever the signal goes, and lends it its importance.
    for name in [name for name in cells.names if name + AGE in cells.names][::-1]:
        gain[name] = gain.get(name, 0.0) + gain.pop(name + AGE)
    gain = (gain / (gain.sum() or 1.0)).sort_values(ascending=False, kind="stable")[:_MOST_COLUMNS]
    cells = cells.select(cells.positions(gain.index))
    group = _groups(cells)
    worth = {}
    for members in (np.flatnonzero(group == number) for number in np.unique(group)):
        absent = (2 * cells.missing[:, members].sum(axis=1) >= len(members)).mean()
        if (importance := gain.iloc[members].sum()) >= _LEAST_IMPORTANCE:
            worth[tuple(gain.index[members])] = importance * (absent + _LOSS_ELSEWHERE)
    best = sorted(worth, key=lambda names: -worth[names])[:most]
    return {f"{names[0]} panel": list(names) for names in best}


def _groups(cells: Cells) -> np.ndarray:
    """Cluster columns by their gaps where they have some, and else by their values.

    Correlated values only strengthen shared gaps: a cuff and an arterial line agree, but one is
    there when the other is not.
    """
    if len(cells.names) < 2:
        return np.zeros(len(cells.names), dtype=int)
    ranks = pd.DataFrame(cells.values).rank()
    values = np.abs(_correlation((ranks - ranks.mean()).fillna(0).to_numpy()))
    gaps = _correlation(cells.missing - cells.missing.mean(axis=0))
    complete = cells.missing.mean(axis=0) < _FEW_GAPS
    alike = np.where(
        np.outer(complete, complete), np.maximum(values, gaps), gaps * (1 + values / 4)
    )
    distance = np.clip(1 - alike[np.triu_indices_from(alike, 1)], 0, None)
    return np.asarray(fcluster(linkage(distance, "average"), 1 - _ALIKE, "distance"))


def _correlation(centred: np.ndarray) -> np.ndarray:
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return np.asarray(unit.T @ unit)
