"""Scoring models on spoilt copies of the test table, in few calls and in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steadfit.damage import Damage, Draws, Tail
from steadfit.errors import InputError, warn
from steadfit.learn.parallel import blocks
from steadfit.stress.scorer import Scorer, take_rows
from steadfit.table import Cells, Schema, collecting

CELLS_PER_CALL = 2_000_000
ROWS_PER_CALL = 100_000
GAPS, OTHER = "cannot score gaps", "cannot score this damage"

Spoiler = Callable[[Cells], Cells]
Key = tuple[str, bool]
"""A scorer's name, and whether it gives sets or intervals."""


class Failure(NamedTuple):
    """Why a model gave no predictions. An error's text may quote a cell, so only its type stays."""

    reason: str
    error: str


class Scored(NamedTuple):
    """Each scorer's predictions for one spoilt table, and how many cells of each column changed."""

    predictions: list[np.ndarray | Failure]
    changed: np.ndarray


class _Spoilt(NamedTuple):
    rows: np.ndarray
    cells: Cells
    changed: np.ndarray


def spoiler(damage: Damage, seed: Any) -> Spoiler:
    """Return what a fitted damage does under one seed."""
    return partial(_spoil, damage, seed)


def only(available: np.ndarray) -> Spoiler:
    """Return the loss of every column but the available ones."""
    return partial(Cells.hide, where=~available)


def _spoil(damage: Damage, seed: Any, cells: Cells) -> Cells:
    return damage.spoil(cells, Draws(seed, cells.values))


@dataclass
class Bench:
    """The test table, and each scorer's predictions for it as it is.

    Attributes
    ----------
    X : table
        In the caller's container.
    cells : Cells
    clean : dict
        Filled by :meth:`admit`.
    """

    X: Any
    schema: Schema
    cells: Cells
    clean: dict[Key, np.ndarray | Failure] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Any, schema: Schema) -> Bench:
        """Read the test table."""
        with collecting():
            cells = schema.encode(X)
        # A rare category has no code, but another model may know it, so a damage must still hide
        # it. Any code marks the cell as present, and only changed cells are written back.
        may_be_unseen = any(column.categories or column.empty for column in schema.columns)
        if may_be_unseen and (unseen := schema.unseen(X)).any():
            cells = replace(cells, values=np.where(unseen, 0.0, cells.values))
        return cls(X, schema, cells)

    @cached_property
    def recorded(self) -> np.ndarray:
        """The number of values in each column."""
        return np.asarray((~self.cells.missing).sum(axis=0))

    @property
    def rows_per_call(self) -> int:
        return max(1, min(ROWS_PER_CALL, CELLS_PER_CALL // len(self.schema.given)))

    def batches(self, items: Sequence[Any], rows: int) -> list[Sequence[Any]]:
        """Split spoilers, or what they are made from, into lots that fill about one call."""
        return [items[lot] for lot in blocks(len(items), max(1, self.rows_per_call // rows))]

    def admit(self, scorer: Scorer) -> Scorer:
        """Score the clean table, and return the scorer knowing whether its calls can be stacked.

        Raises
        ------
        InputError
            If the model fails, and gaps are not the cause.
        """
        key, every = (scorer.name, scorer.covers), np.arange(len(self.cells))
        try:
            with collecting() as notes:
                parts = [
                    scorer(take_rows(self.X, block), every[block])
                    for block in blocks(len(every), self.rows_per_call)
                ]
        except Exception as error:
            if scorer.covers or not self._scores_without_gaps(scorer):
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                raise InputError(
                    f"The model {scorer.name!r} cannot score the undamaged table. {kind}{error}"
                ) from error
            warn(f"The model {scorer.name!r} cannot score gaps, and the test table has some.")
            self.clean[key] = Failure(GAPS, type(error).__name__)
            return scorer
        if not scorer.covers:
            notes.give()
        self.clean[key] = np.concatenate(parts)
        return replace(scorer, stacks=scorer.ours or self._ignores_other_rows(scorer))

    def score(
        self, scorers: Sequence[Scorer], spoilers: Sequence[Spoiler], rows: np.ndarray | None = None
    ) -> list[Scored]:
        """Apply each spoiler to the given rows (by default all), and score it with each scorer."""
        rows = np.arange(len(self.cells)) if rows is None else rows
        chunks = [
            self._score_chunk(scorers, spoilers, rows[block])
            for block in blocks(len(rows), self.rows_per_call)
        ]
        return [
            Scored(
                [_joined(each) for each in zip(*(part.predictions for part in parts), strict=True)],
                np.sum([part.changed for part in parts], axis=0),
            )
            for parts in zip(*chunks, strict=True)
        ]

    def _score_chunk(
        self, scorers: Sequence[Scorer], spoilers: Sequence[Spoiler], rows: np.ndarray
    ) -> list[Scored]:
        spoilt = self._spoilt(spoilers, rows)
        touched = [np.flatnonzero(_touched(each)) for each in spoilt]
        ends = np.cumsum([len(own) for own in touched])

        @cache
        def table(number: int | None) -> tuple[Any, np.ndarray, dict[str, np.ndarray]]:
            return self._table(_stack(spoilt, touched) if number is None else spoilt[number])

        def predict(scorer: Scorer) -> list[np.ndarray | Failure]:
            clean = self.clean[scorer.name, scorer.covers]
            if isinstance(clean, Failure):
                return [clean] * len(spoilt)
            found: list[Any] = [clean[rows] for _ in spoilt]
            # Rows that no damage reached keep their predictions, and the rest share one call.
            if scorer.stacks and ends[-1]:
                stacked = _attempt(scorer, *table(None))
                if not isinstance(stacked, Exception):
                    for old, own, new in zip(found, touched, np.split(stacked, ends), strict=False):
                        old[own] = new
                    return found
            for number, each in enumerate(spoilt):
                if len(touched[number]):
                    found[number] = _attempt(scorer, *table(number))
                if isinstance(found[number], Exception):
                    reason = GAPS if (each.changed & each.cells.missing).any() else OTHER
                    found[number] = Failure(reason, type(found[number]).__name__)
            return found

        columns = [predict(scorer) for scorer in scorers]
        return [
            Scored([column[number] for column in columns], each.changed.sum(axis=0))
            for number, each in enumerate(spoilt)
        ]

    def _spoilt(self, spoilers: Sequence[Spoiler], rows: np.ndarray) -> list[_Spoilt]:
        before = self.cells.take(rows)
        recorded, after = ~before.missing, (spoil(before) for spoil in spoilers)
        return [_Spoilt(rows, each, recorded & (each.values != before.values)) for each in after]

    def _table(self, spoilt: _Spoilt) -> tuple[Any, np.ndarray, dict[str, np.ndarray]]:
        """Return the caller's rows with the changed cells written in, and any declared SDs."""
        rows, cells, changed = spoilt
        base = take_rows(self.X, rows)
        if isinstance(base, pd.DataFrame) and (np.diff(rows) <= 0).any():
            base = base.reset_index(drop=True)  # a pipeline may join its parts on the index
        declared = () if cells.is_exact else np.flatnonzero(cells.sd.any(axis=0))
        error_sd = {cells.names[j]: cells.sd[:, j] for j in declared}
        return self.schema.write_back(base, cells, changed), rows, error_sd

    def _scores_without_gaps(self, scorer: Scorer) -> bool:
        rows = np.arange(min(len(self.cells), 200))
        recorded = ~self.cells.missing
        if recorded.all():
            return False
        first = self.cells.values[recorded.argmax(axis=0), np.arange(recorded.shape[1])]
        cells = self.cells.take(rows)
        filled = replace(cells, values=np.where(cells.missing, np.nan_to_num(first), cells.values))
        table = self._table(_Spoilt(rows, filled, cells.missing))
        return not isinstance(_attempt(scorer, *table), Exception)

    def _ignores_other_rows(self, scorer: Scorer) -> bool:
        """Test for a model such as one that fills gaps with the mean of the table it is given.

        Stacked with other conditions, that one would be lent the values that a damage had hidden.
        """
        rows = np.arange(min(len(self.cells), 200))
        sample = self.cells.take(rows)
        damages = (Tail(0.5), Tail(0.5, side="low"))
        alternate = np.arange(len(sample.names)) % 2 == 0
        spoilers = [*(spoiler(each.fit(sample), 0) for each in damages), only(alternate)]
        spoilt = self._spoilt([*spoilers, only(~alternate)], rows)
        apart = [_attempt(scorer, *self._table(each)) for each in spoilt]
        if any(isinstance(each, Exception) for each in apart):
            return False
        together = _attempt(scorer, *self._table(_stack(spoilt, [rows] * len(spoilt))))
        return not isinstance(together, Exception) and np.allclose(
            together, np.concatenate(apart), rtol=1e-5, atol=1e-6
        )


def _attempt(scorer: Scorer, table: Any, rows: np.ndarray, error_sd: Any) -> Any:
    try:
        with collecting():  # the clean table has given these warnings once
            return scorer(table, rows, error_sd)
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a gap
        return error.with_traceback(None)


def _touched(spoilt: _Spoilt) -> np.ndarray:
    changed = spoilt.changed if spoilt.cells.is_exact else spoilt.changed | (spoilt.cells.sd > 0)
    return np.asarray(changed.any(axis=1))


def _stack(spoilt: Sequence[_Spoilt], kept: Sequence[np.ndarray]) -> _Spoilt:
    def joined(part: Callable[[_Spoilt], np.ndarray]) -> np.ndarray:
        return np.concatenate([part(each)[own] for each, own in zip(spoilt, kept, strict=True)])

    first = spoilt[0].cells
    cells = Cells.exact(joined(lambda each: each.cells.values), first.names, first.levels)
    if not all(each.cells.is_exact for each in spoilt):
        cells = replace(cells, sd=joined(lambda each: each.cells.sd))
    return _Spoilt(joined(lambda each: each.rows), cells, joined(lambda each: each.changed))


def _joined(parts: Sequence[Any]) -> np.ndarray | Failure:
    failure = next((part for part in parts if isinstance(part, Failure)), None)
    return failure or (parts[0] if len(parts) == 1 else np.concatenate(parts))
