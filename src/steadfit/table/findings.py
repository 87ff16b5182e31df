"""Checks of a training table for what would make a model, or its evidence, wrong."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.errors import InputError
from steadfit.table.cells import Cells
from steadfit.table.frames import as_frame
from steadfit.table.identifiers import PATIENT
from steadfit.table.labels import Labels, read_outcome
from steadfit.table.leaks import Strength, sample_rows, strength
from steadfit.table.notes import collecting
from steadfit.table.schema import Schema

_CODE = re.compile(r"-?(9+[789](\.9+)?|9\.99+|7{3,}|8{3,})|-([1789]|77|88|[1-9]000*)")
_FEWEST_ROWS = 30
"""In a smaller table one column can separate the classes by chance."""


@dataclass(frozen=True)
class Finding:
    """Something that a person should look at before trusting a model of this table.

    Attributes
    ----------
    kind : {"leak", "sentinel", "patient"}
    column : str
    opening : str
        How both messages begin, in words that do not depend on which rows were looked at.
    evidence : str
        The rest of the cause.
    remedy, flags : str
        What to do about it, in Python and on the command line.
    """

    kind: str
    column: str
    opening: str
    evidence: str
    remedy: str
    flags: str

    @property
    def message(self) -> str:
        """The cause and the remedy, for a caller of the library."""
        return f"{self.opening} {self.evidence} {self.remedy}"

    @property
    def command(self) -> str:
        """The cause and the remedy, for the command line."""
        return f"{self.opening} {self.evidence} {self.flags}"


def audit(
    X: Any,
    y: Any = None,
    *,
    task: str | None = None,
    grouped: bool = False,
    categorical: Any = None,
    missing: Any = None,
    schema: Schema | None = None,
    cells: Cells | None = None,
) -> list[Finding]:
    """Look for leaks of the outcome, codes that stand for gaps, and patients that repeat.

    Parameters
    ----------
    X : table
    y : outcome column or Labels, optional
        Without it, leaks are not looked for.
    task : str, optional
        As for :func:`read_outcome`.
    grouped : bool
        Whether the caller has already said which rows belong to one patient.
    categorical, missing : optional
        As for :meth:`Schema.infer`.
    schema, cells : optional
        The schema of ``X`` and its cells, if they are at hand.
    """
    if schema is None:
        schema = Schema.infer(X, categorical=categorical, missing=missing, quiet=True)
    if cells is None:
        with collecting():
            cells = schema.encode(X)
    findings = [] if grouped else list(_patients(X, schema))
    if y is not None:
        findings += _leaks(cells, y if isinstance(y, Labels) else read_outcome(y, task))
    return findings + list(_sentinels(schema, cells))


def _patients(X: Any, schema: Schema) -> Iterator[Finding]:
    for name, reason in schema.left_out.items():
        if reason == PATIENT:
            column = as_frame(X).iloc[:, schema.given.index(name)]
            yield Finding(
                "patient",
                name,
                f"Column {name!r} looks like a patient number and repeats",
                f"({column.nunique():,} values in {column.count():,} rows). With one patient's "
                "rows on both sides of a split, the model looks better than it is.",
                "Pass it to fit as groups.",
                f"Pass {_flag('--group', name)}, or {_flag('--drop', name)} if the rows are "
                "independent.",
            )


def _leaks(cells: Cells, labels: Labels) -> Iterator[Finding]:
    if len(labels.y) != len(cells):
        raise InputError(
            f"The table has {len(cells):,} rows but the outcome has {len(labels.y):,}."
        )
    if len(cells) < _FEWEST_ROWS or np.ptp(labels.y) == 0:
        return
    rows = sample_rows(labels)
    y, columns = labels.y[rows], np.ascontiguousarray(cells.values[rows].T)
    for name, levels, values in zip(cells.names, cells.levels, columns, strict=True):
        found = strength(values, levels > 0, y, labels.task)
        if not _too_good(found, labels.task):
            continue
        absence = strength(np.isnan(values).astype(float), True, y, labels.task)
        how = ", by whether it is filled in" * bool(_too_good(absence, labels.task))
        yield Finding(
            "leak",
            name,
            f"Column {name!r} alone predicts the outcome almost perfectly",
            f"({found.measure} {found.score:.3f}){how}. It may be recorded after the outcome, or "
            "derived from it.",
            "Remove it unless it is known at the time of prediction.",
            f"Leave it out with {_flag('--drop', name)}, or pass {_flag('--keep', name)} if it is "
            "known at the time of prediction.",
        )


def _too_good(found: Strength, task: str) -> bool:
    if task == "regression":
        return found.score >= 0.995
    if task == "multiclass":
        return found.skill >= 0.95
    return found.skill >= 0.9 or (found.score >= 0.98 and found.skill >= 0.6)


def _sentinels(schema: Schema, cells: Cells) -> Iterator[Finding]:
    if not len(cells):
        return
    ends = np.fmin.reduce(cells.values), np.fmax.reduce(cells.values)
    for j, column in enumerate(schema.columns):
        if column.kind != "numeric" or not any(_is_code(end[j]) for end in ends):
            continue
        values = cells.values[:, j]
        for code, count in _piles(values[~np.isnan(values)]):
            yield Finding(
                "sentinel",
                column.name,
                f"Column {column.name!r} has {code:.10g} in",
                f"{count:,} rows, far from all its other values. That looks like a code for a "
                "missing value.",
                f"If so, pass missing={{{column.name!r}: [{code:.10g}]}}.",
                f"If so, pass {_flag('--missing', f'{column.name}={code:.10g}')}; if it is a "
                f"measurement, pass {_flag('--keep', column.name)}.",
            )


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.10g}"))


def _piles(values: np.ndarray) -> Iterator[tuple[float, int]]:
    """Yield each code at an end of the values, with its count, if it stands apart from them."""
    levels, counts = np.unique(values, return_counts=True)
    coded = [i for i in {*range(len(levels))[:3], *range(len(levels))[-3:]} if _is_code(levels[i])]
    # 99 may be an ordinary value beside a pile of 9999, so try the largest codes alone as well.
    coded.sort(key=lambda i: -abs(levels[i]))
    while coded:
        rest, sizes = np.delete(levels, coded), np.delete(counts, coded)
        if len(rest) >= 2 and all(_apart(levels[i], counts[i], rest, sizes) for i in coded):
            yield from ((float(levels[i]), int(counts[i])) for i in coded if counts[i] >= 2)
            return
        coded.pop()


def _apart(code: float, count: int, rest: np.ndarray, sizes: np.ndarray) -> bool:
    low, high = rest[0], rest[-1]
    if code > 0:
        # One stray value near the code, a typing slip perhaps, does not hide a pile.
        bulk = rest[np.searchsorted(sizes.cumsum(), 0.999 * sizes.sum())] if count >= 20 else high
        return bool(code > high and code > 2 * bulk - min(low, 0))
    if code == -1:  # it is also the ordinary next step below 0
        piled = count > max(4, 3 * sizes[:3].max())
        return bool(low >= 0 and len(rest) >= 20 and (piled or low > (high - low) / 10))
    return bool(low >= 0 or code < low - (high - low))


def _flag(flag: str, value: str) -> str:
    return f"{flag} {shlex.quote(value)}"
