"""The stress test itself."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from steadfit.errors import InputError
from steadfit.learn.outcome import Outcome, read_groups, read_weights
from steadfit.learn.parallel import run_all
from steadfit.stress import admission, inputs, setting, tables
from steadfit.stress.bench import Bench, Failure
from steadfit.stress.gauge import Gauge
from steadfit.stress.measuring import Progress, Ticker, curves, measure_all
from steadfit.stress.models import members_of, named
from steadfit.stress.result import StressResult, Study
from steadfit.stress.retraining import beside_retrained, retrain
from steadfit.stress.scorer import Scorer
from steadfit.stress.smallest import KEEP, most_used, smallest_set
from steadfit.stress.subgroups import SMALLEST_GROUP, divide, variables
from steadfit.stress.suite import Suite, includes_default
from steadfit.stress.target import Target
from steadfit.table.names import listing

FEWEST_ROWS = 10
WIDE, SCREENED = 64, 40
"""Of more than ``WIDE`` inputs, the default suite removes only ``SCREENED`` one at a time."""


def stress_test(
    models: Any,
    X: Any,
    y: Any,
    *,
    reference: Any = None,
    reference_y: Any = None,
    damages: Any = None,
    panels: Mapping[str, Sequence[str]] | None = None,
    subsets: Mapping[str, Sequence[str]] | None = None,
    retrained: Mapping[str, Any] | None = None,
    costs: Mapping[str, float] | None = None,
    smallest: bool | Sequence[str] | None = None,
    subsets_per_size: int | None = None,
    subgroups: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    threshold: float | None = None,
    event: Any = None,
    task: str | None = None,
    categorical: Any = None,
    missing: Any = None,
    resamples: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> StressResult:
    """Measure how fitted models hold up when their inputs go missing or get worse.

    Parameters
    ----------
    models : model, list of models, or dict from name to model
        Fitted estimators or pipelines, native boosters, or functions from a table to predictions.
        A function gives the risk of the event, a probability for each class in sorted order, or
        a number. The first model is the subject of the report.
    X, y : table and outcome
        Rows that the models never saw. Damaged copies keep the names, order and types of ``X``.
    reference : table, optional
        The training rows, on which damages are fitted. By default they are fitted on ``X``.
    reference_y : array, optional
        Their outcome. With it, a model is retrained for each of ``subsets``.
    damages : list or dict, optional
        Damages, or words such as ``"random-cells=0.2,0.5"``; ``"default"`` is the default suite.
        A dict gives names of your own to a damage or to a list of them.
    panels : dict, optional
        Columns that go missing together. By default, those that a steadfit model was given.
    subsets : dict, optional
        For each name, the only inputs (or panels) that such a site has.
    retrained : dict, optional
        For a subset's name, your own model fitted on just those inputs.
    costs : dict, optional
        The price of inputs or panels; the rest are free. The smallest set is then the cheapest.
    smallest : bool or list of model names, optional
        Whether, or for which models, to look for the smallest set of inputs. By default it is done
        with the default suite or with costs.
    subsets_per_size : int, optional
        Random subsets of each size for the curve by number of inputs: 1000 is DFCN's protocol,
        and 0 skips the curve. By default the default suite draws a few, at up to 20 sizes.
    subgroups : column name, array, list of names or dict, optional
        Sites or subgroups to measure apart. A measurement is cut into quartiles.
    groups : array, optional
        Each row's patient, where patients repeat. The bootstrap draws whole patients.
    sample_weight : array, optional
    threshold : float, optional
        The risk at which one acts. By default the prevalence.
    event : class label, optional
        The class whose risk is measured. By default the second, unless the words say otherwise.
    task : {"classification", "binary", "multiclass", "regression"}, optional
        By default the models or the outcome tell.
    categorical, missing : optional
        Columns whose numbers are category codes, and codes that mean a gap.
    resamples : int, default 1000
    seed : int, default 0
    n_jobs : int, optional
        Threads; by default every core.
    progress : callable, optional
        Called with a stage's name, the steps done and the steps in all.

    Returns
    -------
    StressResult

    Examples
    --------
    >>> result = stress_test({"ours": model}, X_test, y_test, reference=X_train)  # doctest: +SKIP
    >>> result.to_html("report.html")  # doctest: +SKIP
    """
    models, X = named(models), setting.indexable(X)
    reference = None if reference is None else setting.indexable(reference)
    target = Target.of(y, [members_of(model)[0] for model in models.values()], task, event)
    outcome = read_rows(target, target.y, X, sample_weight, groups)
    _check(outcome, threshold, reference, reference_y, subsets_per_size)
    smallest = [smallest] if isinstance(smallest, str) else smallest
    wanted = smallest if isinstance(smallest, Sequence) else list(models)
    _check_names("smallest", wanted, models, "model")
    scorers = [Scorer.of(name, model, target, X) for name, model in models.items()]
    schema, known = setting.read_inputs(X, reference, scorers, categorical, missing)
    bench = Bench.of(X, schema)
    notes = admission.table_notes(bench, groups is not None)

    def alone() -> Sequence[str]:
        if len(schema.names) <= WIDE:
            return schema.names
        notes.append(
            f"Of {len(schema.names)} inputs, only the {SCREENED} whose loss most moves the "
            "predictions were removed one at a time."
        )
        used = most_used(bench, scorers[0], outcome, seed) or suite.strongest
        return used[:SCREENED]

    panels = setting.read_panels(panels, scorers, schema.names)
    suite = Suite(
        bench.cells if known is None else known,
        panels,
        inputs.strongest(bench.cells, outcome, seed),
        alone,
        any(scorer.reads_noise for scorer in scorers),
    )
    kept = setting.read_subsets(subsets, schema.names, panels)
    _check_names("retrained", retrained or (), kept, "subset")
    prices, taught = setting.read_costs(costs, schema.names, panels), None
    if reference_y is not None:
        taught = read_rows(target, target.code(reference_y), reference, None, None)
    members, sizes = divide(variables(subgroups, X), outcome, bench.cells)
    cut = threshold or (float(outcome.prior[1]) if target.classes == 2 else None)
    gauge = Gauge(outcome, resamples, seed, cut, members)

    scorers = [bench.admit(scorer) for scorer in scorers]
    covering = admission.covering(bench, scorers, notes)
    usual = includes_default(damages)
    conditions = suite.build([damages, setting.rehearsed_sites(scorers) * usual], kept)
    measured = measure_all(bench, gauge, [*scorers, *covering], conditions, n_jobs, progress)
    found: dict[str, Any] = tables.tabulate(measured, list(models))
    found["subgroup_sizes"] = sizes
    found["missingness"] = tables.missingness(bench.cells, known, outcome, panels)
    notes += admission.cautions(bench, scorers, measured[0])

    tick = Ticker(progress, "Curves and subsets of inputs", 4)
    found |= curves(bench, gauge, scorers, measured, n_jobs)
    tick()
    others = dict(retrained or {})
    if taught is not None:
        rest = {name: columns for name, columns in kept.items() if name not in others}
        others |= retrain(rest, reference, schema, taught, target, seed)
    beside = {k: Scorer.of(f"retrained for {k}", model, target, X) for k, model in others.items()}
    found["subsets"] = list(beside_retrained(bench, gauge, measured, kept, beside))
    tick()
    able = [each for each in scorers if not isinstance(bench.clean[each.name, False], Failure)]
    if subsets_per_size or (usual and subsets_per_size is None):
        found["by_inputs"] = inputs.curve_by_inputs(
            bench, able, outcome, subsets_per_size, seed, n_jobs
        )
    tick()
    if smallest or (smallest is None and (usual or prices)):
        calibrated = [each for each in able if each.name in wanted and not each.ranks_only]
        search = partial(smallest_set, bench, gauge, prices)
        found["smallest"] = filter(None, run_all(search, calibrated, n_jobs))
    if usual and (own := [each for each in able if each.ours and hasattr(each.model, "explain")]):
        found["explanations"] = pd.concat(inputs.explanations(bench, each, seed) for each in own)
    tick()

    counts = np.bincount(outcome.y, minlength=target.classes) if target.classes else np.empty(0)
    study = Study(
        task=target.labels.task,
        target=target.name,
        classes={str(name): int(count) for name, count in zip(target.names, counts, strict=True)},
        event=str(target.names[1]) if target.classes == 2 else None,
        prevalence=float(outcome.prior[1]) if target.classes == 2 else None,
        rows=len(outcome),
        patients=gauge.boot.patients,
        inputs=list(schema.names),
        panels=dict(panels),
        reference_rows=0 if reference is None else len(reference),
        weighted=sample_weight is not None,
        threshold=cut,
        threshold_given=threshold is not None,
        resamples=resamples,
        smallest_group=SMALLEST_GROUP,
        keep=KEEP,
        seed=seed,
        versions=setting.versions(),
        notes=notes,
    )
    return StressResult.of(study, {each.name: each.describe() for each in scorers}, found)


def read_rows(target: Target, y: np.ndarray, X: Any, weight: Any, groups: Any) -> Outcome:
    """Return the coded outcome of a table's rows, with their weights and patients."""
    if len(y) != len(X):
        raise InputError(f"The table has {len(X):,} rows, but the outcome has {len(y):,}.")
    return Outcome(y, target.classes, read_weights(weight, len(y)), read_groups(groups, len(y)))


def _check_names(argument: str, names: Iterable[str], known: Collection[str], kind: str) -> None:
    if unknown := [name for name in names if name not in known]:
        others = f" The {kind}s are {listing(known)}." if known else ""
        raise InputError(
            f"{argument} names {listing(unknown)}, but there is no such {kind}.{others}"
        )


def _check(
    outcome: Outcome, threshold: Any, reference: Any, reference_y: Any, per_size: int | None
) -> None:
    if len(outcome) < FEWEST_ROWS:
        raise InputError(f"A stress test needs {FEWEST_ROWS} rows or more, not {len(outcome)}.")
    if outcome.classes and np.count_nonzero(outcome.prior) < 2:
        raise InputError("Only one class has rows with a weight above 0. A stress test needs two.")
    if threshold is not None and outcome.classes != 2:
        raise InputError("A threshold applies to a binary outcome only. Leave it out.")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"The threshold must be a risk between 0 and 1, but is {threshold}.")
    if reference is None and reference_y is not None:
        raise InputError("reference_y is the outcome of the reference rows, but none were given.")
    if per_size is not None and per_size < 0:
        raise InputError(f"subsets_per_size must be 0 or more, but is {per_size}.")
