"""One column's encoding and noise."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadfit.damage.base import Damage
from steadfit.damage.draws import Draws
from steadfit.methods.noise.damages import damage_for
from steadfit.methods.noise.encodings import CategoryCode, NumberScale, fit_encoding, mean_and_sd
from steadfit.methods.noise.settings import Settings
from steadfit.store import stored
from steadfit.table.cells import Cells

ROLES = ("train", "test")


@stored
@dataclass
class NoiseStep:
    """What becomes of one input column under one encoding.

    Noise is drawn on the encoding's scale but kept in the column's own unit, so that the result
    can be encoded or written back.

    Attributes
    ----------
    column : int
        The position among the schema's inputs.
    levels : int
        The number of categories, or 0.
    pair : (low, high) or None
        The two values of a numeric column that is treated as two categories.
    fill : float
        What a gap becomes without an imputer; NaN if it stays a gap.
    noise, infill_noise : dict
        From "train" or "test" to the fitted damage of recorded cells, and of imputed ones.
    settings : dict
    """

    name: str
    column: int
    levels: int
    pair: tuple[float, float] | None
    kind: str
    encoding: NumberScale | CategoryCode
    fill: float
    settings: dict[str, Any]
    noise: dict[str, Damage] = field(default_factory=dict)
    infill_noise: dict[str, Damage] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        name: str,
        column: int,
        cells: Cells,
        span: tuple[float, ...],
        pair: tuple[float, float] | None,
        kind: str,
        settings: Settings,
    ) -> NoiseStep:
        """Fit to ``cells``, which hold this column only."""
        levels, x = 2 if pair else cells.levels[0], cells.values[:, 0]
        mean, sd = mean_and_sd(x, span) if levels <= 2 else (np.nan, np.nan)
        encoding: NumberScale | CategoryCode
        if pair:
            encoding = NumberScale(pair[0], pair[1] - pair[0])
        else:
            encoding = fit_encoding(cells, kind, mean, sd)
        fill = masked = np.nan  # a code of all zeros is that of a gap
        if isinstance(encoding, NumberScale) and not levels:
            fill, masked = mean, settings.mask_value * encoding.unit + encoding.offset
        elif isinstance(encoding, NumberScale) and levels <= 2:
            fill = min(pair or (0.0, 1.0), key=lambda value: abs(value - mean))  # the commoner
            if levels == 2 and settings.mask_value in (0, 1):
                masked = float(settings.mask_value)
        step = cls(name, column, levels, pair, kind, encoding, fill, dict(vars(settings)))
        step.noise = step.damages(settings, x, masked, sd)
        return step

    def damages(
        self, settings: Settings, x: np.ndarray, masked: float = np.nan, sd: float = 0.0
    ) -> dict[str, Damage]:
        """Fit, on the values ``x``, the damage of each role that gets noise."""
        unfitted = {role: damage_for(settings, role, masked, sd) for role in ROLES}
        return {role: damage.fit(self._cells(x)) for role, damage in unfitted.items() if damage}

    def noisy(
        self, x: np.ndarray, imputed: np.ndarray | None, role: str, draws: Draws
    ) -> np.ndarray:
        """Return the column with its noise, and with the ``imputed`` values in its gaps."""
        result = self._spoilt(self.noise, x, role, draws)
        if imputed is not None and (gaps := np.isnan(x)).any():
            result = result.copy()
            result[gaps] = self._spoilt(self.infill_noise, imputed[gaps], role, draws)
        return result

    def _cells(self, x: np.ndarray) -> Cells:
        if self.pair:
            x = np.where(x == self.pair[0], 0.0, np.where(x == self.pair[1], 1.0, np.nan))
        return Cells.exact(x[:, None], [self.name], [self.levels])

    def _spoilt(
        self, damages: Mapping[str, Damage], x: np.ndarray, role: str, draws: Draws
    ) -> np.ndarray:
        if role not in damages:
            return x
        before = self._cells(x)
        after = damages[role].spoil(before, draws).values[:, 0]
        if self.pair:  # a third value, which only later rows can have, stays as it is
            low, high = self.pair
            return np.where(before.missing[:, 0], x, low + after * (high - low))
        return np.asarray(after)


def two_values(x: np.ndarray) -> tuple[float, float] | None:
    """Return the values of a numeric column, if it has just two."""
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    return (float(low), float(high)) if low < high and not ((x > low) & (x < high)).any() else None
