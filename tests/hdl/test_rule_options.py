"""Class weights and learning bounds: every core and its integer model equal the reference."""

import random
from dataclasses import replace
from fractions import Fraction

import pytest

from core_bench import CoreTestbench, Traffic, create_reference_learner
from perceptron_hdl import Range, learning_core
from perceptron_sim.model.backprop_learners import create_integer_learner
from sample_cores import build_small_core
from sample_networks import make_backprop_parameters

TRAFFIC = Traffic(offer=0.8, take=0.8, learn=0.9, access=0.01, reset=0.003, short=0.1)
UNIFORM_BOUNDS = (Range(-3, 2),) * 3
MIXED_BOUNDS = (Range(-3, 2), Range(-4, 1), Range(-1, 3))
BINARY_WEIGHTS = (Fraction(1), Fraction(11, 4))
MULTICLASS_WEIGHTS = (Fraction(5), Fraction(1), Fraction(3, 2))
CASES = {
    "parallel": ("parallel", 1, None, MIXED_BOUNDS, {}),
    "parallel, three classes": ("parallel", 3, None, UNIFORM_BOUNDS, {"step": Fraction(1, 3)}),
    "pipelined": ("pipelined", 1, None, UNIFORM_BOUNDS, {"step": Fraction(2)}),
    "pipelined, three classes": ("pipelined", 3, None, MIXED_BOUNDS, {}),
    "folded": ("folded", 1, 1, MIXED_BOUNDS, {}),
    "folded, padded beat": ("folded", 3, 2, UNIFORM_BOUNDS, {"scale": True}),
    "folded, hidden neurons": ("folded", 1, 2, MIXED_BOUNDS, {"layer": 3}),
    "layers": ("layers", 1, 1, UNIFORM_BOUNDS, {"step": Fraction(1)}),
    "layers, three classes": ("layers", 3, 2, MIXED_BOUNDS, {"step": Fraction(3, 5)}),
}


def build_core(case):
    kind, neurons, lanes, bounds, changes = CASES[case]
    if kind == "layers":
        kind, parameters = None, make_backprop_parameters((3, 2, neurons), **changes)
    else:
        parameters = build_small_core(kind, 3, lanes, neurons=neurons, **changes).parameters
    class_weights = BINARY_WEIGHTS if neurons == 1 else MULTICLASS_WEIGHTS
    parameters = replace(
        parameters, weight_bits=8, class_weights=class_weights, learning_bounds=bounds
    )
    return learning_core(parameters, kind, lanes)


@pytest.mark.parametrize("case", CASES)
def test_core_matches_reference(case):
    core = build_core(case)
    bench = CoreTestbench(core, TRAFFIC).run(30 * max(getattr(core, "period", 0), 4))
    assert bench.coverage["skipped"]
    assert any(update for _, update in bench.decision_cycles)


@pytest.mark.parametrize("case", CASES)
def test_integer_model_matches_reference(case):
    parameters, rng = build_core(case).parameters, random.Random(0)
    model, reference = create_integer_learner(parameters), create_reference_learner(parameters)
    for _ in range(60):
        codes = [rng.randint(-4, 3) for _ in range(3)]
        target = rng.randrange(parameters.class_count)
        learn = all(x in b for x, b in zip(codes, parameters.learning_bounds, strict=True))
        model.run_step(codes, target)
        reference.run_step(codes, target, learn, parameters.margin)
    assert model.updates
    assert model.weights.tolist() == reference.weights


@pytest.mark.parametrize("class_weights", [(1,), (1, 2, 3), (0, 1)])
def test_invalid_class_weights_are_refused(class_weights):
    with pytest.raises(ValueError, match="class_weights requires 2 positive numbers"):
        replace(build_core("parallel").parameters, class_weights=class_weights)
