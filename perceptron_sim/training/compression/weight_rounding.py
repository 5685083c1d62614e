"""Rounds the weights of a network to few signed digits, and fine-tunes the rest in between."""

import math

import numpy as np

from ...model.code_arrays import Array
from .area_model import compute_digit_luts
from .fine_tuning import FineTuner
from .quantized_network import QuantizedNetwork

_MIN_EXPONENT = -40
_MAX_DIGITS = 6
_FROZEN_FRACTIONS = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0)
_DAMPING = 0.01
_RATE_FACTOR = 2  # the few free weights must move far to compensate the frozen ones


def round_to_signed_digits(value: float, tolerance: float) -> float:
    """Return the sum of signed powers of two that is cheapest as an approximation of ``value``.

    Each power costs 1, and the error costs its squared ratio to ``tolerance``.
    """
    best, best_cost, rounded = 0.0, (value / tolerance) ** 2, 0.0
    for digit_count in range(1, _MAX_DIGITS + 1):
        error = value - rounded
        if abs(error) < max(tolerance, 2.0**_MIN_EXPONENT):
            break
        rounded += math.copysign(2.0 ** math.floor(math.log2(abs(error) * 4 / 3)), error)
        cost = digit_count + ((value - rounded) / tolerance) ** 2
        if cost < best_cost:
            best, best_cost = rounded, cost
    return best


def compute_weight_units(network: QuantizedNetwork) -> list[Array]:
    """Return, for each weight, the value at which one input code adds one output code."""
    output_steps = [*(layer.steps for layer in network.layers[1:]), np.ones((1, 1))]
    return [
        np.broadcast_to(steps / layer.steps.T, layer.weights.shape)
        for layer, steps in zip(network.layers, output_steps, strict=True)
    ]


def round_weights(
    network: QuantizedNetwork, tuner: FineTuner, penalty: float, step_count: int
) -> None:
    """Round the weights of ``network`` in place, to few signed digits in their units.

    Each round freezes the largest remaining weights of every neuron, and then trains the others
    for ``step_count`` steps. ``penalty`` is the cross-entropy that one LUT is worth.
    """
    rates, units = tuner.create_learning_rates(network), compute_weight_units(network)
    rates.parameters[:] *= _RATE_FACTOR
    for layer, layer_rates in zip(network.layers, rates.layers, strict=True):
        layer_rates.lows[:] = layer_rates.highs[:] = layer_rates.widths[:] = 0
        layer_rates.weights[layer.weights == 0] = 0
    fan_ins = [np.count_nonzero(layer.weights, axis=1) for layer in network.layers]
    for fraction in _FROZEN_FRACTIONS:
        values = network.run_forward(tuner.draw_samples())
        curvatures = network.sample_curvatures(values, tuner.generator)
        for index, layer in enumerate(network.layers):
            digit_costs = penalty * compute_digit_luts(layer.widths)
            for neuron, weight_rates in enumerate(rates.layers[index].weights):
                free = np.flatnonzero(weight_rates)
                count = len(free) - round((1 - fraction) * fan_ins[index][neuron])
                if count <= 0:
                    continue
                hessian, means = _compute_hessian(
                    values[index].inputs[free], curvatures[index][neuron]
                )
                weights = layer.weights[neuron, free]
                rounded, is_frozen = _round_neuron(
                    weights, hessian, units[index][neuron, free], digit_costs[free], count
                )
                layer.weights[neuron, free] = rounded
                layer.biases[neuron] += (weights - rounded) @ means
                weight_rates[free[is_frozen]] = 0
        tuner.train_network(network, rates, step_count)


def _compute_hessian(inputs: Array, curvatures: Array) -> tuple[Array, Array]:
    """Return the Hessian of one neuron's weights, and the means that its bias compensates."""
    # The added constant covers the samples on which a change would activate the neuron.
    curvatures = curvatures + (_DAMPING * curvatures.mean() + 1e-12)
    means = inputs @ curvatures / curvatures.sum()
    centred = inputs - means[:, None]
    hessian = ((centred * curvatures) @ centred.T).astype(np.float64) / len(curvatures)
    return hessian + np.diag(_DAMPING * hessian.diagonal() + 1e-12), means


def _round_neuron(
    weights: Array, hessian: Array, units: Array, digit_costs: Array, count: int
) -> tuple[Array, Array]:
    """Round ``count`` of ``weights``, and return all of them with a mask of the rounded ones.

    After each, the others move to compensate its error, as in Optimal Brain Surgeon. Weights that
    are not worth one digit go first, and then those that are hardest to compensate.
    """
    weights, inverse = weights.astype(np.float64), np.linalg.inv(hessian)
    is_frozen = np.zeros(len(weights), bool)
    while count > 0 and len(free := np.flatnonzero(~is_frozen)):
        tolerances = np.sqrt(2 * digit_costs[free] * inverse.diagonal()[free])
        ratios = abs(weights[free]) / tolerances
        position = ratios.argmin() if ratios.min() < 1 else ratios.argmax()
        index, unit = free[position], float(units[free[position]])
        rounded = unit * round_to_signed_digits(weights[index] / unit, tolerances[position] / unit)
        direction = inverse[index] / inverse[index, index]
        weights[free] -= (weights[index] - rounded) * direction[free]
        inverse -= np.outer(direction, inverse[index])
        weights[index], is_frozen[index] = rounded, True
        count -= rounded != 0
    return weights, is_frozen
