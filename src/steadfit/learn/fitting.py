"""A fit that fails leaves no half-made model behind."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Leave the estimator unfitted if ``fit`` raises after it has replaced ``schema_``.

    A fit that is refused before that leaves an earlier fit as it was.
    """

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        earlier = getattr(self, "schema_", None)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            if earlier is None or getattr(self, "schema_", None) is not earlier:
                for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
                    delattr(self, name)
            raise

    return cast(Fit, guarded)
