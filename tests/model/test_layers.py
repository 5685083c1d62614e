"""Multi-layer models in the float reference, the integer model, the hardware and the file."""

import re
from fractions import Fraction

import numpy as np
import pytest

from perceptron_hdl import Format, Inputs
from perceptron_sim import export, gate, load, predict, verify
from perceptron_sim.data.input_encoding import Encoding
from perceptron_sim.model.evaluation import compute_outputs, evaluate_circuit, evaluate_float
from perceptron_sim.model.input_vectors import enumerate_input_rows, generate_test_vectors
from perceptron_sim.model.layers import (
    INPUT,
    AddLayer,
    AffineLayer,
    ArgmaxLayer,
    ClipLayer,
    DenseLayer,
    GatherLayer,
    Layer,
    MeanLayer,
    MultiplyLayer,
    PerceptronLayer,
    RequantizeLayer,
    TableLayer,
)
from perceptron_sim.model.model import Model
from perceptron_sim.model_file import Classifier
from perceptron_sim.model_file.serialization import DATACLASS_TYPES
from perceptron_sim.simulation.fixed_circuit import simulate_circuit
from perceptron_sim.views.pages.network_drawing import render_network_svg
from sample_models import build_gated_network, build_relu_network
from tools import needs_fpga

HALF = Fraction(1, 2)


def build_model(input_count, input_format, *layers):
    inputs = Inputs(input_count, Format.parse(input_format))
    return Model.from_inputs(inputs).append_layers(*layers)


def compute_real_outputs(model, codes):
    units = [model.signal_units[name] for name in model.circuit.drivers]
    return (compute_outputs(model.circuit, np.array(codes)).astype(object) * units).tolist()


def test_relu_network_matches_values_computed_by_hand():
    model = build_relu_network().model
    # x = (1.5, -1): the hidden sums are 1.25 + 0.25, -1.25 and 0.25 + 0.125.
    reference = evaluate_float(model, np.array([[1.5, -1.0]]))
    assert reference.stack_columns(model.get_layer_signals("relu")).tolist() == [[1.5, 0, 0.375]]
    assert reference.stack_columns(model.get_layer_signals("u")).tolist() == [[1.5, 0, 1.25]]
    # The third neuron keeps only multiples of 0.25, so the integer model sees 0.25 for 0.375.
    exact = evaluate_circuit(model.circuit, np.array([[6, -4]]))
    sums = [int(exact.signals[x][0]) * model.signal_units[x] for x in model.get_layer_signals("u")]
    assert (sums, exact.signals["y"].tolist()) == ([1.5, 0, 1], [0])


def test_float_reference_of_relu_network_equals_numpy():
    model, x = build_relu_network().model, np.random.default_rng(0).normal(size=(200, 2))
    hidden = np.maximum(x @ np.array([[1, -1], [-1, 1], [1, 1]]).T / 2 + [0.25, 0, 0.125], 0)
    sums = hidden * [1, 1, 2] + [0, 0, 0.5]
    reference = evaluate_float(model, x)
    assert np.allclose(reference.stack_columns(model.get_layer_signals("u")), sums)
    assert reference.signals["y"].tolist() == sums.argmax(axis=1).tolist()


def test_gate_reports_both_layers_of_relu_network(shell):
    build_relu_network().save("mlp.json")
    result = gate("mlp.json", vcd="mlp.vcd")
    assert (result.neurons, result.depth) == (6, 2)
    assert [neuron.weights for neuron in result.layers[0]] == [(0.5, -0.5), (-0.5, 0.5), (0.5, 0.5)]
    assert [neuron.weights for neuron in result.layers[1]] == [(1, 0, 0), (0, 1, 0), (0, 0, 2)]
    assert result.divergence.cause == "input-rounding"
    assert "rounds and saturates the inputs of its layers" in result.divergence.explanation
    output = shell("gate mlp.json").out
    assert "relu_0 = max(hidden_0, 0)" in output
    assert re.search(r"\n +0 +0 +0.25 +0 +0.125 ", output)  # the inputs, then the hidden sums


def test_predict_classifies_with_relu_network():
    assert predict(build_relu_network(), [[1.5, -1], [-1, 1.5], [1, 1]]).outputs == [0, 1, 2]


def test_drawing_shows_each_layer_of_relu_network():
    svg = render_network_svg(build_relu_network())
    footers = re.findall(r'class="total"[^>]*>([^<]*)<', svg)
    assert footers == ["u"] * 3 + ["max(x, 0)"] * 3 + ["u"] * 3 + ["highest"]


@needs_fpga
@pytest.mark.parametrize(
    ("build", "pipeline"),
    [(build_relu_network, 0), (build_relu_network, 3), (build_gated_network, 0)],
)
def test_exported_network_is_proved(work_directory, build, pipeline):
    export(build(), name="net", output="rtl", pipeline=pipeline)
    assert verify(build(), verilog="rtl/net.v", pipeline=pipeline).result == "proved"


@needs_fpga
def test_export_without_the_activation_is_refuted(work_directory):
    export(build_relu_network(activation=ClipLayer("relu", low=None)), name="net", output="rtl")
    assert verify(build_relu_network(), verilog="rtl/net.v").result == "refuted"


@pytest.mark.parametrize("build", [build_relu_network, build_gated_network])
def test_network_round_trips_through_model_file(work_directory, build):
    build().save("model.json")
    assert load("model.json") == build()


def test_every_layer_kind_has_a_schema_record():
    kinds = {*Layer.__subclasses__(), *DenseLayer.__subclasses__()}
    assert kinds <= set(DATACLASS_TYPES.values())


def test_gated_network_equals_numpy():
    model = build_gated_network().model
    codes = enumerate_input_rows(model.circuit)
    tokens = codes.reshape(-1, 2, 2).transpose(0, 2, 1)
    mixed = tokens @ np.array([[1, -1], [1, 1]]).T
    gated = np.abs(mixed) / 2 * tokens + 3 * tokens - 1
    expected = gated.mean(axis=2) @ np.array([1, -1]) > 0
    assert simulate_circuit(model.circuit, codes).signals["y"].tolist() == expected.tolist()
    assert evaluate_float(model, codes * 1.0).signals["y"].tolist() == expected.tolist()


def test_dense_layer_aligns_inputs_of_different_formats():
    formats = tuple(map(Format.parse, ["SQ2.2", "u3", "UQ0.1"]))
    model = Model(("a", "b", "c"), formats, (DenseLayer("s", ((1, 1, -3),), (2,), (HALF,)),))
    assert compute_real_outputs(model, [[-3, 7, 1]]) == [[(-0.75 + 7 - 1.5) / 2 + 0.25]]
    assert model.row(*model.weighted_nodes) == (0.25, 0.5, 0.5, -1.5)
    rows = enumerate_input_rows(model.circuit)
    assert (len(rows), rows.min(axis=0).tolist()) == (256, [-8, 0, 0])
    simulate_circuit(model.circuit, rows)  # compares every row with the integer model
    assert generate_test_vectors(model.circuit, 32, effort=2).max(axis=0).tolist() == [7, 7, 1]


def test_float_reference_interpolates_table():
    model = build_model(1, "SQ1.1", TableLayer("t", -2, (0, 1, 4, 9), HALF))
    assert compute_real_outputs(model, [[-2], [1]]) == [[0], [4.5]]
    assert evaluate_float(model, np.array([[0.25], [7.0]])).signals["t"].tolist() == [3.25, 4.5]


@pytest.mark.parametrize(
    "options", [{"weight_format": "SQ4.4"}, {"input_format": "s8"}], ids=["weights", "inputs"]
)
def test_rescaling_a_hidden_layer_is_rejected(options):
    with pytest.raises(ValueError, match=f"drop .*`{next(iter(options))}`"):
        gate(build_relu_network(), **options)


def test_raw_input_stage_precedes_every_reader_of_the_inputs():
    model = build_model(1, "s4", ClipLayer("relu"), AddLayer("sum", sources=("relu", INPUT)))
    doubled = model.prepend_layers([AffineLayer("double", (2,))], [Format.parse("s3")])
    assert compute_real_outputs(doubled, [[3], [-2]]) == [[12], [-4]]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([DenseLayer("d", ((1,),), (0,))], "layer 'd': 2 weights are needed"),
        ([DenseLayer("d", ((1, 1),), (0, 0))], "one bias for each neuron"),
        ([DenseLayer("d", ((1,),), (0,), taps=((2,),))], "taps must be input indices from 0 to 1"),
        ([PerceptronLayer("d", ((1, 1),), (0,), (Fraction(0),))], "a unit must be positive"),
        ([ClipLayer("c"), ClipLayer("c")], "two layers have the name 'c'"),
        ([ClipLayer("c", sources=("c",))], "layer 'c' reads 'c', not an earlier layer"),
        ([RequantizeLayer("r", (0, 0, 0), (0,), (1,))], "shifts has 3 values"),
        ([RequantizeLayer("r", (0, 1), (0,), (1,)), ArgmaxLayer("y")], "the same unit"),
        ([TableLayer("t", 0, (1, 2))], "needs a table .* for the codes -8 to 7"),
        ([MultiplyLayer("m")], "it takes two sources, not 1"),
        ([GatherLayer("g", (3,))], "layer 'g': cannot reshape"),
        ([GatherLayer("g", indices=(2,)), MeanLayer("m")], "indices must be from 0 to 1"),
    ],
)
def test_invalid_layer_is_rejected(layers, message):
    with pytest.raises(ValueError, match=message):
        build_model(2, "s4", *layers)


def test_classifier_rejects_encoding_of_another_format():
    model = build_relu_network().model
    with pytest.raises(ValueError, match="differ in their input count or format"):
        Classifier(model, Encoding.create_unscaled(model.inputs, Format.parse("u8")))
