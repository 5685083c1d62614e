"""``convert`` with ``max_loss``: its parts, and the accuracy of its circuits on new rows."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from onnx_graphs import build_network, draw_rows
from perceptron_hdl import Format
from perceptron_sim import convert, predict
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.data.labels import NO_LABEL
from perceptron_sim.frontends.networks.float_graph import classify_scores
from perceptron_sim.frontends.networks.input_quantization import fit_network_encoding
from perceptron_sim.frontends.raw_inputs import build_raw_encoding
from perceptron_sim.model.evaluation import evaluate_circuit
from perceptron_sim.training.compression import compressor, penalty_search
from perceptron_sim.training.compression.compressor import check_accuracy_loss
from perceptron_sim.training.compression.distillation_data import Teacher, augment_rows
from perceptron_sim.training.compression.fine_tuning import FineTuner
from perceptron_sim.training.compression.input_quantizers import (
    align_input_quantizers,
    fit_scaled_encoding,
)
from perceptron_sim.training.compression.loss_estimation import LossEstimator
from perceptron_sim.training.compression.network_lowering import build_classifier
from perceptron_sim.training.compression.quantized_network import compute_probabilities
from perceptron_sim.training.compression.weight_rounding import (
    round_to_signed_digits,
    round_weights,
)

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")


@pytest.fixture(autouse=True)
def short_stages(monkeypatch):
    monkeypatch.setattr(penalty_search, "STAGE_STEPS", 60)
    monkeypatch.setattr(compressor, "_TRAINING_SAMPLES", 4096)
    monkeypatch.setattr(compressor, "_VALIDATION_SAMPLES", 4096)


def create_tuner(rows, sizes):
    """Return a tuner for a random network with layers of ``sizes`` neurons."""
    generator, stack, activations = np.random.default_rng(0), [], rows.T
    for size in sizes:
        weights = generator.normal(size=(size, len(activations))) / activations.std()
        stack.append((weights, -weights @ activations.mean(axis=1)))
        sums = weights @ activations + stack[-1][1][:, None]
        activations = sums.clip(0)
    return FineTuner(Teacher.from_stack(stack, rows, classify_scores(sums.T)), rows, generator)


def fit_mlp(x, y, sizes, **keywords):
    network = MLPClassifier(sizes, learning_rate_init=0.02, max_iter=40, random_state=0, **keywords)
    return make_pipeline(StandardScaler(), network).fit(x, y)


def make_integer_blobs(row_count):
    """Return three classes of signed integers, with a constant column."""
    x, y = make_blobs(row_count, 5, centers=3, cluster_std=4, random_state=2)
    return np.c_[np.rint(x), np.full(row_count, 7)], y


def make_uncentred_moons(row_count):
    x, y = make_moons(row_count, noise=0.25, random_state=0)
    return x * [0.01, 300] + [5, -4000], y


@pytest.mark.parametrize(
    ("value", "tolerance", "expected"),
    [(0.9, 1, 0), (-7.1, 1.2, -8), (7.1, 0.5, 7), (0.7, 0.3, 0.5), (85, 1e-3, 85), (0, 1e-9, 0)],
)
def test_signed_digit_is_added_only_if_it_saves_more_than_the_tolerance(value, tolerance, expected):
    assert round_to_signed_digits(value, tolerance) == expected


@pytest.mark.parametrize("field", ["weights", "biases", "lows", "highs"])
def test_gradient_matches_finite_differences(field):
    tuner = create_tuner(np.random.default_rng(1).normal(size=(256, 3)), (4, 3))
    network, samples = tuner.create_network(), tuner.draw_samples()
    for layer in network.layers:
        layer.widths[:], layer.lows[:], layer.highs[:] = 20, layer.lows / 3, layer.highs / 3
    targets, gradient = tuner.teacher.predict_probabilities(samples), network.copy()
    gradient.parameters[:] = network.compute_gradient(samples, targets)

    def compute_loss(offset):
        shifted = network.copy()
        getattr(shifted.layers[0], field)[1, 0] += offset
        probabilities = compute_probabilities(shifted.run_forward(samples)[-1].sums.astype(float))
        return -(targets * np.log(probabilities)).sum(axis=0).mean()

    expected = (compute_loss(1e-3) - compute_loss(-1e-3)) / 2e-3
    assert getattr(gradient.layers[0], field)[1, 0] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("sizes", [(1,), (6, 1), (6, 5, 3)])
@pytest.mark.parametrize("is_whole", [False, True])
def test_integer_model_computes_the_rounded_network(sizes, is_whole):
    rows = np.random.default_rng(1).normal(-9, 20, (512, 4))
    rows = np.rint(rows) if is_whole else rows
    tuner, dataset = create_tuner(rows, sizes), load_unlabelled_array(rows)
    network, encoding = tuner.create_network(3), fit_network_encoding(dataset, 8)
    network.layers[0].widths[0] = 1
    if is_whole:
        input_layer = align_input_quantizers(network, tuner.teacher, tuner.draw_samples())
    else:
        encoding, input_layer = fit_scaled_encoding(network, tuner.teacher, encoding)
    round_weights(network, tuner, 1e-4, 2)
    encoding = replace(encoding, classes=("a", "b", "c")[: max(sizes[-1], 2)])
    model = build_classifier(network, encoding, input_layer, Fraction(1, 1024)).model
    actual = evaluate_circuit(model.circuit, encoding.encode(dataset).codes).signals["y"]
    scores = network.run_forward(tuner.teacher.standardize_rows(rows))[-1].sums
    assert len(set(actual)) > 1
    assert not encoding.encode(dataset).clipped
    assert np.mean(actual == classify_scores(scores.T)) > 0.99


def test_augmented_rows_keep_the_range_and_the_integer_columns():
    rows = np.c_[np.arange(50) % 2, np.linspace(3, 4, 50)]
    augmented = augment_rows(rows, 1000, np.random.default_rng(0))
    assert set(augmented[:, 0]) == {0, 1}
    assert len(set(augmented[:, 1])) > 500
    assert (augmented[:, 1].min(), augmented[:, 1].max()) == (3, 4)


def test_estimator_rejects_a_damaged_network():
    rows = np.random.default_rng(1).normal(size=(512, 3))
    tuner = create_tuner(rows, (4, 3))
    estimator = LossEstimator(
        tuner.teacher, load_unlabelled_array(rows), 256, 2048, 0.01, tuner.generator
    )
    network = tuner.create_network(10)
    assert estimator.compute_budget_ratio(network) < 0.2
    network.layers[0].weights[:, 0] = 0
    assert estimator.compute_budget_ratio(network) > 1


@pytest.mark.parametrize(
    ("make_rows", "sizes", "is_scaled"),
    [(make_uncentred_moons, (24, 12), True), (make_integer_blobs, (32,), False)],
)
def test_circuit_is_pruned_and_keeps_its_accuracy_on_new_rows(make_rows, sizes, is_scaled):
    x, y = make_rows(10_400)
    source, reports = fit_mlp(x[:400], y[:400], sizes), []
    result = convert(
        source, x[:400], y[:400], max_loss=2, progress=lambda *report: reports.append(report)
    )
    accuracy = np.mean(np.array(predict(result, x[400:]).outputs) == y[400:])
    assert accuracy >= source.score(x[400:], y[400:]) - 0.02
    weight_count = sum(layer.weights or 0 for layer in result.layers)
    assert weight_count < sum(weights.size for weights in source[-1].coefs_) / 3
    assert result.classifier.encoding.scaled == is_scaled
    assert reports == sorted(reports)
    assert reports[-1] == (100, 100)


def test_seed_determines_the_model(monkeypatch):
    monkeypatch.setattr(penalty_search, "STAGE_STEPS", 10)
    x, y = make_uncentred_moons(200)
    source = fit_mlp(x, y, (4,))
    first, second, third = (
        convert(source, x, y, max_loss=10, seed=seed).classifier.to_text() for seed in (0, 0, 1)
    )
    assert first == second != third


def test_source_weights_are_rounded_if_no_trained_stage_is_accurate_enough(monkeypatch):
    monkeypatch.setattr(penalty_search, "_MAX_STAGES", 0)
    x, y = make_uncentred_moons(400)
    source = fit_mlp(x, y, (8,))
    result = convert(source, x, y, max_loss=0.05)
    assert np.mean(np.array(predict(result, x).outputs) == source.predict(x)) > 0.98


def test_unreachable_loss_saves_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(penalty_search, "_MAX_STAGES", 0)
    monkeypatch.setattr(penalty_search, "_FALLBACK_FACTORS", (1e6,))
    x, y = make_uncentred_moons(200)
    with pytest.raises(ValueError, match="no circuit was found within `max_loss=1` on 150 rows"):
        convert(fit_mlp(x, y, (8,)), x, y, max_loss=1, output=tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("add_block", "cause"),
    [
        (lambda g, h: g.Tanh(h), "has an activation other than ReLU"),
        (lambda g, h: g.Mul(h, g.Relu(h)), "(multiplies two signals|has a skip connection)"),
        (lambda g, h: g.Add(h, g.add_dense(g.Relu(h), 8, 8)), "has a skip connection"),
    ],
)
def test_other_architecture_is_refused_with_its_cause(add_block, cause):
    with pytest.raises(ValueError, match=f"stack of dense ReLU layers, but layer '.*' {cause}"):
        convert(build_network(add_block), draw_rows(100), np.arange(100) % 3, max_loss=1)


@pytest.mark.parametrize(
    ("sizes", "has_labels", "keywords", "message"),
    [
        ((2,), False, {"max_loss": 1}, "`max_loss` needs labels on at least 50 rows"),
        ((2,), True, {"max_loss": 0}, "`max_loss` must be above 0 and below 100"),
        ((2,), True, {"max_loss": 1, "min_agreement": 0.9}, "give one"),
        ((1025,), True, {"max_loss": 1}, "up to 1,024 inputs and neurons; got 1,025"),
    ],
)
def test_invalid_request_is_refused(sizes, has_labels, keywords, message):
    x, y = make_uncentred_moons(100)
    with pytest.raises(ValueError, match=message):
        convert(fit_mlp(x, y, sizes), x, y if has_labels else None, **keywords)


def test_held_out_loss_fails_only_beyond_sampling_error(caplog):
    labels = np.r_[np.zeros(500, int), np.full(500, NO_LABEL)]
    expected, indices = np.zeros(1000, int), np.arange(1000)
    check_accuracy_loss(1 * (indices < 5), expected, labels, 1)
    assert not caplog.records
    check_accuracy_loss(1 * (indices < 8), expected, labels, 1)
    assert "loses 1.60 points" in caplog.text
    with pytest.raises(ValueError, match=r"loses 4\.00 points of accuracy on 500 held-out rows"):
        check_accuracy_loss(1 * (indices < 20), expected, labels, 1)


def test_raw_format_is_checked_against_spread_of_column_not_its_step():
    rows = np.random.default_rng(1).normal(size=(512, 2))
    tuner = create_tuner(rows, (3, 1))
    encoding = fit_network_encoding(load_unlabelled_array(rows), 8)
    encoding, _ = fit_scaled_encoding(tuner.create_network(6), tuner.teacher, encoding)
    assert max(column.scale for column in encoding.inputs) < 1 / 4
    assert not build_raw_encoding(encoding, Format.parse("SQ4.4")).scaled
    with pytest.raises(ValueError, match="has steps of 1,"):
        build_raw_encoding(encoding, Format.parse("SQ4.0"))
