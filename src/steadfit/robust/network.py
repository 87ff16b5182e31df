"""The default model's network. Its forward pass serves NumPy arrays and torch tensors alike."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadfit.learn.parallel import blocks
from steadfit.nn.dense import Plan, Weights, dense, plan_dense
from steadfit.robust.folded import Folds, across
from steadfit.robust.reading import Reader, Reading, ramps
from steadfit.store import stored
from steadfit.table.cells import Array, namespace

_SIGNAL_WIDTH = 16
_STEEPNESS = 8
_BLOCK = 256


def plan(reader: Reader, reading: Reading, cuts: int, width: int, outputs: int) -> Plan:
    """Plan the layers that are drawn at random; ``cut_term`` and ``cut_at`` come from trees."""
    x, signal, _ = _inputs(reading.take(slice(1)), reader.numeric, reader.owner)
    first = plan_dense("first", x.shape[1], width)
    return (
        first
        | {"cut_w": ((cuts, width), first["first_w"][1])}
        | plan_dense("signal", signal.shape[1], _SIGNAL_WIDTH)
        | plan_dense("gain", _SIGNAL_WIDTH, width)
        | plan_dense("second", width, width)
        | plan_dense("valve", width, width)
        | plan_dense("out", width, outputs)
    )


def forward(
    reading: Reading, numeric: Array, owner: Array, weights: Weights
) -> tuple[Array, Array]:
    """Return raw scores and the last hidden layer, with a member axis if the weights have one."""
    x, signal, trust = _inputs(reading, numeric, owner)
    # A smooth network is slow to learn a threshold, so it is handed those that trees found.
    term = weights["cut_term"]  # (..., cuts)
    past = _STEEPNESS * (reading.expected.T[term].mT - weights["cut_at"])
    steps = past.clip(-1, 1) * trust.T[term].mT  # (..., rows, cuts)
    # Each row's reliabilities rescale the first layer's weights, unit by unit.
    gain = 1 + dense(_silu(dense(signal, weights, "signal")), weights, "gain")
    hidden = _silu((dense(x, weights, "first") + steps @ weights["cut_w"]) * gain)
    hidden = hidden + _silu(dense(hidden, weights, "second")) * dense(hidden, weights, "valve")
    return dense(hidden, weights, "out"), hidden


def _inputs(reading: Reading, numeric: Array, owner: Array) -> tuple[Array, Array, Array]:
    """Return the first layer's inputs, the signal that modulates it, and the trust in each term."""
    values, doubt, expected, summary = reading
    xp, count = namespace(values), numeric.shape[0]
    lost = xp.where(xp.isnan(values), 1.0, doubt)  # (rows, columns)
    trust = (1 - lost)[:, owner]  # (rows, terms)
    measured, height = expected * trust, 2 * trust[:, :count]
    bends = [ramp * height for ramp in ramps(expected[:, :count])]
    signal = xp.concat([lost, summary], axis=1)
    return xp.concat([measured, expected - measured, *bends, doubt, signal], axis=1), signal, trust


def _silu(x: Array) -> Array:
    if not isinstance(x, np.ndarray):
        from torch.nn.functional import silu

        return silu(x)
    half = x / 2
    return half + half * np.tanh(half)


@stored
@dataclass
class Network:
    """Trained weights, each with a leading axis for the fold members."""

    weights: dict[str, np.ndarray]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.weights = state["weights"]
        if "valve_w" not in self.weights:
            # Format version 1 is the same network with no cuts, and its valve held open.
            members, _, width = self.weights["second_w"].shape
            self.weights |= {
                "cut_term": np.zeros((members, 0), int),
                "cut_at": np.zeros((members, 1, 0), np.float32),
                "cut_w": np.zeros((members, 0, width), np.float32),
                "valve_w": np.zeros_like(self.weights["second_w"]),
                "valve_b": np.ones_like(self.weights["second_b"]),
            }

    def raw(self, reader: Reader, reading: Reading, folds: Folds = None) -> np.ndarray:
        """Return raw scores, less the prior's."""
        if folds is None:
            return np.asarray(self._run(reader, reading, self.weights).mean(axis=0, dtype=float))
        return across(
            len(self._members),
            folds,
            lambda m, rows: self._run(reader, reading.take(rows), self._members[m]),
        )

    @cached_property
    def _members(self) -> list[Weights]:
        count = len(self.weights["out_b"])
        return [{name: value[m] for name, value in self.weights.items()} for m in range(count)]

    @staticmethod
    def _run(reader: Reader, reading: Reading, weights: Weights) -> np.ndarray:
        parts = (reading.take(rows) for rows in blocks(len(reading.values), _BLOCK))
        scores = [forward(part, reader.numeric, reader.owner, weights)[0] for part in parts]
        return np.concatenate(scores, axis=-2)
