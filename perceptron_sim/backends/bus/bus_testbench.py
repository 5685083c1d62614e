"""A bus wrapper's testbench, which runs the core's test sequence over the bus."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from perceptron_hdl.bus import BusLearner
from perceptron_hdl.bus.registers import ADDRESS_BITS, WORD_BITS, SampleLayout

from ...model.backprop_learners import create_integer_learner
from ...model.input_vectors import generate_boundary_rows
from ..verilog.directed_cases import clip_to_learning_bounds
from ..verilog.learner_test_sequence import (
    ResetStep,
    SampleStep,
    SequenceStep,
    StatusStep,
    WeightAccessStep,
    generate_learner_sequence,
    is_out_of_range,
    pack_fields,
    unpack_fields,
)
from ..verilog.verilog_testbench import (
    compute_timeout_cycles,
    format_hex_lines,
    format_port_connections,
    render_testbench_template,
)

WORD_MASK = (1 << WORD_BITS) - 1
SAMPLES_PER_TRANSPORT = 10  # DMA and register writes alternate after this many samples


class VectorKind(IntEnum):
    """The operation of a test vector. ``templates/bench.v`` has the same constants."""

    WRITE, READ, POLL, IRQ, SEND, EXPECT = range(6)


def encode_vector(kind: VectorKind, data: int, mask: int = 0, address: int = 0) -> int:
    """Pack ``kind``, ``address``, ``mask`` and ``data`` into one line of the vector file."""
    return ((kind << ADDRESS_BITS | address) << WORD_BITS | mask) << WORD_BITS | data


def render_bus_testbench(wrapper: BusLearner, name: str) -> tuple[str, str]:
    """Return the text of ``NAME_tb.v`` and ``NAME_tb.hex`` for ``wrapper`` as module ``name``."""
    generator, parameters = _VectorGenerator(wrapper), wrapper.core.parameters
    vectors = [
        line
        for step in generate_learner_sequence(wrapper.core)
        for line in generator.encode_step(step)
    ]
    vectors += [
        *generator.encode_margin_test(),
        *generator.encode_range_event_test(),
        *generator.encode_interrupt_test(),
    ]
    testbench = render_testbench_template(
        "backends/bus/templates/bench.v",
        {"bus": f"backends/bus/templates/{wrapper.title.lower()}.v"},
        name=name,
        ports=format_port_connections(wrapper),
        vectors=len(vectors),
        samples=generator.sample_count,
        timeout_cycles=compute_timeout_cycles(parameters),
    )
    return testbench, format_hex_lines(vectors, 2 * WORD_BITS + ADDRESS_BITS + 4)


class _VectorGenerator:
    """Encodes test steps as the bus accesses that a driver would make."""

    def __init__(self, wrapper: BusLearner) -> None:
        self.parameters, self.registers = wrapper.core.parameters, wrapper.registers
        self.has_dma, self.layout = wrapper.has_dma, SampleLayout.from_parameters(self.parameters)
        self.sample_count = self.samples_since_reset = 0

    def encode_step(self, step: SequenceStep) -> Iterator[int]:
        if isinstance(step, SampleStep):
            yield from self._encode_sample(
                step, self.has_dma and self.sample_count // SAMPLES_PER_TRANSPORT % 2 == 1
            )
        elif isinstance(step, WeightAccessStep):
            yield from self._encode_weight_accesses(step)
        elif isinstance(step, StatusStep):
            yield self._encode_flag_check(
                "status", converged=step.converged, saturated=step.saturated, busy=0
            )
            yield self._encode_flag_check("events", misaligned=step.misaligned, refused=0)
            yield from self._encode_read("mistakes", step.mistakes)
            yield from self._encode_read("samples", self.samples_since_reset)
        else:
            self.samples_since_reset = 0
            yield from self._encode_write("control", reset=1)

    def encode_margin_test(self) -> Iterator[int]:
        """Check that correctly classified samples cause updates only with a nonzero margin."""
        codes = self.parameters.features.format.code_range
        for margin in 0, (1 << self.parameters.margin_shape.width) - 1:
            model = create_integer_learner(replace(self.parameters, margin=margin))
            yield from self.encode_step(ResetStep())
            yield from self._encode_read("margin", self.parameters.margin)
            yield from self._encode_write("margin", margin)
            yield from self._encode_read("margin", margin)
            for code in codes.high, codes.low, codes.high:
                row = clip_to_learning_bounds(self.parameters, [code] * self.layout.input_count)
                _, y = model.run_step(row, 0, learn=False)
                model.run_step(row, y)
                yield from self.encode_step(SampleStep(row, y, True, False, y, False))
            yield from self.encode_step(WeightAccessStep(False, [0], [int(model.weights[0])]))
            yield from self._encode_read("updates", model.updates)

    def encode_range_event_test(self) -> Iterator[int]:
        """Check that only a sample outside ``input_bounds`` sets the event ``out_of_range``."""
        parameters = self.parameters
        if not parameters.input_bounds:
            return
        yield from self.encode_step(ResetStep())
        model = create_integer_learner(parameters)
        code_range = parameters.features.format.code_range
        for row in generate_boundary_rows(parameters.input_bounds, code_range)[:4].tolist():
            _, y = model.run_step(row, 0, learn=False)
            yield from self.encode_step(SampleStep(row, y, False, False, y, False))
            yield self._encode_flag_check("events", out_of_range=is_out_of_range(parameters, row))
            yield from self._encode_write("events", out_of_range=1)

    def encode_interrupt_test(self) -> Iterator[int]:
        """Check that an event asserts ``irq`` from when it is enabled until it is cleared."""
        yield from self._encode_read("id", self.registers["id"].fields[0].reset)
        yield from self._encode_write("id")  # refused
        yield encode_vector(VectorKind.IRQ, 0)
        yield from self._encode_write("irq_enable", refused=1)
        yield encode_vector(VectorKind.IRQ, 1)
        yield from self._encode_write("events", refused=1)
        yield encode_vector(VectorKind.IRQ, 0)

    def _encode_sample(self, sample: SampleStep, by_dma: bool) -> Iterator[int]:
        self.sample_count += 1
        self.samples_since_reset += 1
        header = {"target": sample.target, "learn": sample.learn}
        if sample.y is None:  # a write to MARGIN truncates the preceding sample
            yield from self._encode_write("sample_start", **header)
            yield from self._encode_write("margin", self.parameters.margin)
            return
        result = self.registers["result"].pack(y=sample.y, mistake=sample.y != sample.target)
        *words, last_word = unpack_fields(
            pack_fields(sample.codes, self.layout.field_bits), WORD_BITS, self.layout.word_count
        )
        if by_dma:
            yield encode_vector(VectorKind.EXPECT, result, sample.last)
            first = self.registers["sample_start"].pack(**header)
            yield from (encode_vector(VectorKind.SEND, word) for word in (first, *words))
            yield encode_vector(VectorKind.SEND, last_word, sample.last)
            return
        yield from self._encode_write("sample_start", **header, last=sample.last)
        data = self.registers["sample_data"].address
        yield from (
            encode_vector(VectorKind.WRITE, word, WORD_MASK, data) for word in (*words, last_word)
        )
        yield self._encode_flag_check("result", VectorKind.POLL, pending=0)
        if is_out_of_range(self.parameters, sample.codes):
            result |= self.registers["result"].pack(out_of_range=1)
        yield from self._encode_read("result", result | self.registers["result"].pack(valid=1))
        yield self._encode_flag_check("status", converged=sample.converged)

    def _encode_weight_accesses(self, accesses: WeightAccessStep) -> Iterator[int]:
        command, completion_poll = (
            self.registers["weight_command"],
            self._encode_flag_check("status", VectorKind.POLL, weight_busy=0),
        )
        start = encode_vector(
            VectorKind.WRITE, command.pack(write=accesses.write), WORD_MASK, command.address
        )
        for address, weight in zip(accesses.addresses, accesses.weights, strict=True):
            if accesses.write:
                yield from (
                    *self._encode_words(VectorKind.WRITE, "weight", weight),
                    start | address,
                    completion_poll,
                )
            else:
                yield from (start | address, completion_poll, *self._encode_read("weight", weight))

    def _encode_write(self, name: str, value: int = 0, **fields: int) -> Iterator[int]:
        return self._encode_words(
            VectorKind.WRITE, name, value | self.registers[name].pack(**fields)
        )

    def _encode_read(self, name: str, value: int) -> Iterator[int]:
        return self._encode_words(VectorKind.READ, name, value)

    def _encode_words(self, kind: VectorKind, name: str, value: int) -> Iterator[int]:
        addresses = self.registers[name].addresses
        for address, word in zip(
            addresses, unpack_fields(value, WORD_BITS, len(addresses)), strict=True
        ):
            yield encode_vector(kind, word, WORD_MASK, address)

    def _encode_flag_check(
        self, name: str, kind: VectorKind = VectorKind.READ, **flags: int
    ) -> int:
        """Encode a read of register ``name`` that compares only ``flags``."""
        register = self.registers[name]
        mask = register.pack(**dict.fromkeys(flags, 1))
        return encode_vector(kind, register.pack(**flags), mask, register.address)
