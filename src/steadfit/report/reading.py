"""A stress result, indexed and named for those who write about it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from steadfit.report.conditions import Condition
from steadfit.report.page import Cell
from steadfit.report.words import count, number, percent
from steadfit.stats.names import METRICS
from steadfit.stats.units import benjamini_yekutieli
from steadfit.stress.result import CLEAN, StressResult

SHARES = ("flipped", "sensitivity", "specificity", "accuracy", "coverage")
_CALIBRATION = {
    "binary": "observed_over_expected",
    "multiclass": "calibration_slope",
    "regression": "bias",
}


class Measured(NamedTuple):
    """A value and its interval. Every comparison is false where they are unknown."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def known(self) -> bool:
        return not math.isnan(self.value)

    def excludes(self, null: float) -> bool:
        return self.low > null or self.high < null

    def cell(self, metric: str, signed: bool = False, marked: bool = False) -> Cell:
        """Write it for a table."""
        value, low, high = (written(metric, part, signed) for part in self)
        return Cell(value, "" if math.isnan(self.low) else f"{low} to {high}", marked=marked)


def written(metric: str, value: float, signed: bool = False) -> str:
    """Write a metric's value with its usual precision."""
    if metric in SHARES and not signed:
        return percent(value, 1)
    return number(value, METRICS[metric].digits, signed)


def indexed(frame: pd.DataFrame, *keys: str) -> defaultdict[tuple, Measured]:
    """Return a frame's ``value``, ``low`` and ``high`` by key; an absent key is unknown."""
    names = zip(*(frame[key].tolist() for key in keys), strict=True)
    values = frame[["value", "low", "high"]].to_numpy(float).tolist()
    return defaultdict(Measured, zip(names, map(Measured._make, values), strict=True))


class Reading:
    """Look-ups in a result. ``subject`` is the first model, which the findings are about."""

    def __init__(self, result: StressResult) -> None:
        self.result, self.study = result, result.study
        self.models = list(result.models)
        self.subject = self.models[0]
        rows = result.conditions[list(Condition._fields)].itertuples(index=False)
        self.conditions = [Condition(*row) for row in rows]
        self.clean = Condition(CLEAN, 0.0, "clean", CLEAN, "", 0.0)
        self.damaged = [c for c in self.conditions if c.kind != "clean"]
        keys = ("model", "damage", "level", "metric")
        self._table, self._changes = indexed(result.table, *keys), indexed(result.changes, *keys)
        self.families = indexed(result.families, "model", "family", "metric")
        self.subgroups = indexed(result.subgroups, "variable", "group", *keys)
        measured = set(result.table["metric"].unique())
        self.metrics = [name for name in METRICS if name in measured]
        self.regression = self.study.task == "regression"
        self.binary = self.study.task == "binary"
        self.main = "r2" if self.regression else "auroc"
        # A score that only ranks, such as a points system, has no skill.
        self.merit = "skill" if self.value("skill", self.clean).known else self.main
        self.calibration = _CALIBRATION[self.study.task]
        self.confidence = f"{100 * self.study.confidence:g}%"

    def value(self, metric: str, at: Condition, model: str | None = None) -> Measured:
        """Return a metric under a condition."""
        return self._table[model or self.subject, at.damage, at.level, metric]

    def change(self, metric: str, at: Condition, model: str | None = None) -> Measured:
        """Return its paired change from the rows as recorded."""
        return self._changes[model or self.subject, at.damage, at.level, metric]

    def quoted(self, metric: str, measured: Measured, signed: bool = False) -> str:
        """Write "0.861 (95% CI 0.842 to 0.880)"."""
        cell = measured.cell(metric, signed)
        return f"{cell.text} ({self.confidence} CI {cell.note})" if cell.note else cell.text

    def named(self, metric: str, measured: Measured) -> str:
        """Write "AUROC 0.861 (95% CI 0.842 to 0.880)"."""
        return f"{METRICS[metric].label} {self.quoted(metric, measured)}"

    def supported(self, found: Sequence[Measured], null: float) -> list[bool]:
        """Say which differ from ``null`` after a correction for having looked at them all.

        Each standard error is read from the half of the interval that faces ``null``.
        """
        value, low, high = np.reshape(found, (-1, 3)).T
        alpha = 1 - self.study.confidence
        with np.errstate(all="ignore"):
            se = np.abs(value - np.where(value > null, low, high)) / ndtri(1 - alpha / 2)
            adjusted = benjamini_yekutieli(2 * ndtr(-np.abs(value - null) / se))
        return [bool(p < alpha) and m.excludes(null) for p, m in zip(adjusted, found, strict=True)]

    def own(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the subject's rows of one of the result's frames."""
        return frame[frame["model"] == self.subject]

    def worst(self, among: Sequence[Condition], model: str | None = None) -> Condition | None:
        """Return the condition with the least merit, of those that the model could score."""
        scored = [c for c in among if self.value(self.merit, c, model).known]
        return min(scored, key=lambda c: self.value(self.merit, c, model).value, default=None)

    @property
    def rows_in_words(self) -> str:
        """The size of the test set: "600 rows", or "600 rows from 200 patients"."""
        rows, patients = self.study.rows, self.study.patients
        source = "" if patients in (0, rows) else f" from {count(patients, 'patient')}"
        return count(rows, "row") + source

    @cached_property
    def sweeps(self) -> dict[str, list[Condition]]:
        """The damages that have several levels, each with the clean condition among them."""
        found: dict[str, list[Condition]] = {}
        for condition in self.damaged:
            if condition.kind == "sweep":
                found.setdefault(condition.damage, [self.clean]).append(condition)
        return {
            name: sorted(levels, key=lambda c: c.position(name)) for name, levels in found.items()
        }

    @cached_property
    def typical(self) -> Condition | None:
        """A damage chosen without looking at results: about half the values missing at random."""
        random = [c for c in self.damaged if c.damage == "random cells"]
        if random:
            return min(random, key=lambda c: round(abs(c.level - 0.5), 6))
        first = [c for c in self.damaged if c.damage == self.damaged[0].damage]
        return first[len(first) // 2] if first else None

    @cached_property
    def showcase(self) -> list[Condition]:
        """The conditions shown in detail: clean, the typical damage, and the subject's worst."""
        worst = self.worst([c for c in self.damaged if c.kind != "column"])
        chosen = {(c.damage, c.level): c for c in (self.clean, self.typical, worst) if c}
        return list(chosen.values())
