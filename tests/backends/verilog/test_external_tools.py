"""Tests the exported Verilog in Icarus, Verilator and Yosys."""

import json
import os
import random
import re
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import pytest

from icarus import assert_passes, simulate, write_exports
from perceptron_hdl import (
    CORES,
    Format,
    Gate,
    GateParameters,
    Inputs,
    LearnerParameters,
    Network,
    learning_core,
)
from perceptron_hdl.arithmetic_network import ArithmeticNetwork
from perceptron_hdl.circuit import Circuit, Neuron
from perceptron_sim.support import external_tools
from tools import ROOT, needs, needs_fpga

CASES = json.loads((ROOT / "tests" / "cases" / "arithmetic.json").read_text())
MIN_WEIGHT, MAX_WEIGHT, MAX_U32 = -(2**63), 2**63 - 1, 2**32 - 1
# The same corner cases at the maximum widths. Python's integers supply the outputs.
for name, weights, bias, input_format, rows in [
    ("most negative", [MIN_WEIGHT] * 4, 1, "u32", [[MAX_U32] * 4, [0] * 4, [0, 0, 0, 1]]),
    (
        "most negative squared",
        [MIN_WEIGHT] * 4,
        -1,
        "s32",
        [[-(2**31)] * 4, [0] * 4, [2**31 - 1] * 4],
    ),
    (
        "far wider",
        [MAX_WEIGHT, MAX_WEIGHT],
        -1,
        "u32",
        [[MAX_U32, MAX_U32], [2**31 + 1] * 2, [0, 0], [1, 0]],
    ),
    ("never reached", [1, 1], MIN_WEIGHT, "u32", [[MAX_U32, MAX_U32], [0, 0]]),
    ("always reached", [-1, 1], MAX_WEIGHT, "u32", [[MAX_U32, 0], [0, 0]]),
    (
        "negative weight",
        [-MAX_WEIGHT, MAX_WEIGHT],
        0,
        "u32",
        [[MAX_U32, 0], [MAX_U32, MAX_U32], [MAX_U32 - 1, MAX_U32]],
    ),
    ("past float64", [2**53 + 1, -(2**53)], 0, "u1", [[1, 1], [0, 1], [0, 0]]),
    (
        "tie",
        [MAX_WEIGHT, 1 - MAX_WEIGHT],
        -(2**31 - 1),
        "s32",
        [[2**31 - 1] * 2, [2**31 - 1, 2**31 - 2]],
    ),
]:
    outputs = [int(bias + sum(map(int.__mul__, weights, row, strict=True)) > 0) for row in rows]
    keys = "name", "weights", "bias", "input_format", "rows", "outputs"
    CASES.append(dict(zip(keys, (name, weights, bias, input_format, rows, outputs), strict=True)))


def make_inputs(count, input_format="u1", **options):
    return Inputs(count, Format.parse(input_format), **options)


def generate_weight_row(inputs, bits):
    rng = random.Random(1)
    return tuple(rng.getrandbits(bits) - 2 ** (bits - 1) for _ in (0, *inputs.circuit.outputs))


def make_random_gate(inputs, bits):
    bias, *weights = generate_weight_row(inputs, bits)
    return GateParameters(inputs, weights, bias)


def make_random_learner(inputs, bits, **options):
    return LearnerParameters(
        inputs.circuit, inputs.one, (generate_weight_row(inputs, bits),), bits, **options
    )


def build_designs():
    """Return one design of every kind, by module name."""
    two_inputs, x = make_inputs(2), ("x1", "x2")
    hidden = Neuron("h1", x, (1, 1), 0), Neuron("h2", x, (-1, -1), 2)
    xor = Circuit(x, (*hidden, Neuron("y", ("h1", "h2"), (1, 1), -1)), (("y", "y"),))
    designs = {
        "and_gate": Gate(GateParameters(two_inputs, (5, 5), -6)),
        "constant": Gate(GateParameters(two_inputs, (0, 0), 1)),
        "bipolar": Gate(make_random_gate(make_inputs(5, bipolar=True), 4)),
        "pairs": Gate(make_random_gate(make_inputs(3, "SQ2.3", pairs=True), 6)),
        "wide": Gate(make_random_gate(make_inputs(20, "SQ3.5"), 8)),
        "staged": Gate(make_random_gate(make_inputs(6, "s4"), 6), pipeline=3),
        "network": Network(xor),
        "arithmetic": ArithmeticNetwork(xor, pipeline=2),
        "staged_network": Network(xor, pipeline=2),
    }
    learners = {
        "small": make_random_learner(make_inputs(3, "s3"), 5),
        "logic": LearnerParameters.from_zero(make_inputs(1), 2),
        "bipolar": LearnerParameters.from_zero(make_inputs(4, bipolar=True), 4, Fraction(2)),
        "rounded": LearnerParameters.from_zero(make_inputs(5, "UQ2.3"), 8, Fraction(3, 10)),
        "classes": replace(
            LearnerParameters.from_zero(make_inputs(3, "s4"), 9, classes=3), margin=20
        ),
        "huge": make_random_learner(make_inputs(2, "s32"), 64, step=Fraction(2**28)),
    }
    for core in CORES:
        for name, parameters in learners.items():
            lanes = 2 if core == "folded" and name == "rounded" else None
            designs[f"{core}_{name}"] = learning_core(parameters, core, lanes)
        if core != "folded":
            paired = LearnerParameters.from_zero(make_inputs(3, "SQ2.1", pairs=True), 8)
            designs[f"{core}_pairs"] = learning_core(paired, core)
    return designs


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A directory with every kind of export, and the module names."""
    directory, designs = tmp_path_factory.mktemp("project"), build_designs()
    write_exports(directory, designs)
    return directory, list(designs)


@needs("iverilog")
def test_every_design_passes_its_testbench(project):
    directory, names = project
    for name in names:
        assert_passes(directory, name)


@needs("iverilog")
def test_overflow_and_sign_corner_cases(tmp_path):
    designs = {}
    for index, case in enumerate(CASES):
        inputs = make_inputs(len(case["weights"]), case["input_format"])
        parameters = GateParameters(inputs, tuple(case["weights"]), case["bias"])
        designs[f"case{index}"] = Gate(parameters)
    write_exports(tmp_path, designs)
    lines = []
    for name, case in zip(designs, CASES, strict=True):
        width = Format.parse(case["input_format"]).width
        for index, row in enumerate(case["rows"]):
            codes = "".join(f"{width}'d{code % 2**width}, " for code in row)
            y = f"{name}_{index}"
            lines.append(f"wire {y}; {name} {y}_dut({codes}{y});")
            lines.append(f'initial #{len(lines)} $display("{case["name"]}: %b", {y});')
    (tmp_path / "top.v").write_text("\n".join(["module top;", *lines, "endmodule"]))
    run = simulate(tmp_path, "top.v", *(f"{name}.v" for name in designs))
    assert run.stdout.splitlines() == [f"{c['name']}: {y}" for c in CASES for y in c["outputs"]]
    for name in designs:
        assert_passes(tmp_path, name)


@needs("verilator")
def test_verilator_reports_no_warnings(project):
    directory, names = project
    for name in names:
        lint = subprocess.run(
            ["verilator", "--lint-only", "-Wall", f"{name}.v"],
            cwd=directory,
            capture_output=True,
            text=True,
        )
        assert (lint.returncode, lint.stderr) == (0, "")


@needs("iverilog")
def test_all_exports_can_share_one_project(project):
    directory, names = project
    for name in names:
        modules = re.findall(r"^module (\S+)", (directory / f"{name}.v").read_text(), re.M)
        assert modules[0] == name
        assert all(module.startswith(f"{name}__") for module in modules[1:])
    assert simulate(directory, *(f"{name}.v" for name in names)).returncode == 0


@needs_fpga
def test_yosys_finds_no_latch_no_loop_and_no_undriven_wire(project):
    directory, names = project
    read = "".join(f"read_verilog {name}.v\n" for name in names)
    check = "proc\nselect -assert-none t:$*latch*\ncheck -assert"
    assert "Found and reported 0 problems" in external_tools.run_yosys_script(
        read + check, directory
    )


@needs_fpga
@pytest.mark.parametrize("flow", ["synth_xilinx", "synth_intel_alm", "synth_gowin"])
def test_vendor_synthesis_flows_accept_exports(project, flow):
    directory, _ = project
    names = ["staged", "network", "arithmetic", *(f"{core}_small" for core in CORES)]
    # One top module instantiates all, as each run of a flow takes seconds to read its library.
    instances = "".join(f"(* keep, keep_hierarchy *) {name} {name}_dut();" for name in names)
    (directory / "all.v").write_text(f"module all; {instances} endmodule")
    read = "".join(f"read_verilog {name}.v\n" for name in ["all", *names])
    mapped = "".join(f"select -assert-min 1 {name}*/t:*LUT*\n" for name in names[2:])
    log = external_tools.run_yosys_script(
        f"{read}{flow} -top all\n{mapped}select -assert-none t:$_* t:$add", directory
    )
    assert "Latch inferred" not in log


def test_fixed_circuits_have_a_clock_only_when_pipelined(project):
    directory, _ = project

    def list_ports(name):
        heading = (directory / f"{name}.v").read_text().split(");")[0]
        return re.findall(r"(?:input|output) .* (\w+)", heading)

    assert list_ports("and_gate") == list_ports("network") == ["x1", "x2", "y"]
    assert list_ports("staged_network") == ["clk", "x1", "x2", "y"]


def test_output_is_deterministic(project, tmp_path):
    directory, _ = project
    script = (
        "from pathlib import Path; from backends.verilog.test_external_tools import *; "
        "write_exports(Path(), dict([*build_designs().items()][3::4]))"
    )
    environment = {
        **os.environ,
        "PYTHONHASHSEED": "7",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path]),
        "AMARANTH_USE_YOSYS": "system",
    }
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.iterdir())) > 10
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (directory / path.name).read_bytes()
        assert not re.search(r"\.py\b|\(\* src", path.read_text())
