"""Warnings about cells and columns that were read as missing, gathered over many batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from steadfit.errors import warn
from steadfit.table.names import listing

_CAUSES = {
    "numeric": "Text that is not a number was read as missing",
    "date": "Text that is not a date was read as missing",
    "categorical": "Categories that were unseen or rare in training were read as missing",
}
_SHOWN = 12


@dataclass
class Notes:
    """What was read as missing although the user may not have meant it.

    Attributes
    ----------
    absent : list of str
        Input columns that the table lacks.
    unread : dict
        From ``(kind, column)`` to the number of cells and a few of them.
    """

    absent: list[str] = field(default_factory=list)
    unread: dict[tuple[str, str], tuple[int, list[str]]] = field(default_factory=dict)

    def add(self, kind: str, column: str, count: int, examples: list[str]) -> None:
        """Count cells that a column of this kind could not read."""
        key = (kind if kind in _CAUSES else "categorical", column)
        before, shown = self.unread.get(key, (0, []))
        self.unread[key] = (before + count, list(dict.fromkeys(shown + examples))[:3])

    def merge(self, other: "Notes") -> None:
        """Add the notes on further rows."""
        self.absent = list(dict.fromkeys(self.absent + other.absent))
        for (kind, column), (count, shown) in other.unread.items():
            self.add(kind, column, count, shown)

    def messages(self) -> list[str]:
        """Return one message for each cause."""
        messages = []
        if self.absent:
            subject = "Column {} is" if len(self.absent) == 1 else "Columns {} are"
            messages.append(f"{subject.format(listing(self.absent, 40))} absent: read as missing.")
        for cause, words in _CAUSES.items():
            places = [
                f"{count:,} cell{'s' * (count > 1)} in column {column!r} ({listing(shown)})"
                for (kind, column), (count, shown) in self.unread.items()
                if kind == cause
            ]
            if places:
                more = f"; and {len(places) - _SHOWN} more columns" * (len(places) > _SHOWN)
                messages.append(f"{words}: {'; '.join(places[:_SHOWN])}{more}.")
        return messages

    def give(self) -> None:
        """Warn, or hand these notes to the enclosing :func:`collecting` block."""
        if (gathered := _GATHERED.get()) is None:
            for message in self.messages():
                warn(message)
        else:
            gathered.merge(self)


_GATHERED: ContextVar[Notes | None] = ContextVar("notes", default=None)


def is_collecting() -> bool:
    """Whether this thread is inside :func:`collecting`."""
    return _GATHERED.get() is not None


@contextmanager
def collecting() -> Iterator[Notes]:
    """Gather the warnings of ``Schema.encode``, in this thread only, in place of giving them.

    Examples
    --------
    >>> with collecting() as notes:  # doctest: +SKIP
    ...     risks = [model.predict_proba(batch) for batch in read_batches("new.csv")]
    >>> notes.messages()  # doctest: +SKIP
    """
    token = _GATHERED.set(notes := Notes())
    try:
        yield notes
    finally:
        _GATHERED.reset(token)
