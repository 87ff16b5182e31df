"""Models named on the command line: a file, a function, or a command that scores a CSV file."""

import importlib
import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from steadfit.errors import InputError
from steadfit.store import load
from steadfit.stress.answers import UnscoredError
from steadfit.table.frames import as_frame
from steadfit.table.names import listing

_PICKLES = (".pkl", ".pickle", ".joblib")
_ANSWERS = ("probability", "risk", "prediction")


@dataclass
class Command:
    """A model in any language, run as a command and never through a shell.

    The command reads the CSV file ``{input}``, in which a gap is an empty cell, and writes the
    CSV file ``{output}`` with one line for each row. That has one column (a risk or a number), or
    one for each class; a header is optional. Of other columns, the one named ``probability``,
    ``risk`` or ``prediction`` is read.

    Examples
    --------
    >>> model = Command("Rscript score.R {input} {output}")
    """

    template: str

    def __post_init__(self) -> None:
        try:
            self.words = shlex.split(self.template, posix=os.name != "nt")
        except ValueError as error:
            raise InputError(f"The scoring command cannot be read: {error}.") from None
        if "{input}" not in self.template or "{output}" not in self.template:
            raise InputError(
                "A scoring command needs both {input} and {output}, which stand for the CSV file "
                "that it reads and the one that it writes."
            )
        if shell := [word for word in self.words if word in ("<", ">", "|", "&&", ";")]:
            raise InputError(
                f"A scoring command is not run by a shell, so {shell[0]} has no meaning in it. "
                "Put it in a script that takes the two files as arguments."
            )

    def describe(self) -> dict[str, str]:
        """Describe the model without its arguments, which may hold private paths."""
        return {"Model": f"A scoring command ({Path(self.words[0]).name})."}

    def __call__(self, table: Any) -> pd.DataFrame:
        frame = as_frame(table)
        with tempfile.TemporaryDirectory(prefix="steadfit-") as folder:
            given, answer = Path(folder, "input.csv"), Path(folder, "output.csv")
            frame.to_csv(given, index=False)
            argv = [
                word.replace("{input}", str(given)).replace("{output}", str(answer))
                for word in self.words
            ]
            try:
                done = subprocess.run(
                    argv, stdin=subprocess.DEVNULL, capture_output=True, check=False
                )
            except OSError as error:
                raise InputError(f"{argv[0]} cannot be run: {error.strerror}.") from None
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip()[-600:]
                raise UnscoredError(f"The command ended with status {done.returncode}. {said}")
            if not answer.exists() or not answer.stat().st_size:
                raise UnscoredError("The command wrote nothing to {output}.")
            return _read_answer(answer, len(frame))


def _read_answer(path: Path, rows: int) -> pd.DataFrame:
    lines = pd.read_csv(path, header=None, dtype=str)
    if len(lines) != rows + 1:
        return lines
    header = lines.iloc[0].fillna("").str.strip()
    body = lines.iloc[1:].set_axis(list(header), axis=1)
    each = [name for name in body if name.startswith(("probability_", ".pred_"))]
    each = [name for name in each if name != ".pred_class"]
    if found := each or [name for name in _ANSWERS if name in body][:1]:
        return body[found]
    return body.loc[:, body.columns != ""]  # R writes row names under an empty heading


def open_model(spec: str, *, trust_pickle: bool = False) -> Any:
    """Open a steadfit file, a pickle, ``module:name``, ``file.py:name`` or a scoring command."""
    if "{input}" in spec or "{output}" in spec:
        return Command(spec)
    path = Path(spec)
    if not path.exists() and ":" in spec:
        source, _, name = spec.rpartition(":")
        if all(part.isidentifier() for part in name.split(".")):
            return _imported(source, name)
    if not path.is_file():
        raise InputError(
            f"There is no model file {spec!r}. Give a steadfit file, a pickle, module:function, "
            "or a quoted command with {input} and {output}."
        )
    with path.open("rb") as file:
        pickled = path.suffix.lower() in _PICKLES or file.read(1) == b"\x80"
    if zipfile.is_zipfile(path) or not (pickled or trust_pickle):
        return load(path)
    if not trust_pickle:
        raise InputError(
            f"{path} is a pickle, and opening one runs whatever code it holds. "
            "If you trust its author, add --trust-pickle."
        )
    import joblib

    _look_in(Path.cwd())
    try:
        return joblib.load(path)
    except Exception as error:
        raise InputError(
            f"{path} cannot be unpickled ({type(error).__name__}: {error})."
        ) from error


def label_of(spec: str) -> str:
    """Return a short name for a model, with no folder in it."""
    if "{input}" in spec:
        words = [Path(word) for word in Command(spec).words if "{" not in word]
        return next((word for word in words[1:] if word.suffix), words[0]).stem
    return Path(spec).stem if Path(spec).exists() else spec.rpartition(":")[2]


def _imported(source: str, name: str) -> Any:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise InputError(f"There is no file {source!r}.")
    _look_in(Path(source).resolve().parent if is_file else Path.cwd())
    try:
        module = importlib.import_module(Path(source).stem if is_file else source)
    except Exception as error:
        raise InputError(
            f"{source!r} cannot be imported ({type(error).__name__}: {error})."
        ) from error
    if is_file and Path(module.__file__ or "").resolve() != Path(source).resolve():
        raise InputError(f"{source} has the name of another Python module. Rename the file.")
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        offered = [each for each in vars(module) if not each.startswith("_")]
        raise InputError(f"{source!r} has no {name!r}. It has {listing(offered)}.") from None


def _look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
