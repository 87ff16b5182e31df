"""Numbers as people write them: ``4,5``, ``1,234.5``, ``12%``, ``<0.1``, ``(3)``."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.table.text import (
    among,
    blank_out,
    characters,
    distinct,
    first_cells,
    floats,
    holds,
    mask,
    matches,
    swap_character,
    trim,
)

GAPS = ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "\\n"]
GAPS += ["?", ".", "-", "--", "–", "—"]
"""What stands for no value among numbers or dates, in lower case."""

_USUAL_GAPS = ["", "NA", "N/A", "NULL", "null", "?", ".", "-"]
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_DECIMAL = re.compile(r"-?(0[.,]\d+|\d+[.,](\d\d?|\d{4,}))")
_FIGURES = r"^[^a-df-zA-DF-Z/:]*[0-9０-９][^a-df-zA-DF-Z/:]*$"
_DRESSED = (
    r"^(?P<limit>[<>≤≥]=?)? ?(?P<open>\()?(?P<sign>[-+])? ?(?P<money>[$€£¥])? ?(?P<late>-)?"
    r"(?P<body>[\d.,]+|\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?)(?P<power>[eE][-+]?\d+)?"
    r" ?(?P<unit>[%$€£¥])?(?P<close>[-)])?$"
)


def _body(decimal: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    if group == ".":  # lakhs are not written with points, and 1.02.100 is no number
        grouped = grouped.split("|")[0]
    return rf"^((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)$"


_WITH_POINT, _WITH_COMMA = _body(".", ","), _body(",", ".")


class Numbers(NamedTuple):
    """What a column of text holds, cell by cell."""

    values: np.ndarray
    """NaN for a gap or a word."""
    word: np.ndarray
    """Neither a number nor a gap."""
    dressed: np.ndarray
    """The cell says more than its value: a limit, a percent sign or a currency."""


def plain_numbers(text: pa.Array) -> np.ndarray | None:
    """Return the values if every cell is null or a number as a program writes it."""
    with suppress(pa.ArrowInvalid):
        floats(text[:64])  # a failing cast is slow, so fail on a few cells
        return floats(text)
    return None


def tidy_numbers(text: pa.Array, grouping: str) -> np.ndarray | None:
    """Return the values if every cell is null or a number with no mark but a decimal one."""
    if grouping == "." and holds(text, "."):
        return None
    if grouping != "," and holds(text, ","):
        text = swap_character(text, ",", ".")
    return plain_numbers(text)


def parse_numbers(text: pa.Array, grouping: str = ",") -> Numbers:
    """Read each cell on its own.

    ``grouping`` matters only for a cell such as ``1,234`` or ``1.234``, which is a thousand and
    more if its mark is ``grouping``, and a little over one otherwise.
    """
    # Most columns need no regular expression.
    if (values := tidy_numbers(text, grouping)) is None:
        values = tidy_numbers(blank_out(text, among(text, _USUAL_GAPS)), grouping)
    if values is not None:
        nowhere = np.zeros(len(text), bool)
        return Numbers(values, nowhere, nowhere)
    cells, rows = distinct(text)
    cells = trim(cells)
    plain = matches(cells, _PLAIN)
    if grouping == ".":
        plain &= ~matches(cells, r"\.\d{3}$")
    values = floats(blank_out(cells, ~plain)).copy()
    rest = ~plain & ~among(pc.utf8_lower(cells), GAPS) & mask(cells.is_valid())
    dressed = np.zeros(len(cells), bool)
    if rest.any() and (figures := rest & matches(cells, _FIGURES)).any():
        values[figures], dressed[figures] = _undress(cells.filter(figures), grouping)
    return Numbers(values[rows], (rest & np.isnan(values))[rows], dressed[rows])


def _parts(cells: pa.Array) -> dict[str, pa.Array]:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(cells, "[¹²³⁰-⁹]", "^")  # or 10² would become 102
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–]", "-")
    found = pc.extract_regex(cells.cast(pa.string()), _DRESSED)
    parts = {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}
    parts["body"] = pc.replace_substring_regex(parts["body"], "[ '’]", "")
    return parts


def _respelled(cells: pa.Array, body: pa.Array, grouping: str) -> tuple[pa.Array, np.ndarray]:
    """Return the cells with a decimal point alone, and which of their bodies are numbers."""
    point, comma = matches(body, _WITH_POINT), matches(body, _WITH_COMMA)
    either = grouping == "." if grouping else matches(body, ",")
    respelled = pc.if_else(
        pa.array(comma & (~point | either)),
        pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", "."),
        pc.replace_substring(cells, ",", ""),
    )
    return respelled, point | comma


def _undress(cells: pa.Array, grouping: str) -> tuple[np.ndarray, np.ndarray]:
    parts = _parts(cells)
    has = {name: mask(pc.not_equal(part, "")) for name, part in parts.items()}
    digits, valid = _respelled(parts["body"], parts["body"], grouping)
    valid &= has["open"] == among(parts["close"], [")"])
    values = floats(blank_out(pc.binary_join_element_wise(digits, parts["power"], ""), ~valid))
    negative = among(parts["sign"], ["-"]) | has["late"] | has["close"]
    dressed = valid & (has["limit"] | has["unit"] | has["money"])
    return np.where(negative, -values, values), dressed


def marks_seen(text: pa.Array) -> set[str]:
    """Say what the cells show about the decimal mark.

    The set holds ``"."`` or ``","`` if some number can be read only with that decimal mark, and
    ``".?"`` or ``",?"`` if one could hold that mark as a decimal mark or between thousands.
    """
    content = characters(text)
    marks = [mark for mark in ".," if ord(mark) in content]
    if not marks:
        return set()
    # One cell that shows the only mark to be the decimal one settles the matter.
    if len(marks) == 1 and any(_DECIMAL.fullmatch(cell.as_py()) for cell in first_cells(text, 32)):
        return set(marks)
    body = _parts(trim(pc.unique(text)))["body"]
    point, comma = matches(body, _WITH_POINT), matches(body, _WITH_COMMA)
    signs = {".": point & ~comma, ",": comma & ~point}
    signs |= {f"{mark}?": point & comma & matches(body, f"[{mark}]") for mark in ".,"}
    return {sign for sign, cells in signs.items() if cells.any()}


def settle_grouping(*evidence: set[str]) -> str | None:
    """Return the mark between thousands, from the first of these sets that shows one."""
    for seen in evidence:
        if marks := seen & {".", ","}:
            return "" if len(marks) == 2 else "," if "." in marks else "."
    return None


def with_decimal_points(text: pa.Array, grouping: str) -> pa.Array:
    """Respell the numbers with a decimal point and no thousands mark; leave other cells alone."""
    cells, rows = distinct(text)
    respelled, valid = _respelled(cells, _parts(cells)["body"], grouping)
    return pc.if_else(pa.array(valid), respelled, cells).take(rows)
