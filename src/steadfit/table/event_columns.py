"""Reading an event table's columns batch by batch, so that all batches are read alike."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.errors import InputError, warn
from steadfit.table.column import LARGEST, without_codes
from steadfit.table.dates import have_zones, parse_dates, settle_order
from steadfit.table.inference import are_quantities
from steadfit.table.latest import Found
from steadfit.table.names import find_column, listing
from steadfit.table.numbers import marks_seen, parse_numbers, plain_numbers, settle_grouping
from steadfit.table.text import among, mask, matches, trim, whole_array
from steadfit.table.values import Content, category_key, content, examples

ROLES = ("id", "time", "signal", "value")


def event_columns(columns: Any, given: list[str | None]) -> list[Any]:
    """Find the columns of the ``ROLES``; among just four, the id needs no naming."""
    found = [find_column(name or role, columns) for role, name in zip(ROLES, given, strict=True)]
    spare = [column for column in columns if column not in found]
    for at, role in enumerate(ROLES):
        if (
            role == "id"
            and not given[at]
            and found[at] is None
            and len(spare) == found.count(None) == 1
        ):
            found[at] = spare[0]
        elif found[at] is None:
            raise InputError(
                f"The events have no column {given[at] or role!r}. Name their {role} column with "
                f"{role}= (--{role}); they have {listing(columns, 40)}."
            )
    if len(set(found)) < len(found):
        raise InputError(f"id, time, signal and value must be four columns, not {listing(found)}.")
    return found


def sample_column(samples: pd.DataFrame, role: str, given: str | None, in_events: Any) -> Any:
    """Find the samples' id or time: as given, or named as in the events, or after its role."""
    for name in [given] if given else [in_events, role]:
        if (found := find_column(name, samples.columns)) is not None:
            return found
    raise InputError(
        f"The samples have no column {given or in_events!r}. Name their {role} column with "
        f"sample_{role}= (--sample-{role}){', or give one time with at= (--at)' * (role == 'time')}"
        f"; they have {listing(samples.columns, 40)}."
    )


class Codes:
    """Numbers the labels of a column 0, 1, ... in order of first appearance; a gap is -1.

    Spaces around a label do not count, and ``7``, ``7.0`` and ``"7"`` are one label.

    Parameters
    ----------
    any_case : bool
        Whether ``wbc`` is ``WBC``, and all spaces within a label are alike.
    any_zeros : bool
        Whether ``007`` is ``7``, as it must be where one table holds the labels as numbers.
    """

    def __init__(self, *, any_case: bool = False, any_zeros: bool = False) -> None:
        self.any_case, self.any_zeros = any_case, any_zeros
        self._texts: dict[str, int] = {"": -1}
        self._known, self._codes = np.array([-1]), np.array([-1])  # sorted keys, and their codes
        self._firsts: list[pd.Series] = []

    def __len__(self) -> int:
        return len(self._known) - 1

    @property
    def labels(self) -> pd.Series:
        """Each code's label, as it was first written."""
        return pd.concat(self._firsts or [pd.Series([], dtype=object)], ignore_index=True)

    def read(self, column: pd.Series, *, learn: bool) -> np.ndarray:
        """Return each cell's code. Without ``learn``, a new label is -1."""
        plain = column.dtype.kind in "iu" or isinstance(column.dtype, pd.StringDtype)
        if plain and len(column) > 1:
            # Events usually lie together by patient and signal, so each run is looked up once.
            cells = whole_array(pa.array(column))
            starts = np.append(0, np.flatnonzero(~mask(pc.equal(cells[1:], cells[:-1]))) + 1)
            if 3 * len(starts) < len(cells):
                codes = self._looked_up(column.array.take(starts), learn)
                return np.repeat(codes, np.diff(starts, append=len(cells)))
        return self._looked_up(column.array, learn)

    def _looked_up(self, cells: Any, learn: bool) -> np.ndarray:
        rows, labels = pd.factorize(pd.Series(cells, copy=False))
        keys, first, same = np.unique(
            self._keys(labels, learn), return_index=True, return_inverse=True
        )
        place = np.searchsorted(self._known, keys)
        near = np.minimum(place, len(self._known) - 1)
        new = self._known[near] != keys
        codes = np.where(new, -1, self._codes[near])
        if learn and new.any():
            order = np.flatnonzero(new)[np.argsort(first[new])]
            codes[order] = len(self) + np.arange(len(order))
            self._firsts.append(pd.Series(np.asarray(labels[first[order]])))
            self._known = np.insert(self._known, place[new], keys[new])
            self._codes = np.insert(self._codes, place[new], codes[new])
        return np.asarray(np.append(codes[same], -1).take(rows))

    def _keys(self, labels: pd.Index, learn: bool) -> np.ndarray:
        """Return an integer for each label: a whole number is its own, and text is below 0."""
        if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 10**18:
            return labels.to_numpy(np.int64)
        if not isinstance(labels.dtype, pd.StringDtype):
            labels = pd.Index([_spelled(label) for label in labels.tolist()], dtype="str")
        text = trim(whole_array(pa.array(labels)))
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
        if self.any_zeros:
            text = pc.replace_substring_regex(text, r"^0+(\d+)$", r"\1")
        keys, whole = np.empty(len(text), np.int64), matches(text, r"^(0|[1-9]\d{0,17})$")
        keys[whole] = text.filter(whole).cast(pa.int64()).to_numpy()
        rest, book = text.filter(~whole), self._texts
        if self.any_case:
            rest = pc.replace_substring_regex(pc.utf8_lower(rest), r"[\s\pZ]+", " ")
        words = rest.to_pylist()
        if learn:
            keys[~whole] = [book.setdefault(word, -1 - len(book)) for word in words]
        else:
            keys[~whole] = [book.get(word, -1) for word in words]
        return keys


def _spelled(label: Any) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


class Clock:
    """Reads one table's times: numbers as they are, dates as microseconds since 1970.

    Attributes
    ----------
    kind : str or None
        What the times are, in words; None until one has been read.
    order : str
        Whether "day" or "month" comes first in its dates, where that is known.
    """

    def __init__(self, order: str | None) -> None:
        if order not in (None, "day", "month"):
            raise InputError(f"date_order must be 'day' or 'month', not {order!r}.")
        self.kind: str | None = None
        self.order = order or ""

    def read(self, column: pd.Series, hint: str = "") -> np.ndarray:
        """Return the times, NaN for a gap. ``hint`` is the other table's ``order``."""
        if column.dtype == object:
            column = column.infer_objects()
        if column.dtype.kind == "M":
            # Not through days since 1970, which would blur times less than a millisecond apart.
            moments = pd.to_datetime(column)
            self.order = column.attrs.get("date_order", {}).get(column.name) or self.order
            kind = "dates with a time zone" if moments.dt.tz else "dates"
            times = _microseconds(moments.dt.tz_convert(None) if moments.dt.tz else moments)
        elif (held := content(column)).form == "text":
            kind, times = self._text(held, str(column.name), hint)
        elif held.form == "date":
            zoned = getattr(column.dropna().iloc[0], "tzinfo", None) is not None
            return self.read(pd.to_datetime(column, utc=zoned))
        else:
            kind, times = "durations" if column.dtype.kind == "m" else "numbers", held.cells
        if column.dtype.kind not in "iu":
            times = np.where(np.isinf(times), np.nan, times)
        if kind != self.kind and not np.isnan(times).all():
            if self.kind is not None:
                raise InputError(f"Column {column.name!r} mixes {self.kind} with {kind}. Use one.")
            self.kind = kind
        return times

    def _text(self, held: Content, name: str, hint: str) -> tuple[str, np.ndarray]:
        if not parse_numbers(held.cells.drop_null()[:200]).word.any():
            numbers = parse_numbers(held.cells)
            if not numbers.word.any():
                return "numbers", numbers.values
        dates = parse_dates(held.cells)
        if dates.word.any():
            neither = dates.word & parse_numbers(held.cells).word
            raise InputError(
                f"Column {name!r} must hold dates, such as 2024-01-31 08:00, or numbers, but "
                f"holds {examples(held, neither if neither.any() else dates.word, 1)[0]!r}."
            )
        seen = dates.orders_seen()
        if len(orders := (seen | {self.order}) & {"day", "month"}) > 1:
            raise InputError(
                f"Column {name!r} has dates with the day first and dates with the month first, or "
                "date_order is wrong. Write them as 2024-01-31."
            )
        self.order = settle_order(orders)
        if "?" in seen and not self.order:
            example = examples(held, dates.unsure, 1)[0]
            if not hint:
                raise InputError(
                    f"Day and month cannot be told apart in {name!r} ({example!r}). Write dates "
                    "as 2024-01-31, or say which comes first with date_order (--date-order)."
                )
            warn(f"{example!r} in {name!r} was read {hint} first, like the events' dates.")
        kind = "dates with a time zone" if have_zones(held.cells) else "dates"
        return kind, _microseconds(dates.read(self.order or hint))


def _microseconds(moments: Any) -> np.ndarray:
    since = np.asarray(moments).astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "us"))


class Values:
    """Reads values that may be numbers for one signal and words for another."""

    def __init__(self, missing: Any) -> None:
        listed = missing if isinstance(missing, list | tuple | set) else [missing]
        self._missing = tuple(key for key in map(category_key, listed) if key is not None)
        self._grouping: str | None = None
        self._words = Codes()

    def read(self, cells: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return numbers, codes of words and NaN for gaps; and which are words."""
        held = without_codes(content(pd.Series(cells, copy=False)), self._missing)
        numbers = held.cells if held.form != "text" else None
        if numbers is None and self._grouping != ".":
            numbers = plain_numbers(held.cells)
        if numbers is not None:
            return np.where(np.abs(numbers) <= LARGEST, numbers, np.nan), np.zeros(len(cells), bool)
        if self._grouping is None:
            self._grouping = settle_grouping(marks_seen(held.cells))
        numbers = parse_numbers(
            held.cells, "," if self._grouping is None else self._grouping
        ).values
        # "None" is a gap among numbers but a level among words, so it is kept until that is known.
        word = (
            np.isnan(numbers) & mask(held.cells.is_valid()) & ~among(trim(held.cells), ["", "NA"])
        )
        numbers = np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)
        numbers[word] = self._words.read(held.cells.filter(word).to_pandas(), learn=True)
        return numbers, word

    @cached_property
    def _spellings(self) -> np.ndarray:
        return np.asarray(self._words.labels.astype("str").str.strip(), dtype=object)

    def typed(self, found: Found) -> tuple[Found, Any, list[str]]:
        """Return a signal's events and their values, numbers or text, and the words left out."""
        both, word = found.per_slot()
        if not word.any():
            return both, both.value, []
        spelled = pa.array(both.value).cast(pa.string()).to_numpy(zero_copy_only=False)
        spelled[word] = self._spellings[both.value[word].astype(int)]
        read = parse_numbers(text := pa.array(spelled, pa.string()))
        # Numbers that a word has superseded count too, or one patient's "hemolyzed" would decide.
        numbers = found.take(~found.word).per_slot()[0]
        evidence = pa.concat_arrays([text, pa.array(numbers.value).cast(pa.string())])
        if not are_quantities(evidence, parse_numbers(evidence)):
            return both, pd.array(spelled, dtype="str"), []
        return numbers, numbers.value, list(pd.unique(spelled[read.word]))
