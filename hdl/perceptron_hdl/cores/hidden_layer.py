# amaranth: UnusedElaboratable=no
"""The folded core's front end for a hidden layer."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import SIGN_RANGE, Term, build_adder_tree
from ..ranges import Range
from .core_interfaces import create_sample_signature
from .feature_stage import FeatureStage
from .feature_tables import HiddenNeuron
from .memory_ports import add_lookup_table, connect_read_port, connect_write_port

# A unit evaluates one hidden neuron per cycle. It takes about eight block RAMs, so the largest ECP5
# could feed no more than this many.
MAX_UNITS = 32


class HiddenUnit(wiring.Component):
    """Evaluates one hidden neuron per cycle, from its own copy of two samples.

    Each input of a neuron is a *tap*, with a read port of its own. Synthesis gives each a RAM.

    Members
    -------
    write, write_address, write_data : In
        Store a beat. The top bit of an address selects one of the two samples.
    advance : In(1)
        The pipeline's clock enable.
    read, addresses : In
        First cycle: each tap's beat. Never read and write one sample in the same cycle.
    lanes, weights, bias : In
        First cycle: each tap's lane in its beat, and the neuron's constants.
    negative : Out(1)
        After ``latency`` cycles: the neuron's level is −1.
    """

    latency = 3

    def __init__(
        self, *, x: Range, lanes: int, address_bits: int, taps: int, weight: Range, bias: Range
    ) -> None:
        self._x, self._weight, self._bias = x, weight, bias
        super().__init__(
            {
                **{name: In(1) for name in ("write", "advance", "read")},
                "write_address": In(address_bits),
                "write_data": In(lanes * x.shape.width),
                "addresses": In(address_bits).array(taps),
                "lanes": In(range(max(lanes, 2))).array(taps),
                "weights": In(weight.shape).array(taps),
                "bias": In(bias.shape),
                "negative": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth, shape = 1 << len(self.write_address), self._x.shape
        m.submodules.samples = samples = Memory(shape=len(self.write_data), depth=depth, init=[])
        connect_write_port(
            m, samples.write_port(), "beat", self.write_address, self.write_data, self.write
        )
        beats = [
            connect_read_port(m, samples.read_port(), f"tap{tap}_beat", address, self.read)
            for tap, address in enumerate(self.addresses)
        ]

        def delay_two_cycles(term: Term, name: str) -> Term:
            return term.add_register(m, f"{name}_stage1").add_register(m, f"{name}_stage2")

        with m.If(self.advance):
            terms = [delay_two_cycles(Term(self.bias, self._bias), "bias")]
            for tap, code in enumerate(beats):
                if len(code) > shape.width:
                    lane = Term(self.lanes[tap], Range.from_shape(self.lanes[tap].shape()))
                    code = code.word_select(lane.add_register(m, f"lane{tap}").value, shape.width)
                x = Term(code, self._x).add_register(m, f"x{tap}")
                terms.append(
                    delay_two_cycles(
                        Term(self.weights[tap], self._weight), f"w{tap}"
                    ).multiply_term(x)
                )
            m.d.sync += self.negative.eq(build_adder_tree(terms).value < 0)
        return m


class HiddenLayer(FeatureStage):
    """Stores a sample, and then gives its hidden neurons' levels, ``units`` in each transfer.

    Samples are double-buffered, so one arrives while the other is evaluated. The unit count is the
    smallest that sustains the beat rate, up to ``MAX_UNITS``.

    Attributes
    ----------
    latency : int
        Cycles from a sample's first beat until its first levels are valid.
    """

    def __init__(
        self, parameters: LearnerParameters, neurons: list[HiddenNeuron], x: Range, lanes: int
    ) -> None:
        beats = -(-parameters.input_count // lanes)
        self._rows = -(-len(neurons) // min(-(-len(neurons) // beats), MAX_UNITS))
        self.units, self.latency = -(-len(neurons) // self._rows), beats + HiddenUnit.latency
        self._x, self._lanes = x, lanes
        self._taps = max(1, *(len(neuron.columns) for neuron in neurons))
        self._neurons = [*neurons, *neurons[-1:] * (-len(neurons) % self.units)]
        features = create_sample_signature(parameters, SIGN_RANGE.shape, self.units)
        super().__init__(create_sample_signature(parameters, x.shape, lanes), features, beats)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        samples, features = self.samples, self.features
        full = Signal(2)  # for each half of the memories, whether a whole sample is in it
        writing = Signal()  # which half
        reading = Signal()
        advance = Signal()
        available = Signal()
        m.d.comb += [
            advance.eq(~features.valid | features.ready),
            available.eq(full.bit_select(reading, 1)),
        ]

        beat, beat_accepted, ends_sample = self.count_beats(m, ~full.bit_select(writing, 1))
        tag = Cat(samples.p.target, samples.p.learn & ~self.truncated, samples.p.last)
        tags = [Signal(len(tag), name=f"tag{half}", reset_less=True) for half in range(2)]
        with m.If(beat_accepted & ends_sample):
            m.d.sync += writing.eq(~writing)
        for half, stored in enumerate(tags):
            with m.If(beat_accepted & ends_sample & (writing == half)):
                m.d.sync += [full[half].eq(1), stored.eq(tag)]

        row = Signal(range(max(self._rows, 2)))
        next_row = Signal.like(row)
        is_final_row = row == self._rows - 1
        m.d.comb += next_row.eq(Mux(available & ~is_final_row, row + 1, 0))
        valid = Signal(HiddenUnit.latency)
        tag = Mux(reading, tags[1], tags[0])
        tag = Cat(tag[:-1], tag[-1] & is_final_row)  # only the final row can end an epoch
        with m.If(advance):
            m.d.sync += [row.eq(next_row), valid.eq(Cat(available, valid))]
            with m.If(available & is_final_row):
                m.d.sync += [full.bit_select(reading, 1).eq(0), reading.eq(~reading)]
            for stage in range(1, HiddenUnit.latency + 1):
                delayed = Signal(len(tag), name=f"tag_stage{stage}", reset_less=True)
                m.d.sync += delayed.eq(tag)
                tag = delayed

        # No half is read while it is written. Making that explicit avoids RAM bypass logic.
        fetch = advance & ~(beat_accepted & (writing == reading))
        constants = add_lookup_table(m, "neurons", self._build_constant_table(), next_row, advance)
        levels = []
        for index in range(self.units):
            m.submodules[f"unit{index}"] = unit = self._create_unit(len(beat) + 1)
            m.d.comb += [
                unit.write.eq(beat_accepted),
                unit.write_address.eq(Cat(beat, writing)),
                unit.write_data.eq(samples.p.x),
                unit.advance.eq(advance),
                unit.read.eq(fetch),
                unit.bias.eq(constants[f"unit{index}_bias"].value),
            ]
            for tap in range(self._taps):
                name = f"unit{index}_tap{tap}"
                m.d.comb += [
                    unit.addresses[tap].eq(constants[f"{name}_beat"].value | reading << len(beat)),
                    unit.lanes[tap].eq(constants[f"{name}_lane"].value),
                    unit.weights[tap].eq(constants[f"{name}_weight"].value),
                ]
            levels += [Const(1), unit.negative]
        m.d.comb += [
            features.payload.eq(Cat(*levels, tag)),
            features.valid.eq(valid[-1]),
            self.busy.eq(full.any() | valid.any() | (beat != 0)),
        ]
        return m

    def _create_unit(self, address_bits: int) -> HiddenUnit:
        weights = [0, *(weight for neuron in self._neurons for weight in neuron.weights)]
        biases = [neuron.bias for neuron in self._neurons]
        return HiddenUnit(
            x=self._x,
            lanes=self._lanes,
            address_bits=address_bits,
            taps=self._taps,
            weight=Range(min(weights), max(weights)),
            bias=Range(min(biases), max(biases)),
        )

    def _build_constant_table(self) -> dict[str, Sequence[int]]:
        """Return each unit's constants for each row. Unused taps have a weight of 0."""
        table: dict[str, Sequence[int]] = {}
        padding = (0,) * self._taps
        for index in range(self.units):
            neurons = self._neurons[index :: self.units]
            table[f"unit{index}_bias"] = [neuron.bias for neuron in neurons]
            for tap in range(self._taps):
                name = f"unit{index}_tap{tap}"
                locations = (divmod((n.columns + padding)[tap], self._lanes) for n in neurons)
                table[f"{name}_beat"], table[f"{name}_lane"] = zip(*locations, strict=True)
                table[f"{name}_weight"] = [(n.weights + padding)[tap] for n in neurons]
        return table
