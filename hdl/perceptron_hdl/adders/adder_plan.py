"""Construction of an adder graph from a sum's weights."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from ..circuit import Neuron, Sum
from ..ranges import Range
from .adder_graph import ONE, ZERO, AdderGraph, Bit
from .bit_heap import DelayCostWeight, Heap, compress_heap
from .signed_digits import Digit, decompose_weights, recode_weight


@dataclass(frozen=True)
class WeightedSum:
    """The sum of ``node``, as ``node.bias + scale·(offset + Σ weight·heap)`` over ``terms``.

    ``inputs`` holds the wires of those heaps and the pipeline's cuts, and has no adders.
    """

    node: Sum
    sum_range: Range
    inputs: AdderGraph
    terms: Sequence[tuple[int, Heap]]
    scale: int
    offset: int


@dataclass(frozen=True)
class PlanChoices:
    """The free parameters of a plan. Missing entries take a default.

    Attributes
    ----------
    cuts
        The adder levels that are followed by pipeline registers.
    digits
        The decomposition of each odd factor of the weights.
    delay_weights
        For each odd factor, the delay weight of the sum that it multiplies. Factor 1 is the total.
    """

    cuts: tuple[int, ...] = ()
    digits: Mapping[int, list[Digit]] = field(default_factory=dict)
    delay_weights: Mapping[int, DelayCostWeight] = field(default_factory=dict)


@dataclass(frozen=True)
class AdderPlan:
    """The sum is ``scale·heap + offset``. The graph's first wires are those of its inputs.

    A neuron fires when the heap is at least ``2**threshold_bit``. That is None for a plain sum,
    and for a neuron whose output no input can change. ``digits`` are those that were used.

    A plain sum has ``output_width`` bits, which are the low bits of the heap: ``offset`` can only
    invert the highest of them. A neuron has None.
    """

    graph: AdderGraph
    heap: Heap
    scale: int
    offset: int
    threshold_bit: int | None
    output_width: int | None
    digits: Mapping[int, list[Digit]]

    @property
    def total(self) -> list[Bit]:
        """The fully compressed heap as a binary number, least significant bit first."""
        bits = dict(self.heap)
        width = max(max(bits, default=0) + 1, self.output_width or 0)
        return [bits.get(column, ZERO) for column in range(width)]

    @property
    def outputs(self) -> list[Bit]:
        """The bits of the heap that are read."""
        return [bit for bit in self.total[self.threshold_bit : self.output_width] if bit != ZERO]

    @property
    def unchained_column_count(self) -> int:
        """The number of top columns of the last adder that a neuron's output LUT absorbs.

        That LUT has four inputs, and sits in the cell that the carry needs to leave its chain.
        """
        if self.threshold_bit is None or not self.graph.adders:
            return 0
        last, outputs = self.graph.adders[-1], self.outputs
        if 2 * (last.first + len(last.a)) not in outputs:
            return 0
        used_lut_inputs = 1 + sum(bit >> 1 < last.first for bit in outputs)
        # Two columns stay, since one alone would be no chain.
        signals = [(a > ONE) + (b > ONE) for a, b in zip(last.a[2:], last.b[2:], strict=True)]
        return sum(used_lut_inputs + inputs <= 4 for inputs in accumulate(reversed(signals)))


def plan_products(weighted_sum: WeightedSum, choices: PlanChoices) -> AdderPlan:
    """Return a plan for ``weighted_sum`` whose heap holds the partial products.

    Inputs whose weights share an odd factor are added first and multiplied once. Multiplying is
    copying that sum, shifted, into the sums of smaller factors, down to factor 1.
    """
    graph, node, scale = weighted_sum.inputs.copy(), weighted_sum.node, weighted_sum.scale
    graph.cuts = choices.cuts
    # For each odd factor, what it multiplies: bits, each with a coefficient.
    sums: defaultdict[int, defaultdict[Bit, int]] = defaultdict(lambda: defaultdict(int))
    constant = weighted_sum.offset

    def add_to_sum(heap: Heap, digit: Digit) -> None:
        nonlocal constant
        terms, unit = sums[digit.odd], (-1 if digit.negative else 1) << digit.shift
        for column, bit in heap:
            if bit & 1:  # ~bit = 1 − bit
                constant += unit * digit.odd << column
                terms[bit ^ 1] -= unit << column
            else:
                terms[bit] += unit << column

    def pop_heap(odd: int) -> Heap:
        # Copies of one bit have been merged. Two in one column could meet on a carry cell,
        # and nextpnr never finishes routing that.
        nonlocal constant
        heap = []
        for bit, coefficient in sums.pop(odd, {}).items():
            for _, column, negative in recode_weight(coefficient, 2):
                heap.append((column, bit ^ negative))
                graph.uses[bit >> 1] += 1
                constant -= negative * odd << column
        return heap

    widths = Counter[int]()
    for weight, heap in weighted_sum.terms:
        digit = Digit.from_weight(weight)
        add_to_sum(heap, digit)
        widths[digit.odd] = max(widths[digit.odd] + 1, len(heap))

    requested_digits, used_digits = choices.digits or decompose_weights(widths), {}
    while (odd := max(sums, default=1)) > 1:
        used_digits[odd] = requested_digits.get(odd) or recode_weight(odd, 2)
        heap = compress_heap(
            graph,
            pop_heap(odd),
            choices.delay_weights.get(odd, DelayCostWeight()),
            to_single_row=False,
        )
        for digit in used_digits[odd]:
            add_to_sum(heap, digit)

    heap = pop_heap(1)
    offset, sum_range = scale * constant + node.bias, weighted_sum.sum_range
    threshold_bit, output_width, padding = None, None, 0
    if not isinstance(node, Neuron):
        # In the heap, most bits of the offset fill spare adder inputs.
        output_width = sum_range.shape.width
        padding = offset % (1 << output_width - 1)
    elif sum_range.low + node.tie <= 0 < sum_range.high + node.tie:
        # Pad the threshold to a power of two. The last adder then needs only its carries.
        threshold = -(offset + node.tie) // scale + 1
        threshold_bit = (threshold - 1).bit_length()
        padding = (1 << threshold_bit) - threshold
    heap += [(column, ONE) for column in range(padding.bit_length()) if padding >> column & 1]
    offset -= scale * padding
    return AdderPlan(graph, heap, scale, offset, threshold_bit, output_width, used_digits)


def plan_final_sum(products: AdderPlan, choices: PlanChoices) -> AdderPlan:
    """Return ``products`` with its heap compressed to one row, as ``choices`` specifies."""
    graph = products.graph.copy()
    heap = compress_heap(
        graph, products.heap, choices.delay_weights.get(1, DelayCostWeight()), to_single_row=True
    )
    return replace(products, graph=graph, heap=heap)
