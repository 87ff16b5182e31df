"""Finding the table on a sheet or in a text file: its header, and rows that are not data."""

import re
import statistics
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadfit import limits
from steadfit.errors import InputError
from steadfit.table.names import refuse_duplicates
from steadfit.table.text import first_bytes, is_text, mask, trim, whole_array

TOP = 100
"""How many rows from the top are looked at."""
UNNAMED = "Unnamed: "
_FIGURE = re.compile(r"[-+−<>(]?[\d.,]*\d[\d.,:/ T-]*(e[-+]?\d+)?[%)Z]?", re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(].*[\])]|\S+ ?/ ?\S+|%|°[cf]|[kmµμncd]?(g|m|l|mol|s|pa)|fl|pg|mmhg|bpm|lbs?|in|min|h"
    r"|y|yrs?|(year|month|week|day|hour|minute|second|unit|point|count)s?|score|eur|usd|[$€£]",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand |overall )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    """Where a table starts among the top rows."""

    names: list[str]
    first: int
    """The first row of data, which is past a row of units if there is one."""
    remarks: list[str]


def find_header(rows: Rows) -> Header:
    """Find the row of column names, below any title, export details or row of group names."""
    cells = [list(map(str.strip, row)) for row in rows]
    filled = [sum(map(bool, row)) for row in cells]
    if not any(filled):
        raise InputError("The file is empty.")
    # A note beside the table, in a few rows, does not make the table wider.
    widths = [len(row) for row in cells if any(row)]
    usual = statistics.median_high(widths[len(widths) // 2 :])
    used = min(sum(map(any, zip_longest(*cells))), usual)
    top = next(
        (i for i, n in enumerate(filled) if 2 * n > used or (used == 2 and n and not cells[i][0])),
        filled.index(max(filled)),
    )
    for i in range(top + 1, min(top + 20, len(cells))):
        named, above = _named(cells[i]), cells[top]
        detail = above[0].startswith("#") or above[0].endswith(":")
        if named > _named(above) or (detail and named == _named(above)):
            apart = not filled[i - 1] or len(above) < len(cells[i]) or detail
            wordy = _figures(cells[i]) == 0 and filled[i] <= used
            if wordy and (apart or any(map(_figures, cells[i + 1 : i + 6]))):
                top = i
            elif not detail:
                break
    if top and filled[top - 1] > 1 and _like_data(cells[top], cells[top + 1 :]):
        top -= 1  # a header with many blank names, and not a row of group names
    below = [row for row in cells[top + 1 :] if any(row)]
    _refuse_headless(cells[top], below)
    units = top + 2 < len(cells) and _are_units(cells[top + 1], below[1:])
    return Header(
        cells[top], top + 1 + units, ["Skipped the row of units below the header."] * units
    )


def column_names(names: Sequence[str]) -> list[str]:
    """Name the blank columns, and refuse duplicates."""
    names = [name or f"{UNNAMED}{j}" for j, name in enumerate(names)]
    limits.check("columns", len(names), "The file")
    refuse_duplicates(names, "The file")
    return names


def _named(row: Sequence[str]) -> int:
    """Count a row's names. Group names, each repeated over its columns, count once."""
    names = [cell for cell in row if cell]
    return len(set(names)) if 2 * len(set(names)) <= len(names) + 1 else len(names)


def _figures(row: Sequence[str]) -> int:
    return sum(bool(_FIGURE.fullmatch(cell)) for cell in row)


def _like_data(row: Sequence[str], below: Rows) -> bool:
    """Whether a third of a row's cells recur in their columns, or are numbers other than years."""
    plain = [
        any(list(other[j : j + 1]) == [cell] for other in below)
        or (_figures([cell]) and not re.fullmatch(r"(19|20)\d\d", cell))
        for j, cell in enumerate(row)
        if cell
    ]
    return 3 * sum(map(bool, plain)) >= len(plain) - 1 > 0 and any(plain)


def _refuse_headless(names: Sequence[str], below: Rows) -> None:
    names = [name for name in names if name]
    if _figures(names) < len(names):
        return
    # Years, wavelengths and pandas' 0, 1, 2 are names, and they rise.
    rising = sorted(set(names), key=lambda name: (len(name.split(".")[0]), name)) == names
    if not rising or (len(names) < 3 and names[0] != "0"):
        raise InputError(
            f"The file has no header: its first row holds {', '.join(names[:4])}. "
            "Add a row of column names."
        )


def _are_units(row: Sequence[str], below: Rows) -> bool:
    numeric = [
        cell
        for j, cell in enumerate(row)
        if cell.lower() not in ("", "n/a", "-") and any(_figures(r[j : j + 1]) for r in below[:10])
    ]
    # A lone C or M may be a grade as well as a unit.
    known = sum(bool(_UNIT.fullmatch(c)) and not (len(c) == 1 and c.isalpha()) for c in numeric)
    dashes = set(row) == {"", "-"}
    return dashes or (not _figures(row) and known > 0 and 3 * known >= len(numeric))


def data_rows(tables: Iterator[pa.Table], spacers: bool, remarks: list[str]) -> Iterator[pa.Table]:
    """Pass on a file's rows, without the empty rows or the row of totals at its end.

    Empty rows among the data are dropped if they are ``spacers``. Otherwise they are kept, since a
    result can then be joined to the file only by position.
    """
    last, nothing, pending, inner = None, None, 0, 0
    for table in tables:
        empty = _empty_rows(table)
        if empty.all():
            pending += len(table)
            nothing = table if nothing is None or not len(nothing) else nothing
            continue
        end = len(table) - int(np.argmin(empty[::-1]))
        yield from [] if last is None else [last]
        if pending and not spacers:
            yield table.take(pa.nulls(pending, pa.int64()))
        inner, pending = inner + pending + int(empty[:end].sum()), len(table) - end
        last = table.filter(~empty) if spacers and empty.any() else table.slice(0, end)
    if inner and not spacers:
        remarks.append(
            f"Kept {inner:,} row{'s' * (inner > 1)} with no values, so that the rows after keep "
            "their numbers."
        )
    if last is None:
        yield from [] if nothing is None else [nothing.slice(0, 0) if spacers else nothing]
    elif _ends_in_totals(last):
        remarks.append("Skipped the last row, which holds totals.")
        yield last.slice(0, len(last) - 1)
    else:
        yield last


def _empty_rows(table: pa.Table) -> np.ndarray:
    rows = np.arange(len(table))
    for column in table.columns:
        cells = whole_array(column if len(rows) == len(table) else column.take(rows))
        rows = rows[~_filled(cells)]
        if not len(rows):
            break
    empty = np.zeros(len(table), bool)
    empty[rows] = True
    return empty


def _filled(cells: pa.Array) -> np.ndarray:
    if not is_text(cells):
        return mask(cells.is_valid())
    first = first_bytes(cells)
    filled = (first > ord(" ")) & (first <= ord("~"))
    return filled if filled.all() and not cells.null_count else mask(pc.not_equal(trim(cells), ""))


def _ends_in_totals(table: pa.Table) -> bool:
    words = [
        (column, cell)
        for column in table.columns
        if is_text(column)
        and (cell := (column[-1].as_py() or "").strip())
        and not _FIGURE.fullmatch(cell)
    ]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0][1]) or len(table) < 2:
        return False
    column, label = words[0]
    first = next(other for other in table.columns if is_text(other) or other[-1].is_valid)
    lone = mask(whole_array(pc.equal(column, label))).sum() <= 1
    return bool(lone and (first.equals(column) or not first[-1].as_py()))
