"""Stata and SAS files."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd


def statistical_frames(path: Path, suffix: str, rows: int | None) -> Iterator[pd.DataFrame]:
    """Yield a Stata or SAS file in batches, with value labels in place of their codes."""
    if suffix == ".dta":
        reader = pd.read_stata(path, chunksize=rows or 2**40)
    else:
        transport = suffix == ".xpt"
        reader = pd.read_sas(
            path,
            format="xport" if transport else "sas7bdat",
            encoding="cp1252" if transport else "infer",
            chunksize=rows or 2**31 - 1,
        )
    with reader:
        while True:
            with warnings.catch_warnings(
                action="ignore", category=pd.errors.CategoricalConversionWarning
            ):
                frame = next(reader, None)
            if frame is None:
                return
            for name, column in frame.items():
                if column.dtype.kind == "f" and suffix == ".xpt":
                    frame[name] = column.mask(column.abs() < 1e-78, 0.0)  # pandas reads 0 as 5e-79
                elif column.dtype == "category" and column.cat.categories.dtype != "str":
                    # Only some codes have labels, as "Refused" has among ages.
                    frame[name] = column.astype(object).astype("str")
                elif column.dtype.kind == "M":
                    frame[name] = column.dt.as_unit("us")
                elif column.dtype == "str" or column.dtype == object:
                    frame[name] = column.mask(column == "")
            yield frame
