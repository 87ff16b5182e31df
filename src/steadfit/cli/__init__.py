"""The command line. A command's module imports the heavy libraries only when the command runs."""

import atexit
import gc
import importlib
import os
import signal
import sys
import threading
from typing import Annotated

import typer

from steadfit import __version__
from steadfit.cli.terminal import plainly

COMMANDS = (
    "demo",
    "fit",
    "predict",
    "stress",
    "check",
    "recalibrate",
    "serve",
    "impute",
    "augment",
    "features",
)

app = typer.Typer(
    name="steadfit",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"steadfit {__version__}")
        raise typer.Exit


@app.callback()
def _steadfit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tabular models that keep working when inputs go missing or get noisy."""


for _name in COMMANDS:
    app.command(_name)(plainly(getattr(importlib.import_module(f"{__name__}.{_name}"), _name)))


def main() -> None:
    """Run the command that the process's arguments name."""
    # The libraries make many objects that live to the end. Searching them for garbage, again
    # and again while they load and once more on leaving, would be a third of a short command.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)
    # Leaving by an exception, and not at once, lets a write in progress remove its temporary file.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="steadfit")
    except SystemExit as leaving:
        # A fold can still be training after a failure, and torch aborts if Python ends under it.
        if leaving.code and "torch" in sys.modules and threading.active_count() > 1:
            atexit._run_exitfuncs()
            sys.stdout.flush()
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        raise
