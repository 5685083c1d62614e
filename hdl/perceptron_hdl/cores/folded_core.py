# amaranth: UnusedElaboratable=no
"""The folded learning core: time-multiplexed multipliers, and weights in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import Term, build_mux_tree, build_pipelined_tree, count_tree_stages
from ..ranges import Range
from .core import Core
from .core_interfaces import get_tag_fields, pack_tag, validate_lane_count
from .decision_stage import DecisionStage, is_positive_update
from .feature_stage import FeatureStage, connect_feature_stages
from .feature_tables import build_feature_tables
from .hidden_layer import HiddenLayer, HiddenUnit
from .input_scaling import InputScalingStage
from .multiplier_lane import MultiplierLane
from .pass_sequencer import PassSequencer
from .result_stage import is_reset_inactive


class FoldedLearner(Core):
    """A few lanes of multipliers, which pass over rows of weights in memory.

    Row 1 holds each neuron's first ``width`` weights, and so on to row ``rows``. Row 0 comes last,
    and holds the biases in its last lane. A sample's pass also applies the previous sample's
    update, so learning costs no cycles. If no sample follows, and after reset, the core runs a
    pass without a sample, during which it accepts none.

    The features may scale each input, and may be a hidden layer. Each of the two is a stage in
    front of the lanes. :class:`Core` describes the ports.

    Attributes
    ----------
    width, rows : int
        Features in a row, and rows of them: ``lanes`` and ``beats``, if there is no hidden layer.
    period : int
        The cycles that a sample takes.
    latency : int
        Cycles from a sample's first beat until its result is valid, in an empty pipeline.
    """

    kind = "folded"

    def __init__(self, parameters: LearnerParameters, lanes: int = 1) -> None:
        validate_lane_count(parameters, lanes)
        tables = build_feature_tables(parameters.features)
        super().__init__(parameters, DecisionStage(parameters, pipelined=True), lanes=lanes)

        self._front_ends: dict[str, FeatureStage] = {}
        self.width, x = lanes, parameters.features.format.code_range
        self.max_undecided_samples = 1
        if tables.needs_scaling:
            self._front_ends["scaling"] = scaling = InputScalingStage(
                parameters, tables.steps, lanes
            )
            x = scaling.range
            self.max_undecided_samples += scaling.latency
        if tables.hidden:
            self._front_ends["hidden"] = hidden = HiddenLayer(parameters, tables.hidden, x, lanes)
            self.width = hidden.units
            self.max_undecided_samples += 2 + HiddenUnit.latency  # its two buffers and its stages

        self.rows = -(-parameters.feature_count // self.width)
        pass_cycles = self.rows + 4 + count_tree_stages(self.width) + self.rule.latency
        self.period = max(pass_cycles, self.beats)
        self.latency = pass_cycles + 1 + sum(stage.latency for stage in self._front_ends.values())
        blank = [(0,) * parameters.neuron_count]
        slots = blank * (self.width - 1) + [*zip(*parameters.initial_weights, strict=True)]
        slots += blank * (-len(slots) % self.width)
        self._lanes = [
            MultiplierLane(parameters, slots[lane :: self.width], is_only_lane=self.width == 1)
            for lane in range(self.width)
        ]
        self.busy = Signal()

    def _get_weight_rows(self) -> Iterable[Sequence[Value]]:
        slots = range(self.parameters.feature_count + 1)
        locations = (divmod(slot + self.width - 1, self.width) for slot in slots)
        return zip(
            *(self._lanes[lane].get_stored_weights(row) for row, lane in locations), strict=True
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, rule, result_stage = self.parameters, self.rule, self.result_stage
        m.submodules.sequencer = sequencer = PassSequencer(
            rows=self.rows, latency=3 + count_tree_stages(self.width), decision_latency=rule.latency
        )
        for lane_index, lane in enumerate(self._lanes):
            m.submodules[f"lane{lane_index}"] = lane
        beat, features = self._add_front_ends(m, sequencer)

        sample = Signal(data.StructLayout(get_tag_fields(parameters)))
        with m.If(sequencer.offered & sequencer.ready):
            m.d.sync += [
                sample.eq(pack_tag(beat)),
                sample.learn.eq(beat.learn & ~sequencer.truncated),
            ]
        self.add_decision(m, sample, sample.last)
        self._add_sums(m, sequencer.adding)

        summed = Signal()
        pending_updates = Signal(
            parameters.neuron_count
        )  # the neurons that the next pass must update
        pending_increments = Signal(parameters.neuron_count)
        reload = Signal(init=1)
        with m.If(sequencer.done):
            m.d.sync += [reload.eq(0), pending_updates.eq(0), summed.eq(sequencer.was_sample)]
        with m.If(self.decide):
            increment = Cat(
                is_positive_update(parameters, sample.target, k)
                for k in range(parameters.neuron_count)
            )
            m.d.sync += [
                pending_updates.eq(rule.update_enable),
                pending_increments.eq(increment),
                summed.eq(0),
            ]

        # A pending update is deferred to the pass of a sample that is already in the front end.
        front_end_busy = Cat(stage.busy for stage in self._front_ends.values()).any()
        m.d.comb += [
            sequencer.hold.eq(summed & ~result_stage.ready),
            sequencer.summed.eq(summed),
            sequencer.stale.eq(pending_updates.any() & ~front_end_busy),
            self.decide.eq(summed & result_stage.ready),
            self.busy.eq(front_end_busy | ~sequencer.idle | summed | pending_updates.any()),
        ]
        for lane in self._lanes:
            m.d.comb += [lane.reload.eq(reload), lane.increment.eq(pending_increments)]
        if parameters.class_weights:
            pending_target = self.latch_target(m, sample.target)
            m.d.comb += [lane.target.eq(pending_target) for lane in self._lanes]
        self._feed_lanes(m, sequencer, features, pending_updates)
        self._serve_weight_port(m, sequencer)
        return m

    def _add_front_ends(
        self, m: Module, sequencer: PassSequencer
    ) -> tuple[data.View, Sequence[Value]]:
        """Connect the input stages to ``sequencer``. Return its current beat and the features."""
        source, request = connect_feature_stages(m, self, self._front_ends, sequencer.ready)
        m.d.comb += [
            sequencer.offered.eq(source.valid),
            sequencer.last.eq(source.p.last),
            sequencer.request.eq(request),
        ]
        truncated = Cat(stage.truncated for stage in self._front_ends.values())
        with m.If(sequencer.truncated | truncated.any()):
            m.d.sync += self.misaligned.eq(1)
        if self._front_ends:
            return source.p, list(source.p.x)
        circuit = self.parameters.features
        one_beat = circuit.extract_cone(circuit.drivers[: self.lanes])
        return source.p, self.add_features(
            m,
            replace(
                one_beat,
                inputs=circuit.inputs[: self.lanes],
                input_formats=circuit.input_formats[: self.lanes],
            ),
        )

    def _add_sums(self, m: Module, adding: Value) -> None:
        """Sum each neuron's products across the lanes, and accumulate them over the rows."""
        for neuron, port in enumerate(self.rule.totals):
            prefix = self.parameters.get_signal_prefix(neuron)
            products = [Term(lane.products[neuron], lane.product_range) for lane in self._lanes]
            row_sum = build_pipelined_tree(
                m, products, count_tree_stages(self.width), f"{prefix}row_sum"
            )
            total = Signal(port.shape(), name=f"{prefix}total", init=self.rule.offset)
            with m.If(adding):
                m.d.sync += total.eq(total + row_sum.value)
            with m.If(self.decide):
                m.d.sync += total.eq(self.rule.offset)
            m.d.comb += port.eq(total)

    def _feed_lanes(
        self, m: Module, sequencer: PassSequencer, features: Sequence[Value], pending_updates: Value
    ) -> None:
        """Drive each lane's feature, and the control signals of its three pipeline stages."""
        parameters, row = self.parameters, sequencer.row
        fetched, fetched_row = Signal(name="fetched"), Signal.like(row, name="fetched_row")
        write, write_row = Signal(name="write"), Signal.like(row, name="write_row")
        m.d.sync += [fetched.eq(sequencer.visit), fetched_row.eq(row)]
        m.d.sync += [write.eq(fetched), write_row.eq(fetched_row)]
        with m.If(write & Cat(lane.clipped for lane in self._lanes).any()):
            m.d.sync += self.saturated.eq(1)
        update_enable = (
            pending_updates if parameters.learns_bias else Mux(fetched_row == 0, 0, pending_updates)
        )

        # No row is read while it is written. Making that explicit avoids RAM bypass logic.
        read = sequencer.visit & ~(write & (write_row == row))
        is_bias_row, is_top_row = row == 0, row == self.rows
        top_row_count = parameters.feature_count - (self.rows - 1) * self.width  # in the top row
        for lane_index, (lane, x) in enumerate(zip(self._lanes, features, strict=True)):
            blank = is_bias_row | is_top_row if lane_index >= top_row_count else is_bias_row
            filler = Mux(is_bias_row, parameters.one, 0) if lane is self._lanes[-1] else Const(0)
            m.d.comb += [
                lane.x.eq(Mux(blank, filler, x)),
                lane.read.eq(read),
                lane.read_row.eq(row),
                lane.update_enable.eq(update_enable),
                lane.write.eq(write),
                lane.write_row.eq(write_row),
            ]

    def _serve_weight_port(self, m: Module, sequencer: PassSequencer) -> None:
        parameters, port = self.parameters, self.weight_port
        slot, neuron = port.index[: parameters.slot_bits], port.index[parameters.slot_bits :]
        is_valid_slot = slot <= parameters.feature_count
        flat_index = slot + (self.width - 1)  # counted from the first lane of row 0
        row_start = Term(sequencer.row, Range(0, self.rows)).multiply_constant(self.width)
        selected_lane = Signal(range(self.width))
        serving = Signal()
        found = Signal()  # and the index is in range
        m.d.sync += [
            serving.eq(sequencer.access),
            selected_lane.eq(flat_index - row_start.value),
            found.eq(sequencer.access & is_valid_slot),
        ]
        m.d.comb += sequencer.request_row.eq(
            Mux(is_valid_slot, _divide_by_constant(flat_index, self.width), 0)
        )
        for lane_index, lane in enumerate(self._lanes):
            m.d.comb += [
                lane.neuron.eq(neuron),
                lane.overwrite.eq(found & (selected_lane == lane_index) & port.write),
                lane.wdata.eq(port.wdata),
            ]
        if parameters.neuron_count > 1:  # the lanes' read data has one more cycle of latency
            current = serving, found, selected_lane
            serving, found, selected_lane = (
                Signal.like(x, name=f"{x.name}_later") for x in current
            )
            m.d.sync += Cat(serving, found, selected_lane).eq(Cat(current))
        m.d.comb += [
            port.ready.eq(serving & is_reset_inactive()),
            port.rdata.eq(
                Mux(found, build_mux_tree([lane.rdata for lane in self._lanes], selected_lane), 0)
            ),
        ]


def _divide_by_constant(dividend: Value, divisor: int) -> Value:
    """Return ``dividend // divisor``, as a shift-and-add product with a rounded reciprocal."""
    shift = len(dividend) + divisor.bit_length()
    term = Term(dividend, Range.from_shape(dividend.shape()))
    return term.multiply_constant(-(-(1 << shift) // divisor)).value.shift_right(shift)
