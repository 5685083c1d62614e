# amaranth: UnusedElaboratable=no
"""A folded core whose hidden layers learn by backpropagation."""

from collections.abc import Iterable, Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.memory import Memory

from ...backprop_parameters import BackpropParameters
from ...multiply_accumulate import Term, build_mux_tree, build_pipelined_tree, count_tree_stages
from ...ranges import Range
from ...saturation import saturate_unsigned
from ...weight_update import apply_class_factor, multiply_and_round
from ..core import Core
from ..core_interfaces import get_tag_fields, pack_tag, validate_lane_count
from ..decision_stage import DecisionStage, is_positive_update
from ..feature_stage import FeatureStage, connect_feature_stages
from ..feature_tables import build_feature_tables
from ..input_scaling import InputScalingStage
from ..memory_ports import add_lookup_table, connect_read_port, connect_write_port
from ..result_stage import is_reset_inactive
from .beat_serializer import BeatSerializer
from .layer_sequencer import LayerSequencer
from .neuron_lane import NeuronLane, compute_change_range, find_rom_format
from .neuron_schedule import NeuronSchedule, choose_multiplier_count

# The pipeline stages, in cycles after the sequencer issues a slot. NeuronLane describes them.
OPERAND_STAGE, READ_STAGE, ROM_STAGE, UPDATE_STAGE, WRITE_STAGE, SUM_STAGE = range(1, 7)


def add_delay_line(
    m: Module, value: Value, name: str, stages: range, *, has_reset: bool = False
) -> dict[int, Value]:
    """Return ``value`` at each of ``stages``: unchanged at the first, then one register each."""
    line = {stages.start: value}
    for stage in stages[1:]:
        line[stage] = Signal(value.shape(), name=f"{name}_stage{stage}", reset_less=not has_reset)
        m.d.sync += line[stage].eq(line[stage - 1])
    return line


class BackpropLearner(Core):
    """Lanes of one multiplier each, which compute one group of a layer's neurons at a time.

    Each cycle broadcasts one operand to all lanes. As in :class:`FoldedLearner`, a sample's pass
    also applies the previous sample's update, so the operands of two passes are stored. Only the
    propagation of the errors takes extra cycles. :class:`Core` describes the ports, and
    :class:`BackpropParameters` the arithmetic.

    Parameters
    ----------
    lanes
        The inputs per beat. The core consumes one input per cycle in any case.
    multipliers
        The number of neurons in a group, at most the size of the largest layer.

    Attributes
    ----------
    period : int
        The cycles that a sample takes if it causes an update.
    update_cycles : int
        The part of ``period`` that a sample without an update saves.
    latency : int
        Cycles from a sample's first beat until its result is valid, in an empty pipeline.
    """

    kind = "folded"
    parameters: BackpropParameters

    def __init__(
        self, parameters: BackpropParameters, lanes: int = 1, multipliers: int | None = None
    ) -> None:
        validate_lane_count(parameters, lanes)
        if multipliers is None:
            multipliers = choose_multiplier_count(parameters)
        widest_layer = max(map(len, parameters.layer_weights))
        if not 1 <= multipliers <= widest_layer:
            raise ValueError(
                f"`multipliers` must be from 1 to {widest_layer:,}, the size of the largest layer; "
                f"got {multipliers:,}"
            )
        tables = build_feature_tables(parameters.features)
        if tables.hidden:
            raise ValueError("the features of hidden layers that learn must be scaled inputs")
        rule = DecisionStage(parameters, pipelined=parameters.neuron_count > 1)
        super().__init__(parameters, rule, lanes=lanes)
        self.multipliers, self.busy = multipliers, Signal()

        self._front_ends: dict[str, FeatureStage] = {"input": BeatSerializer(parameters, lanes)}
        if tables.steps[0]:
            self._front_ends["scaling"] = InputScalingStage(parameters, tables.steps, 1)
        input_latency = sum(stage.latency for stage in self._front_ends.values())
        self.max_undecided_samples = 1 + input_latency

        self.schedule = schedule = NeuronSchedule(parameters, multipliers)
        self._sequencer = LayerSequencer(schedule)
        contents = schedule.build_lane_contents()
        rom_format = find_rom_format([weight for weights in contents for weight in weights])
        self._lanes = [
            NeuronLane(
                parameters,
                weights,
                rom_format=rom_format,
                group_count=schedule.group_count,
                is_only_lane=multipliers == 1,
            )
            for weights in contents
        ]
        self._tree_stages = count_tree_stages(schedule.backward_lane_count)
        self._error_stage = UPDATE_STAGE + self._tree_stages + 1
        forward_cycles, self.update_cycles = self._count_pass_cycles()
        self.period = forward_cycles + 3 + self.update_cycles  # with idle, decide and check_update
        self.latency = input_latency + forward_cycles + 2

    def _count_pass_cycles(self) -> tuple[int, int]:
        """Return the cycles of a forward pass, and those of a backward pass."""
        schedule, forward_cycles = self.schedule, self.rule.latency
        for layer in schedule.layers:
            forward_cycles += layer.group_count * (layer.fan_in + 1)
            if schedule.can_overlap_groups(layer):
                forward_cycles += SUM_STAGE + 1 + schedule.count_last_group_neurons(layer)
            else:
                forward_cycles += (SUM_STAGE + 1) * layer.group_count + layer.neuron_count
        drain_cycles = max(SUM_STAGE, self._error_stage) + 1
        backward_cycles = self.parameters.neuron_count + sum(
            1 + layer.group_count * layer.fan_in + drain_cycles for layer in schedule.layers[1:]
        )
        return forward_cycles, backward_cycles

    def _get_weight_rows(self) -> Iterable[Sequence[Value]]:
        for group, lane, fan_in in self.schedule.iter_locations():
            address, words = self.schedule.group_addresses[group], self._lanes[lane].weights.data
            yield [words[address + slot] for slot in range(fan_in + 1)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = self._sequencer
        for lane_index, lane in enumerate(self._lanes):
            m.submodules[f"lane{lane_index}"] = lane
        inputs, target = self._add_input_and_decision(m)

        issued = Cat(
            sequencer.forward, sequencer.backward, sequencer.access_read, sequencer.access_write
        ).any()
        valid = add_delay_line(m, issued, "valid", range(SUM_STAGE + 1), has_reset=True)
        group = add_delay_line(m, sequencer.group, "group", range(OPERAND_STAGE + 1))
        self._address_weights(m, valid)
        has_sum, outputs_settling = self._collect_sums(m)
        x = self._supply_operands(m, inputs, has_sum, target)
        errors_in_flight = self._propagate_errors(m, x[READ_STAGE], group[OPERAND_STAGE], target)
        self._serve_weight_port(m)

        in_flight = Cat(valid[stage] for stage in range(1, SUM_STAGE + 1))
        m.d.comb += sequencer.draining.eq(
            Cat(in_flight, has_sum, outputs_settling, errors_in_flight).any()
        )
        return m

    def _add_input_and_decision(self, m: Module) -> tuple[stream.Interface, Value]:
        """Add the stages at both ends. Return the stream of features, and the sample's target."""
        sequencer, stages = self._sequencer, self._front_ends.values()
        inputs, request = connect_feature_stages(m, self, self._front_ends, sequencer.ready)
        with m.If(Cat(stage.truncated for stage in stages).any()):
            m.d.sync += self.misaligned.eq(1)
        sample = Signal(data.StructLayout(get_tag_fields(self.parameters)))
        with m.If(inputs.valid & inputs.ready):
            m.d.sync += [
                sample.eq(pack_tag(inputs.p)),
                sample.learn.eq(inputs.p.learn & ~sequencer.is_truncated),
            ]
        self.add_decision(m, sample, sample.last)
        front_end_busy = Cat(stage.busy for stage in stages).any()
        m.d.comb += [
            sequencer.offered.eq(inputs.valid),
            sequencer.last.eq(inputs.p.last),
            sequencer.request.eq(request),
            sequencer.expects_sample.eq(front_end_busy),
            sequencer.can_decide.eq(self.result_stage.ready),
            self.decide.eq(sequencer.decide),
            self.busy.eq(front_end_busy | ~sequencer.idle | sequencer.pending),
        ]
        return inputs, sample.target

    def _address_weights(self, m: Module, valid: dict[int, Value]) -> None:
        """Drive the lanes' weight memories, and collect their saturation flags."""
        schedule, sequencer = self.schedule, self._sequencer
        columns = {"group_address": schedule.group_addresses}
        (group_address,) = add_lookup_table(m, "group_table", columns, sequencer.group).values()
        slot = add_delay_line(m, sequencer.slot, "slot", range(OPERAND_STAGE + 1))[OPERAND_STAGE]
        weight_address = Range(0, schedule.depth - 1).truncate_value(group_address.value + slot)
        address = add_delay_line(
            m, weight_address, "address", range(OPERAND_STAGE, WRITE_STAGE + 1)
        )
        write = valid[WRITE_STAGE]
        read = _is_read_allowed(m, "weight", address[READ_STAGE], address[WRITE_STAGE], write)
        for lane in self._lanes:
            m.d.comb += [
                lane.read.eq(read),
                lane.read_address.eq(address[READ_STAGE]),
                lane.rom_address.eq(address[ROM_STAGE]),
                lane.reload.eq(sequencer.reload),
                lane.write.eq(write),
                lane.write_address.eq(address[WRITE_STAGE]),
            ]
        # While the weights are reloaded, the errors are undefined and the update is discarded.
        with m.If(write & ~sequencer.reload & Cat(lane.clipped for lane in self._lanes).any()):
            m.d.sync += self.saturated.eq(1)

    @property
    def _is_output_layer(self) -> Value:
        return self._sequencer.layer == len(self.schedule.layers) - 1

    def _collect_sums(self, m: Module) -> tuple[Value, Value]:
        """Accumulate the products, and shift the sums out through lane 0.

        Returns whether lane 0 outputs a sum, and whether the decision stage is still settling.
        """
        schedule, sequencer, stages = self.schedule, self._sequencer, range(SUM_STAGE + 1)
        accumulate = add_delay_line(m, sequencer.forward, "forward", stages, has_reset=True)
        ends_sum = add_delay_line(
            m, sequencer.forward & sequencer.ends_sum, "ends_sum", stages, has_reset=True
        )[SUM_STAGE]
        for lane, next_lane in zip(self._lanes, [*self._lanes[1:], None], strict=True):
            m.d.comb += [lane.accumulate.eq(accumulate[SUM_STAGE]), lane.ends_sum.eq(ends_sum)]
            if next_lane:
                m.d.comb += lane.next_result.eq(next_lane.result)

        remaining_sums = Signal(range(self.multipliers + 1))
        has_sum = Signal()
        m.d.comb += has_sum.eq(remaining_sums != 0)
        last_group = sequencer.select_by_layer(lambda layer: layer.last_group)
        is_last_group = add_delay_line(m, sequencer.group == last_group, "is_last_group", stages)
        with m.If(ends_sum):
            last_size = sequencer.select_by_layer(schedule.count_last_group_neurons)
            size = Mux(is_last_group[SUM_STAGE], last_size, self.multipliers)
            m.d.sync += remaining_sums.eq(size)
        with m.Elif(has_sum):
            m.d.sync += remaining_sums.eq(remaining_sums - 1)

        totals, has_output_sum = list(self.rule.totals), has_sum & self._is_output_layer
        with m.If(has_output_sum):
            sources = [*totals[1:], self._lanes[0].result]
            m.d.sync += [total.eq(source) for total, source in zip(totals, sources, strict=True)]
        settling = add_delay_line(
            m, has_output_sum, "settling", range(self.rule.latency + 1), has_reset=True
        )
        return has_sum, Cat(settling.values()).any()

    def _supply_operands(
        self, m: Module, inputs: stream.Interface, has_sum: Value, target: Value
    ) -> dict[int, Value]:
        """Store the inputs and activations, and give each lane its operand and its update.

        Returns the operand at each stage. The memory has two banks, which alternate between passes.
        """
        parameters, schedule, sequencer = self.parameters, self.schedule, self._sequencer
        shape, first_stages = parameters.operand_range.shape, range(OPERAND_STAGE + 1)
        m.submodules.operands = operands = Memory(
            shape=shape, depth=2 * schedule.operand_count, init=[]
        )
        bank = Signal()
        write_index = Signal(range(schedule.operand_count))
        read_index = Signal.like(write_index, name="read_index")
        new_input = Signal(shape, reset_less=True)
        input_operand = inputs.p.x[0].shift_left(parameters.feature_shift)
        m.d.sync += new_input.eq(Mux(inputs.ready, input_operand, 0))
        is_bias = add_delay_line(m, sequencer.slot == 0, "is_bias", first_stages)[OPERAND_STAGE]
        from_input = add_delay_line(
            m, sequencer.forward & sequencer.from_input, "from_input", first_stages, has_reset=True
        )[OPERAND_STAGE]

        scaled_sum = self._lanes[0].result.shift_right(parameters.activation_shift)
        activation = saturate_unsigned(scaled_sum, parameters.activation_range.shape.width)
        write = from_input | has_sum & ~self._is_output_layer
        write_address, word = Cat(bank, write_index), Mux(from_input, new_input, activation)
        connect_write_port(m, operands.write_port(), "new_operand", write_address, word, write)
        with m.If(sequencer.starts_forward):
            m.d.sync += [bank.eq(~bank), write_index.eq(0)]
        with m.Elif(write):
            m.d.sync += write_index.eq(write_index + 1)

        first_operand = sequencer.select_by_layer(lambda layer: layer.first_operand)
        m.d.comb += read_index.eq(first_operand + sequencer.slot - 1)

        def read_operand(name: str, read_bank: Value) -> Value:
            address = Cat(read_bank, read_index)
            read = _is_read_allowed(m, name, address, write_address, write)
            word = connect_read_port(m, operands.read_port(), name, address, read)
            return Mux(is_bias, parameters.one, word)

        operand = Mux(from_input, new_input, read_operand("operand", bank))
        x = add_delay_line(m, operand, "x", range(OPERAND_STAGE, WRITE_STAGE + 1))

        x_before = Term(read_operand("previous_operand", ~bank), parameters.operand_range)
        if parameters.class_weights:
            x_before = apply_class_factor(parameters, x_before, self.latch_target(m, target))
        step_ratio = int(parameters.step / parameters.hidden_step)
        scaled = x_before.multiply_constant(step_ratio).value
        size = multiply_and_round(
            Mux(self._is_output_layer, scaled, x_before.value), parameters.base_step / step_ratio
        )
        change = Term(Mux(sequencer.pending, size, 0), compute_change_range(parameters))
        change = change.add_register(m, "change")
        for lane in self._lanes:
            m.d.comb += [lane.change.eq(change.value), lane.x.eq(x[WRITE_STAGE])]
        return x

    def _propagate_errors(self, m: Module, activation: Value, group: Value, target: Value) -> Value:
        """Compute one error per cycle, and store it in its neuron's lane.

        ``activation`` is the operand at ``READ_STAGE``, and ``group`` is at ``OPERAND_STAGE``.
        Returns whether any error is still in the pipeline.
        """
        parameters, schedule, sequencer = self.parameters, self.schedule, self._sequencer
        updates = Signal(parameters.neuron_count)  # shifts out the output neurons' errors
        increments = Signal(parameters.neuron_count)
        m.d.comb += sequencer.update.eq(updates.any())
        with m.If(self.decide):
            neurons = range(parameters.neuron_count)
            m.d.sync += [
                updates.eq(self.rule.update_enable),
                increments.eq(Cat(is_positive_update(parameters, target, k) for k in neurons)),
            ]
        with m.Elif(sequencer.output_error):
            m.d.sync += [updates.eq(updates >> 1), increments.eq(increments >> 1)]
        has_hidden_error, hidden_error, in_flight = self._sum_hidden_errors(m, activation)
        output_error = Cat(updates[0], updates[0] & ~increments[0])
        error = Mux(sequencer.output_error, output_error, hidden_error)
        has_error = sequencer.output_error | has_hidden_error

        error_group = Signal(range(schedule.group_count))
        error_lane = Signal(range(self.multipliers))
        with m.If(self.decide):
            m.d.sync += [error_group.eq(schedule.layers[-1].first_group), error_lane.eq(0)]
        with m.Elif(sequencer.starts_backward):
            first_groups = [Const(layer.first_group) for layer in schedule.layers]
            previous_first_group = build_mux_tree([Const(0), *first_groups[:-1]], sequencer.layer)
            m.d.sync += [error_group.eq(previous_first_group), error_lane.eq(0)]
        with m.Elif(has_error & (error_lane == self.multipliers - 1)):
            m.d.sync += [error_group.eq(error_group + 1), error_lane.eq(0)]
        with m.Elif(has_error):
            m.d.sync += error_lane.eq(error_lane + 1)

        # The pass after reset clears all errors, so a lane without a neuron is never updated.
        reload = sequencer.reload
        write_group = Mux(reload, group, error_group)
        read = _is_read_allowed(m, "error", group, write_group, reload | has_error)
        for lane_index, lane in enumerate(self._lanes):
            m.d.comb += [
                lane.error_read.eq(read),
                lane.error_read_group.eq(group),
                lane.error_write.eq(reload | has_error & (error_lane == lane_index)),
                lane.error_write_group.eq(write_group),
                lane.error_wdata.eq(Mux(reload, 0, error)),
            ]
        return in_flight

    def _sum_hidden_errors(self, m: Module, activation: Value) -> tuple[Value, Value, Value]:
        """Return a strobe, the error of a hidden neuron, and whether more errors are in flight."""
        parameters, sequencer, error_stage = self.parameters, self._sequencer, self._error_stage
        stages, sum_stage = range(error_stage + 1), error_stage - 1
        backward = add_delay_line(m, sequencer.backward, "backward", stages, has_reset=True)
        ends_error = add_delay_line(
            m, sequencer.backward & sequencer.ends_sum, "ends_error", stages, has_reset=True
        )
        is_unclipped = (activation != 0) & (activation != parameters.activation_range.high)
        has_gradient = add_delay_line(m, is_unclipped, "has_gradient", stages[READ_STAGE:])

        lanes = self._lanes[: self.schedule.backward_lane_count]
        terms = [Term(lane.weighted_error, lane.weighted_error_range) for lane in lanes]
        group_sum = build_pipelined_tree(m, terms, self._tree_stages, "group_error")
        group_count = max(layer.group_count for layer in self.schedule.layers[1:])
        if group_count > 1:
            sum_range = group_sum.range * Range.from_value(group_count)
            partial_error = Signal(sum_range.shape)
            group_sum = Term(partial_error + group_sum.value, sum_range)
            with m.If(ends_error[sum_stage]):
                m.d.sync += partial_error.eq(0)
            with m.Elif(backward[sum_stage]):
                m.d.sync += partial_error.eq(group_sum.value)
        error_sum = group_sum.add_register(m, "error_sum").value
        error = Mux(has_gradient[error_stage], Cat(error_sum != 0, error_sum[-1]), 0)
        return ends_error[error_stage], error, Cat(backward[stage] for stage in stages[1:]).any()

    def _serve_weight_port(self, m: Module) -> None:
        """Issue the weight twice: the first visit reads it, and the second may replace it."""
        parameters, port, sequencer = self.parameters, self.weight_port, self._sequencer
        slot, neuron = port.index[: parameters.slot_bits], port.index[parameters.slot_bits :]
        locations = list(self.schedule.iter_locations())
        padding = [0] * ((1 << len(neuron)) - len(locations))
        columns = {
            "port_group": [location.group for location in locations] + padding,
            "port_lane": [location.lane for location in locations] + padding,
            "port_slot_count": [location.fan_in + 1 for location in locations] + padding,
        }
        group, lane_index, slot_count = (
            entry.value for entry in add_lookup_table(m, "neuron_table", columns, neuron).values()
        )
        is_in_range = slot < slot_count
        found = Signal()
        m.d.sync += found.eq(is_in_range)
        selected_lane = Signal(range(self.multipliers))
        m.d.sync += selected_lane.eq(lane_index)
        writing = add_delay_line(
            m, sequencer.access_write, "access", range(WRITE_STAGE + 1), has_reset=True
        )
        overwrite = writing[UPDATE_STAGE] & found & port.write
        for index, lane in enumerate(self._lanes):
            m.d.comb += [
                lane.overwrite.eq(overwrite & (selected_lane == index)),
                lane.wdata.eq(port.wdata),
            ]
        weight = build_mux_tree([lane.w for lane in self._lanes], selected_lane)
        with m.If(writing[UPDATE_STAGE]):
            m.d.sync += port.rdata.eq(Mux(found, weight, 0))
        m.d.comb += [
            sequencer.request_group.eq(group),
            sequencer.request_slot.eq(Mux(is_in_range, slot, 0)),
            port.ready.eq(writing[WRITE_STAGE] & is_reset_inactive()),
        ]


def _is_read_allowed(
    m: Module, name: str, read_address: Value, write_address: Value, write: Value
) -> Signal:
    """Return a read enable that is low in a collision, so that the RAM needs no bypass logic."""
    is_allowed = Signal(name=f"{name}_readable")
    m.d.comb += is_allowed.eq(~(write & (read_address == write_address)))
    return is_allowed
