"""Turning what was measured into the records of a result's frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from steadfit.learn.outcome import Outcome
from steadfit.stats.names import METRICS
from steadfit.stats.units import benjamini_yekutieli
from steadfit.stress.conditions import DECLARED
from steadfit.stress.gauge import Metrics, averaged, bounds
from steadfit.stress.measuring import Measured
from steadfit.stress.result import OVERALL
from steadfit.stress.scorer import COVERAGE
from steadfit.stress.smallest import KEEP
from steadfit.stress.subgroups import SMALLEST_GROUP
from steadfit.table import Cells

COMPARED = ("auroc", "auprc", "skill", "brier", "net_benefit", "rmse", "mae")
"""The metrics on which models are tested against each other; log-loss would repeat skill."""
ALPHA = 0.05

Record = tuple[Any, ...]
Families = dict[tuple[str, str], Metrics]


def tabulate(measured: Sequence[Measured], models: Sequence[str]) -> dict[str, list[Record]]:
    """Return the records of every frame that follows from the conditions; the first is clean."""
    clean, found = measured[0].metrics, defaultdict[str, list[Record]](list)
    for each in measured:
        it = each.condition
        found["conditions"].append((*each.key, it.kind, it.family, it.subject, each.rate))
        found["subgroups"] += each.subgroups
    for model in models:
        for each in measured:
            start = (model, *each.key)
            for metric, estimate in each.metrics.get(model, {}).items():
                found["table"].append((*start, metric, *bounds(estimate)))
                found["changes"].append((*start, metric, *bounds(estimate - clean[model][metric])))
            if model in each.failures:
                found["failures"].append((*start, *each.failures[model]))
            if sets := each.coverage.get(model):
                by_class = [one.value for name, one in sets.items() if name.startswith("class")]
                rest = (min(by_class, default=np.nan), sets["size"].value)
                found["coverage"].append((*start, COVERAGE, *bounds(sets["coverage"]), *rest))
        found["importance"] += sorted(_importance(measured, model), key=lambda row: -row[3])
    families = _families(measured, models)
    found["families"] = [
        (*key, metric, *bounds(estimate))
        for key, metrics in families.items()
        for metric, estimate in metrics.items()
    ]
    found["comparisons"] = _comparisons(families, models)
    found["wins"] = _wins(found["comparisons"])
    return found


def missingness(
    test: Cells, reference: Cells | None, outcome: Outcome, panels: Mapping[str, list[str]]
) -> Iterator[Record]:
    """Yield the records of ``StressResult.missingness``."""
    panel_of = {name: panel for panel, members in panels.items() for name in members}
    before = np.full(len(test.names), np.nan) if reference is None else reference.missing.mean(0)

    def mean(rows: np.ndarray) -> float:
        if outcome.classes > 2 or np.count_nonzero(outcome.weight[rows]) < SMALLEST_GROUP:
            return np.nan
        return float(np.average(outcome.y[rows], weights=outcome.weight[rows]))

    for name, gaps, share in zip(test.names, test.missing.T, before, strict=True):
        yield (name, panel_of.get(name, ""), gaps.mean(), share, mean(gaps), mean(~gaps))


def _importance(measured: Sequence[Measured], model: str) -> Iterator[Record]:
    full = measured[0].metrics.get(model, {}).get("skill")
    for each in measured:
        if full and each.condition.kind in ("column", "panel") and model in each.metrics:
            lost, low, high = bounds(full - each.metrics[model]["skill"])
            share = lost / full.value if full.value > 0 else np.nan
            essential = bool(share > 1 - KEEP and not low <= 0)
            it = each.condition
            yield (model, it.subject, it.kind, lost, low, high, share, essential)


def _families(measured: Sequence[Measured], models: Sequence[str]) -> Families:
    """Average over each family that a model scored in full: a part of one would flatter it."""
    members = defaultdict(list)
    for each in measured:
        members[each.condition.family].append(each)
    plain = [family for family in members if not family.startswith(DECLARED)]
    found = {}
    for model in models:
        for family, own in members.items():
            if all(model in each.metrics for each in own):
                found[model, family] = averaged([each.metrics[model] for each in own])
        if len(plain) > 1 and all((model, family) in found for family in plain):
            found[model, OVERALL] = averaged([found[model, family] for family in plain])
    return found


def _comparisons(families: Families, models: Sequence[str]) -> list[Record]:
    rows = []
    for model, rival in combinations(models, 2):
        for (owner, family), ours in families.items():
            theirs = families.get((rival, family), {}) if owner == model else {}
            for metric in COMPARED:
                if metric in ours and metric in theirs:
                    gap = ours[metric] - theirs[metric]
                    rows.append((model, rival, family, metric, *bounds(gap), gap.p_value()))
    adjusted = benjamini_yekutieli([row[-1] for row in rows]) if rows else np.empty(0)
    return [(*row, p, _winner(row, p)) for row, p in zip(rows, adjusted, strict=True)]


def _winner(row: Record, p: float) -> str:
    model, rival, _, metric, difference, *_ = row
    ahead = model if (difference > 0) == (METRICS[metric].better == "higher") else rival
    return str(ahead) if p < ALPHA else ""


def _wins(comparisons: Sequence[Record]) -> list[Record]:
    outcomes = defaultdict(list)
    for model, rival, family, metric, *_, winner in comparisons:
        for each in (model, rival):
            outcomes[each, family, metric].append(winner == each)
    return [(*key, sum(won), len(won)) for key, won in outcomes.items()]
