"""Reading a file through the options that select its rows and columns."""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadfit.cli import options
from steadfit.cli.options import Texts
from steadfit.cli.terminal import about, say
from steadfit.errors import InputError
from steadfit.table import (
    Labels,
    as_numbers,
    audit,
    equals,
    find_column,
    missing_outcome,
    read_batches,
    read_table,
)
from steadfit.table.identifiers import KEPT


@dataclass(frozen=True)
class Loaded:
    """The chosen rows of a file, numbered from 0, and the part that each column plays.

    Attributes
    ----------
    frame : DataFrame
        Every column.
    X : DataFrame
        The inputs: what ``--features`` names, or else every column that has no other part.
    y, groups, weight, sites : Series or None
    ids, keep : list of str
    undropped_ids : list of str
        The identifiers that ``--drop`` does not name, and that may therefore stand for patients.
    no_outcome : list of str
        The codes for a missing outcome.
    categorical, missing
        As the estimators' arguments of the same names take them.
    """

    frame: pd.DataFrame
    X: pd.DataFrame
    y: Any
    groups: Any
    weight: Any
    sites: Any
    ids: list[str]
    keep: list[str]
    undropped_ids: list[str]
    no_outcome: list[str]
    categorical: list[str] | None
    missing: Any


def load(
    path: Path,
    *,
    target: str | None = None,
    features: Texts = None,
    drop: Texts = None,
    keep: Texts = None,
    ids: Texts = None,
    group: str | None = None,
    weight: str | None = None,
    sites: str | None = None,
    where: Texts = None,
    categorical: Texts = None,
    missing: Texts = None,
    verbatim: bool = False,
    sheet: str | None = None,
) -> Loaded:
    """Read a file. Rows whose outcome is missing are left out, and the user is told how many.

    ``verbatim`` and ``sheet`` are as for :func:`read_table`.
    """
    with about(path):
        text = options.possible_names([*(ids or ()), *filter(None, [group])])
        frame = chosen_rows(read_table(path, text=text, verbatim=verbatim, sheet=sheet), where)
        frame = frame.reset_index(drop=True)
        if frame.empty:
            raise InputError("No row matches --where." if where else "The table has no rows.")
        names = list(frame.columns)
        single = {"--target": target, "--group": group, "--weight": weight, "--sites": sites}
        roles = {flag: options.column(name, names, flag) for flag, name in single.items() if name}
        identifiers = options.columns(ids, names, "--id")
        dropped = options.columns(drop, names, "--drop")
        others = {*roles.values(), *identifiers, *dropped}
        inputs = options.columns(features, names, "--features") or names
        if features and roles.get("--target") in inputs:
            raise InputError(f"--features names the outcome, {target!r}. Take it out of the list.")
        inputs = [name for name in inputs if name not in others]
        codes = missing_codes(missing, names)
        no_outcome = codes.get(roles.get("--target", ""), [])
        if target:
            frame = _with_outcome(frame, roles["--target"], no_outcome)
        if kept := options.columns(keep, names, "--keep"):
            frame.attrs[KEPT] = kept
        declared = options.columns(categorical, names, "--categorical")
        part = {flag: frame[name] for flag, name in roles.items()}
        return Loaded(
            frame,
            frame[inputs],
            y=part.get("--target"),
            groups=part.get("--group"),
            weight=_numbers(part["--weight"]) if weight else None,
            sites=part.get("--sites"),
            ids=identifiers,
            keep=kept,
            undropped_ids=[name for name in identifiers if name not in dropped],
            no_outcome=no_outcome,
            categorical=[name for name in declared if name in inputs] or None,
            missing={name: codes[name] for name in inputs if name in codes} or None,
        )


def load_like(path: Path, table: Loaded, where: Texts) -> Loaded:
    """Read a test file whose columns play the parts that they play in ``table``, where present."""
    with about(path):
        text = [*table.ids, *([] if table.groups is None else [table.groups.name])]
        frame = chosen_rows(read_table(path, text=text, verbatim=True), where)
        if frame.empty:
            raise InputError("No row matches --test-where." if where else "The table has no rows.")
        target = options.column(table.y.name, frame.columns, "--target")
        frame = _with_outcome(frame.reset_index(drop=True), target, table.no_outcome)

        def part(theirs: Any) -> Any:
            name = None if theirs is None else find_column(theirs.name, frame.columns)
            return None if name is None else frame[name]

        weight = part(table.weight)
        return replace(
            table,
            frame=frame,
            X=frame.drop(columns=target),
            y=frame[target],
            groups=part(table.groups),
            weight=None if weight is None else _numbers(weight),
            sites=part(table.sites),
        )


def stop_on_findings(
    table: Loaded, labels: Labels | None, *, grouped: bool, exclude: Collection[str] = ()
) -> None:
    """Stop on each leak, code for a gap or repeating patient that ``--keep`` does not excuse."""
    inputs = [name for name in table.X.columns if name not in exclude]
    # An identifier is no input, but one that repeats still puts a patient in two folds.
    findings = audit(
        table.frame[inputs + table.undropped_ids],
        labels,
        grouped=grouped,
        categorical=table.categorical,
        missing={name: codes for name, codes in (table.missing or {}).items() if name in inputs},
    )
    problems = []
    for finding in findings:
        if finding.column in table.keep:  # the estimator would find it again
            warnings.filterwarnings("ignore", re.escape(finding.opening))
        elif finding.column in inputs or finding.kind == "patient":
            problems.append(finding.command)
    if problems:
        raise InputError("\n".join(problems))


def has_column(path: Path, name: str) -> bool:
    """Whether a file has this column."""
    return find_column(name, next(read_batches(path, rows=100)).columns) is not None


def chosen_rows(frame: pd.DataFrame, where: Texts) -> pd.DataFrame:
    """Apply ``--where``. Values given for one column are alternatives; all columns must match."""
    if not where:
        return frame
    wanted: dict[tuple[str, bool], list[str]] = {}
    for text in where:
        name, sign, value = text.partition("!=")
        name, value = options.pairs([f"{name}={value}" if sign else text], "--where", frame)[0]
        wanted.setdefault((name, bool(sign)), []).extend([value, *value.split(",")])
    kept = np.ones(len(frame), dtype=bool)
    for (name, negated), values in wanted.items():
        kept &= equals(frame[name], values) != negated
    return frame[kept]


def missing_codes(values: Texts, names: Sequence[str]) -> dict[str, list[str]]:
    """Read ``--missing`` into each column's codes."""
    codes: dict[str, list[str]] = {}
    for text in values or ():
        name, listed = options.pairs([text], "--missing", names)[0] if "=" in text else (None, text)
        for each in names if name is None else [name]:
            codes.setdefault(each, []).extend(listed.split(","))
    return codes


def _with_outcome(frame: pd.DataFrame, target: str, codes: list[str]) -> pd.DataFrame:
    absent = missing_outcome(frame[target], codes)
    if absent.all():
        raise InputError(f"The outcome {target!r} is missing in every row. Check --target.")
    if absent.any():
        say(f"Left out {absent.sum():,} of {len(frame):,} rows, whose outcome is missing.")
        return frame[~absent].reset_index(drop=True)
    return frame


def _numbers(column: pd.Series) -> pd.Series:
    return pd.Series(as_numbers(column), name=column.name)
