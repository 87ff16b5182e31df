"""Pairs of a recorded column and an accurate one that only a validation subset has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import stats

from steadfit.errors import InputError, warn
from steadfit.table import Cells, Column, Schema, category_key, find_column
from steadfit.table.names import listing

FEWEST_VALIDATED = 10
_UNLIKE = 0.12  # the gap between two distribution functions that a shift of 0.3 SD makes
_MOST_COMPARED = 5_000


def find_pairs(accurate: Mapping[str, str] | None, cells: Cells, schema: Schema) -> list[list[int]]:
    """Return ``[recorded, accurate]`` positions, having checked that each pair can be learnt."""
    if accurate is None:
        return []
    if not isinstance(accurate, Mapping):
        raise InputError(
            f"accurate must be a dict from recorded to accurate column names, not {accurate!r}."
        )
    pairs = []
    unusable = schema.left_out | {c.name: "has no value" for c in schema.columns if c.empty}
    for given in accurate.items():
        names = [str(find_column(name, schema.given) or name) for name in given]
        for name in unusable.keys() & names:
            raise InputError(
                f"Column {name!r} is named in accurate, but {unusable[name]}. A pair needs "
                f"numbers or categories in both columns of at least {FEWEST_VALIDATED} rows."
            )
        recorded, exact = cells.positions(names)
        if recorded == exact or given[1] in accurate:
            raise InputError(
                f"Column {names[1]!r} is given as both a recorded and an accurate column. "
                "Write accurate={'recorded column': 'accurate column'}."
            )
        both = int((~np.isnan(cells.values[:, [recorded, exact]])).all(1).sum())
        if both < FEWEST_VALIDATED:
            raise InputError(
                f"Only {both} rows have both {names[0]!r} and {names[1]!r}; at least "
                f"{FEWEST_VALIDATED} are needed to learn how they differ. Validate more rows."
            )
        pairs.append([recorded, exact])
    return pairs


def with_recorded_levels(
    schema: Schema, columns: list[Column], pairs: list[list[int]]
) -> Schema | None:
    """Give each accurate category the levels of its recorded one, or return None if it has them.

    A small validation subset shows a level too seldom for the schema to keep it, and that level
    could then never be the corrected label.
    """
    wider = {}
    for recorded, exact in ((columns[a], columns[b]) for a, b in pairs):
        own = set(map(category_key, exact.categories))
        more = tuple(level for level in recorded.categories if category_key(level) not in own)
        if exact.kind == "categorical" and 0 < len(more) < len(recorded.categories):
            wider[exact.name] = replace(exact, categories=exact.categories + more)
    if not wider:
        return None
    every = tuple(wider.get(column.name, column) for column in schema.columns)
    return replace(schema, columns=every, levels=tuple(len(c.categories) for c in every))


def warn_if_unlike(cells: Cells, pairs: list[list[int]]) -> None:
    """Warn where validated rows differ from the rest by much, and by more than chance."""
    accurate = list(dict.fromkeys(exact for _, exact in pairs))
    others = [j for j in range(len(cells.names)) if j not in accurate]
    rng = np.random.default_rng(0)
    subsets: dict[bytes, tuple[np.ndarray, list[str]]] = {}
    for exact in accurate:
        validated = ~np.isnan(cells.values[:, exact])
        subsets.setdefault(validated.tobytes(), (validated, []))[1].append(cells.names[exact])
    for validated, names in subsets.values():
        inside, outside = (
            cells.values[rng.permutation(np.flatnonzero(rows))[:_MOST_COMPARED]]
            for rows in (validated, ~validated)
        )
        level = 0.01 / len(others) / len(subsets)
        gaps = {j: _gap(inside[:, j], outside[:, j], cells.levels[j], level) for j in others}
        unlike = sorted((j for j in others if gaps[j] > _UNLIKE), key=lambda j: -gaps[j])
        if unlike:
            listed = listing((cells.names[j] for j in unlike), 5)
            warn(
                f"The {int(validated.sum()):,} validation rows that have "
                f"{listing(names)} are unlike the other rows in {listed}. "
                "Corrections for the other rows are extrapolated and their SDs may be too small. "
                "Validate a random sample of rows if you can."
            )


def _gap(a: np.ndarray, b: np.ndarray, levels: int, level: float) -> float:
    """Return the distance between two samples' distributions, or 0 if chance explains it."""
    a, b = a[~np.isnan(a)], b[~np.isnan(b)]
    if min(len(a), len(b)) < FEWEST_VALIDATED:
        return 0.0
    if not levels:
        test = stats.ks_2samp(a, b, method="asymp")
        return float(test.statistic) if test.pvalue < level else 0.0
    counts = np.array([np.bincount(codes.astype(int), minlength=levels) for codes in (a, b)])
    shares = counts / counts.sum(1, keepdims=True)
    j = np.abs(shares[0] - shares[1]).argmax()
    test = stats.fisher_exact(np.column_stack([counts[:, j], counts.sum(1) - counts[:, j]]))
    return float(np.abs(shares[0] - shares[1]).sum() / 2) if test.pvalue < level / levels else 0.0
