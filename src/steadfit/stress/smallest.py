"""The search for the smallest, or cheapest, set of inputs on which a model keeps its skill."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from steadfit.learn.folds import assign_folds
from steadfit.learn.outcome import FLOOR, Outcome
from steadfit.learn.parallel import blocks
from steadfit.stats.estimate import Estimate
from steadfit.stress.bench import Bench, Failure, only
from steadfit.stress.gauge import Gauge, bounds
from steadfit.stress.inputs import sample
from steadfit.stress.scorer import Scorer

KEEP = 0.98
"""The share of its skill that a model keeps on its smallest set of inputs."""
_RANKING_CELLS, _RANKING_ROWS = 12_000, 400
_CHOOSING_ROWS, _MEASURING_ROWS = 2000, 20_000
_CHOOSING_RESAMPLES, _FEWEST_PATIENTS = 200, 40
_AT_ONCE = 4
_MANY = 128  # beyond this many inputs, they are no longer tried one at a time
_SCREENING_ROWS, _SCREENING_CELLS = 40_000, 30_000_000


class _GapsRefusedError(Exception):
    """The model cannot score a subset of its inputs, so there is nothing to search."""


@dataclass
class _Trial:
    """A sample of the test rows, on which one model is tried with subsets of its inputs."""

    bench: Bench
    scorer: Scorer
    rows: np.ndarray
    gauge: Gauge

    @classmethod
    def of(
        cls,
        bench: Bench,
        scorer: Scorer,
        whole: Gauge,
        among: np.ndarray,
        size: int,
        draws: int = 0,
    ) -> _Trial:
        picked, part = sample(whole.outcome.take(among), size, whole.seed)
        return cls(bench, scorer, among[picked], Gauge(part, draws, whole.seed))

    def skills(self, subsets: Sequence[np.ndarray]) -> list[Estimate]:
        return [self.gauge.one("skill", prediction) for prediction in self._predictions(subsets)]

    def distances(self, subsets: Any) -> np.ndarray:
        """Return how far the predictions on each subset lie from those on all the inputs.

        For a calibrated model this is the expected loss of skill. It reads no outcome, so a few
        hundred rows give a steadier order than thousands of labelled ones would.
        """
        return np.asarray(self._moves(subsets) @ self.gauge.outcome.weight)

    def worth(self, members: np.ndarray) -> np.ndarray:
        """Return roughly how far losing each of very many units moves the predictions.

        Each copy of a row loses its own random units, so a bounded number of rows tests them all.
        """
        rng, shape = np.random.default_rng(self.gauge.seed), (len(self.rows), len(members))
        copies = max(20, min(_SCREENING_ROWS, _SCREENING_CELLS // shape[1]) // shape[0])
        rate = rng.uniform(0.05, 0.5, (shape[0], 1))
        lost = np.array([rng.random(shape) < rate for _ in range(copies)])
        inputs = sparse.csr_array(members)  # (units, inputs)
        moves = self._moves([~(each @ inputs) for each in lost])
        moves = (moves - moves.mean(axis=0)) * self.gauge.outcome.weight
        return np.asarray(sum(move @ each for move, each in zip(moves, lost, strict=True)))

    def _moves(self, subsets: Any) -> np.ndarray:
        found = np.array(self._predictions(subsets))
        full = np.asarray(self.bench.clean[self.scorer.name, False])[self.rows]
        if not self.gauge.outcome.classes:
            return np.asarray((found - full)[..., 0] ** 2)
        return np.asarray(full * np.log(np.maximum(full, FLOOR) / np.maximum(found, FLOOR))).sum(2)

    def _predictions(self, subsets: Any) -> list[np.ndarray]:
        found = []
        for batch in self.bench.batches(list(subsets), len(self.rows)):
            for scored in self.bench.score([self.scorer], list(map(only, batch)), self.rows):
                if isinstance(prediction := scored.predictions[0], Failure):
                    raise _GapsRefusedError
                found.append(prediction)
        return found


def most_used(bench: Bench, scorer: Scorer, outcome: Outcome, seed: int) -> list[str] | None:
    """Order the inputs by how far losing each one moves a sample's predictions."""
    names, rows = bench.cells.names, np.arange(len(outcome))
    trial = _Trial.of(bench, scorer, Gauge(outcome, seed=seed), rows, _ranking_rows(len(names)))
    each = np.eye(len(names), dtype=bool)
    try:
        moves = trial.worth(each) if len(names) > _MANY else trial.distances(~each)
    except _GapsRefusedError:
        return None
    return [names[j] for j in np.argsort(-moves, kind="stable")]


def smallest_set(
    bench: Bench, gauge: Gauge, costs: Mapping[tuple[str, ...], float] | None, scorer: Scorer
) -> tuple[Any, ...] | None:
    """Return a record of ``StressResult.smallest``, or None without skill or rows enough.

    Half of the patients choose the set, and the other half measure it. ``costs`` prices units of
    one or more inputs, which stay or go together; the other inputs are then free, and stay.
    """
    if gauge.boot.patients < _FEWEST_PATIENTS:
        return None
    names = bench.cells.names
    priced = {(name,): 1.0 for name in names} if costs is None else costs
    priced = {unit: price for unit, price in priced.items() if price > 0}
    members = np.zeros((len(priced), len(names)), dtype=bool)
    place = {name: j for j, name in enumerate(names)}
    for row, unit in zip(members, priced, strict=True):
        row[[place[name] for name in unit]] = True
    units = _Units(members, np.array([*priced.values()]))
    half = assign_folds(gauge.outcome, 2, gauge.seed)
    first, second = np.flatnonzero(half == 0), np.flatnonzero(half == 1)
    ranking = _Trial.of(bench, scorer, gauge, first, _ranking_rows(len(priced)))
    choosing = _Trial.of(bench, scorer, gauge, first, _CHOOSING_ROWS, _CHOOSING_RESAMPLES)
    measuring = _Trial.of(bench, scorer, gauge, second, _MEASURING_ROWS, gauge.resamples)
    everything = np.ones(len(names), dtype=bool)
    try:
        (full,) = choosing.skills([everything])
        if not full.value > 0:
            return None
        # Dropping finds inputs that work only together; adding finds a cheap stand-in.
        orders = [_by_worth(ranking, units, adding) for adding in (False, True)[: 1 + bool(costs)]]
        chosen = min((_enough(choosing, units, order, full) for order in orders), key=units.price)
        skill, full = measuring.skills([units.available(chosen), everything])
    except _GapsRefusedError:
        return None
    marks = [*units.members[chosen], units.available([])]
    listed = list(dict.fromkeys(names[j] for mark in marks for j in np.flatnonzero(mark)))
    spent = (units.price(chosen), units.prices.sum()) if costs else (np.nan, np.nan)
    kept = skill.value / full.value if full.value > 0 else np.nan
    measured = (*bounds(skill), full.value, kept, len(choosing.rows), len(measuring.rows))
    return (scorer.name, listed, len(listed), *spent, *measured)


@dataclass
class _Units:
    """What can be bought: each unit's inputs, (units, inputs), and its price."""

    members: np.ndarray
    prices: np.ndarray

    def available(self, bought: Sequence[int]) -> np.ndarray:
        return np.asarray(self.members[list(bought)].any(axis=0) | ~self.members.any(axis=0))

    def price(self, bought: Sequence[int]) -> float:
        return float(self.prices[list(bought)].sum())


def _ranking_rows(units: int) -> int:
    return int(np.clip(_RANKING_CELLS // units, _RANKING_ROWS // 4, _RANKING_ROWS))


def _by_worth(trial: _Trial, units: _Units, adding: bool) -> list[int]:
    """Order the units, best first, by adding the best for its price or dropping the worst.

    Only the few that last looked likeliest are tried again at each step: the more inputs there
    are, the less any one of them tends to matter, as with the second of two copies.
    """
    if len(units.prices) > _MANY:
        return list(np.argsort(-trial.worth(units.members) / units.prices, kind="stable").tolist())
    left, moved = list(range(len(units.prices))), list[int]()
    change, candidates = np.zeros(len(left)), list(left)
    while len(left) > 1:
        now = set(moved if adding else left)
        sets = [now, *(now ^ {unit} for unit in candidates)]
        before, *after = trial.distances([units.available(list(each)) for each in sets])
        change[candidates] = (np.array(after) - before) / units.prices[candidates]
        at_once = 1 + len(left) // 24
        for unit in sorted(candidates, key=change.__getitem__)[:at_once]:
            left.remove(unit)
            moved.append(unit)
        candidates = sorted(left, key=change.__getitem__)[: _AT_ONCE + at_once - 1]
    return moved + left if adding else left + moved[::-1]


def _enough(trial: _Trial, units: _Units, order: list[int], full: Estimate) -> list[int]:
    """Return the shortest start of the order that keeps the skill."""
    growth = 1.3 if len(order) > _MANY else 1.08
    counts = [0, *np.unique(np.round(growth ** np.arange(70))).astype(int).tolist()]
    starts = [order[:count] for count in counts if count < len(order)]
    for lot in (starts[block] for block in blocks(len(starts), _AT_ONCE)):
        for start, skill in zip(lot, trial.skills(list(map(units.available, lot))), strict=True):
            # Of many sets, the first to pass is likely a lucky one, so it must pass by a margin.
            if (ratio := skill / full).value - np.nan_to_num(ratio.se) >= KEEP:
                return start
    return order
