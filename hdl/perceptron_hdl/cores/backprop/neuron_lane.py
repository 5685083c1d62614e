# amaranth: UnusedElaboratable=no
"""One lane of the backpropagation core: a weight memory, a multiplier and an accumulator."""

from collections.abc import Sequence

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...backprop_parameters import BackpropParameters
from ...multiply_accumulate import SIGN_RANGE, Term
from ...ranges import Range
from ...weight_update import WeightUpdate, compute_weighted_range
from ..memory_ports import connect_read_port, connect_write_port
from ..multiplier_lane import build_lane_product


def compute_change_range(parameters: BackpropParameters) -> Range:
    """Return the range of ``round(step · class weight · operand)``."""
    operands = compute_weighted_range(parameters, parameters.operand_range)
    return Range(*(round(limit * parameters.base_step) for limit in (operands.low, operands.high)))


def find_rom_format(weights: Sequence[int]) -> tuple[Range, int]:
    """Return the range of ``weights`` without their common trailing zeros, and the zero count."""
    shift = min(((weight & -weight).bit_length() - 1 for weight in weights if weight), default=0)
    return Range(min(weights) >> shift, max(weights) >> shift), shift


class NeuronLane(wiring.Component):
    """Reads a weight, applies its pending update, writes it back and accumulates its product.

    The lane computes one neuron of each group, and stores that neuron's error. The throughput is
    one weight per cycle. Stages are counted from the sequencer, which is stage 0.

    Parameters
    ----------
    initial_weights
        The weight that ``reload`` restores at each address.
    rom_format
        The result of :func:`find_rom_format`, which is the same for all lanes.
    is_only_lane
        Whether to multiply with adders, which need no DSP.

    Members
    -------
    error_write, error_write_group, error_wdata : In
        Store the error of a group's neuron.
    error_read, error_read_group : In
        Stage 1: the group whose error applies.
    read, read_address, change : In
        Stage 2: the weight's address, and its update for an error of +1.
    rom_address : In
        Stage 3: the same address.
    weighted_error : Out
        Stage 4: the error times the truncated weight as it was read.
    reload, overwrite, wdata : In
        Stage 4: replace the weight by its initial value, or by ``wdata``.
    write, write_address, x : In
        Stage 5: store the weight, and multiply it by the operand ``x``.
    w, clipped : Out
        Stage 5: the new weight, and whether it saturated.
    accumulate, ends_sum : In(1)
        Stage 6: add the product to the sum, and move the sum to ``result``.
    result, next_result
        A shift register across the lanes, which outputs one sum per cycle from stage 7 on.
    """

    def __init__(
        self,
        parameters: BackpropParameters,
        initial_weights: Sequence[int],
        *,
        rom_format: tuple[Range, int],
        group_count: int,
        is_only_lane: bool,
    ) -> None:
        self._parameters, self._is_only_lane = parameters, is_only_lane
        self._group_count, depth = group_count, len(initial_weights)
        shape, sum_shape = parameters.weight_shape, parameters.accumulator_range.shape
        self.weights = Memory(shape=shape, depth=depth, init=[])  # reloaded at power-up too
        self._reader, self._writer = self.weights.read_port(), self.weights.write_port()
        rom_range, self._rom_shift = rom_format
        rom_words = [weight >> self._rom_shift for weight in initial_weights]
        self._rom = Memory(shape=rom_range.shape, depth=depth, init=rom_words)
        self._rom_reader = self._rom.read_port()
        self.weighted_error_range = SIGN_RANGE * parameters.truncated_weight_range
        strobes = "error_write error_read read reload overwrite write accumulate ends_sum"
        super().__init__(
            {
                **{name: In(1) for name in strobes.split()},
                "error_write_group": In(range(group_count)),
                "error_read_group": In(range(group_count)),
                "error_wdata": In(SIGN_RANGE.shape),
                "read_address": In(range(depth)),
                "rom_address": In(range(depth)),
                "write_address": In(range(depth)),
                "change": In(compute_change_range(parameters).shape),
                "wdata": In(shape),
                "x": In(parameters.operand_range.shape),
                "next_result": In(sum_shape),
                "weighted_error": Out(self.weighted_error_range.shape),
                "w": Out(shape),
                "clipped": Out(1),
                "result": Out(sum_shape),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters = self._parameters
        m.submodules.weights, m.submodules.initial_weights = self.weights, self._rom
        m.submodules.errors = errors = Memory(
            shape=SIGN_RANGE.shape, depth=self._group_count, init=[]
        )
        error_request = self.error_write_group, self.error_wdata, self.error_write
        connect_write_port(m, errors.write_port(), "new_error", *error_request)
        error = connect_read_port(
            m, errors.read_port(), "error", self.error_read_group, self.error_read
        )
        old_weight = connect_read_port(m, self._reader, "old_weight", self.read_address, self.read)
        rom_word = connect_read_port(m, self._rom_reader, "initial_weight", self.rom_address, 1)

        m.submodules.update = update = WeightUpdate(
            shape=parameters.weight_shape, x_range=compute_change_range(parameters), pipelined=True
        )
        is_nonzero, is_negative = error[0], error[1]
        m.d.comb += [
            update.w.eq(old_weight),
            update.x.eq(Mux(is_nonzero, self.change, 0)),
            update.target.eq(~is_negative),
        ]
        delayed_error = Term(error, SIGN_RANGE).add_register(m, "delayed_error")
        weighted_error = delayed_error.multiply_term(self._truncate_weight(old_weight))
        m.d.comb += self.weighted_error.eq(weighted_error.add_register(m, "error_term").value)

        initial_weight = rom_word.shift_left(self._rom_shift)
        w_next = Mux(self.reload, initial_weight, Mux(self.overwrite, self.wdata, update.w_next))
        w = Term(w_next, parameters.weight_range).add_register(m, "w_next").value
        m.d.sync += self.clipped.eq(update.clipped)
        m.d.comb += self.w.eq(w)
        connect_write_port(m, self._writer, "new_weight", self.write_address, w, self.write)

        x = Term(self.x, parameters.operand_range)
        product = build_lane_product(
            m, x, self._truncate_weight(w), is_only_lane=self._is_only_lane
        ).add_register(m, "product")
        partial_sum, total = Signal.like(self.result), Signal.like(self.result)
        result = Signal.like(self.result, name="completed_sum", reset_less=True)
        m.d.comb += [total.eq(partial_sum + product.value), self.result.eq(result)]
        with m.If(self.ends_sum):
            m.d.sync += partial_sum.eq(0)
        with m.Elif(self.accumulate):
            m.d.sync += partial_sum.eq(total)
        m.d.sync += result.eq(
            total if self._is_only_lane else Mux(self.ends_sum, total, self.next_result)
        )
        return m

    def _truncate_weight(self, weight: Value) -> Term:
        parameters = self._parameters
        high_bits = weight[parameters.truncated_bits :].as_signed()
        return Term(high_bits, parameters.truncated_weight_range)
