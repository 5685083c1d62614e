from fractions import Fraction

import numpy as np
import pytest

from perceptron_hdl import Format, Inputs
from perceptron_sim.model.exact_numbers import parse_exact_number, parse_exact_numbers
from perceptron_sim.model.learner_setup import configure_learner
from perceptron_sim.model.model import Model
from perceptron_sim.model.quantization import quantize_output_layer


def build_neuron(text, input_format="u1", unit=None):
    *weights, bias = parse_exact_numbers(text, "weight")
    model = Model.from_inputs(Inputs(len(weights), Format.parse(input_format))).append_output_rows(
        [(bias, *weights)]
    )
    return model.map_weights(lambda row: row, unit)


def test_decimal_weights_are_represented_exactly():
    model = build_neuron("0.5, 0.5, -0.6")
    assert (model.get_weight_codes(*model.output_nodes), model.units["y"]) == (
        (-6, 5, 5),
        Fraction(1, 10),
    )


def test_binary_unit_rounds_ties_to_even():
    model = build_neuron("0.25, 0.75, -1.25", unit=Fraction(1, 2))
    assert model.get_weight_codes(*model.output_nodes) == (-2, 0, 2)


@pytest.mark.parametrize("value", [0.1, "0.1", " 1/10 ", "1e-1", np.float32(0.1), np.array([0.1])])
def test_parse_exact_number_reads_one_tenth_in_any_form(value):
    assert parse_exact_number(value, "it") == Fraction(1, 10)


def test_learner_from_zero_has_step_of_one():
    setup = configure_learner(build_neuron("0, 0", "SQ3.5"), Fraction(37, 100))
    assert (setup.unit, setup.parameters.step) == (Fraction(37, 3200), 1)


def test_unit_divides_update_and_initial_weights():
    setup = configure_learner(build_neuron("0.25, -0.6"), Fraction(1, 10))
    assert (setup.unit, setup.parameters.step) == (Fraction(1, 20), 2)


def test_quantize_output_layer_uses_full_width():
    narrow = quantize_output_layer(build_neuron("30, 9, -100"), 4)
    assert (narrow.get_weight_codes(*narrow.output_nodes), narrow.units["y"]) == ((-6, 2, 1), 16)
