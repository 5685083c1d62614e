"""The float reference follows the gradient, and the integer model follows the stated rounding."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from core_bench import ReferenceBackpropLearner
from perceptron_hdl import Format, Inputs
from perceptron_sim.model import loop_runner
from perceptron_sim.model.backprop_learners import BackpropFloatLearner, BackpropIntegerLearner
from perceptron_sim.model.backprop_setup import (
    configure_backprop,
    create_random_network,
    extract_backprop_network,
)
from perceptron_sim.model.evaluation import IntegerModel, compute_outputs
from perceptron_sim.model.layers import AffineLayer, ClipLayer, DenseLayer, RequantizeLayer
from perceptron_sim.model.model import Model
from perceptron_sim.model.relu_extraction import extract_relu_network
from sample_networks import make_backprop_parameters

MARGIN, ACTIVATION_LIMIT = 50, 2


def compute_hinge_loss(layers, x, target):
    for layer in layers:
        u = layer @ np.append(1, x)
        x = u.clip(0, ACTIVATION_LIMIT)
    lead = u[0] * (2 * target - 1) if len(u) == 1 else u[target] - np.delete(u, target).max()
    return max(0, MARGIN - lead)


@pytest.mark.parametrize("sizes", [(3, 6, 1), (3, 6, 4), (2, 6, 5, 3)])
def test_float_reference_matches_finite_differences(sizes):
    rng, rate, step = np.random.default_rng(0), 0.01, 1e-6
    layers = [rng.normal(size=(size, fan_in + 1)) for fan_in, size in pairwise(sizes)]
    learner = BackpropFloatLearner(
        layers, rate=rate, margin=MARGIN, activation_limit=ACTIVATION_LIMIT
    )
    first_layer_gradients = []
    for target in 0, 1, 1, 0:
        x, weights, gradient = rng.normal(size=sizes[0]), learner.weights.copy(), []
        for offset in np.eye(len(weights)) * step:
            losses = []
            for shifted in weights + offset, weights - offset:
                learner.weights[:] = shifted
                losses.append(compute_hinge_loss(learner.layers, x, target))
            gradient.append((losses[0] - losses[1]) / (2 * step))
        learner.weights[:] = weights
        learner.learn_rows(x[None], np.array([target], np.uint8))
        assert (weights - learner.weights) / rate == pytest.approx(gradient, abs=1e-6)
        first_layer_gradients += gradient[: layers[0].size]
    assert any(first_layer_gradients)


@pytest.mark.parametrize(
    ("sizes", "changes"),
    [
        ((3, 4, 1), {"tie": 1, "feature_shift": 1}),
        ((2, 4, 3, 3), {"step": Fraction(7, 5)}),
        ((2, 3, 1), {"weight_bits": 100}),
    ],
)
def test_integer_model_matches_reference(sizes, changes):
    parameters, rng = make_backprop_parameters(sizes, **changes), np.random.default_rng(0)
    model, reference = BackpropIntegerLearner(parameters), ReferenceBackpropLearner(parameters)
    for codes in rng.integers(-8, 8, (150, sizes[0])).tolist():
        target = int(rng.integers(parameters.class_count))
        sums, y, _ = reference.run_step(codes, target, True, parameters.margin)
        assert model.run_step(codes, target) == (tuple(sums) if len(sums) > 1 else sums[0], y)
        assert (model.weights.tolist(), model.saturated) == (reference.weights, reference.saturated)


def test_compiled_loop_matches_interpreter(monkeypatch):
    parameters, rng = make_backprop_parameters((3, 5, 4, 3)), np.random.default_rng(0)
    codes, targets = rng.integers(-8, 8, (200, 3), np.int8), rng.integers(0, 3, 200, np.uint8)
    weights = []
    for threshold in 10**12, 0:
        monkeypatch.setattr(loop_runner, "JIT_THRESHOLD", threshold)
        model = BackpropIntegerLearner(parameters)
        model.learn_rows(codes, targets)
        weights.append(model.weights.tolist())
    assert weights[0] == weights[1]


@pytest.mark.parametrize(("input_format", "input_one"), [("SQ3.5", 32), ("u8", 128), ("s4", 2)])
def test_model_computes_the_sums_of_the_core(input_format, input_one):
    inputs = Inputs(3, Format.parse(input_format))
    network = create_random_network(Model.from_inputs(inputs), input_one, (5, 4), 3, seed=1)
    setup = configure_backprop(network, Fraction(1, 1024))
    model, limits = setup.initial_model, inputs.format.code_range
    codes = np.random.default_rng(0).integers(limits.low, limits.high + 1, (50, 3))
    sums = IntegerModel(model.circuit, sums=["u0", "u1", "u2"])(codes, {}).sums
    expected = BackpropIntegerLearner(setup.parameters).classify_rows(codes).sums
    assert np.array_equal(np.transpose(list(sums.values())), expected)
    assert model.get_sum_unit(model.output_nodes[0]) == setup.sum_unit
    restored = configure_backprop(extract_backprop_network(model), setup.rate)
    assert restored.parameters == setup.parameters


def build_relu_model(*extra_layers):
    rng = np.random.default_rng(0)
    weights = tuple(map(tuple, rng.integers(-30, 30, (8, 3)).tolist()))
    model = Model.from_inputs(Inputs(3, Format.parse("u6"))).append_layers(
        AffineLayer("centred", (1, 2, 3), (-32, -64, -96)),
        DenseLayer("dense", weights, (100,) * 8, tuple(Fraction(1, n) for n in range(3, 11))),
        ClipLayer("relu"),
        RequantizeLayer("narrow", (4,), (0,), (127,)),
        *extra_layers,
    )
    return model.append_output_codes(rng.integers(-9, 9, (3, 9)).tolist(), Fraction(1, 512))


def test_extracted_network_agrees_with_its_model():
    model, codes = build_relu_model(), np.random.default_rng(0).integers(0, 64, (500, 3))
    setup = configure_backprop(extract_relu_network(model, 16), Fraction(1, 512))
    y = BackpropIntegerLearner(setup.parameters).classify_rows(codes).y
    assert len(set(y)) > 1
    assert np.mean(y == compute_outputs(model.circuit, codes)[:, 0]) > 0.98


@pytest.mark.parametrize("highs", [(3,), (3, 31, 7)])
def test_extracted_network_keeps_input_saturation(highs):
    model, codes = build_relu_model(), np.random.default_rng(0).integers(0, 64, (500, 3))
    layer = RequantizeLayer("input_code", (1,), (2,), highs)
    model = model.prepend_layers([layer], model.input_formats)
    learner_model = configure_backprop(
        extract_relu_network(model, 16), Fraction(1, 512)
    ).initial_model
    features = extract_backprop_network(learner_model).input_model.circuit
    assert (compute_outputs(features, codes) == codes.clip(4, 2 * np.array(highs) + 1)).all()


def test_extraction_rejects_other_activations():
    with pytest.raises(ValueError, match="is neither affine nor a ReLU"):
        extract_relu_network(build_relu_model(ClipLayer("bounded", Fraction(-1), Fraction(1))), 16)
