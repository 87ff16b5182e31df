"""Training the default model's network: all fold members at once, on the rehearsed rows."""

from __future__ import annotations

import numpy as np

from steadfit.learn.scale import prior_scores
from steadfit.nn.dense import dense, draw_weights, plan_dense
from steadfit.nn.runtime import pick_device
from steadfit.nn.tensors import row_losses, tensor, trainable, trained
from steadfit.robust.effort import Effort
from steadfit.robust.network import Network, forward, plan
from steadfit.robust.reading import Reader, Reading
from steadfit.robust.rehearsal import Rehearsed
from steadfit.table.cells import Array

_MOST_VISITS = 300  # a row that is seen more often, however damaged, is learnt by heart


def train_network(
    reader: Reader,
    data: Rehearsed,
    taught: np.ndarray,
    cuts: dict[str, np.ndarray],
    effort: Effort,
    seed: int,
    device: str | None,
    threads: int,
) -> Network:
    """Train toward ``taught``, (rows, classes or 1), and to restore the cells that were hidden."""
    import torch

    from steadfit.nn.loop import Recipe, train

    where, outcome = pick_device(device), data.outcome
    layers = plan(reader, data.clean, cuts["cut_at"].shape[-1], effort.width, outcome.outputs)
    restoring = plan_dense("restore", effort.width, len(reader.owner))
    start = draw_weights(layers | restoring, np.random.default_rng(seed), effort.members)
    start["gain_w"] *= 0.1
    learnt = trainable(start, where)
    weights = learnt | {name: tensor(value, where) for name, value in cuts.items()}

    pool = Reading(*(tensor(part, where) for part in data.damaged))
    counts = (data.folds != np.arange(effort.members)[:, None]) * outcome.weight  # (members, rows)
    known = ~np.isnan(data.clean.values)
    soft = taught if outcome.classes > 2 else taught[:, -1]
    parts = data.origin, counts, soft, known, data.clean.expected, prior_scores(outcome)
    origin, counts, target, known, truth, prior = (tensor(part, where) for part in parts)
    numeric, owner = tensor(reader.numeric, where), tensor(reader.owner, where)

    def loss(rows: Array, progress: float) -> Array:
        batch, source = pool.take(rows), origin[rows]
        raw, hidden = forward(batch, numeric, owner, weights)
        own = row_losses(raw + prior, target[source], outcome.classes) * counts[:, source]
        lost = (batch.doubt.masked_fill(batch.values.isnan(), 1) * known[source])[:, owner]
        errors = (dense(hidden, weights, "restore") - truth[source]).square() * lost
        return own.sum() / len(rows) + effort.restoring * errors.sum() / (lost.sum() + 1)

    rows = len(outcome)
    batch = 256 * int(np.clip((rows / 20_000) ** 0.5, 1, 4))
    steps = effort.steps * np.clip((rows / 4000) ** 0.35, 0.4, 8)
    epochs = min(steps * batch, _MOST_VISITS * rows) / len(data.origin)
    recipe = Recipe(epochs, batch, rate=0.016, decay=0.3, anneal=True)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        train(learnt.values(), loss, len(data.origin), recipe, seed=seed)
    finally:
        torch.set_num_threads(before)
    return Network(trained({name: weights[name] for name in layers}) | cuts)
