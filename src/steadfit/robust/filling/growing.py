"""How many mixtures a block can afford, and growing them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steadfit.learn.mixture import Mixture

STEPS = 4


class Plan(NamedTuple):
    """How many mixtures to fit, the components in each, and their ``Mixture.prior``."""

    members: int
    size: int
    prior: float


def plans(z: np.ndarray, numbers: int, seconds: float) -> list[Plan]:
    """Return the broad and the fine mixtures that the time allows.

    ``numbers`` counts the numeric columns. The cost comes from a formula and not from a clock, so
    that a fit can be repeated exactly.
    """
    (n, d), gaps = z.shape, np.isnan(z).sum(1).astype(float)
    # Where most dimensions are the marks of categories, mixtures add little to the trees.
    seconds *= np.clip(4 * numbers / d, 0.25, 1)
    microseconds = 0.06 + 0.01 * d + 1e-4 * d**2 + np.mean(4e-3 * gaps**2 + 5e-4 * gaps**3)
    components = seconds * 1e6 / (microseconds * n * (STEPS + 1)) if n >= 30 else 0
    # Small components have too few rows to learn from in many dimensions.
    fine = components * np.interp(d, [16, 40], [0.92, 0.5])
    found = []
    for budget, largest, fewest, prior in (
        (components - fine, min(n / 60, 10), 3, 2.0 * d),
        (fine, min(n / 9, max(40, n / 150)), 6, max(1.0, d / 12)),
    ):
        size = int(max(min(largest, budget / fewest), 3))
        found.append(Plan(int(min(budget // size, 4 * fewest)), size, prior))
    return found


def grown(
    single: Mixture,
    z: np.ndarray,
    plan: Plan,
    steps: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Mixture | None:
    """Return the planned mixtures, started from one Gaussian; None if none are planned."""
    return refined(single.split(z, *plan, rng), z, steps, n_jobs) if plan.members else None


def refined(mixture: Mixture, z: np.ndarray, steps: int, n_jobs: int | None) -> Mixture:
    """Take steps of EM, dropping any component that becomes too small."""
    for _ in range(steps):
        mixture = mixture.improved(z, n_jobs).without_small()
    return mixture
