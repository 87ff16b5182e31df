"""Fitting the default model, stage by stage. Every stage hands on out-of-fold scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.damage import Mix
from steadfit.damage.summaries import thinned
from steadfit.learn.folds import assign_folds
from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import cores, side_by_side
from steadfit.learn.scale import OutcomeScale, prior_scores
from steadfit.nn.runtime import run_training
from steadfit.robust.blend import Blend, Gate
from steadfit.robust.cuts import find_cuts
from steadfit.robust.effort import Effort
from steadfit.robust.ensemble import Ensemble
from steadfit.robust.forest import Forest
from steadfit.robust.linear import Linear
from steadfit.robust.network import Network
from steadfit.robust.network_training import train_network
from steadfit.robust.reading import Reader, Reading
from steadfit.robust.rehearsal import Rehearsed
from steadfit.table.cells import Cells

_SMALL_CELLS = 1_000_000


def fit_ensemble(
    cells: Cells,
    outcome: Outcome,
    mix: Mix,
    effort: Effort,
    *,
    seed: int,
    device: str | None,
    n_jobs: int | None,
) -> tuple[Ensemble, Rehearsed, np.ndarray, np.ndarray]:
    """Return the model, some copies, and out-of-fold predictions of them and of their originals."""
    rows, scale, reader = len(cells), OutcomeScale.fit(outcome), Reader.fit(cells)
    outcome, effort = scale.scaled(outcome), effort.for_table(rows, outcome.classes)
    folds = assign_folds(outcome, effort.folds, seed)
    effort = replace(effort, members=min(effort.members, int(folds.max()) + 1))
    copies, drawn = effort.copies_of(rows, len(reader.owner))
    stages, clean = _Stages(reader, outcome, folds, effort, seed, n_jobs), reader.read(cells)

    # On a small table no stage can keep several cores busy, so two stages run at once.
    small = effort.members > 1 and cells.values.size < _SMALL_CELLS
    members, data = side_by_side(
        partial(stages.clean_members, clean),
        partial(Rehearsed.make, reader, cells, clean, outcome, folds, mix, drawn, seed),
        n_jobs,
        when=small,
    )
    linear, plain, taught = members
    model = Ensemble(reader, scale, linear, None, [plain], Gate.fit(data, plain.whole.importance()))

    at_once = small and not model.trees_follow_network
    threads = max(1, cores(n_jobs) // (1 + at_once))
    network = partial(stages.network, data, taught, plain, device, threads)
    trees = partial(stages.rehearsed_trees, model, data.first(copies), taught)
    if effort.steps and not model.trees_follow_network:
        # The trees are fitted before the model has a network, whose scores they would not use.
        model.network, model.rehearsed = side_by_side(network, trees, n_jobs, when=at_once)
    else:
        model.network = network() if effort.steps else None
        model.rehearsed = trees()

    data = data.first(copies).held_out(effort.members, 300_000 // (4 + outcome.outputs))
    return model, data, *_fit_blend(model, data)


@dataclass
class _Stages:
    """What the members' fits share."""

    reader: Reader
    outcome: Outcome
    folds: np.ndarray
    effort: Effort
    seed: int
    n_jobs: int | None

    def clean_members(self, clean: Reading) -> tuple[Linear, Forest, np.ndarray]:
        """Return the members that see no damage, and the soft labels that they teach."""
        outcome, folds, effort = self.outcome, self.folds, self.effort
        linear = Linear.fit(clean, len(self.reader.numeric), outcome, folds, effort.members)
        start = np.broadcast_to(prior_scores(outcome), (len(outcome), outcome.outputs))
        settings = self._shared | effort.plain_trees(len(outcome))
        plain = Forest.fit(clean.values, start, outcome, outcome, folds, effort.members, settings)

        # Each label is mixed with what models that never saw its row expect for it.
        terms = [linear.raw(clean, folds), plain.raw(clean.values, folds)]
        held = thinned(np.flatnonzero(folds < effort.members))
        blend = Blend.fit([term[held] for term in terms], [0.5, 0.5], outcome.take(held))
        teacher = outcome.link(blend(terms))
        unexplained = outcome.take(held).loss(teacher[held]) / outcome.naive_loss
        share = effort.taught_share(unexplained, outcome.classes)
        return linear, plain, (1 - share) * outcome.targets + share * teacher

    def network(
        self, data: Rehearsed, taught: np.ndarray, plain: Forest, device: str | None, threads: int
    ) -> Network:
        cuts = find_cuts(plain.folded, self.reader.numeric, self.effort.cuts)
        arguments = self.reader, data, taught, cuts, self.effort, self.seed, device, threads
        return run_training(train_network, *arguments)

    def rehearsed_trees(self, model: Ensemble, data: Rehearsed, taught: np.ndarray) -> Forest:
        rows, members = len(self.outcome), self.effort.members
        folds, true = self.folds[data.origin], self.outcome.take(data.origin)
        x, start = model.tree_inputs(data.damaged, model.smooth(data.damaged, folds))
        # LightGBM has no soft labels for more than two classes.
        soft = true if true.classes > 2 else replace(true, y=taught[data.origin, -1])
        settings = self._shared | self.effort.rehearsed_trees(rows, len(x) // rows, true.naive_loss)
        # These fold models teach nobody, and half as many choose the rounds just as well.
        members = members // 2 if members > 3 else members
        start = start + prior_scores(self.outcome)
        return Forest.fit(x, start, soft, true, folds, members, settings)

    @property
    def _shared(self) -> dict[str, Any]:
        return {"levels": self.reader.levels, "seed": self.seed, "n_jobs": self.n_jobs}


def _fit_blend(model: Ensemble, data: Rehearsed) -> tuple[np.ndarray, np.ndarray]:
    """Give the model its blend, and return its predictions of each copy and of its original.

    Each row counts once over all its copies, and a half as it is, for the clean members' weights.
    """
    rows, original = np.unique(data.origin, return_inverse=True)
    both, count = np.r_[data.origin, rows], len(data.origin)
    damaged = model.terms(data.damaged, data.folds[data.origin])
    clean = model.terms(data.clean.take(rows), data.folds[rows])
    terms = [np.concatenate(pair) for pair in zip(damaged, clean, strict=True)]
    outcome, undamaged = data.outcome.take(both), np.arange(len(both)) >= count
    outcome = replace(outcome, weight=outcome.weight * np.where(undamaged, 0.5, len(rows) / count))
    model.blend = Blend.fit(terms, model.usual_weights(), outcome, undamaged)
    prediction = model.scale.predict(model.blend(terms))
    return prediction[:count], prediction[count:][original]
