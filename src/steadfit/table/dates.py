"""Dates and times in their usual spellings."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.table.numbers import GAPS
from steadfit.table.text import among, blank_out, distinct, first_cells, floats, mask, matches, trim

DAY = 86_400_000_000
"""Microseconds."""
_CENTURY_TURNS = 40
"""A two-digit year below this is in the 2000s."""

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
_MONTHS += ["september", "october", "november", "december"]
_MONTH_NAMES = [name[:length] for length in (3, 4, 9) for name in _MONTHS]
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:[t:]|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ZONED = r"(?i)\d:\d\d(\.\d+)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?(\d\d)?)\s*$"
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_EITHER_WAY = rf"(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?{_YEAR}"
_SPELLINGS = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    _EITHER_WAY,
    rf"{_DAY}[-/. ]*(?P<name>[a-z]{{3,9}})[-/., ]*{_YEAR}",
    rf"(?P<name>[a-z]{{3,9}})[-/. ]+{_DAY}[-/., ]+{_YEAR}",
]


class Dates(NamedTuple):
    """What a column of text holds, cell by cell, read day first and read month first."""

    day_first: np.ndarray
    """datetime64[us], NaT where the cell is no date when read that way."""
    month_first: np.ndarray
    word: np.ndarray
    """Neither a date nor a gap."""

    @property
    def unsure(self) -> np.ndarray:
        """Mark the cells that are two different dates."""
        both = ~np.isnat(self.day_first) & ~np.isnat(self.month_first)
        return both & (self.day_first != self.month_first)

    def orders_seen(self) -> set[str]:
        """Hold "day" or "month" if a cell can only begin with that, and "?" if one is unsure."""
        day, month = ~np.isnat(self.day_first), ~np.isnat(self.month_first)
        signs = {"day": day & ~month, "month": month & ~day, "?": self.unsure}
        return {sign for sign, cells in signs.items() if cells.any()}

    def read(self, order: str) -> np.ndarray:
        """Return the dates, with unsure cells read "day" or "month" first."""
        first, second = self[:2] if order == "day" else self[1::-1]
        return np.where(np.isnat(first), second, first)


def settle_order(*evidence: set[str]) -> str:
    """Return "day" or "month" from the first of these sets that shows either, or else ""."""
    for seen in evidence:
        if orders := seen & {"day", "month"}:
            return orders.pop() if len(orders) == 1 else ""
    return ""


def to_days(moments: np.ndarray) -> np.ndarray:
    """Turn datetime64 into days since 1970."""
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def from_days(days: np.ndarray) -> np.ndarray:
    """Turn days since 1970 into datetime64, to the millisecond."""
    return np.round(days * (DAY / 1000)).astype("datetime64[ms]").astype("datetime64[us]")


def may_be_dates(text: pa.Array) -> bool:
    """Whether at least half of the first cells with a digit in them are dates."""
    head = first_cells(text, 2000)
    head = head.filter(matches(head, r"\d"))[:50]
    if not len(head):
        return False
    shaped = matches(head, r"\d[-/.] ?\d\d?[-/.] ?\d|[A-Za-z]{3}.*\d\d")
    return bool(shaped.mean() >= 0.5 and parse_dates(head).word.mean() <= 0.5)


def have_zones(text: pa.Array) -> bool:
    """Whether the first cells hold times with a zone or an offset."""
    return bool(matches(first_cells(text, 200), _ZONED).any())


def parse_dates(text: pa.Array) -> Dates:
    """Read each cell on its own. A time with an offset is moved to UTC."""
    with suppress(pa.ArrowInvalid):
        text[:64].cast(pa.timestamp("us"))  # a failing cast is slow, so fail on a few cells
        moments = text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        return Dates(moments, moments, np.zeros(len(text), bool))
    cells, rows = distinct(text)
    cells = pc.replace_substring_regex(pc.utf8_lower(trim(cells)), "[\u00a0\u202f]", " ")
    word = ~among(cells, GAPS) & mask(cells.is_valid())
    day_first, month_first = np.full((2, len(cells)), np.datetime64("NaT", "us"))
    for spelling in _SPELLINGS:
        found = matches(cells, pattern := _WEEKDAY + spelling + _TIME)
        if not found.any():
            continue
        parts = _fields(chosen := cells.filter(found), pattern)
        day_first[found] = month_first[found] = _moments(parts, parts["month"], parts["day"])
        if spelling == _EITHER_WAY:
            # Nobody writes the month first with points between the parts.
            swapped = _moments(parts, parts["day"], parts["month"])
            pointed = matches(chosen, r"^\d\d?\.") & ~np.isnat(day_first[found])
            month_first[found] = np.where(pointed, day_first[found], swapped)
    word &= np.isnat(day_first) & np.isnat(month_first)
    return Dates(day_first[rows], month_first[rows], word[rows])


def _fields(cells: pa.Array, pattern: str) -> dict[str, np.ndarray]:
    found = pc.extract_regex(cells, pattern)
    text = {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}
    half, name = text.pop("half"), text.pop("name", None)
    parts = {
        field: np.nan_to_num(floats(blank_out(part, among(part, [""]))))
        for field, part in text.items()
    }
    if name is not None:
        place = floats(pc.index_in(name, pa.array(_MONTH_NAMES, name.type)))
        parts["month"] = np.nan_to_num(place % 12 + 1)
    century = np.where(parts["year"] < _CENTURY_TURNS, 2000, 1900)
    parts["year"] += np.where(parts["year"] < 100, century, 0)
    parts["hour"] = np.where(
        among(half, [""]), parts["hour"], parts["hour"] % 12 + 12 * among(half, ["pm"])
    )
    parts["offset"] = 60 * parts["zone"] + np.copysign(parts["zone_minute"], parts["zone"])
    return parts


def _moments(parts: dict[str, np.ndarray], month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((parts["year"] - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    real &= (parts["hour"] <= 24) & (parts["minute"] < 60) & (parts["second"] < 61)
    seconds = 3600 * parts["hour"] + 60 * (parts["minute"] - parts["offset"]) + parts["second"]
    moments = days + np.round(seconds * 1e6).astype("timedelta64[us]")
    return np.where(real, moments, np.datetime64("NaT", "us"))
