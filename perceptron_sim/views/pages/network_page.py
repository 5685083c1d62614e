"""The page of ``gate --report``: the network's drawing, and the data to evaluate and edit it."""

from dataclasses import fields

from perceptron_hdl import LOGIC, Range
from perceptron_hdl.circuit import Neuron, Node, Sum

from ...frontends.raw_inputs import find_saturated_inputs
from ...model.bus_names import group_bus_bits
from ...model.formula_names import get_formula_names
from ...model_file import Classifier
from ...simulation.command_results import UNNAMED_DESIGN_NAME, GateResult
from ...simulation.gate_stimulus import find_active_inputs
from ...support.text_formatting import escape_unprintable
from ..gate_view import describe_size
from .edited_design import build_design_template
from .network_drawing import get_signal_indices, render_network_svg
from .page_template import render_page

MAX_WEIGHTS = 200_000
_SCRIPTS = (
    "rational",
    "network_model",
    "weight_edits",
    "weight_editor",
    "network_source",
    "network_table",
    "network_plane",
)


def _encode_constant(value: object) -> object:
    """Convert a node's field to JSON, with integers as strings."""
    if isinstance(value, Range):
        value = value.low, value.high
    if isinstance(value, tuple):
        return [_encode_constant(item) for item in value]
    return None if value is None else str(value)


def _describe_input_fields(classifier: Classifier) -> list[dict[str, object]] | None:
    """Return how the page encodes each typed raw value, or None for plain logic inputs.

    A scaled input saturates only where the raw-input circuit does.
    """
    model, encoding = classifier.model, classifier.encoding
    is_standardized = encoding.scaled and all(column.span for column in encoding.inputs)
    if encoding.format == LOGIC and not is_standardized:
        return None
    saturates = [True] * len(encoding.inputs)
    if encoding.scaled:
        saturates = find_saturated_inputs(model, encoding)
    input_fields: list[dict[str, object]] = []
    for name, column, is_saturated in zip(model.inputs, encoding.inputs, saturates, strict=True):
        codes = model.circuit.ranges[name]
        input_fields.append(
            {
                "center": column.centre,
                "scale": column.scale,
                "initial": column.centre if column.category is None else 0,
                "codes": [codes.low, codes.high],
                "span": column.span,
                "saturates": is_saturated,
            }
        )
    return input_fields


def _select_initial_codes(classifier: Classifier) -> list[int] | None:
    """Return inputs that make a clocked logic circuit change state, in the order of its ports."""
    circuit, names = classifier.model.circuit, classifier.encoding.names
    if not circuit.registers or circuit.format != LOGIC:
        return None
    row, _ = find_active_inputs(circuit)
    codes = dict(zip(names, row.tolist(), strict=True))
    return [codes[name] for bits in group_bus_bits(names).values() for name in bits]


def render_network_page(result: GateResult) -> str:
    """Return a self-contained page that evaluates the circuit of ``result`` interactively."""
    model, encoding = result.classifier.model, result.classifier.encoding
    circuit, signal_indices = model.circuit, get_signal_indices(model.circuit)
    if (weight_count := sum(len(node.inputs) for node in circuit.nodes)) > MAX_WEIGHTS:
        raise ValueError(f"`report` is limited to {MAX_WEIGHTS:,} weights; got {weight_count:,}")

    weighted_names = {node.name for node in model.weighted_nodes}

    def describe_node(node: Node) -> dict[str, object]:
        """Return ``node`` for JSON. Codes are strings, as JavaScript numbers have 53 bits."""
        description: dict[str, object] = {
            "kind": type(node).__name__,
            "signal": signal_indices[node.name],
        }
        description["inputs"] = [signal_indices[name] for name in node.inputs]
        if isinstance(node, Sum):
            description |= {"weights": [*map(str, node.weights)], "bias": str(node.bias)}
            description |= {
                "unit": str(model.get_sum_unit(node)),
                "tie": isinstance(node, Neuron) and node.tie,
            }
            if node.name in weighted_names:
                description["weightUnit"] = str(model.units[node.name])
        else:
            constants = (
                field.name for field in fields(node) if field.name not in ("name", "inputs")
            )
            description |= {key: _encode_constant(getattr(node, key)) for key in constants}
        return description

    def describe_ports(signals: dict[str, str]) -> list[tuple[str, list[int]]]:
        groups = (
            group_bus_bits(signals)
            if circuit.format == LOGIC
            else {signal: [signal] for signal in signals}
        )
        return [
            (escape_unprintable(name), [signal_indices[signals[signal]] for signal in bits])
            for name, bits in groups.items()
        ]

    names = get_formula_names(model, encoding.names, "·")
    title = "given weights" if result.name == UNNAMED_DESIGN_NAME else result.name
    data = {
        "title": escape_unprintable(title),
        "summary": describe_size(result),
        "drawing": render_network_svg(result.classifier),
        "names": [escape_unprintable(names[name]) for name in signal_indices],
        "units": [str(model.signal_units[name]) for name in signal_indices],
        "fields": _describe_input_fields(result.classifier),
        "scaled": encoding.scaled,
        "bipolar": encoding.bipolar,
        "classes": [*map(escape_unprintable, encoding.classes)],
        "inputs": describe_ports(dict(zip(encoding.names, circuit.inputs, strict=True))),
        "outputs": describe_ports(dict(circuit.outputs)),
        "nodes": [describe_node(node) for node in circuit.nodes],
        "template": build_design_template(result.classifier, signal_indices),
        "initialCodes": _select_initial_codes(result.classifier),
    }
    return render_page(
        "network", title=title, data=data, extra_scripts=_SCRIPTS, include_viewer=False
    )
