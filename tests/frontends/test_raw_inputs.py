"""A scaled model with an input format takes the columns' raw values."""

import re
from dataclasses import replace

import numpy as np
import pytest

from hardware_builders import build_learner, build_module
from perceptron_sim import gate, predict, train
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.model.evaluation import compute_outputs, evaluate_float
from tools import ROOT

ADC = ROOT / "tests/cases/tables/adc.csv"
IRIS = ROOT / "examples/iris.csv"


@pytest.fixture(scope="module")
def adc_model():
    return train(ADC, epochs=20)


@pytest.fixture(scope="module")
def adc_rows():
    return np.loadtxt(ADC, delimiter=",", skiprows=1, usecols=range(6))


def randomize_one_sensor(rows):
    """Return a copy of ``rows`` in which one random column of each row is any 12-bit code."""
    rng, rows = np.random.default_rng(0), rows.copy()
    columns = rng.integers(0, rows.shape[1], len(rows))
    rows[np.arange(len(rows)), columns] = rng.integers(0, 4096, len(rows))
    return rows


def standardize(result, rows):
    inputs = result.classifier.encoding.inputs
    centres, scales = np.array([(column.centre, column.scale) for column in inputs]).T
    return (rows - centres) / scales


def measure_float_agreement(result, rows, input_format):
    model = result.classifier.model
    expected = evaluate_float(model, standardize(result, rows)).signals["y"]
    return np.mean(predict(result, rows, input_format=input_format).outputs == expected)


def measure_scaled_agreement(result, rows, input_format):
    expected = predict(result, rows).outputs
    return np.mean(np.equal(predict(result, rows, input_format=input_format).outputs, expected))


@pytest.mark.parametrize("input_format", ["u12", "s16", "UQ12.4"])
def test_linear_circuit_matches_float_model_on_any_reading(adc_model, adc_rows, input_format):
    uniform_rows = np.random.default_rng(0).integers(0, 4096, adc_rows.shape)
    for rows in adc_rows, randomize_one_sensor(adc_rows), uniform_rows:
        assert measure_float_agreement(adc_model, rows, input_format) >= 0.995


@pytest.mark.parametrize("input_bits", [6, 8, 12])
def test_far_out_reading_outweighs_other_columns(input_bits):
    """The first sensor has the smallest weight, so saturating it would hide its fault."""
    rng = np.random.default_rng(0)
    rows = rng.uniform(20, 40, (500, 4))
    result = train(rows, (rows - 30) @ [2, 4, 4, 4] > 50, input_bits=input_bits, epochs=20)
    rows[:, 0] = 250
    assert predict(result, rows, input_format="UQ8.4").outputs == [1] * len(rows)


def test_multiclass_circuit_matches_float_model_on_far_out_readings():
    rows = np.random.default_rng(0).uniform(0, 200, (1000, 4))
    assert measure_float_agreement(train(IRIS, epochs=10), rows, "UQ8.8") >= 0.995


def test_only_column_clipped_in_training_saturates():
    rng = np.random.default_rng(0)
    rows = rng.uniform(90, 110, (500, 3)).round()
    labels = (rows - 100) @ [1, 1, 5] > 0
    rows[:3, 0] = 4095  # glitches
    result = train(rows, labels, epochs=20)
    outputs = predict(result, [[4000, 100, 90], [100, 4000, 90]], input_format="u12").outputs
    assert outputs == [0, 1]


@pytest.mark.parametrize(
    "options",
    [{}, {"input_bits": 4}, {"positive": "versicolor", "features": "pairs"}, {"hidden": 32}],
)
def test_every_model_type_accepts_raw_values(options):
    assert measure_scaled_agreement(train(IRIS, epochs=10, **options), IRIS, "UQ3.10") >= 0.98


def test_indicator_input_is_raw_zero_or_one(tmp_path):
    levels, kinds = np.random.default_rng(0).integers(0, [[350], [2]], (2, 1000))
    rows = [f"{x},{'ab'[k]},{int(x > 100 + 150 * k)}" for x, k in zip(levels, kinds, strict=True)]
    path = tmp_path / "levels.csv"
    path.write_text("\n".join(["level,kind,y", *rows]))
    assert measure_scaled_agreement(train(path), path, "u9") >= 0.99


def test_saved_raw_circuit_keeps_its_outputs(adc_model, tmp_path):
    gate(adc_model, input_format="u12", output=tmp_path / "raw.json")
    expected = predict(adc_model, ADC, input_format="u12").outputs
    assert predict(tmp_path / "raw.json", ADC).outputs == expected
    with pytest.raises(ValueError, match=r"already takes raw values in UQ12\.0"):
        predict(tmp_path / "raw.json", ADC, input_format="UQ12.4")


def test_format_without_range_or_resolution_is_rejected(adc_model):
    with pytest.raises(
        ValueError, match=r"holds 0 to 255.*'vib_x' ran from 628 to 3305; use UQ12\.0"
    ):
        predict(adc_model, ADC, input_format="u8")
    with pytest.raises(ValueError, match=r"steps of 1.*'sepal_length'.*use UQ4\.7"):
        predict(train(IRIS, epochs=1), IRIS, input_format="u8")


def test_learner_receives_training_codes(adc_model, adc_rows):
    features = build_learner(adc_model, input_format="u12").setup.parameters.features
    for rows in adc_rows, randomize_one_sensor(adc_rows):
        expected = (standardize(adc_model, rows) * 32).clip(-128, 127)
        assert np.abs(compute_outputs(features, rows.astype(int)) - expected).max() < 1


@pytest.mark.parametrize("from_zero", [False, True])
def test_scaling_stage_keeps_other_learner_parameters(adc_model, from_zero):
    scaled, raw = (
        build_learner(adc_model, input_format=input_format, from_zero=from_zero).setup.parameters
        for input_format in (None, "u16")
    )
    assert raw.features.format.width == 16
    assert replace(raw, features=scaled.features, input_bounds=None) == scaled


def test_learner_verilog_numbers_inputs_like_its_header(adc_model):
    module = build_module(adc_model, input_format="u12", learner=True, core="parallel")
    text = to_verilog(module.component, "raw")
    assert "assign x6_code =" in text
    assert "$signed(x6) * $signed(w6)" in text
    assert not re.search(r"[xwy]_\d", text)


def test_weight_unit_is_short_decimal(adc_model):
    model = gate(adc_model, input_format="u12").classifier.model
    assert 10**9 % model.units[model.output_nodes[0].name].denominator == 0
