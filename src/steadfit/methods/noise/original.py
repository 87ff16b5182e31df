"""Noisy values in the units and labels of the table that they came from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from steadfit.errors import InputError
from steadfit.methods.noise.layout import EncodedLayout
from steadfit.methods.noise.steps import NoiseStep
from steadfit.table import Cells, Schema, as_frame
from steadfit.table.frames import has_names
from steadfit.table.names import listing


def written_back(
    schema: Schema, steps: Sequence[NoiseStep], X: Any, cells: Cells, columns: list[np.ndarray]
) -> Any:
    """Return a copy of ``X`` with the cells that noise or infill changed.

    The table stays plausible: counts stay whole, and a positive quantity does not turn negative.
    """
    before, noisy = cells.values, np.column_stack(columns)
    whole = np.array([column.whole for column in schema.columns])
    positive = np.array([bool(column.span) and column.span[0] >= 0 for column in schema.columns])
    positive &= [step.settings["noise"] != "mask" for step in steps]
    changed = (noisy != before) & ~(np.isnan(noisy) & np.isnan(before))
    after = np.where(whole, noisy.round() + 0.0, noisy)
    after = np.where(positive & (after < 0) & ~(before < 0), 0.0, after)
    return schema.write_back(
        X, Cells.exact(after, cells.names, cells.levels), changed & (after != before)
    )


def decoded(schema: Schema, steps: Sequence[NoiseStep], layout: EncodedLayout, X: Any) -> Any:
    """Return the inputs that the encoded rows ``X`` stand for, as a pandas frame."""
    frame, names = as_frame(X), layout.names
    rule = f"inverse_transform needs the {len(names)} columns of transform"
    if has_names(X):
        if absent := [name for name in names if name not in frame.columns]:
            raise InputError(f"{rule}, but the table lacks {listing(absent)}.")
        frame = frame[names]
    elif frame.shape[1] != len(names):
        raise InputError(f"{rule}, but the table has {frame.shape[1]}.")
    values = layout.decode(steps, frame.to_numpy(float, na_value=np.nan))
    # Scaling there and back leaves rounding error in a count; noise leaves more, and that stays.
    whole = np.array([column.whole for column in schema.columns])
    values = np.where(whole & (abs(values - values.round()) < 1e-6), values.round(), values)
    blank = pd.DataFrame(np.nan, frame.index, list(schema.names))
    cells = Cells.exact(values, schema.names, schema.levels)
    return schema.write_back(blank, cells, ~cells.missing)
