"""Reading a table from a file, whole or in batches."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from steadfit.errors import InputError, warn
from steadfit.table import files
from steadfit.table.delimited import Delimited, Irregular
from steadfit.table.json_records import Records
from steadfit.table.names import name_key
from steadfit.table.parquet import parquet_frames
from steadfit.table.sheets import Sheet
from steadfit.table.statistical import statistical_frames
from steadfit.table.survey import Survey

Columns = Iterable[str] | Callable[[list[str]], Iterable[str]] | None
Choice = Callable[[list[str]], list[str]]
Untyped = Delimited | Records | Sheet
"""A file whose columns get their types from a :class:`Survey`."""


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Columns = None,
    text: Iterable[str] = (),
    verbatim: bool = False,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Excel, JSON Lines, Stata or SAS file as people save them.

    Numbers, booleans and dates get their types. Codes such as ``00123`` stay text. The decimal
    mark and the order of day and month are settled from the whole file.

    Parameters
    ----------
    path : path
        A file, gzipped if it is text, or a folder of Parquet files.
    columns : list of str, or function, optional
        Keep only those of these columns that the file has, whatever their case and spacing. A
        function is given the file's names and returns the ones to keep.
    text : list of str
        Columns of a text file to keep exactly as they are written.
    verbatim : bool
        By default ``<0.1`` is read as 0.1, ``12%`` as 12, and a few words among numbers as gaps.
        If True such a column stays text, so that writing the table back loses nothing.
        Estimators read it as the same numbers either way.
    sheet : str, optional
        The sheet of a workbook; by default the first, unless that is a small cover sheet.

    Raises
    ------
    InputError
        With the file's name and the cause, such as the number of a ragged row.
    """
    frames = list(_frames(Path(path), None, columns, text, verbatim, sheet))
    pa.default_memory_pool().release_unused()  # Arrow would keep as much again as the table
    return frames[0] if frames else pd.DataFrame()


def read_batches(
    path: str | os.PathLike[str],
    rows: int = 50_000,
    *,
    columns: Columns = None,
    text: Iterable[str] = (),
    verbatim: bool = False,
    sheet: str | None = None,
    parts: Sequence[Path] | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield what :func:`read_table` returns, at most ``rows`` rows at a time.

    Memory is bounded, except for a workbook or a single JSON array. A text file is read twice:
    first to settle its types, so any fault in it is raised before the first batch. The index counts
    rows through the file. A table with no rows gives one empty batch. ``parts`` chooses among the
    files of a Parquet folder.
    """
    if rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    start = 0
    for frame in _frames(Path(path), rows, columns, text, verbatim, sheet, parts):
        frame.index = pd.RangeIndex(start, start := start + len(frame))
        yield frame


def _frames(
    given: Path,
    rows: int | None,
    columns: Columns,
    text: Iterable[str],
    verbatim: bool,
    sheet: str | None,
    parts: Sequence[Path] | None = None,
) -> Iterator[pd.DataFrame]:
    choose = _chooser(columns)
    with files.named_errors(given), files.seekable(given.expanduser()) as path:
        suffix = files.format_of(path)
        if suffix in files.PARQUET:
            yield from parquet_frames(path, rows, choose, parts)
        elif suffix in files.STATISTICAL:
            for frame in statistical_frames(path, suffix, rows):
                yield frame[choose(list(frame))].reset_index(drop=True)
        else:
            file = _untyped(path, suffix, sheet)
            yield from _surveyed(file, rows, choose, _chooser(text), verbatim)


def _untyped(path: Path, suffix: str, sheet: str | None) -> Untyped:
    if suffix in files.SHEETS:
        return Sheet(path, sheet)
    return Records(path) if suffix in files.JSON else Delimited(path)


def _surveyed(
    file: Untyped, rows: int | None, choose: Choice, text: Choice, verbatim: bool
) -> Iterator[pd.DataFrame]:
    def look() -> tuple[Survey, list[str], list[tuple[pa.Table, dict]]]:
        survey, remarks, only = Survey(file.separator, verbatim, text), list[str](), []
        for number, table in enumerate(file.tables(rows, remarks)):
            only = [(table, survey.add(table))][number:]  # a single batch is not read again
        return survey, remarks, only

    try:
        survey, remarks, only = look()
    except Irregular:
        survey, remarks, only = look()
    for remark in remarks + survey.settle():
        warn(remark)
    names = choose(survey.names)
    for table, numbers in only or ((table, {}) for table in file.tables(rows, [])):
        yield survey.convert(table, names, numbers)
    survey.notes.give()


def _chooser(columns: Columns) -> Choice:
    """Return the function from a file's names to those that are asked for."""
    if columns is None:
        return list
    return partial(_chosen, columns if callable(columns) else list(columns))


def _chosen(
    columns: list[str] | Callable[[list[str]], Iterable[str]], names: list[str]
) -> list[str]:
    keys = {name_key(name) for name in (columns(names) if callable(columns) else columns)}
    return [name for name in names if name_key(name) in keys] if keys else []
