from dataclasses import replace
from fractions import Fraction

import numpy as np

from perceptron_hdl import Format, Inputs
from perceptron_sim.data.input_encoding import EncodedRows, Encoding
from perceptron_sim.model.learner_setup import configure_learner, create_zero_model
from perceptron_sim.model.model import Model
from perceptron_sim.simulation.samples import Samples
from perceptron_sim.training.weight_quantization import minimize_weight_width, round_to_width


def quantize_row(row, x, targets, margin=0, scale=1.0):
    """Return the saved bias and weight of a neuron with one input."""
    input_format, codes = Format.parse("s8"), np.array(x)[:, None]
    features = Inputs(1, input_format).circuit
    setup = configure_learner(
        create_zero_model(Model.from_circuit(features)), Fraction(1), Fraction(margin)
    )
    encoded, encoding = (
        EncodedRows(codes * 1.0, codes, 0, 0),
        Encoding.create_unscaled(["x"], input_format),
    )
    encoding = replace(encoding, inputs=(replace(encoding.inputs[0], scale=scale),))
    samples = Samples(encoded, np.uint8(targets), encoding, features)
    rows, shift = minimize_weight_width(setup, np.array([row], object), samples)
    return (rows[0] << shift).tolist()


def test_rounding_up_does_not_exceed_width():
    rows, shift = round_to_width(np.array([[127, -100, 9]], object), 4)
    assert (rows.tolist(), shift) == ([[4, -3, 0]], 5)


def test_rounding_preserves_rare_class_recall():
    counts = [950, 30, 20]
    bias, weight = quantize_row(
        [-900, 10], np.repeat([0, 100, 100], counts), np.repeat([0, 0, 1], counts)
    )
    assert bias + 100 * weight > 0


def test_width_is_minimal_for_accuracy_and_margin():
    assert quantize_row([-300, 100], [0, 6], [0, 1]) == [-256, 128]
    assert quantize_row([-300, 100], [0, 6], [0, 1], margin=300) == [-288, 96]


def test_weak_weight_of_scaled_input_is_preserved():
    # These samples need only the bias, but a reading of 400 must still give class 1.
    assert quantize_row([-1000, 5], [0, 6], [0, 0])[1] == 0
    bias, weight = quantize_row([-1000, 5], [0, 6], [0, 0], scale=3.0)
    assert bias + 400 * weight > 0 > bias + 100 * weight
