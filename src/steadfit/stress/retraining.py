"""Each model on a named subset of the inputs, beside a model that was fitted for that subset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadfit.learn.outcome import Outcome
from steadfit.stress.bench import Bench
from steadfit.stress.gauge import Gauge, Metrics, bounds
from steadfit.stress.measuring import Measured
from steadfit.stress.peers import RETRAINED, Peer
from steadfit.stress.scorer import Scorer
from steadfit.stress.setting import Groups
from steadfit.stress.target import Target
from steadfit.table import Schema, collecting


def retrain(
    subsets: Groups, X: Any, schema: Schema, outcome: Outcome, target: Target, seed: int
) -> dict[str, Peer]:
    """Fit a model for each subset that has any input."""
    found = {}
    for name, kept in subsets.items():
        if columns := tuple(column for column in schema.columns if column.name in kept):
            names, levels = zip(*((c.name, len(c.categories)) for c in columns), strict=True)
            own = replace(schema, columns=columns, names=names, levels=levels)
            found[name] = Peer.fit(RETRAINED, X, own, outcome, target.names, seed)
    return found


def beside_retrained(
    bench: Bench,
    gauge: Gauge,
    measured: Sequence[Measured],
    subsets: Groups,
    retrained: Mapping[str, Scorer],
) -> Iterator[tuple[Any, ...]]:
    """Yield the records of ``StressResult.subsets``."""
    for each in (each for each in measured if each.condition.kind == "subset"):
        name = each.condition.subject
        theirs = _measure(bench, gauge, retrained[name]) if name in retrained else {}
        for model, metrics in each.metrics.items():
            for metric, ours in metrics.items():
                other = theirs.get(metric)
                beside = (np.nan,) * 4 if other is None else (other.value, *bounds(ours - other))
                yield (name, subsets[name], model, metric, *bounds(ours), *beside)


def _measure(bench: Bench, gauge: Gauge, scorer: Scorer) -> Metrics:
    own = replace(bench, clean={})
    with collecting():
        own.admit(scorer)
    answer = own.clean[scorer.name, False]
    return gauge.metrics(answer) if isinstance(answer, np.ndarray) else {}
