"""Damages and conditions as a reader meets them: in headings, on axes and in sentences."""

from typing import NamedTuple

_HIDING = (
    "random cells", "high values", "low values", "random columns", "random panels",
    "strongest columns", "copied gaps", "gaps driven by", "without ",
)  # fmt: skip


class Wording(NamedTuple):
    """How a damage reads as a heading, on an axis of its levels, and in a sentence."""

    heading: str
    axis: str
    phrase: str
    share: bool = True


_WORDINGS = {
    "random cells": Wording(
        "Values missing at random", "Values hidden", "with {} of values missing at random"
    ),
    "high values": Wording(
        "Highest values missing", "Values hidden", "with the highest {} of values missing"
    ),
    "low values": Wording(
        "Lowest values missing", "Values hidden", "with the lowest {} of values missing"
    ),
    "random columns": Wording(
        "Whole inputs missing", "Inputs hidden", "with {} of the inputs absent"
    ),
    "random panels": Wording(
        "Panels missing at random", "Panels hidden", "with {} of panels missing at random"
    ),
    "category errors": Wording(
        "Wrong categories", "Categories redrawn", "with {} of categories redrawn"
    ),
    "swapped values": Wording("Wrong values", "Values swapped", "with {} of values swapped"),
    "noise": Wording("Noise, not declared", "Noise, in SDs", "with added noise of {} SD", False),
    "declared noise": Wording(
        "Noise of declared size", "Noise, in SDs", "with declared noise of {} SD", False
    ),
    "device": Wording(
        "Device offset", "Offset, in SDs", "with readings offset by {} SD", share=False
    ),
    "device scale": Wording(
        "Device scale error", "Reading / true value", "with readings multiplied by {}", False
    ),
    "strongest columns": Wording(
        "Strongest inputs missing", "Number hidden", "without the {} strongest inputs", False
    ),
    "copied gaps": Wording(
        "Gaps copied from other rows", "Rows changed", "with other rows' gaps in {} of rows"
    ),
    "rounding": Wording("Rounding", "Step, in SDs", "with values rounded to {} SD", False),
}


def wording(damage: str) -> Wording:
    """Return the words for a damage; one that has none goes by its own name."""
    return _WORDINGS.get(damage, Wording(damage, "Level", "", False))


class Condition(NamedTuple):
    """A row of ``result.conditions``."""

    damage: str
    level: float
    kind: str
    family: str
    subject: str
    rate: float

    @property
    def hides(self) -> bool:
        """Whether it is known only to hide values, and to leave no wrong ones."""
        absent = self.kind in ("panel", "column", "subset")
        return absent or (self.damage.startswith(_HIDING) and " + " not in self.damage)

    def position(self, sweep: str) -> float:
        """Return its place on a sweep's axis, where a scale of 1 is no damage."""
        return 1.0 if self.kind == "clean" and sweep.startswith("device scale") else self.level

    @property
    def phrase(self) -> str:
        """The condition as it reads in a sentence: "without the liver panel"."""
        if self.kind == "clean":
            return "as recorded"
        if self.kind == "column":
            return f"without {self.subject}"
        if self.kind == "panel":
            return f"without {panel_name(self.subject)}"
        if self.kind == "subset":
            return f"with only the inputs of “{self.subject}”"
        if self.damage == "strongest columns" and self.level == 1:
            return "without the strongest input"
        words = wording(self.damage)
        if not words.phrase:
            name = self.damage if self.damage.startswith("without ") else f"under “{self.damage}”"
            plain = self.kind == "single" and self.level == 1
            return name if plain else f"{name} at level {self.level:g}"
        level = f"{100 * self.level:g}%" if words.share else f"{self.level:g}"
        return words.phrase.format(level.replace("-", "−"))


def panel_name(name: str) -> str:
    """Return "the liver panel", whether or not the name has that last word."""
    return f"the {name}" if str(name).lower().endswith("panel") else f"the {name} panel"
