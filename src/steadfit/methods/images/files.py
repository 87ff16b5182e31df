"""From a column of paths to pixels."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from steadfit.errors import InputError, warn
from steadfit.lazy import require
from steadfit.table import find_column
from steadfit.table.names import listing
from steadfit.table.numbers import GAPS

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".jp2", ".pgm", ".png", ".tif", ".tiff", ".webp"}


def image_column(frame: pd.DataFrame, name: Any) -> Any:
    """Return the label of the named column, or of the only one that holds image paths."""
    if name is not None:
        if (found := find_column(name, frame.columns)) is None:
            raise InputError(f"No column is named {name!r}. The columns are {listing(frame, 40)}.")
        return found
    likely = [
        label
        for label, column in frame.items()
        if any(
            Path(str(cell).strip()).suffix.lower() in _SUFFIXES
            for cell in column.dropna().unique()[:50]
        )
    ]
    if len(likely) != 1:
        raise InputError(
            f"Exactly one column should hold image paths, but {listing(likely) or 'none'} "
            f"{'do' if likely else 'does'}. Name it, as in ImageScorer('xray')."
        )
    return likely[0]


def read_paths(cells: Any, folder: str | Path | None) -> tuple[np.ndarray, list[Path]]:
    """Return each row's place among the distinct files, -1 for no image, and those files."""
    base = Path(folder or "").expanduser()
    texts = ["" if pd.isna(cell) else str(cell).strip() for cell in cells]
    named = [str((base / t).resolve()) if t and t.casefold() not in GAPS else None for t in texts]
    places, distinct = pd.factorize(np.array(named, dtype=object))
    return places, [Path(file) for file in distinct]


def tied_rows(places: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """Number the sets of rows that are tied together by a patient or by a file."""
    count = len(places)
    patients, named = np.arange(count) if patients is None else patients, places >= 0
    ties = (np.ones(named.sum()), (patients[named], count + places[named]))
    graph = coo_array(ties, shape=(2 * count, 2 * count))
    return np.asarray(connected_components(graph, directed=False)[1][patients])


def rows_read(places: np.ndarray, files: list[Path], readable: np.ndarray) -> np.ndarray:
    """Mark the rows whose image was read, and warn of files that were named but were not."""
    if lost := [file for file, ok in zip(files, readable, strict=True) if not ok]:
        warn(
            f"{len(lost):,} of {len(files):,} image files are absent or cannot be read as images, "
            f"and count as no image: {listing(lost, 3)}."
        )
    return np.isin(places, np.flatnonzero(readable))


def read_pixels(path: Path, size: int) -> np.ndarray | None:
    """Return the whole image as (3, size, size) values from 0 to 1, or None if it is unreadable."""
    images, operations = (
        require(f"PIL.{name}", extra="images", purpose="ImageScorer")
        for name in ("Image", "ImageOps")
    )
    try:
        with images.open(path) as opened:
            image = operations.exif_transpose(opened)
    except (OSError, images.DecompressionBombError):
        return None
    if image.mode[0] in "IF":
        # A deep grey image, as radiographs often are: converting it would clip it to white.
        grey = np.asarray(image, dtype=np.float32)
        grey = (grey - grey.min()) / (np.ptp(grey) or 1)
        small = images.fromarray(grey).resize((size, size), images.Resampling.BILINEAR)
        return np.stack([np.asarray(small)] * 3)
    small = image.convert("RGB").resize((size, size), images.Resampling.BILINEAR)
    return np.asarray(small, dtype=np.float32).transpose(2, 0, 1) / 255
