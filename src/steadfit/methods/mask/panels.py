"""Which panels a row lacks, and so which model scores it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from steadfit.errors import InputError, warn
from steadfit.store import stored
from steadfit.table import Cells, Schema
from steadfit.table.schema import resolve_column
from steadfit.table.windows import AGE, DAY, Window, span, within

MOST_FOR_ALL = 10
"""Panels up to which every combination can be fitted."""

MOST_MODELS = 2**MOST_FOR_ALL
MOST_PANELS = 62  # a model's index is a 64-bit integer


@stored
@dataclass
class MaskPanels:
    """Named groups of columns. Panel ``k`` is bit ``k`` of a model's index.

    Attributes
    ----------
    names : list of str
    signals : list of list of int
        For each panel, the columns by which its absence is judged.
    omitted : list of list of int
        For each panel, the columns that a model without it does not read.
    windows : list of dict
        For each panel, from a signal's column to its age's column and the greatest age allowed.
    """

    names: list[str]
    signals: list[list[int]]
    omitted: list[list[int]]
    windows: list[dict[int, tuple[int, float]]]

    @classmethod
    def of(
        cls,
        cells: Cells,
        schema: Schema,
        panels: Any,
        linked: Mapping[str, Any] | None = None,
        indicators: Mapping[str, Any] | None = None,
        windows: Mapping[str, Window] | None = None,
    ) -> MaskPanels:
        """Check the estimators' arguments of the same names, and find their columns."""
        if isinstance(panels, str) or not isinstance(panels, Iterable):
            raise InputError(f"panels must be a dict from name to columns, not {panels!r}.")
        if not isinstance(panels, Mapping):
            panels = {f"panel {k}": columns for k, columns in enumerate(panels)}
        if len(panels) > MOST_PANELS:
            raise InputError(f"MASK takes at most {MOST_PANELS} panels, not {len(panels)}.")
        linked = _keyed("linked", linked, panels)
        indicators = _keyed("indicators", indicators, panels)
        members = {name: _columns(schema, name, panels[name]) for name in panels}
        signals = {
            name: _columns(schema, name, indicators[name]) if name in indicators else own
            for name, own in members.items()
        }
        named = {cells.names[j] for own in (*members.values(), *signals.values()) for j in own}
        windows = _keyed("windows", windows, [*panels, *sorted(named), *schema.left_out])
        ages = {
            j: cells.names.index(name + AGE)
            for j, name in enumerate(cells.names)
            if name in named and name + AGE in cells.names
        }
        omitted, limits = [], []
        for name, own in signals.items():
            if not own:
                raise InputError(f"Panel {name!r} has no usable column. Take it out of panels.")
            columns = {*members[name], *own, *_columns(schema, name, linked.get(name, ()))}
            columns |= {ages[j] for j in columns & {*ages} if cells.names[ages[j]] not in named}
            omitted.append(sorted(columns))
            chosen = {j: windows.get(cells.names[j], windows.get(name, "ever")) for j in own}
            limits.append(_limits(cells, schema.left_out, ages, chosen))
        return cls([str(name) for name in panels], list(signals.values()), omitted, limits)

    def pattern(self, values: np.ndarray) -> np.ndarray:
        """Return each row's Σ 2ᵏ over the panels ``k`` that lack half their signals or more."""
        pattern = np.zeros(len(values), dtype=np.int64)
        for bit, (signals, windows) in enumerate(zip(self.signals, self.windows, strict=True)):
            missing = np.isnan(values[:, signals])
            for j, (age, length) in windows.items():
                stale = ~within(values[:, age], length) & ~np.isnan(values[:, age])
                missing[:, signals.index(j)] |= stale
            pattern |= (2 * missing.sum(axis=1) >= len(signals)).astype(np.int64) << bit
        return pattern

    def route(self, pattern: np.ndarray, fitted: list[int]) -> np.ndarray:
        """Return each row's model: its own, or the one that omits its panels and least else."""
        if len(fitted) == 2 ** len(self.names):
            return pattern
        models, bits = np.array(fitted), np.arange(len(self.names))
        loss = (models[:, None] >> bits & 1) @ np.array([len(own) for own in self.omitted])
        models = models[np.argsort(loss, kind="stable")]
        distinct, rows = np.unique(pattern, return_inverse=True)
        return np.array([models[(models & p == p).argmax()] for p in distinct], np.int64)[rows]

    def counts(self, pattern: np.ndarray, fitted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Count the rows that lack each panel, and those that go to each of the sorted models."""
        absent = np.array([(pattern >> bit & 1).sum() for bit in range(len(self.names))], int)
        place = np.searchsorted(fitted, self.route(pattern, fitted))
        return absent, np.bincount(place, minlength=len(fitted))

    def absent(self, index: int) -> list[str]:
        """Return the panels that a model omits."""
        return [name for bit, name in enumerate(self.names) if index >> bit & 1]

    def inputs(self, index: int, width: int) -> np.ndarray:
        """Return the columns that a model reads."""
        kept = np.ones(width, dtype=bool)
        for bit, columns in enumerate(self.omitted):
            if index >> bit & 1:
                kept[columns] = False
        return np.flatnonzero(kept)

    def needed(self, masks: Any, seen: np.ndarray) -> list[int]:
        """Return the models to fit, given ``masks`` and the patterns of the training rows."""
        count = len(self.names)
        if isinstance(masks, str) and masks == "all":
            if count > MOST_FOR_ALL:
                raise InputError(
                    f"{count} panels make {2**count:,} models. Use at most {MOST_FOR_ALL} panels, "
                    "or fit only the patterns that are needed with masks='seen'."
                )
            return list(range(2**count))
        # The model without any panel can stand in for every pattern that has none of its own.
        wanted = [0, 2**count - 1]
        if isinstance(masks, str) and masks == "seen":
            patterns, rows = np.unique(seen, return_counts=True)
            wanted += [1 << bit for bit in range(count)]
            wanted += patterns[np.argsort(-rows, kind="stable")].tolist()
            return sorted(list(dict.fromkeys(wanted))[:MOST_MODELS])
        if isinstance(masks, str) or not isinstance(masks, Iterable):
            raise InputError(
                f"masks must be 'all', 'seen' or lists of panels that are absent, not {masks!r}."
            )
        for absent in masks:
            names = dict.fromkeys(map(str, _listed(absent)))
            wanted.append(sum(1 << self.names.index(n) for n in _keyed("masks", names, self.names)))
        return sorted(set(wanted))


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | Integral) else list(names)


def _keyed(argument: str, given: Mapping[str, Any] | None, known: Any) -> Mapping[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{argument} must be a dict with panel names as keys, not {given!r}.")
    if unknown := [name for name in given or () if name not in known]:
        raise InputError(
            f"{argument} names {unknown[0]!r}, which is not one of {', '.join(map(repr, known))}."
        )
    return given or {}


def _columns(schema: Schema, panel: str, names: Any) -> list[int]:
    """Find columns by name or by position, and pass over those that cannot be inputs."""
    found = []
    for name in (resolve_column(name, schema.given, f"Panel {panel!r}") for name in _listed(names)):
        if name in schema.names and not schema.columns[schema.names.index(name)].empty:
            found.append(schema.names.index(name))
        else:
            why = schema.left_out.get(name, "has no values")
            warn(f"Panel {panel!r} goes without column {name!r}, which {why}.")
    return list(dict.fromkeys(found))


def _limits(
    cells: Cells, left_out: Mapping[str, str], ages: dict[int, int], windows: dict[int, Window]
) -> dict[int, tuple[int, float]]:
    limits = {}
    for j, window in windows.items():
        if (length := span(window, DAY)) == np.inf:
            continue
        name = cells.names[j]
        if j not in ages or cells.levels[ages[j]]:
            why = f" (which {left_out[name + AGE]})" if name + AGE in left_out else ""
            raise InputError(
                f"The window of {name!r} needs its age in a numeric column {name + AGE!r}{why}, "
                f"as last_in_window writes it. Add that column, or give {name!r} the window 'ever'."
            )
        limits[j] = (ages[j], length)
    return limits
