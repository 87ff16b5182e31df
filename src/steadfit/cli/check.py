"""``steadfit check``: audit a new site's file before the model is run on it."""

from pathlib import Path
from typing import Annotated

import typer

from steadfit.atomic import write_text
from steadfit.cli import options
from steadfit.cli.options import option
from steadfit.cli.terminal import FAILED, about, say, step
from steadfit.errors import InputError


def check(
    model: options.AnyModel,
    data: options.Data,
    train: options.Train = None,
    train_where: options.TrainWhere = None,
    target: options.Outcome = None,
    profile: Annotated[
        Path | None,
        option("--profile", "FILE", "Write the site's aggregates, for fit --site. It has no rows."),
    ] = None,
    json: options.Json = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 3 if anything is found.")
    ] = False,
    trust_pickle: options.TrustPickle = False,
    where: options.Where = None,
    drop: options.Drop = None,
    group: options.Group = None,
    missing: options.Missing = None,
    rescale: options.Rescale = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
) -> None:
    """Audit a new site's file, which needs no outcome.

    Finds absent columns, new gaps, unseen categories and probable changes of unit, and says what
    gaps like these cost at the training site: measured on --train, or else estimated from the
    model file. --target, --drop and --group refer to the columns of --train.
    """
    options.check_outputs(
        [profile, json], [data, train, None if "{input}" in model else Path(model)]
    )
    for flag, given in (("--train-where", train_where), ("--group", group)):
        if given and not train:
            raise typer.BadParameter("it needs --train.", param_hint=flag)

    from steadfit.cli.any_model import inputs_of, outcome_of
    from steadfit.cli.data import has_column, load
    from steadfit.cli.using import open_scorer
    from steadfit.stress import check_site
    from steadfit.stress.external import open_model

    fitted = open_model(model, trust_pickle=trust_pickle)
    rows = load(data, where=where, sheet=sheet).frame
    if missing or rescale:
        scorer = open_scorer(Path(model), missing, None, None, rescale)
        fitted, rows = scorer.model, scorer.rescaled(rows)
    known = None
    if train:
        outcome = outcome_of(fitted, target)
        outcome = outcome if outcome and (target or has_column(train, outcome)) else None
        known = load(train, target=outcome, drop=drop, group=group, where=train_where)
    with about(data), step("Checking"):
        found = check_site(
            fitted,
            rows,
            reference=None if known is None else inputs_of(known, [fitted]),
            reference_y=known and known.y,
            groups=known and known.groups,
            seed=seed,
        )
    say(found.summary(), err=any(path and options.is_stream(path) for path in (profile, json)))
    if profile and found.profile is None:
        raise InputError(f"{data} has {found.rows} rows: too few to describe without showing them.")
    for path, result in ((profile, found.profile), (json, found)):
        if path and result:
            write_text(path, result.to_json())
            say(f"Wrote {path}.")
    if strict and found.findings:
        raise typer.Exit(FAILED)
