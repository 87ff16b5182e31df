"""``steadfit stress``: any model and labelled rows in, the evidence out."""

from pathlib import Path
from typing import Annotated, Any

import typer

from steadfit.cli import options
from steadfit.cli.options import Texts, option
from steadfit.cli.terminal import FAILED, about, say, step
from steadfit.errors import InputError


def stress(
    model: options.AnyModel,
    data: options.Data,
    target: options.Outcome = None,
    train: options.Train = None,
    train_where: options.TrainWhere = None,
    rival: Annotated[
        Texts, option("--rival", "[NAME=]MODEL", "Another model to compare with.")
    ] = None,
    trust_pickle: options.TrustPickle = False,
    report: Annotated[Path | None, option("--report", "PAGE", "Write an HTML report.")] = None,
    json: options.Json = None,
    figures: Annotated[
        Path | None, option("--figures", "DIR", "Write each figure as PDF and SVG.")
    ] = None,
    fail_under: Annotated[
        Texts,
        option(
            "--fail-under",
            "[METRIC[@DAMAGE]=]N",
            "Exit with 3 if AUROC (R² for a regression) or METRIC is under N in any condition, "
            "or in those of DAMAGE, such as clean or overall.",
        ),
    ] = None,
    fail_over: Annotated[
        Texts, option("--fail-over", "METRIC[@DAMAGE]=N", "The same, for a metric such as brier.")
    ] = None,
    damage: Annotated[
        Texts,
        option(
            "--damage",
            "NAME[=LEVELS][@A,B]",
            "In place of the default suite: default, random-cells, high-values, low-values, "
            "random-columns, strongest-columns, each-column, each-panel, random-panels, "
            "without=A,B, driven-by@A, copied-gaps, noise, declared-noise, device, device-scale, "
            "rounding, category-errors or swap. Join several with +.",
        ),
    ] = None,
    site: Annotated[
        Path | None,
        option("--site", "FILE", "Also lose data as a site does: its rows, or its profile."),
    ] = None,
    subset: Annotated[
        Texts, option("--subset", "NAME=A,B", "A site that has only these inputs or panels.")
    ] = None,
    cost: Annotated[
        Texts, option("--cost", "NAME=PRICE", "What an input or panel costs; the rest are free.")
    ] = None,
    subsets_per_size: Annotated[
        int | None,
        option("--subsets-per-size", "N", "For the curve by number of inputs; DFCN draws 1000."),
    ] = None,
    subgroup: Annotated[
        Texts, option("--subgroup", "A,B", "Also measure within each value of these columns.")
    ] = None,
    threshold: Annotated[
        float | None, option("--threshold", "RISK", "The risk to act at; else the prevalence.")
    ] = None,
    event: Annotated[
        str | None, option("--event", "CLASS", "The class that a risk is for.")
    ] = None,
    resamples: Annotated[
        int, typer.Option("--resamples", min=0, metavar="N", help="Bootstrap resamples.")
    ] = 1000,
    features: options.Features = None,
    drop: options.Drop = None,
    ids: options.Id = None,
    group: options.Group = None,
    weight: options.Weight = None,
    sites: options.Sites = None,
    where: options.Where = None,
    panel: options.Panel = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    task: options.Task = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure how any model holds up when its inputs go missing or get worse.

    FILE holds labelled rows that the model never saw. Damages are fitted on --train, or else on
    FILE. A scoring command reads the CSV file {input} and writes a line for each row to {output}.
    """
    options.check_outputs([report, json], [data, train, site, *_files([model, *(rival or ())])])
    if figures and figures.exists() and not figures.is_dir():
        raise InputError(f"{figures} is a file. Give a folder for the figures.")
    if train_where and not train:
        raise typer.BadParameter("it needs --train.", param_hint="--train-where")

    from steadfit.cli import fitting
    from steadfit.cli.any_model import inputs_of, outcome_of
    from steadfit.cli.data import has_column, load
    from steadfit.learn.parallel import cluster
    from steadfit.stress import stress_test
    from steadfit.stress.external import open_model
    from steadfit.stress.gate import Limit
    from steadfit.stress.models import unused
    from steadfit.stress.setting import repeating_patients
    from steadfit.stress.subgroups import site_variable

    limits = [Limit.parse(text) for text in fail_under or ()]
    limits += [Limit.parse(text, ceiling=True) for text in fail_over or ()]
    specs: dict[str, str] = {}
    for name, spec in map(_named, [model, *(rival or ())]):
        specs[unused(name, specs)] = spec
    models = {name: open_model(spec, trust_pickle=trust_pickle) for name, spec in specs.items()}
    target = outcome_of(next(iter(models.values())), target)
    if not target:
        raise InputError("Name the column that holds the outcome with --target.")
    table = load(
        data,
        target=target,
        features=features,
        drop=drop,
        ids=ids,
        group=group,
        weight=weight,
        sites=sites,
        where=where,
        categorical=categorical,
        missing=missing,
        sheet=sheet,
    )
    with about(data):
        X, names = inputs_of(table, models.values()), list(table.frame.columns)
        panels = options.panels(panel, X.columns)
        by = options.columns([*filter(None, [sites]), *(subgroup or ())], names, "--subgroup")
        subgroups = {name: table.frame[name] for name in by} | site_variable(table.sites, X)
        if not group:
            named = [*X.columns, *table.undropped_ids]
            for finding in repeating_patients(table.frame[list(dict.fromkeys(named))]):
                raise InputError(
                    f"Column {finding.column!r} looks like a patient number and repeats, so the "
                    "intervals would be too narrow. Name it with --group, or with --drop if the "
                    "rows are independent."
                )
    reference = None
    if train:
        labelled = target if subset and has_column(train, target) else None
        reference = load(train, target=labelled, where=train_where, missing=missing)
    damages: list[Any] = list(damage or ["default"])
    if site:
        damages.append(fitting.like_site(site, table))

    with cluster(scheduler), about(data), step(f"Stressing {', '.join(models)}") as progress:
        result = stress_test(
            models,
            X,
            table.y,
            reference=reference and reference.frame,
            reference_y=reference and reference.y,
            damages=damages,
            panels=panels,
            subsets={k: v.split(",") for k, v in options.pairs(subset, "--subset")},
            costs=_costs(cost),
            subsets_per_size=subsets_per_size,
            subgroups=subgroups,
            groups=table.groups,
            sample_weight=table.weight,
            threshold=threshold,
            event=event,
            task=task,
            categorical=table.categorical,
            missing=table.missing,
            resamples=resamples,
            seed=seed,
            n_jobs=jobs,
            progress=lambda stage, done, total: progress(f"{stage.lower()}, {done} of {total}"),
        )

    for path, write in (
        (json, result.to_json),
        (report, result.to_html),
        (figures, result.figures),
    ):
        if path:
            write(path)
    say(f"\n{result.summary()}\n", err=any(p and options.is_stream(p) for p in (report, json)))
    if written := [str(path) for path in (report, json, figures) if path]:
        say(f"Wrote {', '.join(written)}.")
    if breaches := [sentence for limit in limits for sentence in limit.breaches(result)]:
        more = [f"... and {len(breaches) - 15} more."] * (len(breaches) > 15)
        say("\n  ".join(["Failed:", *breaches[:15], *more]))
        raise typer.Exit(FAILED)
    if limits:
        say("Passed every limit.")


def _named(text: str) -> tuple[str, str]:
    """Split ``NAME=MODEL``, or find a name for a model given alone."""
    from steadfit.stress.external import label_of

    name, sign, spec = text.partition("=")
    if sign and name.replace("-", "_").isidentifier() and not _files([text]):
        return name, spec
    return label_of(text), text


def _files(specs: list[str]) -> list[Path]:
    paths = [path for spec in specs for path in (spec, spec.partition("=")[2])]
    return [Path(path) for path in paths if "{input}" not in path and Path(path).is_file()]


def _costs(values: Texts) -> dict[str, float] | None:
    try:
        return {name: float(text) for name, text in options.pairs(values, "--cost")} or None
    except InputError:
        raise
    except ValueError:
        raise InputError("--cost takes NAME=PRICE, where the price is a number.") from None
