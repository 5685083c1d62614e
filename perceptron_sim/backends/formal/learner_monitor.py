"""The stimulus generator and the checks that the monitors of all learning cores share.

A monitor observes a core only through its ports. It shares no logic with the cores, so a bug in
a core cannot be masked by the same bug in its specification.
"""

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from perceptron_hdl import BackpropParameters, Learner, Range

from ..verilog.learner_test_sequence import list_weight_addresses
from .learner_properties import COVERS, FAULTS, get_latency

SCRIPTED_SAMPLE_COUNT = 2
MAX_WEIGHT_ACCESS_CYCLES = 11  # on an idle core of any kind


class LearnerMonitor(wiring.Component):
    """Drives the inputs of ``core`` from free variables, and checks its outputs.

    The learning rule's arithmetic is outside the monitor, which requests one step per sample.

    Parameters
    ----------
    scripted
        Fix the control inputs: write every weight, send ``SCRIPTED_SAMPLE_COUNT`` samples and
        read every weight back, within ``script_cycle_count`` cycles. The data stay free.
    assume_reset
        Assert ``reset`` in the first cycle. Otherwise it is free in every cycle.

    Members
    -------
    The ports of ``core`` with their directions flipped, and

    choice : In
        Free variables that select the stimulus of this cycle.
    reset : Out(1)
        Drives the ``rst`` of the core and of the monitor.
    faults, covers : Out
        One bit for each key of ``FAULTS`` and of ``COVERS``.
    sample, target : Out
        The input codes and the target of the next step.
    learning : Out(1)
        That step takes place in this cycle, and may update the weights.
    y, update, saturates, rdata : In
        The rule's decision, whether it updates the weights, whether a weight saturates, and the
        weight at ``weight_index``.

    Attributes
    ----------
    is_cycle_accurate : bool
        Every output is specified in every cycle, reset included, for unconstrained inputs. The
        step takes place as its sample is accepted, and ``rdata`` is the weight before the step.
        Otherwise the inputs obey the handshake rules, the step takes place as its result is first
        offered, and ``rdata`` is the weight after the step.
    period, update_cycles : int
        The cycles between the results of a burst, and the further cycles after an update.
    idle_delay : int
        The number of cycles without a transfer after which the core must be idle.
    """

    is_cycle_accurate: bool

    def __init__(
        self, core: Learner, *, scripted: bool = False, assume_reset: bool = False
    ) -> None:
        self.scripted, self.assume_reset = scripted, assume_reset
        self.parameters = parameters = core.parameters
        self.beat_count, self.addresses = core.beats, list_weight_addresses(core)
        self.latency = get_latency(core)
        self.period = core.period if core.kind == "folded" else 1
        self.replay_cycles = core.depth if core.kind == "pipelined" else 0
        self.update_cycles, self.idle_delay = self.replay_cycles, self.replay_cycles or self.period
        self.queue_depth = max(self.replay_cycles, 1) + 2
        if isinstance(parameters, BackpropParameters):
            self.update_cycles = core.update_cycles
            self.period -= self.update_cycles
            self.queue_depth = core.max_undecided_samples + 1
        elif (stage_cycles := self.latency - self.period - 1) > 0 and core.kind == "folded":
            # The feature stages hold a beat per cycle, and buffer whole samples too.
            self.queue_depth += -(-stage_cycles // self.beat_count) + 3
        pass_cycles = max(core.period if core.kind == "folded" else 1, 2) + 1
        access_cycles = min(pass_cycles, MAX_WEIGHT_ACCESS_CYCLES)
        self.script_cycle_count = (
            2 * len(self.addresses) * access_cycles
            + (SCRIPTED_SAMPLE_COUNT + 2) * pass_cycles
            + self.latency
        )

        class_bits, code_bits = parameters.class_bits, parameters.features.format.width
        # A multi-bit control field acts only when all its bits are 1, so it is rare in random runs.
        choice_widths = {
            "reset": 6,
            "weight_request": 3,
            "truncate": 4,
            "send": 1,
            "accept": 1,
            "last": 1,
            "write": 1,
            "user": class_bits + 1,
            "beat": len(core.s_axis_tdata) if self.is_cycle_accurate else core.lanes * code_bits,
            "index": len(core.weight_index),
            "wdata": parameters.weight_bits,
        }
        super().__init__(
            {
                **{name: member.flip() for name, member in core.signature.members.items()},
                "choice": In(data.StructLayout(choice_widths)),
                "reset": Out(1),
                "faults": Out(data.StructLayout(dict.fromkeys(FAULTS, 1))),
                "covers": Out(data.StructLayout(dict.fromkeys(COVERS, 1))),
                "sample": Out(parameters.input_count * code_bits),
                "target": Out(class_bits),
                "learning": Out(1),
                "y": In(class_bits),
                "update": In(1),
                "saturates": In(1),
                "rdata": In(parameters.weight_shape),
            }
        )
        self.beat_accepted = self.s_axis_tvalid & self.s_axis_tready
        self.weight_accessed = self.weight_valid & self.weight_ready

    def drive_core_inputs(self, m: Module, beat_index: Value) -> Value:
        """Drive every input of the core. Return a bit that is 1 if the script has timed out."""
        choice, script_timeout = self._add_script(m) if self.scripted else (self.choice, Const(0))
        reset = choice.reset.all()
        if self.assume_reset:
            started = Signal(reset_less=True)
            m.d.sync += started.eq(1)
            reset |= ~started
        m.d.comb += [self.reset.eq(reset), self.m_axis_tready.eq(choice.accept)]

        def drive_channel(
            valid: Value, ready: Value, start: Value, ports: Value, new: Value
        ) -> None:
            held = Const(0) if self.is_cycle_accurate else delay_one_cycle(m, valid & ~ready)
            m.d.comb += [
                valid.eq(held | start),
                ports.eq(Mux(held, delay_one_cycle(m, ports), new)),
            ]

        is_final_beat, codes = beat_index == self.beat_count - 1, choice.beat
        if not self.is_cycle_accurate:
            final_beat_bits = len(self.sample) - (self.beat_count - 1) * len(codes)
            codes = Mux(is_final_beat, codes[:final_beat_bits], codes)
        user = Mux(beat_index == 0, choice.user, delay_one_cycle(m, self.s_axis_tuser))
        drive_channel(
            self.s_axis_tvalid,
            self.s_axis_tready,
            choice.send,
            Cat(self.s_axis_tuser, self.s_axis_tlast, self.s_axis_tdata),
            Cat(user, Mux(is_final_beat, choice.last, choice.truncate.all()), codes),
        )
        drive_channel(
            self.weight_valid,
            self.weight_ready,
            choice.weight_request.all(),
            Cat(self.weight_write, self.weight_index, self.weight_wdata),
            Cat(choice.write, choice.index, choice.wdata),
        )
        return script_timeout

    def decode_tag(
        self, m: Module, is_final_beat: Value, sample: Value, payload_bits: int
    ) -> data.View:
        """Return the sideband fields of the beat on offer. The caller drives ``payload``.

        ``sample`` holds all input codes if ``is_final_beat`` is 1.
        """
        class_bits = self.parameters.class_bits
        fields = {"target": class_bits, "learn": 1, "last": 1, "truncated": 1}
        tag = Signal(data.StructLayout(fields | {"payload": payload_bits}))
        target, learn = self.s_axis_tuser[:class_bits], self.s_axis_tuser[class_bits]
        if bounds := self.parameters.learning_bounds:
            learn &= self._is_within_bounds(sample[: len(self.sample)], bounds)
        m.d.comb += [
            tag.target.eq(target),
            tag.learn.eq(learn & is_final_beat & (target < self.parameters.class_count)),
            tag.last.eq(self.s_axis_tlast),
            tag.truncated.eq(~is_final_beat),
        ]
        return tag

    def build_sideband_mismatch(self, tag: data.View) -> Value:
        """Return 1 if the result's mistake bit, padding or ``tlast`` disagrees with ``tag``."""
        class_bits = self.parameters.class_bits
        is_mistake = self.m_axis_tdata[:class_bits] != tag.target
        return (self.m_axis_tdata[class_bits:] != is_mistake) | (self.m_axis_tlast != tag.last)

    def build_expected_range_flag(self) -> Value:
        """Return 1 if an input code of ``sample`` lies outside ``parameters.input_bounds``."""
        return ~self._is_within_bounds(self.sample, self.parameters.input_bounds)

    def _is_within_bounds(self, sample: Value, bounds: tuple[Range, ...]) -> Value:
        shape = self.parameters.features.format.shape
        pairs = zip(data.ArrayLayout(shape, len(bounds))(sample), bounds, strict=True)
        return Cat((code >= bound.low) & (code <= bound.high) for code, bound in pairs).all()

    def add_shared_checks(
        self, m: Module, tag: data.View, is_new_result: Value, flag_mismatch: Value
    ) -> None:
        """Check the reset handshake, ``mistakes`` and ``converged``, and drive the covers.

        ``tag`` belongs to the result that is first offered while ``is_new_result`` is 1.
        ``flag_mismatch`` is the caller's check of ``saturated`` and ``misaligned``.
        """
        is_counted = is_new_result & tag.learn
        # The mistake bit is checked in this same cycle, so it can be used as a lemma.
        mistake = is_counted & self.m_axis_tdata[self.parameters.class_bits]
        ends_epoch = is_counted & tag.last
        epoch_has_mistake = Signal()
        was_converged = Signal()
        has_updated = Signal()
        converged = Mux(ends_epoch, ~(epoch_has_mistake | mistake), was_converged)
        weight_written = self.weight_accessed & self.weight_write
        m.d.sync += [
            epoch_has_mistake.eq(~ends_epoch & (epoch_has_mistake | mistake)),
            was_converged.eq(converged & ~weight_written),
            has_updated.eq(has_updated | self.update),
        ]
        expected_count = (delay_one_cycle(m, self.mistakes) + mistake)[:-1]
        handshakes = self.s_axis_tready | self.m_axis_tvalid | self.weight_ready
        is_stalled = self.m_axis_tvalid & ~self.m_axis_tready
        m.d.comb += [
            self.faults.reset_handshake.eq(self.reset & handshakes),
            self.faults.mistake_count.eq(self.mistakes != expected_count),
            self.faults.status_flags.eq((self.converged != converged) | flag_mismatch),
            self.covers.update.eq(self.weight_accessed & has_updated),
            self.covers.saturation.eq(self.saturated),
            self.covers.stall.eq(is_stalled & self.s_axis_tvalid & ~self.s_axis_tready),
            self.covers.convergence.eq(self.converged),
            self.covers.weight_write.eq(weight_written),
        ]

    def _add_script(self, m: Module) -> tuple[data.View, Value]:
        """Return ``choice`` with its control fields fixed, and the script's timeout bit."""
        weight_count = len(self.addresses)
        first_read = weight_count + SCRIPTED_SAMPLE_COUNT * self.beat_count
        transfer_index = Signal(range(first_read + weight_count + 1))
        cycle = Signal(range(self.script_cycle_count))
        with m.If(self.beat_accepted | self.weight_accessed):
            m.d.sync += transfer_index.eq(transfer_index + 1)
        m.d.sync += cycle.eq(cycle + 1)
        is_running = transfer_index < first_read + weight_count
        is_writing, is_reading = transfer_index < weight_count, transfer_index >= first_read
        address_index = Mux(is_writing, transfer_index, transfer_index - first_read)
        choice = Signal.like(self.choice)
        m.d.comb += [
            choice.eq(self.choice),
            choice.reset.eq(0),
            choice.truncate.eq(0),
            choice.accept.eq(1),
            choice.write.eq(is_writing),
            choice.send.eq(~is_writing & ~is_reading),
            choice.weight_request.eq(Mux(is_running & (is_writing | is_reading), -1, 0)),
            choice.index.eq(Array(self.addresses)[address_index]),
        ]
        return choice, is_running & (cycle == self.script_cycle_count - 2)


def delay_one_cycle(m: Module, value: Value) -> Signal:
    """Return ``value`` of the previous cycle, which is 0 after reset."""
    previous = Signal(len(value))
    m.d.sync += previous.eq(value)
    return previous
