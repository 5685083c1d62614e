# amaranth: UnusedElaboratable=no
"""Weights in registers, all updated at once."""

from functools import reduce
from operator import and_

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import MultiplyAccumulate, Term, build_adder_tree, build_mux_tree
from ..ranges import Range
from ..repeated_modules import RepeatableComponent, add_repeated_submodules
from ..weight_update import WeightUpdate, apply_class_factor, compute_weighted_range
from .core_interfaces import WeightPort
from .decision_stage import is_positive_update
from .result_stage import is_reset_inactive

BLOCK_BITS = 6
BLOCK_SIZE = 1 << BLOCK_BITS  # the most features in a block


class WeightBlock(RepeatableComponent):
    """Up to 64 weights of one neuron, each a register with its own :class:`WeightUpdate`.

    They are numbered from 1 in each block. A ``bias``, if there is one, is number 0.

    Members
    -------
    x, update_enable
        As on :class:`WeightBank`, for these weights alone.
    weighted_x, weighted_one : In
        Only with class weights: ``x`` and the bias's constant, times the target's class factor.
    increment : In(1)
        An update adds to the weights if this is high, and otherwise subtracts.
    clipped : Out(1)
        An update in this cycle would be clipped.
    number, write, wdata, rdata
        The weight of that number is on ``rdata``, and ``write`` replaces it with ``wdata``.
    u : Out(...)
        The block's partial sum, unless it is ``pipelined``.
    """

    def __init__(
        self,
        parameters: LearnerParameters,
        weights: tuple[int, ...],
        *,
        bias: int | None,
        pipelined: bool,
    ) -> None:
        self.parameters, self.pipelined = parameters, pipelined
        self.one = 0 if bias is None else parameters.one
        self.structure_key = len(weights), self.one
        shape = parameters.weight_shape
        self.b = [] if bias is None else [Signal(shape, init=bias, name="b")]
        self.w = [Signal(shape, init=code, name=f"w{i}") for i, code in enumerate(weights, 1)]
        self.registers = (*self.b, *self.w)
        products = (
            parameters.weight_range * parameters.feature_range * Range.from_value(len(weights))
        )
        self.sum_range = products + parameters.weight_range * Range.from_value(self.one)
        self._x_range = compute_weighted_range(parameters, parameters.feature_range)
        self._one_range = compute_weighted_range(parameters, Range.from_value(parameters.one))
        weighted_members = {
            "weighted_x": In(data.ArrayLayout(self._x_range.shape, len(weights))),
            "weighted_one": In(self._one_range.shape),
        }
        super().__init__(
            {
                "x": In(data.ArrayLayout(parameters.feature_range.shape, len(weights))),
                **(weighted_members if parameters.class_weights else {}),
                "increment": In(1),
                "update_enable": In(1),
                "clipped": Out(1),
                "number": In(min(parameters.slot_bits, BLOCK_BITS + 1)),
                "write": In(1),
                "wdata": In(shape),
                "rdata": Out(shape),
                "u": Out(self.sum_range.shape),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, x = self.parameters, list(self.x)
        update_x = list(self.weighted_x) if parameters.class_weights else x
        update_one = self.weighted_one if parameters.class_weights else self.one
        learning = [(w, xi, self._x_range) for w, xi in zip(self.w, update_x, strict=True)]
        if parameters.learns_bias:
            learning = [*((b, update_one, self._one_range) for b in self.b), *learning]
        updates = {}
        for w, feature, x_range in learning:
            updates[f"update_{w.name}"] = update = WeightUpdate(
                shape=w.shape(),
                x_range=x_range,
                step=parameters.base_step,
                pipelined=self.pipelined,
            )
            m.d.comb += [update.w.eq(w), update.x.eq(feature), update.target.eq(self.increment)]
        add_repeated_submodules(m, updates)
        m.d.comb += self.clipped.eq(Cat(update.clipped for update in updates.values()).any())
        with m.If(self.update_enable):
            m.d.sync += [w.eq(updates[f"update_{w.name}"].w_next) for w, _, _ in learning]

        for number, w in enumerate(self.registers, 0 if self.b else 1):
            with m.If(self.write & (self.number == number)):
                m.d.sync += w.eq(self.wdata)
        m.d.comb += self.rdata.eq(build_mux_tree([*(self.b or self.w[:1]), *self.w], self.number))

        if not self.pipelined:
            m.submodules.mac = mac = MultiplyAccumulate(
                count=len(x),
                x_range=parameters.feature_range,
                w_range=parameters.weight_range,
                one=self.one,
            )
            connections = zip([*mac.x, *mac.w, mac.b], [*x, *self.w, *self.b], strict=False)
            m.d.comb += [*(port.eq(value) for port, value in connections), self.u.eq(mac.u)]
        return m


class WeightBank(wiring.Component):
    """Each neuron's weights, in blocks of 64. Its last block also holds its bias.

    An update or a write takes effect in the next cycle. Reset restores the initial weights.

    If ``pipelined``, drive ``x`` and ``target`` two cycles before ``update_enable``, which is valid
    only if the weights did not change in the preceding cycle.

    Members
    -------
    x : In(ArrayLayout(feature_range.shape, feature_count))
        A sample's features.
    target : In(class_bits)
        Its target.
    update_enable : In(neurons)
        A 1 for each neuron that learns from it.
    sums : Out(sum_range.shape).array(neurons)
        Each neuron's sum for ``x``. A ``pipelined`` bank leaves the summing to its core.
    saturated : Out(1)
        An update has been clipped since reset.
    port, open : In
        The weight port, which is ready while ``open`` is high.

    Attributes
    ----------
    rows : list of list of Signal
        For each neuron, the bias and then each weight.
    """

    def __init__(self, parameters: LearnerParameters, *, pipelined: bool = False) -> None:
        self.parameters, self.pipelined = parameters, pipelined
        self._block_offsets = range(0, parameters.feature_count, BLOCK_SIZE)
        self._blocks = [
            [
                WeightBlock(
                    parameters,
                    row[1 + offset : 1 + offset + BLOCK_SIZE],
                    bias=row[0] if offset == self._block_offsets[-1] else None,
                    pipelined=pipelined,
                )
                for offset in self._block_offsets
            ]
            for row in parameters.initial_weights
        ]
        self.rows = [[*row[-1].b, *(w for block in row for w in block.w)] for row in self._blocks]
        super().__init__(
            {
                "x": In(data.ArrayLayout(parameters.feature_range.shape, parameters.feature_count)),
                "target": In(parameters.class_bits),
                "update_enable": In(parameters.neuron_count),
                "sums": Out(parameters.sum_range.shape).array(parameters.neuron_count),
                "saturated": Out(1),
                "port": In(WeightPort(parameters)),
                "open": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, port = self.parameters, self.port
        slot, neuron = port.index[: parameters.slot_bits], port.index[parameters.slot_bits :]
        block_index, number = self._decode_slot(m, slot)
        write = Signal()
        m.d.comb += write.eq(port.valid & self.open & port.write)
        parts = {}
        for k, row in enumerate(self._blocks):
            update_enable, increment = (
                self.update_enable[k],
                is_positive_update(parameters, self.target, k),
            )
            for i, (block, offset) in enumerate(zip(row, self._block_offsets, strict=True)):
                parts[f"{parameters.get_signal_prefix(k)}block{i}"] = block
                index_matches = [a == b for a, b in ((block_index, i), (neuron, k)) if len(a)]
                m.d.comb += [
                    block.x.eq(self.x[offset : offset + len(block.w)]),
                    block.increment.eq(increment),
                    block.update_enable.eq(update_enable),
                    block.number.eq(number),
                    block.write.eq(reduce(and_, index_matches, write)),
                    block.wdata.eq(port.wdata),
                ]
            with m.If(update_enable & Cat(block.clipped for block in row).any()):
                m.d.sync += self.saturated.eq(1)
            if not self.pipelined:
                partial_sums = [Term(block.u, block.sum_range) for block in row]
                m.d.comb += self.sums[k].eq(build_adder_tree(partial_sums).value)
        add_repeated_submodules(m, parts)
        if parameters.class_weights:
            self._connect_weighted_features(m)

        read_values = [
            build_mux_tree([block.rdata for block in row], block_index) for row in self._blocks
        ]
        m.d.comb += [
            port.ready.eq(self.open & is_reset_inactive()),
            port.rdata.eq(build_mux_tree(read_values, neuron)),
        ]
        return m

    def _connect_weighted_features(self, m: Module) -> None:
        """Multiply each feature by the target's class factor, once for all neurons."""
        parameters, one = self.parameters, self.parameters.one
        x_range = compute_weighted_range(parameters, parameters.feature_range)
        weighted_x = Signal(data.ArrayLayout(x_range.shape, parameters.feature_count))
        for weighted, x in zip(weighted_x, self.x, strict=True):
            term = Term(x, parameters.feature_range)
            m.d.comb += weighted.eq(apply_class_factor(parameters, term, self.target).value)
        multiples = [Const(one * factor) for factor in parameters.class_factors]
        weighted_one = build_mux_tree(multiples, self.target)
        for row in self._blocks:
            for block, offset in zip(row, self._block_offsets, strict=True):
                m.d.comb += [
                    block.weighted_x.eq(weighted_x[offset : offset + len(block.w)]),
                    block.weighted_one.eq(weighted_one),
                ]

    def _decode_slot(self, m: Module, slot: Value) -> tuple[Value, Value]:
        """Return the index of the block that holds ``slot``, and the weight's number in it."""
        if len(self._block_offsets) == 1:
            return Const(0, 0), slot
        low, high = slot[:BLOCK_BITS], slot[BLOCK_BITS:]
        block_index = Signal(len(high))
        number = Signal(BLOCK_BITS + 1)
        m.d.comb += [
            number.eq(Cat(low, ~low.any() & high.any())),  # slot 128 is the second block's 64th
            block_index.eq(Mux(slot.any(), high - number[-1], len(self._block_offsets) - 1)),
        ]
        return block_index, number
