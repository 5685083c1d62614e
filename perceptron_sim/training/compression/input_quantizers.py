"""Converts the quantizers that a network has learned for its inputs to an encoding and shifts."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from perceptron_hdl import Format
from perceptron_hdl.feature_maps import MAX_INPUT_BITS

from ...data.input_encoding import Encoding
from ...model.code_arrays import Array
from ...model.layers import RequantizeLayer
from .distillation_data import Teacher
from .quantized_network import QuantizedNetwork

_LAYER_NAME = "input_code"


def align_input_quantizers(
    network: QuantizedNetwork, teacher: Teacher, samples: Array
) -> RequantizeLayer:
    """Replace each input's quantizer by a shift and a saturation of the raw integer, in place.

    It takes those whose result correlates best with the learned quantizer's on ``samples``.
    """
    layer, learned_values = network.layers[0], network.run_forward(samples)[0].inputs
    steps, max_codes, choices = layer.steps[:, 0], layer.max_codes[:, 0], []
    for index, column in enumerate(network.input_indices):
        mean, deviation = teacher.means[column], teacher.deviations[column]
        raw = np.rint(samples[column] * deviation + mean).astype(int)
        learned, max_code = learned_values[index], int(max_codes[index])
        centre = float(layer.lows[index, 0] + layer.highs[index, 0]) / 2 * deviation + mean
        lower_shift = max(math.floor(math.log2(steps[index] * deviation)), 0)
        candidates = []
        for shift, offset in product((lower_shift, lower_shift + 1), (0, -1, 1)):
            low = round((centre + 0.5) / 2**shift - (max_code + 1) / 2) + offset
            low = max(low, raw.min() >> shift)
            codes = (raw >> shift).clip(low, low + max_code)
            covariance = np.cov(codes, learned, bias=True)
            slope = covariance[0, 1] / (covariance[0, 0] or 1)
            intercept = learned.mean() - slope * (codes.mean() - low)
            candidates.append((slope * covariance[0, 1], shift, int(low), slope, intercept))
        _, shift, low, slope, intercept = max(candidates, key=lambda candidate: candidate[0])
        choices.append((shift, low, low + max_code))
        # A code stands for the middle of the integers that it covers.
        step = 2**shift / deviation
        first_value = ((low << shift) + (2**shift - 1) / 2 - mean) / deviation
        layer.lows[index], layer.highs[index] = first_value, first_value + step * max_code
        layer.biases[:, 0] += layer.weights[:, index] * (intercept - slope / step * first_value)
        layer.weights[:, index] *= slope / step
    return RequantizeLayer(_LAYER_NAME, *zip(*choices, strict=True))


def fit_scaled_encoding(
    network: QuantizedNetwork, teacher: Teacher, encoding: Encoding
) -> tuple[Encoding, RequantizeLayer]:
    """Return ``encoding`` rescaled so that a shift and a saturation give each input's quantizer.

    The ports still cover the ranges of ``encoding``. The learned range of an input starts at code
    0, so that saturating to it needs no comparator.
    """
    layer, columns = network.layers[0], network.input_indices
    centres, scales = np.array([(item.centre, item.scale) for item in encoding.inputs]).T
    limits = centres + scales * np.array(encoding.format.value_limits, float)[:, None]
    # An unused input keeps its range, in two steps.
    origins, steps, max_codes = centres, (limits[1] - limits[0]) / 2, layer.max_codes[:, 0]
    steps[columns] = layer.steps[:, 0] * teacher.deviations[columns]
    origins[columns] = layer.lows[:, 0] * teacher.deviations[columns] + teacher.means[columns]
    origins[columns] -= steps[columns] / 2
    magnitudes = abs(limits - origins).max(axis=0) / steps
    magnitudes[columns] = np.maximum(magnitudes[columns], max_codes + 1)
    widths = (np.ceil(np.log2(magnitudes)).astype(int) + 1).clip(max=MAX_INPUT_BITS)
    format_width = int(widths[columns].max())
    shifts, inputs = format_width - widths, []
    for item, origin, step in zip(encoding.inputs, origins, steps / 2.0**shifts, strict=True):
        scale = float(f"{step:.5g}")  # short enough to copy into firmware
        centre = round(float(origin) + scale / 2, 3 - math.floor(math.log10(scale)))
        inputs.append(replace(item, centre=centre + 0.0, scale=scale))
    return (
        replace(encoding, inputs=tuple(inputs), format=Format(True, format_width, 0)),
        RequantizeLayer(
            _LAYER_NAME, (*shifts[columns].tolist(),), (0,) * len(columns), (*map(int, max_codes),)
        ),
    )
