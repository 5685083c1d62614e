"""Column conversion between Arrow and NumPy.

Arrow's own converters import pandas where it is installed, which takes longer than reading most
tables. These functions use the buffers directly.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray


def to_numpy(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """Return a view of the values of an Arrow ``array``. Null elements have arbitrary values."""
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
    return values[array.offset :]


def to_float_array(column: Any) -> NDArray[np.float64]:
    """Copy a chunked float64 ``column`` to NumPy, with NaN for null."""
    parts = [np.empty(0)]
    for chunk in column.chunks:
        values = to_numpy(chunk, np.float64)
        if chunk.null_count:
            validity = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), bitorder="little")
            values = np.where(validity[chunk.offset :][: len(chunk)], values, np.nan)
        parts.append(values)
    return np.concatenate(parts)


def release_memory() -> None:
    """Return the unused memory in Arrow's pool to the system, so that NumPy can allocate it."""
    pa.default_memory_pool().release_unused()


def from_numpy(values: NDArray[Any]) -> Any:
    """Wrap the contiguous array ``values`` as an Arrow array without nulls."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    data_type = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(data_type, len(values), [None, pa.py_buffer(data)])


def to_string_array(texts: list[str]) -> Any:
    """Convert ``texts`` to an Arrow string array."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def dictionary_encode(column: Any) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct cells of a text ``column``, and each row's index into them."""
    if column.type == pa.string():
        column = column.dictionary_encode()
    chunks = column.unify_dictionaries().chunks
    index = np.concatenate([to_numpy(chunk.indices, np.int32) for chunk in chunks])
    return chunks[0].dictionary.to_pylist(), index
