"""Tests proofs of networks whose value ranges are tighter than the widths of their wires."""

from pathlib import Path
from random import Random

import pytest

from perceptron_hdl import Format, Inputs
from perceptron_sim import export, verify
from perceptron_sim.model.layers import ArgmaxLayer, ClipLayer, DenseLayer
from sample_models import build_classifier
from tools import needs_fpga

pytestmark = needs_fpga


def build_network():
    """Return a network that clips at 33, where hidden neuron 0 is dead and neuron 1 saturated."""
    rng = Random(0)
    hidden = tuple(tuple(rng.randint(-7, 7) for _ in range(6)) for _ in range(8))
    output = ((5, 1, 3, 5, 7, 3, 5, 1), (-3, -1, -7, -3, -5, -3, -7, -1))
    layers = (
        DenseLayer("hidden", hidden, (-900, 900, 0, 1, 2, 3, 4, 5)),
        ClipLayer("relu", high=33),
        DenseLayer("u", output, (-400, 400)),
        ArgmaxLayer("y"),
    )
    return build_classifier(Inputs(6, Format.parse("s5")), layers, ("a", "b"))


@pytest.mark.parametrize("style", ["arithmetic", "optimized"])
def test_network_is_proved_by_algebra(style):
    result = verify(build_network(), style=style, time_limit=60)
    assert result.result == "proved"
    assert "each of the model's nodes" in result.reason


def test_sum_that_is_one_bit_too_narrow_is_refuted(tmp_path):
    path = Path(export(build_network(), style="arithmetic", output=tmp_path).verilog)
    text = path.read_text()
    assert "wire signed [9:0] u_0;" in text
    path.write_text(text.replace("wire signed [9:0] u_0;", "wire signed [8:0] u_0;"))
    assert verify(build_network(), verilog=path, time_limit=60).result == "refuted"
