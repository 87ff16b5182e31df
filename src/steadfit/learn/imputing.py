"""What every imputer shares: filling, draws and hidden-cell scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from steadfit.errors import InputError
from steadfit.learn.base import relabels
from steadfit.learn.belief import Belief, Score, commonest, score_cells, sensible_bounds
from steadfit.learn.fitting import all_or_nothing
from steadfit.learn.modelled import ModelledColumns
from steadfit.learn.parallel import blocks
from steadfit.table import Cells, as_frame, like

Drawer = Callable[[Cells, np.random.Generator], np.ndarray]
"""Takes a batch of rows, and returns their values with the gaps drawn."""

_BATCH_CELLS = 200_000
_SCORE_COLUMNS = ["measure", "hidden", "error", "baseline", "skill", "coverage"]


class TableImputer(OneToOneFeatureMixin, TransformerMixin, ModelledColumns):
    """Base of the imputers.

    A subclass has the arguments ``accurate``, ``categorical``, ``missing`` and ``random_state``,
    and writes ``_learn_and_score``, ``_believe`` and ``_drawer``.

    Attributes
    ----------
    bounds_ : array of shape (2, modelled columns)
        The range that filled numbers are kept in.
    plain_ : array of shape (modelled columns,)
        The guess that ignores the row, against which fills are scored.
    """

    def _learn_and_score(self, cells: Cells, rng: np.random.Generator) -> list[Score]:
        """Fit, and score each column on cells kept out of the fit. Every column has a value."""
        raise NotImplementedError

    def _believe(self, cells: Cells) -> Belief:
        """Return the distribution of each missing cell, given its own row only."""
        raise NotImplementedError

    def _drawer(self, seed: list[int]) -> Drawer:
        """Return what makes one draw. The seed fixes the model's parameters for all its batches."""
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table, which may have gaps. ``y`` is ignored.

        For multiple imputation, make the outcome of the analysis a column of ``X``. For an
        imputer in front of a predictor, leave it out.
        """
        cells = self._fit_modelled(X)
        self.bounds_ = sensible_bounds(cells, self._accurate)
        self.plain_ = commonest(cells)
        self.seed_ = self._seed()
        self.hidden_scores_ = self._learn_and_score(cells, np.random.default_rng(self.seed_))
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of ``X`` with its gaps filled and its accurate columns completed.

        Observed cells, names, order and index are kept, and absent columns are appended. Columns
        that the fit left out, such as identifiers and empty columns, come back as they were.
        """
        filled = self._filled(X, self._cells(X), lambda part: self._believe(part).best())
        named = hasattr(self, "feature_names_in_") and not isinstance(filled, np.ndarray)
        if named and relabels(self):
            return like(as_frame(filled).reindex(columns=self.feature_names_in_), filled)
        return filled

    def transform_sd(self, X: Any) -> Any:
        """Return the SD of each filled cell, and 0 for observed cells, for the modelled columns.

        For a category it is ``sqrt(p (1 - p))``, where ``p`` is the chance of the level chosen.
        For a date it is in days.
        """
        cells = self._cells(X)
        sd = np.zeros(cells.values.shape)
        for rows, part in self._batches(cells):
            sd[rows] = self._believe(part).spread()
        return self._per_cell(X, np.where(self._gaps(X, cells), sd, 0.0))

    def transform_proba(self, X: Any, column: str) -> pd.DataFrame:
        """Return, for a categorical column, the probability of each level in each row."""
        cells = self._cells(X)
        (j,) = cells.positions([column])
        if not cells.levels[j]:
            raise InputError(f"Column {column!r} is not categorical. Use transform_sd for it.")
        known = cells.values[:, j, None]
        chances = (known == np.arange(cells.levels[j])).astype(float)
        for rows, part in self._batches(cells):
            believed = self._believe(part).chances[j]
            chances[rows] = np.where(np.isnan(known[rows]), believed, chances[rows])
        levels = list(self._columns[j].categories)
        return pd.DataFrame(chances, index=as_frame(X).index, columns=levels)

    def filled_cells(self, X: Any) -> Any:
        """Return True for each cell that ``transform`` fills, for the modelled columns."""
        return self._per_cell(X, self._gaps(X, self._cells(X)))

    def sample(self, X: Any, m: int = 20, random_state: int | None = None) -> list[Any]:
        """Return ``m`` completed copies of ``X``, each a random draw of the missing cells.

        Analyse each copy, and combine the results with :func:`steadfit.stats.pool`.
        """
        if not isinstance(m, Integral) or m < 1:
            raise InputError(f"m is the number of draws and must be at least 1, not {m!r}.")
        cells = self._cells(X)
        return [self._filled(X, cells, self._sampler(draw, random_state)) for draw in range(m)]

    def sample_batches(
        self, batches: Iterable[Any], draw: int = 0, random_state: int | None = None
    ) -> Iterator[Any]:
        """Yield the parts of draw number ``draw``, for a table that comes in parts."""
        sampler = None
        for X in batches:
            cells = self._cells(X)
            sampler = sampler or self._sampler(draw, random_state)
            yield self._filled(X, cells, sampler)

    def score_columns(self, X: Any) -> pd.DataFrame:
        """Return ``scores_`` as measured on the rows of ``X``, which the fit should not have seen.

        Every known cell is hidden once, along with a tenth of the rest of its row.
        """
        cells = self._cells(X)
        turn = np.random.default_rng(self.seed_).integers(10, size=cells.values.shape)
        return self._score_frame(self._score(cells, [turn == k for k in range(10)]))

    @property
    def scores_(self) -> pd.DataFrame:
        """How well each column can be imputed, measured on known cells hidden from the fit.

        ``error`` is the RMSE or the error rate, ``baseline`` is that of the column's mean or
        commonest level, and ``skill`` is ``1 - error / baseline``. ``coverage`` is the share of
        true values within 1.96 SDs of the fill.
        """
        return self._score_frame(self.hidden_scores_)

    def _batches(self, cells: Cells) -> Iterator[tuple[np.ndarray, Cells]]:
        """Yield the rows that have a gap, a bounded number at a time."""
        if len(gapped := np.flatnonzero(cells.missing.any(1))):
            for block in blocks(len(gapped), max(_BATCH_CELLS // len(cells.names), 256)):
                yield gapped[block], cells.take(gapped[block])

    def _filled(self, X: Any, cells: Cells, guess: Callable[[Cells], np.ndarray]) -> Any:
        """Return a copy of ``X`` whose gaps hold what ``guess`` makes of each batch of rows."""
        values = cells.values.copy()
        for rows, part in self._batches(cells):
            values[rows] = self._completed(part, guess(part))
        return self._written(X, cells, values)

    def _sampler(self, draw: int, seed: int | None) -> Callable[[Cells], np.ndarray]:
        """Draw the model's parameters, and return the function that draws gaps under them."""
        key = [self.seed_ if seed is None else seed, draw]
        drawer, rng = self._drawer(key), np.random.default_rng([*key, 1])
        return lambda cells: drawer(cells, rng)

    def _completed(self, cells: Cells, guess: np.ndarray) -> np.ndarray:
        """Put guesses into the gaps, within range, and whole where only whole numbers were seen."""
        guess = guess.clip(*self.bounds_)
        whole = np.array([column.whole for column in self._columns], dtype=bool)
        return np.where(cells.missing, np.where(whole, guess.round() + 0.0, guess), cells.values)

    def _score(self, cells: Cells, turns: list[np.ndarray]) -> list[Score]:
        """Hide the cells that each turn marks, guess them, and score each column's guesses."""
        guess, sd = np.full((2, *cells.values.shape), np.nan)
        for marked in turns:
            hidden = marked & ~cells.missing
            # Rows that need a correction have no accurate value at all, so these go together.
            together = hidden.copy()
            together[:, self._accurate] = hidden[:, self._accurate].any(1, keepdims=True)
            for rows, part in self._batches(cells.hide(together)):
                belief = self._believe(part)
                best = self._completed(part, belief.best())
                guess[rows] = np.where(hidden[rows], best, guess[rows])
                sd[rows] = np.where(hidden[rows], belief.sd, sd[rows])
        return score_cells(cells, ~np.isnan(guess), guess, sd, self.plain_)

    def _score_frame(self, scores: list[Score]) -> pd.DataFrame:
        names = pd.Index([column.name for column in self._columns], name="column")
        return pd.DataFrame(scores, index=names, columns=_SCORE_COLUMNS)
