"""Bit-parallel simulation: bit ``r`` of an integer *column* is a signal's value in row ``r``.

In a truth table, the first input is the most significant bit of the row index.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from ..model.code_arrays import Array
from .aig import FALSE, Aig, Literal
from .cones import Cone
from .truth_tables import BoolArray


@cache
def build_input_columns(input_count: int) -> tuple[tuple[int, ...], int]:
    """Return the truth table column of each of ``input_count`` inputs, and the all-ones column."""
    run_lengths = (1 << index for index in reversed(range(input_count)))
    columns = (
        int(("1" * length + "0" * length) * ((1 << input_count) // length // 2), 2)
        for length in run_lengths
    )
    return tuple(columns), (1 << (1 << input_count)) - 1


def pack_column(bits: Array) -> int:
    """Pack the array ``bits`` of 0s and 1s into a column."""
    return int.from_bytes(np.packbits(bits.astype(np.uint8), bitorder="little").tobytes(), "little")


def unpack_columns(columns: list[int], input_count: int) -> BoolArray:
    """Unpack ``columns`` into an array of shape ``(len(columns), 2**input_count)``."""
    byte_count = ((1 << input_count) + 7) // 8
    data = np.frombuffer(
        b"".join(column.to_bytes(byte_count, "little") for column in columns), np.uint8
    )
    bits = np.unpackbits(
        data.reshape(-1, byte_count), axis=1, count=1 << input_count, bitorder="little"
    )
    return bits.view(np.bool_)


def pack_word_columns(words: Sequence[Sequence[Literal]], rows: Array) -> dict[Literal, int]:
    """Return the column of each literal in ``words``.

    Each word lists its least significant bit first. ``rows[r, i]`` is the value of word ``i`` in
    row ``r``.
    """
    word_codes = zip(words, rows.T, strict=True)
    return {
        bit: pack_column(codes >> i & 1) for word, codes in word_codes for i, bit in enumerate(word)
    }


def find_first_row(column: int) -> int:
    """Return the index of the lowest set bit of ``column``."""
    return (column & -column).bit_length() - 1


def read_row_value(columns: Iterable[int], row: int) -> int:
    """Return the value in ``row`` of the word with bits ``columns``, least significant first."""
    return sum((column >> row & 1) << index for index, column in enumerate(columns))


def compute_truth_tables(aig: Aig, literals: list[Literal]) -> list[int]:
    """Return the column of each of ``literals`` over all input rows of ``aig``.

    To bound memory, a gate's column is released after its last use.
    """
    inputs, ones = build_input_columns(len(aig.inputs))
    columns = {FALSE: 0} | dict(zip(aig.inputs.values(), inputs, strict=True))
    gates = Cone(aig, literals).gates
    use_counts = Counter(
        x & ~1 for fanins in (literals, *(gate[1:] for gate in gates)) for x in fanins
    )

    def consume_column(literal: Literal) -> int:
        positive_literal = literal & ~1
        use_counts[positive_literal] -= 1
        column = (
            columns[positive_literal]
            if use_counts[positive_literal]
            else columns.pop(positive_literal)
        )
        return column ^ ones if literal & 1 else column

    for gate, a, b in gates:
        columns[gate] = consume_column(a) & consume_column(b)
    return [consume_column(x) for x in literals]
