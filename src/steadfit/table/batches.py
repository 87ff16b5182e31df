"""Tables in batches of bounded size, and work on them that shares the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

from steadfit.table.text import whole_array

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH_CELLS = 4_000_000
_TEXT_CELLS = 1_000_000
_LONG = 20_000
"""On a column with fewer rows, Python's own work outweighs Arrow's, and threads gain nothing."""


def batch_rows(rows: int | None, width: int) -> int | None:
    """Lower the rows in a batch until a wide table's batch is no larger than a narrow one's."""
    return rows and max(1, min(rows, _BATCH_CELLS // max(width, 1)))


def rebatched(tables: Iterator[pa.Table], rows: int | None) -> Iterator[pa.Table]:
    """Yield the same rows in tables of ``rows`` each, or in one; at least one is yielded."""
    held: list[pa.Table] = []
    count, started = 0, False
    for table in tables:
        held.append(table)
        count += len(table)
        while rows and count >= rows:
            joined = pa.concat_tables(held, promote_options="default")
            yield joined.slice(0, rows)
            held, count, started = [joined.slice(rows)], count - rows, True
    if held and (count or not started):
        joined, held = pa.concat_tables(held, promote_options="default"), []
        yield joined


def slices(tables: Iterator[pa.Table]) -> Iterator[tuple[list[str], list[pa.Array]]]:
    """Yield the names and the plain columns, few enough rows at a time to turn them into text."""
    for table in tables:
        step = max(1, _TEXT_CELLS // max(table.num_columns, 1))
        for start in range(0, max(len(table), 1), step):
            yield table.column_names, list(map(_plain, table.slice(start, step).columns))


def _plain(column: pa.ChunkedArray) -> pa.Array:
    cells = whole_array(column)
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, none of which is None, making the next on another thread meanwhile."""
    if pa.cpu_count() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def each_column(work: Callable[[Item], Result], columns: Sequence[Item], rows: int) -> list[Result]:
    """Do some work for each column, on all cores if the columns are long."""
    if rows < _LONG or pa.cpu_count() == 1:
        return list(map(work, columns))
    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
        return list(pool.map(work, columns))
