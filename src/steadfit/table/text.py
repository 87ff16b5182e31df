"""Whole-column operations on Arrow text, shared by the readers of numbers, dates and files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PADDING = " \t\r\n\x00\u00a0\u200b\u202f\u3000\ufeff"
_TO_FLOAT = pc.CastOptions.unsafe(pa.float64())


def whole_array(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return an array in one piece, without a copy where it already is."""
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array


def trim(text: pa.Array) -> pa.Array:
    """Remove the spaces, visible or not, around each cell."""
    return pc.utf8_trim(text, _PADDING)


def mask(flags: pa.Array) -> np.ndarray:
    """Return Arrow booleans as a new NumPy array, with False for null."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False, writable=True)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Mark the cells in which a regular expression is found."""
    return mask(pc.match_substring_regex(text, pattern))


def among(text: pa.Array, choices: list[str]) -> np.ndarray:
    """Mark the cells that are one of the choices."""
    return mask(pc.is_in(text, pa.array(choices, text.type)))


def floats(array: pa.Array) -> np.ndarray:
    """Return numbers, or text that holds plain numbers, as float64 with NaN for null."""
    return pc.cast(array, options=_TO_FLOAT).to_numpy(zero_copy_only=False)


def blank_out(text: pa.Array, where: np.ndarray) -> pa.Array:
    """Return the array with nulls in the marked cells."""
    return pc.if_else(pa.array(where), pa.scalar(None, text.type), text) if where.any() else text


def distinct(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct cells, null among them, and each row's place in them."""
    coded = pc.dictionary_encode(text, null_encoding="encode")
    return coded.dictionary, coded.indices.to_numpy()


def _edges(text: pa.Array) -> tuple[memoryview, memoryview]:
    """Return the buffer of bytes, and the offsets in it at which the cells start and stop."""
    _, offsets, content = text.buffers()
    if not len(text) or content is None:
        return memoryview(b""), memoryview(bytes(4 * len(text) + 4)).cast("i")
    width, code = (8, "q") if pa.types.is_large_string(text.type) else (4, "i")
    edges = memoryview(offsets)[width * text.offset : width * (text.offset + len(text) + 1)]
    return memoryview(content), edges.cast(code)  # type: ignore[call-overload]


def characters(text: pa.Array) -> bytes:
    """Return the cells' bytes end to end."""
    content, edges = _edges(text)
    return content[edges[0] : edges[-1]].tobytes()


def first_bytes(text: pa.Array, skip: int = 0) -> np.ndarray:
    """Return each cell's first byte, after ``skip`` others, or 0 where the cell is too short."""
    content, edges = _edges(text)
    starts, stops = np.asarray(edges[:-1]) + skip, np.asarray(edges[1:])
    if not len(content):
        return np.zeros(len(text), np.uint8)
    return np.frombuffer(content, np.uint8).take(starts, mode="clip") * (starts < stops)


def holds(text: pa.Array, symbols: str) -> bool:
    """Whether any of these ASCII characters may occur; far quicker than a regular expression."""
    return any(map(characters(text).__contains__, symbols.encode()))


def swap_character(text: pa.Array, old: str, new: str) -> pa.Array:
    """Replace one ASCII character by another, in the bytes themselves."""
    if text.offset:  # a slice shares its buffers with all the other cells
        text = pa.concat_arrays([text])
    valid, offsets, _ = text.buffers()
    content, edges = _edges(text)
    swapped = content[: edges[-1]].tobytes().translate(bytes.maketrans(old.encode(), new.encode()))
    return pa.Array.from_buffers(text.type, len(text), [valid, offsets, pa.py_buffer(swapped)])


def first_cells(text: pa.Array, count: int) -> pa.Array:
    """Return the first cells that are not null."""
    head = text[: 20 * count].drop_null()
    return (head if len(head) >= count else text.drop_null())[:count]


def is_text(column: pa.Array | pa.ChunkedArray) -> bool:
    """Whether an Arrow column holds strings."""
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
