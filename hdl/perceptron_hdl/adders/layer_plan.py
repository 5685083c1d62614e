"""The adders of a layer: those that its sums share, and a plan for each sum."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from ..circuit import Neuron, Sum
from ..ranges import Range
from .adder_graph import ONE, Adder, AdderGraph
from .adder_plan import AdderPlan, WeightedSum
from .bit_heap import DelayCostWeight, Heap, compress_heap
from .cost_model import estimate_layer_cell_count
from .plan_search import find_smallest_plan
from .subexpressions import Row, Subexpression, extract_subexpressions

DIGIT_WINDOWS = 2, 3, 4  # the more inputs and the wider the weights, the wider the best digits
# Twice the default, so that a shared subtraction is built even if it needs some inverters.
SHARED_DELAY_WEIGHT = DelayCostWeight(0.6)


@dataclass(frozen=True)
class LayerPlan:
    """The adders of sums of which none reads another.

    Attributes
    ----------
    inputs
        The names of the signals that the sums read.
    shared
        The adders that several sums read. Its first wires are the bits of ``inputs``, in order.
    plans
        The plan of each sum, by the name of its node.
    input_wires
        For each sum, the wire of ``shared`` that each input wire of its plan stands for.
    """

    inputs: Sequence[str]
    shared: AdderGraph
    plans: Mapping[str, AdderPlan]
    input_wires: Mapping[str, Sequence[int]]

    @property
    def depth(self) -> int:
        """The levels of adders, including the shared ones."""
        return max(plan.graph.depth for plan in self.plans.values())

    def estimate_cell_count(self) -> int:
        """Estimate the logic cells of the whole layer."""
        plans = [(plan, self.input_wires[name]) for name, plan in self.plans.items()]
        return estimate_layer_cell_count(self.shared, plans)


class _Operand(NamedTuple):
    """The value ``heap + offset``."""

    heap: Heap
    offset: int

    def scale_by(self, shift: int, negative: bool) -> _Operand:
        """Return ``±2**shift`` times the value, using ``−bit = ~bit − 1``."""
        heap = [(column + shift, bit ^ negative) for column, bit in self.heap]
        offset = self.offset << shift
        if negative:
            offset = -offset - sum(1 << column for column, _ in heap)
        return _Operand(heap, offset)


class LayerPlanner:
    """Plans the adders of ``nodes``, given the ``ranges`` of the signals that they read.

    With ``share``, the nodes share subexpressions if that lowers the estimated cell count.

    Attributes
    ----------
    default_plan
        The plan without a pipeline or a search.
    """

    def __init__(self, nodes: Sequence[Sum], ranges: Mapping[str, Range], *, share: bool) -> None:
        self._nodes, self._ranges = nodes, ranges
        self.inputs = [*dict.fromkeys(name for node in nodes for name in node.inputs)]
        indices = {name: index for index, name in enumerate(self.inputs)}
        self._scales = [gcd(*x.weights) or 1 if isinstance(x, Neuron) else 1 for x in nodes]
        rows: list[Row] = [
            {indices[x]: w // scale for x, w in zip(node.inputs, node.weights, strict=True)}
            for node, scale in zip(nodes, self._scales, strict=True)
        ]
        candidates: list[tuple[list[Subexpression], list[Row]]] = [([], rows)]
        widths = [ranges[name].shape.width for name in self.inputs]
        if share and len(nodes) > 1:
            extractions = (extract_subexpressions(rows, widths, x) for x in DIGIT_WINDOWS)
            candidates += (extraction for extraction in extractions if extraction[0])
        plans = [self._build_plan(*candidate) for candidate in candidates]
        costs = [plan.estimate_cell_count() for plan in plans] if len(plans) > 1 else [0]
        best = costs.index(min(costs))
        self.default_plan, (self._subexpressions, self._rows) = plans[best], candidates[best]

    def find_plan(self, cuts: tuple[int, ...], effort: int, max_depth: int | None) -> LayerPlan:
        """Return the best plan found. ``effort`` and ``max_depth`` apply to each sum's search."""
        if not cuts and not effort:
            return self.default_plan
        return self._build_plan(self._subexpressions, self._rows, cuts, effort, max_depth)

    def _build_plan(
        self,
        subexpressions: Sequence[Subexpression],
        rows: Sequence[Row],
        cuts: tuple[int, ...] = (),
        effort: int = 0,
        max_depth: int | None = None,
    ) -> LayerPlan:
        shared = _SharedAdders(cuts)
        for name in self.inputs:
            shared.add_input(self._ranges[name])
        for subexpression in subexpressions:
            shared.add_subexpression(subexpression)
        plans, input_wires = {}, {}
        for node, scale, row in zip(self._nodes, self._scales, rows, strict=True):
            wires, graph, terms = shared.select_operands(row)
            offset = sum(weight * shared.operands[index].offset for index, weight in row.items())
            sum_range = node.compute_sum_range([self._ranges[name] for name in node.inputs])
            weighted_sum = WeightedSum(node, sum_range, graph, terms, scale, offset)
            plan = find_smallest_plan(weighted_sum, effort, max_depth)
            shared.record_readers(plan.graph.adders, wires)
            plans[node.name], input_wires[node.name] = plan, wires
        return LayerPlan(self.inputs, shared.finish_graph(), plans, input_wires)


class _SharedAdders:
    """The inputs and subexpressions of a layer, and the polarities in which their wires exist.

    The first carry chain that reads an adder's output chooses its polarity. The other polarity
    costs one inverter, after which the wire is free in both, so ``flipped`` is None again.
    """

    def __init__(self, cuts: tuple[int, ...]) -> None:
        self.operands: list[_Operand] = []
        self._graph = AdderGraph(cuts)
        self._polarities = defaultdict[int, list[bool]](list)  # the stored one comes first

    def add_input(self, value_range: Range) -> None:
        """Append an operand for the next input signal."""
        shape, offset = value_range.shape, 0
        heap = list(enumerate(self._graph.allocate_wires(shape.width)))
        for _, bit in heap:
            self._record_polarity(bit >> 1, False)
        if value_range.low == value_range.high:
            heap, offset = [], value_range.low
        elif shape.signed:
            column, sign_bit = heap.pop()
            heap, offset = [(column, sign_bit ^ 1), *heap], -1 << column
        self.operands.append(_Operand(heap, offset))

    def add_subexpression(self, subexpression: Subexpression) -> None:
        """Append an operand for ``subexpression``. A column of its heap may keep two bits."""
        graph, first = self._graph, self.operands[subexpression.first]
        second = self.operands[subexpression.second].scale_by(
            subexpression.shift, subexpression.negative
        )
        adder_count = len(graph.adders)
        heap = compress_heap(
            graph, first.heap + second.heap, SHARED_DELAY_WEIGHT, to_single_row=False
        )
        for adder in graph.adders[adder_count:]:
            top_wire = adder.first + len(adder.a)
            if (flipped := graph.flipped[top_wire]) is not None:  # it drives a register
                self._record_polarity(top_wire, flipped)
        self.record_readers(graph.adders[adder_count:], range(len(graph.levels)))
        self.operands.append(_Operand(heap, first.offset + second.offset))

    def select_operands(self, row: Row) -> tuple[list[int], AdderGraph, list[tuple[int, Heap]]]:
        """Return the wires that ``row`` reads, a graph of those alone, and its terms in it."""
        heaps = [self.operands[index].heap for index in row]
        wires = sorted({0, *(bit >> 1 for heap in heaps for _, bit in heap)})
        indices = {wire: index for index, wire in enumerate(wires)}
        graph = AdderGraph(
            self._graph.cuts,
            levels=[self._graph.levels[wire] for wire in wires],
            flipped=[self._graph.flipped[wire] for wire in wires],
            carries={indices[wire] for wire in wires if wire in self._graph.carries},
        )
        terms = [
            (weight, [(column, 2 * indices[bit >> 1] | bit & 1) for column, bit in heap])
            for weight, heap in zip(row.values(), heaps, strict=True)
        ]
        return wires, graph, terms

    def record_readers(self, adders: Iterable[Adder], wires: Sequence[int]) -> None:
        """Record how ``adders`` read shared wires. ``wires`` maps their wire indices to those."""
        for adder in adders:
            for bit in (*adder.a, *adder.b, adder.carry) if adder.chained else ():
                if bit > ONE and bit >> 1 < len(wires):
                    self._record_polarity(wires[bit >> 1], adder.inverted != bit & 1)
            if adder.carry > ONE and adder.carry >> 1 < len(wires):
                self._graph.carries.add(wires[adder.carry >> 1])

    def finish_graph(self) -> AdderGraph:
        """Return the graph, with the polarity in which each wire is stored."""
        for wire, polarities in self._polarities.items():
            self._graph.flipped[wire] = polarities[0]
        return self._graph

    def _record_polarity(self, wire: int, flipped: bool) -> None:
        polarities = self._polarities[wire]
        if flipped not in polarities:
            polarities.append(flipped)
        self._graph.flipped[wire] = flipped if len(polarities) == 1 else None
