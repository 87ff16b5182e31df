"""Checks on the methods' arguments. Each states its rule, then the value received."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from steadfit.errors import InputError

Settings = TypeVar("Settings", bound=Any)


class Rule(NamedTuple):
    """What an argument must be, in words and as a test."""

    words: str
    holds: Callable[[Any], Any]

    def check(self, name: str, value: Any) -> None:
        """Refuse a value that breaks the rule."""
        if not self.holds(value):
            raise InputError(f"{name} must be {self.words}, not {value!r}.")


def one_of(choices: Iterable[Any]) -> Rule:
    """Return the rule for an argument that has a few values."""
    allowed = tuple(choices)
    return Rule(f"one of {', '.join(map(repr, allowed))}", lambda value: value in allowed)


def whole(least: int) -> Rule:
    """Return the rule for a count."""
    words = f"a whole number of {least} or more"
    return Rule(words, lambda value: isinstance(value, Integral) and int(value) >= least)


def number(words: str, within: Callable[[float], Any]) -> Rule:
    """Return the rule for a number in some range."""
    return Rule(words, lambda value: isinstance(value, Real) and within(float(value)))


COUNT = whole(1)
POSITIVE = number("a number above 0", lambda x: 0 < x < np.inf)
NOT_NEGATIVE = number("a number of 0 or more", lambda x: 0 <= x < np.inf)
SHARE = number("a number of 0 or more and below 1", lambda x: 0 <= x < 1)


def _are_widths(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(map(COUNT.holds, value))


_NETWORK_RULES = {
    "hidden": Rule("one or more layer widths, such as (64, 32)", lambda v: _are_widths(v) and v),
    "trunk": Rule("a tuple of layer widths, such as (8, 8)", _are_widths),
    "rank": Rule(f"'full' or {COUNT.words}", lambda v: COUNT.holds(v) or v == "full"),
    "validation_share": number("above 0 and at most 0.5", lambda x: 0 < x <= 0.5),
    "entropy": NOT_NEGATIVE,
    **dict.fromkeys(["batch_size", "members", "copies", "trees", "importance_draws"], COUNT),
    **dict.fromkeys(["width", "depth", "branches", "latent"], COUNT),
    **dict.fromkeys(["epochs", "learning_rate", "reconstruction", "beta"], POSITIVE),
}


def chosen_settings(presets: Mapping[str, Settings], estimator: Any) -> Settings:
    """Return a network's preset, with each argument that is not None put in its place."""
    one_of(presets).check("preset", estimator.preset)
    preset, given = presets[estimator.preset], {}
    for name in (field.name for field in fields(preset)):
        if (value := getattr(estimator, name, None)) is not None:
            if name in _NETWORK_RULES:
                _NETWORK_RULES[name].check(name, value)
            given[name] = value
    return replace(preset, **given)
