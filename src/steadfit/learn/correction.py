"""Predicting an accurate number from the rest of its row, given a validation subset.

This is regression calibration, made safe for a small subset: the recorded column's own slope is
shrunk towards 1 and every other column's towards 0, each by as much as the evidence asks.
Random draws come from a second fit with little shrinkage, which would otherwise weaken every
association that is later estimated from them.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from steadfit.learn.outcome import Outcome
from steadfit.learn.trees import Trees, fit_trees
from steadfit.store import stored

Penalties = tuple[tuple[float, ...], ...]

_FEWEST_FOR_TREES = 400
_TREES = {"learning_rate": 0.05, "num_leaves": 8, "min_data_in_leaf": 40, "num_iterations": 400}
_PENALTIES = ((0.3, 30.0), (0.3, 10.0, 100.0, 3e3), (0.1, 1.0, 10.0, 100.0, 1e3, 1e4))  # by role


@stored
@dataclass
class BayesianLine:
    """Slopes after an intercept, a square root of their covariance, and the residual SD."""

    slopes: np.ndarray
    doubt: np.ndarray
    noise: float


@stored
@dataclass
class NumberCorrection:
    """A Bayesian linear regression, and with many validated rows trees on what it leaves.

    Attributes
    ----------
    best, loose : BayesianLine
        The fit for best guesses, and the one for draws.
    rows : int
        The number of validated rows.
    scale : float
        The unit that the trees predict in.
    """

    best: BayesianLine
    loose: BayesianLine
    rows: int
    trees: Trees | None
    scale: float

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        role: np.ndarray,
        rng: np.random.Generator,
        expected: np.ndarray | None = None,
    ) -> tuple[NumberCorrection, np.ndarray]:
        """Return the correction and each row's guess by a fit that did not see it.

        ``role`` is 0 for the recorded column's inputs, 1 for other recorded columns', else 2.
        Slopes are shrunk towards ``expected``, which is 0 by default.
        """
        n, centre, scale = len(y), y.mean(), y.std() or 1.0
        expected = np.zeros(x.shape[1]) if expected is None else expected
        design, target = with_intercept(x), (y - centre - x @ expected) / scale
        weight = np.ones(n)
        for _ in range(3):
            slopes = _averaged_ridge(design, target, weight, role, _PENALTIES)[0]
            # Huber's weights guard a small subset against gross errors. They relax as it grows,
            # because skewed errors would otherwise bias the mean.
            error = np.abs(target - design @ slopes)
            limit = 1.5 * (n / 50) ** 0.3 * 1.48 * np.median(error) + 0.05 * error.mean() + 1e-9
            weight = limit / np.maximum(error, limit)

        def line(
            weight: np.ndarray, penalties: Penalties
        ) -> tuple[BayesianLine, np.ndarray, np.ndarray]:
            """Return a fit, its residuals, and those of each row if it had been left out."""
            slopes, inverse, between = _averaged_ridge(design, target, weight, role, penalties)
            leverage = (weight * ((design @ inverse) * design).sum(1)).clip(max=0.9)
            left = target - design @ slopes
            variance = np.mean(left**2 / (1 - leverage))
            sizes, axes = np.linalg.eigh(variance * inverse + between)
            slopes = slopes * scale + np.concatenate([[centre], expected])
            doubt = scale * axes * np.sqrt(sizes.clip(0))
            noise = float(scale * variance**0.5)
            return BayesianLine(slopes, doubt, noise), left, left / (1 - leverage)

        best, left, missed = line(weight, _PENALTIES)
        light = (0.02 + x.shape[1] ** 2 / n / 2,)
        loose, trees = line(np.ones(n), ((0.02,), light, light))[0], None
        if n >= _FEWEST_FOR_TREES:
            trees, missed, remaining = _trees(x, left, missed, rng)
            best.noise, loose.noise = best.noise * remaining**0.5, loose.noise * remaining**0.5
        return cls(best, loose, n, trees, float(scale)), y - scale * missed

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Return the best guess."""
        return self._value(x, self.best.slopes)

    def sd(self, x: np.ndarray, input_sd: np.ndarray) -> np.ndarray:
        """Return the SD, which grows far from the validated rows and where inputs were filled."""
        fit = ((with_intercept(x) @ self.best.doubt) ** 2).sum(1)
        noise = self.best.noise**2 * (self.rows - 1) / (self.rows - 3)
        return np.sqrt(noise + fit + input_sd**2 @ self.best.slopes[1:] ** 2)

    def draw(self, x: np.ndarray, normal: np.ndarray, fit: np.random.Generator) -> np.ndarray:
        """Draw the parameters from ``fit``, and add the rows' own standard normal errors."""
        line, stretch = self.loose, np.sqrt((self.rows - 1) / fit.chisquare(self.rows - 1))
        slopes = line.slopes + stretch * line.doubt @ fit.standard_normal(len(line.slopes))
        return self._value(x, slopes) + stretch * line.noise * normal

    def _value(self, x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        line = with_intercept(x) @ slopes
        return line + self.scale * self.trees.raw(x)[:, 0] if self.trees else line


def with_intercept(x: np.ndarray) -> np.ndarray:
    """Return the inputs after a column of ones."""
    return np.column_stack([np.ones(len(x)), x])


def _averaged_ridge(
    design: np.ndarray, y: np.ndarray, weight: np.ndarray, role: np.ndarray, penalties: Penalties
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Average ridge fits over their penalties, each by its marginal likelihood.

    Return the slopes, the mean inverse of the penalised Gram matrix, and the slopes' covariance
    between penalties.
    """
    weighted = design.T * weight
    gram, moment, total = weighted @ design, weighted @ y, weight @ y**2
    grids = [grid if (role == r).any() else (1.0,) for r, grid in enumerate(penalties)]
    fits, inverses, evidence = [], [], []
    for chosen in product(*grids):
        penalty = np.concatenate([[1e-6], np.array(chosen)[role]])
        system = gram + np.diag(penalty)
        inverses.append(np.linalg.inv(system))
        fits.append(inverses[-1] @ moment)
        misfit = (len(y) - 1) * np.log(max(total - fits[-1] @ moment, 1e-12))
        evidence.append((np.log(penalty).sum() - np.linalg.slogdet(system)[1] - misfit) / 2)
    share = softmax(evidence)
    slopes = share @ fits
    apart = fits - slopes
    return slopes, np.tensordot(share, inverses, 1), (apart.T * share) @ apart


def _trees(
    x: np.ndarray, left: np.ndarray, missed: np.ndarray, rng: np.random.Generator
) -> tuple[Trees | None, np.ndarray, float]:
    """Fit trees to the residuals, and keep them if they clearly help on a quarter of the rows.

    Also return the errors on rows that they did not see (NaN elsewhere), and the share of the
    variance that remains.
    """
    held = rng.permutation(len(x)) % 4 == 0
    trees = fit_trees(
        x[~held],
        Outcome.of(left[~held]),
        params=_TREES,
        held=(x[held], Outcome.of(left[held])),
        add_gaps=False,
        seed=int(rng.integers(2**31)),
    )
    after = missed - trees.raw(x)[:, 0]
    gain = (missed**2 - after**2)[held]
    if gain.mean() <= gain.std() / np.sqrt(len(gain)):
        return None, missed, 1.0
    remaining = np.mean(after[held] ** 2) / np.mean(missed[held] ** 2)
    return trees, np.where(held, after, np.nan), remaining
