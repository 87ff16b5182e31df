"""Any Arrow column as the text that a file should hold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadfit.table.frames import EXACT
from steadfit.table.text import distinct, floats


def spelled(column: pa.Array) -> pa.Array:
    """Return a column as text; a gap stays null."""
    kind = column.type
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_floating(kind):
        # Measurements repeat, and finding a float's digits takes far longer than looking them up.
        if len(column) > 4000 and len(pc.unique(column[:1000])) < 900:
            values, rows = distinct(column)
            return _digits(values).take(rows)
        return _digits(column)
    if pa.types.is_timestamp(kind):
        if not kind.tz and pc.all(pc.equal(pc.floor_temporal(column, unit="day"), column)).as_py():
            return column.cast(pa.date32()).cast(pa.string())
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_nested(kind) or pa.types.is_duration(kind) or pa.types.is_binary(kind):
        cells = column.to_pylist()
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    return column.cast(pa.string())


def _digits(column: pa.Array) -> pa.Array:
    text, values = column.cast(pa.string()), floats(column)
    long = (np.abs(values) >= 1e9) & (np.abs(values) < EXACT) & (values == np.round(values))
    if not long.any():
        return text
    # Arrow would give a long identifier an exponent.
    whole = pa.array(np.where(long, values, 0).astype(np.int64))
    return pc.if_else(pa.array(long), whole.cast(pa.string()), text)
