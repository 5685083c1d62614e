"""NumPy arrays of integer codes: their dtypes, real values and slices."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron_hdl import Format, Range

type Array = NDArray[Any]


def select_integer_dtype(value_range: Range) -> type:
    """Return ``int64`` if it holds ``value_range``, and otherwise ``object``."""
    return np.int64 if value_range.signed_bits <= 64 else object


def select_code_dtype(number_format: Format) -> np.dtype[Any]:
    """Return the narrowest integer dtype that holds the codes of ``number_format``."""
    return np.min_scalar_type(
        number_format.code_range.low if number_format.signed else number_format.code_range.high
    )


def dequantize_codes(codes: Array, unit: Fraction) -> Array:
    """Return ``codes * unit`` as floats. The division comes last, so that 3/10 gives 0.3."""
    return np.asarray(codes.astype(float) * float(unit.numerator) / float(unit.denominator))


def dequantize_codes_exactly(codes: Array, unit: Fraction) -> Array:
    """Like :func:`dequantize_codes`, but slower, and correctly rounded for codes over 53 bits."""
    return np.asarray(codes.astype(object) * unit.numerator / unit.denominator, float)


def slice_cyclic_rows(rows: Array, first: int, count: int) -> Array:
    """Return ``count`` rows from index ``first`` of the endless repetition of ``rows``."""
    start = first % len(rows)
    if start + count <= len(rows):
        return rows[start : start + count]
    if count < len(rows):
        return np.concatenate([rows[start:], rows[: start + count - len(rows)]])
    epochs = np.repeat(rows[None], count // len(rows) + 2, axis=0)
    return epochs.reshape(-1, *rows.shape[1:])[start : start + count]
