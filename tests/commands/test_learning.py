"""End-to-end tests of margins, classes, hidden neurons and textbook conventions."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_circles
from sklearn.linear_model import LogisticRegression

from hardware_builders import build_learner
from perceptron_hdl import CORES
from perceptron_sim import from_sklearn, gate, load, predict, sweep, train, view
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.model.software_learners import IntegerLearner
from perceptron_sim.simulation import inference, samples
from perceptron_sim.views.terminal_formatting import format_number
from tools import ROOT

IRIS = ROOT / "examples/iris.csv"


@pytest.mark.parametrize("core", CORES)
def test_tie_and_threshold_reproduce_textbook_examples(core):
    fixed = train("and", weights="0.3,-0.1", threshold="0.2", tie=1, core=core, steps=True)
    assert (fixed.weights, fixed.bias, fixed.epochs) == ((0.1, 0.1), -0.2, 5)
    third = fixed.step_table[2]
    assert (third.x, third.u, third.y, third.target) == ((1, 0), 0.1, 1, 0)
    assert (third.weights, third.bias, len(fixed.step_table)) == ((0.2, -0.1), -0.2, 20)
    learned_bias = train("or", rate=0.5, tie=1, core=core)
    assert (learned_bias.weights, learned_bias.bias, learned_bias.epochs) == ((0.5, 0.5), -0.5, 4)
    assert (gate(fixed).table, gate(learned_bias).table) == ("0001", "0111")


def test_advice_names_infeasible_threshold():
    assert "perhaps not with this threshold" in train("nand", threshold=0.5, epochs=5).advice[0]


def test_complete_truth_table_file_trains_as_a_gate(work_directory):
    (work_directory / "and.csv").write_text("a,b,y\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n")
    run = train("and.csv")
    assert (run.weights, run.bias, run.epochs, run.margin) == ((0.2, 0.1), -0.2, 6, 0)

    (work_directory / "xor.csv").write_text("a,b,y\n1,1,no\n1,0,yes\n0,1,yes\n0,0,no\n")
    run = train("xor.csv", epochs=3, steps=True, output="xor.json")
    assert [step.x for step in run.step_table[:4]] == [(1, 1), (1, 0), (0, 1), (0, 0)]
    assert (run.certificate, run.classes) == (gate("xor").certificate, ("no", "yes"))
    misclassified = [row for row, y in enumerate(gate("xor.json").table) if y != "0110"[row]]
    assert list(load("xor.json").model.wrong_rows) == misclassified != []


def test_margin_updates_continue_after_last_mistake():
    run = train("or", margin=0.25)
    assert [(e.mistakes, e.updates) for e in run.history[-2:]] == [(0, 1), (0, 0)]
    assert (run.weights, run.bias, run.converged) == ((0.6, 0.6), -0.3, True)


def test_default_margin_scales_with_feature_norm():
    run = train([[3, 4], [-3, -4], [0, 5]], [1, 0, 1], input_format="s4", rate=0.5, epochs=1)
    assert run.margin == 32 * 0.5 * (1 + 25)


def test_tuning_reduces_margin_for_rare_class(caplog):
    x = np.random.default_rng(0).normal(size=(8000, 3))
    with caplog.at_level(logging.INFO):
        tuned, untuned = (train(x, x.sum(axis=1) > 4.4, margin=margin) for margin in (None, 12.8))
    assert tuned.confusion[1][1] > 26 > 18 > untuned.confusion[1][1]
    assert caplog.text.count("Tuning chose a margin of") == 1
    exported = build_learner(tuned).setup
    assert (exported.margin, exported.rate * 256) == (tuned.margin, pytest.approx(0.1))


@pytest.mark.parametrize("outliers", [-200, np.linspace(1e3, 6e4, 800)], ids=["filler", "glitches"])
def test_tuning_skips_rows_with_clipped_outliers(caplog, outliers):
    temperature, humidity = np.random.default_rng(0).normal([[25], [50]], [[3], [5]], (2, 800))
    is_outlier = np.arange(800) < 120
    x = np.c_[np.where(is_outlier, outliers, temperature), humidity]
    with caplog.at_level(logging.INFO):
        run = train(x, temperature > 25)
    is_correct = predict(run, x).outputs == (temperature > 25)
    assert is_correct[~is_outlier].mean() > 0.985
    assert (run.rows, run.accuracy) == (800, is_correct.mean())
    assert "no update from 120 rows with a clipped value" in caplog.text


def test_weight_rounding_preserves_fixed_threshold():
    run = train(IRIS, positive="setosa", threshold=1, epochs=5)
    assert run.model.bias == run.bias == -1
    assert run.model.weights != run.weights


def test_numeric_classes_and_large_criteria_are_formatted(shell, work_directory):
    (work_directory / "t.csv").write_text(
        "x,n\n" + "".join(f"{k % 7},{k % 3 + 1}\n" for k in range(30))
    )
    words = shell("train t.csv --epochs 2").words
    assert "0 (1)" in words
    assert (format_number(39600.4, 4), format_number(1234.5678, 6), format_number(1.5e30)) == (
        "39600",
        "1234.57",
        "1.5e+30",
    )


def test_iris_trains_with_default_options(shell):
    assert "0 setosa 50 0 0 1 versicolor" in shell("train examples/iris.csv").words
    result = json.loads(shell("train examples/iris.csv --holdout 0.3 -o m.json --json").out)
    assert result["classes"] == ["setosa", "versicolor", "virginica"]
    assert np.shape(result["weights"]) == (3, 4)
    assert result["updates"] > result["mistakes"] > 0
    for score in result["holdout"]["chip"], result["holdout"]["circuit"]:
        assert np.sum(score["confusion"], axis=1).tolist() == [15] * 3
        assert score["accuracy"] > 0.9
    assert set(predict("m.json", IRIS).outputs) == {0, 1, 2}


def test_cores_agree_on_multiclass_weights_and_trace_them(work_directory):
    runs = [train(IRIS, epochs=2, core=core, vcd=f"{core}.vcd") for core in CORES]
    assert len({(run.weights, run.bias, run.updates, run.divergence.step) for run in runs}) == 1
    assert runs[0].divergence.cycle == runs[0].divergence.step
    (track,) = view("parallel.vcd", signals=["real.class2.w3"]).waveform.tracks
    assert track.values[-1] == pytest.approx(runs[0].weights[2][2])


def test_hidden_neurons_learn_xor(work_directory):
    assert train("xor", hidden=16, output="xor.json").converged
    assert gate("xor.json").table == "0110"


def test_hidden_neurons_learn_a_ring(monkeypatch):
    x, y = make_circles(300, noise=0.1, factor=0.4, random_state=0)
    options = {"hidden": 24, "epochs": 10, "margin": 5, "holdout": 0.3}
    nonlinear = train(x, y, **options)
    assert nonlinear.holdout.chip.accuracy > 0.95

    monkeypatch.setattr(inference, "MAX_FIXED_WEIGHTS", 0)
    monkeypatch.setattr(samples, "MAX_CACHED_FEATURE_BYTES", 0)
    large = train(x, y, core="folded", **options)
    assert (large.model, large.holdout, large.float) == (
        nonlinear.model,
        nonlinear.holdout,
        nonlinear.float,
    )


@pytest.mark.parametrize("options", [{}, {"positive": "setosa", "tie": 1}, {"hidden": 6}])
def test_large_model_predicts_on_folded_core(monkeypatch, options):
    run = train(IRIS, epochs=3, **options)
    fixed = predict(run, IRIS)
    monkeypatch.setattr(inference, "MAX_FIXED_WEIGHTS", 0)
    assert inference.build_inference_core(run.classifier.model)
    assert predict(run, IRIS) == fixed
    for other in "xor", "s = a ^ b; c = a & b":
        assert not inference.build_inference_core(gate(other).classifier.model)


def test_growth_advice_appears_for_short_run_but_not_for_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    assert not train(x, x[:, 0] + rng.normal(size=300) > 0, epochs=10).advice
    y = np.arange(300) % 15
    advice = train(2 * rng.normal(size=(15, 2))[y] + x / 4, y, epochs=3).advice
    assert advice[0].startswith("The weights are still growing")
    assert advice[-1].startswith("It also finds under half of")


def test_sweep_supports_classes_and_hidden_neurons(work_directory):
    options = {"input_bits": 6, "weight_bits": 10, "holdout": 0.3, "epochs": 10, "margin": 20}
    with ThreadPoolExecutor(1) as executor:
        result = sweep(IRIS, hidden=12, output="m.json", executor=executor, **options)
    assert (len(result.narrowest.recall), result.narrowest.size) == (3, 3 * 12 * 10 + 12 * 6)
    assert predict("m.json", IRIS).accuracy == result.accuracy > 0.85

    saved = load("m.json").model
    pretrained, zeroed = (build_learner("m.json", from_zero=zero).setup for zero in (False, True))
    assert zeroed.parameters.features == pretrained.parameters.features == saved.features
    assert (zeroed.margin, np.any(zeroed.parameters.initial_weights)) == (20, False)
    rebuilt = pretrained.build_model(pretrained.parameters.initial_weights)
    assert [*map(rebuilt.row, rebuilt.output_nodes)] == [*map(saved.row, saved.output_nodes)]


def test_oversized_layer_is_rejected():
    x = np.random.default_rng(0).normal(size=(640, 2))
    with pytest.raises(ValueError, match="at most 300,000 can be simulated"):
        train(x, np.arange(640) % 64, hidden=16384)


@pytest.mark.parametrize(
    "format_name", ["SQ3.5", "SQ3.9", "SQ3.13", "s12", "u8", "UQ0.8", "SQ8.24"]
)
def test_weight_headroom_is_equal_across_input_formats(format_name):
    zero_margin = build_learner(inputs=8, input_format=format_name, margin=0).setup.parameters
    assert (
        256
        <= -zero_margin.weight_range.low / max(zero_margin.feature_range.magnitude, zero_margin.one)
        < 512
    )
    setup = build_learner(inputs=8, input_format=format_name).setup
    magnitude = setup.parameters.features.format.code_range.magnitude / 4 / zero_margin.one
    assert setup.margin == pytest.approx(3.2 * (1 + 8 * magnitude**2), rel=1e-3)
    assert setup.parameters.weight_bits > zero_margin.weight_bits


def test_logic_input_learner_has_zero_margin():
    setup = build_learner(inputs=2, input_format="u1", classes=3).setup
    assert (setup.margin, setup.parameters.weight_bits, setup.parameters.class_count) == (0, 16, 3)
    assert build_learner(inputs=2, margin="1/3").setup.margin == Fraction(1, 3)


def test_default_learner_tolerates_label_noise():
    rng, model = (
        np.random.default_rng(0),
        IntegerLearner(build_learner(inputs=8).setup.parameters),
    )
    codes = rng.normal(0, 32, (24_000, 8)).clip(-128, 127).astype(np.int8)
    labels = codes @ rng.normal(size=8) > 10
    model.learn_rows(
        codes[:20_000], (labels ^ (rng.random(24_000) < 0.05))[:20_000].astype(np.uint8)
    )
    assert np.mean(model.classify_rows(codes[20_000:]).y == labels[20_000:]) > 0.975


def test_learner_retains_accuracy_of_imported_model():
    x, y = load_iris(return_X_y=True)
    saved = from_sklearn(LogisticRegression(max_iter=500).fit(x, y), x)
    codes, order = saved.encoding.encode(load_unlabelled_array(x)).codes, np.arange(150) * 53 % 150
    scores = []
    for options in ({}, {"rate": 0.1}):
        model = IntegerLearner(build_learner(saved, **options).setup.parameters)
        model.learn_rows(codes[order[:60]], y[order[:60]].astype(np.uint8))
        scores.append(np.mean(model.classify_rows(codes).y == y))
    assert scores[0] > 0.95 > 0.9 > scores[1]
