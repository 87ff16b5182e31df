"""The estimator that both network imputers are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from steadfit.learn.belief import Belief, Score, score_cells
from steadfit.learn.imputing import Drawer, TableImputer
from steadfit.learn.parallel import blocks
from steadfit.learn.standard import Standardiser
from steadfit.methods.arguments import chosen_settings
from steadfit.methods.autoencoder.layout import Autoencoder, Batch, Layout
from steadfit.methods.autoencoder.spread import log_variance
from steadfit.nn.dense import Weights
from steadfit.nn.runtime import run_training
from steadfit.robust.filling.accurate import AccurateColumns
from steadfit.robust.filling.layout import choose_rows
from steadfit.table.cells import Cells

_BLOCK = 256
_MOST_CELLS = 10_000_000
_SCORED_ROWS = 5_000
_MOST_VALIDATED = 20_000
_FEWEST_TO_TRUST = 200
_TURNS = 8


class NetworkImputer(TableImputer):
    """An imputer made of networks, its members, that each learn from all rows but one fold.

    The rows that a member left out stop its training, set its SDs, give ``scores_``, and decide
    how far it is trusted with an accurate column. A single member learns from every row.

    Attributes
    ----------
    network_ : settings
    standard_ : Standardiser
    weights_, spread_ : dict of arrays
        The members' weights, and those of the network that gives SDs.
    corrections_ : AccurateColumns or None
        A regression of each accurate column on its row; None if there is only one member.
    trusted_ : list of int
        The accurate columns with enough validated rows for that regression to read the
        network's guess as well.
    """

    _presets: ClassVar[Mapping[str, Any]]
    device: str | None

    def _learn_and_score(self, cells: Cells, rng: np.random.Generator) -> list[Score]:
        self.network_: Autoencoder = chosen_settings(self._presets, self)
        cells = cells.take(choose_rows(~cells.missing, _MOST_CELLS // len(cells.names), rng))
        self.standard_ = Standardiser.fit(cells)
        self.corrections_: AccurateColumns | None = None
        # Dealing the validated rows first gives every fold its share of them.
        order = np.lexsort((rng.random(len(cells)), cells.missing[:, self._accurate].sum(axis=1)))
        fold = np.argsort(order) % self.network_.members
        table = (cells, self.standard_, self._layout, fold)
        self.weights_, self.spread_ = run_training(
            _train, self.network_, *table, self.seed_, self.device
        )
        if self._members == 1:
            return self._score(cells, [])
        scores = self._held_scores(cells, fold, rng)
        if self._accurate:
            own = self._learn_corrections(cells, fold, rng)
            for j, score in zip(self._accurate, own, strict=True):
                scores[j] = score
        return scores

    def _held_scores(self, cells: Cells, fold: np.ndarray, rng: np.random.Generator) -> list[Score]:
        """Hide a tenth of each row from the member that left it out; with few rows, each tenth."""
        rows = np.resize(np.arange(len(cells)), min(10 * len(cells), _SCORED_ROWS))
        turn = rng.integers(10, size=(rows.max() + 1, len(cells.names)))[rows]
        part = cells.take(rows)
        hidden = (turn == np.arange(len(rows))[:, None] // len(cells)) & ~part.missing
        belief = self._belief(*self._outputs(part.hide(hidden), fold[rows]))
        guess = self._completed(part.hide(hidden), belief.best())
        return score_cells(part, hidden, guess, belief.sd, self.plain_)

    def _learn_corrections(
        self, cells: Cells, fold: np.ndarray, rng: np.random.Generator
    ) -> list[Score]:
        """Fit the accurate columns' regressions on held-out outputs, and return their scores."""
        validated = {j: np.flatnonzero(~np.isnan(cells.values[:, j])) for j in self._accurate}
        self.trusted_ = [j for j, rows in validated.items() if len(rows) >= _FEWEST_TO_TRUST]
        rows = np.unique(np.concatenate([own[:_MOST_VALIDATED] for own in validated.values()]))
        part = cells.take(rows)
        widened = self._with_guesses(part, *self._outputs(part, fold[rows]))
        self.corrections_, scores = AccurateColumns.fit(*widened, self._level_names, rng)
        return scores

    def _believe(self, cells: Cells) -> Belief:
        out, log_var = self._outputs(cells)
        if self.corrections_ is None:
            return self._belief(out, log_var)
        wide, belief, _ = self._with_guesses(cells, out, log_var)
        own_sd, width = belief.sd.copy(), len(cells.names)
        self.corrections_.correct_(wide, belief)
        for j in self.trusted_:
            # The regression takes the guess as exact, which it is far from without a reading.
            unread = cells.missing[:, [r for r, exact in self.pairs_ if exact == j]].all(axis=1)
            belief.sd[unread, j] = np.maximum(belief.sd, own_sd)[unread, j]
        return Belief(belief.mean[:, :width], belief.sd[:, :width], belief.chances)

    def _drawer(self, seed: list[int]) -> Drawer:
        return lambda cells, rng: self._draw(cells, np.random.default_rng(seed), rng)

    def _draw(self, cells: Cells, fit: np.random.Generator, rng: np.random.Generator) -> np.ndarray:
        """Draw from one member in turns, each given those before it, and accurate cells last."""
        member, values = np.full(len(cells), fit.integers(self._members)), cells.values.copy()
        gaps = cells.missing & (self._layout.is_input > 0)
        place = np.where(gaps, rng.random(gaps.shape), 2).argsort(axis=1).argsort(axis=1)
        for turn in range(_TURNS):
            now = gaps & (place % _TURNS == turn)
            if len(rows := np.flatnonzero(now.any(axis=1))):
                part = Cells.exact(values[rows], cells.names, cells.levels)
                drawn = self._belief(*self._outputs(part, member[rows])).draw(rng)
                values[rows] = np.where(now[rows], drawn.clip(*self.bounds_), part.values)
        if not self._accurate:
            return values
        whole = Cells.exact(values, cells.names, cells.levels)
        outputs = self._outputs(whole, member)
        if self.corrections_ is None:
            return np.where(whole.missing, self._belief(*outputs).draw(rng), values)
        wide = self._with_guesses(whole, *outputs)[0]
        return self.corrections_.draw(wide, fit, rng)[:, : len(cells.names)]

    def _with_guesses(
        self, cells: Cells, out: np.ndarray, log_var: np.ndarray
    ) -> tuple[Cells, Belief, list[list[int]]]:
        """Append the network's guesses at accurate columns, as if they were further readings."""
        owner, belief = self.standard_.owner, self._belief(out, log_var)
        terms = np.flatnonzero(np.isin(owner, self.trusted_))
        guesses, width = out[:, terms], len(cells.names)
        levels = cells.levels + (0,) * len(terms)
        wide = Cells.exact(np.hstack([cells.values, guesses]), levels=levels)
        belief.mean = np.hstack([belief.mean, guesses])
        belief.sd = np.hstack([belief.sd, np.zeros_like(guesses)])
        return wide, belief, self.pairs_ + [[width + k, int(j)] for k, j in enumerate(owner[terms])]

    def _run(
        self,
        function: Callable[[Weights, np.ndarray, np.ndarray], np.ndarray],
        cells: Cells,
        member: int | None = None,
    ) -> np.ndarray:
        """Apply ``function(weights, x, seen)`` in blocks of rows, for all members or for one."""
        which = slice(None) if member is None else slice(member, member + 1)
        weights = {name: value[which].astype(float) for name, value in self.weights_.items()}
        batch = Batch.of(self.standard_.transform(cells), 1.0 * ~cells.missing, 1.0, self._layout)
        count = 1 if member is not None else self._members
        x, seen = (np.broadcast_to(part, (count, *part.shape)) for part in batch[:2])
        parts = (function(weights, x[:, at], seen[:, at]) for at in blocks(len(cells), _BLOCK))
        return np.concatenate([part.mean(0) for part in parts])

    def _outputs(
        self, cells: Cells, member: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each term's output and log-variance, from all members or from each row's own."""
        layout = self._layout

        def guess(weights: Weights, x: np.ndarray, seen: np.ndarray) -> np.ndarray:
            return np.asarray(self.network_.guess(weights, x, seen, layout))

        if member is None:
            out = self._run(guess, cells)
        else:
            out = np.empty((len(cells), len(layout.owner)))
            for k in np.unique(member):
                out[member == k] = self._run(guess, cells.take(member == k), k)
        return out, log_variance(self.spread_, out, ~cells.missing * layout.is_input, layout)

    def _belief(self, out: np.ndarray, log_var: np.ndarray) -> Belief:
        """Turn outputs into the columns' own units."""
        standard, logits = self.standard_, self._layout.logits(out, log_var)
        first = standard.code <= 0
        return Belief(
            (standard.centre + standard.spread * out)[:, first],
            (standard.spread * np.exp(log_var / 2))[:, first],
            {
                int(j): softmax(logits[:, standard.owner == j], axis=1)
                for j in standard.owner[standard.code == 0]
            },
        )

    @property
    def _members(self) -> int:
        return len(next(iter(self.weights_.values())))

    @property
    def _layout(self) -> Layout:
        return Layout.of(self.standard_, self.pairs_)


def _train(*arguments: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Import torch only in the process that trains."""
    from steadfit.methods.autoencoder.training import train_autoencoder

    return train_autoencoder(*arguments)
