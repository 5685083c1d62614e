# amaranth: UnusedElaboratable=no
"""Renders a self-checking Verilog testbench and its vector file."""

from collections.abc import Iterator, Mapping, Sequence

from amaranth.lib.wiring import Component, In

from perceptron_hdl import Learner, LearnerParameters

from .fixed_module import FixedModule, add_default_ports
from .fixed_test_vectors import PortValues, generate_fixed_cycles
from .learner_test_sequence import (
    SampleStep,
    SequenceStep,
    StatusStep,
    WeightAccessStep,
    generate_learner_sequence,
    is_out_of_range,
    pack_fields,
    split_into_beats,
    unpack_fields,
)
from .templates import render_template
from .verilog_conversion import get_ports

BEAT, LAST_BEAT, READ, WRITE, STATUS, RESET, PART = range(7)  # as in testbenches/learner.v
# Wider beats span several lines, as all lines have one width and most hold only one weight.
MAX_BEAT_BITS = 128


def render_testbench_files(component: Component, name: str) -> tuple[str, str]:
    """Return the text of ``NAME_tb.v`` and ``NAME_tb.hex`` for ``component``, called ``name``."""
    component = add_default_ports(component)
    return (
        _render_fixed_testbench if isinstance(component, FixedModule) else _render_learner_testbench
    )(component, name)


def render_testbench_template(
    path: str, includes: Mapping[str, str] = {}, /, **values: object
) -> str:
    """Like :func:`render_template`, with the tasks that all testbenches share at ``@LOAD@``."""
    values.setdefault("dump_levels", 0)  # for $dumpvars: the whole hierarchy
    return render_template(
        path, {"load": "backends/verilog/testbenches/load.v", **includes}, **values
    )


def format_port_connections(component: Component, wires: Mapping[str, str] = {}) -> str:
    """Connect each port of ``component`` to its entry in ``wires``, or to a wire of its name."""
    return ",\n".join(f"    .{port}({wires.get(port, port)})" for port in get_ports(component))


def format_hex_lines(words: Sequence[int], bits: int) -> str:
    """Return ``words`` of ``bits`` bits in hex, each with a leading 1 that reveals truncation."""
    leading_one = 1 << bits
    return "%x\n" * len(words) % tuple([leading_one | word for word in words])


def compute_timeout_cycles(parameters: LearnerParameters) -> int:
    """Return the cycles after which a learner's testbench times out on one vector."""
    has_hidden_layers = len(parameters.layer_weights) > 1
    operand_count = parameters.weight_count if has_hidden_layers else parameters.feature_count
    return 1000 + 50 * max(operand_count, parameters.input_count)


def _render_fixed_testbench(module: FixedModule, name: str) -> tuple[str, str]:
    """Render a testbench that packs all inputs into the wire ``x``, and all outputs into ``y``."""
    wires, wire_widths = {}, {"x": 0, "y": 0}
    fields: dict[str, tuple[int, int]] = {}  # the offset and width of each field
    for port, (flow, signal, *_) in get_ports(module).items():
        if port != "clk" or not module.clock_ports:
            wire = "x" if flow == In else "y"
            wires[port] = f"{wire}[{wire_widths[wire]}+:{len(signal)}]"
            # The circuit's ports are adjacent, and form one field.
            field = wire if port in module.inputs or port in module.outputs else port
            offset, width = fields.get(field, (wire_widths[wire], 0))
            fields[field] = offset, width + len(signal)
            wire_widths[wire] += len(signal)
    x_bits, y_bits = max(wire_widths["x"], 1), wire_widths["y"]

    def pack_values(values: PortValues) -> int:
        positioned_values = (
            (value, *fields[field]) for field, value in values.items() if field in fields
        )
        return sum(value % (1 << width) << offset for value, offset, width in positioned_values)

    words = [
        pack_values(inputs)
        | (pack_values(expected) | pack_values(dict.fromkeys(expected, -1)) << y_bits) << x_bits
        for inputs, expected in generate_fixed_cycles(module)
    ]
    testbench = render_testbench_template(
        "backends/verilog/testbenches/fixed.v",
        name=name,
        ports=format_port_connections(module, wires),
        dump_levels=1,  # the module is flat, and its function's variables are of no interest
        x_bits=x_bits,
        y_bits=y_bits,
        vectors=len(words),
    )
    return testbench, format_hex_lines(words, x_bits + 2 * y_bits)


def _render_learner_testbench(core: Learner, name: str) -> tuple[str, str]:
    parameters, steps = core.parameters, list(generate_learner_sequence(core))
    beat_bits, index_bits, weight_bits = map(
        len, (core.s_axis_tdata, core.weight_index, core.weight_wdata)
    )
    data_bits = max(min(beat_bits, MAX_BEAT_BITS), index_bits + weight_bits, len(core.mistakes))
    words = [
        header << data_bits | data
        for step in steps
        for header, run in _encode_step(core, step, data_bits)
        for data in run
    ]
    testbench = render_testbench_template(
        "backends/verilog/testbenches/learner.v",
        name=name,
        ports=format_port_connections(
            core, {"margin": f"{parameters.margin_shape.width}'d{parameters.margin}"}
        ),
        out_of_range_default="" if parameters.input_bounds else " = 0",
        beat_bits=beat_bits,
        class_bits=parameters.class_bits,
        index_bits=index_bits,
        weight_bits=weight_bits,
        data_bits=data_bits,
        samples=sum(isinstance(step, SampleStep) for step in steps),
        vectors=len(words),
        timeout_cycles=compute_timeout_cycles(parameters),
    )
    return testbench, format_hex_lines(words, data_bits + 27)


def _encode_step(
    core: Learner, step: SequenceStep, data_bits: int
) -> Iterator[tuple[int, Sequence[int]]]:
    """Yield the lines of ``step`` in runs with a common header, as that header and their data."""
    class_bits, weight_bits = core.parameters.class_bits, core.parameters.weight_bits
    if isinstance(step, SampleStep):
        label, y = step.target | step.learn << class_bits, step.y or 0
        out_of_range = is_out_of_range(core.parameters, step.codes)
        flags = step.last, step.converged, out_of_range, step.y is None
        result = y | (y != step.target) << class_bits
        beats, line_count = (
            split_into_beats(core, step.codes),
            -(-len(core.s_axis_tdata) // data_bits),
        )
        part_header, beat_header = _pack_header(PART), _pack_header(BEAT, label=label)
        headers = [beat_header] * (len(beats) - 1) + [_pack_header(LAST_BEAT, flags, label, result)]
        for header, beat in zip(headers, beats, strict=True):
            low_word, *high_words = unpack_fields(beat, data_bits, line_count)
            yield part_header, high_words[::-1]
            yield header, [low_word]
    elif isinstance(step, WeightAccessStep):
        pairs, mask = zip(step.addresses, step.weights, strict=True), (1 << weight_bits) - 1
        yield (
            _pack_header(WRITE if step.write else READ),
            [a << weight_bits | w & mask for a, w in pairs],
        )
    elif isinstance(step, StatusStep):
        yield (
            _pack_header(STATUS, (step.converged, step.saturated, step.misaligned)),
            [step.mistakes],
        )
    else:
        yield _pack_header(RESET), [0]


def _pack_header(kind: int, flags: Sequence[bool] = (), label: int = 0, result: int = 0) -> int:
    """Pack the fields above the data in a line of the vector file."""
    return pack_fields([result, label, pack_fields(flags, 1), kind], 8)
