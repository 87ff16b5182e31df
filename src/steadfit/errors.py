"""The error and the warning that bad input gets."""

import contextlib
import warnings
from pathlib import Path


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class InputWarning(UserWarning):
    """Input that was used, but perhaps not in the way the caller expects."""


def warn(message: str) -> None:
    """Give an :class:`InputWarning` that points at the first caller outside the package."""
    import inspect

    inside = str(Path(__file__).parent), contextlib.__file__  # the second wraps decorated methods
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(inside):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, InputWarning, stacklevel=level)
