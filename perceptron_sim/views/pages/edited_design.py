"""Templates from which the network page writes a design with edited weights.

A single neuron becomes command options, and a network of neurons and registers becomes ``.net``
text. Both hold any rational weight exactly. Any other model becomes a copy of its model file, in
which a weight is a multiple of its weight unit.
"""

import re
from collections.abc import Mapping

from perceptron_hdl import LOGIC
from perceptron_hdl.circuit import Neuron, Register
from perceptron_hdl.feature_maps import make_bipolar_level

from ...frontends.readers.format_detection import DELAY_KEYWORD
from ...logic.expression_syntax import GATES
from ...model.formula_names import get_formula_names
from ...model.layers import DenseLayer, NetlistLayer
from ...model.model import Model
from ...model_file import Classifier

_NET_NAME = re.compile(r"([A-Za-z_]\w*)(\[(?:0|[1-9][0-9]{0,5})\])?", re.ASCII)
_NET_KEYWORDS = {*GATES, DELAY_KEYWORD, "true", "false", "block", "end"}
_CONSTANTS = ("0", "1")

type JsonPath = list[str | int]


def build_design_template(
    classifier: Classifier, signal_indices: Mapping[str, int]
) -> dict[str, object]:
    """Return the data that network_source.js needs. Its ``kind`` is options, net or model."""
    model, encoding = classifier.model, classifier.encoding
    circuit = model.circuit
    sources = _find_level_sources(model) if encoding.bipolar else {}
    nodes = [node for node in circuit.nodes if node.name not in sources]
    is_netlist = all(isinstance(node, Neuron | Register) for node in nodes)
    has_plain_inputs = not any(x.scaled or x.category is not None for x in encoding.inputs)
    if not (is_netlist and has_plain_inputs):
        paths = _find_weight_paths(model)
        return {
            "kind": "model",
            "text": classifier.to_text(),
            "paths": {signal_indices[name]: path for name, path in paths.items()},
        }

    flags = [] if encoding.format == LOGIC else [f"--input-format {encoding.format}"]
    if encoding.bipolar:
        flags.append("--bipolar")
    match nodes:
        case [Neuron(name=name, inputs=inputs)] if (
            circuit.drivers == (name,)
            and tuple(sources.get(x, x) for x in inputs) == circuit.inputs
            and encoding.names == tuple(f"x{index + 1}" for index in range(len(inputs)))
        ):
            return {"kind": "options", "flags": flags}
    names, outputs = _allocate_net_names(classifier)
    return {
        "kind": "net",
        "flags": flags,
        "names": [names[sources.get(signal, signal)] for signal in signal_indices],
        "inputs": [names[signal] for signal in circuit.inputs],
        "outputs": outputs,
    }


def _find_level_sources(model: Model) -> dict[str, str]:
    """Map each node that converts a logic signal to −1 and +1 to that signal."""
    return {
        node.name: node.inputs[0]
        for node in model.circuit.nodes
        if len(node.inputs) == 1 and node == make_bipolar_level(node.inputs[0])
    }


def _allocate_net_names(classifier: Classifier) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """Return a valid ``.net`` name for each signal, and for each output and its driver."""
    circuit = classifier.model.circuit
    formula_names = get_formula_names(classifier.model, classifier.encoding.names)
    used_names: set[str] = set()
    bus_stems: set[str] = set()

    def is_available(name: str) -> bool:
        match = _NET_NAME.fullmatch(name)
        if not match or match[1].lower() in _NET_KEYWORDS or match[1] in used_names:
            return False
        return name not in used_names and name not in bus_stems

    def allocate_name(name: str) -> str:
        if not is_available(name):
            name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
            name = name if name[:1].isalpha() else f"n{name}"
        while not is_available(name):
            name += "_"
        used_names.add(name)
        bus_stems.add(name.partition("[")[0])
        return name

    names = {constant: constant for constant in _CONSTANTS}
    names |= {signal: allocate_name(formula_names[signal]) for signal in circuit.inputs}
    output_names = [allocate_name(name) for name, _ in circuit.outputs]
    for driver, name in zip(circuit.drivers, output_names, strict=True):
        names.setdefault(driver, name)
    for node in circuit.nodes:
        if node.name not in names and isinstance(node, Neuron | Register):
            names[node.name] = allocate_name(formula_names[node.name])
    drivers = (names[driver] for driver in circuit.drivers)
    return names, list(zip(output_names, drivers, strict=True))


def _find_weight_paths(model: Model) -> dict[str, tuple[JsonPath, JsonPath]]:
    """Map each weighted node to the paths of its bias and of its weights in the model file."""
    paths: dict[str, tuple[JsonPath, JsonPath]] = {}
    for layer_index, layer in enumerate(model.layers):
        prefix: JsonPath = ["model", "layers", layer_index]
        if isinstance(layer, DenseLayer):
            for index, name in enumerate(model.get_layer_signals(layer.name).flat):
                neuron = index % len(layer.weights)  # the rows of a matrix input share the weights
                paths[name] = [*prefix, "biases", neuron], [*prefix, "weights", neuron]
        elif isinstance(layer, NetlistLayer):
            for index, node in enumerate(layer.nodes):
                node_path = [*prefix, "nodes", index]
                paths[node.name] = [*node_path, "bias"], [*node_path, "weights"]
    return {node.name: paths[node.name] for node in model.weighted_nodes}
