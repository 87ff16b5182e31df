"""The default imputer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadfit.errors import InputError
from steadfit.learn.belief import Belief, Score, score_cells
from steadfit.learn.imputing import Drawer, TableImputer
from steadfit.learn.parallel import small_matrices
from steadfit.robust.filling.accurate import AccurateColumns
from steadfit.robust.filling.block import FillingBlock
from steadfit.robust.filling.layout import choose_rows, hold_out, split_columns
from steadfit.table import Cells

# The most rows fitted on, and the work allowed for mixtures: seconds per cell, and in all.
_EFFORTS = {
    "fast": (5_000, 1e-5, 3.0),
    "default": (20_000, 4.5e-5, 30.0),
    "thorough": (100_000, 2e-4, 300.0),
}
_MOST_CELLS = 10_000_000
_FEWEST_TO_INFORM = 200


class RobustImputer(TableImputer):
    """Fill gaps and correct measurement error, in tables of numbers, categories and dates.

    Ensembles of Gaussian mixtures and boosted trees each predict every column from whatever else
    a row has. Known cells are hidden to weigh them column by column, to calibrate the SDs, and
    to report how well each column can be imputed.

    Parameters
    ----------
    accurate : dict, optional
        From a recorded column to its accurate column, which has values in validated rows only.
        The accurate column comes back completed, and new rows need not have it.
    effort : {"fast", "default", "thorough"}
        How many rows and mixtures to use. It sets the time to fill as well as the time to fit.
    categorical : list of str, optional
        Columns to read as categories whatever they look like.
    missing : value, list or dict, optional
        Codes that stand for a gap, such as -999.
    n_jobs : int, optional
        Threads; by default every core.
    random_state : int, default 0

    Attributes
    ----------
    scores_ : DataFrame
        For each column, the error on hidden known cells beside that of a plain guess.

    Examples
    --------
    >>> x = np.linspace(0, 10, 200)
    >>> imputer = RobustImputer().fit(np.column_stack([x, 2 * x]))
    >>> imputer.transform([[3.0, np.nan]]).round()
    array([[3., 6.]])
    """

    def __init__(
        self,
        accurate: Mapping[str, str] | None = None,
        *,
        effort: str = "default",
        categorical: Sequence[str] | None = None,
        missing: Any = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.accurate = accurate
        self.effort = effort
        self.categorical = categorical
        self.missing = missing
        self.n_jobs = n_jobs
        self.random_state = random_state

    @small_matrices()
    def _learn_and_score(self, cells: Cells, rng: np.random.Generator) -> list[Score]:
        if not isinstance(self.effort, str) or self.effort not in _EFFORTS:
            raise InputError(f"effort must be one of {list(_EFFORTS)}, not {self.effort!r}.")
        most_rows, per_cell, most_seconds = _EFFORTS[self.effort]
        width = len(cells.names)
        cells = cells.take(choose_rows(~cells.missing, min(most_rows, _MOST_CELLS // width), rng))

        # A thinly validated column would only unsettle the model of the other columns.
        known = (~cells.missing).sum(0)
        thin = [j for j in self._accurate if known[j] < _FEWEST_TO_INFORM]
        modelled = np.setdiff1d(np.arange(width), thin)
        hidden = hold_out(~cells.missing, rng)
        # More mixtures gain less the wider a table is.
        size = len(cells) * min(width, max(4 * width**0.5, width / 2.5))
        seconds = min(per_cell * max(size, 5_000), most_seconds)
        self.blocks_, self.reads_ = [], []
        held = Belief.blank(*hidden.shape)
        for filled, read in split_columns(cells.select(modelled)):
            columns = modelled[filled + read]
            part, share = cells.select(columns), seconds * len(filled) / len(modelled)
            hide = hidden[:, columns] & (np.arange(len(columns)) < len(filled))
            block, belief = FillingBlock.fit(
                part, hide, len(filled), self.bounds_[:, columns], share, rng, self.n_jobs
            )
            held.place_(belief, columns)
            self.blocks_.append(block)
            self.reads_.append(columns)
        guess = self._completed(cells.hide(hidden), held.best())
        scores = score_cells(cells, hidden, guess, held.sd, self.plain_)

        self.corrections_ = None
        if self.pairs_:
            belief = self._from_blocks(cells.hide(np.isin(np.arange(width), self._accurate)))
            self.corrections_, own = AccurateColumns.fit(
                cells, belief, self.pairs_, self._level_names, rng
            )
            for j, score in zip(self._accurate, own, strict=True):
                scores[j] = score
        return scores

    @small_matrices()
    def _believe(self, cells: Cells) -> Belief:
        belief = self._from_blocks(cells)
        if self.corrections_:
            self.corrections_.correct_(cells, belief)
        return belief

    @small_matrices()
    def _drawer(self, seed: list[int]) -> Drawer:
        fit = np.random.default_rng(seed)
        drawers = [block.drawer(fit) for block in self.blocks_]
        corrections_seed = fit.integers(2**31)

        @small_matrices()
        def draw(cells: Cells, rng: np.random.Generator) -> np.ndarray:
            values = cells.values.copy()
            # Each block reads what the earlier ones drew, which keeps their columns related.
            for block, columns, drawer in zip(self.blocks_, self.reads_, drawers, strict=True):
                own = len(block.weights)
                values[:, columns[:own]] = drawer(values[:, columns], rng)[:, :own]
            if not self.corrections_:
                return values
            fit = np.random.default_rng(corrections_seed)
            return self.corrections_.draw(replace(cells, values=values), fit, rng)

        return draw

    def _from_blocks(self, cells: Cells) -> Belief:
        belief = Belief.blank(*cells.values.shape)
        gaps = cells.missing
        gaps[:, self._accurate] = False
        for block, columns in zip(self.blocks_, self.reads_, strict=True):
            filled = columns[: len(block.weights)]
            rows = np.flatnonzero(gaps[:, filled].any(1))
            for j in filled[~cells.numeric[filled]]:
                belief.chances[int(j)] = np.zeros((len(cells), cells.levels[j]))
            if len(rows):
                part = block.believe(cells.values[np.ix_(rows, columns)], self.n_jobs)
                belief.place_(part, columns, rows)
        return belief
