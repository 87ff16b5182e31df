"""The door for tables: files, frames, the typing of their columns, and checks on them."""

from typing import TYPE_CHECKING

from steadfit.lazy import exports

if TYPE_CHECKING:
    from steadfit.table.cells import Cells as Cells
    from steadfit.table.column import QUANTILES as QUANTILES
    from steadfit.table.column import Column as Column
    from steadfit.table.findings import Finding as Finding
    from steadfit.table.findings import audit as audit
    from steadfit.table.frames import as_frame as as_frame
    from steadfit.table.frames import like as like
    from steadfit.table.inference import as_numbers as as_numbers
    from steadfit.table.labels import Labels as Labels
    from steadfit.table.labels import event_class as event_class
    from steadfit.table.labels import missing_outcome as missing_outcome
    from steadfit.table.labels import read_outcome as read_outcome
    from steadfit.table.names import find_column as find_column
    from steadfit.table.notes import collecting as collecting
    from steadfit.table.parquet import parquet_parts as parquet_parts
    from steadfit.table.reading import read_batches as read_batches
    from steadfit.table.reading import read_table as read_table
    from steadfit.table.schema import Schema as Schema
    from steadfit.table.values import category_key as category_key
    from steadfit.table.values import equals as equals
    from steadfit.table.writing import check_format as check_format
    from steadfit.table.writing import write_batches as write_batches
    from steadfit.table.writing import write_table as write_table

_HOMES = {
    "QUANTILES": ".column",
    "Cells": ".cells",
    "Column": ".column",
    "Finding": ".findings",
    "Labels": ".labels",
    "Schema": ".schema",
    "as_frame": ".frames",
    "as_numbers": ".inference",
    "audit": ".findings",
    "category_key": ".values",
    "collecting": ".notes",
    "equals": ".values",
    "find_column": ".names",
    "event_class": ".labels",
    "check_format": ".writing",
    "parquet_parts": ".parquet",
    "like": ".frames",
    "missing_outcome": ".labels",
    "read_batches": ".reading",
    "read_outcome": ".labels",
    "read_table": ".reading",
    "write_batches": ".writing",
    "write_table": ".writing",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = exports(__name__, _HOMES)
