"""``steadfit impute``: a table with gaps in, the same table without them out."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from steadfit.cli import options
from steadfit.cli.options import option
from steadfit.cli.terminal import about, say, step


def impute(
    data: options.Data,
    out: options.Out = None,
    method: Annotated[
        Literal["robust", "htree", "mfcl"] | None,
        typer.Option("--method", help="By default, robust.", show_default=False),
    ] = None,
    accurate: Annotated[
        options.Texts,
        option(
            "--accurate", "RECORDED=ACCURATE", "Complete a column that only validated rows have."
        ),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(
            "--draws",
            min=1,
            metavar="M",
            help="Write M random completions, one below another, in place of the best guess.",
            show_default=False,
        ),
    ] = None,
    model: Annotated[
        Path | None, option("--model", "FILE", "Use this fit if it exists; else save the fit here.")
    ] = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Fit again, and replace the file that --model names.")
    ] = False,
    marks: Annotated[
        Path | None, option("--marks", "FILE", "Write 1 for each filled cell and 0 for the others.")
    ] = None,
    sd: Annotated[
        Path | None, option("--sd", "FILE", "Write the SD of each filled cell, 0 for the others.")
    ] = None,
    report: Annotated[
        Path | None, option("--report", "FILE.html", "Distributions, and scores on hidden cells.")
    ] = None,
    effort: Annotated[
        Literal["fast", "default", "thorough"] | None,
        typer.Option("--effort", help="For the robust method.", show_default=False),
    ] = None,
    features: options.Features = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    ids: options.Id = None,
    where: options.Where = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    accept: options.Accept = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Fill a table's gaps, and correct measurement error.

    Observed cells, and columns that are not modelled, are written back as they were. With a saved
    --model, the table may be of any length.
    """
    reused = model if model and model.exists() and not refit else None
    options.check_outputs([out, marks, sd, report, None if reused else model], [data, reused])
    if refit and not model:
        raise typer.BadParameter("it needs --model.", param_hint="--refit")
    if effort and method not in (None, "robust"):
        raise typer.BadParameter("only the robust method has it.", param_hint="--effort")

    from steadfit.cli import filling
    from steadfit.learn.parallel import limited
    from steadfit.report.imputation import imputation_report
    from steadfit.store import save
    from steadfit.table import collecting, write_batches

    options.check_formats(out, marks, sd)
    source = filling.Source(data, ids, where, sheet)
    choices = filling.Choices(method, accurate, effort, features, drop, categorical, missing)
    with limited(jobs):
        if reused:
            imputer = filling.reopen(reused, choices)
        else:
            imputer, source = filling.fit(source, choices, keep, seed)
            if model:
                save(imputer, model)
                say(f"Saved the fit as {model}.")
        with about(data):
            seen = filling.survey(imputer, source, accept, reused=bool(reused))
        # The survey has warned of every cell that could not be read.
        with collecting(), about(data):
            with step("Filling") as progress:
                write_batches(filling.completed(imputer, source, draws, seed, progress), out)
            if marks:
                write_batches(filling.per_cell(imputer, source, sd=False), marks)
            if sd:
                write_batches(filling.per_cell(imputer, source, sd=True), sd)
        if report:
            imputation_report(imputer, seen, report)
    say(filling.summary(imputer, seen, draws, out))
