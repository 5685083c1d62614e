"""The acceptance test, the candidate list and ``tune=False``."""

import json
import subprocess
import sys

import numpy as np
import pytest

from perceptron_sim import train
from perceptron_sim.simulation.command_results import Score
from perceptron_sim.training import tuning
from perceptron_sim.training.scoring import is_improvement


def make_score(false_positives, false_negatives):
    """Return a score on 900 negative and 100 positive rows."""
    confusion = (900 - false_positives, false_positives), (false_negatives, 100 - false_negatives)
    return Score(1 - (false_positives + false_negatives) / 1000, confusion)


@pytest.fixture
def rare_class():
    x = np.random.default_rng(0).normal(size=(8000, 3))
    return x, x.sum(axis=1) > 4.4


@pytest.fixture
def evaluated_settings(monkeypatch):
    """The settings of each candidate that tuning evaluates."""
    evaluated, prepare_run = [], tuning.prepare_run

    def record_settings(split, settings):
        evaluated.append(settings)
        return prepare_run(split, settings)

    monkeypatch.setattr(tuning, "prepare_run", record_settings)
    return evaluated


@pytest.mark.parametrize(
    ("errors", "weight_count", "expected"),
    [
        pytest.param((62, 10), 4, True, id="a tenth fewer"),
        pytest.param((63, 10), 3, False, id="less than a tenth fewer"),
        pytest.param((62, 10), 5, False, id="fewer than two per weight"),
        pytest.param((0, 30), 3, False, id="lower balanced accuracy"),
    ],
)
def test_is_improvement(errors, weight_count, expected):
    assert is_improvement(make_score(*errors), make_score(70, 10), weight_count) == expected


def test_reduced_margin_stops_at_best_epoch_and_is_saved_with_lower_rate(rare_class):
    result = train(*rare_class)
    assert result.margin < 12.8
    assert result.epochs < 100
    assert (result.classifier.model.margin, result.classifier.model.rate * 2560) == (0, 1)


def test_tune_false_keeps_the_first_run(rare_class, evaluated_settings):
    result = train(*rare_class, tune=False)
    assert (result.margin, result.epochs, result.input_format) == (12.8, 100, "SQ3.5")
    assert not evaluated_settings


def test_notice_names_the_no_tune_flag(shell, work_directory, rare_class):
    np.savetxt(work_directory / "rare.csv", np.column_stack(rare_class), delimiter=",", fmt="%.4g")
    command = [sys.executable, "-m", "perceptron_sim", "train", "rare.csv"]
    notices = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "--no-tune keeps the first run" in notices
    assert json.loads(shell("train rare.csv --no-tune --json").out)["epochs"] == 100


def test_given_options_are_not_changed(rare_class, evaluated_settings):
    train(*rare_class, margin=12.8, input_bits=8)
    assert not evaluated_settings
    train(*rare_class, weight_bits=24)
    assert {str(settings.encoding.format) for settings in evaluated_settings} == {"SQ3.5"}


def test_no_candidate_is_evaluated_on_noisy_data_that_settles(evaluated_settings):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(8000, 5))
    result = train(x, x.sum(axis=1) + rng.normal(size=8000) > 0)
    assert result.accuracy < 0.9
    assert not evaluated_settings
