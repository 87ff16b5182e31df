"""Which conditions a stress test runs: the default suite, or damages given as objects or words."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib

from steadfit import damage as kinds
from steadfit.damage import Damage
from steadfit.damage.summaries import measurements
from steadfit.errors import InputError
from steadfit.stress.conditions import Condition, name_of
from steadfit.stress.models import unused
from steadfit.stress.result import CLEAN
from steadfit.stress.setting import inputs_meant
from steadfit.table import Cells
from steadfit.table.names import find_column

REPEATS = 5
"""Random sets of columns are drawn this often, and their metrics are averaged."""

_FEW_COLUMNS = 12
_RATES = (0.2, 0.4, 0.6, 0.8)
_NOISE = (0.25, 0.5, 1.0, 2.0)

# For each word: the damage at a level and in some columns, and its usual levels.
_WORDS: dict[str, tuple[Callable[[float, Any], Damage], Sequence[float]]] = {
    "random-cells": (lambda x, c: kinds.RandomCells(x, columns=c), _RATES),
    "high-values": (lambda x, c: kinds.Tail(x, columns=c), _RATES),
    "low-values": (lambda x, c: kinds.Tail(x, side="low", columns=c), _RATES),
    "random-columns": (lambda x, c: kinds.RandomColumns(x, columns=c), (0.25, 0.5, 0.75)),
    "copied-gaps": (lambda x, c: kinds.CopiedGaps(x, columns=c), (1.0,)),
    "driven-by": (lambda x, c: kinds.DrivenBy(c[0], x, columns=c[1:] or None), _RATES),
    "noise": (lambda x, c: kinds.Noise(x, columns=c), _NOISE),
    "declared-noise": (lambda x, c: kinds.Noise(x, known=True, columns=c), _NOISE),
    "device": (lambda x, c: kinds.Device(offset=x, columns=c), (-1.0, -0.5, 0.5, 1.0)),
    "device-scale": (lambda x, c: kinds.Device(scale=x, columns=c), (0.9, 1.1)),
    "rounding": (lambda x, c: kinds.Rounding(x, columns=c), (0.5, 1.0)),
    "category-errors": (lambda x, c: kinds.CategoryErrors(x, columns=c), (0.1, 0.3)),
    "swap": (lambda x, c: kinds.Swap(x, columns=c), (0.1, 0.3)),
}
_OTHER_WORDS = ("without", "random-panels", "strongest-columns", "each-panel", "each-column")
WORDS = ("default", *_WORDS, *_OTHER_WORDS)


@dataclass
class Suite:
    """Builds conditions for one table.

    Attributes
    ----------
    reference : Cells
        The rows that damages are fitted on.
    panels : dict
    strongest : list of str
        The inputs that say most about the outcome on their own, in order.
    alone : callable
        Gives the inputs that the default suite removes one at a time.
    declares : bool
        Whether any model can be told the SD of noise.
    """

    reference: Cells
    panels: Mapping[str, list[str]]
    strongest: Sequence[str]
    alone: Callable[[], Sequence[str]]
    declares: bool

    def build(self, damages: Any, subsets: Mapping[str, list[str]]) -> list[Condition]:
        """Return the clean condition, the given ones and the subsets, fitted and named apart."""
        found = [Condition(kinds.Clean(), CLEAN, 0.0, CLEAN), *self._read(damages)]
        for name, kept in subsets.items():
            lost = [column for column in self.reference.names if column not in kept]
            found.append(Condition(kinds.Columns(lost), f"only {name}", 1.0, "subset", name))
        unique: dict[tuple[str, float], Condition] = {}
        for each in found:
            twin = unique.get((each.name, each.level))
            if twin is None or joblib.hash(twin.damage) != joblib.hash(each.damage):
                name = unused(each.name, [name for name, level in unique if level == each.level])
                unique[name, each.level] = replace(each, name=name)
        names = [name for name, _ in unique]
        many = sum(each.kind == "column" for each in unique.values()) > _FEW_COLUMNS
        return [
            replace(
                each,
                damage=each.damage.fit(self.reference),
                kind="sweep" if names.count(each.name) > 1 else each.kind,
                brief=many and each.kind == "column",
                repeats=REPEATS if _draws_columns(each.damage) else 1,
            )
            for each in unique.values()
        ]

    def _columns(self, names: Any, role: str) -> list[str]:
        return inputs_meant(names, self.reference.names, self.panels, role)

    def _read(self, given: Any) -> list[Condition]:
        if given is None or isinstance(given, str):
            return self._parse(given or "default")
        if isinstance(given, Damage):
            return [self._condition(given)]
        if isinstance(given, Mapping):
            return [
                Condition(each.damage, str(name), each.level)
                for name, damages in given.items()
                for each in self._read(damages)
            ]
        if not isinstance(given, Iterable):
            raise InputError(f"{given!r} is not a damage. Give one such as RandomCells(0.2).")
        return [each for part in given for each in self._read(part)]

    def _condition(self, damage: Damage) -> Condition:
        if isinstance(damage, kinds.Columns):
            lost = self._columns(damage.columns, "A damage")
            damage = kinds.Columns(lost, damage.rate)
            panel = next((p for p, members in self.panels.items() if {*members} == {*lost}), None)
            if damage.rate == 1 and len(lost) == 1:
                return Condition(damage, f"without {lost[0]}", 1.0, "column", lost[0])
            if damage.rate == 1 and panel is not None:
                return Condition(damage, f"without {panel} panel", 1.0, "panel", panel)
        return Condition(damage, name_of(damage), float(damage.level))

    def _default(self) -> list[Condition]:
        # Noise on a 0/1 flag or on a small code would test a value that cannot occur.
        numeric, measured = self.reference.numeric, measurements(self.reference)
        words = ["random-cells", *["high-values", "low-values"] * bool(numeric.any())]
        if len(numeric) > 1:
            words += ["random-columns", "strongest-columns"]
        words += ["category-errors"] * bool((~numeric).any())
        found = self._read(words)
        for word in ["noise", *["declared-noise"] * self.declares, "device"] * bool(measured):
            make, levels = _WORDS[word]
            found += [Condition(make(x, measured), word.replace("-", " "), x) for x in levels]
        return [*found, *self._without_each(self.panels), *self._without_each(self.alone())]

    def _without_each(self, units: Mapping[str, list[str]] | Sequence[str]) -> list[Condition]:
        groups = units.values() if isinstance(units, Mapping) else ([name] for name in units)
        return [self._condition(kinds.Columns(group)) for group in groups]

    def _parse(self, text: str) -> list[Condition]:
        """Read ``WORD[=LEVEL,...][@COLUMN,...]``, or several of them joined by ``+``."""
        first, *rest = re.split(rf"\+(?=\s*(?:{'|'.join(WORDS)})\b)", text)
        found = self._parse_one(first)
        for part in rest:
            pairs = [a.damage + b.damage for a in found for b in self._parse_one(part)]
            found = [self._condition(pair) for pair in pairs]
        return found

    def _parse_one(self, text: str) -> list[Condition]:
        word = re.split("[=@]", text)[0]
        rest, word = text[len(word) :], _word(word)
        if word not in (CLEAN, *WORDS):
            raise InputError(f"There is no damage {word!r}. The damages are {', '.join(WORDS)}.")
        if word in (CLEAN, "default"):
            return [] if word == CLEAN else self._default()
        if word in ("each-panel", "random-panels") and not self.panels:
            raise InputError(f"The damage {word} needs panels, and none were given.")
        if word in ("each-panel", "each-column"):
            return self._without_each(self.panels if word == "each-panel" else self.reference.names)
        numbers, _, listed = ("", "", rest[1:]) if word == "without" else rest.partition("@")
        whole = find_column(listed, self.reference.names) is not None  # a name may hold commas
        names = [listed] if whole else [name.strip() for name in listed.split(",") if name.strip()]
        columns = self._columns(names, f"The damage {word}") or None
        if columns is None and word in ("without", "driven-by"):
            example = "without=alt,alp" if word == "without" else "driven-by=0.3@age"
            raise InputError(f"The damage {word} needs a column, as in {example}.")
        levels = _levels(numbers[1:], word)
        if word == "without":
            return [self._condition(kinds.Columns(columns or []))]
        if word == "random-panels":
            return self._read([kinds.RandomPanels(x, self.panels) for x in levels or _RATES])
        if word == "strongest-columns":
            usual = [count for count in (1, 2, 3, 5) if count < len(self.strongest)]
            sets = [list(self.strongest[: max(1, int(count))]) for count in levels or usual]
            name = "strongest columns"
            return [
                Condition(kinds.Columns(lost), name, float(len(lost)), subject=", ".join(lost))
                for lost in sets
            ]
        make, usual_levels = _WORDS[word]
        return self._read([make(level, columns) for level in levels or usual_levels])


def includes_default(damages: Any) -> bool:
    """Whether ``damages`` asks for the default suite."""
    if isinstance(damages, list | tuple):
        return any(map(includes_default, damages))
    return damages is None or (isinstance(damages, str) and _word(damages) in ("", "default"))


def _word(text: str) -> str:
    return re.sub("[ _]", "-", text.strip().lower())


def _levels(text: str, word: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise InputError(
            f"The levels of {word} must be numbers, as in {word}=0.2,0.5, but are {text!r}."
        ) from None


def _draws_columns(damage: Damage) -> bool:
    parts = [damage.part] if isinstance(damage, kinds.Declared) else getattr(damage, "parts", ())
    return isinstance(damage, kinds.RandomColumns) or any(map(_draws_columns, parts))
