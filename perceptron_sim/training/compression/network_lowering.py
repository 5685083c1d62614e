"""Converts a network with rounded weights to the layers of a ``Model``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from perceptron_hdl.feature_maps import make_input_names

from ...data.input_encoding import Encoding
from ...model.code_arrays import Array
from ...model.layers import (
    ArgmaxLayer,
    ClipLayer,
    DenseLayer,
    GatherLayer,
    Layer,
    PerceptronLayer,
    RequantizeLayer,
)
from ...model.model import Model
from ...model_file import Classifier
from .quantized_network import QuantizedNetwork
from .weight_rounding import compute_weight_units

_TWO = Fraction(2)


def build_classifier(
    network: QuantizedNetwork,
    encoding: Encoding,
    input_layer: RequantizeLayer,
    score_step: Fraction,
) -> Classifier:
    """Return the model of ``network``, whose hidden neurons have values from 0 to 1.

    Parameters
    ----------
    encoding, input_layer
        Together they give the codes of the network's inputs. The format has no fraction bits.
    score_step
        The resolution at which the scores are compared, which is a power of two.
    """
    layers: list[Layer] = []
    if len(network.input_indices) < len(encoding.inputs):
        layers.append(GatherLayer("used_inputs", indices=(*network.input_indices.tolist(),)))
    layers.append(input_layer)
    input_units, first_codes = [_TWO**shift for shift in input_layer.shifts], input_layer.lows
    weight_units = compute_weight_units(network)
    for number, (layer, units) in enumerate(zip(network.layers, weight_units, strict=True), 1):
        # The gains and offsets map input codes to output codes, or to scores.
        gains = _round_gains(layer.weights / units)
        offsets = (layer.biases + layer.weights.astype(float) @ layer.lows)[:, 0]
        if number == len(network.layers):
            offsets = offsets - gains @ first_codes
            max_magnitudes = np.abs(first_codes) + layer.max_codes[:, 0]
            layers += _build_output_layers(gains, offsets, input_units, max_magnitudes, score_step)
            break
        following = network.layers[number]
        offsets = offsets / following.steps[:, 0] + 0.5 - gains @ first_codes
        max_codes = tuple(map(int, following.max_codes[:, 0]))
        output_units = [Fraction(1, max_code + 1) for max_code in max_codes]
        dense = _build_dense_layer(f"dense{number}", gains, offsets, input_units, output_units)
        shifts = tuple(
            _compute_exponent(output_unit / (weight_unit * min(input_units)))
            for output_unit, weight_unit in zip(output_units, dense.weight_units, strict=True)
        )
        layers += [
            dense,
            RequantizeLayer(f"{dense.name}_code", shifts, (0,), max_codes),
            ClipLayer(f"relu{number}", Fraction(0), Fraction(1)),
        ]
        input_units, first_codes = output_units, (0,) * len(output_units)
    input_count = len(encoding.inputs)
    model = Model(make_input_names(input_count), (encoding.format,) * input_count, (*layers,))
    return Classifier(model, encoding)


def _round_gains(gains: Array) -> Array:
    """Remove the float32 rounding errors from ``gains``, which are sums of few powers of two."""
    mantissas, exponents = np.frexp(gains.astype(float))
    return np.asarray(np.ldexp(np.rint(np.ldexp(mantissas, 18)), exponents - 18))


def _compute_exponent(power_of_two: Fraction) -> int:
    return power_of_two.numerator.bit_length() - power_of_two.denominator.bit_length()


def _find_resolution(values: Sequence[Fraction]) -> Fraction:
    """Return the largest power of two, up to 1, that divides all of the dyadic ``values``."""
    return Fraction(1, max((value.denominator for value in values), default=1))


def _build_dense_layer(
    name: str,
    gains: Array,
    offsets: Array,
    input_units: Sequence[Fraction],
    output_units: Sequence[Fraction],
    shares_unit: bool = False,
) -> DenseLayer:
    """Return the layer whose sums are ``gains @ codes + offsets`` times ``output_units``.

    An offset is rounded down to the resolution of its gains, which leaves the floor of the sum
    unchanged. With ``shares_unit``, all neurons get one weight unit.
    """
    taps = [np.flatnonzero(row).tolist() or [0] for row in gains]
    rows, biases, weight_units, common_unit = [], [], [], min(input_units)
    for row, row_taps, offset, unit in zip(gains, taps, offsets, output_units, strict=True):
        resolution = _find_resolution([Fraction(row[tap]) for tap in row_taps])
        biases.append(math.floor(offset / resolution) * resolution * unit / common_unit)
        rows.append([Fraction(row[tap]) * unit / input_units[tap] for tap in row_taps])
        weight_units.append(_find_resolution([*rows[-1], biases[-1]]))
    if shares_unit:
        weight_units = [min(weight_units)] * len(rows)
    pairs = zip(rows, weight_units, strict=True)
    return DenseLayer(
        name,
        tuple(tuple(int(weight / unit) for weight in row) for row, unit in pairs),
        tuple(int(bias / unit) for bias, unit in zip(biases, weight_units, strict=True)),
        tuple(weight_units),
        tuple(map(tuple, taps)),
    )


def _build_output_layers(
    gains: Array,
    offsets: Array,
    input_units: Sequence[Fraction],
    max_magnitudes: Array,
    score_step: Fraction,
) -> list[Layer]:
    """Return the layers that compute the scores and decide the class.

    ``max_magnitudes`` bounds each input's code, so that the scores never saturate.
    """
    count = len(gains)
    if count == 1:  # The floor of the sum is at least 0 exactly if the sum is.
        dense = _build_dense_layer("y", gains, offsets, input_units, [Fraction(1)])
        return [PerceptronLayer(**vars(dense), tie=1)]
    dense = _build_dense_layer(
        "u",
        gains / float(score_step),
        offsets / float(score_step),
        input_units,
        [score_step] * count,
        shares_unit=True,
    )
    shift = _compute_exponent(score_step / (dense.weight_units[0] * min(input_units)))
    layers: list[Layer] = [replace(dense, signal_names=tuple(f"u{k}" for k in range(count)))]
    if shift > 0:
        limit = math.ceil((abs(gains) @ max_magnitudes + abs(offsets)).max() / score_step) + 1
        layers.append(RequantizeLayer("u_code", (shift,), (-limit,), (limit,)))
    return [*layers, ArgmaxLayer("y")]
