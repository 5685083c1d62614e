# amaranth: UnusedElaboratable=no
"""One lane of the folded core: a weight memory, and a multiplier for each neuron."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import SIGN_RANGE, Term, build_mux_tree
from ..ranges import Range
from ..weight_update import WeightUpdate, apply_class_factor
from .memory_ports import connect_read_port, connect_write_port, pack_fields, unpack_fields
from .shift_add_multiplier import build_shift_add_product

MAX_SHIFT_ADD_BITS = 9  # a byte, plus one bit for the bias's constant input


def build_lane_product(
    m: Module, x: Term, w: Term, prefix: str = "", *, is_only_lane: bool
) -> Term:
    """Return ``x·w``. A core's only lane multiplies a narrow ``x`` with adders, not a DSP."""
    if is_only_lane and x.range != SIGN_RANGE and len(x.value) <= MAX_SHIFT_ADD_BITS:
        return build_shift_add_product(m, x, w, prefix)
    return x.multiply_term(w)


class MultiplierLane(wiring.Component):
    """Reads a row's weights, updates them, and multiplies them while writing them back.

    A row has a weight for each neuron. The lane also stores each row's previous feature, so one
    sample's update is applied during the next sample's pass. The latency is three cycles, and the
    throughput one row per cycle.

    ``start`` holds each row's initial weights. With ``is_only_lane`` the lane is optimized for
    area: it multiplies narrow features with adders, and needs no DSP.

    Members
    -------
    read, read_row, x : In
        First cycle: the row to work on, and the feature for it. A feature of 0 adds nothing.
    update_enable, increment : In(neurons)
        Second cycle: the neurons to update with the row's previous feature, and the direction.
    target : In(class_bits)
        Second cycle, and only with class weights: the target of that update.
    reload : In(1)
        Second cycle: take the starting weights instead.
    neuron, overwrite, wdata : In
        Second cycle: that neuron takes ``wdata`` instead.
    rdata : Out
        Second cycle: that neuron's weight as it was read. With several neurons, third cycle.
    write, write_row : In
        Third cycle: store the row. Never read and write one row in the same cycle.
    clipped : Out(1)
        Third cycle: an update had to saturate.
    products : Out
        From the fourth cycle: each new weight times ``x``.

    Attributes
    ----------
    weights : Memory
        Each word holds a row's weights, with neuron 0's lowest.
    product_range : Range
    """

    def __init__(
        self, parameters: LearnerParameters, start: Sequence[Sequence[int]], *, is_only_lane: bool
    ) -> None:
        self.parameters, self.is_only_lane = parameters, is_only_lane
        shape, neurons = parameters.weight_shape, parameters.neuron_count
        self._shapes = [shape] * neurons
        self._initial_words = [pack_fields(row, self._shapes) for row in start]
        self.x_range = parameters.feature_range | Range(0, parameters.one)
        self.product_range = self.x_range * parameters.weight_range
        self.weights = Memory(
            shape=shape.width * neurons, depth=len(start), init=self._initial_words
        )
        self._reader, self._writer = self.weights.read_port(), self.weights.write_port()
        super().__init__(
            {
                **{name: In(1) for name in ("read", "reload", "overwrite", "write")},
                "read_row": In(range(len(start))),
                "write_row": In(range(len(start))),
                "x": In(self.x_range.shape),
                "update_enable": In(neurons),
                "increment": In(neurons),
                **({"target": In(parameters.class_bits)} if parameters.class_weights else {}),
                "neuron": In(max(neurons - 1, 1).bit_length()),
                "wdata": In(shape),
                "rdata": Out(shape),
                "clipped": Out(1),
                "products": Out(self.product_range.shape).array(neurons),
            }
        )

    def get_stored_weights(self, row: int) -> list[Value]:
        """Return simulation probes for each neuron's weight in memory row ``row``."""
        return unpack_fields(self.weights.data[row], self._shapes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, rows = self.parameters, len(self._initial_words)
        m.submodules.weights = self.weights
        m.submodules.features = features = Memory(shape=self.x.shape(), depth=rows, init=[])

        read_request = self.read_row, self.read

        # Reset cannot clear a memory, so a ROM holds the initial weights unless all are 0.
        initial_weights: Sequence[Value | int] = [0] * parameters.neuron_count
        if any(self._initial_words):
            m.submodules.start = rom = Memory(
                shape=self.weights.shape, depth=rows, init=self._initial_words
            )
            initial_weights = unpack_fields(
                connect_read_port(m, rom.read_port(), "start_weights", *read_request), self._shapes
            )

        old = unpack_fields(
            connect_read_port(m, self._reader, "old_weights", *read_request), self._shapes
        )
        x_before = connect_read_port(m, features.read_port(), "x_before", *read_request)
        update_x = Term(x_before, self.x_range)
        if parameters.class_weights:
            weighted = apply_class_factor(parameters, update_x, self.target)
            update_x = Term(Signal(weighted.range.shape, name="weighted_x"), weighted.range)
            m.d.comb += update_x.value.eq(weighted.value)
        x = Term(self.x, self.x_range).add_register(m, "x_read").add_register(m, "x_next")
        new, clipped = [], []
        for neuron, (w_old, start) in enumerate(zip(old, initial_weights, strict=True)):
            prefix = parameters.get_signal_prefix(neuron)
            m.submodules[f"{prefix}update"] = update = WeightUpdate(
                shape=parameters.weight_shape, x_range=update_x.range, step=parameters.base_step
            )
            m.d.comb += [
                update.w.eq(w_old),
                update.x.eq(Mux(self.update_enable[neuron], update_x.value, 0)),
                update.target.eq(self.increment[neuron]),
            ]
            is_overwritten = self.overwrite & (self.neuron == neuron)
            w_next = Mux(self.reload, start, Mux(is_overwritten, self.wdata, update.w_next))
            w = Term(w_next, parameters.weight_range).add_register(m, f"{prefix}w_next")
            product = build_lane_product(m, x, w, prefix, is_only_lane=self.is_only_lane)
            product = product.add_register(m, f"{prefix}product")
            m.d.comb += self.products[neuron].eq(product.value)
            new.append(w.value)
            clipped.append(update.clipped)

        m.d.sync += self.clipped.eq(Cat(clipped).any())
        # Choosing a neuron and then a lane in one cycle would be a large core's critical path.
        m.d["sync" if parameters.neuron_count > 1 else "comb"] += self.rdata.eq(
            build_mux_tree(old, self.neuron)
        )
        connect_write_port(m, self._writer, "new_weights", self.write_row, Cat(new), self.write)
        connect_write_port(m, features.write_port(), "x_kept", self.write_row, x.value, self.write)
        return m
