"""Parquet files, and folders of them."""

import itertools
import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from steadfit.errors import InputError
from steadfit.table.batches import ahead, batch_rows, rebatched
from steadfit.table.files import PARQUET
from steadfit.table.frames import from_arrow
from steadfit.table.names import refuse_duplicates


def parquet_parts(path: Path) -> list[Path]:
    """Return a Parquet file, or the files of a folder of them, in natural order."""
    if not path.is_dir():
        return [path]
    parts = [
        part
        for part in path.rglob("*")
        if part.is_file()
        and part.suffix.lower() in (*PARQUET, "")
        and not any(step[0] in "._" for step in part.relative_to(path).parts)
    ]
    if not parts:
        raise InputError("This is a folder with no Parquet files in it. Name a file.")
    return sorted(parts, key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), p.as_posix()))


def parquet_frames(
    path: Path,
    rows: int | None,
    choose: Callable[[list[str]], list[str]],
    only: Sequence[Path] | None,
) -> Iterator[pd.DataFrame]:
    """Yield a file or a folder in batches; folders named ``site=A`` give a column."""
    import pyarrow.parquet as pq

    parts = parquet_parts(path)
    keys = _partition_keys(path, parts)
    schemas = [pq.read_schema(part) for part in parts]
    refuse_duplicates(schemas[0].names, "The file")
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    stored = [
        name for name in schema.names if not re.fullmatch(r"__\w+_\d+__|__null_dask_index__", name)
    ]
    names = choose([*stored, *(key for key in keys if key not in stored)])
    metadata = (
        json.dumps({**schema.pandas_metadata, "index_columns": []})
        if schema.pandas_metadata
        else None
    )

    rows = batch_rows(rows, len(names))

    def tables() -> Iterator[pa.Table]:
        for number, part in enumerate(parts):
            if only is not None and part not in only:
                continue
            with pq.ParquetFile(part, buffer_size=2**16 if rows else 0, pre_buffer=False) as file:
                held = [name for name in names if name in file.schema_arrow.names]
                whole = rows is None or not file.metadata.num_rows
                for batch in [file.read(held)] if whole else file.iter_batches(rows, columns=held):
                    columns = {
                        name: batch[name].cast(schema.field(name).type)
                        if name in held
                        else pa.repeat(keys[name][number], len(batch))
                        if name in keys
                        else pa.nulls(len(batch), schema.field(name).type)
                        for name in names
                    }
                    yield pa.table(columns, metadata={"pandas": metadata} if metadata else None)

    for table in ahead(rebatched(tables(), rows)):
        yield from_arrow(table)


def _partition_keys(folder: Path, parts: list[Path]) -> dict[str, pa.Array]:
    steps = [part.relative_to(folder).parts[:-1] for part in parts]
    pairs = [[step.partition("=") for step in path if "=" in step] for path in steps]
    found = [{unquote(name): unquote(value) for name, _, value in path} for path in pairs]
    keys = {}
    for name in dict.fromkeys(itertools.chain.from_iterable(found)):
        values = [part.get(name) for part in found]
        values = [None if value == "__HIVE_DEFAULT_PARTITION__" else value for value in values]
        plain = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", value) for value in values if value)
        keys[name] = pa.array(values, pa.string()).cast(pa.int64() if plain else pa.string())
    return keys


def write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    """Write one file, in types that hold every batch."""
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
        both = [pa.schema([old]), pa.schema([new])]
        return pa.unify_schemas(both, promote_options="permissive").field(0)
    except pa.ArrowException:
        return old.with_type(pa.large_string())


def _fits(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
    try:
        cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True
