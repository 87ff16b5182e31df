"""The fitted default model: how its members' scores become one prediction."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from steadfit.learn.parallel import blocks, run_all
from steadfit.learn.scale import OutcomeScale
from steadfit.robust.blend import Blend, Gate
from steadfit.robust.effort import MANY_CLASSES
from steadfit.robust.folded import Folds
from steadfit.robust.forest import Forest
from steadfit.robust.linear import Linear
from steadfit.robust.network import Network
from steadfit.robust.reading import Reader, Reading
from steadfit.store import stored
from steadfit.table.cells import Cells


@stored
@dataclass
class Ensemble:
    """Rehearsed members for any row, joined by plain ones as far as the row looks undamaged.

    Attributes
    ----------
    linear : Linear
    network, rehearsed
        A network and trees that were trained on damaged copies.
    plain, gate
        Trees that were trained on the rows as they are, and how far they apply to a row. A file
        of format version 1 can hold two such forests.
    blend : Blend
    """

    reader: Reader
    scale: OutcomeScale
    linear: Linear
    network: Network | None
    plain: list[Forest]
    gate: Gate
    rehearsed: Forest = field(init=False)
    blend: Blend = field(init=False)

    def predict(self, cells: Cells, n_jobs: int | None = None) -> np.ndarray:
        """Return probabilities, or a column of numbers."""
        size = self.reader.chunk
        if len(cells) <= size:
            return self.score(self.reader.read(cells))
        parts = map(cells.take, blocks(len(cells), size))
        return np.concatenate(run_all(self.predict, parts, n_jobs))

    def score(self, reading: Reading, folds: Folds = None) -> np.ndarray:
        """Return predictions for a reading; with ``folds``, out of fold."""
        return self.scale.predict(self.blend(self.terms(reading, folds)))

    def smooth(self, reading: Reading, folds: Folds) -> list[np.ndarray]:
        """Return the linear model's scores and then, if there is one, the network's."""
        linear = self.linear.raw(reading, folds)
        return [linear, self.network.raw(self.reader, reading, folds)] if self.network else [linear]

    @property
    def trees_follow_network(self) -> bool:
        """Following saves most rounds, but under a yes-or-no label the two blend better apart."""
        return self.scale.classes != 2

    def tree_inputs(
        self, reading: Reading, smooth: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what the rehearsed trees read, and the scores that they are boosted from."""
        lead = smooth[-1 if self.trees_follow_network else 0]
        scores = lead if lead.shape[1] <= MANY_CLASSES else lead[:, :0]
        return np.hstack([reading.values, reading.summary, scores], dtype=np.float32), lead / 2

    def terms(self, reading: Reading, folds: Folds) -> list[np.ndarray]:
        """Return what the blend adds up, in the order of :meth:`usual_weights`."""
        smooth, gate = self.smooth(reading, folds), self.gate(reading)
        x, start = self.tree_inputs(reading, smooth)
        trees = start + self.rehearsed.raw(x, folds)
        plain = np.zeros((len(self.plain), *trees.shape))
        if len(rows := np.flatnonzero(gate)):
            own = reading.values[rows], None if folds is None else folds[rows]
            plain[:, rows] = [forest.raw(*own) for forest in self.plain]
        return [
            *(scores * (1 - gate) for scores in (trees, *smooth)),
            *(scores * gate for scores in (trees, *smooth, *plain)),
            trees * reading.summary[:, :1],
        ]

    def usual_weights(self) -> list[float]:
        """Return the weights that suit most tables; the last term corrects the slope."""
        if self.network:
            return [*(0.42, 0.02, 0.58), *(0.2, 0.15, 0.25, 0.42), 0]
        return [*(0.95, 0.05), *(0.4, 0.15, 0.45), 0]

    def drop_folds(self) -> None:
        """Forget the trees that served only to score the training rows."""
        for forest in (self.rehearsed, *self.plain):
            forest.folded = []
