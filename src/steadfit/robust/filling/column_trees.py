"""Boosted trees for one column, which catch the rules and steps that mixtures smooth over."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.damage.summaries import standard
from steadfit.learn.outcome import Outcome, link, unlink
from steadfit.learn.parallel import run_all
from steadfit.learn.trees import Trees, fit_trees
from steadfit.robust.filling.coding import LevelGroups
from steadfit.store import stored
from steadfit.table.cells import Cells

_FEWEST_KNOWN = 40
_MOST_CLASSES = 32
_SETTINGS = {"learning_rate": 0.12, "lambda_l2": 2.0, "min_data_per_group": 10}


@stored
@dataclass
class ColumnTrees:
    """Trees that read the other columns as they are, gaps included."""

    column: int
    trees: Trees
    start: np.ndarray
    scale: float
    groups: LevelGroups | None

    @classmethod
    def fit(
        cls, cells: Cells, damaged: np.ndarray, column: int, bounds: np.ndarray, seed: int
    ) -> ColumnTrees:
        """Fit to the rows, and to ``damaged``: copies of the first ones with more gaps."""
        known, y = ~np.isnan(cells.values[:, column]), cells.values[:, column]
        copied = np.flatnonzero(known[: len(damaged)])
        x = np.delete(np.vstack([cells.values[known], damaged[copied]]), column, axis=1)
        y = np.concatenate([y[known], y[copied]])
        groups = LevelGroups.fit(cells, column, _MOST_CLASSES) if cells.levels[column] else None
        if groups:
            outcome, scale = Outcome.of(groups.of(y), groups.size), 1.0
            start = unlink(outcome.prior + 1e-4, groups.size)
        else:
            centre, spread = standard(y[:, None])
            start, scale = centre / spread, float(spread[0])
            outcome = Outcome.of((y.clip(*bounds[:, column]) - centre) / spread)
        settings = _SETTINGS | {
            "num_iterations": int(np.clip(1.2 * len(x) ** 0.5, 25, 150)),
            "num_leaves": int(np.clip(len(x) ** 0.5 / 2.5, 6, 31)),
            "min_data_in_leaf": 10 if len(copied) else 5,
            # Each level has its own trees, and those of a rare one would mostly split on noise.
            "min_gain_to_split": 1.5 if outcome.classes > 2 else 0.0,
        }
        trees = fit_trees(
            x,
            outcome,
            np.delete(cells.levels, column).tolist(),
            params=settings,
            start=(np.tile(start, (len(x), 1)), None) if groups else None,
            seed=seed,
        )
        return cls(column, trees, start, scale, groups)

    def predict(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return the levels' probabilities, or one column of numbers."""
        raw = self.trees.raw(np.delete(values, self.column, axis=1), n_jobs) + self.start
        return self.groups.shared(link(raw, self.groups.size)) if self.groups else raw * self.scale


def _cost(cells: Cells, column: int) -> float:
    """Return about how many seconds one column's trees take to fit."""
    levels = cells.levels[column]
    outputs = min(levels, _MOST_CLASSES) if levels > 2 else 1
    return outputs * (0.01 + 3e-7 * len(cells) * (len(cells.names) + 10))


def fit_column_trees(
    cells: Cells,
    seen: Cells,
    wanted: int,
    bounds: np.ndarray,
    seconds: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[ColumnTrees]:
    """Fit trees for as many columns as time allows: categories first, then the most gapped."""
    gaps, chosen = cells.missing.mean(0), []
    enough = (~seen.missing).sum(0) >= _FEWEST_KNOWN
    for j in sorted(range(wanted), key=lambda j: (not cells.levels[j], -gaps[j])):
        varied = np.nanmax(seen.values[:, j]) > np.nanmin(seen.values[:, j])
        if len(gaps) > 1 and enough[j] and varied and seconds > 0:
            seconds -= _cost(cells, j) / 3
            chosen.append(j)
    # A table with few gaps does not show the trees what to do without several inputs.
    damaged = seen.values[: len(seen) // 2 if gaps.mean() < 0.2 else 0]
    lost = rng.random(damaged.shape) < rng.uniform(0.1, 0.8, (len(damaged), 1))
    fit = partial(_one_column, seen, np.where(lost, np.nan, damaged), bounds)
    return run_all(fit, [(j, int(rng.integers(2**31))) for j in chosen], n_jobs)


def _one_column(
    seen: Cells, damaged: np.ndarray, bounds: np.ndarray, job: tuple[int, int]
) -> ColumnTrees:
    column, seed = job
    return ColumnTrees.fit(seen, damaged, column, bounds, seed)
