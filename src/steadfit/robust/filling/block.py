"""The imputer for one block of columns: mixtures and trees, blended column by column."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadfit.learn.belief import Belief
from steadfit.learn.mixture import Mixture
from steadfit.robust.filling.coding import Coding
from steadfit.robust.filling.column_trees import ColumnTrees, fit_column_trees
from steadfit.robust.filling.growing import STEPS, grown, plans, refined
from steadfit.robust.filling.weights import blend_weights, clearly_less, sd_factors, surprise
from steadfit.store import stored
from steadfit.table.cells import Cells

STRAIGHT, BENT, BROAD, FINE, TREES = range(5)
"""The sources: a Gaussian on straight and on bent scales, few large components, many small ones."""
_BEND = 0.6
_PILOTS = 3


@stored
@dataclass
class FillingBlock:
    """Fills its first ``len(weights)`` columns; any others are only read.

    Attributes
    ----------
    codings : list of Coding
        Straight and bent.
    mixtures : list of Mixture or None
        One for each source but the trees; None if it earned no weight.
    weights : ndarray of shape (filled columns, sources)
    sd_factors : ndarray of shape (filled columns,)
    sampler : int
        The Gaussian that draws come from, straight or bent.
    curved : list of int
        The columns that are drawn afterwards, from a broad mixture.
    seen : ndarray of shape (dimensions,)
        The share of rows in which each dimension was observed.
    """

    codings: list[Coding]
    mixtures: list[Mixture | None]
    trees: list[ColumnTrees]
    weights: np.ndarray
    sd_factors: np.ndarray
    sampler: int
    curved: list[int]
    seen: np.ndarray

    @classmethod
    def fit(
        cls,
        cells: Cells,
        hidden: np.ndarray,
        wanted: int,
        bounds: np.ndarray,
        seconds: float,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> tuple[FillingBlock, Belief]:
        """Fit without the hidden cells, weigh the sources on them, then go on with every cell.

        Also return the belief about the hidden cells from before they were put back.
        """
        seen = cells.hide(hidden)
        codings = Coding.fit(cells, bounds, [0.0, _BEND])
        straight, bent = (coding.encode(seen.values).astype(np.float32) for coding in codings)
        mixtures: list[Mixture | None] = [first := Mixture.single(straight)]
        mixtures.append(single := first.settled(bent, 3))
        broad, fine = plans(bent, int(cells.numeric.sum()), seconds)
        for plan in (broad, fine._replace(members=min(_PILOTS, fine.members))):
            mixtures.append(grown(single, bent, plan, STEPS - 1, rng, n_jobs))
        trees = fit_column_trees(cells, seen, wanted, bounds, seconds, rng, n_jobs)

        z = [coding.encode(cells.values).astype(np.float32) for coding in codings]
        weights, shares = np.ones((wanted, TREES + 1)), (~np.isnan(z[BENT])).mean(0)
        block = cls(codings, mixtures, trees, weights, np.ones(wanted), STRAIGHT, [], shares)
        held = block._weigh_(cells.values, seen.values, hidden[:, :wanted], n_jobs)
        for s, mixture in enumerate(mixtures):
            needed = s in (BENT, *block._samplers) or block.weights[:, s].any()
            steps = 1 if s == FINE else 2
            mixtures[s] = (
                refined(mixture, z[min(s, BENT)], steps, n_jobs) if mixture and needed else None
            )
        if (pilots := mixtures[FINE]) and (start := mixtures[BENT]):
            earned = min(1.5 * block.weights[:, FINE].mean(), 1)
            more = fine._replace(members=round(earned * (fine.members - pilots.members)))
            if added := grown(start, z[BENT], more, STEPS, rng, n_jobs):
                mixtures[FINE] = pilots.joined(added)
                # More members, which have seen every cell, do better than the pilots did.
                block.weights[:, FINE] *= 1 + added.members / (added.members + pilots.members)
                block.weights /= block.weights.sum(1, keepdims=True)
        return block, held

    def believe(self, values: np.ndarray, n_jobs: int | None) -> Belief:
        """Return the belief about the columns that this block fills."""
        return self._blend(*self._sources(values, float, n_jobs))

    def drawer(self, fit: np.random.Generator) -> Callable[..., np.ndarray]:
        """Draw the model's parameters, and return the function that then draws the rows' gaps."""
        chosen = [self.mixtures[s] for s in self._samplers]
        gaussian, *broad = (mixture.resampled(self.seen, fit) for mixture in chosen if mixture)

        def draw(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            drawn = self.codings[self.sampler].draw(gaussian, values, rng)
            drawn[:, self.curved] = values[:, self.curved]
            return self.codings[BENT].draw(broad[0], drawn, rng) if broad else drawn

        return draw

    @property
    def _samplers(self) -> list[int]:
        return [self.sampler, BROAD] if self.curved else [self.sampler]

    def _sources(
        self, values: np.ndarray, dtype: type, n_jobs: int | None
    ) -> tuple[dict[int, Belief], dict[int, np.ndarray]]:
        """Return each mixture's belief, and the trees' guesses for the gaps of each column."""
        beliefs = {}
        for s, mixture in enumerate(self.mixtures):
            if mixture and (s == BENT or self.weights[:, s].any()):
                coding = self.codings[min(s, BENT)]
                mean, variance = mixture.moments(coding.encode(values).astype(dtype), n_jobs)
                beliefs[s] = coding.believe(mean, variance, len(self.weights))
        guesses = {}
        for trees in self.trees:
            gaps = np.isnan(values[:, trees.column])
            guesses[trees.column] = np.zeros_like(_guess(beliefs[BENT], trees.column))
            if gaps.any():
                guesses[trees.column][gaps] = trees.predict(values[gaps], n_jobs)
        return beliefs, guesses

    def _blend(self, beliefs: dict[int, Belief], guesses: dict[int, np.ndarray]) -> Belief:
        blend = Belief.blank(*beliefs[BENT].mean.shape)
        prior = self.codings[BENT].column_sds(len(self.weights))
        for j, weights in enumerate(self.weights):
            guess = sum(weights[s] * _guess(belief, j) for s, belief in beliefs.items())
            guess = guess + weights[TREES] * guesses.get(j, 0)
            if j in beliefs[BENT].chances:
                blend.chances[j] = guess
                continue
            blend.mean[:, j] = guess[:, 0]
            # Trees have no SD of their own, so their share goes to one Gaussian's.
            shares = weights + weights[TREES] * (np.arange(len(weights)) == BENT)
            variance = sum(
                shares[s] * (belief.sd[:, j] ** 2 + (belief.mean[:, j] - guess[:, 0]) ** 2)
                for s, belief in beliefs.items()
            )
            # A row that says nothing leaves the column's own SD, however easy most rows are.
            known = np.clip(1 - variance / max(prior[j] ** 2, 1e-200), 0, 1)
            factor = self.sd_factors[j]
            blend.sd[:, j] = np.sqrt(variance) * (factor**known if factor < 1 else factor)
        return blend

    def _weigh_(
        self, truth: np.ndarray, seen: np.ndarray, hidden: np.ndarray, n_jobs: int | None
    ) -> Belief:
        """Set the weights, the SD factors and the sampler from the hidden cells."""
        beliefs, guesses = self._sources(seen, np.float32, n_jobs)
        kinds = [j in beliefs[BENT].chances for j in range(hidden.shape[1])]
        errors = []
        for j, at in enumerate(hidden.T):
            each = [_guess(belief, j)[at] for belief in beliefs.values()]
            each += [guesses[j][at]] if j in guesses else []
            right = truth[at, j, None]
            errors.append(
                np.array(each) - (right == np.arange(each[0].shape[1]) if kinds[j] else right)
            )
        self.weights = np.zeros_like(self.weights)
        self.weights[:, [*beliefs, TREES]] = blend_weights(errors, kinds, len(beliefs) + 1)
        self.trees = [trees for trees in self.trees if self.weights[trees.column, TREES]]

        blend = self._blend(beliefs, guesses)
        ratios = (truth[:, : len(kinds)] - blend.mean) / np.maximum(blend.sd, 1e-100)
        self.sd_factors = sd_factors(
            [ratios[at & (blend.sd[:, j] > 0), j] for j, at in enumerate(hidden.T)]
        )

        # Draws come from the straight Gaussian, which keeps linear analyses unbiased, unless
        # another model is clearly better. The fine mixtures are too sure of themselves for this.
        straight, bent = (surprise(beliefs[s], truth, hidden) for s in (STRAIGHT, BENT))
        self.sampler = BENT if clearly_less(bent, straight, 0.01) else STRAIGHT
        for j, error in enumerate(errors if BROAD in beliefs else []):
            broad, plain = (error[[BROAD, self.sampler]] ** 2).sum(2)
            if len(plain) and clearly_less(broad, plain, 0.05 * plain.mean()):
                self.curved.append(j)
        return self._blend(beliefs, guesses)


def _guess(belief: Belief, column: int) -> np.ndarray:
    return belief.chances[column] if column in belief.chances else belief.mean[:, [column]]
