"""The options that commands share, and how their text is read.

A command lists the ones it takes, as ``drop: options.Drop = None``, and passes them to
:func:`steadfit.cli.data.load`.
"""

import os
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from steadfit.atomic import check_writable, is_stream
from steadfit.errors import InputError


def option(flag: str, metavar: str, text: str, **more: Any) -> Any:
    """Declare an option that shows no default."""
    return typer.Option(flag, metavar=metavar, help=text, show_default=False, **more)


def _limit_arrow(jobs: int | None) -> int | None:
    """Hold the reading and writing of files, which go by Arrow's count of cores, to ``--jobs``."""
    if jobs and jobs > 0:
        import pyarrow as pa

        pa.set_cpu_count(min(jobs, pa.cpu_count()))
    return jobs


Texts = list[str] | None

Data = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, TSV, Parquet, xlsx, JSON Lines, Stata or SAS.")
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
AnyModel = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A steadfit file, module:function, a pickle, or 'COMMAND {input} {output}'.",
    ),
]
TrustPickle = Annotated[
    bool, typer.Option("--trust-pickle", help="Open pickles, which runs any code that they hold.")
]
Train = Annotated[Path | None, option("--train", "FILE", "The rows that the model was fitted on.")]
TrainWhere = Annotated[
    Texts, option("--train-where", "COLUMN=VALUE", "As --where, for the rows of --train.")
]
Outcome = Annotated[
    str | None, option("--target", "COLUMN", "The outcome; a steadfit file knows its own.")
]
Json = Annotated[Path | None, option("--json", "FILE", "Write the results as JSON.")]
Out = Annotated[
    Path | None,
    option("--out", "FILE", "CSV, Parquet, xlsx or JSON Lines. Else CSV on standard output."),
]
Target = Annotated[str, option("--target", "COLUMN", "The outcome.")]
Features = Annotated[Texts, option("--features", "A,B", "Use only these columns as inputs.")]
Drop = Annotated[Texts, option("--drop", "A,B", "Do not use these columns.")]
Keep = Annotated[
    Texts, option("--keep", "A,B", "Use these columns although a check objects to them.")
]
Id = Annotated[
    Texts, option("--id", "A,B", "Columns that identify a row: never inputs, copied to outputs.")
]
Group = Annotated[
    str | None,
    option("--group", "COLUMN", "The patient, where patients repeat: never split across folds."),
]
Weight = Annotated[str | None, option("--weight", "COLUMN", "Each row's weight.")]
Sites = Annotated[
    str | None, option("--sites", "COLUMN", "Each row's hospital or unit: measured apart.")
]
Where = Annotated[
    Texts,
    option("--where", "COLUMN=VALUE", "Use only these rows. Also COLUMN=A,B and COLUMN!=VALUE."),
]
Panel = Annotated[Texts, option("--panel", "NAME=A,B", "Columns that go missing together.")]
Categorical = Annotated[
    Texts, option("--categorical", "A,B", "Columns whose numbers are category codes.")
]
Missing = Annotated[
    Texts,
    option("--missing", "CODE", "A code that means missing, such as -999. Also COLUMN=CODE."),
]
ErrorSd = Annotated[
    Texts,
    option(
        "--error-sd", "COLUMN=SD", "A column's measurement error: an SD, or the column holding it."
    ),
]
Unavailable = Annotated[
    Texts, option("--unavailable", "A,B", "Columns that this site cannot supply or trust.")
]
Rescale = Annotated[
    Texts,
    option(
        "--rescale",
        "COLUMN=FACTOR",
        "Multiply a column into the model's unit: 1/88.4, or 1.8,+32 with an offset.",
    ),
]
Accept = Annotated[
    Texts, option("--accept", "A,B", "Columns that are right although their scale looks wrong.")
]
Task = Annotated[
    Literal["classification", "binary", "multiclass", "regression"] | None,
    typer.Option("--task", help="By default, read from the outcome.", show_default=False),
]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="The random seed.")]
Sheet = Annotated[
    str | None, option("--sheet", "NAME", "A workbook's sheet; else the first large one.")
]
Jobs = Annotated[
    int | None,
    option("--jobs", "N", "How many threads; by default, every core.", callback=_limit_arrow),
]
Scheduler = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Run on the Dask cluster at this address.")
]


def column(name: str, available: Iterable[object], flag: str) -> str:
    """Return the column that a name means. Case and surrounding spaces need not match."""
    import difflib

    names = [str(each) for each in available]
    if found := _matches(name, names):
        return found
    near = difflib.get_close_matches(name, names, n=1)
    hint = (
        f"Did you mean {near[0]!r}?"
        if near
        else f"The columns are {', '.join(map(repr, names[:40]))}{', ...' * (len(names) > 40)}."
    )
    raise InputError(f"{flag} names {name!r}, but there is no such column. {hint}")


def columns(values: Sequence[str] | None, available: Iterable[object], flag: str) -> list[str]:
    """Return the columns of a repeatable, comma-separated option. A name may hold commas."""
    names, found = [str(each) for each in available], []
    for value in values or ():
        parts = value.split(",")
        while parts:
            runs = range(min(len(parts), 1 + max(n.count(",") for n in ["", *names])), 1, -1)
            length = next((n for n in runs if _matches(",".join(parts[:n]), names)), 1)
            name, parts = ",".join(parts[:length]), parts[length:]
            if name.strip():
                found.append(column(name, names, flag))
    return list(dict.fromkeys(found))


def possible_names(values: Sequence[str] | None) -> list[str]:
    """Return every name that :func:`columns` could find, before a file's columns are known."""
    lists = [value.split(",") for value in values or ()]
    return [",".join(p[i:j]) for p in lists for i, j in combinations(range(len(p) + 1), 2)]


def pairs(
    values: Sequence[str] | None, flag: str, available: Iterable[object] | None = None
) -> list[tuple[str, str]]:
    """Split each ``NAME=VALUE``. With ``available``, the name must be one of those columns."""
    names, found = [str(each) for each in available] if available is not None else [], []
    for value in values or ():
        signs = [at for at, letter in enumerate(value) if letter == "=" and at]
        if not signs:
            raise InputError(f"{flag} takes NAME=VALUE, but was given {value!r}.")
        at = next((at for at in signs if _matches(value[:at], names)), signs[0])
        name = value[:at].strip() if available is None else column(value[:at], names, flag)
        found.append((name, value[at + 1 :]))
    return found


def panels(
    values: Sequence[str] | None, available: Iterable[object]
) -> dict[str, list[str]] | None:
    """Read ``--panel``."""
    names, found = list(available), dict[str, list[str]]()
    for name, members in pairs(values, "--panel"):
        found.setdefault(name, []).extend(columns([members], names, "--panel"))
    return found or None


def error_sds(
    values: Sequence[str] | None,
    unavailable: Sequence[str] | None,
    inputs: Iterable[object],
    available: Iterable[object] | None,
) -> dict[str, float | str]:
    """Read ``--error-sd`` and ``--unavailable``, given the inputs and, if known, all columns."""
    inputs, found = list(inputs), dict[str, float | str]()
    names = None if available is None else list(available)
    for name, text in pairs(values, "--error-sd", inputs):
        try:
            found[name] = sd = float(text)
        except ValueError:
            found[name] = text if names is None else column(text, names, "--error-sd")
            continue
        if not sd >= 0:
            raise InputError(f"--error-sd must be 0 or more, but for {name!r} it is {text}.")
    return found | dict.fromkeys(columns(unavailable, inputs, "--unavailable"), float("inf"))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Stop before any long work if an output cannot be written or would replace an input."""
    taken = [(path, "one of this command's inputs") for path in inputs if path is not None]
    for output in outputs:
        if output is None or is_stream(output):
            continue
        for other, role in taken:
            if _same(output, other):
                raise InputError(f"The output {output} is also {role}. Choose another name.")
            if other.is_dir() and output.resolve().is_relative_to(other.resolve()):
                raise InputError(f"The output {output} is inside {other}. Put it elsewhere.")
        check_writable(output)
        taken.append((output, "another output"))


def check_formats(*tables: Path | None) -> None:
    """Stop before any long work if a table cannot be written in the format that its name asks."""
    from steadfit.table import check_format

    for path in filter(None, tables):
        check_format(path)


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.normcase(one.resolve()) == os.path.normcase(other.resolve())


def _matches(name: str, names: list[str]) -> str | None:
    from steadfit.table import find_column

    found: str | None = name if name in names else find_column(name, names)
    return found
