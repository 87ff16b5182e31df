"""Limits on a metric that a model must keep to, for a release pipeline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steadfit.errors import InputError
from steadfit.stats.names import METRICS
from steadfit.stress.result import StressResult
from steadfit.table.names import listing, name_key


@dataclass(frozen=True)
class Limit:
    """A floor, or a ceiling, for one metric of the first model.

    Attributes
    ----------
    value : float
    metric : str, optional
        By default AUROC, or R² for a regression.
    scope : str, optional
        A damage or a family, each of whose conditions must pass; ``damage:level`` for one of
        them; or "overall" for the average. By default every condition must pass.
    ceiling : bool
    """

    value: float
    metric: str | None = None
    scope: str | None = None
    ceiling: bool = False

    @classmethod
    def parse(cls, text: str, ceiling: bool = False) -> Limit:
        """Read ``0.8``, ``auroc=0.8`` or ``auroc@clean=0.8``."""
        subject, _, number = text.rpartition("=")
        metric, _, scope = subject.partition("@")
        metric = name_key(metric)
        try:
            value = float(number)
        except ValueError:
            value = np.nan
        if not np.isfinite(value):
            raise InputError(
                f"A limit is a number, METRIC=NUMBER or METRIC@DAMAGE=NUMBER: {text!r}."
            )
        if metric and metric not in METRICS:
            raise InputError(f"There is no metric {metric!r}. They are {listing(METRICS, 40)}.")
        if METRICS[metric or "auroc"].better == ("higher" if ceiling else "lower"):
            right = "--fail-under" if ceiling else "--fail-over"
            raise InputError(
                f"That limit would fail a model for a good {metric or 'auroc'}. Use {right}."
            )
        return cls(value, metric or None, scope or None, ceiling)

    def breaches(self, result: StressResult) -> list[str]:
        """Return a sentence for each condition that fails; one that was not measured does."""
        model, label = next(iter(result.models)), self.scope and name_key(self.scope)
        metric = self.metric or ("r2" if result.study.task == "regression" else "auroc")
        own = result.table[result.table.model == model]
        if len(own) and metric not in set(own.metric):
            measured = listing(own.metric.unique(), 40)
            raise InputError(f"{metric} was not measured for {model}; only {measured} were.")
        if label == "overall":
            rows = result.families.set_index(["model", "family", "metric"]).value
            values = {"overall": rows.get((model, "overall", metric), np.nan)}
        else:
            rows = own[own.metric == metric].set_index(["damage", "level"]).value
            values = {}
            for it in result.conditions.itertuples():
                scopes = (it.damage, it.family, f"{it.damage}:{it.level:g}")
                if not label or label in map(name_key, scopes):
                    place = f"{it.damage} {it.level:g}" if it.kind == "sweep" else it.damage
                    values[place] = rows.get((it.damage, it.level), np.nan)
        if not values:
            known = listing(["overall", *result.conditions.family.unique()], 40)
            raise InputError(f"The limit names {self.scope!r}, which was not run. Try {known}.")
        name, side = METRICS[metric].label, "over" if self.ceiling else "under"
        return [
            f"{place}: {name} could not be measured."
            if np.isnan(value)
            else f"{place}: {name} is {value:.4g}, {side} {self.value:g}."
            for place, value in values.items()
            if not (value <= self.value if self.ceiling else value >= self.value)
        ]
