"""A Gaussian over the columns, and what it believes about cells that are missing or noisy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from steadfit.damage.summaries import thinned
from steadfit.learn.parallel import blocks
from steadfit.store import stored

_CHUNK = 2048


class _Factors(NamedTuple):
    precision: np.ndarray  # (rows, columns); 0 for a gap
    centred: np.ndarray  # (rows, columns); 0 for a gap
    mean: np.ndarray  # (rows, factors)
    covariance: np.ndarray | None  # (rows, factors²)


@stored
@dataclass
class Gaussian:
    """A factor model, z = mean + loadings·f + e, with f standard normal and Var(e) = unique.

    Conditioning solves one system of the size of f for each row, whatever its gaps and however
    many columns there are. ``z`` has NaN for gaps and columns on about a unit scale; ``noise`` is
    the variance of each cell's measurement error.
    """

    mean: np.ndarray
    loadings: np.ndarray
    unique: np.ndarray

    @classmethod
    def fit(
        cls, z: np.ndarray, noise: np.ndarray | None = None, factors: int = 16, sweeps: int = 12
    ) -> Gaussian:
        """Fit by expectation-maximisation, from the principal axes."""
        z = thinned(z, 2500).astype(float)
        noise = None if noise is None else thinned(noise, 2500)
        filled = np.nan_to_num(z)
        mean = filled.sum(axis=0) / np.maximum((~np.isnan(z)).sum(axis=0), 1)
        k = max(1, min(factors, z.shape[1] - 1, len(z) // 4))
        _, sizes, axes = randomized_svd(np.nan_to_num(z - mean), k, random_state=0)
        model = cls(mean, 0.8 * axes.T * sizes / len(z) ** 0.5, np.full(z.shape[1], 0.5))
        for _ in range(sweeps):
            model = model._improved(z, noise)
        return model

    def condition(self, z: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """Return each cell's expected true value given its row."""
        return self.assess(z, noise)[0]

    def assess(
        self, z: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return :meth:`condition`'s result, and each row's squared distance for each value in it.

        The distance is Mahalanobis's, so it is near 1 for rows like the training ones.
        """
        expected, misfit = np.empty(z.shape), np.empty(len(z))
        for rows in blocks(len(z), _CHUNK):
            seen = self._factors(z[rows], None if noise is None else noise[rows])
            shared = seen.mean @ self.loadings.T
            pull = seen.precision * (seen.centred - shared)
            expected[rows] = self.mean + shared + self.unique * pull
            distance = np.einsum("ij,ij->i", pull, seen.centred)
            misfit[rows] = (distance + 2) / ((seen.precision > 0).sum(axis=1) + 2)
        return expected, misfit

    def variance(self, z: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """Return the variance that each cell would have, given its row, if it were a gap."""
        covariance = self._factors(z, noise, covariance=True).covariance
        return np.asarray(self.unique + covariance @ self._outer.T)

    @cached_property
    def _outer(self) -> np.ndarray:
        products = self.loadings[:, :, None] * self.loadings[:, None, :]
        return products.reshape(len(products), -1)

    def _factors(
        self, z: np.ndarray, noise: np.ndarray | None, covariance: bool = False
    ) -> _Factors:
        k, seen = self.loadings.shape[1], ~np.isnan(z)
        precision = seen / (self.unique if noise is None else self.unique + noise)
        centred = np.where(seen, z - self.mean, 0.0)
        system = precision @ self._outer
        system[:, :: k + 1] += 1
        system, pull = system.reshape(-1, k, k), ((precision * centred) @ self.loadings)[..., None]
        if not covariance:
            return _Factors(precision, centred, np.linalg.solve(system, pull)[..., 0], None)
        inverse = np.linalg.inv(system)
        return _Factors(precision, centred, (inverse @ pull)[..., 0], inverse.reshape(-1, k * k))

    def _improved(self, z: np.ndarray, noise: np.ndarray | None) -> Gaussian:
        """Take one step: a weighted ridge regression of each column on the expected factors."""
        precision, centred, f, covariance = self._factors(z, noise, covariance=True)
        assert covariance is not None
        k, weight = f.shape[1], precision * self.unique
        f = np.column_stack([f, np.ones(len(f))])
        second = f[:, :, None] * f[:, None, :]
        second[:, :k, :k] += covariance.reshape(-1, k, k)
        gram = (weight.T @ second.reshape(len(f), -1)).reshape(-1, k + 1, k + 1)
        gram += np.eye(k + 1) * k * self.unique[:, None, None]
        fitted = np.linalg.solve(gram, ((weight * centred).T @ f)[..., None])[..., 0]
        step = Gaussian(self.mean + fitted[:, k], fitted[:, :k].copy(), self.unique)
        error = (centred - f @ fitted.T) ** 2 + covariance @ step._outer.T
        error -= 0 if noise is None else np.where(weight > 0, noise, 0)
        unique = ((weight**2 * error).sum(axis=0) + 1) / ((weight**2).sum(axis=0) + 2)
        return Gaussian(step.mean, step.loadings, np.maximum(unique, 0.01))
