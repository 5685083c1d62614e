"""The bounded proof of the core whose hidden layers learn."""

from fractions import Fraction

import pytest

from perceptron_hdl.cores.backprop import backprop_core
from perceptron_sim import verify
from perceptron_sim.backends.formal import learner_proof
from tools import needs_fpga

pytestmark = needs_fpga


def test_verify_proves_two_steps_of_small_backprop_core():
    result = verify(learner=True, inputs=4, layers=[16])
    assert (result.result, result.reduced, result.parameters.layers) == ("partial", True, (1,))
    assert "two steps" in result.reason


@pytest.mark.parametrize("simulates", [True, False], ids=["simulation", "model checking"])
def test_verify_refutes_wrong_update_size(monkeypatch, simulates):
    multiply = backprop_core.multiply_and_round
    monkeypatch.setattr(
        backprop_core, "multiply_and_round", lambda x, step: multiply(x, step * Fraction(1, 2))
    )
    if not simulates:
        monkeypatch.setattr(learner_proof, "ends_in_fault", lambda cycles: False)
    assert verify(learner=True, inputs=4, layers=[16]).result == "refuted"
