"""The header comment of an exported file, which documents the module's function and ports."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from perceptron_hdl import LOGIC, BackpropLearner, Learner
from perceptron_hdl.arithmetic_network import ArithmeticNetwork
from perceptron_hdl.backprop_parameters import HIDDEN_ERROR_MAGNITUDE
from perceptron_hdl.circuit import Argmax
from perceptron_hdl.feature_maps import make_input_names

from ...data.input_encoding import Encoding
from ...frontends.raw_inputs import RANGE_FLAG, compute_input_bounds
from ...model.backprop_setup import BackpropSetup
from ...model.learner_setup import LearnerSetup
from ...model.model import Model
from ...support.text_formatting import escape_unprintable, format_count
from .fixed_module import FixedModule, PortMapping, get_pin_names
from .header_equations import EquationFormatter, format_exact, wrap_formula

# Text that tools interpret even in a comment: a macro, a block comment delimiter, a line
# continuation, a directive such as translate_off, and the keyword of Verilator's directives.
COMMENT_DIRECTIVE_PATTERN = re.compile(
    r"`|(?<=\*)/|/(?=[*/])|\\$|(?<=translate)_|(?<=lint)_|v(?=erilator)", re.I
)
MAX_MISCLASSIFIED_ROWS = 16
RANGE_FLAG_MEANING = "1 if an input is outside its training range"


def format_fixed_header(
    name: str,
    module: FixedModule,
    model: Model,
    encoding: Encoding,
    misclassified_rows: Sequence[int] = (),
) -> str:
    """Return the header of a fixed circuit.

    Parameters
    ----------
    name, module
        The module's name and its ports.
    model, encoding
        The function that it computes, and the meaning of its inputs and classes.
    misclassified_rows
        The truth table rows that the model was trained on and still gets wrong.
    """
    circuit, input_names = model.circuit, get_pin_names(module.inputs)
    output_names = get_pin_names(module.outputs)[: len(circuit.outputs)]
    kind = "a network of perceptrons" if len(model.weighted_nodes) != 1 else "a perceptron"
    lines = [
        f"Module {name}: {kind} with fixed weights, written by perceptron-sim.",
        "",
        *_describe_misclassified_rows(input_names, misclassified_rows),
        *EquationFormatter(model, input_names).format_circuit(output_names),
        "",
        *_describe_parameters(module, model),
        "Ports",
        *_describe_fixed_ports(module, encoding, model),
        *describe_columns(input_names, encoding),
    ]
    return format_comment(lines)


def format_learner_header(name: str, core: Learner, setup: LearnerSetup, encoding: Encoding) -> str:
    """Return the header of the module ``name``, which is ``core`` as configured by ``setup``."""
    parameters, bits = core.parameters, core.parameters.class_bits
    input_names = make_input_names(parameters.input_count)
    packing = f"{_abbreviate_names(input_names)}, x1 lowest"
    if core.beats > 1:
        packing += f", {core.lanes} a beat in {core.beats} beats"
    label = "bit 0 is" if bits == 1 else f"bits {bits - 1}:0 are"
    index = "0 is b, 1 is w1, and so on"
    if parameters.neuron_count > 1:
        index = f"{1 << parameters.slot_bits} * the class, plus 0 for b, 1 for w1, and so on"
    if len(parameters.layer_weights) > 1:
        index = f"{1 << parameters.slot_bits} * the neuron, plus 0 for b, 1 for w1, and so on"
    latency, throughput = describe_timing(core)
    lines = [
        f"Module {name}: a perceptron that learns ({core.kind} core), written by perceptron-sim.",
        "",
        *describe_learning_rule(setup),
        "",
        "Ports",
        "  clk, rst: reset is synchronous and active high, and restores the power-up state",
        "  s_axis_*: AXI4-Stream of samples; tlast ends an epoch",
        f"    tdata: {packing}, padded with zeros",
        f"      each is {describe_input_format(encoding, setup.initial_model)}",
        f"    tuser: {label} t; bit {bits} is 1 to learn, 0 only to classify",
        "  m_axis_*: AXI4-Stream of results, one a sample, in order; tlast ends an epoch",
        f"    tdata: {label} y; bit {bits} is set where y differs from t",
        *(
            [f"  {RANGE_FLAG}: valid with a result; {RANGE_FLAG_MEANING}"]
            if parameters.input_bounds
            else []
        ),
        "  converged: the last whole epoch made no mistake",
        "  mistakes: how many since reset, modulo 2^32",
        "    samples that are only classified move neither",
        "  saturated: a weight has been stopped at the end of its range since reset",
        *(["    it may lag until the core is idle"] if core.kind == "folded" else []),
        "  misaligned: since reset, tlast has cut a sample short; it was not learned from",
        "  weight_*: hold valid until ready to read a weight, or with write to replace it;",
        "    tie its inputs to 0 if unused",
        f"    index: {index}",
        *(f"    {line}" for line in describe_weight_format(setup, "wdata, rdata")),
        "Combinational paths: rst holds s_axis_tready, m_axis_tvalid and weight_ready low.",
        "  s_axis_tready also follows m_axis_tready and weight_valid, and weight_rdata may follow",
        "  weight_index. No other input reaches an output in the same cycle.",
        f"Latency: {format_count(latency, 'clock cycle')} "
        "from a sample's first beat to its result.",
        f"Throughput: {throughput}.",
        f"  Both hold {'' if core.kind == 'parallel' else 'from idle, '}"
        "while no result is stalled and no weight is requested.",
        *describe_columns(input_names, encoding),
        *describe_outlier_handling(setup, encoding),
    ]
    return format_comment(lines)


def describe_outlier_handling(setup: LearnerSetup, encoding: Encoding) -> Iterator[str]:
    """Yield the input codes that the core learns from, or a warning that it learns from all."""
    if bounds := setup.parameters.learning_bounds:
        yield ""
        yield "A sample is only classified, as with learn = 0, if an input is outside these codes"
        names = make_input_names(len(bounds)) if len(set(bounds)) > 1 else ["every input"]
        yield from (f"  {x}: {b.low}..{b.high}" for x, b in zip(names, bounds, strict=False))
    elif encoding.scaled:
        yield "The core learns from any sample sent with learn = 1, even a glitch. Export it with"
        yield "  --skip-clipped to exclude the samples with an input at either end of its format."


def describe_learning_rule(setup: LearnerSetup) -> Iterator[str]:
    """Yield the decision rule, the update rule and the initial weights of ``setup``."""
    parameters, rate = setup.parameters, format_exact(setup.rate)
    initial_model = setup.build_model(parameters.weight_rows)
    input_names = make_input_names(parameters.input_count)
    equations = EquationFormatter(initial_model, input_names)
    if isinstance(setup, BackpropSetup):
        yield from _describe_hidden_layers(setup)
    if parameters.neuron_count == 1:
        yield f"  u = b + w1*x1 + w2*x2 + ..., and y = 1 when u {'>=' if parameters.tie else '>'} 0"
        lead, update = "u for t = 1 and -u for t = 0", f"w += {rate} * (2*t - 1) * x"
    else:
        yield f"  each of {parameters.class_count} classes has a sum u = b + w1*x1 + w2*x2 + ..."
        yield "  y is the class with the highest sum, and the rival is the highest other than t;"
        yield "  the lowest number wins a tie"
        lead, update = "t's sum less the rival's", f"t's w += {rate} * x, the rival's w -= as much"
    margin = format_exact(parameters.margin * setup.sum_unit)
    margin_condition = (
        f", or where the lead ({lead}) is under {margin}" if parameters.margin else ""
    )
    bias = "and likewise b with x = 1" if parameters.learns_bias else "and b stays as it is"
    yield from wrap_formula(
        f"then, where y is not the target t{margin_condition}: {update}, {bias}"
    )
    if parameters.class_weights:
        class_weights = ", ".join(map(format_exact, parameters.class_weights))
        yield from wrap_formula(
            f"Every update is multiplied by the weight of class t, from class 0 on: {class_weights}"
        )
    if isinstance(setup, BackpropSetup):
        yield from _describe_backpropagation(setup, equations)
        return
    if parameters.base_step.denominator > 1:
        yield "  Each update is rounded to the nearest weight code, ties to even."
    if (features := [equations.names[x] for x in parameters.features.drivers]) != [*input_names]:
        yield from wrap_formula(f"In place of x come {_abbreviate_names(features, 40)}")
        yield from equations.format_nodes(parameters.features.nodes)
    if parameters.neuron_count == 1 and parameters.feature_count <= EquationFormatter.MAX_TERMS:
        yield from wrap_formula(
            f"After reset the sum is {equations.format_sum(initial_model.output_nodes[0])}"
        )
    elif any(map(any, parameters.initial_weights)):
        yield "  After reset the sums are"
        yield from equations.format_nodes(initial_model.output_nodes)
    else:
        yield "  After reset every weight is 0."


def _describe_hidden_layers(setup: BackpropSetup) -> Iterator[str]:
    parameters, first_neuron = setup.parameters, 0
    limit = format_exact(Fraction(parameters.activation_range.high, parameters.one))
    source = "the inputs"
    if setup.input_gain != 1:
        source += f" times {format_exact(setup.input_gain)}"
    for rows in parameters.hidden_weights:
        last_neuron = first_neuron + len(rows) - 1
        yield f"  neurons {first_neuron} to {last_neuron} are a hidden layer, whose x are {source}:"
        yield f"    h = min(max(b + w1*x1 + w2*x2 + ..., 0), {limit})"
        first_neuron, source = last_neuron + 1, "those h"
    yield f"  the output layer starts at neuron {first_neuron}, and its x are those h:"


def _describe_backpropagation(setup: BackpropSetup, equations: EquationFormatter) -> Iterator[str]:
    parameters = setup.parameters
    rate = format_exact(setup.rate * HIDDEN_ERROR_MAGNITUDE)
    yield f"  and in the hidden layers w += {rate} * e * x, where the error e is the sign of"
    yield "    the sum of e * w over the next layer, or 0 if h is at a limit; in the output layer,"
    yield "    e is the sign of the update"
    yield f"  Products drop the {parameters.truncated_bits} low bits of a weight, and h is rounded"
    yield f"    down to a multiple of {format_exact(Fraction(1, parameters.one))}."
    if (parameters.base_step * HIDDEN_ERROR_MAGNITUDE).denominator > 1:
        yield "  Each update is rounded to the nearest weight code, ties to even."
    if parameters.features.nodes:
        features = [equations.names[x] for x in parameters.features.drivers]
        yield from wrap_formula(f"In place of the inputs come {_abbreviate_names(features, 40)}")
        yield from equations.format_nodes(parameters.features.nodes)
    yield "  Reset copies the initial weights from a ROM."


def describe_weight_format(setup: LearnerSetup, title: str) -> Iterator[str]:
    """Yield the width, unit and range of the weight codes, under ``title``."""
    limits, bits = setup.parameters.weight_range, setup.parameters.weight_bits
    unit = format_exact(setup.unit)
    yield f"{title}: {bits} bits, two's complement; the weight is the code * {unit}"
    low, high = (format_exact(limit * setup.unit) for limit in (limits.low, limits.high))
    yield f"  weights saturate at {low} and {high}"


def describe_columns(input_names: Sequence[str], encoding: Encoding) -> Iterator[str]:
    """Yield the class names, and the formula that encodes a column as each of ``input_names``."""
    label, classes = encoding.label or "the label", encoding.classes
    if len(classes) > 2:
        yield f"Classes: y is the number of {label}"
        yield from (f"  {number}: {name}" for number, name in enumerate(classes))
    elif encoding.label or classes != ("0", "1"):
        yield f"Class: y = 1 means {label} is {classes[1]}."
    if encoding.names != tuple(input_names) or encoding.scaled:
        yield ""
        yield "Input codes" + ("" if encoding.format == LOGIC else " (round takes ties to even)")
        yield from (
            f"  {x} = {rule}"
            for x, rule in zip(input_names, encoding.describe_inputs(), strict=True)
        )
    if bounds := compute_input_bounds(encoding):
        yield ""
        yield f"Training range of each input, in codes, for {RANGE_FLAG}"
        yield from (f"  {x}: {b.low}..{b.high}" for x, b in zip(input_names, bounds, strict=True))


def describe_input_format(encoding: Encoding, model: Model) -> str:
    """Return the width, signedness and scale of the codes that ``encoding`` gives ``model``."""
    if (input_format := encoding.format) == LOGIC:
        is_bipolar = encoding.bipolar or model.has_bipolar_inputs
        return "1 bit, where 0 stands for -1 and 1 for +1" if is_bipolar else "1 bit"
    coding = "two's complement" if input_format.signed else "unsigned"
    value = (
        f"; the value is the code / {1 << input_format.fraction_bits}"
        if input_format.fraction_bits
        else ""
    )
    return f"{input_format}, {format_count(input_format.width, 'bit')}, {coding}{value}"


def format_comment(lines: Iterable[str]) -> str:
    r"""Return ``lines`` as a comment, with directives in user text escaped, as in ``\x2f``."""
    escaped_lines = (
        COMMENT_DIRECTIVE_PATTERN.sub(
            lambda match: f"\\x{ord(match[0]):02x}", escape_unprintable(line).rstrip()
        )
        for line in lines
    )
    return "".join(f"// {line}".rstrip() + "\n" for line in escaped_lines) + "\n"


def _describe_misclassified_rows(
    input_names: Sequence[str], row_indices: Sequence[int]
) -> Iterator[str]:
    if row_indices:
        fraction = f"{len(row_indices):,} of the {1 << len(input_names):,} rows"
        yield f"WARNING: this model did not learn its function. Its y is wrong on {fraction}:"
        rows = [f"{row:0{len(input_names)}b}" for row in row_indices]
        if len(rows) > MAX_MISCLASSIFIED_ROWS:
            rows[MAX_MISCLASSIFIED_ROWS:] = ["..."]
        yield from wrap_formula(f"{{{_abbreviate_names(input_names)}}} = {', '.join(rows)}")
        yield ""


def _describe_parameters(module: FixedModule, model: Model) -> Iterator[str]:
    network = module.network
    if not isinstance(network, ArithmeticNetwork) or not model.circuit.neurons:
        return
    yield "Parameters"
    if len(network.constants) > 1:
        yield "  N_W1, N_W2, ..., N_BIAS: the weights and the bias of neuron N, in codes"
        yield "  No sum overflows for any values of their declared width."
        return
    (neuron,) = model.circuit.neurons
    bias, *weights = (signal.name for signal in network.constants[neuron.name])
    names = f"{_abbreviate_names(weights)}, {bias}" if weights else bias
    unit = format_exact(model.get_sum_unit(neuron))
    yield f"  {names}: the weights and the bias, in codes; {bias} and u are in units of {unit}"
    yield "  u does not overflow for any values of their declared width."


def _describe_fixed_ports(module: FixedModule, encoding: Encoding, model: Model) -> Iterator[str]:
    circuit, latency = module.circuit, module.latency
    if circuit.registers and not module.has_reset:
        yield "  clk: the clock. The registers start at 0, and rst is the circuit's own signal"
    elif circuit.registers:
        yield "  clk, rst: registers start at 0, and a synchronous, active-high reset clears them"
    elif module.valid:
        yield "  clk, rst: reset is synchronous and active high, and clears only the valid bits"
        yield "  in_valid, out_valid: goes in with a sample, and comes out with its result"
    elif latency:
        yield "  clk: the clock. There is no reset; the pipeline flushes itself."
    if module.enable:
        yield "  enable: while it is low, every stage holds, and the cycle does not count"
    if module.inputs:
        inputs = describe_input_format(encoding, model)
        yield from wrap_formula(
            f"{_format_port_list(module.inputs)}: {inputs}{_format_bus_note(module.inputs)}"
        )
    widths = {circuit.ranges[name].shape.width for name in circuit.drivers}
    is_class = isinstance(circuit.nodes_by_name.get(circuit.drivers[0]), Argmax)
    meaning = f"{format_count(max(widths), 'bit')}{', the number of a class' if is_class else ''}"
    outputs = dict(module.outputs)
    flag_port = outputs.popitem()[0] if compute_input_bounds(encoding) else None
    yield from wrap_formula(f"{_format_port_list(outputs)}: {meaning}{_format_bus_note(outputs)}")
    if flag_port:
        yield f"  {flag_port}: 1 bit, with the timing of y; {RANGE_FLAG_MEANING}"
    if latency:
        yield f"Latency: {format_count(latency, 'clock cycle')}, with a new sample in every cycle."
    elif not circuit.registers:
        yield "Latency: none. The circuit is combinational."


def _format_bus_note(port_mappings: dict[str, PortMapping]) -> str:
    return (
        " for each signal of a bus"
        if any(len(mapping.indices) > 1 for mapping in port_mappings.values())
        else ""
    )


def _format_port_list(port_mappings: dict[str, PortMapping]) -> str:
    names = [
        name if len(indices) == 1 else f"{name}[{lsb_index + len(indices) - 1}:{lsb_index}]"
        for name, (indices, lsb_index) in port_mappings.items()
    ]
    return _abbreviate_names(names, 3 if names == [*make_input_names(len(names))] else 40)


def describe_timing(core: Learner) -> tuple[int, str]:
    """Return the latency in cycles and the throughput that the header of ``core`` states."""
    if isinstance(core.core, BackpropLearner):
        cycles = core.period - core.update_cycles
        return core.latency, f"one sample in {cycles} cycles, or {core.period} with an update"
    if core.kind == "folded":
        return core.latency, f"one sample in {core.period} cycles"
    if core.kind == "pipelined":
        return core.depth + 2, f"one sample a cycle; each update costs {core.depth} more"
    return 1, "one sample a cycle"


def _abbreviate_names(names: Sequence[str], max_count: int = 3) -> str:
    return ", ".join(names) if len(names) <= max_count else f"{names[0]} .. {names[-1]}"
