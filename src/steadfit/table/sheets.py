"""Excel and OpenDocument workbooks."""

import itertools
import logging
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from steadfit import limits
from steadfit.errors import InputError
from steadfit.table.batches import rebatched, slices
from steadfit.table.frames import EXACT
from steadfit.table.layout import TOP, column_names, data_rows, find_header
from steadfit.table.names import listing
from steadfit.table.spelling import spelled
from steadfit.table.text import floats, is_text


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
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(pa.timestamp("us"))
    if pa.types.is_floating(column.type) and not column.null_count:
        values = floats(column)  # a sheet has no integers of its own
        if (values == np.round(values)).all() and (np.abs(values) < EXACT).all():
            return column.cast(pa.int64())
    return column.cast(pa.string()) if column.null_count == len(column) else column


def write_sheet(tables: Iterator[pa.Table], path: Path) -> None:
    """Write an xlsx workbook in which text is stored as text."""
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
            elif _fits_a_cell(cell):
                sheet.write_number(row, j, cell)
            elif getattr(cell, "year", 0) > 1900:
                timed = hasattr(cell, "hour") and any((cell.hour, cell.minute, cell.second))
                sheet.write_datetime(row, j, cell, moment if timed else day)
            elif len(text := str(cell)) > 32_767:
                raise InputError(
                    f"A cell in row {row:,} is too long for Excel. Write CSV or Parquet."
                )
            elif text.startswith("<r>"):  # xlsxwriter would take this for its own markup
                sheet.write_rich_string(row, j, text[0], plain, text[1:])
            else:
                sheet.write_string(row, j, text)

        try:
            for names, columns in slices(tables):
                limits.check("sheet_columns", len(names))
                limits.check("sheet_rows", max(row - 1, 0) + max(map(len, columns), default=0))
                cells = [_cells(column) for column in columns]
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


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = spelled(column)  # a sheet has no time zones
    return column.to_pylist()


def _fits_a_cell(cell: Any) -> bool:
    """Whether this is a number that a sheet holds exactly: it keeps 15 digits, and no infinity."""
    return (
        abs(cell) < 1e15
        if isinstance(cell, int)
        else isinstance(cell, float) and math.isfinite(cell)
    )
