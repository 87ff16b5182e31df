"""Writing a file so that a failure leaves the earlier one whole."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from steadfit.errors import InputError

Name = str | os.PathLike[str]


@contextmanager
def replacing(path: Name) -> Iterator[Path]:
    """Yield a temporary name with the suffix of ``path``; if all goes well, it becomes ``path``.

    The contents reach the disk before the name changes. A file that is replaced keeps its
    permissions, and a symbolic link still points to it. A pipe or a device is written, not
    replaced, once the contents are complete.
    """
    if is_stream(path):
        with tempfile.TemporaryDirectory() as folder:
            yield (temporary := Path(folder) / Path(path).name)
            with temporary.open("rb") as source, Path(path).open("ab") as sink:
                shutil.copyfileobj(source, sink)
        return
    check_writable(path)
    target = Path(path).resolve()
    # The name's end picks the format, also through a link; its start may go, to fit the name limit.
    temporary = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-60:]}")
    try:
        # Private from the first byte if the earlier file may have been.
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        _flush(temporary, os.O_RDWR)
        if target.exists():
            _copy_access(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename) == str(temporary)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # Windows and some network file systems cannot flush a folder
        _flush(target.parent, os.O_RDONLY)


def write_text(path: Name, text: str) -> None:
    """Write a file in UTF-8, by :func:`replacing`."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def is_stream(path: Name) -> bool:
    """Whether the name is a pipe, a device or an open descriptor such as ``/dev/stdout``."""
    path = Path(path).absolute()
    if str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(path: Name) -> None:
    """Raise :class:`InputError` if :func:`replacing` could not make this file."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise InputError(f"Cannot write {path}: it or its folder is read-only. Choose another.")


def _copy_access(source: Path, copy: Path) -> None:
    if hasattr(os, "chown"):
        found = source.stat()
        for owner in ((-1, found.st_gid), (found.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(copy, *owner)
    with suppress(PermissionError):  # a share that has no modes
        shutil.copymode(source, copy)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
