import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from perceptron_hdl import CORES
from perceptron_sim import gate, load, predict, train
from perceptron_sim.simulation.engine import ENGINES
from tools import ROOT

IRIS = ROOT / "examples/iris.csv"


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    ("name", "weights", "bias", "epochs"),
    [
        ("and", (0.2, 0.1), -0.2, 6),
        ("nand", (-0.2, -0.1), 0.3, 6),
        ("or", (0.1, 0.1), 0, 4),
        ("nor", (-0.1, -0.1), 0.1, 4),
    ],
)
def test_gates_converge_to_known_weights(name, weights, bias, epochs, core, engine):
    run = train(name, core=core, engine=engine)
    assert (run.weights, run.bias, run.epochs, run.steps) == (weights, bias, epochs, 4 * epochs)
    assert (run.converged, run.accuracy, run.model.averaged) == (True, 1, False)


def test_and_does_not_converge_in_one_epoch():
    run = train("and", epochs=1)
    assert (run.weights, run.bias, run.converged) == ((0.1, 0.1), 0.1, False)
    assert gate(weights=run.weights, bias=run.bias).table == "1111"
    assert (run.separable, "more epochs will help" in run.advice[0]) == (True, True)


def test_parallel_core_accepts_one_sample_per_cycle():
    run = train("xor", epochs=20_000)
    assert (run.converged, run.steps, run.cycles) == (False, 80_000, 80_001)


def test_xor_prints_certificate_and_advice(shell):
    words = shell("train xor").words
    assert "More epochs will not help" in words
    assert "2b + w1 + w2 > 0" in words
    assert "With --features pairs, one neuron can learn it" in words


@pytest.mark.parametrize("bipolar", [False, True])
@pytest.mark.parametrize("core", ["parallel", "pipelined"])
def test_pair_features_learn_xor(work_directory, core, bipolar):
    run = train("xor", features="pairs", bipolar=bipolar, core=core, output="xor.json")
    assert (run.converged, len(run.weights)) == (True, 3)
    saved = gate("xor.json")
    assert (saved.table, saved.neurons, saved.separable) == ("0110", 1, False)


def test_pair_features_of_real_inputs_learn_opposite_quadrants():
    x = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    assert train(x, x.prod(axis=1) > 0, features="pairs").accuracy > 0.97


def test_pair_features_of_wide_inputs_get_default_margin():
    x = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    narrow, wide = (
        train(x, x.prod(axis=1) > 0, features="pairs", input_bits=bits, epochs=1)
        for bits in (12, 24)
    )
    assert wide.margin == pytest.approx(narrow.margin, rel=0.01)


def test_bipolar_update_is_rate_times_target_times_input():
    # Only the last row of AND is a mistake from zero, and there x = (+1, +1) and t = +1.
    run = train("and", bipolar=True)
    assert (run.history[0].weights, run.history[0].bias, run.converged) == ((0.1, 0.1), 0.1, True)


def test_correct_initial_weights_converge_in_one_epoch():
    run = train("and", weights="0.5,0.5", bias="-0.6", rate="0.37")
    assert (run.epochs, run.mistakes, run.weights, run.bias) == (1, 0, (0.5, 0.5), -0.6)


@pytest.mark.parametrize(
    "design", ["table:00001011", "a and (b or not c)", "table:11", "saved.json"]
)
def test_train_accepts_every_design_type(work_directory, design):
    gate("majority", output="saved.json")
    assert gate(train(design)).table == gate(design).table


def test_json_has_documented_keys(shell):
    run = shell("train examples/iris.csv --positive setosa --vcd iris.vcd -o iris.json --json")
    result = json.loads(run.out)
    counts = {"converged", "epochs", "steps", "mistakes", "cycles", "saturated"}
    assert counts | {"weights", "bias", "accuracy", "divergence"} < result.keys()
    assert {"weights", "bias", "averaged"} <= result["model"].keys()
    assert {"converged", "epochs", "weights", "bias", "accuracy"} <= result["float"].keys()
    assert result["seconds"].keys() == {"compile", "simulate", "reference"}
    assert (result["converged"], result["accuracy"]) == (True, 1)
    assert json.loads(shell("predict iris.json examples/iris.csv --json").out)["outputs"] == (
        [1] * 50 + [0] * 100
    )


def test_training_is_deterministic_for_a_seed():
    first, repeated, reseeded = (train(IRIS, positive="virginica", seed=seed) for seed in (0, 0, 1))
    assert first == repeated
    assert first.weights != reseeded.weights


def test_saved_weights_are_rounded_core_weights(shell):
    words = shell("train examples/iris.csv --positive virginica -o model.json").words
    assert "The margin is 16.01; --margin 0 is the textbook rule" in words
    assert "the core's own, rounded to" in words
    run, saved = train(IRIS, positive="virginica"), load("model.json").model
    assert np.allclose(run.model.weights, run.weights, rtol=0, atol=float(saved.units["y"]) / 2)
    assert (float(saved.margin), saved.averaged, saved.weight_bits < 8) == (run.margin, False, True)
    assert predict("model.json", IRIS).accuracy == run.accuracy > 0.96


def test_held_out_rows_are_scored_and_excluded_from_scaling():
    x, y = load_breast_cancer(return_X_y=True)
    run = train(x, y, holdout=0.25)
    assert (run.rows, run.holdout.rows, run.saturated) == (427, 142, False)
    for score in (run.holdout.circuit, run.holdout.float):
        assert [sum(row) for row in score.confusion] == [53, 89]
        assert score.accuracy == np.trace(score.confusion) / 142 > 0.93
    assert run.classifier.encoding != train(x, y, epochs=1).classifier.encoding


def test_large_unscaled_inputs_produce_bias_advice():
    codes = np.random.default_rng(0).integers(0, 256, (300, 2))
    targets = codes.sum(axis=1) > 300
    stalled = train(codes, targets, input_format="u8")
    assert stalled.accuracy < 0.8
    assert "moves very slowly" in stalled.advice[0]
    assert train(codes / 128, targets, input_format="UQ1.7").accuracy > 0.99
    assert train(codes, targets).accuracy > 0.99


@pytest.mark.parametrize("core", CORES)
def test_sums_wider_than_64_bits_are_exact(core):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-(2**31), 2**31, (30, 5)), rng.integers(0, 2, 30)
    initial_weights = [2**63 - 1, -(2**63), 5, 2**62, -1]
    run = train(
        x,
        y,
        input_format="s32",
        weight_bits=64,
        rate=1,
        weights=initial_weights,
        epochs=3,
        core=core,
    )
    assert run.saturated
    assert max(epoch.criterion for epoch in run.history) > 2**90


def test_wide_table_selects_folded_core():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 200)), rng.integers(0, 2, 20)
    wide, narrow = train(x, y), train(x[:, :50], y)
    assert (wide.core, wide.accuracy, narrow.core) == ("folded", 1, "parallel")


def test_interrupted_run_preserves_existing_files(work_directory):
    (work_directory / "model.json").write_text("old")

    def raise_interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("xor", output="model.json", vcd="new/xor.vcd", progress=raise_interrupt)
    assert sorted(path.name for path in work_directory.iterdir()) == ["examples", "model.json"]
    assert (work_directory / "model.json").read_text() == "old"


def test_integer_options_accept_numpy_integers():
    options = {"weight_bits": 64, "input_bits": 32, "lanes": 2, "epochs": 3, "seed": 1}
    as_numpy = {name: np.int64(value) for name, value in options.items()}
    assert train(IRIS, positive="setosa", **as_numpy) == train(IRIS, positive="setosa", **options)
    with pytest.raises(ValueError, match=r"`weight_bits` must be a whole number, not 8\.5"):
        train("and", weight_bits=8.5)


@pytest.mark.parametrize("requirement", ["resolution", "range"])
def test_tuning_widens_inputs_when_float_reference_is_better(work_directory, requirement):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 3, (2000, 2))
    if requirement == "resolution":
        x = rng.normal(size=(2000, 1)) + rng.normal(0, 0.01, (2000, 2))
    y = x[:, 0] > x[:, 1]
    narrow, default = train(x, y, input_bits=8), train(x, y, vcd="run.vcd", trace_cycles=":50")
    assert narrow.accuracy < 0.96
    assert "float reference does clearly better" in narrow.advice[0]
    assert default.accuracy > 0.975
    assert (work_directory / "run.vcd").read_text().count("$enddefinitions") == 1


def test_tuning_extends_range_at_given_input_width():
    x = np.random.default_rng(0).lognormal(0, 3, (2000, 2))
    result = train(x, x[:, 0] > x[:, 1], input_bits=16)
    assert (result.input_format, result.accuracy > 0.975) == ("SQ8.8", True)


def test_pipe_receives_only_the_final_trace(work_directory):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 1)) + rng.normal(0, 0.01, (500, 2))
    options = {"y": x[:, 0] > x[:, 1], "epochs": 20, "trace_cycles": range(50)}
    assert train(x, vcd="file.vcd", **options).input_format != "SQ3.5"
    os.mkfifo("pipe.vcd")
    with ThreadPoolExecutor() as reader:
        piped = reader.submit((work_directory / "pipe.vcd").read_bytes)
        train(x, vcd="pipe.vcd", **options)
    assert piped.result() == (work_directory / "file.vcd").read_bytes()


@pytest.mark.parametrize(("rows", "fraction"), [(20_000, 0.009), (100_000, 0.001)])
def test_rare_class_among_outliers_is_recalled(rows, fraction):
    rng = np.random.default_rng(0)
    amps = np.where(
        rng.random(rows) < fraction, rng.uniform(100, 1000, rows), rng.normal(30, 3, rows)
    )
    result = train(np.c_[amps, rng.normal(size=rows)], amps > 700, holdout=0.3)
    (_, false_positives), (false_negatives, true_positives) = result.holdout.circuit.confusion
    assert true_positives > 3 * false_negatives
    assert false_positives < true_positives


def test_advice_names_class_with_zero_recall():
    rng = np.random.default_rng(0)
    result = train(rng.normal(size=(1000, 2)), np.arange(1000) < 20, tune=False)
    assert result.accuracy > 0.97
    assert "finds none of the 20 training rows of class True" in result.advice[-2]


def test_three_level_column_is_not_bipolar():
    x = np.array([[a, b] for a in (-1, 0, 1) for b in (-1, 0, 1)])
    assert train(x, x[:, 0] >= 0, bipolar=True).accuracy == 1


def test_output_on_data_starts_with_accuracy_confusion_and_files(shell):
    lines = shell("train examples/iris.csv -o iris.json").out.splitlines()
    assert lines[1].startswith("Accuracy on the training rows: 96.7%")
    assert [line.split()[:2] for line in lines[3:9] if line] == [
        ["true", "class"],
        ["0", "setosa"],
        ["1", "versicolor"],
        ["2", "virginica"],
        ["Wrote", "iris.json"],
    ]
    assert not any("converged" in line for line in lines)
    assert "Not converged" in shell("train xor").out


def test_divergence_on_data_is_printed_only_if_scores_differ(shell):
    command = "train examples/iris.csv --positive setosa --epochs 20"
    result = json.loads(shell(f"{command} --json").out)
    assert result["divergence"] and result["accuracy"] == result["float"]["accuracy"]
    assert "diverges" not in shell(command).out
    assert "diverges" in shell("train examples/iris.csv").out
