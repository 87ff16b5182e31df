"""Fitting an estimator and its peers on some rows, and stress-testing them on the others."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor

from steadfit.errors import InputError, InputWarning
from steadfit.learn.folds import assign_folds
from steadfit.learn.outcome import Outcome
from steadfit.learn.parallel import run_all
from steadfit.stress import setting
from steadfit.stress.measuring import Progress, Ticker
from steadfit.stress.models import OutOfFold
from steadfit.stress.peers import IMPUTE, LIGHTGBM, RETRAINED, Peer
from steadfit.stress.result import StressResult
from steadfit.stress.retraining import retrain
from steadfit.stress.run import read_rows, stress_test
from steadfit.stress.scorer import Scorer, take_rows
from steadfit.stress.subgroups import site_variable, variables
from steadfit.stress.target import Target

FOLDS = 4
"""A split holds out one of this many folds, and cross-validation holds out each in turn."""
FEWEST_HELD, FEWEST_EVENTS = 400, 100
"""With fewer patients or events than this in the held-out fold, all the folds are used."""
MOST_TRAINING_ROWS, MOST_HELD_ROWS = 100_000, 10_000
_MOST_HELD_CELLS = 400_000


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    test: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    sites: Any = None,
    test_weight: Any = None,
    test_groups: Any = None,
    test_sites: Any = None,
    fitted: Any = None,
    name: str = "steadfit",
    peers: bool = True,
    progress: Progress | None = None,
    seed: int = 0,
    **options: Any,
) -> StressResult:
    """Stress-test a way of fitting, beside plain LightGBM and an impute-then-fit pipeline.

    No model is measured on a row, or a patient, that it was fitted on. Without ``test``, a quarter
    of the patients are held out; if that leaves under 400 of them or under 100 events, each
    quarter is held out in turn and the predictions are pooled.

    Parameters
    ----------
    estimator : estimator
        It is cloned, and stays as it is.
    X, y : table and outcome
    test : (table, outcome), optional
        Rows to measure on. All of ``X`` is then for fitting.
    sample_weight, groups, sites : array, optional
        Each row's weight, patient and site. Weights and patients go to ``fit`` if it takes them,
        and each site is measured apart, however it is coded.
    test_weight, test_groups, test_sites : array, optional
        The same for ``test``.
    fitted : estimator, optional
        The estimator already fitted on all of ``X``, to save fitting it again for ``test``.
    name : str
        The estimator's name in the result.
    peers : bool, default True
        Whether to fit the two peers.
    progress : callable, optional
        Called with a stage's name, the steps done and the steps in all.
    seed : int, default 0
    **options
        Those of :func:`stress_test`. ``subgroups`` has a value for each row of ``test`` if that
        is given, and otherwise of ``X``.

    Returns
    -------
    StressResult
    """
    X = setting.indexable(X)
    task = "classification" if is_classifier(estimator) else None
    task = options.pop("task", None) or ("regression" if is_regressor(estimator) else task)
    target = Target.of(y, [], task, options.get("event"))
    outcome = read_rows(target, target.y, X, sample_weight, groups)
    labels = target.labels.classes[target.labels.y] if target.classes else target.y
    extras = {"sample_weight": sample_weight, "groups": outcome.groups}
    extras = {key: np.asarray(value) for key, value in extras.items() if value is not None}

    notes: list[str] = []
    if test is None:
        fold = assign_folds(outcome, FOLDS, seed)
        held, taught = _design(outcome, fold, X.shape[1], seed, notes)
        by = variables(options.pop("subgroups", None), X) | site_variable(sites, X)
        rows = pd.Series(labels[held], name=target.name)
        given = {key: extras[key][held] for key in ("sample_weight", "groups") if key in extras}
        table, by = take_rows(X, held), {key: values.iloc[held] for key, values in by.items()}
    else:
        table, rows, taught = setting.indexable(test[0]), test[1], [np.arange(len(X))]
        _refuse_shared_patients(groups, test_groups)
        by = variables(options.pop("subgroups", None), table) | site_variable(test_sites, table)
        given = {"sample_weight": test_weight, "groups": test_groups}

    fitter = _Fitter(estimator, X, labels, extras, target, outcome, peers, seed, options)
    tick = Ticker(progress, "Fitting the model and its peers", len(taught))
    fit = partial(fitter.all_of, name, fitted if test is not None else None, tick)
    with warnings.catch_warnings():
        if fitted is not None:  # its own fit has given these
            warnings.simplefilter("ignore", InputWarning)
        parts = run_all(fit, taught, options.get("n_jobs"))
    models = parts[0]
    if len(parts) > 1:
        models = {key: OutOfFold([part[key] for part in parts], fold) for key in parts[0]}

    if options.get("damages") is None or options.get("costs"):
        options.setdefault("smallest", [name])
    result = stress_test(
        {key: model for key, model in models.items() if isinstance(key, str)},
        table,
        rows,
        reference=take_rows(X, taught[0]) if len(parts) == 1 else None,
        retrained={key[1]: model for key, model in models.items() if isinstance(key, tuple)},
        subgroups=by,
        task=task,
        seed=seed,
        progress=progress,
        **given,
        **options,
    )
    design = "test table" if test else "split" if len(parts) == 1 else "cross-validation"
    result.study = replace(
        result.study,
        design=design,
        folds=len(parts) if len(parts) > 1 else 0,
        notes=notes + result.study.notes,
    )
    return result


@dataclass
class _Fitter:
    """Fits every model on one set of rows."""

    estimator: Any
    X: Any
    labels: np.ndarray
    extras: Mapping[str, np.ndarray]
    target: Target
    outcome: Outcome
    peers: bool
    seed: int
    options: Mapping[str, Any]

    def all_of(self, name: str, model: Any, tick: Ticker, rows: np.ndarray) -> dict[Any, Any]:
        """Return the model and its peers by name, and a model for each named subset."""
        X, outcome, options = take_rows(self.X, rows), self.outcome.take(rows), self.options
        if model is None:
            model = clone(self.estimator)
            taken = inspect.signature(model.fit).parameters
            if "sample_weight" in self.extras and "sample_weight" not in taken:
                raise InputError(f"{type(model).__name__} cannot be fitted with sample weights.")
            extras = {key: values[rows] for key, values in self.extras.items() if key in taken}
            model.fit(X, self.labels[rows], **extras)
        # The peers read the same inputs, typed in the same way.
        scorer = Scorer.of(name, model, self.target, X)
        typing = (options.get("categorical"), options.get("missing"))
        if scorer.ours:
            schema = model.schema_
        else:
            schema = setting.read_inputs(X, None, [scorer], *typing)[0]
        found: dict[Any, Any] = {name: model}
        for kind in (LIGHTGBM, IMPUTE) if self.peers else ():
            found[kind] = Peer.fit(kind, X, schema, outcome, self.target.names, self.seed)
        if subsets := options.get("subsets"):
            panels = setting.read_panels(options.get("panels"), [scorer], schema.names)
            kept = setting.read_subsets(subsets, schema.names, panels)
            own = retrain(kept, X, schema, outcome, self.target, self.seed)
            found |= {(RETRAINED, subset): peer for subset, peer in own.items()}
        tick()
        return found


def _design(
    outcome: Outcome, fold: np.ndarray, width: int, seed: int, notes: list[str]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the rows to measure on, and each model's rows to fit on."""
    patients = np.arange(len(outcome)) if outcome.groups is None else outcome.groups
    first = fold == 0
    events = np.inf
    if outcome.classes:
        pairs = np.unique(patients * outcome.classes + outcome.y) % outcome.classes
        counts = np.bincount(pairs, minlength=outcome.classes)
        if counts.min() < 3:  # then every fold has two to learn from
            raise InputError(
                f"Too few events to measure on held-out rows: each class needs 3 patients, "
                f"but one has {counts.min()}. Give a test table, or fit without a report."
            )
        events = (counts.sum() - counts.max()) / FOLDS
    if len(np.unique(patients[first])) < FEWEST_HELD or events < FEWEST_EVENTS:
        if len(outcome) <= MOST_TRAINING_ROWS:
            return np.arange(len(fold)), [np.flatnonzero(fold != k) for k in np.unique(fold)]
        events = 0  # too large to fit four times, so the whole quarter is kept

    def at_most(rows: np.ndarray, size: float) -> np.ndarray:
        """Keep whole patients at random."""
        luck = np.random.default_rng(seed).random(patients.max() + 1)[patients[rows]]
        return rows if len(rows) <= size else rows[luck <= np.sort(luck)[int(size)]]

    enough = first.sum() * 4 * FEWEST_EVENTS / max(events, 1)
    size = max(np.clip(_MOST_HELD_CELLS // width, 2500, MOST_HELD_ROWS), enough)
    held = at_most(np.flatnonzero(first), size)
    rest = np.setdiff1d(np.arange(len(fold)), held, assume_unique=True)
    taught = at_most(rest, max(MOST_TRAINING_ROWS, 3 * enough))
    if len(taught) < len(rest):
        notes.append(
            f"The measured models were fitted on {len(taught):,} of the table's {len(fold):,} rows."
        )
    return held, [taught]


def _refuse_shared_patients(groups: Any, test_groups: Any) -> None:
    if groups is None or test_groups is None:
        return
    tested = pd.Series(np.asarray(test_groups)).dropna().drop_duplicates()
    if shared := int(tested.isin(np.asarray(groups)).sum()):
        raise InputError(
            f"{shared:,} patients of the test table are in the training table too, so the model "
            "would be measured on patients it has seen. Take them out of one table; if the "
            "tables number different people alike, give them different numbers."
        )
