"""Fitting MFCL: masked copies of the table, and members trained as one batch."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from steadfit.damage import Draws
from steadfit.learn.folds import assign_folds
from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import blocks
from steadfit.learn.scale import OutcomeScale, prior_scores
from steadfit.methods.mfcl.network import MFCLNetwork, forward
from steadfit.methods.mfcl.settings import Settings
from steadfit.methods.networks import BLOCK
from steadfit.nn.dense import Weights, draw_weights, plan_modulated, plan_stack
from steadfit.nn.runtime import pick_device, run_training
from steadfit.nn.tensors import row_losses, tensor, trainable, trained
from steadfit.table.cells import Array, Cells

_COPIED_ROWS = 40_000
_MOST_COPIES = 60
_HELD_ROWS = 8_000
_HELD_AT_ONCE = 512  # few enough for every member's layers to stay in the processor's cache
_CHECK_EVERY = 60
_MOST_STEPS = 3_000


def fit_network(
    cells: Cells, outcome: Outcome, settings: Settings, seed: int, device: str | None = None
) -> MFCLNetwork:
    """Fit an MFCL network."""
    rng, scale = np.random.default_rng(seed), OutcomeScale.fit(outcome)
    outcome = scale.scaled(outcome)
    network = MFCLNetwork.untrained(cells, scale, settings.published)
    signals, source = _with_copies(network, cells, settings, rng)
    plan = plan_modulated(
        "first",
        len(network.standardiser.owner),
        settings.hidden[0],
        signals.shape[1],
        settings.trunk,
        rank=None if settings.rank == "full" else int(settings.rank),
        published_init=settings.published,
    )
    plan |= plan_stack("main", (*settings.hidden, outcome.outputs))
    start, folds = draw_weights(plan, rng, settings.members), None
    if not settings.published:
        start[f"main{len(settings.hidden) - 1}_b"][:] = prior_scores(outcome)
        folds = assign_folds(outcome, max(settings.members, 4), seed)[source]
    batch = settings.batch_size or (128 if len(cells) < 4_000 else 256)
    job = (forward, start, signals, outcome.take(source), settings, batch, folds, seed, device)
    network.weights = run_training(train_members, *job)
    return network


def _with_copies(
    network: MFCLNetwork, cells: Cells, settings: Settings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the signals of the table and of its damaged copies, and each one's row number.

    The table itself appears once for every three copies.
    """
    rows, damage, copies = len(cells), settings.damage(), 0
    if damage is not None:
        damage, draws = damage.fit(cells), Draws(rng)
        copies = settings.copies or min(ceil(_COPIED_ROWS / rows), _MOST_COPIES)
    clean = rows * max(1, copies // 3)
    source = np.arange(clean + rows * copies) % rows
    signals = np.empty((len(source), len(cells.names) + len(network.standardiser.owner)), "f4")
    for block in blocks(clean, BLOCK):
        signals[:clean][block] = network.signal(cells.take(source[:clean][block]))
    if damage is not None:
        for block in blocks(rows * copies, BLOCK):
            part = damage.spoil(cells.take(source[clean:][block]), draws)
            signals[clean:][block] = network.signal(part)
    return signals, source


def train_members(
    scores: Callable[[Array, Weights], Array],
    start: dict[str, np.ndarray],
    inputs: np.ndarray,
    outcome: Outcome,
    settings: Settings,
    batch: int,
    folds: np.ndarray | None = None,
    seed: int = 0,
    device: str | None = None,
) -> dict[str, np.ndarray]:
    """Train the network ``scores(inputs, weights)``; each member gets its own order of rows.

    Given ``folds``, each member leaves one out, and training stops on their total loss there.
    """
    from steadfit.nn.loop import train

    place, rng = pick_device(device), np.random.default_rng(seed)
    weights, members = trainable(start, place), len(next(iter(start.values())))
    table = [tensor(part, place) for part in (inputs, outcome.y, outcome.weight)]

    def rows_of_members(chosen: np.ndarray, most: int) -> Array:
        # Folds differ a little in size, so the smaller sets repeat some of their rows.
        sets = [rng.permutation(np.flatnonzero(own)) for own in chosen]
        size = min(max(map(len, sets)), most)
        return tensor(np.stack([np.resize(rows, size) for rows in sets]), place)

    def batch_of(rows: Array) -> tuple[Array, ...]:
        flat = rows.reshape(-1)  # index_select is several times faster than indexing
        return tuple(part.index_select(0, flat).unflatten(0, rows.shape) for part in table)

    def losses(x: Array, y: Array, weight: Array) -> Array:  # (members, rows)
        return row_losses(scores(x, weights), y, outcome.classes) * weight

    left_out = np.zeros((members, len(outcome)), dtype=bool)
    if folds is not None:
        left_out = folds == np.arange(members)[:, None] % (folds.max() + 1)
        held = rows_of_members(left_out, _HELD_ROWS).split(_HELD_AT_ONCE, dim=1)
        held = [batch_of(rows) for rows in held]
    own = rows_of_members(~left_out, len(outcome))
    train(
        weights.values(),
        lambda rows, _: losses(*batch_of(own[:, rows])).mean(-1).sum(),
        own.shape[1],
        _recipe(settings, batch, ceil(own.shape[1] / batch)),
        seed=seed,
        validate=None if folds is None else lambda: sum(losses(*part).sum() for part in held),
    )
    return trained(weights)


def _recipe(settings: Settings, batch: int, per_epoch: int) -> Any:
    from steadfit.nn.loop import Recipe

    epochs = settings.epochs or max(_MOST_STEPS / per_epoch, 3)
    if settings.published:
        return Recipe(epochs, batch, settings.learning_rate, "sgd", decay=8e-5, momentum=0.9)
    return Recipe(
        epochs,
        batch,
        settings.learning_rate,
        decay=0.1,
        average=min(1.0, 100 / (epochs * per_epoch)),
        patience=None if settings.epochs else 2,
        check_every=_CHECK_EVERY,
    )
