"""``class_weight`` and ``skip_clipped``, from training to the exported learner."""

import logging
from fractions import Fraction

import numpy as np
import pytest

from perceptron_hdl import Format
from perceptron_sim import load, train
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.frontends.raw_inputs import prepend_scaling_stage
from perceptron_sim.model.class_weights import resolve_class_weights
from perceptron_sim.model.evaluation import compute_outputs
from perceptron_sim.options.option_groups import HardwareOptions

RANDOM = np.random.default_rng(0)
RARE_Y = np.arange(1000) % 20 == 0
RARE_X = RANDOM.normal(size=(1000, 2)) + RARE_Y[:, None]
READINGS = RANDOM.normal([250, 500], [30, 50], (300, 2)).round()
IS_HOT = READINGS[:, 0] > 250
READINGS[:30, 0] = RANDOM.integers(2000, 4000, 30)


def resolve_setup(design=None, **options):
    return resolve_learner(design, HardwareOptions.from_keywords(learner=True, **options)).setup


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("balanced", (1, Fraction(13, 4), 33)),
        ((2, 1, 200), (2, 1, 200)),
        ((5, 5, 5), ()),
        ({"b": Fraction(1, 2)}, (2, 1, 2)),
    ],
)
def test_class_weights_are_normalized_and_rounded(option, expected):
    option = tuple(map(Fraction, option)) if isinstance(option, tuple) else option
    assert resolve_class_weights(option, ("a", "b", "c"), (100, 30, 3)) == expected


def test_tuning_balances_constant_output_and_learner_keeps_weights(caplog, work_directory):
    assert train(RARE_X, RARE_Y, tune=False).confusion[1][1] == 0
    with caplog.at_level(logging.INFO):
        result = train(RARE_X, RARE_Y, output="model.json")
    assert "Tuning chose balanced class weights (1,19)" in caplog.text
    assert result.confusion[1][1] > 30
    assert load("model.json").model.class_weights == result.class_weights == (1, 19)
    assert resolve_setup("model.json").parameters.class_weights == (1, 19)
    assert resolve_setup("model.json", class_weight="1,1").parameters.class_weights == ()


def test_class_weight_multiplies_update_of_circuit_and_reference():
    result = train("and", class_weight="1,2.5", rate=0.5, epochs=1)
    assert (result.weights, result.bias) == ((1.25, 1.25), 1.25)
    assert (result.float.weights, result.float.bias) == ((1.25, 1.25), 1.25)


def test_learner_keeps_skip_clipped_in_scaled_and_raw_codes():
    result = train(READINGS, IS_HOT, skip_clipped=True, tune=False, epochs=2)
    assert result.steps == 2 * 270
    assert resolve_setup(result).parameters.is_skipped([127, 0])
    assert resolve_setup(result, skip_clipped=False).parameters.learning_bounds is None

    classifier, raw = result.classifier, resolve_setup(result, input_format="u12").parameters
    scaling = prepend_scaling_stage(classifier.model, classifier.encoding, Format.parse("u12"))
    rows = np.c_[np.arange(4096), np.full(4096, 500)]
    expected = np.isin(compute_outputs(scaling.features, rows), (-128, 127)).any(axis=1)
    assert [raw.is_skipped(row) for row in rows.tolist()] == expected.tolist()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train and --class-weight 1,0", "each --class-weight must be positive; got 0"),
        ("train and --class-weight 1,2,3", "--class-weight has 3 weights for 2 classes"),
        ("train and --class-weight even", "must be 'balanced' or a number for each class"),
        ("train and --class-weight 1,1e9", "at most 16,777,216 times the smallest"),
        ("train and --skip-clipped", "--skip-clipped would skip every sample"),
        ("export --learner --inputs 2 --class-weight balanced -o rtl", "needs the row count"),
        ("export and --class-weight 1,2 -o rtl", "--class-weight is for a learning core"),
    ],
)
def test_invalid_options_are_refused(shell, command, message):
    result = shell(command)
    assert result.status == 2
    assert message in " ".join(result.err.split())
