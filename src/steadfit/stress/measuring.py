"""Running conditions side by side, and keeping only what was measured."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from steadfit.learn.parallel import cores, run_all
from steadfit.stress.bench import Bench, Failure, Scored, spoiler
from steadfit.stress.conditions import Condition
from steadfit.stress.gauge import RANK_METRICS, Gauge, Metrics, averaged, bounds
from steadfit.stress.scorer import Scorer

_MOST_CURVES = 6
_LARGE, _MOST_LARGE_PIECES = 200_000, 2

Progress = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and how much there is."""


@dataclass
class Measured:
    """What became of each model, by name, under one condition."""

    condition: Condition
    rate: float
    metrics: dict[str, Metrics] = field(default_factory=dict)
    coverage: dict[str, Metrics] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    subgroups: list[tuple[Any, ...]] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, float]:
        return self.condition.name, self.condition.level


class Ticker:
    """Counts work done for a progress callback. Sent to another process, it counts for nobody."""

    def __init__(self, progress: Progress | None = None, stage: str = "", total: int = 1) -> None:
        self.progress, self.stage, self.total, self.done = progress, stage, total, itertools.count()
        self()

    def __call__(self) -> None:
        if self.progress is not None:
            self.progress(self.stage, next(self.done), self.total)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ticker, ()


def measure_all(
    bench: Bench,
    gauge: Gauge,
    scorers: Sequence[Scorer],
    conditions: Sequence[Condition],
    n_jobs: int | None,
    progress: Progress | None,
) -> list[Measured]:
    """Measure every scorer under every condition. Predictions are dropped as soon as measured."""
    _ = gauge.boot  # drawn once, before the threads start
    most = max(1, bench.rows_per_call // len(bench.cells))
    most = min(most, -(-sum(each.repeats for each in conditions) // (2 * cores(n_jobs))))
    lots: list[list[Condition]] = [[]]
    for condition in conditions:
        load = sum(each.repeats for each in lots[-1]) + condition.repeats
        if lots[-1] and (load > most or condition.brief != lots[-1][0].brief):
            lots.append([])
        lots[-1].append(condition)
    tick = Ticker(progress, "Scoring damaged tables", len(conditions))
    # Each piece of work that runs holds whole columns of predictions, so a large table gets few.
    pieces = len(lots) if len(bench.cells) <= _LARGE else min(len(lots), _MOST_LARGE_PIECES)
    work = partial(_measure_each, bench, gauge, scorers, tick)
    found = run_all(work, [lots[start::pieces] for start in range(pieces)], n_jobs)
    return [each for at in range(len(lots)) for each in found[at % pieces][at // pieces]]


def curves(
    bench: Bench,
    gauge: Gauge,
    scorers: Sequence[Scorer],
    measured: Sequence[Measured],
    n_jobs: int | None,
) -> dict[str, pd.DataFrame]:
    """Return the curves of the conditions that a reader will ask about, by their frame's name."""

    def merit(each: Measured) -> float:
        metrics = each.metrics.get(scorers[0].name)
        return metrics["skill" if "skill" in metrics else "auroc"].value if metrics else np.inf

    chosen = [each.condition for each in measured]
    if len(chosen) > _MOST_CURVES:
        random = [each for each in chosen if each.name == "random cells"]
        ranked = [each.condition for each in sorted(measured, key=merit)]
        picked = [
            chosen[0],
            *sorted(random, key=lambda each: abs(each.level - 0.499))[:1],
            *ranked[:1],
            *[each for each in ranked if each.kind == "panel"][:1],
            *[each for each in ranked if each.kind in ("subset", "single")][:_MOST_CURVES],
        ]
        chosen = [each for each in chosen if any(each is one for one in picked)]
    frames, n_jobs = defaultdict(list), n_jobs if len(bench.cells) <= _LARGE else 1
    for own in run_all(partial(_curves, bench, gauge, scorers), chosen, n_jobs):
        for kind, frame in own:
            frames[kind].append(frame)
    return {kind: pd.concat(own) for kind, own in frames.items()}


def _curves(
    bench: Bench, gauge: Gauge, scorers: Sequence[Scorer], condition: Condition
) -> list[tuple[str, pd.DataFrame]]:
    (scored,) = bench.score(scorers, [spoiler(condition.damage, gauge.seed)])
    return [
        (kind, curve.assign(model=scorer.name, damage=condition.name, level=condition.level))
        for scorer, prediction in zip(scorers, scored.predictions, strict=True)
        if not isinstance(prediction, Failure)
        for kind, curve in gauge.curves(prediction, scorer.ranks_only).items()
    ]


def _measure_each(
    bench: Bench, gauge: Gauge, scorers: Sequence[Scorer], tick: Ticker, lots: list[list[Condition]]
) -> list[list[Measured]]:
    return [_measure(bench, gauge, scorers, tick, lot) for lot in lots]


def _measure(
    bench: Bench, gauge: Gauge, scorers: Sequence[Scorer], tick: Ticker, lot: list[Condition]
) -> list[Measured]:
    scorers = [scorer for scorer in scorers if not (scorer.covers and lot[0].brief)]
    spoilers = [
        spoiler(each.damage, gauge.seed + repeat) for each in lot for repeat in range(each.repeats)
    ]
    batches = bench.batches(spoilers, len(bench.cells))
    scored = (one for batch in batches for one in bench.score(scorers, batch))
    found = []
    for condition in lot:
        repeats = list(itertools.islice(scored, condition.repeats))
        found.append(_one_condition(bench, gauge, scorers, condition, repeats))
        tick()
    return found


def _one_condition(
    bench: Bench,
    gauge: Gauge,
    scorers: Sequence[Scorer],
    condition: Condition,
    repeats: list[Scored],
) -> Measured:
    reachable = bench.recorded[condition.damage.reach_].sum()
    changed = np.mean([each.changed.sum() for each in repeats])
    found = Measured(condition, float(changed / max(reachable, 1)))
    for number, scorer in enumerate(scorers):
        answers: list[Any] = [each.predictions[number] for each in repeats]
        failure = next((answer for answer in answers if isinstance(answer, Failure)), None)
        if scorer.covers and not failure:
            found.coverage[scorer.name] = averaged([gauge.coverage(answer) for answer in answers])
        elif failure and not scorer.covers:
            found.failures[scorer.name] = failure
        elif not failure:
            measure = partial(_metrics, bench, gauge, scorer, answers)
            found.metrics[scorer.name] = measure(None)
            found.subgroups += [
                (*group, scorer.name, *found.key, metric, *bounds(estimate))
                for group, rows in gauge.groups.items()
                if not condition.brief
                for metric, estimate in measure(rows).items()
            ]
    return found


def _metrics(
    bench: Bench, gauge: Gauge, scorer: Scorer, answers: list[np.ndarray], rows: np.ndarray | None
) -> Metrics:
    clean, only = bench.clean[scorer.name, False], RANK_METRICS if scorer.ranks_only else None
    assert isinstance(clean, np.ndarray)
    return averaged([gauge.metrics(answer, clean, only, rows) for answer in answers])
