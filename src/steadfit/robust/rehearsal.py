"""The damaged copies of a table that a default model trains on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steadfit.damage import (
    Clean,
    CopiedGaps,
    Damage,
    Declared,
    Draws,
    Mix,
    Noise,
    RandomCells,
    RandomPanels,
    Tail,
)
from steadfit.damage.gaps import Panels
from steadfit.damage.summaries import measurements, thinned
from steadfit.errors import InputError
from steadfit.learn.outcome import Outcome
from steadfit.robust.reading import Reader, Reading, stacked
from steadfit.table.cells import Cells

_ANY = (0.0, 0.9)
_OWN_SHARE = 0.75


def rehearsal(cells: Cells, panels: Panels | None = None, own: Damage | None = None) -> Mix:
    """Return the default mix, which treats all columns alike, and high values like low ones.

    A caller's ``own`` damage takes three quarters of the rows. The rest keep the default mix, so
    that a gap or an SD which that damage never produces is still read correctly.
    """
    # Among few inputs a cut-off tail looks much like any other gap, and expecting one would pull
    # the prediction for an ordinary gap away from the average.
    tail = 0.14 * float(np.clip((len(cells.names) - 3) / 7, 0.1, 1)) ** 2
    measured = measurements(cells)
    shares: list[tuple[float, Damage]] = [
        (0.10, Clean()),
        (0.39, Declared(RandomCells(_ANY), 0.25)),
        (0.19, Declared(RandomPanels((0.0, 0.6), panels), 0.25)),
        (0.03, CopiedGaps() + RandomCells((0.0, 0.2))),
        (tail, Tail(_ANY, "high")),
        (tail, Tail(_ANY, "low")),
        (0.05, Noise((0.0, 3.0), rate=(0.0, 1.0), known=True) + RandomCells((0.0, 0.3))),
        *((0.015, Noise((sd / 2, 1.5 * sd), known=True)) for sd in (0.8, 2.0, 6.0)),
        (0.04, Noise(0.35, columns=measured)),
        *((0.02, Noise(sd, rate=(0.4, 1.0), columns=measured)) for sd in (1.0, 2.2)),
    ]
    if own is not None:
        if not isinstance(own, Damage):
            raise InputError(
                f"rehearse must be a damage, such as damage.LikeSite(rows), not a {type(own)}."
            )
        shares.append((_OWN_SHARE / (1 - _OWN_SHARE), own))
    return Mix([part for _, part in shares], [share for share, _ in shares])


def _is_covert(part: Damage) -> bool:
    """A cut-off tail betrays the value that it hides, and undeclared noise leaves no mark."""
    return isinstance(part, Tail) or (isinstance(part, Noise) and not part.known)


@dataclass
class Rehearsed:
    """Training rows, and damaged copies of them: one whole copy after another.

    Attributes
    ----------
    clean, outcome, folds
        One for each training row.
    damaged, origin, covert
        One for each copy of a row: ``origin`` is the row's number, and ``covert`` whether it lost
        more or less information than its gaps and SDs show.
    """

    clean: Reading
    outcome: Outcome
    folds: np.ndarray
    damaged: Reading
    origin: np.ndarray
    covert: np.ndarray

    @classmethod
    def make(
        cls,
        reader: Reader,
        cells: Cells,
        clean: Reading,
        outcome: Outcome,
        folds: np.ndarray,
        mix: Mix,
        copies: int,
        seed: int,
    ) -> Rehearsed:
        origin, draws = np.tile(np.arange(len(cells)), copies), Draws(seed)
        kinds = np.array([_is_covert(part) for part in mix.parts])
        covert = np.empty(len(origin), bool)

        def read(rows: slice) -> Reading:
            spoilt, picked = mix.spoil_and_tell(cells.take(origin[rows]), draws)
            covert[rows] = kinds[picked]
            return reader.read(spoilt)

        damaged = stacked(read, len(origin), reader.chunk)
        return cls(clean, outcome, folds, damaged, origin, covert)

    def first(self, copies: int) -> Rehearsed:
        """Return the first few copies."""
        return self.take(slice(copies * len(self.outcome)))

    def held_out(self, members: int, most: int) -> Rehearsed:
        """Return about ``most`` copies of rows that some member never saw."""
        return self.take(thinned(np.flatnonzero(self.folds[self.origin] < members), most))

    def take(self, rows: np.ndarray | slice) -> Rehearsed:
        """Return some of the copies."""
        origin, covert = self.origin[rows], self.covert[rows]
        return replace(self, damaged=self.damaged.take(rows), origin=origin, covert=covert)
