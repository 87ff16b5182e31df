"""``steadfit features``: last values from a long table of events."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from steadfit.cli import options
from steadfit.cli.options import option
from steadfit.cli.terminal import say
from steadfit.errors import InputError


def features(
    events: Annotated[
        Path, typer.Argument(metavar="EVENTS", help="A table of id, time, signal and value.")
    ],
    samples: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Ids and times. Its other columns are carried along."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="One time for every sample, or else for every id."),
    ] = None,
    window: Annotated[
        options.Texts,
        typer.Option(
            metavar="[SIGNAL=]LENGTH",
            help="How far back to look, such as 365d, 6h, 90 or ever (the default). With only "
            "SIGNAL=LENGTH or A,B=LENGTH, only those signals are written.",
        ),
    ] = None,
    out: options.Out = None,
    id: Annotated[str | None, option("--id", "COLUMN", "The patient. By default, id.")] = None,
    time: Annotated[
        str | None, option("--time", "COLUMN", "Dates or numbers. By default, time.")
    ] = None,
    signal: Annotated[str | None, option("--signal", "COLUMN", "What was measured.")] = None,
    value: Annotated[
        str | None, option("--value", "COLUMN", "The result: a number or a word.")
    ] = None,
    sample_id: Annotated[
        str | None, option("--sample-id", "COLUMN", "If not as in the events.")
    ] = None,
    sample_time: Annotated[
        str | None, option("--sample-time", "COLUMN", "If not as in the events.")
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="What numeric times count, such as min.")
    ] = None,
    date_order: Annotated[
        Literal["day", "month"] | None, typer.Option(help="Which comes first in 01/02/2024.")
    ] = None,
    before: Annotated[
        bool, typer.Option("--before", help="Do not read events at exactly the sample's time.")
    ] = False,
    ages: Annotated[bool, typer.Option(help="Write each value's age, as SIGNAL_age.")] = True,
    missing: Annotated[
        options.Texts, typer.Option(metavar="CODE", help="A value that means none, such as -1.")
    ] = None,
) -> None:
    """Turn events into one row for each sample, with each signal's last value and its age.

    No event after a sample's time is read. Of several at one time, the last in the file counts.
    """
    options.check_outputs([out], [events, samples])
    if samples is None and at is None:
        raise InputError("Give the samples' times with --samples FILE, or one time with --at.")
    from steadfit.table import write_batches
    from steadfit.table.events import Extraction

    options.check_formats(out)
    named, others = _windows(window or [])
    extraction = Extraction(
        named or others or "ever",
        others=others if named else None,
        at=at,
        inclusive=not before,
        ages=ages,
        id=id,
        time=time,
        signal=signal,
        value=value,
        sample_id=sample_id,
        sample_time=sample_time,
        time_unit=time_unit,
        date_order=date_order,
        missing=[code for text in missing or () for code in text.split(",")],
    )
    write_batches(extraction.run(events, samples), out)
    if out is not None:
        say(f"Wrote {extraction.summary} to {out}.")


def _windows(texts: list[str]) -> tuple[dict[str, str], str | None]:
    named, plain = {}, [text for text in texts if "=" not in text]
    if len(plain) > 1:
        raise InputError(f"Only one --window may be without a signal, but these are: {plain}.")
    for signals, _, length in (text.rpartition("=") for text in texts if "=" in text):
        # A comma and a space are part of a name, as in "Bilirubin, total".
        for name in re.split(r",(?! )", signals):
            named[name] = length
    return named, plain[0] if plain else None
