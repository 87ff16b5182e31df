"""``steadfit predict``: a model and a table in, one prediction for each row out."""

from typing import Annotated

import typer

from steadfit.cli import options
from steadfit.cli.options import option
from steadfit.cli.terminal import about, say


def predict(
    model: options.Model,
    data: options.Data,
    out: options.Out = None,
    ids: options.Id = None,
    where: options.Where = None,
    missing: options.Missing = None,
    unavailable: options.Unavailable = None,
    error_sd: options.ErrorSd = None,
    rescale: options.Rescale = None,
    accept: options.Accept = None,
    level: Annotated[
        float | None,
        option("--level", "0.9", "Add a set of classes, or an interval, with this coverage."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add contributions, and what to measure next.")
    ] = False,
    sheet: options.Sheet = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Score a table of any length, in order.

    FILE may also be a folder of Parquet files. A column on another scale than in training stops
    the command; single cells far outside the training range are named in the far_out column.
    """
    options.check_outputs([out], [model, data])
    options.check_formats(out)

    from steadfit.cli.streaming import Job, Tally, partitions, stream
    from steadfit.cli.using import accepted, open_scorer
    from steadfit.learn.parallel import cluster, limited
    from steadfit.table import write_batches

    scorer = open_scorer(model, missing, unavailable, error_sd, rescale, level, explain)
    job, tally = Job(scorer, data, ids, where, sheet, accepted(accept, scorer)), Tally(scorer)
    if scheduler and not data.is_dir():
        raise typer.BadParameter("it needs a folder of Parquet files.", param_hint="--scheduler")
    with cluster(scheduler), limited(jobs), about(data):
        frames = partitions(job, tally, remote=bool(scheduler)) or stream(job, tally)
        rows = write_batches(frames, out)
    tally.warn()
    say(f"Scored {rows:,} row{'s' * (rows != 1)}{f' into {out}' if out else ''}; {scorer.meaning}")
