"""Scoring a file batch by batch, or a folder part by part, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from steadfit.cli import options
from steadfit.cli.data import chosen_rows
from steadfit.cli.options import Texts
from steadfit.cli.using import wrong_units
from steadfit.errors import InputError, warn
from steadfit.learn.parallel import blocks, run_all
from steadfit.scoring import Scorer
from steadfit.table import Cells, collecting, parquet_parts, read_batches
from steadfit.table.notes import Notes
from steadfit.table.units import UnitCheck

_BATCH_ROWS, _BATCH_CELLS = 50_000, 2_000_000
_HELD_CELLS = 20_000_000
"""How many output cells may wait to be written while other parts are scored."""
_MOST_TASKS = 256


class Tally:
    """What the user is warned of once, at the end."""

    def __init__(self, scorer: Scorer) -> None:
        self.names = scorer.schema.names
        self.notes, self.far, self.flagged = Notes(), np.zeros(len(self.names), int), 0

    def count_far(self, marks: np.ndarray) -> None:
        """Count each input's far cells, and the rows that have any."""
        self.far += marks.sum(axis=0)
        self.flagged += int(marks.any(axis=1).sum())

    def merge(self, other: "Tally") -> None:
        """Add the tally of further rows."""
        self.notes.merge(other.notes)
        self.far += other.far
        self.flagged += other.flagged

    def warn(self) -> None:
        """Give the warnings."""
        self.notes.give()
        if self.flagged:
            worst = [j for j in np.argsort(-self.far, kind="stable")[:12] if self.far[j]]
            counts = ", ".join(f"{self.far[j]:,} in {self.names[j]!r}" for j in worst)
            warn(
                f"{self.flagged:,} row{'s have' if self.flagged > 1 else ' has'} a value far "
                f"outside the training range, named in far_out: {counts}."
            )


@dataclass(frozen=True)
class Job:
    """A scorer and the rows that it is to score."""

    scorer: Scorer
    path: Path
    ids: Texts
    where: Texts
    sheet: str | None
    accept: list[str]

    def batches(self, parts: Sequence[Path] | None = None) -> Iterator[pd.DataFrame]:
        """Yield the chosen rows."""
        rows = max(100, min(_BATCH_ROWS, _BATCH_CELLS // len(self.scorer.schema.names)))
        # What a column holds is the model's to say: a few rows of "<50" are still an age band.
        text = options.possible_names(self.ids) or self.scorer.carried
        text += [each.name for each in self.scorer.schema.columns if each.kind == "categorical"]
        for frame in read_batches(
            self.path, rows, text=text, verbatim=True, sheet=self.sheet, parts=parts
        ):
            yield chosen_rows(frame, self.where)

    def encode(self, frame: pd.DataFrame) -> tuple[tuple[Cells, Cells], Notes]:
        """Return a batch's cells, and what could not be read."""
        try:
            with collecting() as notes:
                return self.scorer.encode(frame), notes
        except InputError as error:
            if len(frame) and frame.index[0]:
                raise InputError(f"Counting from row {frame.index[0] + 1:,}: {error}") from error
            raise

    def score(self, frame: pd.DataFrame, cells: tuple[Cells, Cells], tally: Tally) -> pd.DataFrame:
        """Return a batch's output."""
        scorer = self.scorer
        if self.ids:
            scorer = replace(scorer, ids=options.columns(self.ids, frame.columns, "--id"))
        columns = scorer.columns(*cells)
        tally.count_far(columns["far_out"].marks)
        return scorer.table(frame, columns)


def stream(job: Job, tally: Tally) -> Iterator[pd.DataFrame]:
    """Yield the output of each batch. Nothing more is yielded once the units look wrong."""
    check, batches, settled = UnitCheck(job.scorer.schema), job.batches(), False
    number = 0
    while (frame := next(batches, None)) is not None:
        number += 1
        cells, notes = job.encode(frame)
        if not settled:
            check.add(cells[0])
        if not settled and wrong_units(check, job.scorer, job.accept):
            # The start of a sorted file can look odd, so the verdict is the whole file's.
            for later in batches if job.path.is_file() or job.path.is_dir() else ():
                check.add(job.encode(later)[0][0])
            if error := wrong_units(check, job.scorer, job.accept):
                raise error
            batches, settled = islice(job.batches(), number, None), True
        tally.notes.merge(notes)
        yield job.score(frame, cells, tally)


def partitions(job: Job, tally: Tally, remote: bool) -> Iterator[pd.DataFrame] | None:
    """Score a folder's parts side by side. Return None for a table that is better streamed."""
    if not job.path.is_dir():
        return None
    job = replace(job, path=job.path.resolve())
    parts = parquet_parts(job.path)
    size = -(-len(parts) // _MOST_TASKS)
    tasks = [parts[run] for run in blocks(len(parts), size)]
    rows = [sum(map(_rows, task)) for task in tasks]
    width = 8 + len(job.scorer.classes) + job.scorer.explain * len(job.scorer.schema.names)
    if not remote and (len(tasks) < 2 or max(rows) * width > _HELD_CELLS / 2):
        return None

    stride = 1 + sum(rows) * len(job.scorer.schema.names) // (2 * _BATCH_CELLS)
    check = UnitCheck(job.scorer.schema)
    for sample in run_all(partial(_sample, job, stride), tasks):
        check.add(job.encode(sample)[0][0])
    if error := wrong_units(check, job.scorer, job.accept):
        raise error

    def frames() -> Iterator[pd.DataFrame]:
        wave = max(2, _HELD_CELLS // max(1, max(rows) * width))
        for run in blocks(len(tasks), wave):
            for scored, own in run_all(partial(_score, job), tasks[run]):
                tally.merge(own)
                yield from scored

    return frames()


def _rows(part: Path) -> int:
    import pyarrow.parquet as pq

    try:
        return int(pq.read_metadata(part).num_rows)
    except pa.ArrowException as error:
        raise InputError(f"{part}: The file cannot be read ({error}). Is it whole?") from error


def _sample(job: Job, stride: int, parts: list[Path]) -> pd.DataFrame:
    frames = [frame.iloc[::stride].copy() for frame in job.batches(parts)]
    return pd.concat(frames, ignore_index=True)


def _score(job: Job, parts: list[Path]) -> tuple[list[pd.DataFrame], Tally]:
    tally, frames = Tally(job.scorer), []
    for frame in job.batches(parts):
        cells, notes = job.encode(frame)
        tally.notes.merge(notes)
        frames.append(job.score(frame, cells, tally))
    return frames, tally
