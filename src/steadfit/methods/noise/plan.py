"""From an injector's arguments to one fitted step for each column and encoding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steadfit.errors import InputError
from steadfit.methods.arguments import one_of
from steadfit.methods.noise.settings import (
    ENCODINGS,
    NAMES,
    PRESETS,
    SCALINGS,
    Settings,
    check,
    resolve,
)
from steadfit.methods.noise.steps import NoiseStep, two_values
from steadfit.table import Cells, Schema, find_column
from steadfit.table.names import listing

_INFILL_NUMBERS = Settings("bounded", "both", 0.06, 0.06, 0.03, 0.03, distribution="laplace")
_INFILL_CATEGORIES = Settings("redraw", "both", 0.03, 0.03, 0.0, 0.0)


def check_options(params: Mapping[str, Any]) -> None:
    """Refuse the constructor's arguments that are wrong for any table."""
    choices: dict[str, tuple[Any, ...]] = {
        "preset": tuple(PRESETS),
        "output": ("encoded", "original"),
        "number_encoding": (*SCALINGS, "none", None),
        "category_encoding": ("ordinal", "onehot", "binary", None),
        "infill": ("auto", "mean", "model", None),
        "combine": ("ordinal", "onehot", "binary", None),
    }
    for name, allowed in choices.items():
        one_of(allowed).check(name, params[name])
    check({name: params[name] for name in NAMES}, "NoiseInjector")
    if params["output"] == "original" and (params["pca"] is not None or params["combine"]):
        raise InputError("pca and combine make new columns, so they need output='encoded'.")


def plan(cells: Cells, schema: Schema, params: Mapping[str, Any]) -> list[NoiseStep]:
    """Fit the steps that the constructor's ``params`` ask for."""
    preset = params["preset"]
    scaling = params["number_encoding"] or PRESETS[preset].scaling
    coding = params["category_encoding"] or PRESETS[preset].coding
    common = {name: params[name] for name in NAMES}
    chosen = _keyed(params, "encodings", schema.names)
    per_encoding = _keyed(params, "per_encoding", ENCODINGS)
    derived = [f"{name}__{kind}" for name in schema.names for kind in ENCODINGS]
    per_column = _keyed(params, "per_column", schema.names, derived)
    for argument, given in {"per_encoding": per_encoding, "per_column": per_column}.items():
        for key, layer in given.items():
            check(layer, f"{argument}[{key!r}]")
    steps, unused = [], set(per_column) - set(schema.names)
    for j, x in enumerate(np.asfortranarray(cells.values).T):
        column, name, levels = schema.columns[j], cells.names[j], cells.levels[j]
        pair = two_values(x) if column.kind == "numeric" and column.whole else None
        usual = coding if levels > 2 else "two_valued" if levels or pair else scaling
        kinds = chosen.get(name, usual)
        kinds = [kinds] if isinstance(kinds, str) else list(dict.fromkeys(kinds))
        _check_kinds(name, kinds, levels, params["output"])
        for kind in kinds:
            own = pair if kind == "two_valued" else None
            unused.discard(full := f"{name}__{kind}")
            layers = [common, per_encoding.get(kind), per_column.get(name), per_column.get(full)]
            settings = resolve(name, 2 if own else levels, kind, preset, [e or {} for e in layers])
            if params["output"] == "original" and settings.noise == "mask" and not (levels or own):
                kind = "none"  # mask_value is then in the column's own unit
            alone = Cells.exact(x[:, None], [name], [levels])
            label = full if kinds[1:] else name
            steps.append(NoiseStep.fit(label, j, alone, column.span, own, kind, settings))
    if unused:
        raise InputError(
            f"per_column names {listing(unused)}, but that column has other encodings."
        )
    return steps


def add_infill_noise(steps: list[NoiseStep], cells: Cells, schema: Schema) -> None:
    """Give imputed cells the published noise, in the rows that get noise in that column."""
    for step in steps:
        if step.settings["noise"] != "none":
            usual = _INFILL_CATEGORIES if step.levels else _INFILL_NUMBERS
            x, span = cells.values[:, step.column], schema.columns[step.column].span
            x = x.clip(*span) if span and not step.levels else x  # so that no extreme is kept
            step.infill_noise = step.damages(replace(usual, on=step.settings["on"]), x)


def _check_kinds(name: str, kinds: list[str], levels: int, output: str) -> None:
    if not kinds or any(kind not in ENCODINGS for kind in kinds):
        raise InputError(f"The encoding of {name!r} must be one of {ENCODINGS}, not {kinds}.")
    if output == "original" and len(kinds) > 1:
        raise InputError(f"Column {name!r} has several encodings, which needs output='encoded'.")
    if output == "encoded" and levels > 2 and "none" in kinds:
        raise InputError(
            f"Column {name!r} has categories, which an encoded table cannot hold as they are. "
            "Choose an encoding for it, or use output='original'."
        )


def _keyed(params: Mapping[str, Any], argument: str, known: Any, more: Any = ()) -> dict[str, Any]:
    given = params[argument] or {}
    if not isinstance(given, Mapping):
        raise InputError(f"{argument} must be a dict, not {given!r}.")
    found = {}
    for key, value in given.items():
        name = find_column(key, known) or (key if key in more else find_column(f"x{key}", known))
        if name is None:
            raise InputError(f"{argument} names {key!r}, which is not one of {listing(known, 40)}.")
        found[name] = value
    return found
