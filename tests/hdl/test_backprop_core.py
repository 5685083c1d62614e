"""The backpropagation core equals the reference in every cycle, under random traffic."""

from dataclasses import replace
from fractions import Fraction

import pytest

from core_bench import CoreTestbench, Traffic
from perceptron_hdl import Inputs, learning_core
from sample_networks import make_backprop_parameters

RANDOM_TRAFFIC = Traffic(offer=0.5, take=0.5, learn=0.9, access=0.01, reset=0.004, short=0.1)
CASES = {
    "one multiplier": ({"sizes": (3, 3, 1)}, 1, 1),
    "partial groups": ({"sizes": (3, 5, 3), "step": Fraction(7, 5)}, 2, 2),
    "two hidden layers": ({"sizes": (2, 3, 4, 1), "tie": 1, "margin_port": True}, 2, 3),
    "more lanes than slots": ({"sizes": (1, 8, 7), "step": Fraction(1)}, 1, 7),
    "bipolar inputs": (
        {"sizes": (2, 4, 1), "inputs": Inputs(2, bipolar=True), "feature_shift": 2},
        1,
        4,
    ),
}


def build_core(case):
    changes, lanes, multipliers = CASES[case]
    return learning_core(make_backprop_parameters(**changes), None, lanes, multipliers)


@pytest.mark.parametrize("case", CASES)
def test_core_matches_reference_under_random_traffic(case):
    coverage = CoreTestbench(build_core(case), RANDOM_TRAFFIC).run(1000).coverage
    assert coverage["reset"]
    assert coverage["read"] + coverage["write"]


@pytest.mark.parametrize("case", CASES)
def test_core_has_documented_period_and_latency(case):
    core = build_core(case)
    bench = CoreTestbench(core, Traffic()).run(5 * core.period, after=core.period)
    intervals = {(True, core.period), (False, core.period - core.update_cycles)}
    assert bench.get_decision_intervals() <= intervals
    assert (True, core.period) in bench.get_decision_intervals()
    assert bench.decision_cycles[0][0] + 1 - bench.start_cycles[0] == core.latency


def test_core_saturates_weights():
    parameters = make_backprop_parameters((2, 2, 1), step=Fraction(16), margin=10**6)
    traffic = Traffic(offer=0.02)
    assert CoreTestbench(learning_core(parameters), traffic).run(600).coverage["saturated"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"core": "parallel"}, "only on the folded core"),
        ({"multipliers": 0}, "from 1 to 3, the size of the largest layer"),
        ({"multipliers": 4}, "from 1 to 3, the size of the largest layer"),
        ({"lanes": 3}, "lanes must be 1 to 2"),
    ],
)
def test_learning_core_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        learning_core(make_backprop_parameters((2, 3, 1)), **arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_weights": ((),)}, "at least one neuron"),
        ({"hidden_weights": (((0, 0),) * 3,)}, "a bias and 2 weights"),
        ({"truncated_bits": 7}, "truncated_bits must be in"),
        ({"learns_bias": False}, "learns_bias"),
    ],
)
def test_parameters_reject_invalid_fields(changes, message):
    with pytest.raises(ValueError, match=message):
        replace(make_backprop_parameters((2, 3, 1)), **changes)
