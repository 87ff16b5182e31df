"""Writing a table to a file, whole or in batches."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from steadfit.atomic import replacing
from steadfit.errors import InputError
from steadfit.table.delimited import delimited_lines
from steadfit.table.files import JSON, PARQUET, suffix_of
from steadfit.table.frames import as_frame
from steadfit.table.json_records import json_lines
from steadfit.table.parquet import write_parquet
from steadfit.table.sheets import write_sheet

_DELIMITED = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}


def write_table(frame: Any, path: str | os.PathLike[str] | None) -> None:
    """Write a table's columns, but not its index. See :func:`write_batches`."""
    write_batches([frame], path)


def write_batches(frames: Iterable[Any], path: str | os.PathLike[str] | None) -> int:
    """Write tables with the same columns as one file, and return the number of rows.

    The suffix gives the format: ``.csv``, ``.tsv`` or ``.jsonl`` (each also with ``.gz``),
    ``.json``, ``.parquet`` or ``.xlsx``. With no path, CSV goes to standard output. A failure
    leaves any earlier file whole.

    Text stays text. In CSV, a cell that a spreadsheet would run as a formula is written after an
    apostrophe, which :func:`read_table` removes again.
    """
    count = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal count
        names: list[str] = []
        for frame in frames:
            table = _arrow(as_frame(frame))
            names = names or table.column_names
            if set(names) != set(table.column_names):
                raise InputError("The batches of one file must all have the same columns.")
            count += len(table)
            yield table.select(names)

    if path is None:
        _print(delimited_lines(tables(), ","))
        return count
    suffix, packed = check_format(path), Path(path).suffix.lower() == ".gz"
    with replacing(path) as temporary:
        if suffix in PARQUET:
            write_parquet(tables(), temporary)
        elif suffix == ".xlsx":
            write_sheet(tables(), temporary)
        elif suffix in JSON:
            _store(json_lines(tables(), array=suffix == ".json"), temporary, packed)
        else:
            _store(delimited_lines(tables(), _DELIMITED[suffix]), temporary, packed)
    return count


def check_format(path: str | os.PathLike[str]) -> str:
    """Return the suffix that gives an output's format, or refuse one that cannot be written."""
    suffix, last = suffix_of(Path(path)), Path(path).suffix.lower()
    textual = suffix in _DELIMITED or suffix in JSON
    if (textual and last in (suffix, ".gz")) or last in (*PARQUET, ".xlsx"):
        return suffix
    raise InputError(
        f"{path}: {last} files cannot be written. "
        "Use .csv, .tsv, .csv.gz, .jsonl, .parquet or .xlsx."
    )


def _arrow(frame: pd.DataFrame) -> pa.Table:
    def convert(column: pd.Series) -> pa.Array:
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # numbers and words in one column
            return pa.array(column.astype(object).astype("str"), from_pandas=True)

    return pa.table([convert(column) for _, column in frame.items()], list(map(str, frame.columns)))


def _print(pieces: Iterator[bytes]) -> None:
    sys.stdout.flush()
    raw = getattr(sys.stdout, "buffer", None)
    for piece in pieces:
        raw.write(piece) if raw else sys.stdout.write(piece.decode())
    sys.stdout.flush()


def _store(pieces: Iterator[bytes], path: Path, packed: bool) -> None:
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 4, file, mtime=0) if packed else file as sink,
    ):
        sink.writelines(pieces)
