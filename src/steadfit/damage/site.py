"""The damage that imitates how another site loses data."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import chdtrc

from steadfit.damage.base import Damage
from steadfit.damage.draws import Draws
from steadfit.damage.gaps import panel_leaders
from steadfit.damage.profile import ColumnProfile, SiteProfile, bin_counts, leans
from steadfit.damage.summaries import quantiles, thinned
from steadfit.errors import InputError
from steadfit.store import stored
from steadfit.table.cells import Cells
from steadfit.table.names import listing, locate

_SUDDEN, _STRAY = 0.4, 0.01
_ABSENT = ColumnProfile(0, [], [], 0.0)


@stored
class LikeSite(Damage):
    """Lose data as a site does: the same columns and panels, as often, and the same values.

    The site is compared with the reference rows, without labels. A column loses cells only if
    the site has clearly more gaps in it. Its loss depends on the value only if the site's values
    differ *and* that is better put down to the gaps than to a different case mix.

    Parameters
    ----------
    site : table or SiteProfile
        The site's rows, of which only a :class:`SiteProfile` is kept.

    Attributes
    ----------
    kept_ : ndarray
        For each column, the share of the reference's values that the site would have.
    curves_ : dict
        For each column whose loss depends on the value, bin edges and the chance of being kept.
    """

    name = "like the site"

    def __init__(self, site: Any) -> None:
        self.profile = site if isinstance(site, SiteProfile) else SiteProfile.of(site)

    def __repr__(self) -> str:
        return f"LikeSite({self.profile.rows:,} rows, {len(self.profile.columns)} columns)"

    def _learn(self, reference: Cells) -> None:
        names, theirs = reference.names, tuple(self.profile.columns)
        places = locate(names, names, theirs)
        if max(places) < 0:
            raise InputError(
                f"The site has none of the columns {listing(names)}; it has {listing(theirs)}."
            )
        ours = {
            theirs[place]: name for name, place in zip(names, places, strict=True) if place >= 0
        }
        panels = [[ours[name] for name in panel if name in ours] for panel in self.profile.panels]
        self.leader_ = panel_leaders(reference, panels)
        columns = [self.profile.columns[theirs[at]] if at >= 0 else _ABSENT for at in places]
        reference = reference.take(thinned(np.arange(len(reference)), 20_000))
        self.kept_ = self._shares_kept(columns, reference)
        self.curves_: dict[int, list[np.ndarray]] = {}
        flat = self._simulated_leans(reference)
        for j in map(int, np.flatnonzero((self.kept_ < 1) & reference.numeric)):
            values = reference.values[~np.isnan(reference.values[:, j]), j]
            if (curve := _curve(columns[j], values, self.kept_[j])) is not None:
                self.curves_[j] = [np.array(columns[j].edges), curve]
        if self.curves_:
            self._drop_case_mix(columns, flat, self._simulated_leans(reference))
        for j, (edges, chance) in self.curves_.items():
            self.curves_[j] = _sharpened(edges, chance, reference.values[:, j])

    def spoil(self, cells: Cells, draws: Draws) -> Cells:
        luck = draws.uniform(cells.values.shape)[:, draws.array(self.leader_)]
        hidden = luck >= draws.array(self.kept_)
        for j, (edges, chance) in self.curves_.items():
            bins = draws.xp.searchsorted(draws.array(edges), cells.values[:, j] + 0)
            hidden[:, j] = luck[:, j] >= draws.array(chance)[bins]
        return cells.hide(hidden)

    def describe(self, names: tuple[str, ...]) -> str:
        """Say in words what was learnt, given the reference's column names."""
        kinds: dict[str, list[str]] = {}
        for j in np.flatnonzero(self.kept_ < 1).tolist():
            kind = "has more gaps in" if self.kept_[j] else "never records"
            if j in self.curves_:
                chance = self.curves_[j][1]
                kind = f"loses {'high' if chance[0] > chance[-1] else 'low'} values of"
            kinds.setdefault(kind, []).append(names[j])
        losses = "; ".join(f"{kind} {listing(columns)}" for kind, columns in kinds.items())
        return f"A site of {self.profile.rows:,} rows that {losses or 'has no more gaps'}."

    def _shares_kept(self, columns: list[ColumnProfile], reference: Cells) -> np.ndarray:
        here, rows = 1 - reference.missing.mean(axis=0), self.profile.rows
        there = np.array([column.recorded for column in columns]) / rows
        pooled = (here * len(reference) + there * rows) / (len(reference) + rows)
        doubt = np.sqrt(pooled * (1 - pooled) * (1 / len(reference) + 1 / rows))
        fewer = (here - there > 3 * doubt) | ((there == 0) & (here * rows > 5))
        return np.where(fewer, there / np.maximum(here, 1e-9), 1.0)

    def _simulated_leans(self, reference: Cells) -> np.ndarray:
        copies = reference.take(np.arange(max(len(reference), 5000)) % len(reference))
        return leans(self.spoil(copies, Draws(0)))

    def _drop_case_mix(
        self, columns: list[ColumnProfile], flat: np.ndarray, curved: np.ndarray
    ) -> None:
        """Keep the curves that the evidence, in log-likelihoods, favours over a flat rate."""
        seen = np.array([column.lean for column in columns])
        variance = 1 / self.profile.rows + 0.04**2
        evidence = ((seen - flat) ** 2 - (seen - curved) ** 2) / (2 * variance)
        support = {j: evidence[j] + 6 * _cut_off(curve[1]) for j, curve in self.curves_.items()}
        # Where many columns plainly lose by size, a doubtful one probably does too.
        plain = sum(value > 4 for value in support.values())
        needed = -1 if plain >= max(2, len(support) / 3) else 2
        self.curves_ = {j: curve for j, curve in self.curves_.items() if support[j] >= needed}


def _cut_off(chance: np.ndarray) -> bool:
    """Whether one end of the range is empty and the other complete, which case mix seldom does."""
    third = max(len(chance) // 3, 1)
    ends = (chance[0], chance[-third:].mean()), (chance[-1], chance[:third].mean())
    return any(empty < 0.2 and complete > 0.75 for empty, complete in ends)


def _sharpened(edges: np.ndarray, chance: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """Move a sudden loss in an outermost bin to that bin's far end.

    Such a bin holds both the last values that the site keeps and the tail that it cuts off.
    """
    if (cut := _cut(values[values > edges[-1]], chance[-1], chance[-2], high=True)) is not None:
        edges, chance = np.r_[edges, max(cut, edges[-1])], np.r_[chance[:-1], chance[-2], _STRAY]
    if (cut := _cut(values[values <= edges[0]], chance[0], chance[1], high=False)) is not None:
        edges, chance = np.r_[min(cut, edges[0]), edges], np.r_[_STRAY, chance[1], chance[1:]]
    return [edges, chance]


def _cut(values: np.ndarray, outer: float, inner: float, high: bool) -> float | None:
    """Return where an outermost bin's values part, unless its loss is gradual or they are tied."""
    if not 0 < outer < _SUDDEN * inner:
        return None
    below = outer / inner if high else 1 - outer / inner
    cut = float(quantiles(values[:, None], np.array([below]))[0, 0])
    return cut if abs((values <= cut).sum() - below * len(values)) < 0.1 * len(values) else None


def _curve(column: ColumnProfile, values: np.ndarray, kept: float) -> np.ndarray | None:
    """Return each bin's chance of being kept, if the site's values differ from the reference's."""
    if not column.edges or not len(values):
        return None
    from scipy.optimize import brentq, isotonic_regression

    counts = bin_counts(values, column.edges)
    # A bin that is empty on both sides says nothing, and takes its neighbour's chance.
    used = np.flatnonzero(counts + np.array(column.counts))
    if len(used) < 2:
        return None
    here, there = counts[used] + 0.5, np.array(column.counts)[used]
    ratio = (there / there.sum()) / (here / here.sum())
    both = np.array([here, there])
    expected = np.outer(both.sum(axis=1), both.sum(axis=0)) / both.sum()
    if chdtrc(len(here) - 1, ((both - expected) ** 2 / expected).sum()) > 0.02:
        return None
    # The chance rises to one peak and falls, so either tail or both can be lost.
    shapes = [
        np.r_[
            isotonic_regression(ratio[:peak], weights=here[:peak]).x if peak else [],
            isotonic_regression(ratio[peak:], weights=here[peak:], increasing=False).x,
        ]
        for peak in range(len(ratio))
    ]
    shape = min(shapes, key=lambda shape: here @ (shape - ratio) ** 2)
    kept = min(kept, 0.999 * np.average(shape > 1e-6, weights=here))  # an empty bin stays empty
    gain = brentq(lambda g: np.average(np.minimum(g * shape, 1), weights=here) - kept, 0, 1e9)
    return np.interp(np.arange(len(counts)), used, np.minimum(gain * shape, 1))
