"""Typing a file's text columns from all their cells, so that every batch is read alike."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.table.batches import each_column
from steadfit.table.dates import parse_dates, settle_order
from steadfit.table.frames import from_arrow
from steadfit.table.identifiers import named_like_identifier
from steadfit.table.layout import UNNAMED
from steadfit.table.notes import Notes
from steadfit.table.numbers import parse_numbers, settle_grouping, with_decimal_points
from steadfit.table.tally import FALSE, TRUE, Tally
from steadfit.table.text import among, blank_out, holds, is_text, trim, whole_array
from steadfit.table.values import Content, examples


class Survey:
    """Sees all of a file's rows once, and then converts any of them.

    Parameters
    ----------
    separator : str or None
        A text file's separator. In such a file one column's decimal mark speaks for the others.
    verbatim : bool
        Keep as text a numeric column in which a cell says more than its number.
    text : function
        From the file's names to the columns to keep exactly as they are written.
    """

    def __init__(
        self, separator: str | None, verbatim: bool, text: Callable[[list[str]], list[str]]
    ) -> None:
        self.separator, self.verbatim, self.choose_text = separator, verbatim, text
        self.tallies: dict[str, Tally] = {}
        self.text: set[str] = set()
        self.used: set[str] = set()
        self.rows = 0
        self.notes = Notes()

    def add(self, table: pa.Table) -> dict[str, np.ndarray | None]:
        """Take in a batch; what comes back saves :meth:`convert` from reading numbers again."""
        self.rows += len(table)
        self.text.update(self.choose_text(table.column_names))
        texts = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in self.tallies:
                self.tallies[name] = Tally(named_like_identifier(name))
            if column.null_count < len(column):
                self.used.add(name)
            if is_text(column) and name not in self.text:
                texts[name] = column

        def count(name: str) -> np.ndarray | None:
            return self.tallies[name].add(whole_array(texts[name]))

        return dict(zip(texts, each_column(count, list(texts), len(table)), strict=True))

    def settle(self) -> list[str]:
        """Decide each column's type and spelling, and return what the user should be told."""
        numeric = {name: t for name, t in self.tallies.items() if t.numbers > t.words}
        marks = set().union(*(tally.marks for tally in numeric.values())) & {".", ","}
        if len(marks) == 2 or self.separator is None:
            marks = set()
        elif marks == {","} and self.separator == ",":
            marks = {",", "."}  # a quoted "1,2" is no sign that 1.020 elsewhere is a thousand
        orders = set().union(*(tally.orders for tally in self.tallies.values()))
        self.grouping, self.order, remarks = {}, {}, []
        for name, tally in self.tallies.items():
            grouping = settle_grouping(tally.marks, marks)
            if grouping is None:
                grouping = "" if self.separator == ";" else ","
                if ",?" in tally.marks and name in numeric and self.separator != ",":
                    meaning = "marks between thousands" if grouping else "decimal marks"
                    remarks.append(f"The commas in column {name!r} were read as {meaning}.")
                if ".?" in tally.marks and name in numeric and self.separator == ";":
                    remarks.append(f"The points in column {name!r} were read as decimal marks.")
            self.grouping[name] = grouping
            self.order[name] = settle_order(tally.orders, orders)
        self.names = [n for n in self.tallies if n in self.used or not n.startswith(UNNAMED)]
        return remarks

    def convert(
        self, table: pa.Table, names: list[str], numbers: Mapping[str, np.ndarray | None]
    ) -> pd.DataFrame:
        """Return the named columns of a batch as a typed frame."""
        present = dict(zip(table.column_names, table.columns, strict=True))

        def typed(name: str) -> object:
            column = present[name] if name in present else pa.nulls(len(table), pa.string())
            if is_text(column):
                return self._typed(name, column, numbers.get(name))
            return from_arrow(pa.table([column], [name]))[name]

        columns = dict(zip(names, each_column(typed, names, len(table)), strict=True))
        frame = pd.DataFrame(columns, pd.RangeIndex(len(table)), copy=False)
        told = {name: order for name, order in self.order.items() if self.tallies[name].orders}
        if any(told.values()):
            frame.attrs["date_order"] = told  # for a later file whose dates do not show it
        return frame

    def _typed(self, name: str, column: pa.ChunkedArray, values: np.ndarray | None) -> object:
        if name in self.text:
            return column.to_pandas()
        tally, grouping = self.tallies[name], self.grouping[name]
        as_text = tally.stays_text(self.verbatim)
        if values is not None and not as_text and f"{grouping}?" not in tally.marks:
            return self._numbers(tally, values)
        text = whole_array(column)
        if tally.booleans == tally.words > 0 and not tally.numbers:
            flags, known = among(trim(text), TRUE), among(trim(text), TRUE + FALSE)
            return flags if tally.booleans == self.rows else pd.arrays.BooleanArray(flags, ~known)
        if tally.dates > (tally.words + tally.numbers) / 2:
            return self._dates(name, text)
        if as_text:
            text = trim(text)
            foreign = grouping == "." or tally.marks & {",", ",?"} or holds(text, ",")
            if foreign and tally.numbers > tally.words and not tally.label:
                text = with_decimal_points(text, grouping)
            return blank_out(text, among(text, ["", "NA"])).to_pandas()
        values, word, _ = parse_numbers(text, grouping)
        if word.any():
            self.notes.add("numeric", name, int(word.sum()), examples(Content("text", text), word))
        return self._numbers(tally, values)

    def _numbers(self, tally: Tally, values: np.ndarray) -> np.ndarray:
        if tally.numbers == self.rows > 0 and not tally.fraction:
            return values.astype(np.int64)
        return values if values.flags.writeable else values.copy()

    def _dates(self, name: str, text: pa.Array) -> object:
        tally, order = self.tallies[name], self.order[name]
        if "?" in tally.orders and not order:
            return trim(text).to_pandas()  # whoever needs them as dates says what is wrong
        moments = parse_dates(text).read(order)
        if tally.zoned and self.verbatim and not tally.orders:
            return text.to_pandas()
        if tally.dates == tally.words and not tally.numbers:
            typed = pd.Series(moments)
            return typed.dt.tz_localize("UTC") if tally.zoned else typed
        with suppress(pa.ArrowInvalid):
            spelled = pa.array(moments, from_pandas=True).cast(pa.timestamp("s")).cast(text.type)
            text = pc.coalesce(pc.replace_substring(spelled, " 00:00:00", ""), text)
        return text.to_pandas()
