"""The commands with ``layers``: hidden layers that learn by backpropagation."""

import numpy as np
import pytest
from sklearn.datasets import make_circles

from perceptron_sim import CircuitClassifier, export, load, predict, sweep, train
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.model import backprop_learners
from perceptron_sim.options.option_groups import HardwareOptions
from perceptron_sim.simulation.inference import build_inference_core
from perceptron_sim.support.errors import CheckFailed

XOR_ROWS = [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.fixture(scope="module")
def xor_result():
    return train("xor", layers=8)


def build_learner(design=None, **options):
    return resolve_learner(design, HardwareOptions.from_keywords(learner=True, **options))


def test_train_learns_xor_and_saves_an_ordinary_model(xor_result, tmp_path):
    assert (xor_result.converged, xor_result.accuracy, xor_result.float.accuracy) == (True, 1, 1)
    assert ([len(layer) for layer in xor_result.layers], xor_result.hidden) == ([8], 0)
    xor_result.classifier.save(path := tmp_path / "xor.json")
    assert load(path) == xor_result.classifier
    assert load(path).model.depth == 2
    assert predict(path, XOR_ROWS).outputs == [0, 1, 1, 0]


def test_train_detects_a_difference_from_the_integer_model(monkeypatch):
    monkeypatch.setattr(backprop_learners, "HIDDEN_ERROR_MAGNITUDE", 0.25)
    with pytest.raises(CheckFailed, match="differs from the integer model"):
        train("xor", layers=2, epochs=2)


def test_train_traces_the_weights_of_every_layer(tmp_path):
    result = train("xor", layers=(3, 2), epochs=3, keep_trace=True, vcd=tmp_path / "xor.vcd")
    tracks = {track.variable.path: track for track in result.story.waveform.tracks}
    assert tracks["learner.real.layer2.h1.w3"].values[-1] == result.layers[1][1].weights[2]
    assert tracks["learner.real.b"].values[-1] == result.bias
    assert tracks["learner.float.w2"].values[-1] == result.float.weights[1]


def test_estimator_learns_a_curved_boundary_on_unscaled_inputs():
    X, y = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    X = np.rint(X * 1000)
    estimator = CircuitClassifier(layers=(8,), epochs=20, input_format="s16").fit(X, y)
    assert estimator.score(X, y) > 0.97
    assert np.array_equal(estimator.decision_function(X) > 0, estimator.predict(X))


def test_large_model_is_simulated_on_the_core():
    model = build_learner(inputs=30, layers=20).setup.initial_model
    assert build_inference_core(model).parameters.layer_fan_ins == (30, 20)


def test_learner_starts_from_a_trained_model(xor_result):
    setup = build_learner(xor_result).setup
    assert setup.build_model(setup.parameters.weight_rows) == xor_result.classifier.model
    restarted = build_learner(xor_result, from_zero=True, seed=1).setup.parameters
    assert restarted.layer_fan_ins == (2, 8)
    assert restarted.hidden_weights != setup.parameters.hidden_weights


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": 4, "hidden": 4}, "`hidden` cannot be used with `layers`"),
        ({"layers": 4, "weights": "1,1"}, "`weights` cannot be used with `layers`"),
        ({"layers": 4, "steps": True}, "`steps` cannot be used with `layers`"),
        ({"layers": (4, 0)}, "at least one neuron; got 0"),
        ({"layers": (4, 4, 4)}, "one or two hidden layers; got 3"),
        ({"layers": 10**9}, "3,000,000,000 weights, and at most 300,000"),
        ({"layers": 5000}, "at most 4,096 neurons; got 5,000"),
        ({"layers": 4, "core": "parallel"}, "only on the folded core"),
        ({"layers": 4, "multipliers": 5}, "from 1 to 4"),
        ({"layers": 4, "weight_bits": 5}, "round the update of a hidden bias to 0"),
        ({"multipliers": 2}, "`multipliers` requires `layers`"),
    ],
)
def test_train_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        train("xor", **options)


def test_learner_rejects_invalid_options(xor_result):
    for design, options, message in [
        (xor_result, {"layers": 4}, "has `layers=8`"),
        (xor_result, {"seed": 1}, "`seed` is for random weights"),
        ("and", {"layers": 4}, "no hidden ReLU layers to start from"),
        (None, {"inputs": 2, "multipliers": 2}, "add `layers`"),
        (None, {"inputs": 2, "layers": 10**9}, "at most 300,000"),
    ]:
        with pytest.raises(ValueError, match=message):
            build_learner(design, **options)


def test_sweep_rejects_layers():
    with pytest.raises(ValueError, match="drop `layers`"):
        sweep(XOR_ROWS * 5, [0, 1, 1, 0] * 5, layers=4)


def test_equations_state_that_logic_inputs_are_bipolar(xor_result, shell, work_directory):
    xor_result.classifier.save("xor.json")
    assert "an input of 0 counts as −1" in shell("gate xor.json").words
    export(xor_result, name="net", output=".")
    assert "0 stands for -1" in (work_directory / "net.v").read_text()
