"""The two references, against the rule worked out in fractions."""

from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import inf
from operator import add, mul

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptron_hdl import Format, GateParameters, Inputs, LearnerParameters
from perceptron_sim.model import loop_runner
from perceptron_sim.model.code_arrays import slice_cyclic_rows
from perceptron_sim.model.evaluation import evaluate_circuit
from perceptron_sim.model.learner_setup import configure_learner, create_zero_model
from perceptron_sim.model.model import Model
from perceptron_sim.model.software_learners import FloatLearner, IntegerLearner

INPUTS = Inputs(3, Format.parse("SQ3.5"))


def generate_samples(rows=200, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    return rng.integers(-128, 128, (rows, 3), np.int8), rng.integers(0, classes, rows, np.uint8)


@pytest.fixture(params=["interpreted", "compiled"])
def execution_mode(request, monkeypatch):
    monkeypatch.setattr(loop_runner, "JIT_THRESHOLD", 0 if request.param == "compiled" else inf)


def run_reference_rule(rows, samples, *, step, margin=0, tie=0, learns_bias=True, limit=inf):
    """The rule in words that share nothing with the product. Yields each sample's sums and y."""
    for x, target in samples:
        # The built-in sum compensates float rounding; the reference adds the products in order.
        sums = [reduce(add, map(mul, row, x, strict=True)) for row in rows]
        if len(rows) == 1:
            y = int(sums[0] >= 0 if tie else sums[0] > 0)
            lead, moves = (sums[0], {0: 1}) if target else (-sums[0], {0: -1})
        else:
            y = sums.index(max(sums))
            rival = max((k for k in range(len(rows)) if k != target), key=sums.__getitem__)
            lead, moves = sums[target] - sums[rival], {target: 1, rival: -1}
        yield sums, y
        for k, sign in moves.items() if y != target or lead < margin else ():
            for i in range(not learns_bias, len(x)):
                rows[k][i] = min(max(rows[k][i] + step(sign * x[i]), -limit), limit - 1)


RULES = [
    (2, {}),
    (2, {"tie": 1, "learns_bias": False}),
    (2, {"margin": 700}),
    (4, {}),
    (4, {"margin": 700}),
]


@pytest.mark.parametrize(("classes", "rule"), RULES)
@pytest.mark.parametrize("step", [Fraction(1), Fraction(3), Fraction(1, 2), Fraction(1, 10)])
def test_integer_model_rounds_to_even_and_saturates(execution_mode, step, classes, rule):
    codes, targets = generate_samples(classes=classes)
    codes[::7] = 0  # these rows make ties
    parameters = replace(LearnerParameters.from_zero(INPUTS, 5, step, classes), **rule)
    rows = [list(row) for row in parameters.initial_weights]
    samples = zip(([32, *row] for row in codes.tolist()), targets.tolist(), strict=True)
    expected = list(
        run_reference_rule(rows, samples, step=lambda x: round(step * x), limit=16, **rule)
    )

    model = IntegerLearner(parameters)
    halves = [model.learn_rows(codes[part], targets[part]) for part in (slice(70), slice(70, None))]
    assert [(u, y) for h in halves for u, y in zip(h.sums.tolist(), h.y, strict=True)] == expected
    assert (model.rows.tolist(), model.saturated) == (rows, True)
    assert model.mistakes == sum(y != t for (_, y), t in zip(expected, targets, strict=True))


@pytest.mark.parametrize(("classes", "margin"), [(2, 0), (3, 20)])
def test_float_reference_adds_in_order_from_the_bias(execution_mode, classes, margin):
    codes, targets = generate_samples(classes=classes)
    start = np.zeros((classes if classes > 2 else 1, 4))
    values, rows = codes / 7, start.tolist()
    samples = zip(([1.0, *row] for row in values.tolist()), targets.tolist(), strict=True)
    expected = [
        u for u, _ in run_reference_rule(rows, samples, step=lambda x: 0.1 * x, margin=margin)
    ]
    reference = FloatLearner(start, 0.1, margin)
    assert reference.learn_rows(values, targets).sums.tolist() == expected
    assert reference.rows.tolist() == rows


def test_classification_does_not_update_weights():
    model = IntegerLearner(replace(LearnerParameters.from_zero(INPUTS, 2, classes=3), margin=9))
    assert (
        model.run_step([5, 6, 7], 2, learn=False) == model.run_step([5, 6, 7], 3) == ((0, 0, 0), 0)
    )
    assert (model.steps, model.mistakes, model.updates, model.saturated) == (0, 0, 0, False)
    assert not model.weights.any()


def test_sums_beyond_int64_stay_exact():
    gate = GateParameters(Inputs(2, Format.parse("u32")), (2**63 - 1, -(2**63) + 1), 1)
    codes = np.array([[2**32 - 1, 2**32 - 1], [2**32 - 1, 0]], np.uint32)
    assert evaluate_circuit(gate, codes).sums["y"].tolist() == [1, (2**63 - 1) * (2**32 - 1) + 1]


@given(st.integers(0, 1000), st.integers(1, 200), st.sampled_from([0, 3, 3000]), st.integers(2, 3))
def test_default_width_never_saturates(seed, steps, margin, classes):
    zeros = create_zero_model(Model.from_inputs(INPUTS), classes)
    setup = configure_learner(zeros, Fraction(1, 10), Fraction(margin), step_count=steps)
    wrong, steady = IntegerLearner(setup.parameters), IntegerLearner(setup.parameters)
    for row in np.random.default_rng(seed).choice([-128, 127], (steps, 3)).tolist():
        wrong.run_step(row, target=(wrong.run_step(row, 0, learn=False)[1] + 1) % classes)
        steady.run_step([-128, 0, 0], target=1)
    assert not wrong.saturated
    assert not steady.saturated


@given(st.integers(1, 9), st.integers(0, 30), st.integers(0, 30))
def test_slice_cyclic_rows_wraps_between_epochs(rows, first, count):
    steps = range(first, first + count)
    assert slice_cyclic_rows(np.arange(rows), first, count).tolist() == [
        step % rows for step in steps
    ]


@pytest.mark.parametrize("bits", [20, 29, 30, 32])
def test_weights_beyond_int64_stay_exact(execution_mode, bits):
    rng = np.random.default_rng(bits)
    codes, targets = (
        rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (60, 3)),
        generate_samples(60)[1],
    )
    parameters = LearnerParameters.from_zero(Inputs(3, Format.parse(f"s{bits}")), 64, Fraction(4))
    model, w = IntegerLearner(parameters), np.zeros(4, object)
    for first in range(0, 60, 5):
        rows = slice(first, first + 5)
        sums = model.learn_rows(codes[rows], targets[rows]).sums[:, 0]
        for row, target, u in zip(codes[rows].tolist(), targets[rows].tolist(), sums, strict=True):
            x = np.array([1, *row], object)
            assert u == w @ x
            w += 4 * (target - int(u > 0)) * x
    assert (model.weights.tolist(), model.saturated) == (w.tolist(), False)
