"""A condition of a stress test, and the name that it goes by."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit import damage as kinds
from steadfit.damage import Damage

DECLARED = "declared noise"


@dataclass(frozen=True)
class Condition:
    """One damage at one level; see ``StressResult.conditions``.

    A ``brief`` one, of many single columns, is not measured by subgroup or for coverage. The
    metrics are averaged over ``repeats`` draws of the damage.
    """

    damage: Damage
    name: str
    level: float
    kind: str = "single"
    subject: str = ""
    brief: bool = False
    repeats: int = 1

    @property
    def family(self) -> str:
        return f"each {self.kind}" if self.kind in ("panel", "column") else self.name


def name_of(damage: Damage) -> str:
    """Name a damage with every setting but its level, so that like ones form one curve."""
    if isinstance(damage, kinds.Chain):
        later = [f"{name_of(p)} {p.level:g}".removesuffix(" 1") for p in damage.parts[1:]]
        return " + ".join([name_of(damage.parts[0]), *later])
    if isinstance(damage, kinds.Declared):
        return f"declared {name_of(damage.part)}"
    if isinstance(damage, kinds.Columns):
        return f"without {_few(damage.columns)}"
    name, skipped = damage.name, {"rate", "side", "known", "offset", "columns"}
    if isinstance(damage, kinds.Noise):
        name, skipped = DECLARED if damage.known else name, skipped - {"rate"}
    elif isinstance(damage, kinds.DrivenBy):
        name = f"gaps driven by {damage.driver}"
    elif isinstance(damage, kinds.Device) and not np.any(damage.offset):
        name, skipped = "device scale", skipped | {"scale"}
    fields: Any = dataclasses.fields(damage) if dataclasses.is_dataclass(damage) else ()
    settings = [
        f"{field.name} {value}"
        for field in fields
        if field.name not in skipped and field.default is not dataclasses.MISSING
        if isinstance(value := getattr(damage, field.name), str | int | float)
        if value != field.default
    ]
    name += f" in {_few(columns)}" if (columns := getattr(damage, "columns", None)) else ""
    return f"{name} ({', '.join(settings)})" if settings else name


def _few(columns: Sequence[str]) -> str:
    names = [columns] if isinstance(columns, str) else list(map(str, columns))
    return ", ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1} others"
