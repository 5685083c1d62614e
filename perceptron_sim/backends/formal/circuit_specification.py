"""A circuit's signals as words of an and-inverter graph. It shares no code with the hardware."""

from collections.abc import Sequence
from itertools import batched
from typing import Self, assert_never

from perceptron_hdl import Range
from perceptron_hdl.circuit import (
    CONSTANTS,
    Argmax,
    Circuit,
    Clip,
    Lookup,
    Neuron,
    Node,
    Product,
    RangeCheck,
    Register,
    Requantize,
    Sum,
)

from ...logic.aig import FALSE, Literal
from .abc_solver import Deadline
from .linear_forms import LinearForm, combine_forms, word_to_form
from .word_arithmetic import Word, WordArithmetic, encode_constant, extend_word


class CircuitSpecification:
    """The signals of ``circuit`` as functions of the input words ``x``.

    A proof may give a node the bits that it has matched in a module, with :meth:`assign_word`. Any
    other node is built from ripple-carry adders on first use.
    """

    def __init__(
        self, arithmetic: WordArithmetic, circuit: Circuit, x: Sequence[Word], deadline: Deadline
    ) -> None:
        self.arithmetic, self.circuit, self.deadline = arithmetic, circuit, deadline
        self._words = {name: encode_constant(value, 2) for name, value in CONSTANTS.items()}
        for name, word in zip(circuit.inputs, x, strict=True):
            self.assign_word(name, word)

    def assign_word(self, name: str, bits: Word) -> None:
        shape = self.circuit.ranges[name].shape
        signed_width = shape.width if shape.signed else shape.width + 1
        self._words[name] = extend_word(bits[: shape.width], signed_width, shape.signed)

    def build_all(self) -> Self:
        """Build the nodes in topological order, which avoids deep recursion."""
        for node in self.circuit.combinational_nodes:
            self.get_word(node.name)
        return self

    def get_word(self, name: str) -> Word:
        """Return the signal ``name`` as a signed word."""
        if name not in self._words:
            self.assign_word(name, self.build_node(self.circuit.nodes_by_name[name]))
        return self._words[name]

    def build_mismatches(self, y: Sequence[Word]) -> list[Literal]:
        """Return for each circuit output a literal that is 1 if its word in ``y`` differs."""
        return [
            self.arithmetic.compare_not_equal(
                word, extend_word(self.get_word(name), len(word), True), False
            )
            for word, name in zip(y, self.circuit.drivers, strict=True)
        ]

    def build_linear_form(self, node: Sum) -> LinearForm:
        """Return the sum of ``node`` as a linear form.

        A ``Sum`` that it reads is substituted, unless that has several inputs and known bits.
        """
        terms: list[tuple[int, LinearForm]] = [(node.bias, {0: 1})]
        for name, weight in zip(node.inputs, node.weights, strict=True):
            if not weight:
                continue
            source = self.circuit.nodes_by_name.get(name)
            if type(source) is Sum and (len(source.inputs) == 1 or name not in self._words):
                operand_form = self.build_linear_form(source)
            else:
                operand_form = word_to_form(self.get_word(name), True)
            terms.append((weight, operand_form))
        return combine_forms(*terms)

    def build_node(self, node: Node) -> Word:
        """Return the bits of ``node``, in the width of its range."""
        arithmetic, x = self.arithmetic, [self.get_word(name) for name in node.inputs]
        ranges = [self.circuit.ranges[name] for name in node.inputs]
        match node:
            case Neuron():
                threshold = encode_constant(-node.tie, 1)
                bits = [arithmetic.compare_greater(self._build_sum(node, x), threshold, True)]
            case Sum():
                bits = self._build_sum(node, x)
            case Product():
                bits = arithmetic.multiply(x[0], x[1], True, len(x[0]) + len(x[1]))
            case Requantize():
                shifted = [FALSE] * -node.shift + x[0][min(max(node.shift, 0), len(x[0]) - 1) :]
                shifted_range = node.compute_shifted_range(ranges[0])
                bits = self._build_clip(shifted, shifted_range, node.low, node.high)
            case Clip():
                bits = self._build_clip(x[0], ranges[0], node.low, node.high)
            case Lookup():
                bits = self._build_lookup(node, x[0], ranges[0])
            case Argmax():
                bits = [*self._build_argmax(x), FALSE]
            case RangeCheck():
                bits = [self._build_range_check(node, x), FALSE]
            case Register():
                raise AssertionError(f"the caller must assign the register {node.name!r}")
            case _:
                assert_never(node)
        return extend_word(bits, self.circuit.ranges[node.name].shape.width, True)

    def _build_sum(self, node: Sum, x: Sequence[Word]) -> Word:
        width = self.circuit.compute_sum_range(node).signed_bits
        total = encode_constant(node.bias, width)
        for weight, word in zip(node.weights, x, strict=True):
            self.deadline.check_remaining_seconds()
            total = self.arithmetic.add_terms(
                [(1, total), (weight, extend_word(word, width, True))]
            )
        return total

    def _build_clip(self, x: Word, x_range: Range, low: int | None, high: int | None) -> Word:
        arithmetic = self.arithmetic
        low = min(x_range.low, x_range.low if high is None else high) if low is None else low
        high = max(x_range.high, low) if high is None else high
        width = max(len(x), Range(low, high).signed_bits)
        word = extend_word(x, width, True)
        low_word, high_word = encode_constant(low, width), encode_constant(high, width)
        if x_range.low < low:
            is_below = arithmetic.compare_greater(low_word, x, True)
            word = arithmetic.select_word(is_below, low_word, word)
        if x_range.high > high:
            is_above = arithmetic.compare_greater(x, high_word, True)
            word = arithmetic.select_word(is_above, high_word, word)
        return word

    def _build_lookup(self, node: Lookup, x: Word, x_range: Range) -> Word:
        """Merge the entries in pairs, from the least significant bit of ``x`` to its sign."""
        width, mask = self.circuit.ranges[node.name].signed_bits, (1 << len(x)) - 1
        words = {
            code & mask: encode_constant(node.entries[code - node.first_code], width)
            for code in range(x_range.low, x_range.high + 1)
        }
        for bit in x:
            words = {
                index >> 1: self.arithmetic.select_word(
                    bit, words.get(index | 1, word), words.get(index & ~1, word)
                )
                for index, word in words.items()
            }
        return words[0]

    def _build_range_check(self, node: RangeCheck, x: Sequence[Word]) -> Literal:
        arithmetic, violations = self.arithmetic, []
        for word, bound in zip(x, node.bounds, strict=True):
            low, high = (encode_constant(end, bound.signed_bits) for end in (bound.low, bound.high))
            violations.append(arithmetic.compare_greater(low, word, True))
            violations.append(arithmetic.compare_greater(word, high, True))
        return arithmetic.reduce_or(violations)

    def _build_argmax(self, x: Sequence[Word]) -> Word:
        """Return the index and the value of the largest of the words ``x`` at ``indices``."""
        index_width, value_width = (len(x) - 1).bit_length(), max(map(len, x))
        entries = [
            (encode_constant(index, index_width), extend_word(word, value_width, True))
            for index, word in enumerate(x)
        ]
        while len(entries) > 1:
            entries = [
                select_maximum(self.arithmetic, pair[0], pair[1]) if len(pair) == 2 else pair[0]
                for pair in batched(entries, 2, strict=False)
            ]
        return entries[0][0]


def select_maximum(
    arithmetic: WordArithmetic, first: tuple[Word, Word], second: tuple[Word, Word]
) -> tuple[Word, Word]:
    """Return the pair of index and signed value with the larger value. ``first`` wins a tie."""
    second_is_greater = arithmetic.compare_greater(second[1], first[1], True)
    index = arithmetic.select_word(second_is_greater, second[0], first[0])
    return index, arithmetic.select_word(second_is_greater, second[1], first[1])
