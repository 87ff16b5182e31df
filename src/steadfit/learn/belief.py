"""What an imputer believes about each cell, and how good that belief is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadfit.table.cells import Cells

FEWEST_SCORED = 5

Score = dict[str, Any]
"""One column's row of an imputer's ``scores_``."""


@dataclass
class Belief:
    """A distribution for every cell. Only the entries of missing cells are read.

    Attributes
    ----------
    mean, sd : array of shape (rows, columns)
        For numeric columns, in the column's own unit.
    chances : dict
        For the position of each categorical column, probabilities of shape (rows, levels).
    """

    mean: np.ndarray
    sd: np.ndarray
    chances: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def blank(cls, rows: int, columns: int) -> Belief:
        """Return zeros, to be written over."""
        return cls(np.zeros((rows, columns)), np.zeros((rows, columns)))

    def place_(self, part: Belief, columns: np.ndarray, rows: Any = slice(None)) -> None:
        """Copy in a belief about the first of ``columns``, in the given rows."""
        for k, j in enumerate(columns[: part.mean.shape[1]].tolist()):
            self.mean[rows, j], self.sd[rows, j] = part.mean[:, k], part.sd[:, k]
            if k in part.chances:
                self.chances.setdefault(j, part.chances[k])[rows] = part.chances[k]

    def best(self) -> np.ndarray:
        """Return the means, and for categorical columns the code of the likeliest level."""
        values = np.array(self.mean, dtype=float)
        for j, chances in self.chances.items():
            values[:, j] = chances.argmax(1)
        return values

    def spread(self) -> np.ndarray:
        """Return the SDs; for a category, that of the 0/1 event "the likeliest level is right"."""
        sd = np.array(self.sd, dtype=float)
        for j, chances in self.chances.items():
            top = chances.max(1).clip(0, 1)
            sd[:, j] = np.sqrt(top * (1 - top))
        return sd

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw every cell on its own."""
        values = self.mean + self.sd * rng.standard_normal(self.mean.shape)
        for j, chances in self.chances.items():
            values[:, j] = draw_levels(chances, rng)
        return values


def draw_levels(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one code for each row of probabilities."""
    edges = chances.cumsum(1)
    return (edges[:, :-1] < rng.random((len(edges), 1)) * edges[:, -1:]).sum(1)


def commonest(cells: Cells) -> np.ndarray:
    """Return each column's mean or commonest code: the guess that ignores the row."""
    guess = np.full(len(cells.names), np.nan)
    for j, levels in enumerate(cells.levels):
        known = cells.values[:, j][~np.isnan(cells.values[:, j])]
        if len(known):
            guess[j] = np.bincount(known.astype(int)).argmax() if levels else known.mean()
    return guess


def sensible_bounds(cells: Cells, accurate: list[int]) -> np.ndarray:
    """Return a range for each column that gives away no single row's extreme value.

    Each end is the mean of the three most extreme values, so it is exact where values pile up
    at a limit. A validation subset has not seen the whole range, so its column gets more room.
    """
    bounds = np.zeros((2, len(cells.names)))
    for j, levels in enumerate(cells.levels):
        if levels:
            bounds[1, j] = levels - 1
            continue
        known = np.sort(cells.values[:, j][~np.isnan(cells.values[:, j])])
        # Differences from the extreme are exactly 0 in a pile, where a plain mean could round.
        low, high = (end[0] + (end - end[0]).mean() for end in (known[:3], known[::-1][:3]))
        inner = np.quantile(known, [0.01, 0.99])
        if reach := 5 * (inner[1] - inner[0]):  # artefacts lie beyond it
            low, high = max(low, inner[0] - reach), min(high, inner[1] + reach)
        if j in accurate:
            low, high = low - (high - low), high + (high - low)
            low = max(low, 0.0) if known[0] >= 0 else low
        bounds[:, j] = low, high
    return bounds


def score_cells(
    cells: Cells, hidden: np.ndarray, guess: np.ndarray, sd: np.ndarray, plain: np.ndarray
) -> list[Score]:
    """Score each column on its hidden cells. ``plain`` is (columns,), the rest (rows, columns)."""
    return [
        score_column(cells.values[at, j], guess[at, j], sd[at, j], plain[j], cells.levels[j] > 0)
        for j, at in enumerate(hidden.T)
    ]


def score_column(
    truth: np.ndarray, guess: np.ndarray, sd: np.ndarray, plain: float, categorical: bool
) -> Score:
    """Compare guesses at a column's hidden cells with the truth, and with one plain guess."""
    error = baseline = coverage = skill = float("nan")
    if len(truth) >= FEWEST_SCORED:
        if categorical:
            error, baseline = float(np.mean(truth != guess)), float(np.mean(truth != plain))
        else:
            error = float(np.sqrt(np.mean((truth - guess) ** 2)))
            baseline = float(np.sqrt(np.mean((truth - plain) ** 2)))
            coverage = float(np.mean(np.abs(truth - guess) <= 1.96 * sd))
        if baseline > 0:
            skill = 1 - error / baseline
    return {
        "measure": "error rate" if categorical else "RMSE",
        "hidden": len(truth),
        "error": error,
        "baseline": baseline,
        "skill": skill,
        "coverage": coverage,
    }
