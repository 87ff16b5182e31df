"""The steps of ``steadfit impute``: get an imputer, and pass a file through it in batches."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

import pandas as pd

from steadfit.cli import options
from steadfit.cli.data import chosen_rows, load, missing_codes, stop_on_findings
from steadfit.cli.options import Texts
from steadfit.cli.terminal import about, say, step
from steadfit.cli.using import with_codes
from steadfit.errors import InputError
from steadfit.learn.imputing import TableImputer
from steadfit.report.imputation import WEAK, Overview
from steadfit.report.words import count, listed
from steadfit.store import load as load_model
from steadfit.table import collecting, read_batches
from steadfit.table.units import UnitCheck

_METHODS = {
    "robust": ("steadfit", "RobustImputer"),
    "htree": ("steadfit.methods", "HTreeVAE"),
    "mfcl": ("steadfit.methods", "MFCLImputer"),
}
_BATCH_ROWS = 25_000


@dataclass(frozen=True)
class Choices:
    """The options that shape a fit."""

    method: str | None
    accurate: Texts
    effort: str | None
    features: Texts
    drop: Texts
    categorical: Texts
    missing: Texts

    def pairs(self, names: list[str]) -> dict[str, str]:
        """Read ``--accurate``."""
        given = options.pairs(self.accurate, "--accurate", names)
        return {recorded: options.column(exact, names, "--accurate") for recorded, exact in given}


@dataclass(frozen=True)
class Source:
    """The rows to fill, which can be gone through more than once."""

    path: Path
    ids: Texts
    where: Texts
    sheet: str | None
    frame: pd.DataFrame | None = None

    def batches(self, width: int) -> Iterator[pd.DataFrame]:
        """Yield the rows, fewer at a time if the table has many columns."""
        size = max(min(_BATCH_ROWS, 2_000_000 // width), 100)
        if (whole := self.frame) is not None:
            yield from (whole.iloc[start : start + size] for start in range(0, len(whole), size))
            return
        text = options.possible_names(self.ids)
        for frame in read_batches(self.path, size, text=text, verbatim=True, sheet=self.sheet):
            yield chosen_rows(frame, self.where)


def fit(source: Source, choices: Choices, keep: Texts, seed: int) -> tuple[TableImputer, Source]:
    """Fit to the whole file, and return it too, so that it is not read again."""
    table = load(
        source.path,
        features=choices.features,
        drop=choices.drop,
        keep=keep,
        ids=source.ids,
        where=source.where,
        categorical=choices.categorical,
        missing=choices.missing,
        verbatim=True,
        sheet=source.sheet,
    )
    reading = {"categorical": table.categorical, "missing": table.missing}
    module, name = _METHODS[choices.method or "robust"]
    with about(source.path):
        accurate = choices.pairs(list(table.X.columns)) or None
        stop_on_findings(table, None, grouped=True)
        kind = getattr(importlib.import_module(module), name)
        imputer = kind(accurate=accurate, random_state=seed, **reading)
        if choices.effort:
            imputer.set_params(effort=choices.effort)
        with step(f"Fitting {name} to {count(len(table.X), 'row')}"), collecting():
            imputer.fit(table.X)
    return imputer, replace(source, frame=table.frame)


def reopen(path: Path, choices: Choices) -> TableImputer:
    """Load a saved imputer, unless the options ask for a different fit."""
    imputer = load_model(path)
    name = type(imputer).__name__
    if not isinstance(imputer, TableImputer):
        raise InputError(f"{path} holds a {name}, which is no imputer. Give --model another name.")
    schema = imputer.schema_
    names, fitted = list(schema.given), list(imputer.scores_.index)
    with about(path):
        pairs = {fitted[recorded]: fitted[exact] for recorded, exact in imputer.pairs_}
        words = {column.name for column in schema.columns if column.categories}
        differs = {
            "--method": choices.method and _METHODS[choices.method][1] != name,
            "--accurate": choices.accurate and choices.pairs(names) != pairs,
            "--effort": choices.effort and choices.effort != getattr(imputer, "effort", None),
            "--features": choices.features
            and set(options.columns(choices.features, names, "--features")) != set(names),
            "--drop": set(options.possible_names(choices.drop)) & set(schema.names),
            "--categorical": words.union(
                options.columns(choices.categorical, names, "--categorical")
            )
            != words,
        }
        imputer.schema_ = with_codes(schema, missing_codes(choices.missing, names))
    if flags := [flag for flag, different in differs.items() if different]:
        raise InputError(
            f"{path} was fitted with another {listed(flags)}. Leave that out to use the saved fit, "
            "or pass --refit to replace it."
        )
    say(f"Using the {name} saved in {path}.")
    return imputer


def survey(imputer: TableImputer, source: Source, accept: Texts, reused: bool) -> Overview:
    """Count the gaps, warn once of what cannot be read, and stop if a column is in another unit."""
    schema, check = imputer.schema_, UnitCheck(imputer.schema_)
    accepted = options.columns(accept, schema.names, "--accept")

    def checked() -> Iterator[pd.DataFrame]:
        for frame in source.batches(len(schema.given)):
            options.columns(source.ids, frame.columns, "--id")
            if reused:
                with collecting():
                    check.add(schema.encode(frame))
            yield frame

    with collecting() as notes:
        seen = Overview.of(imputer, checked())
    if wrong := [found for found in check.rescalings() if found.column not in accepted]:
        advice = "{} Convert it, or pass --accept {} if it is right."
        raise InputError("\n".join(advice.format(f.message, quote(f.column)) for f in wrong))
    notes.give()
    return seen


def completed(
    imputer: TableImputer,
    source: Source,
    draws: int | None,
    seed: int,
    progress: Callable[[str], None],
) -> Iterator[pd.DataFrame]:
    """Yield the filled rows, or each draw's rows in turn, after the draw's and the row's number."""
    width = len(imputer.schema_.given)
    for draw in range(draws or 1):
        batches, done = source.batches(width), 0
        filled = (
            imputer.sample_batches(batches, draw, seed)
            if draws
            else map(imputer.transform, batches)
        )
        for frame in filled:
            if draws:
                numbers = {"row": range(done + 1, done + len(frame) + 1), "draw": draw + 1}
                for name, values in numbers.items():
                    frame.insert(0, _free(name, frame), values)
            done += len(frame)
            progress(f"draw {draw + 1} of {draws}, " * bool(draws) + count(done, "row"))
            yield frame


def per_cell(imputer: TableImputer, source: Source, sd: bool) -> Iterator[pd.DataFrame]:
    """Yield each cell's SD, or whether it is filled, after the rows' identifiers."""
    for frame in source.batches(len(imputer.schema_.given)):
        values = imputer.transform_sd(frame) if sd else imputer.filled_cells(frame).astype("int8")
        ids = options.columns(source.ids, frame.columns, "--id")
        yield pd.concat([frame[ids], values.drop(columns=ids, errors="ignore")], axis=1)


def summary(imputer: TableImputer, seen: Overview, draws: int | None, out: Path | None) -> str:
    """Say what was done, and which fills deserve little trust."""
    gapped = imputer.scores_[seen.gaps > 0]
    text = (
        f"Filled {count(seen.gaps.sum(), 'cell')} in {count(len(gapped), 'column')} of "
        f"{count(seen.rows, 'row')}" + f", {count(draws or 0, 'time')}" * bool(draws)
    )
    text += f", into {out}." if out else "."
    if not draws and len(weak := gapped.index[gapped.skill < WEAK]):
        text += f" Fills are hardly better than the mean or commonest level in {listed(weak)}."
    return text


def _free(name: str, frame: pd.DataFrame) -> str:
    while name in frame.columns:
        name = f"_{name}"
    return name
