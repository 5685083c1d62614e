"""Trains a quantized network on the teacher's probabilities, with a penalty on its area."""

import numpy as np

from ...model.code_arrays import Array
from .area_model import compute_digit_luts
from .distillation_data import Teacher, compute_activations
from .quantized_network import QuantizedLayer, QuantizedNetwork

MAX_WIDTH = 20
BATCH_SIZE = 256
_INITIAL_WIDTH = 7
_STATISTICS_BATCHES = 16
_MIN_RANGE = 0.05
_WEIGHT_RATE, _BIAS_RATE, _LIMIT_RATE, _WIDTH_RATE = 0.04, 0.01, 0.02, 0.03
_MOMENTUM, _VARIANCE_DECAY = 0.9, 0.99
_WARM_UP_STEPS = 20
_PENALTY_INTERVAL = 10  # steps between updates of the penalty's slopes
_MAX_SHRINKAGE = 4  # in learning rates per step
_NEGLIGIBLE_RATIO = 0.25  # of a weight to its tolerance
# A weight has about log(1 + gain * weight / tolerance) / log(base) signed digits.
_DIGIT_GAIN, _DIGIT_BASE = 2.0, 6.0


class FineTuner:
    """Runs Adam on batches of the raw ``rows``, whose number is a multiple of ``BATCH_SIZE``."""

    def __init__(self, teacher: Teacher, rows: Array, generator: np.random.Generator) -> None:
        self.teacher, self.generator = teacher, generator
        self._samples = [
            teacher.standardize_rows(batch) for batch in np.split(rows, len(rows) // BATCH_SIZE)
        ]
        self._targets = [teacher.predict_probabilities(batch) for batch in self._samples]
        # The samples with the extremes of each column, so that a rare value is always drawn.
        extremes = np.unique(np.r_[rows.argmin(axis=0), rows.argmax(axis=0)])
        self._extreme_samples = teacher.standardize_rows(rows[extremes])
        # More bits than a column of integers has would add no information.
        is_whole = (rows == np.rint(rows)).all(axis=0)
        whole_widths = np.ceil(np.log2(np.ptp(rows, axis=0) + 1)).clip(1, MAX_WIDTH)
        self._max_input_widths = np.where(is_whole, whole_widths, MAX_WIDTH)[:, None]

    def draw_samples(self) -> Array:
        """Return random standardized samples, enough for a network's statistics."""
        indices = self.generator.permutation(len(self._samples))[:_STATISTICS_BATCHES]
        return np.hstack([self._extreme_samples, *(self._samples[index] for index in indices)])

    def create_network(self, width: int = _INITIAL_WIDTH) -> QuantizedNetwork:
        """Return the teacher's network with signals of ``width`` bits."""
        samples = self.draw_samples()
        layers: list[QuantizedLayer] = []
        activations = compute_activations(self.teacher.stack, samples)
        for (weights, biases), inputs in zip(self.teacher.stack, activations[:-1], strict=True):
            lows, highs = inputs.min(axis=1, keepdims=True), inputs.max(axis=1, keepdims=True)
            widths = np.full_like(lows, width)
            if layers:
                lows[:] = 0
            else:
                widths = np.minimum(widths, self._max_input_widths)
            highs[highs == lows] += 1
            layers.append(QuantizedLayer(weights, biases[:, None], lows, highs, widths))
        network = QuantizedNetwork.from_layers(layers, np.arange(len(samples)))
        return self.simplify_network(network)

    def simplify_network(self, network: QuantizedNetwork) -> QuantizedNetwork:
        """Return a copy of ``network`` without unused signals, and with normalized neurons."""
        samples = self.draw_samples()
        network = network.remove_unused(samples)
        network.normalize_neurons(samples)
        return network

    def create_learning_rates(self, network: QuantizedNetwork) -> QuantizedNetwork:
        """Return the peak learning rate of each parameter of ``network``. 0 freezes one."""
        rates = network.fill_like(_LIMIT_RATE)
        for layer, layer_rates in zip(network.layers, rates.layers, strict=True):
            fan_in = np.count_nonzero(layer.weights, axis=1, keepdims=True)
            layer_rates.weights[:] = _WEIGHT_RATE / np.sqrt(np.maximum(fan_in, 16))
            layer_rates.biases[:] = _BIAS_RATE
            layer_rates.widths[:] = _WIDTH_RATE
        for layer_rates in rates.layers[1:]:
            layer_rates.lows[:] = 0
        return rates

    def train_network(
        self,
        network: QuantizedNetwork,
        rates: QuantizedNetwork,
        step_count: int,
        penalty: float = 0.0,
    ) -> None:
        """Update ``network`` in place, with learning ``rates`` that decay to 0 in ``step_count``.

        The objective is the cross-entropy plus ``penalty`` times the estimated LUTs. The penalty is
        applied as a proximal step, so it sets weights to exactly 0.
        """
        parameters, slopes = network.parameters, network.fill_like(0)
        tolerances = self._compute_tolerances(network, penalty) if penalty else []
        momentum, variance = np.zeros((2, len(parameters)), np.float32)
        max_input_widths = self._max_input_widths[network.input_indices].astype(np.float32)
        for step, batch in enumerate(self.generator.integers(len(self._samples), size=step_count)):
            gradient = network.compute_gradient(self._samples[batch], self._targets[batch])
            momentum += (1 - _MOMENTUM) * (gradient - momentum)
            variance += max(1 - _VARIANCE_DECAY, 1 / (step + 1)) * (gradient**2 - variance)
            schedule = min((step + 1) / _WARM_UP_STEPS, 1) * min(2 * (1 - step / step_count), 1)
            step_sizes = rates.parameters * schedule / (np.sqrt(variance) + 1e-7)
            parameters -= step_sizes * momentum
            if penalty:
                if step % _PENALTY_INTERVAL == 0:
                    _update_area_slopes(slopes, network, tolerances)
                shrinkage = step_sizes * slopes.parameters * penalty
                np.minimum(shrinkage, _MAX_SHRINKAGE * rates.parameters, out=shrinkage)
                parameters -= np.minimum(np.maximum(parameters, -shrinkage), shrinkage)
            for layer in network.layers:
                max_widths = max_input_widths if layer is network.layers[0] else MAX_WIDTH
                np.minimum(np.maximum(layer.widths, 1), max_widths, out=layer.widths)
                np.maximum(layer.highs, layer.lows + _MIN_RANGE, out=layer.highs)
        if penalty and step_count:
            self._prune_negligible_weights(network, tolerances)

    def _prune_negligible_weights(self, network: QuantizedNetwork, tolerances: list[Array]) -> None:
        """Zero the weights that only gradient noise keeps from 0, and adjust the biases."""
        values = network.run_forward(self.draw_samples())
        for layer, value, tolerance in zip(network.layers, values, tolerances, strict=True):
            pruned = layer.weights * (abs(layer.weights) < _NEGLIGIBLE_RATIO * tolerance)
            layer.weights[:] -= pruned
            layer.biases[:] += pruned @ value.inputs.mean(axis=1, keepdims=True)

    def _compute_tolerances(self, network: QuantizedNetwork, penalty: float) -> list[Array]:
        """Return, for each weight, the error that costs as much as one of its signed digits."""
        values = network.run_forward(self.draw_samples())
        curvatures, tolerances = network.sample_curvatures(values, self.generator), []
        for layer, value, curvature in zip(network.layers, values, curvatures, strict=True):
            squares = (value.inputs - value.inputs.mean(axis=1, keepdims=True)) ** 2
            weight_curvatures = curvature @ squares.T / squares.shape[1] + 1e-12
            digit_costs = penalty * compute_digit_luts(layer.widths)
            tolerances.append(np.sqrt(2 * digit_costs / weight_curvatures))
        return tolerances


def _update_area_slopes(
    slopes: QuantizedNetwork, network: QuantizedNetwork, tolerances: list[Array]
) -> None:
    """Set ``slopes`` to the derivative of the LUTs by the magnitude of each weight and width.

    A weight's number of signed digits is modelled as a logarithm of its ratio to its tolerance.
    """
    for layer, layer_slopes, tolerance in zip(
        network.layers, slopes.layers, tolerances, strict=True
    ):
        magnitudes, offsets = abs(layer.weights), tolerance / _DIGIT_GAIN
        digit_luts = compute_digit_luts(layer.widths)
        layer_slopes.weights[:] = digit_luts / (np.log(_DIGIT_BASE) * (magnitudes + offsets))
        digit_counts = np.log1p(magnitudes / offsets) / np.log(_DIGIT_BASE)
        layer_slopes.widths[:, 0] = digit_counts.sum(axis=0)
