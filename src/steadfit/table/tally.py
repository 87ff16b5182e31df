"""What the cells of one text column have been, counted batch by batch."""

import string
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.table.dates import have_zones, may_be_dates, parse_dates
from steadfit.table.frames import EXACT
from steadfit.table.inference import are_quantities
from steadfit.table.numbers import marks_seen, parse_numbers, tidy_numbers
from steadfit.table.text import among, first_bytes, first_cells, holds, matches, trim
from steadfit.table.values import category_key

TRUE, FALSE = ["true", "True", "TRUE"], ["false", "False", "FALSE"]
_FEW_LEVELS = 10


@dataclass
class Tally:
    """The evidence on one column's type.

    Attributes
    ----------
    label : bool
        Whether the column is named like an identifier.
    numbers, words : int
        Counts of cells. ``dates`` and ``booleans`` are among the words.
    gaps : set
        The spellings of a gap, other than empty and ``NA``.
    marks, orders : set
        What ``marks_seen`` and ``Dates.orders_seen`` have found.
    """

    label: bool
    numbers: int = 0
    words: int = 0
    dates: int = 0
    booleans: int = 0
    gaps: set[str | None] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    orders: set[str] = field(default_factory=set)
    levels: set[float] = field(default_factory=set)
    fraction: bool = False  # 1.5, 1.0 or 1e3
    coded: bool = False  # 00123, or more digits than a float keeps
    padded: bool = False  # an identifier such as 1.10 or +44, which a number would respell
    dressed: bool = False  # <0.1 or 12%
    mixed: bool = False  # the words are codes or levels, and no remarks on measurements
    zoned: bool = False  # times have an offset

    def add(self, text: pa.Array) -> np.ndarray | None:
        """Count a batch. If it has no words, return its values with any lone mark as a decimal."""
        if text.null_count == len(text):
            return None
        if (values := tidy_numbers(text, "")) is not None:
            self._add_numbers(text, values)
            return values
        if not self.numbers and parse_numbers(first_cells(text, 200), "").word.mean() > 0.9:
            self._add_words(text, len(text) - text.null_count)
            return None
        read = parse_numbers(text, "")
        number = ~np.isnan(read.values)
        figures = text.filter(number)
        self._add_numbers(trim(figures) if holds(figures, " \t") else figures, read.values[number])
        self.dressed |= bool(read.dressed.any())
        gaps = pc.unique(text.filter(~number & ~read.word)).to_pylist()
        self.gaps |= set(map(category_key, gaps)) - {None}
        if read.word.any() or read.dressed.any():
            figured = holds(text.filter(read.word), string.digits)
            self.mixed |= figured or not are_quantities(text, read)
            self._add_words(text, int(read.word.sum()))
        return None if read.word.any() else read.values

    def stays_text(self, verbatim: bool) -> bool:
        """Whether reading the column as numbers would lose something that matters."""
        if self.coded or (self.gaps and not self.numbers):
            return True
        if self.words or self.dressed:
            measurements = self._measured and self.numbers >= self.words and not self.mixed
            return verbatim or self.label or not measurements
        # "None" beside 1 and 2 may be a level of a model's category.
        return ("none" in self.gaps and not self._measured) or self.padded

    @property
    def _measured(self) -> bool:
        """Whether the numbers are too many or too fine to be the levels of a category."""
        return self.fraction or len(self.levels) > _FEW_LEVELS

    def _add_numbers(self, text: pa.Array, values: np.ndarray) -> None:
        self.numbers += len(values) - int(np.count_nonzero(np.isnan(values)))
        if "." not in self.marks or holds(text, ","):
            self.marks |= marks_seen(text)
        if (zero := first_bytes(text) == ord("0")).any():
            second = first_bytes(text, 1)
            self.coded |= bool((zero & (second >= ord("0")) & (second <= ord("9"))).any())
        if (long := np.abs(values) >= EXACT).any():
            self.coded |= bool(matches(text.filter(long), r"^-?\d+$").any())
            self.fraction |= bool(np.isinf(values).any())
        self.fraction = self.fraction or holds(text, ".,eE")
        if self.label and holds(text, "+.eE"):
            self.padded |= bool(matches(text, r"[+eE]|\.\d+0$").any())
        if not self._measured:
            self.levels |= set(pd.unique(values[~np.isnan(values)])[: _FEW_LEVELS + 1].tolist())

    def _add_words(self, text: pa.Array, count: int) -> None:
        if self.words == self.booleans and among(trim(first_cells(text, 200)), TRUE + FALSE).any():
            text = trim(text)
            self.booleans += int(among(text, TRUE + FALSE).sum())
            count = int(parse_numbers(text).word.sum())
        elif may_be_dates(text):
            dates = parse_dates(text)
            found = int((~np.isnat(dates.read("day"))).sum())
            self.dates, count = self.dates + found, found + int(dates.word.sum())
            self.orders |= dates.orders_seen()
            self.zoned |= have_zones(text)
        self.words += count
