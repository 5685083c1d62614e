"""Exact rounding of weights to integer codes. Every conversion of weights uses this module."""

from fractions import Fraction
from typing import Any

import numpy as np

from perceptron_hdl import Range

from .code_arrays import Array


def round_to_codes(values: Any, unit: Fraction) -> Array:
    """Return ``values / unit`` rounded to nearest with ties to even, as Python integers.

    Parameters
    ----------
    values
        Integers or fractions, as an array or as nested sequences.
    unit
        The value of code 1.
    """
    scaled = np.asarray(values, object) * unit.denominator
    quotients = scaled // unit.numerator
    excess = 2 * (scaled % unit.numerator) - unit.numerator
    rounds_up = (excess > 0) | (excess == 0) & (quotients % 2 == 1)
    return np.asarray(np.where(rounds_up, quotients + 1, quotients))


def find_shift_for_width(low: Fraction | int, high: Fraction | int, bit_width: int) -> int:
    """Return the least ``shift`` for which ``low`` and ``high`` fit a signed ``bit_width``.

    They are rounded to the unit ``2**shift``. The shift can be negative, and is 0 if both are 0.
    """
    magnitude = Fraction(max(high, -low))
    if not magnitude:
        return 0
    shift = magnitude.numerator.bit_length() - magnitude.denominator.bit_length() - bit_width
    while Range(*round_to_codes([low, high], Fraction(2) ** shift)).signed_bits > bit_width:
        shift += 1
    return shift
