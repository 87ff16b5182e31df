"""From the caller's tables and models to the columns that damages may touch."""

from __future__ import annotations

import platform
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from steadfit import __version__
from steadfit.damage import LikeSite
from steadfit.errors import InputError
from steadfit.stress.scorer import Scorer, column_names, take_rows
from steadfit.table import Cells, Finding, Schema, as_frame, audit, collecting, find_column
from steadfit.table.frames import has_names, is_foreign_frame
from steadfit.table.names import listing

Groups = Mapping[str, list[str]]
"""From the name of a panel or a subset to its inputs."""

_MOST_REFERENCE_ROWS = 50_000
_PACKAGES = ("numpy", "pandas", "scipy", "sklearn", "lightgbm", "xgboost", "catboost")


def indexable(X: Any) -> Any:
    """Return a table whose rows can be taken by position: a frame or an array as it is."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        as_frame(X[:0])  # refuses duplicate names and the wrong shape
        return X
    if is_foreign_frame(X) and hasattr(X, "__len__"):
        return X
    return as_frame(X) if has_names(X) else as_frame(X).to_numpy()


def read_inputs(
    X: Any, reference: Any, scorers: Sequence[Scorer], categorical: Any, missing: Any
) -> tuple[Schema, Cells | None]:
    """Return the schema of the columns that the models read, and the reference rows' cells."""
    columns = column_names(X)
    source = X if reference is None else reference
    if len(source) > _MOST_REFERENCE_ROWS:
        rows = np.random.default_rng(0).choice(len(source), _MOST_REFERENCE_ROWS, replace=False)
        source = take_rows(source, np.sort(rows))
    typed = source if reference is None else _in_columns(source, X, columns)

    own = [scorer.model.schema_ for scorer in scorers if scorer.ours]
    known = {
        found: column
        for schema in own[::-1]
        for column in schema.columns
        if (found := find_column(column.name, columns)) is not None
    }
    unread = [name for s in scorers for name in getattr(s.model, "companions_", ())]
    if all(scorer.reads is not None for scorer in scorers):
        read = {name for scorer in scorers for name in scorer.reads or ()}
        unread += [name for name in columns if name not in read]
    if categorical is None:
        categorical = [name for name, column in known.items() if column.categories]
    if missing is None:
        missing = {name: column.missing for name, column in known.items() if column.missing}
    schema = Schema.infer(
        typed, categorical=categorical, missing=missing, exclude=unread, quiet=True
    )
    with collecting():
        return schema, None if reference is None else schema.encode(typed)


def _in_columns(reference: Any, X: Any, columns: list[Any]) -> Any:
    """Return the reference rows under the test table's names, and in its order."""
    frame = as_frame(reference)
    if not (has_names(X) and has_names(reference)):
        if frame.shape[1] != len(columns):
            raise InputError(
                f"The reference rows have {frame.shape[1]} columns, but the test rows have "
                f"{len(columns)}. Without names, they must be the same columns."
            )
        framed = has_names(X) or isinstance(X, pd.DataFrame)
        return frame.set_axis(columns, axis=1) if framed else frame.to_numpy()
    found = [find_column(name, frame.columns) for name in columns]
    if all(name is None for name in found):
        raise InputError(
            f"The reference rows have none of the test rows' columns, {listing(columns)}."
        )
    parts = {
        new: np.nan if old is None else frame[old] for new, old in zip(columns, found, strict=True)
    }
    return pd.DataFrame(parts, index=frame.index)


def repeating_patients(X: Any) -> list[Finding]:
    """Return the columns that look like a patient's number and repeat."""
    if not has_names(X):
        return []
    frame = as_frame(X)
    measured = frame.select_dtypes("floating").columns
    if len(measured) == frame.shape[1]:
        return []
    try:
        found = audit(frame.drop(columns=measured[1:]))
    except InputError:  # no column can be an input, which is reported in its place
        return []
    return [finding for finding in found if finding.kind == "patient"]


def rehearsed_sites(scorers: Iterable[Scorer]) -> list[LikeSite]:
    """Return the sites that the models were trained for."""
    rehearsed = (getattr(scorer.model, "rehearse", None) for scorer in scorers)
    return [each for each in rehearsed if isinstance(each, LikeSite)]


def inputs_meant(names: Any, inputs: Sequence[str], panels: Groups, role: str) -> list[str]:
    """Return the inputs that some names mean; a panel's name stands for its members."""
    found: list[str] = []
    for name in [names] if isinstance(names, str) else names:
        column = find_column(name, inputs)
        if column is None and isinstance(name, int) and 0 <= name < len(inputs):
            column = inputs[name]
        if column is None and name not in panels:
            raise InputError(
                f"{role} names {name!r}, which is not an input. "
                f"The inputs are {listing(inputs, 40)}."
            )
        found += panels[name] if column is None else [column]
    return list(dict.fromkeys(found))


def read_panels(panels: Any, scorers: Iterable[Scorer], inputs: Sequence[str]) -> Groups:
    """Return the given panels, or else those of the models' own that the table has."""
    if panels is not None:
        if not isinstance(panels, Mapping):
            raise InputError(f"panels must be a dict from a name to columns, not {panels!r}.")
        return {
            str(name): inputs_meant(members, inputs, {}, f"The panel {name!r}")
            for name, members in panels.items()
            if len(members)
        }
    found: dict[str, list[str]] = {}
    for scorer in scorers:
        own = getattr(scorer.model, "panels", None) if scorer.ours else None
        for name, members in own.items() if isinstance(own, Mapping) else ():
            members = [members] if isinstance(members, str) else members
            present = [find_column(member, inputs) for member in members]
            found.setdefault(str(name), [member for member in present if member is not None])
    return {name: members for name, members in found.items() if members}


def read_subsets(subsets: Any, inputs: Sequence[str], panels: Groups) -> Groups:
    """Return the inputs of each named subset."""
    if not isinstance(subsets or {}, Mapping):
        raise InputError(f"subsets must be a dict from a name to columns, not {subsets!r}.")
    return {
        str(name): inputs_meant(members, inputs, panels, f"The subset {name!r}")
        for name, members in (subsets or {}).items()
    }


def read_costs(
    costs: Any, inputs: Sequence[str], panels: Groups
) -> dict[tuple[str, ...], float] | None:
    """Return the price of each input or panel, by its columns."""
    if costs is None:
        return None
    found = {}
    for name, cost in dict(costs).items():
        if not isinstance(cost, int | float | np.number) or not 0 <= cost < np.inf:
            raise InputError(f"The cost of {name!r} must be a number from 0 up, not {cost!r}.")
        found[tuple(inputs_meant([name], inputs, panels, "A cost"))] = float(cost)
    if not any(found.values()):
        raise InputError("No input has a cost above 0, so there is no cheapest set to look for.")
    return found


def versions() -> dict[str, str]:
    """Return the versions of what took part."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _PACKAGES}
    found = {name.replace("sklearn", "scikit-learn"): str(v) for name, v in loaded.items() if v}
    return {"steadfit": __version__, "Python": platform.python_version(), **found}
