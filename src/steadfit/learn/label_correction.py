"""Predicting a misrecorded label from the rest of its row, given a validation subset."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from steadfit.learn.belief import draw_levels
from steadfit.learn.correction import with_intercept
from steadfit.store import stored

_REFITS = 20


@stored
@dataclass
class LabelCorrection:
    """A table of true against recorded labels, adjusted by a multinomial ridge regression.

    Attributes
    ----------
    tables : ndarray of shape (fits, recorded levels + 1, levels)
        Log-probabilities for each recorded label, and lastly for none.
    slopes : ndarray of shape (fits, 1 + inputs, levels)
        The first fit gives best guesses. The others are Bayesian bootstraps, for draws.
    """

    tables: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        said: np.ndarray,
        y: np.ndarray,
        same: np.ndarray,
        role: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[LabelCorrection, np.ndarray]:
        """Return the correction and each row's cross-validated label.

        ``said`` has the recorded codes, -1 for none, and ``same[a, b]`` says whether recorded
        level a and accurate level b have one name.
        """
        design, n = with_intercept(x), len(y)
        fold, best = rng.permutation(n) % 4, (np.full(n, 1e9), 0.0, np.zeros(n))
        for strength in (1e4, 100.0, 15.0, 3.0, 0.5):
            chances = np.zeros((n, same.shape[1]))
            for k in range(4):
                table, slopes = _fit_labels(design, said, y, same, fold != k, role, strength)
                chances[fold == k] = softmax(table[said] + design @ slopes, axis=1)[fold == k]
            losses = -np.log(chances[np.arange(n), y] + 1e-9)
            gain = best[0] - losses
            # A weaker penalty must win by a standard error.
            if gain.mean() > gain.std() / np.sqrt(n):
                best = losses, strength, chances.argmax(1)
            elif gain.mean() < -gain.std() / np.sqrt(n):
                break
        light = min(best[1], 0.2 + (x.shape[1] * (same.shape[1] - 1)) ** 2 / n / 2)
        refits = [_fit_labels(design, said, y, same, np.ones(n), role, best[1])] + [
            _fit_labels(design, said, y, same, rng.exponential(size=n), role, light, rng)
            for _ in range(_REFITS)
        ]
        return cls(*map(np.array, zip(*refits, strict=True))), best[2]

    def chances(self, x: np.ndarray, said: np.ndarray, fit: int = 0) -> np.ndarray:
        """Return the levels' probabilities."""
        return softmax(self.tables[fit][said] + with_intercept(x) @ self.slopes[fit], axis=1)

    def draw(
        self, x: np.ndarray, said: np.ndarray, fit: np.random.Generator, rng: np.random.Generator
    ) -> np.ndarray:
        """Choose the parameters with ``fit``, and draw each row's code with ``rng``."""
        return draw_levels(self.chances(x, said, int(fit.integers(1, len(self.tables)))), rng)


def _fit_labels(
    design: np.ndarray,
    said: np.ndarray,
    y: np.ndarray,
    same: np.ndarray,
    weight: np.ndarray,
    role: np.ndarray,
    strength: float,
    rng: np.random.Generator | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the table and the slopes. With ``rng`` the priors are drawn as well."""
    levels = same.shape[1]
    counts = np.zeros((len(same) + 1, levels))
    np.add.at(counts, (said, y), weight)
    overall = (counts.sum(0) + 0.5) / (counts.sum() + 0.5 * levels)
    # Each row of the table starts from "as often right as the other labels, else anything".
    agree = ((counts[:-1] * same).sum() + 1) / (counts[:-1].sum() + 2)
    named = agree * same.any(1, keepdims=True)
    prior = 5 * (named * same + (1 - named) * overall)
    counts[:-1] += prior if rng is None else rng.gamma(prior) + 0.05 * prior
    counts[-1] = overall
    table = np.log(counts / counts.sum(1, keepdims=True))

    penalty = np.concatenate([[1.0], np.where(role == 0, min(strength, 0.1), strength)])[:, None]
    shape, offset, truth = (len(penalty), levels), table[said], np.eye(levels)[y] * weight[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = flat.reshape(shape) * step
        logs = log_softmax(offset + design @ slopes, axis=1)
        gradient = design.T @ (np.exp(logs) * weight[:, None] - truth) + penalty * slopes
        return (penalty * slopes**2).sum() / 2 - (truth * logs).sum(), (gradient * step).ravel()

    step = 1 / np.sqrt(penalty + 0.1 * (design**2).sum(0)[:, None])  # evens out the curvature
    found = minimize(
        loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}
    )
    return table, found.x.reshape(shape) * step
