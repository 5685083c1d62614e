"""A model: an explicit list of layers with their scales, which is lowered to a ``Circuit``."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import cached_property
from operator import floordiv
from typing import Literal, NamedTuple, Self, cast

from perceptron_hdl import Circuit, Format, Inputs, Range
from perceptron_hdl.circuit import Argmax, Neuron, Node, Sum
from perceptron_hdl.feature_maps import make_input_names
from perceptron_hdl.number_format import MAX_BITS

from .exact_numbers import find_common_unit, parse_learning_rate
from .layers import (
    INPUT,
    ArgmaxLayer,
    BipolarLayer,
    DenseLayer,
    GatherLayer,
    Layer,
    NetlistLayer,
    NetlistNode,
    NeuronCodes,
    PairsLayer,
    PerceptronLayer,
)
from .lowering import ONE, Lowering, SumScale, Tensor, make_tensor
from .rounding import round_to_codes

type WeightRow = Sequence[Fraction]
"""A node's real bias, followed by its real weights."""


class _LoweredModel(NamedTuple):
    circuit: Circuit
    signal_units: dict[str, Fraction]
    sum_scales: dict[str, SumScale]
    tensors: dict[str, Tensor]
    layer_nodes: dict[str, list[Node]]


@dataclass(frozen=True)
class Model:
    """Layers on a vector of inputs, and the settings that they were trained with.

    Parameters
    ----------
    inputs, input_formats
        The name and the format of each input.
    layers
        In evaluation order. The result of the last one is the model's output.
    output_names
        The name of each output. The default is the name of the signal that drives it.
    rate, margin
        The learning rate and the margin, if the model was trained with them.
    class_weights, skip_clipped
        The weight of each class in an update, and whether a sample with an input at either end of
        its format is only classified. A learner that starts from the model keeps both.
    averaged
        Whether the weights are an average over a run, as those of a version 1 file may be.
    wrong_rows
        For a model trained on a truth table, the indices of the rows that it misclassifies.
    """

    inputs: tuple[str, ...]
    input_formats: tuple[Format, ...]
    layers: tuple[Layer, ...] = ()
    output_names: tuple[str, ...] = ()
    _: KW_ONLY
    rate: Fraction | None = None
    margin: Fraction | None = None
    class_weights: tuple[Fraction, ...] = ()
    skip_clipped: bool = False
    averaged: bool = False
    wrong_rows: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if len(self.input_formats) != len(self.inputs):
            raise ValueError(f"input_formats needs {len(self.inputs)} formats, one for each input")
        if self.rate is not None:
            parse_learning_rate(self.rate)
        if self.margin is not None and self.margin < 0:
            raise ValueError(f"margin must be 0 or more, not {self.margin}")
        if any(weight <= 0 for weight in self.class_weights):
            raise ValueError(f"class_weights must be positive; got {min(self.class_weights)}")
        if self.weight_bits > MAX_BITS:  # this also lowers the layers, which validates them
            raise ValueError(
                f"weights have at most {MAX_BITS} bits, and these need {self.weight_bits}; "
                "give fewer digits, or a weight format"
            )

    # Construction

    @classmethod
    def from_inputs(cls, inputs: Inputs) -> Self:
        """Return the feature map that ``inputs`` describes, as a model without weights."""
        layers: list[Layer] = []
        if inputs.bipolar:
            layers.append(BipolarLayer("levels"))
        if inputs.pairs:
            layers.append(PairsLayer("pairs"))
        return cls(make_input_names(inputs.count), (inputs.format,) * inputs.count, (*layers,))

    @classmethod
    def from_circuit(cls, circuit: Circuit, weight_units: Mapping[str, Fraction] = {}) -> Self:
        """Return a model whose only layer is ``circuit``, as a :class:`NetlistLayer`."""
        kinds = NetlistNode.__value__
        if unsupported := [node for node in circuit.nodes if not isinstance(node, kinds)]:
            kind, name = type(unsupported[0]).__name__, unsupported[0].name
            raise ValueError(f"a netlist or a feature map cannot hold the {kind} node {name!r}")
        nodes = cast("tuple[NetlistNode, ...]", circuit.nodes)
        layer = NetlistLayer("logic", circuit.inputs, nodes, circuit.drivers, dict(weight_units))
        output_names = tuple(name for name, _ in circuit.outputs)
        return cls(circuit.inputs, circuit.input_formats, (layer,), output_names)

    def append_layers(self, *layers: Layer) -> Self:
        """Return the model followed by ``layers``, whose result becomes the output."""
        return replace(self, layers=(*self.layers, *layers), output_names=())

    def prepend_layers(self, layers: Sequence[Layer], input_formats: Sequence[Format]) -> Self:
        """Return the model behind ``layers``, which compute its inputs from ``input_formats``."""
        source = layers[-1].name
        redirected = (
            replace(layer, sources=tuple(source if x == INPUT else x for x in layer.sources))
            for layer in self.layers
        )
        return replace(self, input_formats=(*input_formats,), layers=(*layers, *redirected))

    def append_output_codes(
        self, rows: Sequence[Sequence[int]], unit: Fraction = ONE, tie: Literal[0, 1] = 0
    ) -> Self:
        """Return a classifier with the output ``y``, whose features are this model's outputs.

        Parameters
        ----------
        rows
            Weight codes, with the bias first as a weight on the constant 1. One row gives a
            perceptron, and several give a sum for each class followed by an argmax.
        unit
            The value of weight code 1.
        tie
            The output of the perceptron for a sum of 0.
        """
        feature_units = {self.signal_units[name] for name in self.circuit.drivers}
        feature_count, one_code = len(self.circuit.outputs), 1 / find_common_unit(feature_units)
        if len(rows[0]) != feature_count + 1:
            raise ValueError(
                f"{feature_count} weights are needed, one for each input or feature, "
                f"not {len(rows[0]) - 1}"
            )
        weights = tuple(tuple(row[1:]) for row in rows)
        biases = tuple(round(row[0] * one_code) for row in rows)
        if len(rows) == 1:
            return self.append_layers(PerceptronLayer("y", weights, biases, (unit,), tie=tie))
        names = tuple(f"u{index}" for index in range(len(rows)))
        sums = DenseLayer("u", weights, biases, (unit,), signal_names=names)
        return self.append_layers(sums, ArgmaxLayer("y"))

    def append_output_rows(self, rows: Sequence[WeightRow]) -> Self:
        """Like :meth:`append_output_codes`, for real ``rows``, which are represented exactly."""
        unit = find_common_unit(value for row in rows for value in row)
        return self.append_output_codes(round_to_codes(rows, unit).tolist(), unit)

    # Lowering

    @cached_property
    def _lowered(self) -> _LoweredModel:
        lowering = Lowering(self.inputs, self.input_formats)
        result = make_tensor(self.inputs, (len(self.inputs),))
        tensors, layer_nodes = {INPUT: result}, {}
        for layer in self.layers:
            if layer.name in tensors:
                raise ValueError(f"two layers have the name {layer.name!r}")
            if unknown := [name for name in layer.sources if name not in tensors]:
                raise ValueError(f"layer {layer.name!r} reads {unknown[0]!r}, not an earlier layer")
            first_node = len(lowering.nodes)
            operands = [tensors[name] for name in layer.sources] or [result]
            try:
                tensors[layer.name] = result = layer.lower(lowering, operands)
            except ValueError as error:
                raise ValueError(f"layer {layer.name!r}: {error}") from None
            layer_nodes[layer.name] = lowering.nodes[first_node:]
        if len(self.output_names) not in (0, result.size):
            raise ValueError(f"output_names needs {result.size} names, one for each output")
        outputs = tuple(zip(self.output_names or result.flat, result.flat, strict=True))
        circuit = lowering.build_circuit(outputs)
        return _LoweredModel(
            circuit, lowering.signal_units, lowering.sum_scales, tensors, layer_nodes
        )

    @property
    def circuit(self) -> Circuit:
        """The layers as scalar integer nodes, for the hardware, the integer model and the proof."""
        return self._lowered.circuit

    @property
    def signal_units(self) -> Mapping[str, Fraction]:
        """The value of code 1 on each signal of ``circuit``."""
        return self._lowered.signal_units

    def get_layer_signals(self, layer_name: str) -> Tensor:
        """Return the names of the signals that hold a layer's result, in the result's shape."""
        return self._lowered.tensors[layer_name]

    # Structure

    @cached_property
    def _weighted_layers(self) -> dict[str, tuple[Sum, ...]]:
        """The nodes that hold weights, for each layer that has any."""
        layer_nodes, found = self._lowered.layer_nodes, {}
        for layer in self.layers:
            sums = tuple(node for node in layer_nodes[layer.name] if isinstance(node, Sum))
            if isinstance(layer, DenseLayer):
                found[layer.name] = sums
            elif isinstance(layer, NetlistLayer):
                compared = {node.name for node in self.circuit.compared_sums}
                found[layer.name] = tuple(node for node in sums if node.name in compared)
        return {name: nodes for name, nodes in found.items() if nodes}

    @cached_property
    def weighted_nodes(self) -> tuple[Sum, ...]:
        """The nodes that hold the model's weights, in evaluation order."""
        return tuple(node for nodes in self._weighted_layers.values() for node in nodes)

    @property
    def output_layer(self) -> Layer | None:
        """The last layer that has weights."""
        layers = reversed(self.layers)
        return next((layer for layer in layers if layer.name in self._weighted_layers), None)

    @cached_property
    def output_nodes(self) -> tuple[Sum, ...]:
        """The neurons of ``output_layer``. Of a netlist, those that decide its first output."""
        layer = self.output_layer
        if layer is None:
            return ()
        nodes = self._weighted_layers[layer.name]
        if isinstance(layer, NetlistLayer):
            driver = self.circuit.nodes_by_name.get(layer.outputs[0])
            names = driver.inputs if isinstance(driver, Argmax) else layer.outputs[:1]
            return tuple(node for name in names for node in nodes if node.name == name)
        return nodes

    @cached_property
    def hidden_neurons(self) -> tuple[Sum, ...]:
        """The nodes with weights that are neither ``output_nodes`` nor drive an output."""
        outputs = {*self.circuit.drivers, *(node.name for node in self.output_nodes)}
        return tuple(node for node in self.weighted_nodes if node.name not in outputs)

    @cached_property
    def feature_model(self) -> Model:
        """The layers in front of ``output_nodes``. Its outputs are the inputs of those nodes."""
        layer = self.output_layer
        assert layer is not None
        if not isinstance(layer, DenseLayer):
            cone = self.circuit.extract_cone(self.output_nodes[0].inputs)
            units = {
                node.name: self.units[node.name] for node in cone.nodes if isinstance(node, Sum)
            }
            return Model.from_circuit(cone, units)
        layers = self.layers[: self.layers.index(layer)]
        if layer.sources or layer.taps:
            taps = layer.taps[0] if layer.taps else ()
            layers += (GatherLayer(f"{layer.name}_inputs", indices=taps, sources=layer.sources),)
        return Model(self.inputs, self.input_formats, layers)

    @property
    def features(self) -> Circuit:
        """The circuit of ``feature_model``."""
        return self.feature_model.circuit

    @property
    def has_bipolar_inputs(self) -> bool:
        """Whether the first layer maps logic inputs to −1 and +1."""
        return bool(self.layers) and isinstance(self.layers[0], BipolarLayer)

    @property
    def has_pairs(self) -> bool:
        return any(isinstance(layer, PairsLayer) for layer in self.layers)

    @cached_property
    def depths(self) -> dict[str, int]:
        """For each signal, the most ``weighted_nodes`` on a path from an input or a register."""
        return self.circuit.compute_depths({node.name for node in self.weighted_nodes})

    @property
    def depth(self) -> int:
        """The most ``weighted_nodes`` on a combinational path."""
        return max(self.depths[name] for name in self.circuit.endpoints)

    # Real values

    @cached_property
    def units(self) -> dict[str, Fraction]:
        """The value of weight code 1 in each sum and neuron."""
        return {name: scale.weight_unit for name, scale in self._lowered.sum_scales.items()}

    def get_one_code(self, node: Sum) -> Fraction:
        """Return the code of the value 1 on the inputs of ``node``. The bias is a weight on it."""
        return 1 / self._lowered.sum_scales[node.name].input_unit

    def get_sum_unit(self, node: Sum) -> Fraction:
        """Return the value of code 1 in the sum of ``node``."""
        scale = self._lowered.sum_scales[node.name]
        return scale.weight_unit * scale.input_unit

    def get_weight_codes(self, node: Sum) -> tuple[int, ...]:
        """Return the bias and the weights of ``node`` in its weight unit, with the bias rounded."""
        scale = self._lowered.sum_scales[node.name]
        bias = node.bias if scale.input_unit == 1 else round(node.bias * scale.input_unit)
        if scale.alignments:
            return bias, *map(floordiv, node.weights, scale.alignments, strict=True)
        return bias, *node.weights

    def row(self, node: Sum) -> tuple[Fraction, ...]:
        """Return the bias and the weights of ``node`` as exact real values."""
        unit, (_, *codes) = self.units[node.name], self.get_weight_codes(node)
        return node.bias * self.get_sum_unit(node), *(code * unit for code in codes)

    @cached_property
    def weight_bits(self) -> int:
        """The two's-complement width that holds every weight and bias."""
        codes = [0, *(code for node in self.weighted_nodes for code in self.get_weight_codes(node))]
        return Range(min(codes), max(codes)).signed_bits

    def replace_weights(self, rows: Mapping[str, WeightRow], unit: Fraction | None = None) -> Self:
        """Return the model with other real weights.

        Parameters
        ----------
        rows
            The new bias and weights, by the name of one of ``weighted_nodes``.
        unit
            The weight unit to round to, with ties to even. By default the rows are represented
            exactly: each perceptron gets its own unit, and the sums of the classes share one.
        """
        nodes = [node for node in self.weighted_nodes if node.name in rows]
        class_rows = (rows[node.name] for node in nodes if not isinstance(node, Neuron))
        class_unit = unit or find_common_unit(value for row in class_rows for value in row)

        def encode_row(node: Sum) -> NeuronCodes:
            row, row_unit = rows[node.name], class_unit
            if isinstance(node, Neuron) and not unit:
                row_unit = find_common_unit(row)
            bias, *weights = round_to_codes(row, row_unit).tolist()
            return NeuronCodes((*weights,), round(bias * self.get_one_code(node)), row_unit)

        layers = []
        for layer in self.layers:
            own_nodes = self._weighted_layers.get(layer.name, ())
            changed = {index: node for index, node in enumerate(own_nodes) if node.name in rows}
            if changed and isinstance(layer, DenseLayer):
                self._check_rescalable(layer)
                layer = layer.replace_neurons({i: encode_row(n) for i, n in changed.items()})
            elif changed and isinstance(layer, NetlistLayer):
                layer = layer.replace_neurons({n.name: encode_row(n) for n in changed.values()})
            layers.append(layer)
        return replace(self, layers=(*layers,))

    def _check_rescalable(self, layer: DenseLayer) -> None:
        """A new unit would change the meaning of the shifts and biases of later layers."""
        later_layers = self.layers[self.layers.index(layer) + 1 :]
        is_last = all(isinstance(later, ArgmaxLayer) for later in later_layers)
        is_vector = self.get_layer_signals(layer.name).ndim == 1
        if not (is_vector and (is_last or isinstance(layer, PerceptronLayer))):
            raise ValueError(
                f"the formats of layer {layer.name!r} are fixed, as later layers depend on its "
                "scale; drop `weight_format`, `input_format` and `bipolar`"
            )

    def map_weights(
        self, transform: Callable[[WeightRow], WeightRow], unit: Fraction | None = None
    ) -> Self:
        """Apply ``transform`` to each node's row. ``unit`` is as in :meth:`replace_weights`."""
        rows = {node.name: transform(self.row(node)) for node in self.weighted_nodes}
        return self.replace_weights(rows, unit)
