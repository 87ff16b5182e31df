"""The frame that every report shares: templates, findings, tables and the notebook view."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jinja2

from steadfit import __version__
from steadfit.atomic import write_text
from steadfit.report import words


class Finding(NamedTuple):
    """A plain statement, the numbers behind it, and whether it should worry the reader."""

    headline: str
    detail: str
    concern: bool = False


@dataclass(frozen=True)
class Cell:
    """A table cell with more than text.

    ``note`` is set small, for an interval. ``bar`` is a length from 0 to 1, and ``whisker`` the
    two ends of its interval. ``marked`` cells are bold, so that no meaning rests on colour.
    """

    text: str
    note: str = ""
    bar: float | None = None
    whisker: tuple[float, float] | None = None
    marked: bool = False


@dataclass(frozen=True)
class Table:
    """A table of text. Its first ``labels`` columns are words, and the others numbers.

    Rows after the first ``shown`` are folded away. A row that is one string is a subheading.
    """

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell] | str]
    labels: int = 1
    shown: int | None = None
    footnote: str = ""

    @property
    def roomy(self) -> bool:
        """Whether every number has a note, and there is room to set the two side by side."""
        cells = [c for row in self.rows if not isinstance(row, str) for c in row[self.labels :]]
        noted = all(isinstance(cell, Cell) and cell.note and cell.bar is None for cell in cells)
        return noted and len(self.columns) <= 4


def render(template: str, path: str | os.PathLike[str] | None = None, **context: Any) -> str:
    """Fill a template that extends ``base.html``; write the page too if given a path."""
    text = _environment().get_template(template).render(version=__version__, **context)
    if path is not None:
        write_text(path, text)
    return text


def framed(page: str) -> str:
    """Wrap a page for a notebook, so that neither one's styles reach the other."""
    return (
        f'<iframe title="steadfit report" sandbox srcdoc="{html.escape(page)}" '
        'style="width:100%;height:44rem;border:1px solid #ccc;resize:vertical"></iframe>'
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steadfit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=words.number, percent=words.percent, counted=words.count, listed=words.listed
    )
    return environment
