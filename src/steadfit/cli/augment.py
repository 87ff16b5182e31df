"""``steadfit augment``: copies of a table with injected noise."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from steadfit.cli import options
from steadfit.cli.options import option
from steadfit.cli.terminal import about, say
from steadfit.errors import InputError, warn


def augment(
    data: options.Data,
    out: options.Out = None,
    target: Annotated[
        options.Texts, option("--target", "A,B", "Outcomes: copied, without noise.")
    ] = None,
    copies: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Extra copies: 1 of training rows, 0 of others."),
    ] = None,
    clean: Annotated[
        bool, typer.Option(help="With extra copies, leave the first copy without noise.")
    ] = True,
    preset: Annotated[
        str | None, option("--preset", "NAME", "DP1 (the default), DP2, DT1, DT2, DB1 or DB2.")
    ] = None,
    rate: Annotated[
        float | None, option("--rate", "SHARE", "The share of cells targeted: 0.03.")
    ] = None,
    sigma: Annotated[
        float | None, option("--sigma", "SCALE", "The scale of numeric noise.")
    ] = None,
    settings: Annotated[
        options.Texts,
        option(
            "--set",
            "[COLUMN.]NAME=VALUE",
            "Any argument of NoiseInjector, as distribution=laplace or infill=model; or one "
            "column's setting, as age.sigma=0.2 or sex.encoding=onehot.",
        ),
    ] = None,
    encode: Annotated[
        bool, typer.Option("--encode", help="Write scaled numbers and codes, not units and labels.")
    ] = False,
    role: Annotated[
        Literal["train", "test", "clean"], typer.Option(help="Whose noise the rows get.")
    ] = "train",
    save: Annotated[Path | None, option("--save", "FILE", "Keep the fitted injector.")] = None,
    model: Annotated[
        Path | None, option("--model", "FILE", "Use a saved injector; do not fit.")
    ] = None,
    features: options.Features = None,
    drop: Annotated[
        options.Texts, option("--drop", "A,B", "Columns to copy without noise.")
    ] = None,
    ids: options.Id = None,
    where: options.Where = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
) -> None:
    """Write a table, and more copies of it with noise in a small share of their cells.

    Split off test rows first. With several copies, the column source_row says which rows belong
    together in a fold. The noise is no privacy guarantee.
    """
    options.check_outputs([out, save], [data, model])
    import steadfit
    from steadfit.cli.data import chosen_rows, missing_codes
    from steadfit.methods.noise import NoiseInjector
    from steadfit.table import collecting, read_table, write_batches

    options.check_formats(out)
    with about(data):
        frame = read_table(data, text=options.possible_names(ids), verbatim=True, sheet=sheet)
        frame = chosen_rows(frame, where).reset_index(drop=True)
        parts = {"--target": target, "--id": ids, "--drop": drop}
        spared = [n for flag, names in parts.items() for n in options.columns(names, frame, flag)]
        inputs = options.columns(features, frame, "--features") or list(frame)
        X = frame[[name for name in inputs if name not in spared]]
        if model is None:
            if not (target or features):
                warn("No --target was given, so an outcome would get noise like any other column.")
            given = {"preset": preset and preset.upper(), "rate": rate, "sigma": sigma}
            if role == "test":
                given |= {"test_rate": rate, "test_sigma": sigma}
            codes = missing_codes(missing, list(frame))
            injector = NoiseInjector(
                output="encoded" if encode else "original",
                categorical=options.columns(categorical, X, "--categorical") or None,
                missing={name: codes[name] for name in X if name in codes} or None,
                random_state=seed,
            )
            injector.set_params(**{name: v for name, v in given.items() if v is not None})
            injector.set_params(**_read_settings(settings, injector.get_params(), list(X)))
            with collecting():  # the rows are read again below, and warned of there
                injector.fit(X)
        else:
            if any(o is not None for o in (preset, rate, sigma, settings, categorical, missing)):
                raise InputError("A saved injector keeps its settings. Leave them or --model out.")
            if not isinstance(injector := steadfit.load(model), NoiseInjector):
                raise InputError(f"{model} holds a {type(injector).__name__}, no NoiseInjector.")
        if role != "clean" and not any(role in step.noise for step in injector.steps_):
            say(f"These settings give {role} rows no noise.")
        count = int(role == "train") if copies is None else copies
        noisy = injector.iter_copies(X, count, clean and count > 0, role, seed)
        rows = write_batches(_joined(noisy, frame, injector, numbered=count > 0), out)
    if save is not None:
        steadfit.save(injector, save)
    say(f"Wrote {rows:,} rows: {count + 1} × {len(frame):,}.")


def _joined(copies: Iterator[Any], frame: Any, injector: Any, numbered: bool) -> Iterator[Any]:
    """Put each copy beside the columns that are no inputs."""
    import pandas as pd

    from steadfit.table import find_column

    used = {find_column(name, frame) for name in injector.schema_.names}
    for number, copy in enumerate(copies):
        if injector.layout_ is None:
            table = frame.assign(**dict(copy.items()))
        else:
            table = pd.concat([frame[[name for name in frame if name not in used]], copy], axis=1)
        for name, values in {"source_row": frame.index + 1, "copy": number}.items():
            while name in table:
                name += "_"
            if numbered:
                table[name] = values
        yield table


def _read_settings(texts: options.Texts, known: Any, columns: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, text in options.pairs(texts, "--set"):
        column, _, name = key.rpartition(".")
        value = _value(text, name)
        if not column:
            if name not in known:
                raise InputError(f"--set has no setting {name!r}. It takes {', '.join(known)}.")
            found[name] = value
        elif name == "encoding":
            found.setdefault("encodings", {})[column] = text.split(",")
        else:
            column = column if "__" in column else options.column(column, columns, "--set")
            found.setdefault("per_column", {}).setdefault(column, {})[name] = value
    return found


def _value(text: str, name: str) -> Any:
    words = {"true": True, "false": False, **({"none": None} if name == "infill" else {})}
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return words.get(text.strip().lower(), text.strip())
