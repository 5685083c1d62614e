"""Truth tables of single-output Boolean functions."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..model.input_vectors import MAX_TABLE_INPUTS, enumerate_rows

type BoolArray = NDArray[np.bool_]
type IntArray = NDArray[np.int64]


@dataclass(frozen=True)
class TruthTable:
    """A Boolean function of 1 to 16 inputs.

    Parameters
    ----------
    names
        The input names. The first input is the most significant bit of the row index.
    outputs
        One character per row: ``0``, ``1``, or ``x`` for a don't-care.
    """

    names: tuple[str, ...]
    outputs: str

    def __post_init__(self) -> None:
        if not 1 <= self.input_count <= MAX_TABLE_INPUTS:
            raise ValueError(
                f"a truth table has 1 to {MAX_TABLE_INPUTS} inputs, not {self.input_count}"
            )
        if len(self.outputs) != 1 << self.input_count or self.outputs.strip("01x"):
            raise ValueError(
                f"this truth table needs {1 << self.input_count:,} outputs, each 0, 1 or x"
            )

    @classmethod
    def from_outputs(cls, outputs: str) -> Self:
        """Create the table with ``outputs``, on inputs named ``x1`` to ``xn``."""
        return cls(tuple(f"x{i}" for i in range(1, len(outputs).bit_length())), outputs)

    @property
    def input_count(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> NDArray[np.uint8]:
        """The input values, with shape ``(2**input_count, input_count)``."""
        return enumerate_rows(self.input_count).astype(np.uint8)

    @property
    def values(self) -> BoolArray:
        """The mask of rows whose output is 1."""
        return np.equal(np.frombuffer(self.outputs.encode(), np.uint8), ord("1"))

    @property
    def cares(self) -> BoolArray:
        """The mask of rows that are not don't-cares."""
        return np.not_equal(np.frombuffer(self.outputs.encode(), np.uint8), ord("x"))


def negate_false_rows(rows: NDArray[Any], values: BoolArray) -> NDArray[Any]:
    """Negate the ``rows`` where ``values`` is false, so that all constraints have one sign."""
    return np.where(values[:, None], rows, -rows)


def count_inputs(rows: Sized) -> int:
    """Return the input count of a truth table with ``len(rows)`` rows."""
    return len(rows).bit_length() - 1


NAMED_FUNCTIONS = {
    "and": TruthTable.from_outputs("0001"),
    "nand": TruthTable.from_outputs("1110"),
    "or": TruthTable.from_outputs("0111"),
    "nor": TruthTable.from_outputs("1000"),
    "not": TruthTable.from_outputs("10"),
    "xor": TruthTable.from_outputs("0110"),
    "xnor": TruthTable.from_outputs("1001"),
    "majority": TruthTable.from_outputs("00010111"),
}
# The bias and the weights that textbooks give these gates.
TEXTBOOK_WEIGHTS = {
    "and": ("-0.6", "0.5", "0.5"),
    "nand": ("0.6", "-0.5", "-0.5"),
    "or": ("-0.5", "0.6", "0.6"),
}
