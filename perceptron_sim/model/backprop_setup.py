"""Derives the integer parameters of a network that learns, and converts its weights to a model.

docs/backpropagation.md states the defaults and the number formats.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor, lcm, log2, sqrt
from typing import Literal, Self, override

import numpy as np

from perceptron_hdl import BackpropParameters, Format, Range
from perceptron_hdl.backprop_parameters import HIDDEN_ERROR_MAGNITUDE
from perceptron_hdl.learner_parameters import count_output_neurons

from .backprop_learners import BackpropFloatLearner
from .class_weights import ClassWeights
from .code_arrays import Array
from .layers import ClipLayer, DenseLayer, RequantizeLayer
from .learner_setup import LearnerSetup, get_tie
from .model import Model

DEFAULT_MARGIN = Fraction(1)
STREAM_RATE = Fraction(1, 512)  # the default for an unbounded number of samples
MAX_DEFAULT_RATE = Fraction(1, 16)
RATE_TIMES_STEPS = 128  # a short run needs a higher rate to move its weights as far
MAX_CLASS_RATE_FACTOR = 4  # the default rate is lowered for a class weight above this
MIN_OPERAND_FRACTION_BITS = 5
MIN_PRODUCT_FRACTION_BITS = 7  # of a truncated weight
TRUNCATED_RATE_BITS = 2  # a truncated weight resolves this many bits less than the rate
WEIGHT_INTEGER_BITS = 6  # with the sign
MIN_WEIGHT_INTEGER_BITS = 3


@dataclass(frozen=True, eq=False)
class DenseNetwork:
    """The real weights of a ReLU network, on inputs of about unit magnitude.

    Attributes
    ----------
    input_model
        Computes the features. It has no weights that learn.
    input_one
        The feature code that the network reads as 1, a power of two.
    layers
        Each layer has a row per neuron, with the bias first.
    fraction_bits
        The least number of fraction bits that a weight must keep in a product.
    """

    input_model: Model
    input_one: int
    layers: Sequence[Array]
    tie: Literal[0, 1] = 0
    fraction_bits: int = MIN_PRODUCT_FRACTION_BITS

    @property
    def hidden_sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.layers[:-1]))


@dataclass(frozen=True, eq=False)
class BackpropSetup(LearnerSetup):
    """The setup of a learner with hidden layers. ``input_model`` computes its features."""

    parameters: BackpropParameters
    input_model: Model

    @property
    @override
    def sum_unit(self) -> Fraction:
        return self.unit * (1 << self.parameters.truncated_bits) / self.parameters.one

    @property
    def input_gain(self) -> Fraction:
        """The factor from the real value of a feature to that of its operand."""
        return _compute_input_gain(self.input_model, self.parameters)

    @override
    def build_model(self, rows: Sequence[Sequence[int]], shift: int = 0) -> Model:
        """Return the model that computes the same sums as the core with the weights ``rows``."""
        parameters = self.parameters.replace_weights(
            tuple(tuple(code << shift for code in row) for row in rows)
        )
        return append_backprop_layers(self.record_settings(self.input_model), parameters)

    @override
    def add_input_stage(self, prepend_stage: Callable[[Model], Model]) -> Self:
        input_model = prepend_stage(self.input_model)
        parameters = replace(self.parameters, features=input_model.circuit)
        model = append_backprop_layers(input_model, parameters)
        return replace(self, input_model=input_model, initial_model=model, parameters=parameters)

    @override
    def create_float_learner(self) -> BackpropFloatLearner:
        parameters = self.parameters
        return BackpropFloatLearner(
            [np.array(layer, float) * float(self.unit) for layer in parameters.layer_weights],
            rate=float(self.rate),
            margin=float(self.margin),
            activation_limit=parameters.activation_range.high / parameters.one,
            input_gain=float(self.input_gain),
            tie=parameters.tie,
            class_weights=tuple(map(float, parameters.class_weights)),
        )


def get_feature_unit(input_model: Model) -> Fraction:
    return input_model.signal_units[input_model.circuit.drivers[0]]


def _compute_input_gain(input_model: Model, parameters: BackpropParameters) -> Fraction:
    return Fraction(1 << parameters.feature_shift, parameters.one) / get_feature_unit(input_model)


def append_backprop_layers(input_model: Model, parameters: BackpropParameters) -> Model:
    """Return ``input_model`` followed by the network of ``parameters``, with truncated weights."""
    unit, limits = Fraction(1, 1 << parameters.activation_shift), parameters.activation_range
    *hidden_layers, output_rows = (
        [[code >> parameters.truncated_bits for code in row] for row in layer]
        for layer in parameters.layer_weights
    )
    layers: list[DenseLayer | ClipLayer | RequantizeLayer] = []
    operand_shift, gain = parameters.feature_shift, _compute_input_gain(input_model, parameters)
    for number, rows in enumerate(hidden_layers, 1):
        weights = tuple(tuple(row[1:]) for row in rows)
        biases = tuple(row[0] * (parameters.one >> operand_shift) for row in rows)
        shift = parameters.activation_shift - operand_shift
        layers += [
            DenseLayer(f"hidden{number}", weights, biases, (unit * gain,)),
            ClipLayer(f"relu{number}", high=Fraction(limits.high, parameters.one)),
            RequantizeLayer(f"h{number}", (shift,), (limits.low,), (limits.high,)),
        ]
        operand_shift, gain = 0, Fraction(1)
    return input_model.append_layers(*layers).append_output_codes(output_rows, unit, parameters.tie)


def extract_backprop_network(model: Model) -> DenseNetwork | None:
    """Invert :func:`append_backprop_layers`, or return None if ``model`` has another form."""
    names = [layer.name for layer in model.layers]
    if "hidden1" not in names or "h1" not in names:
        return None
    input_layers = model.layers[: names.index("hidden1")]
    dense_layers = [x for x in model.layers[len(input_layers) :] if isinstance(x, DenseLayer)]
    input_model = Model(model.inputs, model.input_formats, input_layers)
    try:
        unit = dense_layers[-1].weight_units[0]
        one = int(1 / model.signal_units[model.get_layer_signals("h1").flat[0]])
        input_one = int(unit / dense_layers[0].weight_units[0] / get_feature_unit(input_model))
        layers = [
            np.c_[np.array(layer.biases) / (one if index else input_one), layer.weights]
            * float(unit)
            for index, layer in enumerate(dense_layers)
        ]
        network = DenseNetwork(input_model, input_one, layers, get_tie(model), -_floor_log2(unit))
        rebuilt_model = configure_backprop(network, MAX_DEFAULT_RATE).initial_model
    except ValueError, ArithmeticError:  # the layers only share their names with that form
        return None
    return network if rebuilt_model.layers == model.layers else None


def create_random_network(
    input_model: Model,
    input_one: int,
    hidden_sizes: Sequence[int],
    class_count: int,
    *,
    seed: int,
    tie: Literal[0, 1] = 0,
) -> DenseNetwork:
    """Draw each weight and bias uniformly from ``±sqrt(6 / (fan_in + neuron_count))``."""
    generator = np.random.default_rng(seed)
    sizes = len(input_model.circuit.outputs), *hidden_sizes, count_output_neurons(class_count)
    layers = [
        generator.uniform(-1, 1, (neuron_count, fan_in + 1)) * sqrt(6 / (fan_in + neuron_count))
        for fan_in, neuron_count in pairwise(sizes)
    ]
    return DenseNetwork(input_model, input_one, layers, tie)


def choose_input_one(typical_code: float) -> int:
    """Return the power of two nearest to the ``typical_code`` magnitude, and at least 1."""
    return 1 << round(log2(max(typical_code, 1)))


def choose_rate(
    network: DenseNetwork, step_count: float, class_weights: ClassWeights = ()
) -> Fraction:
    """Return the default rate, a power of two, for a run of ``step_count`` steps."""
    max_fan_in = max(layer.shape[1] - 1 for layer in network.layers)
    stable_rate = min(Fraction(1, 2 * max_fan_in), MAX_DEFAULT_RATE)
    rate = min(max(Fraction(RATE_TIMES_STEPS / step_count), STREAM_RATE), stable_rate)
    rate /= max(Fraction(max(class_weights, default=1), MAX_CLASS_RATE_FACTOR), Fraction(1))
    return Fraction(2) ** _floor_log2(rate)


def _floor_log2(value: Fraction) -> int:
    exponent = floor(log2(value.numerator) - log2(value.denominator)) + 1
    while Fraction(2) ** exponent > value:
        exponent -= 1
    return exponent


def configure_backprop(
    network: DenseNetwork,
    rate: Fraction,
    margin: Fraction = DEFAULT_MARGIN,
    *,
    class_weights: ClassWeights = (),
    weight_format: Format | None = None,
    weight_bits: int | None = None,
) -> BackpropSetup:
    """Return a learner that starts from ``network``.

    Parameters
    ----------
    rate, margin
        The learning rate and the margin, as real values.
    class_weights
        The factor on the rate for each target, if they differ.
    weight_format, weight_bits
        The format or the width of the weights. By default, every update at a rate that is a power
        of two is exact.
    """
    one = max(network.input_one, 1 << MIN_OPERAND_FRACTION_BITS)
    base_rate = rate / lcm(*(weight.denominator for weight in class_weights))
    exact_bits = max(-_floor_log2(base_rate * HIDDEN_ERROR_MAGNITUDE / one), network.fraction_bits)
    max_weight = max(float(abs(layer).max()) for layer in network.layers)
    integer_bits = Range.from_value(int(max_weight) + 1).signed_bits
    if weight_format and weight_bits is not None:
        raise ValueError("`weight_format` already sets the width; drop it or `weight_bits`")
    if weight_format and not weight_format.signed:
        raise ValueError(f"the weights of a learner need a signed format; got {weight_format}")
    if weight_format:
        weight_bits, fraction_bits = weight_format.width, weight_format.fraction_bits
    elif weight_bits is None:
        fraction_bits = exact_bits
        weight_bits = max(WEIGHT_INTEGER_BITS, integer_bits + 1) + fraction_bits
    else:
        fraction_bits = min(exact_bits, weight_bits - max(MIN_WEIGHT_INTEGER_BITS, integer_bits))
    unit = Fraction(2) ** -fraction_bits
    if round(rate * HIDDEN_ERROR_MAGNITUDE / unit) == 0:
        raise ValueError(
            f"at the rate {float(rate):g}, {weight_bits}-bit weights round the update of a hidden "
            "bias to 0; raise `rate`, or drop `weight_bits` and `weight_format`"
        )
    product_bits = max(network.fraction_bits, -_floor_log2(rate) - TRUNCATED_RATE_BITS)
    product_bits = min(product_bits, fraction_bits)
    truncated_bits = fraction_bits - product_bits
    *hidden_weights, output_weights = (
        tuple(
            tuple(int(code) << truncated_bits for code in row)
            for row in np.rint(np.ldexp(layer, product_bits)).tolist()
        )
        for layer in network.layers
    )
    parameters = BackpropParameters(
        network.input_model.circuit,
        one,
        output_weights,
        weight_bits,
        step=rate / one / unit,
        margin=ceil(margin * one * 2**product_bits),
        tie=network.tie,
        class_weights=class_weights,
        hidden_weights=tuple(hidden_weights),
        feature_shift=(one // network.input_one).bit_length() - 1,
        truncated_bits=truncated_bits,
        activation_shift=product_bits,
    )
    initial_model = append_backprop_layers(network.input_model, parameters)
    return BackpropSetup(parameters, unit, rate, margin, initial_model, True, network.input_model)
