"""Estimates the iCE40 LUTs of a network, in which each bit that enters an adder takes about one."""

import numpy as np

from ...model.code_arrays import Array

CARRY_LUTS = 0.5
"""The LUTs that a signed digit of a weight takes, beyond one for each bit of its input."""

ARGMAX_LUTS_PER_BIT = 2
"""A comparator and a multiplexer take this many LUTs for each bit of each score."""


def compute_digit_luts(widths: Array) -> Array:
    """Return the LUTs of one signed digit of a weight, for inputs of ``widths`` bits."""
    return np.asarray(np.rint(widths).ravel() + CARRY_LUTS)
