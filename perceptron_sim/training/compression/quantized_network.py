"""A ReLU network in float32 that quantizes every signal, with its gradients.

An array of values has a row for each signal and a column for each sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...model.code_arrays import Array

_MIN_DEVIATION = 1e-6


class QuantizedLayer(NamedTuple):
    """A quantizer for each input, followed by ``weights[neuron, input]`` and ``biases``.

    An input is rounded to one of ``2**round(width)`` evenly spaced values from its entry of
    ``lows`` to its entry of ``highs``. In every layer but the first ``lows`` is 0, so the quantizer
    is also the ReLU. ``biases``, ``lows``, ``highs`` and ``widths`` are column vectors.
    """

    weights: Array
    biases: Array
    lows: Array
    highs: Array
    widths: Array

    @property
    def max_codes(self) -> Array:
        return np.asarray(np.exp2(np.rint(self.widths)) - 1)

    @property
    def steps(self) -> Array:
        """The value of code 1 of each input."""
        return np.asarray((self.highs - self.lows) / self.max_codes)

    def select_inputs(self, mask: Array) -> QuantizedLayer:
        """Return the layer with only the inputs where ``mask`` is set."""
        return QuantizedLayer(
            self.weights[:, mask], self.biases, self.lows[mask], self.highs[mask], self.widths[mask]
        )


class LayerValues(NamedTuple):
    """A layer's quantized ``inputs``, their ``rounding_errors``, and its ``sums``.

    ``is_linear`` is set where an input did not saturate.
    """

    inputs: Array
    rounding_errors: Array
    is_linear: Array
    sums: Array


def flatten_layers(layers: Sequence[QuantizedLayer]) -> Array:
    """Return all arrays of ``layers`` as one float32 vector."""
    return np.concatenate([array.ravel() for layer in layers for array in layer], dtype=np.float32)


def compute_probabilities(scores: Array) -> Array:
    """Return the softmax of each column. A single row of ``scores`` is the logit of class 1."""
    if len(scores) == 1:
        scores = np.vstack([np.zeros_like(scores), scores])
    # The lower limit avoids subnormal numbers, on which arithmetic is slow.
    exponentials = np.exp(np.maximum(scores - scores.max(axis=0), -20))
    return np.asarray(exponentials / exponentials.sum(axis=0))


@dataclass(frozen=True, eq=False)
class QuantizedNetwork:
    """``layers``, whose arrays are views of the vector ``parameters``.

    The first layer reads the standardized columns of the data at ``input_indices``.
    """

    layers: tuple[QuantizedLayer, ...]
    parameters: Array
    input_indices: Array

    @classmethod
    def from_layers(
        cls, layers: Sequence[QuantizedLayer], input_indices: Array
    ) -> QuantizedNetwork:
        """Return a network that holds a copy of ``layers``."""
        parameters = flatten_layers(layers)
        ends = np.cumsum([array.size for layer in layers for array in layer])
        parts = iter(np.split(parameters, ends))
        views = [
            QuantizedLayer(*(next(parts).reshape(array.shape) for array in layer))
            for layer in layers
        ]
        return cls(tuple(views), parameters, input_indices)

    def copy(self) -> QuantizedNetwork:
        return self.from_layers(self.layers, self.input_indices)

    def fill_like(self, value: float) -> QuantizedNetwork:
        """Return a network of the same shape in which every parameter is ``value``."""
        network = self.copy()
        network.parameters[:] = value
        return network

    def run_forward(self, samples: Array) -> list[LayerValues]:
        """Return each layer's values on ``samples``, which has a row for each column of data."""
        values, x = [], samples[self.input_indices]
        for layer in self.layers:
            steps, saturated = layer.steps, np.minimum(np.maximum(x, layer.lows), layer.highs)
            inputs = np.rint((saturated - layer.lows) * (1 / steps))
            inputs *= steps
            inputs += layer.lows
            is_linear = saturated == x
            x = layer.weights @ inputs
            x += layer.biases
            values.append(LayerValues(inputs, inputs - saturated, is_linear, x))
        return values

    def compute_gradient(self, samples: Array, targets: Array) -> Array:
        """Return the gradient of the mean cross-entropy with the class probabilities ``targets``.

        Rounding has the straight-through gradient. The rounding error is taken as proportional to
        the quantizer's step, which gives the gradients of its limits and its width.
        """
        values = self.run_forward(samples)
        scores = values[-1].sums
        sum_gradients = (compute_probabilities(scores) - targets)[-len(scores) :] / scores.shape[1]
        gradients = []
        for layer, value in zip(self.layers[::-1], values[::-1], strict=True):
            input_gradients = layer.weights.T @ sum_gradients
            linear_gradients = input_gradients * value.is_linear
            saturated_gradients = input_gradients - linear_gradients
            step_gradients = np.vecdot(input_gradients, value.rounding_errors)
            high_gradients = step_gradients + np.vecdot(
                saturated_gradients, value.inputs - layer.lows
            )
            high_gradients /= (layer.highs - layer.lows)[:, 0]
            gradients.append(
                QuantizedLayer(
                    weights=sum_gradients @ value.inputs.T,
                    biases=sum_gradients.sum(axis=1),
                    lows=saturated_gradients.sum(axis=1) - high_gradients,
                    highs=high_gradients,
                    widths=step_gradients * -np.log(2),
                )
            )
            sum_gradients = linear_gradients
        return flatten_layers(gradients[::-1])

    def sample_curvatures(
        self, values: Sequence[LayerValues], generator: np.random.Generator
    ) -> list[Array]:
        """Estimate the second derivative of the cross-entropy by each sum in ``values``.

        This is the diagonal of the Gauss-Newton matrix, from one random projection per sample.
        """
        scores = values[-1].sums
        probabilities = compute_probabilities(scores)
        noise = np.sqrt(probabilities) * generator.standard_normal(probabilities.shape, np.float32)
        gradients = [(noise - probabilities * noise.sum(axis=0))[-len(scores) :]]
        for layer, value in zip(self.layers[:0:-1], values[:0:-1], strict=True):
            gradients.append(layer.weights.T @ gradients[-1] * value.is_linear)
        return [gradient**2 for gradient in gradients[::-1]]

    def remove_unused(self, samples: Array) -> QuantizedNetwork:
        """Return the network without the signals that are unread or constant on ``samples``.

        Each layer keeps at least one input.
        """
        layers, values = list(self.copy().layers), self.run_forward(samples)
        input_indices = self.input_indices
        for index in reversed(range(len(layers))):
            layer, inputs = layers[index], values[index].inputs
            is_used = layer.weights.any(axis=0) & (np.ptp(inputs, axis=1) > 0)
            is_used[0] |= not is_used.any()
            layer.biases[:] += layer.weights[:, ~is_used] @ inputs[~is_used, :1]
            layers[index] = layer.select_inputs(is_used)
            if index:
                source = layers[index - 1]
                layers[index - 1] = source._replace(
                    weights=source.weights[is_used], biases=source.biases[is_used]
                )
            else:
                input_indices = input_indices[is_used]
        return self.from_layers(layers, input_indices)

    def normalize_neurons(self, samples: Array) -> None:
        """Scale each hidden neuron so that its output has a standard deviation of 1 on ``samples``.

        The network's function stays the same, and one learning rate then suits all neurons.
        """
        values = self.run_forward(samples)
        for source, layer, value in zip(self.layers[:-1], self.layers[1:], values[1:], strict=True):
            deviations = value.inputs.std(axis=1, keepdims=True)
            deviations[deviations < _MIN_DEVIATION] = 1
            source.weights[:] /= deviations
            source.biases[:] /= deviations
            layer.highs[:] /= deviations
            layer.weights[:] *= deviations.T
