"""What ``stress`` and ``check`` need to know of a model that may be anyone's."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from steadfit.cli.data import Loaded
from steadfit.stress.models import declared_inputs
from steadfit.table import find_column


def outcome_of(model: Any, target: str | None) -> str | None:
    """Return ``--target``, or else the outcome that ``steadfit fit`` stored in the model."""
    return target or getattr(model, "outcome_name_", None)


def inputs_of(table: Loaded, models: Iterable[Any]) -> pd.DataFrame:
    """Return the table's inputs, and any column with another part (the site) that a model reads."""
    read = {find_column(n, table.frame.columns) for m in models for n in declared_inputs(m) or ()}
    parts = [each.name for each in (table.groups, table.sites) if each is not None] + table.ids
    kept = {*table.X.columns, *(name for name in parts if name in read)}
    return table.frame[[name for name in table.frame.columns if name in kept]]
