"""The columns that an imputer models: reading them from a table, and writing them back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from steadfit.errors import InputError, warn
from steadfit.learn.base import TableEstimator
from steadfit.learn.validation import find_pairs, warn_if_unlike, with_recorded_levels
from steadfit.table import Cells, Column, as_frame, audit, category_key, collecting, like
from steadfit.table.names import listing

FEWEST_ROWS = 5


class ModelledColumns(TableEstimator):
    """An estimator whose cells are the *modelled* columns: the schema's that had a value at fit.

    Attributes
    ----------
    pairs_ : list of [int, int]
        Positions of each recorded column and its accurate one, among the modelled columns.
    flags_ : list of str
        Numeric columns that held only 0 and 1. They are modelled as the categories that they are.
    """

    accurate: Mapping[str, str] | None

    def _fit_modelled(self, X: Any) -> Cells:
        """Learn the schema, the flags and the pairs, and warn of columns that look wrong."""
        with collecting() as notes:
            cells = self._fit_cells(X)
        if len(cells) < FEWEST_ROWS:
            raise InputError(
                f"An imputer needs at least {FEWEST_ROWS} rows to fit, but the table has "
                f"{len(cells)} (n_samples={len(cells)})."
            )
        for finding in audit(X, grouped=True, schema=self.schema_, cells=cells):
            warn(finding.message)
        zero, one = cells.values == 0, cells.values == 1
        flags = cells.numeric & zero.any(0) & one.any(0) & (zero | one | cells.missing).all(0)
        self.flags_ = [cells.names[j] for j in np.flatnonzero(flags)]
        self.pairs_ = find_pairs(self.accurate, self._modelled(cells), self.schema_)
        if (schema := with_recorded_levels(self.schema_, self._columns, self.pairs_)) is not None:
            self.schema_ = schema
            with collecting() as notes:  # the first reading's notes were of the levels now kept
                cells = schema.encode(X)
        notes.give()
        if not self._columns:
            raise InputError("No column has any value, so there is nothing to learn from.")
        if empty := [column.name for column in self.schema_.columns if column.empty]:
            warn(f"No value was seen in {listing(empty, 40)}, so gaps there cannot be filled.")
        cells = self._modelled(cells)
        warn_if_unlike(cells, self.pairs_)
        return cells

    @property
    def _is_modelled(self) -> np.ndarray:
        """True for each of the schema's columns that is modelled."""
        return np.array([not column.empty for column in self.schema_.columns], dtype=bool)

    @property
    def _columns(self) -> list[Column]:
        """The modelled columns."""
        flags = set(self.flags_)
        return [
            replace(column, categories=(0, 1)) if column.name in flags else column
            for column in self.schema_.columns
            if not column.empty
        ]

    @property
    def _level_names(self) -> list[tuple[Any, ...]]:
        """Each modelled column's levels, in a form that can be compared between columns."""
        return [tuple(map(category_key, column.categories)) for column in self._columns]

    @property
    def _accurate(self) -> list[int]:
        """Positions of the accurate columns, each once."""
        return list(dict.fromkeys(exact for _, exact in self.pairs_))

    def _cells(self, X: Any) -> Cells:
        return self._modelled(super()._cells(X))

    def _encode(self, X: Any) -> Cells:
        """Encode every column of the schema. New rows are expected to lack the accurate ones."""
        with collecting() as notes:
            cells = super()._encode(X)
        expected = [self._columns[j].name for j in self._accurate]
        notes.absent = [name for name in notes.absent if name not in expected]
        notes.give()
        return cells

    def _modelled(self, cells: Cells) -> Cells:
        """Keep the modelled columns of the schema's, with each flag as two categories."""
        if not (kept := self._is_modelled).all():
            cells = cells.select(np.flatnonzero(kept))
        if not self.flags_:
            return cells
        flags = cells.positions(self.flags_)
        values, levels = cells.values.copy(), np.array(cells.levels)
        values[:, flags], levels[flags] = values[:, flags].round().clip(0, 1), 2
        return Cells.exact(values, cells.names, levels.tolist())

    def _gaps(self, X: Any, cells: Cells) -> np.ndarray:
        """Mark the cells that get filled: a rare or new category is not read, but it is kept."""
        return cells.missing & ~self.schema_.unseen(X)[:, self._is_modelled]

    def _written(self, X: Any, cells: Cells, values: np.ndarray) -> Any:
        """Return a copy of ``X`` with ``values`` in the gaps of ``cells``."""
        schema, where = self.schema_, cells.missing
        if not (kept := self._is_modelled).all():
            # Any other column borrows a neighbour's values, and none of them is written.
            places = np.cumsum(kept) - 1
            values, where = values[:, places], where[:, places] & kept
        return schema.write_back(X, Cells.exact(values, schema.names, schema.levels), where)

    def _per_cell(self, X: Any, values: np.ndarray) -> Any:
        """Return a value for each modelled cell, in the container of ``X``."""
        return like(pd.DataFrame(values, as_frame(X).index, [c.name for c in self._columns]), X)
