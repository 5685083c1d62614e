"""Ordering of a function's inputs by influence, which is the order of a neuron's weights.

A threshold function is unate in every input, and any two of its inputs are comparable. Most
functions fail one of these tests, and the failure yields a certificate. For the others, the order
reduces the constraints to a few boundary rows.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .truth_tables import BoolArray, IntArray, count_inputs

type Conflict = Counter[int]  # a certificate, as the multiplicity of each row index


@dataclass(frozen=True)
class RankedFunction:
    """A positive unate function over its support, with inputs in descending order of influence.

    Attributes
    ----------
    inputs, signs
        For each rank, the original input index, and −1 if that input is inverted or else 1.
    origins
        For each row, its index in the original table.
    values
        For each row, the output.
    """

    inputs: tuple[int, ...]
    signs: tuple[int, ...]
    origins: IntArray
    values: BoolArray


def rank_inputs(values: BoolArray) -> RankedFunction | Conflict:
    """Rank the inputs of the truth table ``values``, or return the conflict that prevents it."""
    input_count = count_inputs(values)
    influence = []
    for index in range(input_count):
        halves = values.reshape(1 << index, 2, -1)
        rises, falls = halves[:, 0] < halves[:, 1], halves[:, 0] > halves[:, 1]
        rise_count, fall_count = np.count_nonzero(rises), np.count_nonzero(falls)
        if rise_count and fall_count:
            rows = np.arange(len(values)).reshape(halves.shape)
            return _build_binate_conflict(rows[:, 0], rows[:, 1], rises, falls)
        influence.append(int(rise_count - fall_count))

    inputs = sorted(np.flatnonzero(influence).tolist(), key=lambda index: -abs(influence[index]))
    signs = tuple(1 if influence[index] > 0 else -1 for index in inputs)
    origins = np.zeros(1, np.int64)
    for index, sign in zip(inputs, signs, strict=True):
        origins = (origins[:, None] + [0, 1 << input_count - 1 - index][::sign]).ravel()

    for rank in range(len(inputs) - 1):
        rows = origins.reshape(1 << rank, 4, -1)
        weak, strong = values[rows[:, 1]], values[rows[:, 2]]
        if (weak > strong).any():  # the two inputs are incomparable
            return _build_binate_conflict(rows[:, 1], rows[:, 2], weak < strong, weak > strong)
    return RankedFunction(tuple(inputs), signs, origins, values[origins])


def _build_binate_conflict(
    start: IntArray, end: IntArray, rises: BoolArray, falls: BoolArray
) -> Conflict:
    """Return the conflict for an input transition that both raises and lowers the output."""
    steps = rises.argmax(), falls.argmax()
    return Counter(rows.item(step) for rows in (start, end) for step in steps)


def find_boundary_rows(values: BoolArray) -> IntArray:
    """Return the minimal true rows and the maximal false rows of the ranked table ``values``.

    A row increases when a 1 moves up one rank or the last input is set. Descending weights that
    classify the boundary rows correctly therefore classify all rows correctly.
    """
    rows = np.arange(len(values))
    steps = [(rows[0::2], rows[1::2])]
    for rank in range(count_inputs(values) - 1):
        quarters = rows.reshape(1 << rank, 4, -1)
        steps.append((quarters[:, 1], quarters[:, 2]))
    implied = np.zeros(len(values), np.bool_)
    for weak, strong in steps:
        implied[strong] |= values[weak]
        implied[weak] |= ~values[strong]
    return rows[~implied]


def compute_step_gains(input_count: int) -> IntArray:
    """Return the input difference of each increasing step; see :func:`find_boundary_rows`."""
    return np.eye(input_count, dtype=np.int64) - np.eye(input_count, k=1, dtype=np.int64)
