"""The modulated autoencoder of Abdelhack et al., and its plain twin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from steadfit.damage import CopiedGaps, Damage, Draws, Mix, RandomCells
from steadfit.errors import InputError
from steadfit.methods.arguments import SHARE
from steadfit.methods.autoencoder.base import NetworkImputer
from steadfit.methods.autoencoder.layout import Batch, Layout
from steadfit.nn.dense import (
    Plan,
    Weights,
    dense,
    modulated,
    plan_dense,
    plan_modulated,
    plan_stack,
    relu,
    stack,
)
from steadfit.store import stored
from steadfit.table.cells import Array, namespace


@stored
@dataclass(frozen=True)
class MFCLAutoencoder:
    """The settings of an ``MFCLImputer``, and its network."""

    modulated: bool = True
    hidden: Sequence[int] = (96, 96)
    trunk: Sequence[int] = (32,)
    rank: int | str = 32
    hide: Damage | float | None = None
    members: int = 4
    epochs: float | None = None
    batch_size: int = 128
    learning_rate: float = 1e-2
    anneal: bool = True
    published: bool = False

    def hiding(self, inputs: list[str]) -> Damage:
        """Return what hides cells in training."""
        if self.hide is None:
            return Mix([RandomCells((0.0, 0.5)), RandomCells((0.0, 1.0)), CopiedGaps()], [6, 1, 1])
        if isinstance(self.hide, Damage):
            return self.hide
        if not SHARE.holds(self.hide) or not self.hide:
            raise InputError(
                f"hide must be a damage or a share between 0 and 1, not {self.hide!r}."
            )
        return RandomCells(self.hide)

    def plan(self, layout: Layout) -> Plan:
        """Return the shapes of the weights."""
        (terms, columns), first = layout.pooling.shape, self.hidden[0]
        rest = plan_stack("rest", (*self.hidden, terms))
        if not self.modulated:
            return plan_dense("first", terms, first) | rest
        rank = None if self.rank == "full" else int(self.rank)
        sizes = (terms, first, columns + terms, self.trunk)
        return plan_modulated("first", *sizes, rank=rank, published_init=self.published) | rest

    def guess(self, weights: Weights, x: Array, seen: Array, layout: Layout) -> Array:
        """Return each member's means and logits. The signal is s = [missing flags, x̃]."""
        if self.modulated:
            first = modulated(x, namespace(x).concat([1 - seen, x], axis=-1), weights, "first")
        else:
            first = dense(x, weights, "first")
        return stack(relu(first), weights, "rest", linear_end=True)

    def loss(
        self,
        weights: Weights,
        batch: Batch,
        emphasis: Array,
        layout: Layout,
        draws: Draws,
        progress: float,
    ) -> Array:
        """Return the squared error, or a category's cross-entropy, of hidden and known cells."""
        out = self.guess(weights, batch.x, batch.seen, layout)
        scored = (batch.known - batch.seen) * emphasis
        losses = scored * layout.surprise(out, out.new_zeros(()), batch.target)
        return (losses.sum((1, 2)) / scored.sum((1, 2)).clamp(min=1)).sum()


PRESETS = {
    "default": MFCLAutoencoder(),
    "paper": MFCLAutoencoder(
        hidden=(10, 5, 10),
        trunk=(8, 8, 8),
        rank="full",
        hide=0.25,
        members=1,
        epochs=30,
        batch_size=64,
        learning_rate=0.01,
        anneal=False,
        published=True,
    ),
}


class MFCLImputer(NetworkImputer):
    """Fill gaps with an autoencoder whose first layer is modulated by the pattern of gaps.

    It trains by hiding known cells and predicting them.

    Parameters
    ----------
    accurate : dict, optional
        From each error-prone column to the column that holds its accurate value in a validation
        subset. ``transform`` completes the accurate column.
    preset : {"default", "paper"}
        Gives every argument below that is None.
    modulated : bool, default=True
        False gives the plain twin: an ordinary first layer that sees 0 for a gap and no flags.
    hidden : sequence of int, optional
        The widths of the hidden layers.
    trunk : sequence of int, optional
        The widths of the network that generates the first layer's weights.
    rank : int or "full", optional
        The rank of the change that it can make to them.
    hide : float or damage, optional
        The share of cells to hide in training, or a damage that hides them, such as
        ``Tail((0, 0.3))`` when high values are the ones that go missing.
    members : int, optional
        The number of networks and folds. With 1 there are no held-out rows, so ``scores_`` is
        empty (use ``score_columns``) and SDs come from training rows.
    epochs : float, optional
    batch_size : int, optional
    learning_rate : float, optional
    categorical : list of column names, optional
        Columns to read as categories whatever they look like.
    missing : value, list or dict, optional
        Codes that stand for a gap, such as -999.
    device : str, optional
        Where to train; a GPU if there is one. Filling runs on NumPy.
    random_state : int, default=0
    """

    _presets = PRESETS

    def __init__(
        self,
        accurate: Mapping[str, str] | None = None,
        *,
        preset: str = "default",
        modulated: bool = True,
        hidden: Sequence[int] | None = None,
        trunk: Sequence[int] | None = None,
        rank: int | str | None = None,
        hide: Damage | float | None = None,
        members: int | None = None,
        epochs: float | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        categorical: Any = None,
        missing: Any = None,
        device: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.accurate = accurate
        self.preset = preset
        self.modulated = modulated
        self.hidden = hidden
        self.trunk = trunk
        self.rank = rank
        self.hide = hide
        self.members = members
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.categorical = categorical
        self.missing = missing
        self.device = device
        self.random_state = random_state
