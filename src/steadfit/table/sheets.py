"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from steadfit.errors import InputError
from steadfit.table.batches import rebatched
from steadfit.table.frames import EXACT
from steadfit.table.layout import TOP, column_names, data_rows, find_header
from steadfit.table.names import listing
from steadfit.table.text import floats


class Sheet:
    """The named sheet, or the first visible one that is not far smaller than another."""

    separator = None

    def __init__(self, path: Path, name: str | None) -> None:
        import fastexcel

        logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it reports each empty column
        book = fastexcel.read_excel(path.read_bytes())
        if name is not None and name not in book.sheet_names:
            raise InputError(
                f"There is no sheet {name!r}. The sheets are {listing(book.sheet_names)}."
            )
        tops = [
            book.load_sheet(each, header_row=None, skip_rows=0, n_rows=TOP, dtypes="string")
            for each in (book.sheet_names if name is None else [name])
        ]
        tops = [top for top in tops if top.width and (top.visible == "visible" or name)]
        if not tops:
            raise InputError("The file is empty.")
        sizes = [top.width * top.total_height for top in tops]
        top = next(top for top, size in zip(tops, sizes, strict=True) if 4 * size >= max(sizes))
        rows = zip(*(column.to_pylist() for column in top.to_arrow().columns), strict=True)
        header = find_header([[cell or "" for cell in row] for row in rows])
        self.remarks = header.remarks
        if others := [other.name for other in tops if other is not top]:
            self.remarks.insert(0, f"Read sheet {top.name!r} and not {listing(others)}.")
        columns = [pa.array([], pa.string())] * len(header.names)
        if header.first < top.total_height:
            body = book.load_sheet(
                top.name, header_row=None, skip_rows=header.first, schema_sample_rows=None
            )
            columns = [_typed(column) for column in body.to_arrow().columns]
        self.table = pa.table(columns, column_names(header.names))

    def tables(self, rows: int | None, remarks: list[str]) -> Iterator[pa.Table]:
        """Yield the data, ``rows`` at a time, and add what was skipped to ``remarks``."""
        remarks += self.remarks
        return rebatched(data_rows(iter([self.table]), True, remarks), rows)


def _typed(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us"))
    if pa.types.is_floating(column.type) and not column.null_count:
        values = floats(column)  # a sheet has no integers of its own
        if (values == np.round(values)).all() and (np.abs(values) < EXACT).all():
            return column.cast(pa.int64())
    return column.cast(pa.string()) if column.null_count == len(column) else column
