"""How a network's inputs and outputs map to columns, for NumPy arrays and torch tensors."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from steadfit.damage import Damage, Draws
from steadfit.learn.standard import Standardiser
from steadfit.nn.dense import Plan, Weights
from steadfit.nn.tensors import tensor
from steadfit.table.cells import Array, namespace


class Layout(NamedTuple):
    """A *term* is a numeric column or one category, as :class:`Standardiser` lays them out.

    Attributes
    ----------
    owner : (terms,)
        The column of each term.
    pooling : (terms, columns)
        ``owner`` as a 0/1 matrix, which adds up each column's terms.
    is_level : (terms,)
        1 for a category, 0 for a number.
    share : (terms,)
        A category's frequency, 0 for a number.
    is_input : (columns,)
        0 for an accurate column, which the network predicts but never reads.
    is_recorded : (columns,)
        1 for an error-prone column that has an accurate one.
    """

    owner: Array
    pooling: Array
    is_level: Array
    share: Array
    is_input: Array
    is_recorded: Array

    @classmethod
    def of(cls, standard: Standardiser, pairs: list[list[int]]) -> Layout:
        """Lay out a table that has the given ``[recorded, accurate]`` positions."""
        columns, is_level = np.arange(standard.owner[-1] + 1), 1.0 * (standard.code >= 0)
        return cls(
            standard.owner,
            1.0 * (standard.owner[:, None] == columns),
            is_level,
            standard.centre * is_level,
            1.0 - np.isin(columns, [exact for _, exact in pairs]),
            1.0 * np.isin(columns, [recorded for recorded, _ in pairs]),
        )

    def on(self, device: Any) -> Layout:
        """Return the layout as tensors on a device."""
        return Layout(*(tensor(array, device) for array in self))

    def logits(self, out: Array, log_var: Array) -> Array:
        """Return each category's log-odds. An output of 0 stands for the column's frequencies."""
        xp = namespace(out)
        return (out * xp.exp(-log_var)).clip(-30, 30) + xp.log(self.share + 1e-4)

    def surprise(self, out: Array, log_var: Array, x: Array) -> Array:
        """Return each cell's negative log-likelihood, (..., columns), up to a constant.

        A number is Gaussian. For a category, ``log_var`` is the log of a softmax's temperature.
        """
        xp = namespace(out)
        gaussian = 0.5 * ((out - x) ** 2 * xp.exp(-log_var) + log_var)
        if not self.is_level.any():
            return gaussian
        logits, number = self.logits(out, log_var), 1 - self.is_level
        own = number * gaussian - self.is_level * (x + self.share) * logits
        return own @ self.pooling + xp.log((number + self.is_level * xp.exp(logits)) @ self.pooling)


class Batch(NamedTuple):
    """Rows with some known cells hidden; every array has the shape (members, rows, ...).

    Attributes
    ----------
    x, seen
        The network's input: x̃ with 0 for what it cannot see, and 1 for each cell that it can.
    target, known
        The same with nothing hidden, accurate values included.
    """

    x: Array
    seen: Array
    target: Array
    known: Array

    @classmethod
    def of(cls, target: Array, known: Array, visible: Array, layout: Layout) -> Batch:
        """Show the network the known input cells that are marked ``visible``."""
        seen = known * visible * layout.is_input
        return cls(target * seen[..., layout.owner], seen, target, known)


class Autoencoder(Protocol):
    """One method's settings, with its network as functions of a dictionary of weights."""

    @property
    def members(self) -> int:
        """The number of networks; with several, each leaves out one fold of the rows."""

    @property
    def published(self) -> bool:
        """Whether to train as the method's paper does."""

    @property
    def epochs(self) -> float | None:
        """Passes over the rows, or None to work them out from the size of the table."""

    @property
    def batch_size(self) -> int: ...

    @property
    def learning_rate(self) -> float: ...

    @property
    def anneal(self) -> bool: ...

    def hiding(self, inputs: list[str]) -> Damage:
        """Return what hides cells in training, given the columns that are free of error."""

    def plan(self, layout: Layout) -> Plan:
        """Return the shapes of the weights."""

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

    def guess(self, weights: Weights, x: Array, seen: Array, layout: Layout) -> Array:
        """Return each member's means and logits, (members, rows, terms), with no randomness."""
