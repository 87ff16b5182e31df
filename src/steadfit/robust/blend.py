"""Weighing the members' scores, which also calibrates them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from steadfit.damage.summaries import thinned
from steadfit.learn.calibration import fit_linear_scores
from steadfit.learn.outcome import Outcome
from steadfit.learn.scale import prior_scores
from steadfit.robust.reading import Reading
from steadfit.robust.rehearsal import Rehearsed
from steadfit.store import stored

_FIRMNESS = 35.0
_UNLIKELY, _LIKELY = 0.15, 0.85


@stored
@dataclass
class Blend:
    """A weighted sum of terms, each (rows, outputs), plus a shift."""

    weights: np.ndarray
    shift: np.ndarray

    @classmethod
    def fit(
        cls,
        terms: list[np.ndarray],
        usual: list[float],
        outcome: Outcome,
        undamaged: np.ndarray | bool = True,
    ) -> Blend:
        """Fit on out-of-fold terms, leaning on the ``usual`` weights.

        A term whose usual weight is 0 is a correction, and may take either sign.
        """
        prior, weight = prior_scores(outcome), outcome.weight
        if not outcome.classes:
            # A squared error is evidence in units of its variance, which damage raises.
            errors = outcome.losses(cls(np.array(usual), prior)(terms))
            kind = np.broadcast_to(undamaged, len(errors)).astype(int)
            variance = np.bincount(kind, errors) / np.maximum(np.bincount(kind), 1)
            weight = weight / np.maximum(variance, 1e-3)[kind]
        weights, shift = fit_linear_scores(
            np.array([np.broadcast_to(prior, terms[0].shape), *terms]),
            Outcome(outcome.y, outcome.classes, weight),
            np.array([1, *usual]),
            np.array([1e3, *[_FIRMNESS] * len(usual)]),
            shift_firmness=1.0,
            lowest=np.where(np.array([1, *usual]) > 0, 0, -np.inf),
        )
        return cls(weights[1:], shift + weights[0] * prior)

    def __call__(self, terms: list[np.ndarray]) -> np.ndarray:
        return self.shift + sum(w * term for w, term in zip(self.weights, terms, strict=True))


@stored
@dataclass
class Gate:
    """The chance that a row is undamaged, and so fit for trees that never saw damage.

    Attributes
    ----------
    weights : ndarray
        A logistic regression's, on the row's gaps, its misfit and a constant.
    reliance : ndarray of shape (columns,)
        The share of those trees' gain that each column gives, or 1 if they saw no gap in it.
    """

    weights: np.ndarray
    reliance: np.ndarray

    @classmethod
    def fit(cls, data: Rehearsed, gain: np.ndarray) -> Gate:
        from sklearn.linear_model import LogisticRegression

        complete = np.isnan(thinned(data.clean.values)).mean(axis=0) < 0.002
        reliance = np.where(complete, 1, gain / (gain.sum() or 1))
        gate = cls(np.r_[np.zeros(len(gain) + 2), 3], reliance)
        rows = thinned(np.arange(len(data.origin)), 12_000)
        rows = rows[gate._allowed(data.damaged.take(rows))[:, 0] > 0]
        rows = rows[~data.damaged.doubt[rows].any(axis=1)]
        reading = data.damaged.take(rows)
        before = data.clean.values[data.origin[rows]]
        same = np.isclose(reading.values, before, rtol=0, atol=1e-4, equal_nan=True).all(axis=1)
        if same.any() and not same.all():
            # Trusting those trees with a damaged row costs more than doing without them.
            noisy = ~same & (np.isnan(reading.values) == np.isnan(before)).all(axis=1)
            model = LogisticRegression(tol=1e-3)
            model.fit(
                cls._inputs(reading), same, sample_weight=np.select([same, noisy], [1, 1.5], 2)
            )
            gate.weights = np.r_[model.coef_[0], model.intercept_]
        return gate

    def __call__(self, reading: Reading) -> np.ndarray:
        """Return a column of weights from 0 to 1, which is exactly 0 for most damaged rows."""
        chance = expit(self._inputs(reading) @ self.weights[:-1, None] + self.weights[-1])
        weight = np.clip((chance - _UNLIKELY) / (_LIKELY - _UNLIKELY), 0, 1)
        return np.asarray(weight * self._allowed(reading))

    def _allowed(self, reading: Reading) -> np.ndarray:
        served = np.maximum(1 - np.isnan(reading.values) @ self.reliance[:, None], 0)
        return np.asarray(served**2 * (1 - reading.doubt.max(axis=1, keepdims=True)))

    @staticmethod
    def _inputs(reading: Reading) -> np.ndarray:
        lost, misfit = reading.summary[:, :1], reading.summary[:, -1:]
        return np.hstack([np.isnan(reading.values), 10 * lost, 3 * misfit.clip(0)])
