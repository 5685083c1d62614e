"""Rounding of a model's weights, and conversion of a model to other input formats."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from perceptron_hdl import Format
from perceptron_hdl.circuit import BIT, Requantize
from perceptron_hdl.feature_maps import make_bipolar_level

from .layers import (
    ArgmaxLayer,
    BipolarLayer,
    DenseLayer,
    GatherLayer,
    Layer,
    NetlistLayer,
    NetlistNode,
    PairsLayer,
)
from .model import Model, WeightRow
from .rounding import find_shift_for_width


def round_weights(model: Model, unit: Fraction) -> Model:
    """Return ``model`` with every weight and bias rounded to a multiple of ``unit``."""
    return model.map_weights(lambda row: row, unit)


def fits_format(model: Model, weight_format: Format) -> bool:
    """Return whether ``weight_format`` holds the codes of a ``model`` that already has its unit."""
    codes = (code for node in model.weighted_nodes for code in model.get_weight_codes(node))
    return all(map(weight_format.code_range.__contains__, codes))


def find_narrowest_format(model: Model, fraction_bits: int) -> Format:
    """Return the narrowest signed format with ``fraction_bits`` that holds ``model``'s weights."""
    bit_width = round_weights(model, Fraction(1, 1 << fraction_bits)).weight_bits
    return Format(True, max(bit_width - fraction_bits, 1), fraction_bits)


def quantize_output_layer(model: Model, bit_width: int, rows: Sequence[WeightRow] = ()) -> Model:
    """Return ``model`` with its output layer rounded to signed codes of ``bit_width`` bits.

    The new unit is the layer's unit times a power of two. ``rows`` replaces the layer's weights.
    """
    names = [node.name for node in model.output_nodes]
    rows = rows or [model.row(node) for node in model.output_nodes]
    unit = model.units[names[0]]
    shift = find_shift_for_width(min(map(min, rows)) / unit, max(map(max, rows)) / unit, bit_width)
    return model.replace_weights(dict(zip(names, rows, strict=True)), unit * Fraction(2) ** shift)


def replace_input_format(model: Model, input_format: Format) -> Model:
    """Return a model with the same real weights, on inputs in ``input_format``."""
    converted = replace(model, input_formats=(input_format,) * len(model.inputs))
    if all(map(_is_unit_independent, model.layers)):
        return converted.replace_weights({n.name: model.row(n) for n in model.weighted_nodes})
    if any(old_format.unit != input_format.unit for old_format in model.input_formats):
        raise ValueError(
            f"this model's layers depend on the fraction bits of {model.circuit.format}; "
            "drop `input_format`, or change only its integer bits"
        )
    return converted


def _is_unit_independent(layer: Layer) -> bool:
    """Return whether only the weights of ``layer`` have to follow a change of the input unit."""
    if isinstance(layer, NetlistLayer):
        return not any(isinstance(node, Requantize) for node in layer.nodes)
    return isinstance(layer, DenseLayer | BipolarLayer | PairsLayer | GatherLayer | ArgmaxLayer)


def convert_to_bipolar(model: Model) -> Model:
    """Return a model on −1 and +1 with the truth table that ``model`` has on 0 and 1."""
    ranges, rows = model.circuit.ranges, {}
    for node in model.weighted_nodes:
        if all(ranges[name] == BIT for name in node.inputs):
            bias, *weights = model.row(node)
            rows[node.name] = [bias + sum(weights, Fraction(0)) / 2, *(w / 2 for w in weights)]
    layers: list[Layer] = []
    for layer in model.layers:
        if isinstance(layer, NetlistLayer):
            layer = replace(layer, nodes=_insert_levels(layer.nodes, rows.keys()))
        elif isinstance(layer, DenseLayer) and model.get_layer_signals(layer.name).flat[0] in rows:
            layers.append(BipolarLayer(f"{layer.name}_input_levels", sources=layer.sources))
            layer = replace(layer, sources=())
        layers.append(layer)
    return replace(model, layers=tuple(layers)).replace_weights(rows)


def _insert_levels(nodes: Sequence[NetlistNode], names: Iterable[str]) -> tuple[NetlistNode, ...]:
    """Return ``nodes``, in which those called ``names`` read the bipolar levels of their inputs."""
    converted: dict[str, NetlistNode] = {}
    selected = set(names)
    for node in nodes:
        if node.name in selected:
            levels = [make_bipolar_level(wire) for wire in node.inputs]
            converted |= {level.name: level for level in levels}
            node = replace(node, inputs=tuple(level.name for level in levels))  # type: ignore[arg-type]
        converted[node.name] = node
    return tuple(converted.values())
