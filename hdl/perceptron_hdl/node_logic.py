"""The combinational logic of each node kind, except for sums that need an adder tree."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import cache
from typing import assert_never

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from .argmax import build_argmax
from .circuit import (
    Argmax,
    Clip,
    CombinationalNode,
    Lookup,
    Neuron,
    Product,
    RangeCheck,
    Requantize,
    Sum,
)
from .pipeline_schedule import DelayLine, Timing
from .ranges import Range
from .saturation import saturate

PRODUCT_LEVELS = 3
LOOKUP_BITS_PER_LEVEL = 4


def count_node_levels(node: CombinationalNode, ranges: Mapping[str, Range]) -> int:
    """Estimate the delay of ``node`` in adder levels, given the ``ranges`` of all signals."""
    match node:
        case Neuron():
            return 1
        case Sum():
            return max(len(node.inputs) - 1, int(node.bias != 0)).bit_length()
        case Product():
            return PRODUCT_LEVELS
        case Requantize():
            return int(node.compute_shifted_range(ranges[node.inputs[0]]) != ranges[node.name])
        case Clip():
            return int(ranges[node.inputs[0]] != ranges[node.name])
        case Lookup():
            input_width: int = ranges[node.inputs[0]].shape.width
            return -(-input_width // LOOKUP_BITS_PER_LEVEL)
        case Argmax():
            return 2 * (len(node.inputs) - 1).bit_length()  # a comparator and a multiplexer a round
        case RangeCheck():
            return 2
        case _:
            assert_never(node)


def build_node_logic(
    m: Module,
    node: CombinationalNode,
    operands: Sequence[Value],
    operand_ranges: Sequence[Range],
    timing: Timing,
) -> tuple[Value, int]:
    """Return the value of ``node`` and its latency, and add any intermediate signals to ``m``.

    A ``Neuron`` must have single-bit ``operands``, and a ``Sum`` must have weights that are powers
    of two. :class:`Network` builds all other sums from adder trees. Only an ``Argmax`` can hold the
    registers that ``timing`` puts inside a node; any other node leaves them to its readers.
    """
    if isinstance(node, Argmax):
        return _build_pipelined_argmax(m, node, operands, timing), len(timing.cuts)
    return _build_combinational_logic(node, operands, operand_ranges), 0


def _build_pipelined_argmax(
    m: Module, node: Argmax, operands: Sequence[Value], timing: Timing
) -> Value:
    def delay_after_level(value: Value, name: str, level: int) -> Value:
        if level not in timing.cuts or isinstance(value, Const):
            return value
        cycle = timing.start_cycle + bisect(timing.cuts, level)
        return DelayLine(m, name, value, cycle - 1).get_value_at(cycle)

    def delay_comparison(value: Value, name: str, round_number: int) -> Value:
        return delay_after_level(value, name, 2 * round_number - 1)

    def delay_winner(value: Value, name: str, round_number: int) -> Value:
        wire = Signal(value.shape(), name=f"{name}_round{round_number}")
        m.d.comb += wire.eq(value)
        return delay_after_level(wire, wire.name, 2 * round_number)

    return build_argmax(m, operands, f"{node.name}_", delay_winner, delay_comparison)[0]


def _build_combinational_logic(
    node: Sum | Product | Requantize | Clip | Lookup | RangeCheck,
    operands: Sequence[Value],
    operand_ranges: Sequence[Range],
) -> Value:
    match node:
        case Neuron():
            return build_and_or_logic(node, operands)
        case Sum():
            shifts = (weight.bit_length() - 1 for weight in node.weights)
            return sum(map(Value.shift_left, operands, shifts, strict=True), Const(node.bias))
        case Product():
            return operands[0] * operands[1]
        case Requantize():
            shifted_range = node.compute_shifted_range(operand_ranges[0])
            return saturate(operands[0].shift_right(node.shift), shifted_range, node.low, node.high)
        case Clip():
            return saturate(operands[0], operand_ranges[0], node.low, node.high)
        case Lookup():
            return build_lookup(node, operands[0], operand_ranges[0])
        case RangeCheck():
            return build_range_check(operands, node.bounds)
        case _:
            assert_never(node)


def build_and_or_logic(neuron: Neuron, wires: Sequence[Value]) -> Value:
    """Return a neuron on single-bit ``wires`` as a unate network of AND and OR gates.

    In a Verilog simulator such logic gives 0 or 1 whenever the known inputs determine the output,
    where an addition gives X. A latch of two cross-coupled gates depends on that.
    """
    # A negative weight is a positive weight on the inverted wire.
    terms = [(abs(w), x if w > 0 else ~x) for w, x in zip(neuron.weights, wires, strict=True)]
    terms.sort(key=lambda term: -term[0])

    @cache
    def build_threshold(first_index: int, threshold: int) -> Value | bool:
        """Return whether the terms from ``first_index`` on add up to at least ``threshold``."""
        if not 0 < threshold <= sum(weight for weight, _ in terms[first_index:]):
            return threshold <= 0
        weight, wire = terms[first_index]
        if_high = build_threshold(first_index + 1, threshold - weight)
        if_low = build_threshold(first_index + 1, threshold)
        product = wire if if_high is True else wire & if_high
        return product if if_low is False else product | if_low

    min_sum = neuron.bias + sum(weight for weight in neuron.weights if weight < 0)
    return Value.cast(build_threshold(0, 1 - neuron.tie - min_sum))


def build_lookup(node: Lookup, x: Value, x_range: Range) -> Value:
    """Return the entry for ``x``, from a multiplexer tree on its bits.

    Codes outside ``x_range`` are don't-cares, and a run of equal entries needs no multiplexer.
    """

    def build_subtree(low: int, high: int) -> Value:
        entries = node.entries[low - node.first_code : high - node.first_code + 1]
        if min(entries) == max(entries):
            return Const(entries[0])
        if low < 0 <= high:
            return Mux(x[-1], build_subtree(low, -1), build_subtree(0, high))
        bit = (low ^ high).bit_length() - 1  # the most significant bit that differs
        middle = high >> bit << bit
        return Mux(x[bit], build_subtree(middle, high), build_subtree(low, middle - 1))

    return build_subtree(x_range.low, x_range.high)


def build_range_check(values: Sequence[Value], bounds: Sequence[Range]) -> Value:
    """Return 1 if any of ``values`` lies outside its entry of ``bounds``.

    Comparisons that the shape of a value makes constant are omitted.
    """
    violations = []
    for value, bound in zip(values, bounds, strict=True):
        representable = Range.from_shape(value.shape())
        if bound.low > representable.low:
            violations.append(value < bound.low)
        if bound.high < representable.high:
            violations.append(value > bound.high)
    return Cat(violations).any() if violations else Const(0)
