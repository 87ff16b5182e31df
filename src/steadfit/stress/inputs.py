"""What the inputs are worth: on their own, by their number, and in a model's own explanations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import run_all
from steadfit.learn.subsets import draw_subsets
from steadfit.stress.bench import Bench, Failure, only
from steadfit.stress.gauge import Gauge
from steadfit.stress.scorer import Scorer, take_rows
from steadfit.table import Cells, collecting

CURVE_ROWS, FULL_CURVE_ROWS = 1000, 5000
_CURVE_BUDGET = 200_000  # rows scored for the default curve
_MOST_SIZES = 20


def sample(outcome: Outcome, size: int, seed: int) -> tuple[np.ndarray, Outcome]:
    """Return about ``size`` rows, with rare classes overdrawn and weighted down to match."""
    if len(outcome) <= size:
        return np.arange(len(outcome)), outcome
    strata = outcome.y if outcome.classes else np.zeros(len(outcome), dtype=int)
    counts = np.bincount(strata)
    share = size / np.count_nonzero(counts)
    taken = np.minimum(counts, np.ceil(np.maximum(share, size * counts / len(outcome) - share)))
    rng = np.random.default_rng(seed)
    draws = (rng.choice(np.flatnonzero(strata == k), int(n), False) for k, n in enumerate(taken))
    rows = np.sort(np.concatenate(list(draws)))
    part = outcome.take(rows)
    return rows, replace(part, weight=part.weight * (counts / np.maximum(taken, 1))[strata[rows]])


def strongest(cells: Cells, outcome: Outcome, seed: int) -> list[str]:
    """Order the inputs by the share of the outcome's variance that each explains on its own."""
    rows, part = sample(outcome, 5000, seed)
    centred = part.targets - part.targets.mean(axis=0)
    explained = []
    for values, levels in zip(cells.values[rows].T, cells.levels, strict=True):
        known = ~np.isnan(values)
        if known.any() and not levels:
            cuts = np.quantile(values[known], np.arange(1, 8) / 8)
            values = np.searchsorted(cuts, values) + np.searchsorted(cuts, values, side="right")
        bins = np.unique(values[known], return_inverse=True)[1]
        sums = np.array([np.bincount(bins, column[known]) for column in centred.T])
        between = (sums**2 / np.bincount(bins)).sum() - (sums.sum(1) ** 2).sum() / max(len(bins), 1)
        explained.append(between - (sums.shape[1] - 1) * centred.var(axis=0).sum())  # less chance
    return [cells.names[j] for j in np.argsort(-np.array(explained), kind="stable")]


def curve_by_inputs(
    bench: Bench,
    scorers: Sequence[Scorer],
    outcome: Outcome,
    per_size: int | None,
    seed: int,
    n_jobs: int | None,
) -> list[tuple[Any, ...]]:
    """Return the records of ``StressResult.by_inputs``; ``per_size=None`` keeps to a budget."""
    width = len(bench.cells.names)
    most = FULL_CURVE_ROWS if per_size else min(CURVE_ROWS, max(200, _CURVE_BUDGET // width))
    rows, part = sample(outcome, most, seed)
    sizes = np.arange(1, width + 1)
    if per_size is None:
        if width > _MOST_SIZES:
            sizes = np.unique(np.round(np.linspace(1, width**0.5, _MOST_SIZES) ** 2).astype(int))
        budget = min(_CURVE_BUDGET, _CURVE_BUDGET * 40 // width) // len(rows)
        per_size = int(np.clip(budget // len(sizes), 4, 20))
    subsets = [draw_subsets(width, per_size, sizes=[k], seed=seed + k) for k in sizes.tolist()]
    measure = partial(_of_one_size, bench, scorers, rows, part)
    return [record for records in run_all(measure, subsets, n_jobs) for record in records]


def _of_one_size(
    bench: Bench, scorers: Sequence[Scorer], rows: np.ndarray, part: Outcome, subsets: np.ndarray
) -> list[tuple[Any, ...]]:
    metric, size, records = "auroc" if part.classes else "r2", int(subsets[0].sum()), []
    each, together = Gauge(part), Gauge(part.take(np.tile(np.arange(len(rows)), len(subsets))))
    scored = [
        one.predictions
        for batch in bench.batches(list(subsets), len(rows))
        for one in bench.score(scorers, list(map(only, batch)), rows)
    ]
    for scorer, predictions in zip(scorers, zip(*scored, strict=True), strict=True):
        if not any(isinstance(prediction, Failure) for prediction in predictions):
            values = [each.one(metric, prediction).value for prediction in predictions]
            pooled = together.one(metric, np.concatenate(predictions)).value
            spread = (np.mean(values), *np.quantile(values, [0.05, 0.95]))
            records.append((scorer.name, size, len(subsets), metric, *spread, pooled))
    return records


def explanations(bench: Bench, scorer: Scorer, seed: int, size: int = 200) -> pd.DataFrame:
    """Summarise a model's own ``explain`` on a sample of rows."""
    own = np.arange(len(bench.cells)) if scorer.fold is None else np.flatnonzero(scorer.fold == 0)
    size = max(20, min(size, 8000 // len(bench.cells.names)))
    rows = np.sort(np.random.default_rng(seed).permutation(own)[:size])
    with collecting():
        explained = scorer.model.explain(take_rows(bench.X, rows))
    contributions, moves = pd.DataFrame(explained.contributions), explained.measure_next
    first = moves[moves.notna().any(axis=1)].idxmax(axis=1)
    parts = {
        "contribution": contributions.abs().mean(),
        "suggested": first.value_counts().reindex(moves.columns, fill_value=0) / len(rows),
        "move": moves.mean().where(moves.count() >= 5),
    }
    table = pd.concat(parts, axis=1).sort_values("contribution", ascending=False)
    return table.rename_axis("input").reset_index().assign(model=scorer.name)
