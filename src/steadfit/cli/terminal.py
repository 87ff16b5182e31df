"""What a command tells its user. It goes to standard error, leaving the output for data."""

import functools
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import typer

from steadfit.errors import InputError, InputWarning
from steadfit.lazy import MissingExtraError

FAILED = 3
"""The exit status when a limit is not met: 1 is for bad input, and 2 for a bad option."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", *, err: bool = True) -> None:
    """Print a line. Control characters from a user's table are shown, not obeyed."""
    typer.echo(_CONTROL.sub(lambda found: repr(found[0])[1:-1], text), err=err)


@contextmanager
def step(doing: str) -> Iterator[Callable[[str], None]]:
    """Announce a long piece of work and then its duration; yield a way to say how far it is.

    A terminal shows a spinner with the latest news. A log gets a line at most every ten seconds.
    """
    spinner: Any = None
    start = told = time.perf_counter()

    def progress(news: str) -> None:
        nonlocal told
        if spinner:
            spinner.update(Text(_CONTROL.sub("?", f"{doing}: {news}")))
        elif time.perf_counter() - told > 10:
            told = time.perf_counter()
            say(f"  {news}")

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        spinner = Console(stderr=True).status(Text(_CONTROL.sub("?", doing)))
    else:
        say(f"{doing} ...")
    with spinner or nullcontext():
        yield progress
    took = f"{time.perf_counter() - start:.1f} s"
    say(f"{doing}: {took}" if spinner else f"  done in {took}")


@contextmanager
def about(path: object) -> Iterator[None]:
    """Name the file in any :class:`InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from error


def plainly(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command show each warning once, and end any failure with one message."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with _warnings_once():
                command(**arguments)
        except (typer.Exit, typer.Abort, typer.BadParameter):
            raise
        except KeyboardInterrupt:
            say("Stopped. Any file that was being replaced is as it was.")
            raise typer.Exit(130) from None
        except BrokenPipeError:
            # The reader, such as head, has what it wants. Python would flush again on leaving.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(141) from None
        except Exception as error:
            if os.environ.get("STEADFIT_TRACEBACK"):
                raise
            say(f"Error: {_explain(error)}")
            raise typer.Exit(1) from None

    return run


def _explain(error: Exception) -> str:
    if isinstance(error, InputError | MissingExtraError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows (--where) or columns (--features)."
    return (
        f"steadfit failed unexpectedly ({type(error).__name__}: {error}). "
        "To see where, run it again with STEADFIT_TRACEBACK=1 in the environment."
    )


@contextmanager
def _warnings_once() -> Iterator[None]:
    seen: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        # A fold or a batch repeats a warning with other counts; a quoted name makes it another.
        kind = re.sub(r"('[^']*')|\d[\d,.]*", lambda found: found[1] or "", str(message))
        if kind not in seen:
            seen.add(kind)
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        yield
