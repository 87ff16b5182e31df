"""Opening a saved model with the options that say how a new site's columns differ."""

from dataclasses import replace
from pathlib import Path
from shlex import quote

from steadfit.cli import options
from steadfit.cli.data import missing_codes
from steadfit.cli.options import Texts
from steadfit.cli.terminal import about
from steadfit.errors import InputError
from steadfit.scoring import Scorer, steps_of
from steadfit.store import load
from steadfit.table import Schema, category_key
from steadfit.table.units import Rescaling, UnitCheck


def open_scorer(
    path: Path,
    missing: Texts,
    unavailable: Texts,
    error_sd: Texts,
    rescale: Texts,
    level: float | None = None,
    explain: bool = False,
) -> Scorer:
    """Load a model, and read the options against its inputs."""
    model = load(path)
    with about(path):
        reader = steps_of(model)[1][0]
        schema = reader.schema_
        if missing:
            reader.schema_ = with_codes(schema, missing_codes(missing, schema.names))
        sds = options.error_sds(error_sd, unavailable, schema.names, None)
        changes = {
            name: _change(name, text)
            for name, text in options.pairs(rescale, "--rescale", schema.names)
        }
        return Scorer(model, None, sds or None, changes or None, level, explain)


def accepted(accept: Texts, scorer: Scorer) -> list[str]:
    """Read ``--accept``."""
    return options.columns(accept, scorer.schema.names, "--accept")


def wrong_units(check: UnitCheck, scorer: Scorer, accept: list[str]) -> InputError | None:
    """Return the error for the columns that seem to be in another unit, if there are any."""
    found = [each for each in check.rescalings() if each.column not in accept]
    return InputError("\n".join(_complaint(each, scorer) for each in found)) if found else None


def _complaint(found: Rescaling, scorer: Scorer) -> str:
    name = quote(found.column)
    others = f"--unavailable {name} to predict without it, or --accept {name} if it is right."
    if found.column in (scorer.rescale or {}):
        return f"After --rescale: {found.message} Correct the factor, or pass {others}"
    change = f"{found.factor:.6g}" + f",{found.offset:.6g}" * bool(found.offset)
    setting = quote(f"{found.column}={change}")
    return f"{found.message} Pass --rescale {setting} to convert it, {others}"


def _change(name: str, text: str) -> tuple[float, float]:
    factor, comma, offset = text.partition(",")
    top, slash, bottom = factor.partition("/")
    try:
        # 88,4 is a decimal comma, not an offset: an offset has its sign or a decimal point.
        if comma and offset.strip().isdecimal() and "." not in factor and not slash:
            raise ValueError(text)
        return float(top) / float(bottom if slash else 1), float(offset if comma else 0)
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"--rescale takes a factor such as 0.0113 or 1/88.4, or a factor and an offset such as "
            f"1.8,+32, but for {name!r} was given {text!r}."
        ) from None


def with_codes(schema: Schema, codes: dict[str, list[str]]) -> Schema:
    """Return the schema with a site's own codes for a gap added."""
    columns = []
    for column in schema.columns:
        keys = filter(None, map(category_key, codes.get(column.name, [])))
        columns.append(replace(column, missing=(*column.missing, *keys)))
    return replace(schema, columns=tuple(columns))
