"""``convert`` from its inputs to the saved model, and that model in the other commands."""

import json
import runpy
import sys

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from icarus import assert_passes
from onnx_graphs import GraphWriter, build_network, build_relu_network, draw_rows
from perceptron_sim import convert, export, gate, load, predict, verify
from perceptron_sim.frontends.networks.onnx_import import import_onnx_model
from tools import needs, needs_fpga

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")


def fit_iris_network(class_count=3, *scalers, activation="relu", as_frame=False):
    iris = load_iris(as_frame=as_frame)
    labels = iris.target_names[np.maximum(iris.target, 3 - class_count)]
    network = MLPClassifier((4,), activation, learning_rate_init=0.05, max_iter=60, random_state=0)
    return make_pipeline(*scalers, network).fit(iris.data, labels), iris.data, labels


def write_case(rows, labels=None, model=None):
    onnx.save(model or build_relu_network(), "net.onnx")
    table = rows if labels is None else np.c_[rows.astype(str), labels]
    header = [f"f{index}" for index in range(rows.shape[1])] + ["kind"] * (labels is not None)
    np.savetxt("data.csv", table, "%s", ",", header=",".join(header), comments="")


def test_reported_figures_are_those_of_saved_model_on_held_out_rows(shell):
    rows, names = draw_rows(400), np.array(["ant", "bee", "cat"])
    source_classes = import_onnx_model(build_relu_network()).predict_indices(rows)
    targets = np.where(np.arange(400) % 5, source_classes, 0)
    write_case(rows, names[targets])
    run = shell("convert net.onnx data.csv -o model.json --min-agreement 0.7 --seed 3 --json")
    result, held_out = json.loads(run.out), np.random.default_rng(3).permutation(400)[:100]
    outputs = np.array(predict("model.json", "data.csv").outputs)
    assert result["agreement"] == np.mean((outputs == source_classes)[held_out]) < 1
    assert result["accuracy"] == np.mean((outputs == targets)[held_out])
    assert result["source_accuracy"] == np.mean((source_classes == targets)[held_out])
    assert (result["classes"], result["files"]) == ([*names], ["model.json"])


def test_held_out_rows_do_not_affect_model():
    rows, changed = draw_rows(200), draw_rows(200)
    changed[np.random.default_rng(0).permutation(200)[:50]] /= 2
    first, second = (convert(build_relu_network(2), x, min_agreement=0.9) for x in (rows, changed))
    assert first.classifier == second.classifier
    assert (first.accuracy, first.source_accuracy) == (None, None)


def test_output_lists_layers_and_scores(shell):
    rows = draw_rows(120)
    rows[4, 2] = np.nan
    write_case(rows, np.arange(120) % 2, build_network(lambda g, h: g.Tanh(h)))
    words = shell("convert net.onnx data.csv --min-agreement 0.8").words
    assert "weight bits table bits output bits input input 8" in words
    assert "dense1 dense, tanh 8" in words
    assert "on 30 held-out rows of 119, leaving out 1 row with a missing value" in words
    assert "the source's accuracy" in words


@pytest.mark.parametrize("class_count", [2, 3])
def test_skl2onnx_export_predicts_like_estimator(class_count):
    estimator, x, _ = fit_iris_network(class_count, StandardScaler(), MinMaxScaler((-2, 2)))
    network = import_onnx_model(to_onnx(estimator, x[:1].astype(np.float32)))
    assert np.array(network.classes)[network.predict_indices(x)].tolist() == [*estimator.predict(x)]


def test_frame_columns_are_matched_by_name():
    estimator, frame, labels = fit_iris_network(
        3, StandardScaler(), activation="logistic", as_frame=True
    )
    shuffled = frame[frame.columns[::-1]].assign(species=labels).iloc[:, [4, 0, 1, 2, 3]]
    result = convert(estimator, shuffled, label="species")
    assert result.accuracy == result.source_accuracy > 0.9
    assert result.classifier.encoding.columns == (*frame.columns,)


@needs("iverilog")
@needs_fpga
@pytest.mark.parametrize("scale", [1, 0.37], ids=["unscaled", "scaled"])
def test_converted_model_works_in_other_commands(work_directory, scale):
    g = GraphWriter(("batch", 2))
    x = g.Sub(g.Div("x", 4.0 * scale), 1.0)
    hidden = g.Relu(g.MatMul(x, [[1.0, -1.0], [0.5, 1.0]]))
    model = g.build_model(g.add_dense(g.Add(hidden, g.Tanh(x)), 2, 3))
    rows = np.random.default_rng(0).integers(8, size=(100, 2)) * scale
    result = convert(model, rows, min_agreement=0.8, output="model.json")
    assert (load("model.json"), result.classifier.encoding.scaled) == (
        result.classifier,
        scale != 1,
    )
    outputs = predict(result, rows).outputs
    assert len(set(outputs)) > 1
    assert predict(result, rows, input_format="UQ3.8").outputs == outputs
    gate(result, vcd="net.vcd", report="net.html")
    assert "dense1_0" in (work_directory / "net.vcd").read_text()
    export(result, name="net", output=".", pipeline=2, input_format="UQ3.4")
    assert_passes(work_directory, "net")
    assert verify(result, verilog="net.v", pipeline=2, input_format="UQ3.4").result == "proved"


def build_ill_conditioned_network():
    """The scores are small differences of hidden values that have a large offset."""
    return build_network(lambda g, h: g.Sub(g.Relu(g.Add(g.Relu(h), 3e4)), 3e4))


@pytest.mark.parametrize(
    ("rows", "labels", "options", "message"),
    [
        (draw_rows(99), None, "", "--min-agreement 0.99 needs 100 complete rows; got 99"),
        (draw_rows(20), None, "--min-agreement 0.5", "needs 50 complete rows"),
        (draw_rows(200), None, "--min-agreement 99", "must be above 0 and below 1"),
        (draw_rows(200)[:, :6], None, "", "has 6 columns, but the network takes 8 inputs"),
        (draw_rows(200), None, "--label kind", "has no column 'kind'"),
        (draw_rows(200), np.arange(200) / 7, "", "a regression model cannot be converted"),
        (draw_rows(200), np.arange(200) / 7, "", "holds the classes, name it with --label"),
        (draw_rows(200), np.arange(200) % 4, "", "4 distinct values"),
        (draw_rows(200), ["a", "b"] * 100, "", "give its output indices, or one name for each"),
    ],
)
def test_invalid_data_is_rejected(shell, work_directory, rows, labels, options, message):
    write_case(rows, labels)
    run = shell(f"convert net.onnx data.csv -o model.json {options}")
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert message in run.err
    assert not (work_directory / "model.json").exists()


def test_unreachable_agreement_names_layer_and_keeps_existing_file(shell, work_directory):
    write_case(draw_rows(200), model=build_ill_conditioned_network())
    (work_directory / "model.json").write_text("old")
    run = shell("convert net.onnx data.csv -o model.json")
    assert "cannot be reached with the widest formats: layer 'Relu_4' loses most" in run.err
    assert (run.status, (work_directory / "model.json").read_text()) == (2, "old")


def test_low_agreement_on_held_out_rows_fails(work_directory):
    rows = draw_rows(200)
    rows[np.random.default_rng(0).permutation(200)[:50], :4] *= 100  # these saturate
    with pytest.raises(ValueError, match=r"of 50 held-out rows, which is below .* loses most"):
        convert(build_relu_network(), rows, output="model.json")
    assert not (work_directory / "model.json").exists()


def test_regressor_is_rejected():
    x = draw_rows(100)
    regressor = MLPRegressor(hidden_layer_sizes=(2,), max_iter=2).fit(x, x[:, 0])
    with pytest.raises(ValueError, match="MLPRegressor is a regressor"):
        convert(regressor, x)
    with pytest.raises(ValueError, match="is a regression model"):
        convert(to_onnx(regressor, x[:1].astype(np.float32)), x)


def test_missing_onnx_library_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "perceptron_sim.frontends.networks.onnx_file")
    with pytest.raises(ValueError, match=r"perceptron-sim\[onnx\]"):
        convert("net.onnx", "data.csv")


def test_mlp_example_exports_verilog(work_directory, capsys):
    runpy.run_path("examples/mlp_to_verilog.py")
    assert "agreement on the test rows: 100.0%" in capsys.readouterr().out
    assert "module iris" in (work_directory / "rtl/iris.v").read_text()
