"""What the members of a default model see of a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit.damage.summaries import frequencies, thinned
from steadfit.learn.gaussian import Gaussian
from steadfit.learn.parallel import blocks
from steadfit.learn.ranks import NormalScores, without_noise
from steadfit.store import stored
from steadfit.table.cells import Array, Cells

_MOST_LEVELS = 24
_CHUNK_CELLS = 2**17


class Reading(NamedTuple):
    """A table as the members take it; all float32.

    Attributes
    ----------
    values : (rows, columns)
        Normal scores and category codes, NaN for gaps. A noisy cell has its expected score.
    doubt : (rows, columns)
        From 0 for a cell that is exact or was not recorded, to 1 for one that is unavailable.
    expected : (rows, terms)
        Scores and centred one-hot codes, with gaps and noisy cells at their expectation.
    summary : (rows, 7)
        How much of the row is lost, how high and low the rest of it reaches, and last how badly
        its values fit together.
    """

    values: Array
    doubt: Array
    expected: Array
    summary: Array

    def take(self, rows: np.ndarray | slice) -> Reading:
        return Reading(*(part[rows] for part in self))


def ramps(scores: Array) -> list[Array]:
    """Split normal scores into four ramps, whose weighted sums are the broken lines."""
    return [(scores - middle).clip(-0.5, 0.5) for middle in (-1.5, -0.5, 0.5, 1.5)]


def stacked(read: Callable[[slice], Reading], rows: int, size: int) -> Reading:
    """Fill one reading of ``rows`` rows, ``size`` at a time."""
    part = read(slice(size))
    if rows <= size:
        return part
    whole = Reading(*(np.zeros((rows, array.shape[1]), array.dtype) for array in part))
    for block in blocks(rows, size):
        part = read(block) if block.start else part
        for target, array in zip(whole, part, strict=True):
            if array.any():  # pages of zeros that are never written take no memory
                target[block] = array
    return whole


@stored
@dataclass
class Reader:
    """Turns ``Cells`` into a :class:`Reading`.

    A *term* is a numeric column or one common category. Numeric terms come first.

    Attributes
    ----------
    levels : tuple of int
    owner, code, share : ndarray of shape (terms,)
        A term's column; for a category, its code and its share of the recorded cells.
    recorded : ndarray of shape (columns,)
        The share of training rows that have a value.
    """

    levels: tuple[int, ...]
    scores: NormalScores
    owner: np.ndarray
    code: np.ndarray
    share: np.ndarray
    recorded: np.ndarray
    gaussian: Gaussian = field(init=False)

    @classmethod
    def fit(cls, cells: Cells) -> Reader:
        cells = cells.take(thinned(np.arange(len(cells))))
        numeric = np.flatnonzero(cells.numeric)
        terms = [(j, -1, 0.0) for j in numeric.tolist()]
        for j in np.flatnonzero(~cells.numeric).tolist():
            shares = frequencies(cells, j)
            common = np.argsort(-shares, kind="stable")[: _MOST_LEVELS if len(shares) > 2 else 1]
            terms += [(j, code, shares[code]) for code in common]
        owner, code, share = map(np.array, zip(*terms, strict=True))
        scores = NormalScores.fit(without_noise(cells.values[:, numeric], cells.sd[:, numeric]))
        recorded = 1 - (cells.missing & ~cells.unavailable).mean(axis=0)
        reader = cls(cells.levels, scores, owner, code, share, recorded)
        sample = cells.take(thinned(np.arange(len(cells)), 2500))
        reader.gaussian = Gaussian.fit(*reader.terms(*reader.scored(sample)))
        return reader

    @cached_property
    def numeric(self) -> np.ndarray:
        return self.owner[self.code < 0]

    @property
    def chunk(self) -> int:
        """How many rows to work on at once."""
        return 64 + _CHUNK_CELLS // len(self.owner)

    def read(self, cells: Cells) -> Reading:
        """Read any number of rows, in bounded working memory."""
        if len(cells) <= self.chunk:
            return self.complete(*self.scored(cells))
        return stacked(lambda rows: self.read(cells.take(rows)), len(cells), self.chunk)

    def complete(self, values: np.ndarray, doubt: np.ndarray) -> Reading:
        """Finish a reading from what :meth:`scored` gives, overwriting ``values``."""
        expected, misfit = self.gaussian.assess(*self.terms(values, doubt))
        numbers = values[:, self.numeric]
        summary = np.column_stack(
            [*self._summary(np.isnan(values), numbers, doubt), np.log(misfit)]
        )
        if doubt.any():
            noisy = (doubt[:, self.numeric] > 0) & ~np.isnan(numbers)
            values[:, self.numeric] = np.where(noisy, expected[:, : len(self.numeric)], numbers)
        return Reading(*(part.astype(np.float32) for part in (values, doubt, expected, summary)))

    def scored(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Return scores and codes, and each cell's doubt."""
        values, doubt = cells.values.astype(float), np.zeros(cells.values.shape)
        values[:, self.numeric] = self.scores.transform(values[:, self.numeric])
        if cells.is_exact:
            return values, doubt
        doubt[cells.unavailable] = 1
        noisy = ((cells.sd > 0) & ~cells.missing)[:, self.numeric]
        for place in np.flatnonzero(noisy.any(axis=0)).tolist():
            cell = np.flatnonzero(noisy[:, place]), self.numeric[place]
            readings = cells.values[cell], cells.sd[cell]
            values[cell], reliability = self.scores.blurred(place, *readings)
            doubt[cell] = np.where(reliability < 0.9999, 1 - reliability, 0)
        values[doubt > 0.999], doubt[doubt > 0.999] = np.nan, 1
        return values, doubt

    def terms(self, values: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the terms as readings of a Gaussian, and the variance of their errors."""
        z, count = values[:, self.owner], len(self.numeric)
        codes = z[:, count:]
        z[:, count:] = ((codes == self.code[count:]) - self.share[count:]) * 2 + 0 * codes
        if not doubt.any():
            return z, None
        reliability = np.maximum(1 - doubt[:, self.owner], 1e-3)
        return z / reliability, 1 / reliability - 1

    def _summary(
        self, missing: np.ndarray, numbers: np.ndarray, doubt: np.ndarray
    ) -> list[np.ndarray]:
        lost, unexplained = np.where(missing, 1.0, doubt), missing * (1 - doubt)
        shares = lost @ self._weights[:, 0], unexplained @ self._weights[:, 1:], doubt.mean(axis=1)
        # A value at its column's floor could not have been cut off as high, nor the reverse.
        floor, ceiling = self.scores.scores[:, 0], self.scores.scores[:, -1]
        highest = np.where(numbers > floor, numbers, -2).max(axis=1, initial=-2)
        lowest = np.where(numbers < ceiling, numbers, 2).min(axis=1, initial=2)
        # Noise pulls scores to the middle, which must not look like a cut-off tail.
        sure = np.maximum(1 - 2 * np.where(missing, 0, doubt).max(axis=1), 0)
        return [*shares, 1 + sure * (highest / 2 - 1), sure * (lowest / 2 + 1) - 1]

    @cached_property
    def _weights(self) -> np.ndarray:
        """How much a gap in each column counts: among all, numeric and categorical columns."""
        numeric = np.array(self.levels) == 0
        usual = self.recorded**4
        weights = np.column_stack([usual, usual * numeric, usual * ~numeric])
        return weights / np.maximum(weights.sum(axis=0), 1e-9)
