"""Compression of a bit heap into carry-chain adders.

A *heap* is a sum of bits, kept in columns by their power of two. A full adder takes three bits of
a column, and leaves one there and one in the next, so the heights of the columns fix how many full
adders each needs. On an FPGA a full adder is one logic cell if it is part of a carry chain, and a
chain takes another cell at each end. The chains are fewest if each starts where the need for full
adders rises, and ends where it falls. So they are fitted to the heap, regardless of which
operand a bit came from.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from .adder_graph import ONE, ZERO, AdderGraph, Bit

Heap = list[tuple[int, Bit]]
"""Each bit with its column."""

EXTRA_CHAIN_COST = 2  # the cells lost when a chain starts or ends in a suboptimal column
CONSTANT_CARRY_GAIN = 0.5  # it saves a cell, but a later chain might have used the same constant


class DelayCostWeight(NamedTuple):
    """The cost in cells of deferring a bit to a later adder level.

    A higher weight trades logic cells for a shorter critical path. ``overrides`` replaces
    ``default`` for individual levels and columns.
    """

    default: float = 0.3
    overrides: Mapping[int, Mapping[int, float]] = {}


def count_full_adders(heap: Heap, *, to_single_row: bool = True) -> tuple[list[int], list[int]]:
    """Return the full adder count of each column of ``heap``, and the columns padded with a 0.

    Unless ``to_single_row`` is set, a column keeps two bits where adding them would not also
    remove a pair from the next column.
    """
    heights = [0] * (max(heap)[0] + len(heap).bit_length() + 3)
    for column, _ in heap:
        heights[column] += 1
    full_adder_counts, padded, carries = [], [], 0
    for column, (height, above) in enumerate(pairwise(heights)):
        bits = height + carries
        carries = bits and (bits - 1) // 2
        if bits and bits % 2 == 0 and (to_single_row or (above and (above + carries) % 2 == 0)):
            padded.append(column)
            carries += 1
        full_adder_counts.append(carries)
    return full_adder_counts, padded


def compress_heap(
    graph: AdderGraph, heap: Heap, delay_weight: DelayCostWeight, *, to_single_row: bool
) -> Heap:
    """Add adders to ``graph`` and return a smaller heap with the same sum as ``heap``.

    With ``to_single_row``, no column keeps two bits. Bits are added in order of arrival. An adder
    whose overhead exceeds ``delay_weight`` is deferred while more bits are due to arrive.
    """
    if len(dict(heap)) == len(heap):
        return heap
    full_adder_counts, padded = count_full_adders(heap, to_single_row=to_single_row)
    ready = _ReadyBits(graph, full_adder_counts)
    arriving: defaultdict[int, Heap] = defaultdict(list)
    for column, bit in (*heap, *((column, ZERO) for column in padded)):
        arriving[graph.levels[bit >> 1]].append((column, bit))

    while arriving:
        level = min(arriving)
        ready.add_bits(arriving.pop(level))
        overrides = delay_weight.overrides.get(level, {})
        column_weights = [
            overrides.get(column, delay_weight.default) for column in range(len(full_adder_counts))
        ]
        while True:
            gain, span, inverted = ready.find_best_adder(column_weights)
            if gain <= 0 and span and not arriving:  # no more bits will arrive
                gain, span, inverted = ready.find_best_adder(
                    [2 * weight for weight in column_weights]
                )
                gain = inf if to_single_row else gain
            if gain <= 0:
                break
            arriving[level + 1] += ready.build_adder(span, inverted)
    return ready.get_remaining_bits()


class _Column:
    """A column's bits, oldest first, and the full adders that it still needs."""

    __slots__ = "constants", "height", "needed", "stored", "undecided"

    def __init__(self, needed: int) -> None:
        self.needed, self.height = needed, 0
        self.stored: tuple[list[Bit], list[Bit]] = [], []  # true and inverted polarity
        self.undecided: list[Bit] = []
        self.constants: list[Bit] = []


class _ReadyBits:
    """The bits that are ready to be added, by column and polarity."""

    def __init__(self, graph: AdderGraph, full_adder_counts: Sequence[int]) -> None:
        self.graph, self.columns = graph, [_Column(needed) for needed in full_adder_counts]
        self.copies: defaultdict[int, Heap] = defaultdict(list)  # of each undecided wire

    def add_bits(self, heap: Heap) -> None:
        for index, bit in heap:
            column = self.columns[index]
            column.height += 1
            if bit <= ONE:
                column.constants.append(bit)
            elif (flipped := self.graph.flipped[bit >> 1]) is None:
                column.undecided.append(bit)
                self.copies[bit >> 1].append((index, bit))
            else:
                column.stored[flipped != bit & 1].append(bit)

    def get_remaining_bits(self) -> Heap:
        return [
            (index, bit)
            for index, column in enumerate(self.columns)
            if column.height
            for bit in (*column.stored[0], *column.stored[1], *column.undecided, *column.constants)
            if bit != ZERO
        ]

    def find_best_adder(self, column_weights: Sequence[float]) -> tuple[float, range, bool]:
        """Return the gain, the columns and the polarity of the adder with the highest gain.

        The gain is the sum of ``column_weights``, less one cell for each inverted operand.
        """
        columns, best_gain, best = self.columns, -inf, (0, 0, False)
        # For each polarity, the gain and the start of the best chain that reaches this column.
        gains, starts = [-inf, -inf], [0, 0]
        for index, column in enumerate(columns):
            if not column.needed or column.height < 2:
                gains[0] = gains[1] = -inf
                continue
            column_weight = column_weights[index]
            start = column_weight - EXTRA_CHAIN_COST * (column.needed <= columns[index - 1].needed)
            end = EXTRA_CHAIN_COST * (column.needed <= columns[index + 1].needed)
            # A standalone full adder is a cell smaller than a chain, and takes any polarity. With
            # two constants its carry would copy its bit, and could meet another copy on one cell.
            copies_bit = column.height - len(column.constants) < 2 and columns[index + 1].needed
            if column.height > 2 and not copies_bit and start - end + 1 > best_gain:
                plain, flipped = column.stored
                best_gain, best = start - end + 1, (index, index + 1, len(flipped) > len(plain))
            start += CONSTANT_CARRY_GAIN if column.constants else 0
            for inverted in (False, True):
                matching = column.height - len(column.stored[not inverted])
                gain = gains[inverted] + (
                    column_weight if matching > 1 else column_weight + matching - 2
                )
                if gain - end > best_gain:
                    best_gain, best = gain - end, (starts[inverted], index + 1, inverted)
                if column.height > 2 and (restart_gain := start + min(matching - 3, 0)) > gain:
                    gain, starts[inverted] = restart_gain, index
                gains[inverted] = gain
        return best_gain, range(best[0], best[1]), best[2]

    def build_adder(self, span: range, inverted: bool) -> Heap:
        """Build an adder over the columns in ``span``, and return its sum bits."""
        first, chained = self.columns[span.start], len(span) > 1
        carry = (
            first.constants.pop() if first.constants else self._pop_bit(first, inverted, chained)
        )
        first.height -= 1
        a, b = [], []
        for column in self.columns[span.start : span.stop]:
            a.append(self._pop_bit(column, inverted, chained))
            b.append(self._pop_bit(column, inverted, chained))
            column.height -= 2
            column.needed -= 1
        if chained and carry > ONE:
            carry, a[0], b[0] = sorted((carry, a[0], b[0]), key=self.graph.get_carry_penalty)
        return list(enumerate(self.graph.add_adder(a, b, carry, inverted), span.start))

    def _pop_bit(self, column: _Column, inverted: bool, chained: bool) -> Bit:
        """Remove and return the cheapest operand bit. A chain assigns its wire's polarity."""
        matching, mismatching = column.stored[inverted], column.stored[not inverted]
        if len(column.constants) > 1:  # two that end up in one column would break its chain
            return column.constants.pop()
        if matching or not column.undecided:
            return (
                matching or (chained and column.constants) or mismatching or column.constants
            ).pop(0)
        selected = column.undecided.pop(0)
        if chained:
            self.graph.flipped[selected >> 1] = flipped = inverted != selected & 1
            for index, bit in self.copies[selected >> 1]:
                if (other := self.columns[index]) is not column and bit in other.undecided:
                    other.undecided.remove(bit)
                    other.stored[flipped != bit & 1].append(bit)
        return selected
