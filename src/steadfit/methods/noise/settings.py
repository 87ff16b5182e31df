"""What is done to each column: the presets, the published defaults and their precedence."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from steadfit.damage.draws import DISTRIBUTIONS
from steadfit.errors import InputError
from steadfit.methods.arguments import NOT_NEGATIVE, number, one_of

SCALINGS = ("zscore", "minmax", "retain")
CODINGS = ("two_valued", "ordinal", "onehot", "binary")
ENCODINGS = (*SCALINGS, *CODINGS, "none")


class Preset(NamedTuple):
    """Which rows get noise, the encoding of numbers, and that of three categories or more."""

    on: str
    scaling: str
    coding: str


PRESETS = {
    f"D{letter}{digit}": Preset(on, *encodings)
    for letter, on in {"P": "train", "T": "test", "B": "both"}.items()
    for digit, encodings in {1: ("zscore", "binary"), 2: ("retain", "ordinal")}.items()
}

_NUMERIC_NOISES = ("additive", "bounded", "swap", "mask", "none")
_CATEGORY_NOISES = ("redraw", "flip", "swap", "mask", "none")
_SIGMAS = {"additive": (0.06, 0.03), "bounded": (0.03, 0.02)}


@dataclass(frozen=True)
class Settings:
    """Everything that decides the noise of one encoded column."""

    noise: str
    on: str
    rate: float
    test_rate: float
    sigma: float
    test_sigma: float
    mu: float = 0.0
    distribution: str = "normal"
    bias_correction: bool = True
    weighted: bool = True
    mask_value: float = 0.0

    def amounts(self, role: str) -> tuple[float, float]:
        """Return the rate and sigma for ``"train"`` or ``"test"`` rows."""
        if self.on not in (role, "both") or self.noise == "none":
            return 0.0, 0.0
        return (self.rate, self.sigma) if role == "train" else (self.test_rate, self.test_sigma)


NAMES = tuple(field.name for field in fields(Settings))
_RULES = {
    "noise": one_of(dict.fromkeys(_NUMERIC_NOISES + _CATEGORY_NOISES)),
    "on": one_of(("train", "test", "both")),
    **dict.fromkeys(["rate", "test_rate"], number("a number from 0 to 1", lambda x: 0 <= x <= 1)),
    **dict.fromkeys(["sigma", "test_sigma"], NOT_NEGATIVE),
    "mu": number("a number", np.isfinite),
    "distribution": one_of(DISTRIBUTIONS),
    **dict.fromkeys(["bias_correction", "weighted"], one_of((True, False))),
    "mask_value": number("a number", lambda x: not np.isinf(x)),  # NaN makes a gap
}


def resolve(
    column: str, levels: int, encoding: str, preset: str, layers: list[Mapping[str, Any]]
) -> Settings:
    """Return a column's settings: the built-in defaults, then each layer in turn over them.

    The first layer applies to every column, so a ``noise`` in it that does not suit this column
    is ignored.
    """
    able = [
        n for n in (_CATEGORY_NOISES if levels else _NUMERIC_NOISES) if n != "flip" or levels == 2
    ]
    given: dict[str, Any] = {}
    for layer in layers:
        stated = {name: value for name, value in layer.items() if value is not None}
        if layer is layers[0] and stated.get("noise") not in able:
            stated.pop("noise", None)
        given |= stated
    usual = "redraw" if levels else "bounded" if encoding in ("minmax", "retain") else "additive"
    noise = given.setdefault("noise", usual)
    if noise not in able:
        raise InputError(f"The noise of column {column!r} must be one of {able}, not {noise!r}.")
    sigma, test_sigma = _SIGMAS.get(noise, (0.0, 0.0))
    rate = given.get("rate", 0.03)
    defaults = {"on": PRESETS[preset].on, "rate": rate, "sigma": sigma, "test_sigma": test_sigma}
    return Settings(**{**defaults, "test_rate": rate if noise in _SIGMAS else 0.01, **given})


def check(layer: Any, place: str) -> None:
    """Refuse a setting that does not exist, or a value that it cannot take."""
    if not isinstance(layer, Mapping):
        raise InputError(f"{place} must be a dict of settings, not {layer!r}.")
    for name, value in layer.items():
        if name not in NAMES:
            raise InputError(f"{place} has no setting {name!r}. It takes {', '.join(NAMES)}.")
        if value is not None:
            _RULES[name].check(f"{name} in {place}", value)
