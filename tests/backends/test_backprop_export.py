"""The exported files of a learner with hidden layers, each tested with the tool that reads it."""

import subprocess

import pytest

from icarus import assert_passes, run_testbench
from perceptron_sim import export, train
from tools import ROOT, needs

pytestmark = needs("iverilog")

DRIVER_CHECK = """
#include "chip.h"
int main(void) {
    int expected[] = {-1, 1, 1, 2, -1};
    for (int neuron = -1; neuron < 4; neuron++)
        if (chip_get_fan_in(neuron) != expected[neuron + 1]) return 1;
    return CHIP_NEURONS != 3;
}
"""


def test_testbench_passes_and_detects_a_missing_relu_derivative(tmp_path):
    export(learner=True, inputs=2, layers=(3, 2), multipliers=2, name="chip", output=tmp_path)
    assert_passes(tmp_path, "chip")
    path = tmp_path / "chip.v"
    verilog = path.read_text()
    original = "<= has_gradient_stage3;"
    assert original in verilog
    path.write_text(verilog.replace(original, "<= 1'b1;"))
    assert "FAIL" in run_testbench(tmp_path, "chip").stdout


def test_testbench_passes_with_a_trained_model_and_raw_inputs(tmp_path):
    model = train(ROOT / "examples/iris.csv", layers=2, epochs=1)
    export(model, learner=True, input_format="UQ3.5", lanes=3, name="chip", output=tmp_path)
    assert_passes(tmp_path, "chip")


@needs("gcc")
@pytest.mark.parametrize("bus", ["axi4-lite", "wishbone"])
def test_bus_testbench_and_driver_cover_every_layer(tmp_path, bus):
    export(learner=True, inputs=1, layers=2, bus=bus, name="chip", output=tmp_path)
    assert_passes(tmp_path, "chip")
    (tmp_path / "check.c").write_text(DRIVER_CHECK)
    subprocess.run(["gcc", "-Wall", "-Werror", "check.c", "-o", "check"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "check"], check=True)
