"""Deciding, at fit, what kind of column each one is."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steadfit import limits
from steadfit.errors import warn
from steadfit.table import identifiers
from steadfit.table.column import LARGEST, QUANTILES, Column, without_codes
from steadfit.table.dates import may_be_dates, parse_dates, settle_order, to_days
from steadfit.table.notes import Notes
from steadfit.table.numbers import Numbers, marks_seen, parse_numbers, settle_grouping
from steadfit.table.text import among, distinct, holds, mask, matches, trim
from steadfit.table.values import TRUTH, Content, category_key, content, examples

RARE = 5
"""A category in fewer rows than this is not stored. Tables under 100 rows have a lower bar."""
UNSURE_DATES = "holds dates whose day and month cannot be told apart (write them as 2024-01-31)"
_BOOLEAN_WORDS = [{"false", "true"}, {"no", "yes"}, {"n", "y"}, {"f", "t"}]


def infer_column(
    name: str, column: pd.Series, *, categorical: bool, missing: tuple[str, ...], named: bool
) -> Column | str:
    """Describe a training column, or say why it is no input."""
    kept = name in column.attrs.get(identifiers.KEPT, ())
    held = without_codes(content(column), missing)
    blank = Column(name, "numeric", missing_share=1.0, missing=missing)
    if categorical or held.form == "boolean":
        return _categorical(blank, held)
    if isinstance(column.dtype, pd.CategoricalDtype) and _are_levels(held):
        return _objection(_role(name, held), kept) or _categorical(blank, held)
    if held.form == "date":
        order = column.attrs.get("date_order", {}).get(name, "")
        return _measured(replace(blank, kind="date", spelling=order), held.cells)[0]
    grouping, numbers = None, held.cells
    if held.form == "text":
        if may_be_dates(held.cells) and (found := _dated(blank, held.cells)) is not None:
            return found
        seen = marks_seen(held.cells)
        grouping = settle_grouping(seen)
        read = parse_numbers(held.cells, "," if grouping is None else grouping)
        if not are_quantities(held.cells, read):
            return _objection(_role(name, held), kept) or _categorical(blank, held)
        if seen == {",?"} and matches(held.cells, ",").sum() == np.isfinite(read.values).sum():
            warn(f"The commas in column {name!r} were read as marks between thousands.")
        if grouping == "." and not holds(held.cells, "."):
            grouping = ""
        if grouping == "," and not holds(held.cells, ","):
            grouping = None
        numbers = without_codes(Content("number", read.values), missing).cells
    found, ordered = _measured(blank, numbers)
    if found.whole and named:
        role = identifiers.whole_number_role(name, ordered, lambda: column.dtype.kind != "f")
        if objection := _objection(role, kept):
            return objection
    if grouping is None:  # then a later 1,234 is read in the way that suits the column's size
        grouping = "," if found.whole or (found.span and max(map(abs, found.span)) >= 100) else ""
    return replace(found, spelling=grouping)


def _objection(role: str | None, kept: bool) -> str | None:
    """Let the user overrule any role but a patient number's, which would teach a model people."""
    return None if kept and role != identifiers.PATIENT else role


def _are_levels(held: Content) -> bool:
    """Whether a column of the category dtype is not just measurements stored in that way."""
    if held.form == "text":
        numbers = parse_numbers(held.cells).values
        if np.isnan(numbers).sum() > held.cells.null_count + 0.2 * len(numbers):
            return not may_be_dates(held.cells)
    else:
        numbers = held.cells
    numbers = numbers[np.isfinite(numbers)]
    different = len(pd.unique(numbers))
    return held.form != "date" and (different <= 50 or different <= len(numbers) / 20)


def are_quantities(text: pa.Array, read: Numbers) -> bool:
    """Whether a column of text is numbers, with perhaps a few words or limits among them."""
    number = ~np.isnan(read.values)
    if not number.any():
        return not read.word.any()
    if matches(text[:5000], r"^0\d{3,}$").any():
        return False  # 00123 is a code
    if not (read.word.any() or read.dressed.any()):
        return True
    limit = matches(text, r"^\s*[<>≤≥]") & number
    measured = pd.unique(read.values[number & ~limit])
    if not len(measured):
        return False  # <30 and >30 are bands
    if not read.word.any():
        return True
    words, rows = distinct(text.filter(read.word))
    if matches(words, r"^[A-Za-z]{1,3}-?\d[\d.]*$").sum() >= max(2, len(words) / 2):
        return False  # V57 and E888 among diagnosis codes
    share = number.sum() / (number.sum() + read.word.sum())
    if len(measured) <= 10 and (measured == np.round(measured)).all():
        # In 0, 1, 2, 3+ or 1, 2, 3a, 3b the words are levels.
        graded = np.bincount(rows)[matches(words, r"\d")]
        return bool(share >= 0.8 and graded.max(initial=0) < RARE)
    return bool(share >= 0.8 or (share >= 0.3 and len(measured) > 2 * len(words)))


def _dated(blank: Column, text: pa.Array) -> Column | str | None:
    dates = parse_dates(text)
    seen = dates.orders_seen()
    order = settle_order(seen)
    days = to_days(dates.read(order))
    if dates.word.sum() > np.isfinite(days).sum() / 4:
        return None
    if "?" in seen and not order:
        return UNSURE_DATES
    return _measured(replace(blank, kind="date", spelling=order), days)[0]


def _measured(blank: Column, values: np.ndarray) -> tuple[Column, np.ndarray]:
    """Summarise numbers or dates, and return them sorted as well."""
    ordered = np.sort(values[np.abs(values) <= LARGEST])
    if not (count := len(ordered)):
        return blank, ordered
    # Nothing is taken from the few rows at either end, and everything is rounded.
    edge = min(max(RARE - 1, count // 2000), (count - 1) // 4)
    ranks = np.clip(np.round(np.array(QUANTILES) * (count - 1)), edge, count - 1 - edge)
    quantiles, low, high = ordered[ranks.astype(int)], ordered[edge], ordered[-1 - edge]
    spread = (quantiles[5] - quantiles[3]) or (high - low) or abs(high) or 1.0
    step = 10.0 ** (math.floor(math.log10(spread)) - 1)
    whole = bool((ordered == np.round(ordered)).all())
    column = replace(
        blank,
        whole=whole,
        missing_share=1 - count / len(values),
        quantiles=tuple(_coarse(x, step, round) for x in quantiles),
        span=(_coarse(low, step, math.floor), _coarse(high, step, math.ceil)),
    )
    return column, ordered


def _coarse(value: float, step: float, direction: Any) -> float:
    """Round to the step, or to two digits where that is finer, so that 0.01 does not become 0."""
    if value:
        step = max(min(step, 10.0 ** (math.floor(math.log10(abs(value))) - 1)), 1e-300)
    return float(f"{direction(round(value / step, 6)) * step:.12g}")


def _categorical(blank: Column, held: Content) -> Column | str:
    total, rare = len(held.cells), _rare(held)
    values, rows = held.distinct()
    spellings: dict[str, list[tuple[int, Any]]] = defaultdict(list)
    for value, count in zip(values, np.bincount(rows, minlength=len(values)), strict=True):
        if (key := category_key(value)) is not None:
            spellings[key].append((int(count), value.strip() if isinstance(value, str) else value))
    if not spellings:
        return blank
    counts = {key: sum(count for count, _ in found) for key, found in spellings.items()}
    usual = {key: min(found, key=lambda s: (-s[0], s[1]))[1] for key, found in spellings.items()}
    kept = sorted((key for key in counts if counts[key] >= rare), key=_natural)
    pair = next((words for words in _BOOLEAN_WORDS if set(kept or counts) <= words), None)
    if pair and (pair != {"f", "t"} or pair <= counts.keys()) and len(counts.keys() & pair):
        case = str.upper if all(str(usual[k]).isupper() for k in pair & usual.keys()) else str.lower
        both = [usual.get(key, case(key)) for key in sorted(pair, key=TRUTH.__getitem__)]
        present = sum(count for key, count in counts.items() if key in TRUTH)
        categories = (False, True) if held.form == "boolean" else tuple(both)
        return replace(
            blank, kind="boolean", categories=categories, missing_share=1 - present / total
        )
    if not kept:
        return f"has no category that occurs {rare} times"
    limits.check("levels", len(kept), f"Column {blank.name!r}")
    return replace(
        blank,
        kind="categorical",
        categories=tuple(usual[key] for key in kept),
        missing_share=1 - sum(counts[key] for key in kept) / total,
    )


def _rare(held: Content) -> int:
    return min(RARE, max(2, len(held.cells) // 20))


def _role(name: str, held: Content) -> str | None:
    text = held.cells
    if held.form != "text":
        text = pa.array(text, from_pandas=True).cast(pa.string())
    cells, rows = distinct(text)
    cells = trim(cells)
    real = mask(cells.is_valid()) & ~among(cells, ["", "NA"])
    if not real.any():
        return None
    return identifiers.text_role(name, cells.filter(real), np.bincount(rows)[real], _rare(held))


def _natural(key: str) -> tuple[float, str]:
    return (float(key) if key.removeprefix("-").isdecimal() else math.inf, key)


def as_numbers(column: Any, *, quiet: bool = False) -> np.ndarray:
    """Read a column that is known to hold numbers, such as error SDs or weights.

    Infinity is kept. Words become NaN, with a warning unless ``quiet``.
    """
    column = column if isinstance(column, pd.Series) else pd.Series(np.asarray(column))
    held = content(column)
    if held.form != "text":
        return held.cells
    values, word, _ = parse_numbers(held.cells)
    if word.any() and not quiet:
        notes = Notes()
        notes.add("numeric", str(column.name), int(word.sum()), examples(held, word))
        notes.give()
    return values
