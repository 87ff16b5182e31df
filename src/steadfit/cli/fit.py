"""``steadfit fit``: a table in, a model and its evidence out."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from steadfit.atomic import write_text
from steadfit.cli import options
from steadfit.cli.options import Texts, option
from steadfit.cli.terminal import about, say, step


def fit(
    data: options.Data,
    target: options.Target,
    out: Annotated[Path, option("--out", "MODEL", "The model file to write.")],
    report: Annotated[
        Path | None, option("--report", "PAGE", "Measure the model, and write an HTML report.")
    ] = None,
    test: Annotated[
        Path | None,
        option("--test", "FILE", "Measure on these rows, and not on rows held out of FILE."),
    ] = None,
    test_where: Annotated[
        Texts, option("--test-where", "COLUMN=VALUE", "As --where, for the rows of --test.")
    ] = None,
    features: options.Features = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    ids: options.Id = None,
    group: options.Group = None,
    weight: options.Weight = None,
    sites: options.Sites = None,
    where: options.Where = None,
    panel: options.Panel = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    error_sd: options.ErrorSd = None,
    grade: Annotated[
        Texts,
        option("--grade", "COLUMN=LABELS", "The column that holds a reading's grade or device."),
    ] = None,
    site: Annotated[
        Path | None,
        option("--site", "FILE", "Train for a site: its rows, or its profile from steadfit check."),
    ] = None,
    task: options.Task = None,
    method: Annotated[
        Literal["robust", "mfcl", "dfcn", "mask"],
        typer.Option(help="The default model, or a published method."),
    ] = "robust",
    effort: Annotated[
        Literal["fast", "default", "thorough"] | None,
        typer.Option(help="How long the default model trains.", show_default=False),
    ] = None,
    settings: Annotated[
        Texts,
        option("--set", "NAME=VALUE", "Any argument of the estimator, as a word or as JSON."),
    ] = None,
    device: Annotated[
        str | None, option("--device", "NAME", "Where networks train: cpu, cuda, cuda:1, mps.")
    ] = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a model that keeps working when inputs go missing or get noisy.

    The saved model is fitted on all rows. The report measures rows that the measured model never
    saw: those of --test, or else a held-out part, or cross-validation if the table is small.
    """
    options.check_outputs([out, report], [data, test, site])
    if test_where and not test:
        raise typer.BadParameter("it needs --test.", param_hint="--test-where")

    from steadfit.cli import fitting
    from steadfit.cli.data import load, stop_on_findings
    from steadfit.learn.parallel import cluster, limited
    from steadfit.learn.quality import companions
    from steadfit.store import save
    from steadfit.table import read_outcome

    table = load(
        data,
        target=target,
        features=features,
        drop=drop,
        keep=keep,
        ids=ids,
        group=group,
        weight=weight,
        sites=sites,
        where=where,
        categorical=categorical,
        missing=missing,
        verbatim=True,
        sheet=sheet,
    )
    with about(data):
        labels = read_outcome(table.y, task)
        table, quality = fitting.with_quality(table, error_sd, grade)
        panels = options.panels(panel, table.X.columns)
    flags: dict[str, tuple[str, Any]] = {
        "--panel": ("panels", panels),
        "--error-sd": ("error_sd", quality["error_sd"]),
        "--grade": ("grades", quality["grades"]),
        "--site": ("rehearse", site and fitting.like_site(site, table)),
        "--effort": ("effort", effort),
        "--device": ("device", device),
        "--categorical": ("categorical", table.categorical),
        "--missing": ("missing", table.missing),
        "--seed": ("random_state", seed),
    }
    model = fitting.estimator(method, labels.task, flags, settings)
    with about(data):
        stop_on_findings(
            table, labels, grouped=bool(group), exclude=companions(quality["error_sd"])
        )
    held = fitting.test_table(test, test_where, data, table, labels) if test else None
    say(fitting.outline(table, labels))
    if sites and not (report or test):
        say(f"{table.sites.name} is no input. Add --report to measure the model at each site.")

    result = None
    with cluster(scheduler), limited(jobs), about(data):
        with step(f"Fitting {type(model).__name__}"):
            fitted = fitting.fitted(model, table)
        if report or held:
            with step("Measuring on rows that the measured model never saw") as progress:
                result = fitting.measure(
                    model, fitted, table, held, progress, panels=panels, seed=seed
                )

    # The page is drawn first, so that a failure in it leaves neither file changed.
    page = result.to_html() if result and report else ""
    save(fitted, out)
    if report:
        write_text(report, page)
    say(f"\n{fitting.summary(fitted, result)}\n", err=options.is_stream(out))
    say(f"Saved the model to {out}" + (f" and the report to {report}." if report else "."))
