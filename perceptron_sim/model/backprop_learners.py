"""The float reference and the integer model of a network whose hidden layers learn."""

from collections.abc import Sequence
from math import inf
from typing import override

import numpy as np

from perceptron_hdl import BackpropParameters, LearnerParameters, Range
from perceptron_hdl.backprop_parameters import HIDDEN_ERROR_MAGNITUDE, MAX_HIDDEN_LAYERS

from .backprop_rule import BackpropConstants, run_backprop_steps
from .code_arrays import Array, select_integer_dtype
from .learning_rule import Decisions
from .loop_runner import run_loop
from .software_learners import CoreModel, IntegerLearner, SoftwareLearner


class BackpropSoftwareLearner(SoftwareLearner):
    """Dense ``layers`` that learn by backpropagation. Each has a row per neuron, bias first."""

    @override
    def _run_loop(
        self,
        layers: list[Array],
        decisions: Decisions,
        inputs: list[Array],
        multiplication_count: int,
    ) -> bool:
        dtype, layer_count = self.weights.dtype, len(layers)
        unused_layers = [np.zeros((0, 1), dtype)] * (MAX_HIDDEN_LAYERS + 1 - layer_count)
        width = max(max(layer.shape) for layer in layers)
        operands, errors = np.zeros((2, layer_count, width), dtype)
        state = [*layers, *unused_layers, operands, errors, *decisions]
        return bool(run_loop(run_backprop_steps, state, inputs, multiplication_count))


class BackpropFloatLearner(BackpropSoftwareLearner):
    """The float reference: stochastic gradient descent on the hinge loss, in float64."""

    def __init__(
        self,
        layers: Sequence[Array],
        *,
        rate: float,
        margin: float,
        activation_limit: float,
        input_gain: float = 1,
        tie: int = 0,
        class_weights: Sequence[float] = (),
    ) -> None:
        rule = BackpropConstants(
            one=1,
            input_gain=input_gain,
            activation_limit=activation_limit,
            numerator=rate,
            denominator=1,
            hidden_denominator=1,
            low=-inf,
            high=inf,
            margin=margin,
            tie=tie,
            is_quantized=False,
            truncated_bits=0,
            activation_shift=0,
        )
        super().__init__([layer.astype(float) for layer in layers], rule, class_weights)


class BackpropIntegerLearner(BackpropSoftwareLearner, CoreModel):
    """The integer model: the arithmetic of ``BackpropLearner``, without its clock."""

    def __init__(self, parameters: BackpropParameters) -> None:
        self.parameters, limits = parameters, parameters.weight_range
        numerator, denominator = parameters.base_step.as_integer_ratio()
        hidden_denominator = int(denominator / HIDDEN_ERROR_MAGNITUDE)
        rule = BackpropConstants(
            one=parameters.one,
            input_gain=1 << parameters.feature_shift,
            activation_limit=parameters.activation_range.high,
            numerator=numerator,
            denominator=denominator,
            hidden_denominator=hidden_denominator,
            low=limits.low,
            high=limits.high,
            margin=parameters.margin,
            tie=parameters.tie,
            is_quantized=True,
            truncated_bits=parameters.truncated_bits,
            activation_shift=parameters.activation_shift,
        )
        max_numerator = numerator * max(parameters.class_factors)
        magnitude = max(
            2 * parameters.accumulator_range.magnitude,
            limits.magnitude * len(parameters.weight_rows),
            limits.magnitude + max_numerator * parameters.operand_range.magnitude,
            4 * hidden_denominator,
            parameters.margin,
        )
        dtype = select_integer_dtype(Range(-magnitude, magnitude))
        layers: list[Array] = [np.array(layer, dtype) for layer in parameters.layer_weights]
        super().__init__(layers, rule, parameters.class_factors)


def create_integer_learner(parameters: LearnerParameters) -> CoreModel:
    """Return the integer model of the core that ``parameters`` describe."""
    if isinstance(parameters, BackpropParameters):
        return BackpropIntegerLearner(parameters)
    return IntegerLearner(parameters)
