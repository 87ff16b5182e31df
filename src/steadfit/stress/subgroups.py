"""Dividing the test rows by site or subgroup, with small groups kept out of sight."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from steadfit.errors import InputError
from steadfit.learn.outcome import Outcome
from steadfit.table import Cells, as_frame, category_key, find_column
from steadfit.table.names import listing

SMALLEST_GROUP = 20
"""No group of fewer patients is named or measured."""
MOST_GROUPS = 30
POOLED, UNRECORDED = "small groups, pooled", "not recorded"
_MOST_WHOLE_CODES = 12


def variables(subgroups: Any, X: Any) -> dict[str, pd.Series]:
    """Read ``subgroups``: column names of ``X``, a value for each row, or a dict of either."""
    if subgroups is None:
        return {}
    if isinstance(subgroups, pd.DataFrame):
        subgroups = dict(subgroups.items())
    if not isinstance(subgroups, Mapping):
        names = [subgroups] if isinstance(subgroups, str) else subgroups
        if isinstance(names, list | tuple) and len(names) != len(X):
            subgroups = {name: name for name in names}
        else:
            subgroups = {getattr(subgroups, "name", None) or "group": subgroups}
    found = {}
    for name, values in subgroups.items():
        if np.ndim(values) == 0:
            frame = as_frame(X)
            if (column := find_column(values, frame.columns)) is None:
                raise InputError(
                    f"The subgroup {values!r} is not a column. "
                    f"The columns are {listing(frame.columns, 40)}."
                )
            values = frame[column]
        if len(values) != len(X):
            raise InputError(
                f"The subgroup {name!r} has {len(values):,} values, but there are {len(X):,} rows."
            )
        series = values if isinstance(values, pd.Series) else pd.Series(list(values))
        found[str(name)] = series.reset_index(drop=True)
    return found


def site_variable(sites: Any, X: Any) -> dict[str, pd.Series]:
    """Return each row's site, if there are sites, as a variable to divide the rows by."""
    if sites is None:
        return {}
    found = variables({getattr(sites, "name", None) or "site": sites}, X)
    # Many numbered sites would otherwise pass for a measurement, and be cut into quartiles.
    return {name: values.astype("category") for name, values in found.items()}


def divide(
    by: Mapping[str, pd.Series], outcome: Outcome, cells: Cells
) -> tuple[dict[tuple[str, str], np.ndarray], list[tuple[Any, ...]]]:
    """Return each group's rows, and the records of ``StressResult.subgroup_sizes``."""
    patients = np.arange(len(outcome)) if outcome.groups is None else outcome.groups
    gaps = cells.missing.mean(axis=1) if by else np.empty(0)
    groups, sizes = {}, list[tuple[Any, ...]]()
    for variable, values in by.items():
        codes, labels = _labelled(values)
        counts = pd.Series(patients).groupby(codes).nunique()
        shown = sorted(counts[counts >= SMALLEST_GROUP].nlargest(MOST_GROUPS).index)
        members = {labels[code]: np.flatnonzero(codes == code) for code in shown}
        members[POOLED] = np.flatnonzero(~np.isin(codes, shown))
        for label, rows in members.items():
            if len(np.unique(patients[rows])) >= SMALLEST_GROUP and outcome.weight[rows].any():
                groups[variable, label] = rows
                events = outcome.y[rows].sum() if outcome.classes == 2 else np.nan
                sizes.append((variable, label, len(rows), events, gaps[rows].mean(), False))
            elif len(rows):
                sizes.append((variable, label, np.nan, np.nan, np.nan, True))
    return groups, sizes


def _labelled(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's group number, and the groups' names; a measurement gives quartiles."""
    if values.dtype.kind in "fiuM" and values.nunique() > _MOST_WHOLE_CODES:
        return _quartiles(values.dt.year if values.dtype.kind == "M" else values)
    codes, distinct = pd.factorize(values, sort=values.dtype != object)
    spellings: dict[str | None, str] = {}
    for value in distinct:
        # Groups are kept by name, so no two may share one: keys differ wherever groups do.
        if (key := category_key(value)) is not None and key != UNRECORDED:
            spellings.setdefault(key, key if isinstance(value, float) else str(value).strip())
    numbers, unrecorded = {key: number for number, key in enumerate(spellings)}, len(spellings)
    merged = np.array([*(numbers.get(category_key(v), unrecorded) for v in distinct), unrecorded])
    return merged[codes], [*spellings.values(), UNRECORDED]


def _quartiles(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    numbers = values.to_numpy(float, na_value=np.nan)
    known = np.isfinite(numbers)
    cuts = np.quantile(numbers[known], [0.25, 0.5, 0.75], method="lower")
    # Rounded, so that a bound is no patient's own value.
    digits = 1 - int(np.floor(np.log10(np.ptp(cuts) or np.ptp(numbers[known]) or 1)))
    cuts = np.unique(np.round(cuts, digits))
    texts = [f"{cut:.12g}" for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(texts)]
    labels = [f"under {texts[0]}", *between, f"{texts[-1]} or more", UNRECORDED]
    return np.where(known, np.searchsorted(cuts, numbers, side="right"), len(labels) - 1), labels
