"""One input column: what was learnt about it at fit, and how its cells become numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from steadfit.errors import InputError, warn
from steadfit.store import stored
from steadfit.table.dates import parse_dates, settle_order, to_days
from steadfit.table.numbers import parse_numbers
from steadfit.table.text import among, blank_out, trim
from steadfit.table.values import TRUTH, Content, category_key, code_book, examples

QUANTILES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
"""The levels of ``Column.quantiles``."""
LARGEST = 1e30
"""A number beyond this is read as missing, as infinity is: no arithmetic survives it."""
UNKNOWN = -1.0


@stored
@dataclass(frozen=True)
class Column:
    """What a model knows of one input.

    Attributes
    ----------
    name : str
    kind : {"numeric", "categorical", "boolean", "date"}
    categories : tuple
        The value of each code, in its commonest spelling; for a boolean, false and then true.
    whole : bool
        Whether only whole numbers were seen.
    missing_share : float
        1 for a column with no value at fit. Such a column is always read as missing.
    quantiles : tuple of float
        Rounded, at the levels ``QUANTILES``; empty unless there were numbers or dates.
    span : tuple of float
        A low and a high value between which nearly all rows lay. Neither is an extreme.
    missing : tuple of str
        The user's codes for a gap.
    spelling : str
        For a number, the mark that ``1,234`` or ``1.234`` has between thousands, if either. For a
        date, whether "day" or "month" comes first, if that is known.
    """

    name: str
    kind: str
    categories: tuple[Any, ...] = ()
    whole: bool = False
    missing_share: float = 0.0
    quantiles: tuple[float, ...] = ()
    span: tuple[float, ...] = ()
    missing: tuple[str, ...] = ()
    spelling: str = ""

    @property
    def empty(self) -> bool:
        """Whether the column had no value at fit."""
        return self.missing_share == 1

    def read(self, held: Content) -> tuple[np.ndarray, np.ndarray | None]:
        """Return a number for each cell, and which cells held something that was not understood."""
        if self.categories:
            values, rows = held.distinct()
            codes = np.array(list(map(self.coder(), values)), float)[rows]
            unknown = codes == UNKNOWN
            return np.where(unknown, np.nan, codes), unknown
        held = without_codes(held, self.missing)
        return self._dates(held) if self.kind == "date" else self._numbers(held)

    def coder(self) -> Callable[[Any], float]:
        """Return the function from a value to its code, to NaN for a gap, or to ``UNKNOWN``."""
        book = code_book(tuple(map(str, self.categories)), self.kind == "boolean")

        def code(value: Any) -> float:
            key = category_key(value)
            return np.nan if key is None or key in self.missing else book.get(key, UNKNOWN)

        return code

    def _numbers(self, held: Content) -> tuple[np.ndarray, np.ndarray | None]:
        if held.form == "date":
            if np.isnan(held.cells).all():
                return held.cells, None
            raise InputError(
                f"Column {self.name!r} held numbers in training, but now holds dates. "
                "Check that it is the same column, and that no spreadsheet has converted it."
            )
        if held.form != "text":
            return held.cells, None
        values, word, _ = parse_numbers(held.cells, self.spelling)
        if word.any() and self.whole and set(self.quantiles) <= {0, 1}:
            words = pc.utf8_lower(trim(held.cells))
            for truth in (0, 1):
                found = among(words, [key for key, code in TRUTH.items() if code == truth])
                values, word = np.where(found, truth, values), word & ~found
        return without_codes(Content("number", values), self.missing).cells, word

    def _dates(self, held: Content) -> tuple[np.ndarray, np.ndarray | None]:
        if held.form == "date":
            return held.cells, None
        if held.form != "text":
            self._refuse_serials(held, ~np.isnan(held.cells))
            return held.cells, None
        dates = parse_dates(held.cells)
        if dates.word.any():
            self._refuse_serials(held, dates.word & (parse_numbers(held.cells).values > 1000))
        seen = dates.orders_seen()
        if "?" in seen:
            shown = examples(held, dates.unsure, 1)[0]
            if not settle_order(seen | {self.spelling}) or not self.spelling:
                raise InputError(
                    f"Day and month cannot be told apart in column {self.name!r} ({shown!r}). "
                    "Write the dates year first, as 2024-01-31."
                )
            if seen == {"?"}:
                warn(
                    f"Day and month cannot be told apart in column {self.name!r}. It was read "
                    f"{self.spelling} first, as in training."
                )
        return to_days(dates.read(self.spelling)), dates.word

    def _refuse_serials(self, held: Content, where: np.ndarray) -> None:
        if where.any():
            raise InputError(
                f"Column {self.name!r} held dates in training, but now holds numbers such as "
                f"{examples(held, where, 1)[0]}. Write the dates as 2024-01-31; in a spreadsheet, "
                "give the column a date format."
            )


def without_codes(held: Content, codes: tuple[str, ...]) -> Content:
    """Turn the user's codes for a gap into gaps."""
    if not codes:
        return held
    if held.form == "number":
        numbers = _floats_among(codes)
        return Content("number", np.where(np.isin(held.cells, numbers), np.nan, held.cells))
    values, rows = held.distinct()
    coded = np.array([category_key(value) in codes for value in values], bool)[rows]
    if held.form == "text":
        return Content("text", blank_out(held.cells, coded))
    return Content(held.form, np.where(coded, np.nan, held.cells))


def _floats_among(codes: tuple[str, ...]) -> list[float]:
    """Return the codes that are numbers, as float64 and as float32 would hold them."""
    numbers = [
        float(code) for code in codes if code.removeprefix("-").replace(".", "", 1).isdecimal()
    ]
    return numbers + [float(np.float32(x)) for x in numbers if not x.is_integer()]
