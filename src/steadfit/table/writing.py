"""Writing a table to a file, whole or in batches."""

import gzip
import itertools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steadfit import limits
from steadfit.atomic import replacing
from steadfit.errors import InputError
from steadfit.table.delimited import FORMULA
from steadfit.table.files import JSON, PARQUET, suffix_of
from steadfit.table.frames import EXACT, as_frame
from steadfit.table.text import characters, floats, holds, is_text, matches, whole_array

_DELIMITED = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_CELLS = 1_000_000
"""How many cells are turned into text at a time."""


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
        sys.stdout.flush()
        raw = getattr(sys.stdout, "buffer", None)
        for text in _delimited(tables(), ","):
            raw.write(text) if raw else sys.stdout.write(text.decode())
        sys.stdout.flush()
        return count
    suffix = check_format(path)
    with replacing(path) as temporary:
        if suffix in PARQUET:
            _parquet(tables(), temporary)
        elif suffix == ".xlsx":
            _sheet(tables(), temporary)
        else:
            pieces = (
                _json(tables(), suffix)
                if suffix in JSON
                else _delimited(tables(), _DELIMITED[suffix])
            )
            with temporary.open("wb") as file:
                if Path(path).suffix.lower() != ".gz":
                    file.writelines(pieces)
                else:
                    with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                        packed.writelines(pieces)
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


def _slices(tables: Iterator[pa.Table]) -> Iterator[tuple[list[str], list[pa.Array]]]:
    for table in tables:
        step = max(1, _CELLS // max(table.num_columns, 1))
        for start in range(0, max(len(table), 1), step):
            columns = map(whole_array, table.slice(start, step).columns)
            yield (
                table.column_names,
                [
                    column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
                    for column in columns
                ],
            )


def _spelled(column: pa.Array) -> pa.Array:
    """Return any column as text."""
    kind = column.type
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_floating(kind):
        values = floats(column)
        whole = (values == np.round(values)) & (np.abs(values) < EXACT)
        if (np.abs(values[whole]) >= 1e9).any():  # or a long identifier gets an exponent
            digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
            return pc.if_else(pa.array(whole), digits, column.cast(pa.string()))
    if pa.types.is_timestamp(kind):
        if not kind.tz and pc.all(pc.equal(pc.floor_temporal(column, unit="day"), column)).as_py():
            return column.cast(pa.date32()).cast(pa.string())
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_nested(kind) or pa.types.is_duration(kind) or pa.types.is_binary(kind):
        cells = column.to_pylist()
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    return column.cast(pa.string())


def _field(column: pa.Array, separator: str) -> pa.Array:
    text = _spelled(column).fill_null("")
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return text
    if holds(text, "=@+-"):
        risky = matches(text, f"^'*{FORMULA}") & ~matches(text, r"(?i)^[-+][\d.,]+e[-+]?\d+$")
        text = pc.if_else(pa.array(risky), pc.binary_join_element_wise("'", text, ""), text)
    # Any usual separator is quoted: a spreadsheet may split on another one than the file has.
    if holds(text, f'{separator},;\t|"\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, '[,;\t|"\r\n]'), quoted, text)
    return text


def _lines(fields: list[Any], separator: str, finish: Callable[[pa.Array], pa.Array]) -> bytes:
    lines = finish(pc.binary_join_element_wise(*fields, separator))
    return characters(pc.binary_join_element_wise(lines, "\n", ""))


def _delimited(tables: Iterator[pa.Table], separator: str) -> Iterator[bytes]:
    for number, (names, columns) in enumerate(_slices(tables)):
        if not names:
            continue
        if not number:
            header = _field(pa.array(names, pa.string()), separator).to_pylist()
            yield (separator.join(header) + "\n").encode()
        nothing = separator * (len(names) - 1)  # readers may skip an empty row, so it gets an NA
        yield _lines(
            [_field(column, separator) for column in columns],
            separator,
            lambda lines: pc.if_else(pc.equal(lines, nothing), "NA" + nothing, lines),  # noqa: B023
        )


def _json(tables: Iterator[pa.Table], suffix: str) -> Iterator[bytes]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    array, started = suffix == ".json", False
    for names, columns in _slices(tables):
        rows = zip(*map(_json_cells, columns), strict=True)
        if lines := [encode(dict(zip(names, row, strict=True))) for row in rows]:
            lead = (",\n" if started else "[\n") if array else ""
            yield (lead + (",\n" if array else "\n").join(lines) + "\n" * (not array)).encode()
            started = True
    if array:
        yield b"\n]\n" if started else b"[]\n"


def _json_cells(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_floating(kind):
        cells = pc.if_else(pc.is_finite(column), column, None).to_pylist()
        for row in np.flatnonzero(np.isinf(values := floats(column))):
            cells[row] = str(values[row])
        return cells
    plain = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    return (column if plain else _spelled(column)).to_pylist()


def _parquet(tables: Iterator[pa.Table], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(tables, pa.table({}))
    writer = pq.ParquetWriter(path, first.schema)
    try:
        for table in itertools.chain([first], tables):
            if not table.schema.equals(writer.schema):
                wider = pa.schema(map(_wider, writer.schema, table.schema, table.columns))
                if not wider.equals(writer.schema):
                    # Whole numbers have met a fraction, say: what is written must be rewritten.
                    writer.close()
                    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
                        earlier = path.replace(Path(folder) / "earlier")
                        mode, writer = earlier.stat().st_mode, pq.ParquetWriter(path, wider)
                        path.chmod(mode)
                        with pq.ParquetFile(earlier) as file:
                            for batch in file.iter_batches():
                                writer.write(batch.cast(wider))
                table = table.cast(wider)
            writer.write(table)
    finally:
        writer.close()


def _wider(old: pa.Field, new: pa.Field, cells: pa.ChunkedArray) -> pa.Field:
    if cells.null_count == len(cells) and not pa.types.is_dictionary(old.type):
        return old
    try:
        if pa.types.is_integer(old.type) and pa.types.is_floating(new.type):
            return old if _fits(cells, old.type) else old.with_type(pa.float64())
        return pa.unify_schemas([pa.schema([old]), pa.schema([new])], promote_options="permissive")[
            0
        ]
    except pa.ArrowException:
        return old.with_type(pa.large_string())


def _fits(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
    try:
        cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def _sheet(tables: Iterator[pa.Table], path: Path) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(
            path, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True}
        )
        sheet, row = book.add_worksheet(), 0
        plain, day, moment = (
            book.add_format({"num_format": code})
            for code in ("@", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )

        def put(j: int, cell: Any) -> None:
            if isinstance(cell, bool):
                sheet.write_boolean(row, j, cell)
            elif isinstance(cell, int | float) and abs(cell) < (
                1e15 if isinstance(cell, int) else np.inf
            ):
                sheet.write_number(row, j, cell)
            elif getattr(cell, "year", 0) > 1900:
                timed = hasattr(cell, "hour") and any((cell.hour, cell.minute, cell.second))
                sheet.write_datetime(row, j, cell, moment if timed else day)
            elif len(text := str(cell)) > 32_767:
                raise InputError(
                    f"A cell in row {row:,} is too long for Excel. Write CSV or Parquet."
                )
            elif re.match("<r>", text):  # xlsxwriter would take this for its own markup
                sheet.write_rich_string(row, j, text[0], plain, text[1:])
            else:
                sheet.write_string(row, j, text)

        try:
            for names, columns in _slices(tables):
                limits.check("sheet_columns", len(names))
                limits.check("sheet_rows", max(row - 1, 0) + max(map(len, columns), default=0))
                cells = [_sheet_cells(column) for column in columns]
                for line in itertools.chain([names][row:], zip(*cells, strict=True)):
                    if all(cell is None for cell in line):
                        put(0, "NA" if is_text(columns[0]) else ".")  # or it is no row
                    for j, cell in enumerate(line):
                        if cell is not None:
                            put(j, cell)
                    row += 1
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet._opt_close()


def _sheet_cells(column: pa.Array) -> list[Any]:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = _spelled(column)  # a sheet has no time zones
    return column.to_pylist()
