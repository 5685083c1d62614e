"""Derives a learner's weight unit, step and width from its real rate, margin and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from math import ceil, gcd, isqrt
from typing import Any, Literal, Self

import numpy as np

from perceptron_hdl import Format, LearnerParameters, Range
from perceptron_hdl.circuit import Neuron
from perceptron_hdl.learner_parameters import count_output_neurons
from perceptron_hdl.number_format import MAX_BITS

from .class_weights import ClassWeights
from .code_arrays import Array, dequantize_codes_exactly
from .exact_numbers import find_common_unit, validate_integer
from .layers import NetlistLayer, PerceptronLayer
from .margins import estimate_squared_norm
from .model import Model
from .rounding import round_to_codes
from .software_learners import FloatLearner, SoftwareLearner

MIN_WEIGHT_BITS = 16
HEADROOM_UPDATES = 256  # a weight holds this many maximal updates: 16 bits for 8-bit inputs
HEADROOM_MARGINS = 32  # one weight can add this many margins to the sum of a typical sample


@dataclass(frozen=True, eq=False)
class LearnerSetup:
    """A learner's integer parameters, and the real values that they represent.

    Attributes
    ----------
    unit
        The value of weight code 1.
    initial_model
        The initial weights, before any rounding.
    is_inexact
        Whether ``unit`` is too coarse for the initial weights or for some update.
    """

    parameters: LearnerParameters
    unit: Fraction
    rate: Fraction
    margin: Fraction
    initial_model: Model
    is_inexact: bool

    @property
    def sum_unit(self) -> Fraction:
        return self.unit / self.parameters.one

    def build_model(self, rows: Sequence[Sequence[int]], shift: int = 0) -> Model:
        """Return the model whose output layer has the codes ``rows``, in ``unit * 2**shift``."""
        features = self.record_settings(self.initial_model.feature_model)
        return features.append_output_codes(rows, self.unit * 2**shift, self.parameters.tie)

    def record_settings(self, model: Model) -> Model:
        """Return ``model`` with the settings of the learning rule that a model file keeps."""
        return replace(
            model,
            rate=self.rate,
            margin=self.margin,
            class_weights=self.parameters.class_weights,
            skip_clipped=self.parameters.learning_bounds is not None,
        )

    def replace_parameters(self, **changes: Any) -> Self:
        """Return the setup with ``changes`` to its ``parameters``."""
        return replace(self, parameters=replace(self.parameters, **changes))

    def add_input_stage(self, prepend_stage: Callable[[Model], Model]) -> Self:
        """Return the setup behind the layers that ``prepend_stage`` puts in front of a model."""
        model = prepend_stage(self.initial_model)
        parameters = replace(self.parameters, features=model.features)
        return replace(self, initial_model=model, parameters=parameters)

    def create_float_learner(self) -> SoftwareLearner:
        """Return the float reference, with the unrounded initial weights."""
        weights = dequantize_codes_exactly(*get_output_codes(self.initial_model))
        rule = self.parameters.tie, self.parameters.learns_bias
        class_weights = tuple(map(float, self.parameters.class_weights))
        return FloatLearner(weights, float(self.rate), float(self.margin), *rule, class_weights)


def compute_unclipped_range(input_format: Format) -> Range:
    """Return the codes of ``input_format`` without its two ends, for ``skip_clipped``."""
    if input_format.width < 2:
        raise ValueError(
            f"`skip_clipped` would skip every sample, as both codes of {input_format} are at an "
            "end of its range; drop it"
        )
    return Range(input_format.code_range.low + 1, input_format.code_range.high - 1)


def create_zero_model(features: Model, class_count: int = 2, tie: Literal[0, 1] = 0) -> Model:
    """Return a classifier of ``class_count`` classes on ``features``, with all weights 0."""
    row = [0] * (len(features.circuit.outputs) + 1)
    return features.append_output_codes([row] * count_output_neurons(class_count), tie=tie)


def get_tie(model: Model) -> Literal[0, 1]:
    """Return the output of ``model`` for a sum of 0. With several classes it is 0."""
    node = model.output_nodes[0]
    return node.tie if isinstance(node, Neuron) else 0


def replace_tie(model: Model, tie: Literal[0, 1]) -> Model:
    """Return ``model`` with output neurons that give ``tie`` for a sum of 0."""
    layers = list(model.layers)
    match layer := model.output_layer:
        case PerceptronLayer():
            layers[layers.index(layer)] = replace(layer, tie=tie)
        case NetlistLayer():
            outputs = set(layer.outputs)
            nodes = (
                replace(node, tie=tie)
                if isinstance(node, Neuron) and node.name in outputs
                else node
                for node in layer.nodes
            )
            layers[layers.index(layer)] = replace(layer, nodes=tuple(nodes))
    return replace(model, layers=tuple(layers))


def get_output_codes(model: Model) -> tuple[Array, Fraction]:
    """Return a row of codes for each output neuron, with the bias first, and their unit."""
    codes = np.array([model.get_weight_codes(node) for node in model.output_nodes], object)
    return codes, model.units[model.output_nodes[0].name]


def configure_learner(
    initial_model: Model,
    rate: Fraction,
    margin: Fraction = Fraction(0),
    *,
    class_weights: ClassWeights = (),
    learns_bias: bool = True,
    weight_format: Format | None = None,
    weight_bits: int | None = None,
    step_count: int | None = None,
    max_feature_code: int | None = None,
) -> LearnerSetup:
    """Return a learner with the features, the tie and the weights of ``initial_model``.

    Parameters
    ----------
    rate, margin
        The learning rate and the margin, as real values.
    class_weights
        The factor on the rate for each target, if they differ.
    learns_bias
        False keeps the bias fixed.
    weight_format, weight_bits
        The format or the width of the weights. Without a format, every update is exact.
    step_count
        The number of training steps, if known. Then no weight of the default width can saturate.
        Otherwise the default width has generous headroom.
    max_feature_code
        The largest magnitude of a feature code in the data, if known.
    """
    features = initial_model.features
    model_codes, model_unit = get_output_codes(initial_model)
    one = int(initial_model.get_one_code(initial_model.output_nodes[0]))
    class_rates = [rate * weight for weight in class_weights] or [rate]
    update_units = (class_rate / one for class_rate in class_rates)
    exact_unit = find_common_unit((*update_units, model_unit * gcd(*model_codes.flat)))
    unit = weight_format.unit if weight_format else exact_unit
    codes, step = round_to_codes(model_codes, unit / model_unit), rate / one / unit
    initial_bits, max_code = Range(codes.min(), codes.max()).signed_bits, int(abs(codes).max())
    max_feature = max(features.ranges[name].magnitude for name in features.drivers)
    max_step = max(class_rates) / one / unit
    max_update, margin_code = max_step * max(max_feature, one), ceil(margin / unit * one)
    weight_bits = validate_integer(weight_bits, "`weight_bits`")

    if weight_format:
        if weight_bits is not None:
            raise ValueError("`weight_format` already sets the width; drop it or `weight_bits`")
        max_data_update = step * max(max_feature_code or max_feature, one)
        _check_weight_format(weight_format, rate, max_data_update, initial_bits)
        weight_bits = weight_format.width
    elif max(max_step * one, Fraction(max_code)) >= 1 << MAX_BITS - 1:
        raise ValueError(
            f"holding the rate and the starting weights exactly takes over {MAX_BITS} bits; "
            "give them fewer digits, or a `weight_format`"
        )
    elif weight_bits is None and step_count is None:
        norm = Fraction(estimate_squared_norm(features) ** 0.5) * one
        headroom = max(HEADROOM_UPDATES * max_update, HEADROOM_MARGINS * margin_code / norm)
        headroom_bits = Range(-ceil(headroom), 0).signed_bits
        min_bits = initial_bits + 1 if margin else initial_bits
        weight_bits = min(max(MIN_WEIGHT_BITS, headroom_bits, min_bits), MAX_BITS)
    elif weight_bits is None:
        assert step_count is not None
        max_squared_norm = one**2 + len(features.outputs) * max_feature**2
        max_lead = margin_code if learns_bias else margin_code + abs(codes[0, 0]) * one
        bound = _compute_weight_bound(codes, max_step, max_squared_norm, max_lead, step_count)
        if margin:
            bound = min(bound, max_code + ceil(step_count * max_update))
        weight_bits = Range.from_value(bound).signed_bits
    rows, tie = tuple(map(tuple, codes.tolist())), get_tie(initial_model)
    parameters = LearnerParameters(
        features,
        one,
        rows,
        weight_bits,
        step,
        margin_code,
        tie,
        learns_bias,
        class_weights=class_weights,
    )
    is_inexact = (exact_unit / unit).denominator > 1
    return LearnerSetup(parameters, unit, rate, margin, initial_model, is_inexact)


def _compute_weight_bound(
    codes: Array, step: Fraction, max_squared_norm: int, max_lead: int, step_count: int
) -> int:
    """Return a bound on every weight's magnitude after ``step_count`` steps from ``codes``.

    An update increases the squared norm of all weights by at most its own squared norm, plus twice
    ``step`` times the sample's lead. Updates occur only at leads up to ``max_lead``.
    """
    growth = step**2 * max_squared_norm * min(len(codes), 2) + 2 * step * max_lead
    return isqrt(ceil((codes * codes).sum() + step_count * growth)) + 1


def _check_weight_format(
    weight_format: Format, rate: Fraction, max_update: Fraction, initial_bits: int
) -> None:
    fraction_bits = weight_format.fraction_bits
    if not weight_format.signed or weight_format.width < 2:
        raise ValueError(
            f"a learner's weights go above and below zero, which {weight_format} cannot; "
            f"use SQ{weight_format.integer_bits + 1}.{fraction_bits}"
        )
    if round(max_update) == 0:
        min_fraction_bits = next(bits for bits in count() if round(rate * 2**bits))
        raise ValueError(
            f"rate {float(rate):g} rounds every update to 0 in {weight_format}; "
            f"use at least {min_fraction_bits} fraction bits, or drop `weight_format`"
        )
    if initial_bits > weight_format.width:
        wider = Format(True, initial_bits - fraction_bits, fraction_bits)
        raise ValueError(
            f"the starting weights are outside the range of {weight_format}; use {wider}"
        )
