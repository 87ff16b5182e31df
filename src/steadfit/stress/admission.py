"""A first look at the undamaged table and at each model: what is on offer, and what seems amiss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadfit.errors import InputError, warn
from steadfit.stress.bench import Bench
from steadfit.stress.measuring import Measured
from steadfit.stress.scorer import Scorer
from steadfit.stress.setting import repeating_patients
from steadfit.table.names import listing


def table_notes(bench: Bench, grouped: bool) -> list[str]:
    """Warn of patients that repeat, and return sentences on what the test cannot show."""
    notes, schema = [], bench.schema
    for finding in () if grouped else repeating_patients(bench.X):
        notes.append(f"Patients repeat in {finding.column!r}, so the intervals are too narrow.")
        warn(f"{notes[-1]} Pass that column as groups.")
    if schema.left_out:
        notes.append(f"Not damaged, as they are no measurements: {listing(schema.left_out, 40)}.")
    pairs = zip(schema.columns, bench.recorded, strict=True)
    if unknown := [column.name for column, count in pairs if column.empty and count]:
        notes.append(
            f"The reference rows have no value of {listing(unknown, 40)}, so those were hidden but "
            "got no noise and lost no tail."
        )
    return notes


def covering(bench: Bench, scorers: Sequence[Scorer], notes: list[str]) -> list[Scorer]:
    """Return a second scorer for each model that gives prediction sets or intervals."""
    found = []
    for scorer in (each for each in scorers if each.can_cover):
        try:
            found.append(bench.admit(replace(scorer, covers=True)))
        except InputError:
            notes.append(f"{scorer.name} had too few rows to calibrate its sets or intervals.")
    return found


def cautions(bench: Bench, scorers: Sequence[Scorer], clean: Measured) -> list[str]:
    """Warn of answers that are probably not what the caller meant, and return the sentences."""
    found = []
    for scorer in scorers:
        if (auroc := clean.metrics.get(scorer.name, {}).get("auroc")) is None:
            continue
        if scorer.ranks_only:
            found.append(f"{scorer.name} gives no probabilities, so only its ranking is measured.")
        elif np.isin(bench.clean[scorer.name, False], (0, 1)).all():
            found.append(f"{scorer.name} gives only 0 and 1: they may be classes, and not risks.")
        if auroc.value < 0.5 - 2 * np.nan_to_num(auroc.se, nan=0.05):
            found.append(
                f"{scorer.name} ranks worse than chance (AUROC {auroc.value:.2f}): its "
                "probabilities may be for another class than they were taken for."
            )
    for sentence in found:
        warn(sentence)
    return found
