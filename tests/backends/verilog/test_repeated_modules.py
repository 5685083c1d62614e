# amaranth: UnusedElaboratable=no
"""Tests repeated submodules, of which the writer elaborates only one prototype per structure."""

import random
import re
import subprocess

import pytest
from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import Component, In, Out

from core_bench import CoreTestbench, Traffic
from icarus import assert_passes, run_testbench, write_exports
from perceptron_hdl import Format, Inputs, LearnerParameters, learning_core
from perceptron_hdl.cores import weight_bank
from perceptron_hdl.repeated_modules import RepeatableComponent, add_repeated_submodules
from perceptron_sim import export, verify
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from tools import needs, needs_fpga


@pytest.fixture(autouse=True)
def small_weight_blocks(monkeypatch):
    monkeypatch.setattr(weight_bank, "BLOCK_BITS", 1)
    monkeypatch.setattr(weight_bank, "BLOCK_SIZE", 2)


def build_core(kind, count, neurons=1):
    rng = random.Random(count)
    initial_weights = tuple(
        tuple(rng.randint(-8, 7) for _ in range(count + 1)) for _ in range(neurons)
    )
    features = Inputs(count, Format.parse("s3")).circuit
    return learning_core(LearnerParameters(features, 1, initial_weights, 4, margin=3), kind)


@pytest.mark.parametrize("kind", ["parallel", "pipelined"])
@pytest.mark.parametrize(("count", "neurons"), [(2, 1), (4, 1), (7, 1), (3, 3)])
def test_multiblock_core_matches_integer_model(kind, count, neurons):
    coverage = (
        CoreTestbench(build_core(kind, count, neurons), Traffic(access=0.3, reset=0.01))
        .run(200)
        .coverage
    )
    assert coverage["read"] and coverage["write"]


def test_only_prototype_blocks_are_elaborated(monkeypatch):
    elaborated, elaborate = [], weight_bank.WeightBlock.elaborate
    monkeypatch.setattr(
        weight_bank.WeightBlock,
        "elaborate",
        lambda *arguments: elaborated.append(arguments) or elaborate(*arguments),
    )
    text = to_verilog(build_core("parallel", 9), "chip")
    assert len(elaborated) == text.count("\nmodule chip__weight_block") == 2
    assert len(re.findall(r" block\d \($", text, re.M)) == 5


@needs("iverilog", "verilator")
@pytest.mark.parametrize(("kind", "count", "neurons"), [("parallel", 3, 3), ("pipelined", 7, 1)])
def test_each_block_has_its_own_initial_weights(kind, count, neurons, tmp_path):
    write_exports(tmp_path, {"chip": build_core(kind, count, neurons)})
    assert_passes(tmp_path, "chip")
    subprocess.run(["verilator", "--lint-only", "-Wall", "chip.v"], cwd=tmp_path, check=True)
    path = tmp_path / "chip.v"
    path.write_text(path.read_text().replace("w2 <= W2_START", "w2 <= W1_START"))
    assert "FAIL" in run_testbench(tmp_path, "chip").stdout


LEARNER = {"weights": [1, -2, 3, -4, 5], "input_format": "s3", "learner": True, "rate": 1}


@needs("iverilog")
def test_soft_reset_restores_initial_weights_of_each_block(tmp_path):
    export(**LEARNER, bus="wishbone", name="chip", output=tmp_path)
    assert_passes(tmp_path, "chip")


@needs_fpga
def test_multiblock_core_is_proved():
    assert verify(**LEARNER).result == "proved"


class Delay(RepeatableComponent):
    structure_key = None

    def __init__(self):
        self.hidden = Signal()
        super().__init__({"d": In(1), "q": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.d.sync += [self.hidden.eq(self.d), self.q.eq(self.hidden)]
        return m


class Pair(Component):
    """Two ``Delay`` instances, of which only the second has a driven input."""

    d: In(1)
    q: Out(1)

    def __init__(self, output):
        self.output = output
        super().__init__()

    def elaborate(self, platform):
        m, a, b = Module(), Delay(), Delay()
        add_repeated_submodules(m, {"a": a, "b": b})
        m.d.comb += [b.d.eq(self.d), self.q.eq(self.output(a, b))]
        return m


def test_constant_input_of_prototype_remains_a_port():
    text = to_verilog(Pair(lambda a, b: b.q), "pair")
    assert ".d(1'b0)" in text and ".d(d)" in text


def test_reading_internal_signal_of_repeated_module_is_rejected():
    with pytest.raises(NotImplementedError, match="hidden is not a port of a"):
        to_verilog(Pair(lambda a, b: a.hidden), "pair")
