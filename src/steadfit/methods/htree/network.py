"""The HTree-VAE network and its loss (Khadem Charvadeh et al., arXiv:2608.30040).

Shapes in comments use M members, B rows, K branches, S importance draws and L latent dimensions.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from steadfit.damage import Clean, CopiedGaps, Damage, Draws, Mix, RandomCells
from steadfit.methods.autoencoder.layout import Batch, Layout
from steadfit.nn.dense import Plan, Weights, dense, plan_dense, plan_stack, relu, stack
from steadfit.store import stored
from steadfit.table.cells import Array, namespace

_CONTEXT = (32, 16)
_VARIANCE_FLOOR = 0.01
_IMPUTING_DRAWS = 64
# An error-prone cell is unscored. This trace of weight is too small to shape z, but Adam scales
# it up for the cell's own output, which can then fill that column's gaps.
_TRACE = 1e-3


class Encoding(NamedTuple):
    """What the encoder makes of a row."""

    context: Array  # (M, B, 16)
    mean: Array  # (M, B, L)
    log_var: Array  # (M, B, L)
    routes: list[Array]  # for each depth, the branches' probabilities, (M, B, K)


@stored
@dataclass(frozen=True)
class HTreeNetwork:
    """The settings of an ``HTreeVAE``. A None is worked out from the size of the table."""

    width: int = 64
    depth: int = 3
    branches: int = 2
    latent: int | None = None
    beta: float = 0.1
    entropy: float = 0.1
    importance_draws: int = 1
    members: int = 4
    epochs: float | None = None
    batch_size: int = 128
    learning_rate: float = 7e-3
    anneal: bool = True
    published: bool = False

    def hiding(self, inputs: list[str]) -> Damage:
        """Return what hides cells in training, given the columns that are free of error."""
        if self.published:
            return Mix([Clean(), RandomCells(0.2, inputs)])
        parts = [Clean(), RandomCells((0.0, 0.5)), RandomCells((0.0, 1.0)), CopiedGaps()]
        return Mix(parts, weights=[6, 8, 1, 1])

    def plan(self, layout: Layout) -> Plan:
        """Return the shapes of the weights."""
        (terms, columns), inputs = layout.pooling.shape, int(layout.is_input.sum())
        usual = min(12, max(inputs // 2, 1)) if self.published else min(max(2 * terms, 8), 32)
        latent, width, context = self.latent or usual, self.width, _CONTEXT[-1]
        plan = plan_stack("context", (columns, *_CONTEXT))
        plan |= plan_dense("root", terms + columns, width)
        for depth in range(self.depth):
            plan |= plan_dense(f"gate{depth}", width + context, self.branches)
            plan |= plan_dense(f"branch{depth}", width + context, self.branches * width)
        plan |= plan_dense("posterior", width + context, 2 * latent)
        plan |= plan_dense("prior", context, 2 * latent)
        plan |= plan_dense("mask", latent + context, columns)
        plan |= plan_stack("decoder", (latent, width, width, terms))
        return plan | {"variance": ((1, terms), 0.0)}

    def encode(
        self,
        weights: Weights,
        x: Array,
        seen: Array,
        draws: Draws | None = None,
        temperature: float = 1.0,
    ) -> Encoding:
        """Route each row down the tree: by Gumbel-softmax given ``draws``, else by arg-max."""
        xp, routes = namespace(x), []
        context = stack(seen, weights, "context", linear_end=True)
        h = relu(dense(xp.concat([x, seen], axis=-1), weights, "root"))
        for depth in range(self.depth):
            state = xp.concat([h, context], axis=-1)
            logits = dense(state, weights, f"gate{depth}")
            routes.append(_softmax(logits, -1))
            if draws is None:
                route = _one_hot(logits)
            else:
                gumbel = -(-draws.uniform(logits.shape).clamp(min=1e-9).log()).log()
                soft = ((logits + gumbel) / temperature).softmax(-1)
                route = soft + (_one_hot(soft) - soft).detach()  # straight through
            # Branches belong to a depth and not to a path, so routes reconverge.
            branches = relu(dense(state, weights, f"branch{depth}"))
            branches = branches.reshape(*route.shape, self.width)  # (M, B, K, width)
            h = h + (route[..., None] * branches).sum(-2)
        posterior = dense(xp.concat([h, context], axis=-1), weights, "posterior")
        return Encoding(context, *_gaussian(posterior), routes)

    def loss(
        self,
        weights: Weights,
        batch: Batch,
        emphasis: Array,
        layout: Layout,
        draws: Draws,
        progress: float,
    ) -> Array:
        """Return the members' summed loss; ``emphasis`` is the weight of each column's cells."""
        q = self.encode(weights, batch.x, batch.seen, draws, temperature=1 - 0.7 * progress)
        noise = draws.normal((len(q.mean), self.importance_draws, *q.mean.shape[1:]))
        _, cells, misfit, log_ratio = self._score(weights, q, noise, batch, layout)
        unseen = (((batch.known - batch.seen) * emphasis)[:, None] * cells).sum(-1)
        if self.importance_draws == 1:
            mean, log_var = _gaussian(dense(q.context, weights, "prior"))
            gap = q.log_var - log_var
            kl = 0.5 * (gap.exp() + (q.mean - mean) ** 2 / log_var.exp() - gap - 1).sum(-1)
            bound = (misfit + unseen)[:, 0] + self.beta * kl
        else:
            # β·KL is the likelihood raised to 1/β, so these weights bound that model's evidence.
            # Unseen cells have no say in them, as at filling; else the best draw would do alone.
            log_weights = -misfit / self.beta - log_ratio
            bound = -self.beta * (log_weights.logsumexp(1) - math.log(self.importance_draws))
            bound = bound + (log_weights.softmax(1) * unseen).sum(1)
        usage = namespace(bound).stack(q.routes).mean(-2)  # (depth, M, K)
        imbalance = (usage * (usage * self.branches + 1e-9).log()).sum()  # Σ log K − H
        return bound.mean(-1).sum() + self.entropy * imbalance

    def guess(self, weights: Weights, x: Array, seen: Array, layout: Layout) -> Array:
        """Decode the posterior mean, or average decoded draws by their importance weights."""
        q, xp = self.encode(weights, x, seen), namespace(x)
        if self.importance_draws == 1:
            return stack(q.mean, weights, "decoder", linear_end=True)
        # Every row takes the same draws, so that its result is its own.
        half = np.random.RandomState(0).randn(_IMPUTING_DRAWS // 2, 1, q.mean.shape[-1])
        noise = xp.asarray(np.concatenate([half, -half]), dtype=x.dtype, device=x.device)
        batch = Batch(x, seen, x, seen)
        out, _, misfit, log_ratio = self._score(weights, q, noise, batch, layout)
        return (_softmax(-misfit / self.beta - log_ratio, 1)[..., None] * out).sum(1)

    def _score(
        self, weights: Weights, q: Encoding, noise: Array, batch: Batch, layout: Layout
    ) -> tuple[Array, Array, Array, Array]:
        """Decode each draw of z, and score it.

        Return the decoding, each cell's loss, the loss of the seen cells and the mask, and log q/p.
        """
        xp = namespace(noise)
        z = q.mean[:, None] + xp.exp(q.log_var / 2)[:, None] * noise  # (M, S, B, L)
        members, count, rows, latent = z.shape
        flat = z.reshape(members, count * rows, latent)

        def by_draw(array: Array) -> Array:
            return array.reshape(members, count, rows, array.shape[-1])

        out = by_draw(stack(flat, weights, "decoder", linear_end=True))
        log_var = xp.log(_VARIANCE_FLOOR + xp.exp(4 * weights["variance"])) * (1 - layout.is_level)
        cells = layout.surprise(out, log_var[:, None], batch.target[:, None])
        from_context = q.context @ weights["mask_w"][:, latent:] + weights["mask_b"]
        logits = by_draw(flat @ weights["mask_w"][:, :latent]) + from_context[:, None]
        mask = _softplus(logits) - batch.known[:, None] * logits
        scored = batch.seen * (1 - (1 - _TRACE) * layout.is_recorded)
        misfit = (scored[:, None] * cells + layout.is_input * mask).sum(-1)
        if self.importance_draws == 1:
            return out, cells, misfit, None
        mean, log_var = (part[:, None] for part in _gaussian(dense(q.context, weights, "prior")))
        log_ratio = (z - mean) ** 2 / xp.exp(log_var) + log_var - noise**2 - q.log_var[:, None]
        return out, cells, misfit, log_ratio.sum(-1) / 2


def _gaussian(output: Array) -> tuple[Array, Array]:
    latent = output.shape[-1] // 2
    return output[..., :latent], output[..., latent:].clip(-12, 8)


def _one_hot(logits: Array) -> Array:
    xp = namespace(logits)
    eye = xp.eye(logits.shape[-1], dtype=logits.dtype, device=logits.device)
    return eye[logits.argmax(-1)]


def _softmax(logits: Array, axis: int) -> Array:
    if isinstance(logits, np.ndarray):
        return softmax(logits, axis)
    return logits.softmax(axis)


def _softplus(x: Array) -> Array:
    return np.logaddexp(x, 0) if isinstance(x, np.ndarray) else x.logaddexp(x.new_zeros(()))
