"""From a request's JSON to records that the model can read, and from its columns to JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from steadfit import limits
from steadfit.errors import InputError
from steadfit.scoring import Scorer
from steadfit.table import collecting, find_column
from steadfit.table.names import listing, locate

Record = dict[str, Any]
_MOST_PROBLEMS = 20
_SAFE = {float, bool, str, type(None)}
"""Types of which any value can be read. An integer may be too large for a float."""


class Refusal(Exception):
    """A request that is not answered: a status, and for each problem its place and its cause."""

    def __init__(self, status: int, *problems: tuple[list[Any], str]) -> None:
        self.status = status
        self.detail = [
            {"loc": place, "msg": message, "type": "value_error"}
            for place, message in problems[:_MOST_PROBLEMS]
        ]


@dataclass(frozen=True)
class Asked:
    """A request that has been read: each record's identifiers, and what ``Scorer.encode`` gave."""

    single: bool
    ids: list[Record]
    cells: Any
    warnings: list[str]

    def reply(self, outputs: list[Record]) -> Record:
        """Return the reply, given each record's outputs."""
        rows = [ids | row for ids, row in zip(self.ids, outputs, strict=True)]
        return {**(rows[0] if self.single else {"predictions": rows}), "warnings": self.warnings}


def rows_of(columns: dict[str, Any]) -> list[Record]:
    """Turn what ``Scorer.columns`` gave into plain values, row by row."""
    lists = [column.tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


@dataclass
class Reader:
    """Reads each record on its own, so that no record's answer depends on the others."""

    scorer: Scorer

    def __post_init__(self) -> None:
        self.inputs = self.scorer.schema.names
        sources = [*self.scorer.predictor.companions_, *(self.scorer.error_sd or {}).values()]
        self.companions = list(dict.fromkeys(each for each in sources if isinstance(each, str)))
        quality = self.scorer.predictor.quality_
        self.typical = {quality.given[j]: sd for j, sd in quality.typical.items()}
        self._fields = lru_cache(maxsize=256)(self._find_fields)

    def read(self, body: bytes, scorer: Scorer) -> Asked:
        """Check and encode a body that holds one record or a list of them."""
        try:
            content = from_json(body)
        except ValueError as error:
            raise Refusal(422, (["body"], f"The body is not JSON: {error}.")) from None
        single = not isinstance(content, list)
        given = [content] if single else content
        if not given:
            return Asked(single, [], None, [])
        self._check_size(len(given))
        places: list[list[Any]] = [["body"] if single else ["body", n] for n in range(len(given))]
        records, problems = [], list[tuple[list[Any], str]]()
        # The records of a batch mostly have the same keys, which are then looked up once.
        for keys, run in groupby(zip(given, places, strict=True), lambda pair: _keys(pair[0])):
            alike, where = zip(*run, strict=True)
            try:
                read = self._renamed(keys, alike)
            except _FieldError as error:
                problems += [([*place, *error.args[1:]], error.args[0]) for place in where]
            else:
                problems += [([*where[n], name], why) for n, name, why in self._faults(read)]
                records += read
        if problems:
            raise Refusal(422, *problems)
        ids = [{name: record.get(name) for name in scorer.carried} for record in records]
        return Asked(single, ids, *self._encode(records, places, scorer))

    def _check_size(self, rows: int) -> None:
        # A body of empty records is small, but the table that it stands for is not.
        most = min(limits.REQUEST_ROWS, limits.REQUEST_CELLS // len(self.inputs))
        if rows > most:
            message = f"The request has {rows:,} records, and the limit is {most:,}."
            raise Refusal(413, (["body"], f"{message} Send smaller batches."))

    def _renamed(self, keys: tuple[str, ...] | None, records: Sequence[Record]) -> list[Record]:
        """Return records that have these keys with just the model's fields, under its names."""
        if keys is None:
            raise _FieldError('A record is an object of named values, such as {"age": 71}.')
        fields = (self._fields if sum(map(len, keys)) < 20_000 else self._find_fields)(keys)
        defaults: Record = dict(self.typical)
        if fields.keys().isdisjoint(self.inputs):
            defaults[self.inputs[0]] = None  # a table with none of the inputs would be refused
        for name in self.companions:
            if name not in fields and name not in defaults:
                raise _FieldError("This field of error SDs is required; null means exact.", name)
        if fields == {key: key for key in keys}:
            return [defaults | record for record in records] if defaults else list(records)
        return [defaults | {name: each[key] for name, key in fields.items()} for each in records]

    def _faults(self, records: list[Record]) -> Iterator[tuple[int, str, str]]:
        """Yield the number of the record, the field and the cause, for each unusable value."""
        for number, record in enumerate(records):
            if not _SAFE.issuperset(map(type, record.values())):
                for name, value in record.items():
                    if type(value) not in _SAFE and (type(value) is not int or abs(value) > 1e300):
                        yield number, name, "A value is a number, text, true, false or null."
            for name in self.companions:
                if type(record[name]) in (int, float) and record[name] < 0:
                    yield number, name, "An error SD cannot be negative."

    def _find_fields(self, keys: tuple[str, ...]) -> dict[str, str]:
        """Map each of the model's names to the key that spells it."""
        others = [*self.companions, *self.scorer.carried]
        try:
            # The cache of locate would keep whatever keys a caller sends.
            places = locate.__wrapped__(self.inputs, (*self.scorer.schema.given, *others), keys)
            extra = [(name, find_column(name, keys)) for name in others]
        except InputError as error:
            raise _FieldError(
                str(error), *[key for key in keys if repr(key) in str(error)][:1]
            ) from None
        extra = [(name, key) for name, key in extra if key is not None]
        if max(places) < 0 and len(keys) > len(extra):
            raise _FieldError(
                f"The record has none of the model's inputs, which are {listing(self.inputs, 40)}."
            )
        found = zip(self.inputs, places, strict=True)
        return dict(extra) | {name: keys[at] for name, at in found if at >= 0}

    def _encode(
        self, records: list[Record], places: list[list[Any]], scorer: Scorer
    ) -> tuple[Any, list[str]]:
        try:
            with collecting() as notes:
                cells = scorer.encode(records)
            problems = [
                (name, f"Expected a {'number' if kind == 'numeric' else 'date'} or null.", shown[0])
                for (kind, name), (_, shown) in notes.unread.items()
                if kind != "categorical"
            ]
        except InputError as error:
            named = [n for n in (*self.companions, *self.inputs) if repr(n) in str(error)]
            raise Refusal(422, (["body", *named[:1]], str(error))) from None
        if problems:
            raise Refusal(
                422,
                *(
                    ([*places[_first(records, name, shown)], name], message)
                    for name, message, shown in problems
                ),
            )
        return cells, notes.messages()


class _FieldError(Exception):
    """The message, and then the field if there is one."""


def _keys(record: Any) -> tuple[str, ...] | None:
    return tuple(record) if isinstance(record, dict) else None


def _first(records: list[Record], name: str, shown: str) -> int:
    """Return the first record whose field is the example that a note shows, perhaps shortened."""
    start = shown.removesuffix("...") if len(shown) == 30 else None
    texts = (str(record.get(name)) for record in records)
    found = (n for n, text in enumerate(texts) if text == shown or text[:27] == start)
    return next(found, 0)
