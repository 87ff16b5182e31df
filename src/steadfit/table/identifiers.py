"""Telling identifiers, names and free text from measurements and categories."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.table.text import matches

PATIENT = "looks like a patient number"
IDENTIFIER = "looks like an identifier"
PERSONAL = "looks like a name or a personal detail"
FREE_TEXT = "looks like free text"
KEPT = "kept_columns"
"""The entry of a frame's ``attrs`` that lists columns to use although they look like these."""

_PERSON = "patient|pat|pt|subject|subj|person|participant|member|client|customer|user|individual"
_SERIAL = "id|ids|identifier|nbr|no|nr|num|number|key|code"
_PATIENT_NAME = re.compile(
    rf"(.*_)?(({_PERSON})_?({_SERIAL})|mrn|nhs_?(no|number)|usubjid|seqn|uniquepid)"
    r"|patient|subject|person|participant|pid|eid|id"
)
_RECORD = "record|case|visit|encounter|stay|row|study|sample|adm|hadm|hospital|chart|account|serial"
_SERIAL_NAME = re.compile(
    rf"(.*_)?(id|identifier|key|uuid|guid|({_RECORD})_?(id|nbr|no|nr|num|number))|id_.*"
    r"|index|idx|row|sno|serial|record|case|encounter|accession|unnamed(_\d+)?"
)
_NUMBER_NAME = re.compile(r"(.*_)?(nbr|no|nr|number)")
_PERSONAL_NAME = re.compile(
    rf"(({_PERSON}|first|last|middle|full|given|family|maiden|sur|fore)_?)?name"
    r"|(.*_)?(surname|address|street|e_?mail|phone|telephone|ssn|passport)(_?(no|number|\d))?"
)
_NOTE_NAME = re.compile(r"(.*_)?(notes?|comments?|remarks?|narrative|free_?text)")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced.replace("#", "_no")).strip("_").lower()


@lru_cache(maxsize=4096)
def named_like_identifier(name: str) -> bool:
    """Whether the name alone suggests that the cells label rows and measure nothing."""
    words = _words(name)
    return any(rule.fullmatch(words) for rule in (_PATIENT_NAME, _SERIAL_NAME, _PERSONAL_NAME))


def _by_name(name: str, rows: int, different: int) -> str | None:
    words = _words(name)
    if _PATIENT_NAME.fullmatch(words) and (different >= 10 or different == rows > 2):
        return PATIENT if different < rows else IDENTIFIER
    # admission_type_id and its like are categories: few values, each in many rows.
    if _SERIAL_NAME.fullmatch(words) and different >= max(min(20, rows), rows / 5, 3):
        return PATIENT if different < rows else IDENTIFIER
    if _NUMBER_NAME.fullmatch(words) and different == rows >= 20:  # not so platelet_number
        return IDENTIFIER
    if _PERSONAL_NAME.fullmatch(words) and different > 2:
        return PERSONAL
    return None


def whole_number_role(name: str, ordered: np.ndarray, is_integer: Callable[[], bool]) -> str | None:
    """Say why a column of whole numbers, sorted and without gaps, is no input; or return None."""
    rows, different = len(ordered), 1 + np.count_nonzero(np.diff(ordered))
    if role := _by_name(name, rows, int(different)):
        return role
    if different == rows >= 100 and is_integer():
        # Measurements this close together would sometimes coincide.
        expected_ties = rows**2 / 4 / (ordered[-rows // 4] - ordered[rows // 4]) / 2
        same_width = ordered[0] >= 1e6 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
        if expected_ties > 15 or same_width:
            return IDENTIFIER
    return None


def text_role(name: str, cells: pa.Array, counts: np.ndarray, rare: int) -> str | None:
    """Say why a column with these distinct texts is no input; or return None."""
    rows, different = int(counts.sum()), len(cells)
    if role := _by_name(name, rows, different):
        return role
    in_rare = counts[counts < rare].sum() / rows
    sample = cells[:2000]
    words = pc.mean(pc.count_substring(sample, " ")).as_py() + 1
    if (words >= 4 and in_rare > 0.2) or (_NOTE_NAME.fullmatch(_words(name)) and words > 1):
        return FREE_TEXT
    if different >= max(20, rows / 200) and _serial_numbers(sample):
        return PATIENT if different < rows else IDENTIFIER
    if different >= max(30, rows / 25):  # each patient may have many rows
        if matches(sample, r"^\p{Lu}[\p{L}'.-]*,?( \p{Lu}[\p{L}'.-]*){1,2}$").mean() > 0.8:
            return PERSONAL
        if matches(sample, r"^\w{6,}$").all() and matches(sample, r"\d").mean() > 0.8:
            return PATIENT if different < rows else IDENTIFIER
    if in_rare > 0.5:
        if matches(sample, r"^[\d.,]+ ?[^\d.,-]+$|^\d+/\d+$").mean() > 0.8:
            return "holds numbers with units or other text (give each number a column of its own)"
        return PERSONAL if words >= 1.8 else IDENTIFIER
    return None


def _serial_numbers(cells: pa.Array) -> bool:
    """Whether the cells are hashes, or one prefix before a number of four digits or more."""
    if matches(cells, r"(?i)^[0-9a-f-]{16,}$").all():
        return True
    prefixes = pc.unique(pc.replace_substring_regex(cells, r"[\d-]+$", ""))
    return len(prefixes) == 1 and bool(matches(cells, r"\d{4}$|^[A-Za-z]\D*\d{3}$").all())
