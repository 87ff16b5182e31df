"""CSV and its relatives, read and written as streams of text columns."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from steadfit.errors import InputError
from steadfit.table.batches import ahead, batch_rows, each_column, rebatched, slices
from steadfit.table.files import encoding_of, open_bytes, open_text
from steadfit.table.identifiers import named_like_identifier
from steadfit.table.layout import TOP, column_names, data_rows, find_header
from steadfit.table.spelling import spelled
from steadfit.table.text import among, blank_out, characters, holds, mask, matches, whole_array

_FORMULA = r"[\s\x00]*(=|@.|[-+].*[^-+\d.,%e\s]|[-+].*\d\s*[-+]|[-+][\d.,\s]*[\r\n])"
"""How a cell begins that a spreadsheet would run. It is written after an apostrophe."""
_ONE_NUMBER = re.compile(r"(-?\d+(,\d+)?)?\s*")
_BLOCK = 2**22
csv.field_size_limit(max(csv.field_size_limit(), 2**28))


class Irregular(Exception):
    """The quick reader met something that the careful one must look at."""


class Delimited:
    """A text file with one row to a line, opened far enough to know its columns."""

    def __init__(self, path: Path) -> None:
        self.path, self.encoding = path, encoding_of(path)
        with open_text(path, self.encoding) as text:
            lines = list(itertools.islice(text, TOP))
        if lines and "\0" in lines[0].rstrip("\0\r\n")[:2]:
            raise InputError("The file is not text, or is UTF-16 with no mark. Save it as UTF-8.")
        told = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0]) if lines else None
        if told:
            lines[0] = "\n"
        spaces = " " * bool({".txt", ".dat"} & set(path.suffixes))
        self.separator = told[1] if told else _separator(lines, "\t;|," + spaces)
        reader = self._reader(lines)
        rows, ends = [], [0]
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)  # type: ignore[attr-defined]
        header = find_header(rows)
        names = [re.sub(f"^'(?='*{_FORMULA})", "", name) for name in header.names]
        # A separator at the end of the header alone, or of the rows alone, adds no column.
        widths = Counter(len(row) for row in rows[header.first :] if any(row))
        width = widths.most_common(1)[0][0] if widths else len(names)
        self.careful = any(f'{self.separator} "' in line for line in lines)
        if width < len(names) and not any(names[width:]):
            names = names[:width]
        self.names, self.skip = column_names(names), ends[header.first]
        self.remarks = header.remarks

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def tables(self, rows: int | None, remarks: list[str]) -> Iterator[pa.Table]:
        """Yield the data as text, ``rows`` at a time, and add what was skipped to ``remarks``.

        After :class:`Irregular`, call this again.
        """
        remarks += self.remarks
        labelled = any(map(named_like_identifier, self.names))
        data = data_rows(self._blocks(), labelled, remarks)
        return ahead(rebatched(data, batch_rows(rows, len(self.names))))

    def _blocks(self) -> Iterator[pa.Table]:
        yield pa.table([pa.array([], pa.string())] * len(self.names), self.names)
        for table in self._carefully() if self.careful else self._quickly():
            yield pa.table([_unguarded(whole_array(c)) for c in table.columns], self.names)

    def _quickly(self) -> Iterator[pa.RecordBatch]:
        try:
            with open_bytes(self.path) as stream:
                for batch in pyarrow.csv.open_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=max(_BLOCK, 2**13 * len(self.names)),
                        skip_rows=self.skip,
                        column_names=self.names,
                        encoding=self.encoding.removesuffix("-sig"),
                    ),
                    pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(self.names, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                ):
                    # A stray quote swallows the rows after it, and Arrow does not say so.
                    if any(holds(column, "\r\n") for column in batch.columns):
                        raise Irregular
                    yield batch
        except (pa.ArrowInvalid, Irregular):
            self.careful = True
            raise Irregular from None

    def _carefully(self) -> Iterator[pa.Table]:
        rows = self._rows()
        while chunk := list(itertools.islice(rows, max(100, 500_000 // len(self.names)))):
            columns = [pa.array(cells, pa.string()) for cells in zip(*chunk, strict=True)]
            yield pa.table([blank_out(cells, among(cells, [""])) for cells in columns], self.names)

    def _rows(self) -> Iterator[list[str]]:
        width, line = len(self.names), self.skip + 1
        with open_text(self.path, self.encoding) as text:
            lines, again = itertools.tee(itertools.islice(text, self.skip, None))
            reader = self._reader(lines)
            for row in reader:
                count = self.skip + reader.line_num + 1 - line  # type: ignore[attr-defined]
                raw = list(itertools.islice(again, count))
                if count > 1 or (row and row[-1].endswith("\n")):
                    try:
                        list(self._reader(raw, strict=True))
                    except csv.Error:
                        raise InputError(
                            f"Row {line:,} opens a quotation mark that is not closed. Close it, "
                            "or remove it."
                        ) from None
                if len(row) == width and raw[0].strip(" \r\n"):
                    yield row
                elif "".join(row).strip(" \t\x00\x1a"):
                    if len(row) < width or "".join(row[width:]).strip():
                        raise InputError(
                            f"Row {line:,} has {len(row)} field{'s' * (len(row) > 1)}, but the "
                            f"header has {width}. Correct that row; a value that holds "
                            f"{self.separator!r} needs quotation marks."
                        )
                    yield row[:width]
                line += count


def _separator(lines: list[str], choices: str) -> str:
    """Return the separator that gives the most rows the same number of fields, two or more."""
    if (
        len(lines) > 1
        and not set(lines[0]) & set(choices)
        and all(map(_ONE_NUMBER.fullmatch, lines[1:]))
    ):
        return ";" if any("," in line for line in lines) else ","  # one column: 4,5 is a number

    def evenness(separator: str) -> tuple[bool, int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
        count, width = max(((n, w) for w, n in widths.items() if w > 1), default=(0, 0))
        # Most lines must be split, or this is one column whose text holds the character.
        split = 3 * (widths.total() - widths[1]) > widths.total() or (count > 1 and width > 2)
        return split and separator != " ", count * split, width * split

    present = "".join(lines)
    scores = {separator: evenness(separator) for separator in choices if separator in present}
    return max((each for each in scores if scores[each][1]), key=scores.__getitem__, default=",")


def _unguarded(text: pa.Array) -> pa.Array:
    """Remove the apostrophe that keeps a spreadsheet from running a cell."""
    if not holds(text, "'"):
        return text
    guarded = pc.match_substring_regex(text, f"^'+{_FORMULA}")
    return pc.if_else(guarded, pc.utf8_slice_codeunits(text, 1), text)


def delimited_lines(tables: Iterator[pa.Table], separator: str) -> Iterator[bytes]:
    """Yield the contents of a CSV or TSV file."""
    for number, (names, columns) in enumerate(slices(tables)):
        if not names:
            continue
        if not number:
            yield (separator.join(_field(pa.array(names, pa.string())).to_pylist()) + "\n").encode()
        *fields, last = each_column(_field, columns, len(columns[0]))
        join = partial(pc.binary_join_element_wise, null_handling="replace")
        lines = join(*fields, join(last, "\n", ""), separator)
        nothing = separator * len(fields) + "\n"
        if (empty := mask(pc.equal(lines, nothing))).any():  # readers may skip such a row
            lines = pc.if_else(pa.array(empty), "NA" + nothing, lines)
        yield characters(lines)


def _field(column: pa.Array) -> pa.Array:
    text = spelled(column)
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return text
    if holds(text, "=@+-"):
        risky = matches(text, f"^'*{_FORMULA}") & ~matches(text, r"(?i)^[-+][\d.,]+e[-+]?\d+$")
        text = pc.if_else(pa.array(risky), pc.binary_join_element_wise("'", text, ""), text)
    # Any usual separator is quoted: a spreadsheet may split on another one than the file has.
    if holds(text, ',;\t|"\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, '[,;\t|"\r\n]'), quoted, text)
    return text
