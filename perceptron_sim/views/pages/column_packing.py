"""Lossless compression of numeric columns for a page. assets/column_unpacking.js decodes them.

A column is encoded as an expression: either literal bytes, or an operation on other columns. All
operations use float64 arithmetic, which gives identical results in Python and JavaScript.
"""

import json
import zlib
from base64 import b64encode
from collections import ChainMap
from dataclasses import dataclass

import numpy as np

MAX_EXACT_INTEGER = 2**51  # smaller integers and their differences are exact in float64
_COST_SAMPLE_SIZE = 2048  # values on which two encodings are compared


@dataclass(frozen=True, eq=False)
class Column:
    """The ``values`` that ``operation`` yields for ``operands``, ``parameters`` and ``payload``."""

    values: np.ndarray
    operation: str
    operands: tuple[Column, ...] = ()
    parameters: tuple[int, ...] = ()
    payload: bytes = b""

    def __add__(self, other: Column) -> Column:
        return Column(self.values + other.values, "add", (self, other))

    def __mul__(self, other: Column) -> Column:
        return Column(self.values * other.values, "multiply", (self, other))

    def __truediv__(self, other: Column) -> Column:
        return Column(self.values / other.values, "divide", (self, other))

    def take(self, indices: Column) -> Column:
        return Column(self.values.take(indices.values.astype(int)), "take", (self, indices))

    def cumsum(self) -> Column:
        return Column(self.values.cumsum(), "cumsum", (self,))

    def replace_first(self, first: float) -> Column:
        """Return this column with its first value replaced by ``first``."""
        return Column(
            np.append(first, self.values[1:]), "replaceFirst", (self, encode_column([first]))
        )

    def find_latest_indices(self, times: Column) -> Column:
        """For each of the sorted ``times``, return the index of the last value that is <= it."""
        indices = np.maximum(self.values.searchsorted(times.values, "right") - 1, 0)
        return Column(indices, "findLatestIndices", (self, times))

    def equals(self, values: np.ndarray) -> bool:
        return np.array_equal(self.values, values)


def encode_column(data: np.ndarray | list[float]) -> Column:
    """Encode ``data`` by value or by delta, whichever is likely to compress better."""
    values = np.asarray(data, float)
    if len(values) < 16:
        return _encode_floats(values)
    with np.errstate(invalid="ignore", over="ignore"):
        deltas = np.diff(values, prepend=2 * values[0] - values[1])
        if np.abs(values).max() < MAX_EXACT_INTEGER and np.array_equal(values, np.rint(values)):
            if _estimate_compressed_size(deltas) < _estimate_compressed_size(values):
                return _encode_integers(deltas).replace_first(values[0]).cumsum()
            return _encode_integers(values)
        table, delta_table = np.unique(values), np.unique(deltas)
        if len(delta_table) < min(len(table), len(values)) // 2:
            column = _encode_with_table(delta_table, deltas).replace_first(values[0]).cumsum()
            if column.equals(values):
                return column
    return (
        _encode_with_table(table, values)
        if len(table) < len(values) * 3 // 4
        else _encode_floats(values)
    )


def _encode_with_table(table: np.ndarray, values: np.ndarray) -> Column:
    return _encode_floats(table).take(encode_column(table.searchsorted(values)))


def _encode_integers(values: np.ndarray) -> Column:
    low, high = int(values.min()), int(values.max())
    byte_count = -(-(high - low).bit_length() // 8)
    payload = _split_byte_planes((values - low).astype("<u8"), byte_count)
    return Column(values, "decodeIntegers", parameters=(len(values), low), payload=payload)


def _encode_floats(values: np.ndarray) -> Column:
    return Column(values, "decodeFloats", payload=_split_byte_planes(values.astype("<f8"), 8))


def _split_byte_planes(words: np.ndarray, byte_count: int) -> bytes:
    """Transpose the low ``byte_count`` bytes of ``words`` into planes, which compress better."""
    return words.view(np.uint8).reshape(-1, 8)[:, :byte_count].T.tobytes()


def _estimate_compressed_size(values: np.ndarray) -> int:
    return len(zlib.compress(_encode_integers(values[-_COST_SAMPLE_SIZE:]).payload, 1))


class ChunkPacker:
    """Serializes data with columns to base64 chunks. Each distinct column is emitted once."""

    def __init__(self) -> None:
        self._column_ids: dict[tuple[object, ...], int] = {}

    def pack_chunk(self, data: object, max_size: float = np.inf) -> str | None:
        """Return the chunk for ``data``, or None if it would exceed ``max_size`` characters."""
        column_ids = ChainMap[tuple[object, ...], int]({}, self._column_ids)
        definitions: list[object] = []
        payloads: list[bytes] = []

        def register_column(column: Column) -> int:
            definition = (
                column.operation,
                tuple(map(register_column, column.operands)),
                column.parameters,
            )
            if (key := (*definition, column.payload)) not in column_ids:
                column_ids[key] = len(self._column_ids) + len(definitions)
                definitions.append((*definition, len(column.payload)))
                payloads.append(column.payload)
            return column_ids[key]

        body = json.dumps(
            data, default=lambda column: {"column": register_column(column)}, allow_nan=False
        )
        header = json.dumps([definitions, body], separators=(",", ":")).encode() + b"\n"
        compressor = zlib.compressobj(5)
        # Flushing after a large payload gives it a separate Huffman table.
        compressed_parts = (
            compressor.compress(part) + (compressor.flush(zlib.Z_BLOCK) if len(part) > 512 else b"")
            for part in (header, *payloads)
        )
        chunk = b64encode(b"".join(compressed_parts) + compressor.flush()).decode()
        if len(chunk) > max_size:
            return None
        self._column_ids |= column_ids.maps[0]
        return chunk
