"""Completing the accurate columns, once the other columns of each row are filled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.learn.belief import Belief, Score, commonest, score_column
from steadfit.learn.correction import NumberCorrection
from steadfit.learn.label_correction import LabelCorrection
from steadfit.learn.standard import Standardiser
from steadfit.store import stored
from steadfit.table.cells import Cells

_MOST_INPUTS = 120


@stored
@dataclass
class AccurateColumns:
    """One correction for each accurate column.

    Attributes
    ----------
    columns, recorded, sources : list of int
        Positions of the accurate columns, of each one's recorded column, and of all the others.
    inputs : list of ndarray
        For each correction, the outputs of ``scale`` that it reads.
    together : ndarray of shape (accurate columns, accurate columns)
        A square root of the correlation between their errors.
    """

    columns: list[int]
    recorded: list[int]
    sources: list[int]
    scale: Standardiser
    inputs: list[np.ndarray]
    corrections: list[NumberCorrection | LabelCorrection]
    together: np.ndarray

    @classmethod
    def fit(
        cls,
        cells: Cells,
        belief: Belief,
        pairs: list[list[int]],
        names: list[tuple[Any, ...]],
        rng: np.random.Generator,
    ) -> tuple[AccurateColumns, list[Score]]:
        """Return the corrections and their scores.

        ``belief`` was formed without the accurate columns. ``names`` has each column's levels.
        """
        own = {exact: [r for r, e in pairs if e == exact] for _, exact in pairs}
        sources = [j for j in range(len(cells.names)) if j not in own]
        scale = Standardiser.fit(cells.select(sources))
        fitted = cls(list(own), [r[0] for r in own.values()], sources, scale, [], [], np.eye(1))
        (x, x_sd), owner = fitted._inputs(cells, belief), np.array(sources)[scale.owner]
        scores, errors = [], np.zeros((len(cells), len(own)))
        for k, (j, recorded) in enumerate(own.items()):
            role = 2 - np.isin(owner, [r for r, _ in pairs]) - np.isin(owner, recorded)
            truth, said = cells.values[:, j], _said(cells, recorded[0])
            rows = np.flatnonzero(~np.isnan(truth) & ~cells.missing[:, recorded].all(1))
            kept = _most_related(x, role, rows, truth)
            inputs, y, role = x[rows][:, kept], truth[rows], role[kept]
            correction: NumberCorrection | LabelCorrection
            if cells.levels[j]:
                same = np.array([[a == b for b in names[j]] for a in names[recorded[0]]], bool)
                same = same.reshape(-1, cells.levels[j])
                role[(role == 0) & (owner[kept] == recorded[0]) & bool(len(same))] = 2
                correction, guess = LabelCorrection.fit(
                    inputs, said[rows], y.astype(int), same, role, rng
                )
                sd = np.zeros(len(y))
            else:
                as_recorded = (owner == recorded[0]) & (scale.code < 0)
                expected = _expected(as_recorded[kept] * scale.spread[kept], y)
                correction, guess = NumberCorrection.fit(inputs, y, role, rng, expected)
                sd = correction.sd(inputs, x_sd[rows][:, kept])
                errors[rows, k] = np.nan_to_num((y - guess) / (sd + 1e-100)).clip(-4, 4)
            at, plain = ~np.isnan(guess), commonest(cells.select([j]))[0]
            scores.append(score_column(y[at], guess[at], sd[at], plain, cells.levels[j] > 0))
            fitted.inputs.append(kept)
            fitted.corrections.append(correction)
        products = errors.T @ errors + 1e-3 * np.eye(len(own))
        sizes = np.sqrt(np.diag(products))
        fitted.together = np.linalg.cholesky(products / np.outer(sizes, sizes))
        return fitted, scores

    def correct_(self, cells: Cells, belief: Belief) -> None:
        """Put the accurate columns into a belief about the others."""
        x, x_sd = self._inputs(cells, belief)
        for j, recorded, kept, correction in self._each():
            if isinstance(correction, LabelCorrection):
                belief.chances[j] = correction.chances(x[:, kept], _said(cells, recorded))
            else:
                belief.mean[:, j] = correction.mean(x[:, kept])
                belief.sd[:, j] = correction.sd(x[:, kept], x_sd[:, kept])

    def draw(self, cells: Cells, fit: np.random.Generator, rng: np.random.Generator) -> np.ndarray:
        """Draw the accurate columns of rows whose other columns are complete."""
        values, x = cells.values.copy(), self.scale.transform(cells.select(self.sources))
        normal = self.together @ rng.standard_normal((len(self.columns), len(cells)))
        for own, (j, recorded, kept, correction) in zip(normal, self._each(), strict=True):
            if isinstance(correction, LabelCorrection):
                values[:, j] = correction.draw(x[:, kept], _said(cells, recorded), fit, rng)
            else:
                values[:, j] = correction.draw(x[:, kept], own, fit)
        return values

    def _each(self) -> Any:
        return zip(self.columns, self.recorded, self.inputs, self.corrections, strict=True)

    def _inputs(self, cells: Cells, belief: Belief) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised inputs, with expected values in the gaps, and their SDs."""
        gaps, scale = cells.missing, self.scale
        values = np.where(gaps & cells.numeric, belief.mean, cells.values)
        x = scale.transform(Cells.exact(values, cells.names, cells.levels).select(self.sources))
        for k, j in enumerate(self.sources):
            if cells.levels[j]:
                own = scale.owner == k
                x[np.ix_(gaps[:, j], own)] = belief.chances[j][gaps[:, j]] - scale.centre[own]
        sd = np.where(gaps & cells.numeric, belief.sd, 0.0)[:, self.sources]
        return x, sd[:, scale.owner] / scale.spread


def _expected(slopes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the slopes that copy the recorded value, or zeros if it is in some other unit."""
    return slopes * (truth.std() / 1.5 < slopes.sum() < 1.5 * truth.std())


def _said(cells: Cells, recorded: int) -> np.ndarray:
    """Return the recorded labels' codes; -1 for a gap, and throughout if the column is a number."""
    if not cells.levels[recorded]:
        return np.full(len(cells), -1)
    return np.nan_to_num(cells.values[:, recorded], nan=-1).astype(int)


def _most_related(
    x: np.ndarray, role: np.ndarray, rows: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Choose a wide table's inputs: the recorded columns, then those that say most of the error."""
    if x.shape[1] <= _MOST_INPUTS:
        return np.arange(x.shape[1])
    own = np.column_stack([np.ones(len(x)), x[:, role == 0]])
    slopes = np.linalg.lstsq(own[rows], truth[rows])[0]
    if len(rows) < 200:  # Choosing on so few errors would fit their noise.
        target = own @ slopes
    else:
        x, target = x[rows], truth[rows] - own[rows] @ slopes
    strength = np.abs((target - target.mean()) @ x) / (np.linalg.norm(x, axis=0) + 1e-9)
    return np.sort(np.lexsort([-strength, role])[: max(_MOST_INPUTS, (role == 0).sum())])
