"""From a path to something to read: its format, its packing and its encoding."""

import io
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from steadfit.errors import InputError

SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".parq", ".pq")
STATISTICAL = (".dta", ".sas7bdat", ".xpt")
_SIGNATURES = {b"PAR1": ".parquet", b"PK\x03\x04": ".xlsx", b"\xd0\xcf\x11\xe0": ".xls"}
_UNREAD = (".zip", ".xz", ".7z", ".sav", ".rds", ".rdata", ".feather", ".pdf", ".docx", ".pkl")
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf_16", "cp1252": "cp1252"}
_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def suffix_of(path: Path) -> str:
    """Return the suffix that gives a file's format, in lower case and before any ``.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in _PACKINGS else path).suffix.lower()


def format_of(path: Path) -> str:
    """Return the suffix of the format that a file has, whatever its own name says."""
    if path.is_dir():
        return ".parquet"
    if (suffix := suffix_of(path)) in _UNREAD:
        raise InputError(f"{suffix} files cannot be read. Unpack it, or save it as CSV or Parquet.")
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise InputError("The file is empty.")
    if start == b"PAR1" and suffix in (".csv", ".tsv", ".txt"):
        return suffix  # a column may be named PAR1
    # Many systems export tab-separated text under the name .xls.
    return _SIGNATURES.get(start, ".tsv" if suffix == ".xls" else suffix)


def open_text(path: Path, encoding: str) -> TextIO:
    """Open a text file, compressed or not."""
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def open_bytes(path: Path) -> pa.NativeFile:
    """Open a file, unpacking it as its suffix says."""
    return pa.input_stream(str(path), compression=_PACKINGS.get(path.suffix.lower()))


def encoding_of(path: Path) -> str:
    """Name a file's encoding, judged from the first stretch that is not plain ASCII."""
    with open_bytes(path) as stream:
        blocks = iter(lambda: stream.read(2**16), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
        if sample is None:
            return "utf-8"
        sample += stream.read(2**16)
    from charset_normalizer import from_bytes

    if len(sample) == 2**17:  # end on a whole character, in UTF-16 and in UTF-8
        end = max(sample.rfind(b"\n"), sample.rfind(b"\r"))
        sample = sample[: (end + 2) // 2 * 2].rstrip(bytes(range(0xC2, 0xF5)))
    # The library's favourite can be Windows-1252 for UTF-8 with few words, so the order is ours.
    found = from_bytes(sample, cp_isolation=list(_ENCODINGS), threshold=1.0)
    possible = {match.encoding for match in found}
    for name, codec in _ENCODINGS.items():
        if name in possible:
            return codec
    raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


@contextmanager
def seekable(path: Path) -> Iterator[Path]:
    """Copy a pipe, which can be read only once, to a private file."""
    if path.is_dir() or path.is_file():
        yield path
        return
    with path.open("rb") as pipe, tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder) / path.name).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    """Turn a failure to read into an :class:`InputError` that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: There is no such file.") from None
    except UnicodeError:
        raise InputError(f"{path}: The file mixes encodings. Save it again as UTF-8.") from None
    except Exception as error:
        damaged = isinstance(
            error, OSError | ValueError | EOFError | struct.error | pa.ArrowException
        )
        if not damaged and "fastexcel" not in type(error).__module__:
            raise
        cause = getattr(error, "strerror", None) or str(error).strip().split("\n")[0]
        raise InputError(f"{path}: The file cannot be read ({cause}). Is it whole?") from error
