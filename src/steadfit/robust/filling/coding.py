"""From cells to the standardised space that the mixtures live in, and back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steadfit.damage.summaries import frequencies, standard
from steadfit.learn.belief import Belief, draw_levels
from steadfit.learn.mixture import Mixture
from steadfit.learn.ranks import NormalScores
from steadfit.store import stored
from steadfit.table.cells import Cells

MOST_GROUPS = 12
_PILE = 0.3
_LEAST_CHANCE = 1e-3


@stored
@dataclass
class LevelGroups:
    """A category's levels, commonest first, with the rarest sharing the last group.

    Attributes
    ----------
    group, within : ndarray of shape (levels,)
        Each level's group, and its share of that group's rows.
    """

    group: np.ndarray
    within: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, column: int, most: int) -> LevelGroups:
        shares = frequencies(cells, column) + 1e-9
        group = np.minimum(np.argsort(np.argsort(-shares, kind="stable")), most - 1)
        return cls(group, shares / np.bincount(group, shares)[group])

    @property
    def size(self) -> int:
        return int(self.group.max()) + 1

    def of(self, codes: np.ndarray) -> np.ndarray:
        """Return the group of each code; gaps stay gaps."""
        return np.where(np.isnan(codes), np.nan, self.group[np.nan_to_num(codes).astype(int)])

    def shared(self, chances: np.ndarray) -> np.ndarray:
        """Turn the groups' probabilities into the levels'."""
        return chances[:, self.group] * self.within


@stored
@dataclass
class Coding:
    """A rising map for each number, and 0/1 marks for each category.

    A number with a pile at one end (a dose that is mostly 0) also gets a mark for being off the
    pile, so that draws land on it as often as real values do.

    Attributes
    ----------
    knots, scores : ndarray of shape (columns, knots)
        The maps. Values beyond the outer knots count as those knots.
    piles : ndarray of shape (columns,)
        NaN for a column without one.
    groups : list of LevelGroups or None
    edges : ndarray of shape (columns + 1,)
        Column j has the dimensions from ``edges[j]`` up to ``edges[j + 1]``.
    centre, spread : ndarray of shape (dimensions,)
    """

    knots: np.ndarray
    scores: np.ndarray
    piles: np.ndarray
    groups: list[LevelGroups | None]
    edges: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, bounds: np.ndarray, bends: list[float]) -> list[Coding]:
        """Return a coding for each bend, from 0 for a straight map to 1 for normal scores."""
        ranks, (mean, sd) = NormalScores.fit(cells.values), standard(cells.values)
        ends = np.minimum(bounds[0], ranks.knots[:, 0]), np.maximum(bounds[1], ranks.knots[:, -1])
        knots = np.column_stack([ends[0], ranks.knots, ends[1]])
        straight = (knots - mean[:, None]) / sd[:, None]
        tails = np.diff(straight)[:, [0, -1]] * [-1, 1]
        straight[:, [0, -1]] = straight[:, [1, -2]] + tails.clip(-4, 4)
        normal = ranks.scores[:, [0, -1]] + tails.clip(-0.6, 0.6)
        normal = np.column_stack([normal[:, 0], ranks.scores, normal[:, 1]])

        known = np.maximum((~cells.missing).sum(0), 1)
        shares = np.array([(cells.values == end).sum(0) / known for end in ends])
        piled = cells.numeric & (shares.max(0) >= _PILE) & (shares.max(0) < 1)
        piles = np.where(piled, np.choose(shares.argmax(0), ends), np.nan)
        groups = [
            LevelGroups.fit(cells, j, MOST_GROUPS) if levels else None
            for j, levels in enumerate(cells.levels)
        ]
        widths = [g.size - 1 if g else 1 + int(pile) for g, pile in zip(groups, piled, strict=True)]
        edges = np.cumsum([0, *np.maximum(widths, 1)])
        codings = []
        for bend in bends:
            scores = (1 - bend) * straight + bend * normal
            coding = cls(knots, scores, piles, groups, edges, np.zeros(1), np.ones(1))
            z = coding.encode(cells.values)
            coding.centre, coding.spread = np.nanmean(z, 0), np.maximum(np.nanstd(z, 0), 0.15)
            codings.append(coding)
        return codings

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, dimensions), with NaN for gaps."""
        z = np.empty((len(values), self.edges[-1]))
        for j, column in enumerate(values.T):
            z[:, self._own(j)] = self._raw(j, column)
        return (z - self.centre) / self.spread

    def believe(self, mean: np.ndarray, variance: np.ndarray, wanted: int) -> Belief:
        """Turn moments in this space into a belief about the first ``wanted`` columns."""
        belief = Belief.blank(len(mean), wanted)
        mean, step = mean * self.spread + self.centre, np.sqrt(3 * variance) * self.spread
        for j, (groups, at) in enumerate(zip(self.groups[:wanted], self.edges, strict=False)):
            if groups:
                belief.chances[j] = groups.shared(_chances(mean[:, self._own(j)], groups.size))
                continue
            # Three-point Gauss-Hermite quadrature takes the moments back through the map.
            low, middle, high = self._values(j, mean[:, at] + np.outer([-1, 0, 1], step[:, at]))
            belief.mean[:, j] = centre = (low + 4 * middle + high) / 6
            spread = (low - centre) ** 2 + 4 * (middle - centre) ** 2 + (high - centre) ** 2
            belief.sd[:, j] = np.sqrt(spread / 6)
        return belief

    def column_sds(self, wanted: int) -> np.ndarray:
        """Return the SDs of the first ``wanted`` columns in a row of which nothing is known."""
        shape = (1, self.edges[-1])
        return self.believe(np.zeros(shape), np.ones(shape), wanted).sd[0]

    def draw(self, mixture: Mixture, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the gaps: categories and piles one at a time, then the numbers together."""
        values, z = values.copy(), self.encode(values)
        for j, groups in enumerate(self.groups):
            rows, own = np.flatnonzero(np.isnan(values[:, j])), self._own(j)
            if not len(rows) or (not groups and np.isnan(self.piles[j])):
                continue
            marks = mixture.moments(z[rows])[0][:, own] * self.spread[own] + self.centre[own]
            if groups:
                values[rows, j] = draw_levels(groups.shared(_chances(marks, groups.size)), rng)
            else:
                values[rows[rng.random(len(rows)) >= marks[:, 1]], j] = self.piles[j]
            raw = self._raw(j, values[rows, j])
            if not groups:
                raw[np.isnan(raw[:, 1]), 1] = 1
            z[rows, own] = (raw - self.centre[own]) / self.spread[own]
        drawn = mixture.draw(z, rng) * self.spread + self.centre
        for j, gaps in enumerate(np.isnan(values.T)):
            values[gaps, j] = self._values(j, drawn[gaps, self.edges[j]])
        return values

    def _own(self, column: int) -> slice:
        return slice(self.edges[column], self.edges[column + 1])

    def _values(self, column: int, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores[column], self.knots[column])

    def _raw(self, j: int, column: np.ndarray) -> np.ndarray:
        if groups := self.groups[j]:
            raw = groups.of(column)[:, None] == np.arange(1, max(groups.size, 2))
        else:
            raw = np.interp(column, self.knots[j], self.scores[j])[:, None]
            if not np.isnan(self.piles[j]):
                raw = np.column_stack([raw, column != self.piles[j]])
        return np.where(np.isnan(column)[:, None], np.nan, raw)


def _chances(marks: np.ndarray, size: int) -> np.ndarray:
    """Turn the expected marks of all groups but the first into probabilities of all."""
    chances = np.column_stack([1 - marks.sum(1), marks])[:, :size].clip(_LEAST_CHANCE)
    return chances / chances.sum(1, keepdims=True)
