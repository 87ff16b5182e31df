"""Writing and reading the zip that is a model file."""

import hashlib
import json
import os
import zipfile
import zlib
from typing import Any

import safetensors
import safetensors.numpy

from steadfit import __version__
from steadfit.atomic import replacing
from steadfit.errors import InputError
from steadfit.limits import MODEL_BYTES
from steadfit.store.registry import ESTIMATORS, ModelText
from steadfit.store.state import Parts, UnknownClassError, pack, unpack

FORMAT_VERSION = 2

_MANIFEST, _STATE, _ARRAYS = "manifest.json", "model.json", "arrays.safetensors"
_JSON_GROWTH = 16  # parsed JSON takes about this many times its size in memory
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    safetensors.SafetensorError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a model file.

    The same model always gives the same bytes. If writing fails, an earlier file stays whole.

    Parameters
    ----------
    model : estimator
        One of steadfit's estimators, or a scikit-learn ``Pipeline`` of them.
    path : str or path
        By convention it ends in ``.steadfit``.

    Raises
    ------
    InputError
        If the model is not fitted, or holds a foreign object that only running code could rebuild.
    """
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    parts, name = Parts(), type(model).__name__
    if not _is_model(model):
        raise InputError(
            f"save takes one of steadfit's estimators, or a Pipeline of them, but was given a "
            f"{name}. Keep other models with their own library's format, or with pickle."
        )
    state = pack(model, parts, name)
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {name} is not fitted. Call fit before save.") from None
    members = {
        _STATE: json.dumps(state, allow_nan=False, separators=(",", ":")).encode(),
        _ARRAYS: safetensors.numpy.save(parts.arrays),
        **{member: text.encode() for member, text in parts.texts.items()},
    }
    manifest = {
        "format": "steadfit",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "sha256": {member: hashlib.sha256(data).hexdigest() for member, data in members.items()},
    }
    members = {_MANIFEST: json.dumps(manifest, indent=1).encode(), **members}
    _check_size({member: len(data) for member, data in members.items()}, "The model")
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for member, data in members.items():
            entry = zipfile.ZipInfo(member)  # dated 1980, so that the bytes repeat
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model file. Nothing in it is run, and nothing is written to disk.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Fitted, as it was saved.

    Raises
    ------
    InputError
        If the file is not a model file, is damaged, is too large, or needs a newer steadfit.
    """
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            if file.read(2) != b"PK":
                raise _not_a_model(path)
            with zipfile.ZipFile(file) as archive:
                members = _checked_members(archive, path)
            state, arrays = json.loads(members.pop(_STATE)), members.pop(_ARRAYS)
            texts = {name: ModelText(members.pop(name).decode()) for name in list(members)}
            model = unpack(state, Parts(safetensors.numpy.load(arrays), dict(texts)))
        except InputError:
            raise
        except UnknownClassError as error:
            raise InputError(
                f"{path} holds a {error.args[0]!r}, which steadfit {__version__} does not know. "
                "If a newer version wrote it, run: pip install --upgrade steadfit"
            ) from None
        except _DAMAGE as error:
            raise InputError(
                f"{path} is cut short, damaged or altered ({error}). "
                "Copy it again from its source, or fit the model again."
            ) from error
    if not _is_model(model):
        raise _not_a_model(path)
    return model


def _checked_members(archive: zipfile.ZipFile, path: object) -> dict[str, bytes]:
    sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    if _MANIFEST not in sizes:
        raise _not_a_model(path)
    _check_size(sizes, str(path))

    def read(name: str) -> bytes:
        # Only deflate can be stopped at the size that the member declares.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name!r} is not compressed with deflate")
        with archive.open(name) as member:
            return member.read(sizes[name])

    manifest = json.loads(read(_MANIFEST))
    if manifest.get("format") != "steadfit":
        raise _not_a_model(path)
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {manifest['format_version']}, and steadfit {__version__} "
            f"reads up to version {FORMAT_VERSION}. Run: pip install --upgrade steadfit"
        )
    if sorted(archive.namelist()) != sorted([_MANIFEST, *manifest["sha256"]]):
        raise ValueError("its members are not those that its manifest lists")
    members = {name: read(name) for name in manifest["sha256"]}
    for name, data in members.items():
        if hashlib.sha256(data).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"{name!r} does not match its checksum")
    return members


def _check_size(sizes: dict[str, int], subject: str) -> None:
    total = sum(n * (_JSON_GROWTH if name.endswith(".json") else 1) for name, n in sizes.items())
    if total > MODEL_BYTES:
        raise InputError(
            f"{subject} would take {total / 2**20:,.0f} MiB unpacked, and the limit for a model "
            f"file is {MODEL_BYTES / 2**20:,.0f} MiB. Fit a smaller model."
        )


def _is_model(value: Any) -> bool:
    return type(value).__name__ in (*ESTIMATORS, "Pipeline")


def _not_a_model(path: object) -> InputError:
    return InputError(
        f"{path} is not a steadfit model file. Give a file made by `steadfit fit` or "
        "`steadfit.save`. Pickle files are never opened, because they can run code."
    )
