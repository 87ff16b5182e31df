"""The steps of ``steadfit fit``: from options to an estimator, its evidence and its summary."""

import inspect
import json
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from steadfit.cli import options
from steadfit.cli.data import Loaded, load_like
from steadfit.cli.options import Texts
from steadfit.cli.terminal import about
from steadfit.errors import InputError
from steadfit.store.registry import find
from steadfit.table import Labels, Schema, collecting, read_outcome, read_table
from steadfit.table.names import listing

_FAMILIES = {"robust": "Robust", "mfcl": "MFCL", "dfcn": "DFCN", "mask": "Mask"}


def with_quality(table: Loaded, error_sd: Texts, grade: Texts) -> tuple[Loaded, dict[str, Any]]:
    """Read ``--error-sd`` and ``--grade``; the columns that they name join the inputs."""
    sds = options.error_sds(error_sd, None, table.X.columns, table.frame.columns)
    grades = {
        name: options.column(labels, table.frame.columns, "--grade")
        for name, labels in options.pairs(grade, "--grade", table.X.columns)
    }
    named = [name for name in (*sds.values(), *grades.values()) if isinstance(name, str)]
    if table.y.name in named:
        raise InputError(f"The outcome {table.y.name!r} cannot give an input's quality.")
    X = table.frame[list(dict.fromkeys([*table.X.columns, *named]))]
    return replace(table, X=X), {"error_sd": sds or None, "grades": grades or None}


def like_site(path: Path, table: Loaded) -> Any:
    """Read ``--site``: a profile, or rows, which are read as the training rows are."""
    from steadfit.damage import LikeSite, SiteProfile

    with about(path):
        if path.suffix.lower() == ".json" and path.read_bytes().lstrip().startswith(b"{"):
            return LikeSite(SiteProfile.from_json(path.read_bytes()))
        schema = Schema.infer(
            table.X, categorical=table.categorical, missing=table.missing, quiet=True
        )
        with collecting():  # what a site lacks is the very thing to be learnt
            return LikeSite(schema.encode(read_table(path, verbatim=True)))


def estimator(method: str, task: str, flags: Mapping[str, tuple[str, Any]], texts: Texts) -> Any:
    """Build a method's estimator from each flag's argument and value, and from ``--set``."""
    cls: Any = find(_FAMILIES[method] + ("Regressor" if task == "regression" else "Classifier"))
    known, arguments = inspect.signature(cls).parameters, {}
    for flag, (name, value) in flags.items():
        if value is not None and name in known:
            arguments[name] = value
        elif value is not None and flag != "--panel":  # panels also shape the report
            raise InputError(f"--method {method} has no use for {flag}. Leave one of them out.")
    for name, text in options.pairs(texts, "--set"):
        if (name := name.replace("-", "_")) not in known:
            raise InputError(
                f"--set names {name!r}, but {cls.__name__} takes {listing(known, 40)}."
            )
        arguments[name] = _setting(text)
    return cls(**arguments)


def _setting(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return json.loads(text)
    except ValueError as error:
        if text.lstrip().startswith(("{", "[", "(")):
            raise InputError(
                f"--set takes JSON, such as [64,32] or '{{\"a\": 1}}', but was given {text!r}."
            ) from error
        return text


def test_table(path: Path, where: Texts, data: Path, table: Loaded, labels: Labels) -> Loaded:
    """Read ``--test``. It need not have the training table's patient, weight or site column."""
    held = load_like(path, table, where)
    with about(path):
        classes = labels.classes if len(labels.classes) else None
        read_outcome(held.y, labels.task, classes=classes)
        if path.samefile(data):
            ours, theirs = (pd.util.hash_pandas_object(t.frame, index=False) for t in (table, held))
            if shared := int(theirs.isin(ours).sum()):
                raise InputError(
                    f"{shared:,} of the test rows are also training rows. Choose other rows with "
                    "--where and --test-where, or leave out --test."
                )
    return held


def outline(table: Loaded, labels: Labels) -> str:
    """Say what is about to be fitted."""
    name, rows = table.y.name, len(labels.y)
    size = f"{rows:,} rows"
    if table.groups is not None:
        size += f" of {table.groups.nunique():,} patients"
    if labels.task == "regression":
        outcome = f"{name} is a number, with mean {labels.y.mean():.4g}"
    elif labels.event is None:
        outcome = f"{name} has {len(labels.classes)} classes (for a number, pass --task regression)"
    else:
        events = int(np.sum(labels.y == labels.event))
        outcome = (
            f"the risk is that {name} is {labels.classes[labels.event]}, as it is in {events:,} "
            f"rows ({events / rows:.1%})"
        )
    return f"{size} and {table.X.shape[1]:,} columns; {outcome}."


def fitted(model: Any, table: Loaded) -> Any:
    """Fit a copy on all rows. It remembers the names of the outcome and the identifiers."""
    model = clone(model).fit(table.X, table.y, sample_weight=table.weight, groups=table.groups)
    model.outcome_name_ = table.y.name
    model.id_columns_ = table.ids or ([] if table.groups is None else [table.groups.name])
    return model


def measure(
    model: Any,
    final: Any,
    table: Loaded,
    held: Loaded | None,
    progress: Callable[[str], None],
    **settings: Any,
) -> Any:
    """Stress-test the way of fitting, on the test table or on rows held out."""
    from steadfit.stress import evaluate

    if held:
        settings |= {"test": (held.X, held.y), "test_weight": held.weight}
        settings |= {"test_groups": held.groups, "test_sites": held.sites}
    return evaluate(
        model,
        table.X,
        table.y,
        sample_weight=table.weight,
        groups=table.groups,
        sites=table.sites,
        fitted=final,
        progress=lambda stage, done, total: progress(f"{stage}, {done} of {total}"),
        **settings,
    )


def summary(model: Any, result: Any) -> str:
    """Say what was fitted and, if it was measured, how it did."""
    facts = [
        textwrap.fill(f"{topic}: {fact}", 100, subsequent_indent="  ")
        for topic, fact in model.describe().items()
    ]
    if result is None:
        return "\n".join([*facts, "", "To measure it on rows that it never saw, add --report."])
    return "\n".join([*facts, "", result.summary()])
