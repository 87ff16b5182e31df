"""What another site's gaps would cost a model at the site where it was trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.damage import LikeSite, SiteProfile
from steadfit.stress.evaluation import evaluate
from steadfit.stress.run import stress_test

_NAME = "model"


@dataclass(frozen=True)
class Cost:
    """Skill at the training site, as it is and with a new site's gaps.

    Attributes
    ----------
    clean, with_gaps : float
    low, high : float or None
        The interval of the skill points lost, if they were measured.
    auroc : pair of float, or None
        As it is and with the gaps.
    source : {"refitted", "as given", "model file"}
        Measured on rows held out from a refitted copy of the model; measured with the model as it
        is, which may have seen the rows; or estimated from the aggregates that it stores.
    """

    clean: float
    with_gaps: float
    source: str
    low: float | None = None
    high: float | None = None
    auroc: tuple[float, float] | None = None

    @property
    def lost(self) -> float:
        """The skill points that the gaps cost."""
        return self.clean - self.with_gaps


def measured(
    model: Any, profile: SiteProfile, X: Any, y: Any, groups: Any, refit: bool, seed: int
) -> Cost | None:
    """Give labelled training rows the site's gaps. None if the model cannot score those."""
    common: dict[str, Any] = {"damages": LikeSite(profile), "groups": groups, "seed": seed}
    if refit:
        result = evaluate(model, X, y, name=_NAME, peers=False, **common)
    else:
        result = stress_test({_NAME: model}, X, y, **common)
    values = result.table.groupby("metric").value.agg(tuple)
    if len(values.get("skill", ())) < 2:
        return None
    change = result.changes[result.changes.metric == "skill"].iloc[-1]
    source = "refitted" if refit else "as given"
    clean, with_gaps = values["skill"]
    return Cost(clean, with_gaps, source, -change.high, -change.low, values.get("auroc"))


def estimated(stored: Mapping[str, Any], lost: Mapping[str, float]) -> Cost:
    """Estimate the cost from a model's ``gap_costs_`` and the share lost of each column's values.

    Columns cost what they do alone, in proportion. Losing several costs more than that sum, since
    they can no longer stand in for each other; how much more is read from the curve for random
    gaps, at the rate that takes away as much.
    """
    clean, shares = float(stored["clean"]), np.array(list(lost.values()))
    alone = np.maximum([clean - stored["columns"].get(name, clean) for name in lost], 0)
    # An input with a twin costs nothing alone, yet still carries information.
    weight = alone + 0.1 * alone.mean() + 1e-9
    taken = shares * weight
    if not taken.any():
        return Cost(clean, clean, "model file")
    curve = {0.0: clean, 1.0: 0.0} | {float(rate): s for rate, s in stored["random"].items()}
    rate = taken.sum() / weight.sum()
    at_random = clean - np.interp(rate, *zip(*sorted(curve.items()), strict=True))
    pairs = _spread(taken) / max(_spread(weight), 1e-9)
    together = min(pairs, 1) * max(at_random - rate * alone.sum(), 0)
    return Cost(clean, float(max(clean - shares @ alone - together, min(clean, 0))), "model file")


def _spread(amounts: np.ndarray) -> float:
    """Return the chance that two parts of the total lie in different columns."""
    return float(1 - amounts @ amounts / amounts.sum() ** 2)
