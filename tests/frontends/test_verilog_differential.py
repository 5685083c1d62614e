"""Differential tests: both users of the Verilog front end against Icarus, on every input."""

import random

import pytest

from icarus import simulate
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_netlist
from perceptron_sim.backends.formal.time_frames import TimeFrames
from perceptron_sim.backends.formal.word_arithmetic import WordArithmetic
from perceptron_sim.frontends.readers.verilog import elaboration
from perceptron_sim.frontends.readers.verilog.gate_lowering import read_verilog
from perceptron_sim.logic.aig import Aig
from perceptron_sim.logic.cones import Cone
from random_verilog import INPUT_WIDTHS, RESULT_WIDTH, RandomVerilog
from tools import needs, needs_fpga

pytestmark = [needs_fpga, needs("iverilog", "vvp")]

DESIGN_SEED = 1
INPUT_BIT_COUNT = sum(INPUT_WIDTHS.values())
ROW_COUNT = 1 << INPUT_BIT_COUNT
# One integer per input bit, most significant first, with a bit for each row.
INPUT_COLUMNS = [
    sum((row >> bit & 1) << row for row in range(ROW_COUNT))
    for bit in reversed(range(INPUT_BIT_COUNT))
]


def simulate_in_icarus(directory, seed, block_count, *, use_division):
    """Write a random module, and return its path and its output for each input row."""
    path = directory / "top.v"
    path.write_text(RandomVerilog(seed, use_division=use_division).generate_module(block_count))
    (directory / "bench.v").write_text(
        f"module bench; integer row; wire [{RESULT_WIDTH * block_count - 1}:0] y;\n"
        "reg [8:0] x; top dut(x[8:6], x[5:2], x[1:0], y);\n"
        f"initial for (row = 0; row < {ROW_COUNT}; row = row + 1)\n"
        'begin #1 x = row; #1 $display("%b", y); end endmodule\n'
    )
    rows = simulate(directory, "top.v", "bench.v").stdout.split()
    assert len(rows) == ROW_COUNT
    return path, rows


def simulate_aig(aig, input_columns, outputs):
    values = Cone(aig, outputs).simulate(input_columns, ROW_COUNT)
    return ["".join(str(values[bit] >> row & 1) for bit in outputs) for row in range(ROW_COUNT)]


def simulate_design(path):
    netlist = read_verilog([path])
    aig = Aig(netlist.inputs)
    literals = dict(aig.inputs)
    for level in netlist.iter_levels():
        for signal, gate in level.items():
            literals[signal] = gate.build(aig, [literals[name] for name in gate.inputs])
    columns = dict(zip(aig.inputs.values(), INPUT_COLUMNS, strict=True))
    return simulate_aig(aig, columns, [literals[signal] for signal in netlist.outputs.values()])


def simulate_proof_netlist(path):
    """Return each row's output, with x for the bits that depend on a free variable."""
    arithmetic, deadline = WordArithmetic(), Deadline(120)
    frames = TimeFrames(read_netlist(path, deadline), arithmetic, deadline, None)
    inputs = []
    for port, width in INPUT_WIDTHS.items():
        word = arithmetic.aig.add_variables(width)
        frames.drive_input(port, word)
        inputs += word[::-1]
    outputs = frames.read_output("y")[::-1]
    variables, rng = Cone(arithmetic.aig, outputs).variables, random.Random(0)
    runs = []
    for _ in range(32):
        columns = {variable: rng.getrandbits(ROW_COUNT) for variable in variables}
        columns.update(zip(inputs, INPUT_COLUMNS, strict=True))
        runs.append(simulate_aig(arithmetic.aig, columns, outputs))
    return [
        "".join(bits[0] if len(set(bits)) == 1 else "x" for bits in zip(*set(rows), strict=True))
        for rows in zip(*runs, strict=True)
    ]


def find_mismatched_blocks(expected_rows, actual_rows, *, compare_unknowns=False):
    return {
        (len(expected) - 1 - index) // RESULT_WIDTH
        for expected, actual in zip(expected_rows, actual_rows, strict=True)
        for index, (expected_bit, actual_bit) in enumerate(zip(expected, actual, strict=True))
        if expected_bit != actual_bit and (compare_unknowns or expected_bit != "x")
    }


def test_design_matches_icarus_wherever_icarus_is_defined(tmp_path):
    path, expected = simulate_in_icarus(tmp_path, DESIGN_SEED, 16, use_division=True)
    assert "".join(expected).count("x") < len("".join(expected)) / 2
    assert not find_mismatched_blocks(expected, simulate_design(path))


@pytest.mark.parametrize("seed", range(2, 4))
def test_proof_netlist_matches_icarus_including_unknown_bits(seed, tmp_path):
    path, expected = simulate_in_icarus(tmp_path, seed, 16, use_division=False)
    assert not find_mismatched_blocks(expected, simulate_proof_netlist(path), compare_unknowns=True)


@pytest.mark.parametrize("stage", ["resolve_unknown_values", "restore_array_indices"])
def test_comparison_detects_a_disabled_stage(stage, tmp_path, monkeypatch):
    monkeypatch.setattr(elaboration, stage, lambda *_, **__: None)
    path, expected = simulate_in_icarus(tmp_path, DESIGN_SEED, 16, use_division=True)
    assert find_mismatched_blocks(expected, simulate_design(path))
