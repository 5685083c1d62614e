"""Migration of format versions 2 and 3, which store a netlist in place of layers.

The layers are parsed from the end of the node list. Nodes that match no layer kind stay in a
netlist layer. The result is used only if it lowers to exactly the circuit and units in the file.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple, cast

from msgspec import Struct

from perceptron_hdl import Circuit, Format
from perceptron_hdl.circuit import Argmax, Neuron, Node, Product, Sum

from ..data.input_encoding import Encoding
from ..model.layers import (
    ArgmaxLayer,
    BipolarLayer,
    DenseLayer,
    Layer,
    NetlistLayer,
    NetlistNode,
    PairsLayer,
    PerceptronLayer,
)
from ..model.lowering import ONE
from ..model.model import Model
from . import schema
from .serialization import convert_from_record, parse_record


class _CircuitRecord(Struct):
    inputs: tuple[str, ...]
    nodes: tuple[dict[str, Any], ...]
    outputs: tuple[tuple[str, str], ...]
    format: str


class _ModelRecord(Struct):
    circuit: _CircuitRecord
    units: dict[str, Fraction]
    rate: Fraction | None
    averaged: bool
    margin: Fraction | None
    wrong_rows: tuple[int, ...]


class _FileRecord(Struct):
    version: int
    model: _ModelRecord
    encoding: dict[str, Any]


class _ParsedLayer(NamedTuple):
    layer: Layer
    node_count: int
    source: tuple[str, ...]


def migrate_version_3(document: object) -> tuple[Model, Encoding]:
    """Return the model and the encoding in the parsed JSON ``document``, of version 2 or 3."""
    record = parse_record(document, _FileRecord)
    if record.version == 2:
        record.encoding["renumbered"] = []  # the only key that version 3 added
    encoding = convert_from_record(parse_record(record.encoding, schema.EncodingRecord))
    saved = record.model
    model = Model.from_circuit(_migrate_circuit(saved.circuit), saved.units)
    if _is_classifier(model.circuit, is_trained=saved.rate is not None):
        with suppress(ValueError):
            layered = replace(model, layers=_parse_layers(model))
            if (layered.circuit, layered.units) == (model.circuit, model.units):
                model = layered
    settings = {key: getattr(saved, key) for key in ("rate", "margin", "averaged", "wrong_rows")}
    return replace(model, **settings), encoding


def _migrate_circuit(record: _CircuitRecord) -> Circuit:
    renamed = [n | {"kind": "requantize"} if n.get("kind") == "scaler" else n for n in record.nodes]
    nodes = map(convert_from_record, parse_record(renamed, list[schema.AnyNodeRecord]))
    input_formats = (Format.parse(record.format),) * len(record.inputs)
    return Circuit(record.inputs, tuple(nodes), record.outputs, input_formats)


def _is_classifier(circuit: Circuit, *, is_trained: bool) -> bool:
    """Return whether ``circuit`` is a perceptron or a classifier, as opposed to general logic."""
    if len(circuit.outputs) > 1 or circuit.registers or not circuit.compared_sums:
        return False
    return is_trained or len(circuit.neurons) <= 1


def _parse_layers(model: Model) -> tuple[Layer, ...]:
    circuit = model.circuit
    nodes, signals = list(circuit.nodes), circuit.drivers
    layers: list[Layer] = []
    while nodes and signals:
        is_output = all(isinstance(layer, ArgmaxLayer) for layer in layers)
        parsed = _parse_last_layer(model, nodes, signals, is_output=is_output)
        if parsed is None:
            break
        layer, signals = parsed.layer, parsed.source
        if any(layer.name == later.name for later in layers):
            layer = replace(layer, name=f"{layer.name}_{len(layers)}")
        layers.append(layer)
        del nodes[-parsed.node_count :]
    if nodes or signals != circuit.inputs:
        units = {node.name: model.units[node.name] for node in nodes if isinstance(node, Sum)}
        netlist = cast("tuple[NetlistNode, ...]", tuple(nodes))
        layers.append(NetlistLayer("front_end", circuit.inputs, netlist, signals, units))
    return tuple(reversed(layers))


def _parse_last_layer(
    model: Model, nodes: Sequence[Node], signals: tuple[str, ...], *, is_output: bool
) -> _ParsedLayer | None:
    """Parse the end of ``nodes`` as a layer whose result is ``signals``, if one matches."""
    last, circuit = nodes[-1], model.circuit
    if isinstance(last, Argmax):
        return _ParsedLayer(ArgmaxLayer(last.name), 1, last.inputs)
    if isinstance(last, Product):
        products = [node for node in nodes if isinstance(node, Product)]
        factors = tuple(dict.fromkeys(name for node in products for name in node.inputs))
        node_count = len(products) if signals[0] == factors[0] else len(signals)
        pairs = PairsLayer("pairs", signal_names=signals[-node_count:])
        return _ParsedLayer(pairs, node_count, factors)

    sums = [node for node in nodes[-len(signals) :] if isinstance(node, Sum)]
    if tuple(node.name for node in sums) != signals:
        return None
    if is_output or isinstance(last, Neuron):
        source, used = sums[0].inputs, {name for node in sums for name in node.inputs}
        if not is_output and used <= set(circuit.inputs):
            source = circuit.inputs
        elif any(node.inputs != source for node in sums):
            source = tuple(name for name in circuit.ranges if name in used)
        dense = _make_dense_layer(sums, source, model.units, is_output=is_output)
        return _ParsedLayer(dense, len(sums), source)
    if all((node.weights, node.bias) == ((2,), -1) for node in sums):
        source = tuple(node.inputs[0] for node in sums)
        return _ParsedLayer(BipolarLayer("levels", signal_names=signals), len(sums), source)
    return None


def _make_dense_layer(
    sums: Sequence[Sum], source: tuple[str, ...], units: Mapping[str, Fraction], *, is_output: bool
) -> DenseLayer:
    weights, biases = tuple(node.weights for node in sums), tuple(node.bias for node in sums)
    weight_units = tuple(units.get(node.name, ONE) for node in sums)
    if len(set(weight_units)) == 1:
        weight_units = weight_units[:1]
    taps: tuple[tuple[int, ...], ...] = ()
    if any(node.inputs != source for node in sums):
        indices = {name: index for index, name in enumerate(source)}
        taps = tuple(tuple(indices[name] for name in node.inputs) for node in sums)
    first, names = sums[0], tuple(node.name for node in sums)
    if not isinstance(first, Neuron):
        return DenseLayer("u", weights, biases, weight_units, taps, signal_names=names)
    if is_output:
        return PerceptronLayer(first.name, weights, biases, weight_units, taps, first.tie)
    return PerceptronLayer(
        "hidden", weights, biases, weight_units, taps, first.tie, signal_names=names
    )
