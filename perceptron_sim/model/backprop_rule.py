"""Backpropagation of the hinge loss, stated once for the integer model and the float reference."""

from typing import Any, NamedTuple

from .code_arrays import Array
from .learning_rule import NO_UPDATE


class BackpropConstants(NamedTuple):
    """The constants of backpropagation, as codes or as real numbers.

    Attributes
    ----------
    one, input_gain, activation_limit
        The operand of a bias, the factor from a feature to its operand, and the largest activation.
    numerator, denominator, hidden_denominator
        An update moves a weight by ``numerator / denominator`` times its error and its operand.
        In a hidden layer the divisor is ``hidden_denominator``.
    low, high
        The limits of a weight.
    is_quantized, truncated_bits, activation_shift
        Whether to round as ``BackpropParameters`` states, and its two shifts. Otherwise the update
        follows the exact gradient.
    """

    one: float
    input_gain: float
    activation_limit: float
    numerator: float
    denominator: float
    hidden_denominator: float
    low: float
    high: float
    margin: float
    tie: int
    is_quantized: bool
    truncated_bits: int
    activation_shift: int
    learns: bool = True


def run_backprop_steps(
    first_layer: Array,
    second_layer: Array,
    third_layer: Array,
    operands: Array,
    errors: Array,
    sums: Array,
    leads: Array,
    ys: Array,
    rivals: Array,
    recorded_weights: Array,
    xs: Array,
    targets: Array,
    rule: Any,
    class_factors: Array,
) -> bool:
    """Run one step for each row of ``xs``, and fill in the arrays of ``Decisions``.

    Each layer has a row for each neuron, with the bias first; ``third_layer`` may have none.
    ``operands`` and ``errors`` are scratch arrays with a row for each layer. An update toward the
    target ``t`` is multiplied by ``class_factors[t]``. Returns whether a weight saturated. This
    function runs on nested lists in the interpreter, and on arrays under Numba.
    """
    one, input_gain, activation_limit, numerator, denominator, hidden_denominator = rule[:6]
    low, high, margin, tie, is_quantized = rule[6:11]
    truncated_bits, activation_shift, learns = int(rule[11]), int(rule[12]), rule[13]
    layers = [layer for layer in (first_layer, second_layer, third_layer) if len(layer)]
    output_index, saturated = len(layers) - 1, False
    output_count = len(layers[output_index])

    def compute_sum(w: Any, x: Any) -> Any:
        total = 0 * one
        if is_quantized:
            for i in range(len(w)):
                total += (int(w[i]) >> truncated_bits) * x[i]
        else:
            for i in range(len(w)):
                total += w[i] * x[i]
        return total

    def compute_change(operand: Any, divisor: Any) -> Any:
        change = numerator * operand
        if divisor > 1:
            change, remainder = divmod(change, divisor)
            if 2 * remainder + change % 2 > divisor:  # round to nearest, ties to even
                change += 1
        return change

    for k in range(len(xs)):
        features, t, u, x = xs[k], int(targets[k]), sums[k], operands[0]
        x[0] = one
        for i in range(len(features)):
            x[i + 1] = features[i] * input_gain
        for index in range(output_index):
            layer, activations = layers[index], operands[index + 1]
            activations[0] = one
            for n in range(len(layer)):
                total = compute_sum(layer[n], operands[index])
                if is_quantized:
                    total = int(total) >> activation_shift
                activations[n + 1] = min(max(total, 0), activation_limit)
        for n in range(output_count):
            u[n] = compute_sum(layers[output_index][n], operands[output_index])

        if output_count == 1:
            rival, lead, wins_tie = 1 - t, u[0] if t else -u[0], t == tie
        else:
            rival = 0 if t else 1
            for n in range(output_count):
                if n != t and u[n] > u[rival]:
                    rival = n
            lead, wins_tie = u[t] - u[rival], t < rival
        is_correct = lead > 0 or (lead == 0 and wins_tie)
        leads[k], ys[k], rivals[k] = lead, t if is_correct else rival, NO_UPDATE

        if learns and (lead < margin or not is_correct):
            rivals[k] = rival
            for n in range(output_count):
                neuron_class = n if output_count > 1 else 1  # a single neuron represents class 1
                errors[output_index][n] = int(neuron_class == t) - int(neuron_class == rival)
            for index in range(output_index, -1, -1):
                layer, x, error = layers[index], operands[index], errors[index]
                slot_count = len(layer[0])
                for i in range(1, slot_count if index else 0):
                    gradient = 0 * one
                    if 0 < x[i] < activation_limit:
                        for n in range(len(layer)):
                            weight = layer[n][i]
                            if is_quantized:
                                weight = int(weight) >> truncated_bits
                            gradient += error[n] * weight
                    if is_quantized:
                        gradient = min(max(gradient, -1), 1)
                    errors[index - 1][i - 1] = gradient
                divisor = denominator if index == output_index else hidden_denominator
                for i in range(slot_count):  # the operands are no longer needed
                    x[i] = compute_change(x[i] * class_factors[t], divisor)
                for n in range(len(layer)):
                    w, neuron_error, out_of_range = layer[n], error[n], False
                    if neuron_error == 0:
                        continue
                    for i in range(slot_count):
                        w[i] += neuron_error * x[i]
                        out_of_range |= (w[i] < low) | (w[i] > high)
                    if out_of_range:
                        saturated = True
                        for i in range(slot_count):
                            w[i] = min(max(w[i], low), high)
        if len(recorded_weights):
            neuron = 0
            for layer in layers:
                for n in range(len(layer)):
                    for i in range(min(len(layer[n]), len(recorded_weights[k][neuron]))):
                        recorded_weights[k][neuron][i] = layer[n][i]
                    neuron += 1
    return saturated
