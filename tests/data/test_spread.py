"""Scaling of columns with outliers, measured by a linear model's accuracy on the 8-bit codes."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from perceptron_sim.data.array_input import load_training_arrays, load_unlabelled_array
from perceptron_sim.data.input_scaling import fit_encoding

ROWS = 2000
RANDOM = np.random.default_rng(0)
HEAT, HUMIDITY, SPEED = RANDOM.normal([[25], [50], [1500]], [[3], [5], [200]], (3, ROWS))
GLITCHES, UNIFORM = RANDOM.uniform(1e3, 65535, ROWS), RANDOM.random(ROWS)


def compute_linear_accuracy(column, classes, scored=slice(None)):
    # These are all the rows, whereas training would skip those with a sentinel.
    rows = replace(load_unlabelled_array(np.c_[column, HUMIDITY]), targets=classes.astype(np.uint8))
    codes = fit_encoding(rows).encode(rows).codes[scored] / 32
    return LogisticRegression(alpha=0.001).fit(codes, classes[scored]).score(codes, classes[scored])


@pytest.mark.parametrize("fraction", [0.02, 0.07, 0.3])
def test_second_operating_mode_keeps_resolution(fraction):
    running = fraction > UNIFORM
    assert (
        compute_linear_accuracy(np.where(running, SPEED, HEAT), running & (SPEED > 1500), running)
        > 0.94
    )


def test_clusters_that_are_classes_are_not_clipped():
    rows = load_training_arrays(np.c_[HEAT + 500 * (UNIFORM < 0.3)], UNIFORM < 0.3)
    assert fit_encoding(rows).encode(rows).clipped == 0


@pytest.mark.parametrize("fraction", [0.002, 0.07, 0.3])
@pytest.mark.parametrize("rule", ["alone", "with another column", "and the glitches"])
def test_glitches_do_not_reduce_resolution(fraction, rule):
    glitched = fraction > UNIFORM
    classes = {
        "alone": HEAT > 25,
        "with another column": HEAT / 3 > HUMIDITY / 5 - 1.6,
        "and the glitches": (HEAT > 30) | glitched,
    }[rule]
    assert compute_linear_accuracy(np.where(glitched, GLITCHES, HEAT), classes, ~glitched) > 0.99


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("filler", [-9999, -200, 0, 65535])
def test_repeated_value_does_not_reduce_resolution(filler, fraction):
    filled = fraction > UNIFORM
    assert compute_linear_accuracy(np.where(filled, filler, HEAT + 1000), HEAT > 25, ~filled) > 0.98


@pytest.mark.parametrize("quantile", [0.3, 0.8, 0.97])
def test_long_tail_is_separable_at_any_quantile(quantile):
    income = np.exp(HEAT / 2)
    assert compute_linear_accuracy(income, income > np.quantile(income, quantile)) > 0.98
