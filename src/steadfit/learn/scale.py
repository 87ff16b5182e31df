"""An outcome in the units in which a network learns it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steadfit.learn.outcome import Outcome, link, unlink
from steadfit.store import stored


@stored
@dataclass
class OutcomeScale:
    """Turns an outcome into what a network learns, and the network's raw scores back."""

    classes: int
    centre: float
    spread: float

    @classmethod
    def fit(cls, outcome: Outcome) -> OutcomeScale:
        """Learn a number's mean and SD; classes are left as they are."""
        if outcome.classes:
            return cls(outcome.classes, 0.0, 1.0)
        return cls(0, float(outcome.prior[0]), outcome.naive_loss**0.5)

    def scaled(self, outcome: Outcome) -> Outcome:
        """Return the outcome in standard units, with weights that average 1."""
        y = outcome.y if self.classes else (outcome.y - self.centre) / self.spread
        return replace(outcome, y=y, weight=outcome.weight / outcome.weight.mean())

    def predict(self, raw: np.ndarray) -> np.ndarray:
        """Return probabilities, or numbers in the outcome's own unit."""
        return link(raw, self.classes) if self.classes else self.centre + self.spread * raw


def prior_scores(outcome: Outcome) -> np.ndarray:
    """Return the raw scores of a model that knows nothing, as a start for the output's bias."""
    return np.clip(unlink(outcome.prior, outcome.classes), -10, 10)
