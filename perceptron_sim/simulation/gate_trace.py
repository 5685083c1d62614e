"""Traces the run of a fixed-weight circuit, with one cycle per row."""

from collections.abc import Iterator, Sequence

import numpy as np

from perceptron_hdl import LOGIC
from perceptron_hdl.feature_maps import make_input_names

from ..data.input_encoding import Encoding
from ..model.bus_names import group_bus_bits
from ..model.code_arrays import Array, dequantize_codes
from ..model.model import Model
from .gate_run import GateRun, compute_input_levels, get_output_sums
from .learner_trace import MAX_TRACED_INPUTS, build_input_variables
from .trace_recording import Recording
from .waves.trace_variables import Variable

TOP_SCOPE = ("gate",)
CODES_SCOPE, REAL_SCOPE, FLOAT_SCOPE = ((*TOP_SCOPE, scope) for scope in ("codes", "real", "float"))

type Trace = Iterator[tuple[Variable, Array]]


def trace_gate(
    run: GateRun, model: Model, unrounded_model: Model, encoding: Encoding, recording: Recording
) -> None:
    """Write ``run`` to ``recording``. ``encoding`` gives the input names and the signed buses."""
    trace = [*_trace_signals(run, model, encoding)]
    if get_output_sums(model):
        trace += _trace_sums(run, model, unrounded_model)
    recording.begin_trace([variable for variable, _ in trace])
    recording.write(0, [column for _, column in trace])


def _trace_signals(run: GateRun, model: Model, encoding: Encoding) -> Trace:
    """Yield the inputs, the recorded internal signals and the outputs."""
    circuit, signals, names = model.circuit, run.circuit.signals, encoding.names
    if circuit.inputs == make_input_names(len(names)) or circuit.format != LOGIC:
        yield from zip(build_input_variables(TOP_SCOPE, circuit, names), run.codes.T, strict=False)
    else:
        inputs = dict(zip(circuit.inputs, run.codes.T, strict=True))
        yield from _trace_buses(TOP_SCOPE, inputs, encoding.signed)

    # The dotted prefix of a name, such as that of a block, becomes its scope.
    outputs = {name: signals[driver] for name, driver in circuit.outputs}
    scopes: dict[tuple[str, ...], dict[str, Array]] = {(): {}}
    for node in circuit.nodes:
        if node.name in signals and node.name not in outputs:
            *scope, leaf = node.name.split(".")
            scopes.setdefault(tuple(scope), {})[leaf] = signals[node.name]
    yield from _trace_buses(TOP_SCOPE, scopes.pop(()))
    shapes = {name: circuit.ranges[driver].shape for name, driver in circuit.outputs}
    if any(shape.width > 1 for shape in shapes.values()):
        for name, shape in shapes.items():
            yield Variable(TOP_SCOPE, name, shape.width, shape.signed), outputs[name]
    else:
        yield from _trace_buses(TOP_SCOPE, outputs, encoding.signed)
    for path, scope_signals in scopes.items():
        yield from _trace_buses((*TOP_SCOPE, *path), scope_signals)


def _trace_sums(run: GateRun, model: Model, unrounded_model: Model) -> Trace:
    """Yield the output layer's sums and weights as codes, real values and float references."""
    circuit, layer, sums = model.circuit, model.output_nodes, run.circuit.sums
    subscopes = [(f"class{n}",) for n in range(len(layer))] if len(layer) > 1 else [()]
    for node, scope in zip(layer, subscopes, strict=True):
        shape = circuit.compute_sum_range(node).shape
        yield Variable((*CODES_SCOPE, *scope), "u", shape.width, shape.signed), sums[node.name]
    levels = zip(circuit.inputs, compute_input_levels(run, model, MAX_TRACED_INPUTS), strict=False)
    yield from ((Variable(REAL_SCOPE, name, 0), column) for name, column in levels)
    real_sums = {
        node.name: dequantize_codes(sums[node.name], model.get_sum_unit(node)) for node in layer
    }
    for root_scope, source, u in (
        (REAL_SCOPE, model, real_sums),
        (FLOAT_SCOPE, unrounded_model, run.reference.sums),
    ):
        for node, scope in zip(source.output_nodes, subscopes, strict=True):
            yield Variable((*root_scope, *scope), "u", 0), u[node.name]
            for i, w in enumerate(source.row(node)[: MAX_TRACED_INPUTS // len(layer) + 1]):
                weight = Variable((*root_scope, *scope), f"w{i}" if i else "b", 0)
                yield weight, np.full(len(run.codes), float(w))
    name, driver = circuit.outputs[0]
    column = run.reference.signals[driver]
    width = 0 if column.dtype.kind == "f" else circuit.ranges[driver].shape.width
    yield Variable(FLOAT_SCOPE, name, width), column


def _trace_buses(
    scope: tuple[str, ...], signals: dict[str, Array], signed_buses: Sequence[str] = ()
) -> Trace:
    """Yield logic ``signals``, with the bits of each bus combined into one variable."""
    for name, members in group_bus_bits(signals).items():
        value = signals[members[0]]
        if len(members) > 1:
            value = value.astype(np.int64 if len(members) < 64 else object)
        if name in signed_buses:
            value = -value  # the sign bit has a negative weight
        for member in members[1:]:
            value = 2 * value + signals[member].astype(value.dtype)
        yield Variable(scope, name, len(members), name in signed_buses), value
