"""The agreement of the chosen widths on rows that the search never saw."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_classification
from sklearn.neural_network import MLPClassifier

from onnx_graphs import NETWORKS, GraphWriter, build_network, build_relu_network, draw_rows
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.frontends.networks.float_graph import classify_scores
from perceptron_sim.frontends.networks.graph_quantization import GraphQuantizer
from perceptron_sim.frontends.networks.input_quantization import fit_network_encoding
from perceptron_sim.frontends.networks.onnx_file import load_onnx_model
from perceptron_sim.frontends.networks.onnx_import import import_onnx_model
from perceptron_sim.frontends.networks.range_statistics import RangeStatistics
from perceptron_sim.frontends.networks.sklearn_import import import_sklearn_classifier
from perceptron_sim.frontends.networks.width_search import WidthSearch, compute_disagreement_budget
from perceptron_sim.frontends.sklearn_estimators import FittedClassifier


def search_widths(network, rows, min_agreement=0.99):
    quantizer = GraphQuantizer(network.graph, load_unlabelled_array(rows))
    budget = compute_disagreement_budget(min_agreement, len(rows) // 3)
    return WidthSearch(quantizer, rows, budget).find_narrowest()


def measure_agreement(network, quantized, rows):
    return np.mean(classify_scores(quantized.compute_scores(rows)) == network.predict_indices(rows))


@pytest.mark.parametrize("name", ["mlp", "batchnorm", "mixer", "gmlp"])
def test_pytorch_export_agrees_on_new_rows(name):
    x, is_new = load_digits().data, np.arange(1797) % 3 == 0
    network = import_onnx_model(load_onnx_model(NETWORKS / f"digits_{name}.onnx")[0])
    quantized = search_widths(network, x[~is_new][:300])
    assert measure_agreement(network, quantized, x[is_new]) >= 0.99


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("transform", [np.positive, np.exp], ids=["normal", "heavy_tailed"])
def test_overfitted_network_agrees_on_new_rows(transform):
    x, y = make_classification(5000, 20, n_informative=10, n_classes=4, flip_y=0.2, random_state=0)
    x = transform(x / x.std(axis=0))
    estimator = MLPClassifier((48,), learning_rate_init=0.02, max_iter=150, random_state=0)
    assert estimator.fit(x[:300], y[:300]).score(x[:300], y[:300]) > 0.99
    network = import_sklearn_classifier(FittedClassifier(estimator), x[:300])
    assert measure_agreement(network, search_widths(network, x[:300]), x[300:]) >= 0.99


def test_lower_agreement_gives_smaller_area():
    network, rows = import_onnx_model(build_relu_network()), draw_rows(3000)
    loose, strict = (search_widths(network, rows, agreement) for agreement in (0.9, 0.998))
    assert loose.area < strict.area / 2
    new_rows = draw_rows(20_000, seed=2)
    assert 0.9 < measure_agreement(network, loose, new_rows) < 0.98
    assert measure_agreement(network, strict, new_rows) > 0.998


def test_neurons_of_unequal_scale_need_little_more_area():
    scales, rows = np.logspace(-3, 3, 8), draw_rows(1000)
    unequal = import_onnx_model(build_network(lambda g, h: g.Div(g.Relu(g.Mul(h, scales)), scales)))
    quantized = search_widths(unequal, rows)
    assert quantized.area < 1.5 * search_widths(import_onnx_model(build_relu_network()), rows).area
    assert measure_agreement(unequal, quantized, draw_rows(2000, seed=2)) >= 0.99


def test_fractional_biases_survive_integer_weights_and_inputs():
    g = GraphWriter(("batch", 3))
    network = import_onnx_model(g.build_model(g.Add("x", [0.1, 0.2, 0.3])))
    rows = np.random.default_rng(0).integers(3, size=(300, 3)) * 1.0
    assert measure_agreement(network, search_widths(network, rows), rows) == 1


def test_network_with_too_many_weights_is_rejected():
    model = build_network(lambda g, h: g.add_dense(g.Relu(g.add_dense(h, 8, 4000)), 4000, 8))
    with pytest.raises(ValueError, match=r"has 44,0\d\d weights, .* at most 40,000"):
        search_widths(import_onnx_model(model), draw_rows(100))


def test_merged_statistics_equal_those_of_all_rows():
    values = draw_rows(50).T ** 3
    merged = RangeStatistics.from_values(values[:, :7]).merge(
        RangeStatistics.from_values(values[:, 7:])
    )
    expected = RangeStatistics.from_values(values).estimate_limits()
    assert merged.estimate_limits() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "expected_format", "is_scaled"),
    [
        ([[0, 16], [3, 3]], "UQ5.0", False),
        ([[-3, 2], [0, 1]], "SQ3.0", False),
        ([[0, 1], [0.5, 1e6]], "SQ3.5", True),
        ([[1e9, 1e9 + 7], [0, 0]], "SQ3.5", True),
    ],
)
def test_encoding_keeps_small_integer_ranges_exact(columns, expected_format, is_scaled):
    rows = load_unlabelled_array(np.tile(np.transpose(columns), (50, 1)))
    encoding = fit_network_encoding(rows, 8)
    encoded = encoding.encode(rows)
    assert (str(encoding.format), encoding.scaled, encoded.clipped) == (
        expected_format,
        is_scaled,
        0,
    )
    assert (encoded.codes[:, 0] * float(encoding.format.unit) == encoded.values[:, 0]).all()
