"""JSON Lines and JSON documents."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.errors import InputError
from steadfit.table.batches import rebatched, slices
from steadfit.table.files import encoding_of, open_text
from steadfit.table.layout import UNNAMED
from steadfit.table.spelling import spelled
from steadfit.table.text import floats


class Records:
    """The records of JSON Lines, or of one JSON document."""

    separator = None

    def __init__(self, path: Path) -> None:
        self.path = path

    def tables(self, rows: int | None, remarks: list[str]) -> Iterator[pa.Table]:
        """Yield the records as columns of text, ``rows`` at a time."""
        return rebatched(_tables(self.path), rows)


def _tables(path: Path) -> Iterator[pa.Table]:
    records = _records(path)
    first = list(itertools.islice(records, 2))
    named = path.name.lower()
    if len(first) == 1 and ".json" in named and ".jsonl" not in named:
        first = _unpacked(first[0])
    if not first:
        raise InputError("The file is empty.")
    records = itertools.chain(first, records)
    size = 1000
    while chunk := list(itertools.islice(records, size)):
        try:
            table = _as_text(chunk)
        except pa.ArrowTypeError:
            table = _as_text([dict(_flat(record)) for record in chunk])
        names = table.column_names
        yield table if names else pa.table({f"{UNNAMED}0": pa.nulls(len(chunk), pa.string())})
        size = max(100, 500_000 // max(len(names), 1))


def _as_text(records: list[dict[str, Any]]) -> pa.Table:
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    return pa.Table.from_pylist(records, pa.schema([(name, pa.string()) for name in names]))


def _records(path: Path) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
    with open_text(path, encoding_of(path)) as text:
        for number, line in enumerate(text, 1):
            if not (line := line.strip().removesuffix(",")):
                continue
            try:
                several = line[0] == "[" or line == "{"
                found = (
                    list(_values(decoder, line + text.read()))
                    if several
                    else [decoder.decode(line)]
                )
            except json.JSONDecodeError as error:
                raise InputError(
                    f"Row {number + error.lineno - 1:,} is not valid JSON ({error.msg}). "
                    "Each line should hold one record."
                ) from None
            for record in found:
                if not isinstance(record, dict):
                    raise InputError(f'Row {number:,} is not a record such as {{"age": 61}}.')
                yield record


def _unpacked(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the records of a document that wraps them, or that holds a table column by column."""
    parts = list(document.values())
    lists = [part for part in parts if part and isinstance(part, list)]
    if len(wrapped := [part for part in lists if all(isinstance(r, dict) for r in part)]) == 1:
        return wrapped[0]
    if document.keys() - {"index"} == {"columns", "data"}:
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        lists = [[part[key] for key in parts[0]] for part in parts]
    if len(lists) == len(parts) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    return [document]


def _values(decoder: json.JSONDecoder, text: str) -> Iterator[Any]:
    """Yield the members of an array, or records that are each spread over several lines."""
    position, start = 0, re.compile(r"[^\s,]")
    while found := start.search(text, position):
        value, position = decoder.raw_decode(text, found.start())
        yield from value if isinstance(value, list) else [value]


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, bool | list):
            # Numbers were kept as the text that they were written in.
            text = json.dumps(value, ensure_ascii=False)
            yield prefix + key, re.sub(r'(?<!\\)"(-?(0|[1-9]\d*)(\.\d+)?)"', r"\1", text)
        else:
            yield prefix + key, value


def json_lines(tables: Iterator[pa.Table], array: bool) -> Iterator[bytes]:
    """Yield the contents of a JSON Lines file, or of one ``array`` of records."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    started = False
    for names, columns in slices(tables):
        rows = zip(*map(_cells, columns), strict=True)
        if lines := [encode(dict(zip(names, row, strict=True))) for row in rows]:
            lead = (",\n" if started else "[\n") if array else ""
            yield (lead + (",\n" if array else "\n").join(lines) + "\n" * (not array)).encode()
            started = True
    if array:
        yield b"\n]\n" if started else b"[]\n"


def _cells(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_floating(kind):
        cells = pc.if_else(pc.is_finite(column), column, None).to_pylist()
        for row in np.flatnonzero(np.isinf(values := floats(column))):
            cells[row] = str(values[row])
        return cells
    plain = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    return (column if plain else spelled(column)).to_pylist()
