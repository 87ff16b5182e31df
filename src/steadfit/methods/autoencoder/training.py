"""Training an imputing network in folds, and measuring its errors on the rows left out."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from steadfit.damage import Damage, Draws, Mix, RandomCells
from steadfit.learn.standard import Standardiser
from steadfit.methods.autoencoder.layout import Autoencoder, Batch, Layout
from steadfit.methods.autoencoder.spread import log_variance, plan_spread
from steadfit.nn.dense import draw_weights
from steadfit.nn.loop import Recipe, train
from steadfit.nn.runtime import pick_device
from steadfit.nn.tensors import tensor, trainable, trained
from steadfit.table.cells import Array, Cells

_CHECKED_ROWS = 2_000
_SPREAD_ROWS = 12_000
_MOST_EMPHASIS = 15.0


def _error(out: Array, log_var: Array, batch: Batch, layout: Layout) -> Array:
    """Return each member's mean loss on the known cells that it could not see."""
    unseen = batch.known - batch.seen
    total = (unseen * layout.surprise(out, log_var, batch.target)).sum((-1, -2))
    return total / unseen.sum((-1, -2)).clamp(min=1)


def train_autoencoder(
    network: Autoencoder,
    cells: Cells,
    standard: Standardiser,
    layout: Layout,
    fold: np.ndarray,
    seed: int,
    device_name: str | None,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the members' weights, and those of the small network that gives their SDs."""
    device, rng = pick_device(device_name), np.random.default_rng(seed)
    members, folded = int(fold.max()) + 1, fold.any()
    target, known = tensor(standard.transform(cells), device), tensor(1.0 * ~cells.missing, device)
    moved = layout.on(device)
    draws, numpy_draws = Draws(seed, target), Draws(rng)
    clean = [cells.names[j] for j in np.flatnonzero(layout.is_input - layout.is_recorded)]
    hiding = network.hiding(clean).fit(cells)
    # Training hides too little to show how errors grow with the gaps, so SDs are learnt on more.
    heavier = Mix([RandomCells((0.0, 0.4)), RandomCells((0.0, 1.0))], [3, 1]).fit(cells)

    def held_batch(parts: list[np.ndarray], count: int, damage: Damage) -> Batch:
        rows = _side_by_side(parts, count)
        gone = damage.spoil(cells.take(rows.ravel()), numpy_draws).missing
        visible, index = tensor(~gone.reshape(*rows.shape, -1), device), tensor(rows, device)
        return Batch.of(target[index], known[index], visible, moved)

    @lru_cache(maxsize=1)
    def visible_in(epoch: int) -> Array:
        return tensor(~hiding.spoil(cells, numpy_draws).missing, device)

    held = [rng.permutation(np.flatnonzero(fold == k)) for k in range(members)]
    own = [np.flatnonzero(fold != k) for k in range(members)] if folded else held
    size = max(map(len, own))
    own_rows, recipe = tensor(_side_by_side(own, size), device), _recipe(network, size)
    weights = trainable(draw_weights(network.plan(layout), rng, members), device)
    emphasis = tensor(_emphasis(cells, layout, network.published), device)
    checked = held_batch(
        held, _CHECKED_ROWS // members + 1, heavier if network.published else hiding
    )

    def loss(rows: Array, progress: float) -> Array:
        rows, visible = own_rows[:, rows], visible_in(int(progress * recipe.epochs + 1e-6))
        batch = Batch.of(target[rows], known[rows], visible[rows], moved)
        return network.loss(weights, batch, emphasis, moved, draws, progress)

    def validate() -> Array:
        out = network.guess(weights, checked.x, checked.seen, moved)
        return _error(out, out.new_zeros(()), checked, moved)

    train(weights.values(), loss, size, recipe, seed=seed, validate=validate if folded else None)

    # Each half of a member's held rows is hidden afresh several times.
    count = min(_SPREAD_ROWS // members, 40 * len(held[0])) // 2
    halves = []
    for start in (0, 1):
        parts = [rows[start::2] if len(rows) > 1 else rows for rows in held]
        batch = held_batch(parts, count, heavier)
        with torch.no_grad():
            out = network.guess(weights, batch.x, batch.seen, moved)
        halves.append((out.flatten(0, 1), Batch(*(part.flatten(0, 1) for part in batch))))
    return trained(weights), _train_spread(halves, layout, rng, device)


def _recipe(network: Autoencoder, rows: int) -> Recipe:
    """By default the number of steps grows with the square root of the number of rows."""
    per_epoch = math.ceil(rows / network.batch_size)
    epochs = network.epochs or min(max(250 * math.sqrt(per_epoch), 400), 5_000) / per_epoch
    return Recipe(
        epochs,
        network.batch_size,
        network.learning_rate,
        "adam" if network.published else "adamw",
        decay=0.0 if network.published else 0.05,
        anneal=network.anneal,
        average=0.0 if network.published else 0.05,
        check_every=max(25, round(epochs * per_epoch) // 20),
    )


def _side_by_side(parts: list[np.ndarray], size: int) -> np.ndarray:
    """Repeat or cut each list of row numbers to one length."""
    return np.stack([np.resize(part, size) for part in parts])


def _emphasis(cells: Cells, layout: Layout, published: bool) -> np.ndarray:
    """Return the weight of each column's cells: 1, but more for the scarce accurate values.

    In the published form an accurate column counts as three others. That starves the others in a
    narrow table, and has a small validation subset learnt by heart, so by default the accurate
    columns share a tenth of the inputs' weight, within limits.
    """
    validated, inputs = (~cells.missing).mean(axis=0), layout.is_input.sum()
    share = 0.1 * inputs / max(len(validated) - inputs, 1)
    weight = 3 / validated if published else np.clip(share / validated, 1, _MOST_EMPHASIS)
    return np.where(layout.is_input, 1.0, weight)


def _train_spread(
    halves: list[tuple[Array, Batch]],
    layout: Layout,
    rng: np.random.Generator,
    device: Any,
) -> dict[str, np.ndarray]:
    """Learn how the errors' variance depends on the row from one half, and stop on the other."""
    weights = trainable(draw_weights(plan_spread(layout), rng), device)
    (out, batch), moved = halves[0], layout.on(device)

    def fit_level(guess: Array, rows: Batch) -> None:
        """Shift each numeric column's log-variance so that its errors have unit size in SDs."""
        with torch.no_grad():
            unseen = (rows.known - rows.seen)[:, moved.owner] * (1 - moved.is_level)
            precision = (-log_variance(weights, guess, rows.seen, moved)).exp()
            squares = (unseen * precision * (guess - rows.target) ** 2).sum(0) @ moved.pooling
            weights["out_b"] += torch.log((1 + squares) / (1 + unseen.sum(0) @ moved.pooling))

    def error(guess: Array, rows: Batch) -> Array:
        return _error(guess, log_variance(weights, guess, rows.seen, moved), rows, moved)

    def loss(rows: Array, progress: float) -> Array:
        return error(out[rows], Batch(*(part[rows] for part in batch)))

    fit_level(*halves[0])
    steps = min(300, len(out) // 4 + 1)
    epochs = steps / math.ceil(len(out) / 256)
    recipe = Recipe(epochs, 256, 2e-2, anneal=True, check_every=10, patience=10)
    train(weights.values(), loss, len(out), recipe, validate=lambda: error(*halves[1]))
    fit_level(*halves[1])
    return trained(weights)
