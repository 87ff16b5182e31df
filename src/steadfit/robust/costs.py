"""What gaps cost at the training site, kept in the model so that a new site can be told."""

from dataclasses import replace
from typing import Any

import numpy as np

from steadfit.damage import Columns, Damage, Draws, RandomCells
from steadfit.damage.summaries import thinned
from steadfit.learn.outcome import Outcome
from steadfit.robust.ensemble import Ensemble
from steadfit.robust.uncertainty import divergence
from steadfit.table.cells import Cells

_MOST_COLUMNS = 40
_ROWS = 160
_RATES = (0.2, 0.4, 0.6, 0.8)


def worth_of_divergence(outcome: Outcome, undamaged: np.ndarray, damaged: np.ndarray) -> float:
    """Return the loss that damage really adds for each unit of divergence that it causes.

    It is below 1, since part of any divergence is the model's own noise.
    """
    added = outcome.weight @ (outcome.losses(damaged) - outcome.losses(undamaged))
    return float(np.clip(added / max(outcome.weight @ divergence(undamaged, damaged), 1e-12), 0, 1))


def gap_costs(
    model: Ensemble,
    cells: Cells,
    outcome: Outcome,
    folds: np.ndarray,
    undamaged: np.ndarray,
    worth: float,
) -> dict[str, Any]:
    """Return out-of-fold skill: clean, under random gaps, and without each important column.

    The clean skill is measured against the labels. Each cost is the divergence from the clean
    predictions on a sample of rows, times its ``worth``: far steadier than a second measured skill.
    """
    naive = outcome.naive_loss
    clean = 100 * (1 - outcome.loss(undamaged) / naive)
    rows = thinned(np.arange(len(cells)), _ROWS)
    sample, gain = cells.take(rows), model.plain[0].whole.importance()
    names = [cells.names[j] for j in np.argsort(-gain, kind="stable")[:_MOST_COLUMNS]]
    damages: list[Damage] = [*map(RandomCells, _RATES), *(Columns([name]) for name in names)]
    spoilt = [damage.fit(sample).spoil(sample, Draws(0)) for damage in damages]
    values, sd = (
        np.vstack([each.values for each in spoilt]),
        np.vstack([each.sd for each in spoilt]),
    )
    repeated = np.tile(rows, len(damages))
    reading = model.reader.read(replace(sample, values=values, sd=sd))
    gaps = divergence(undamaged[repeated], model.score(reading, folds[repeated]))
    costs = np.average(gaps.reshape(len(damages), -1), axis=1, weights=outcome.weight[rows])
    skills = np.maximum(clean - 100 * worth * costs / naive, min(clean, 0)).round(2).tolist()
    return {
        "clean": round(clean, 2),
        "random": dict(zip(_RATES, skills, strict=False)),
        "columns": dict(zip(names, skills[len(_RATES) :], strict=True)),
    }
