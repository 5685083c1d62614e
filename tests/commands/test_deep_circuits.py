"""Deep and wide circuits, at the default recursion limit and on the 2 MB stack of Windows."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from perceptron_sim import export, gate, predict, verify
from tools import needs_fpga

SIZE = 1100  # more than the default recursion limit
INPUT_ROWS = list(product((0, 1), repeat=2))


def run_on_small_stack(function, *arguments, **options):
    previous_size = threading.stack_size(2 << 20)
    try:
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function, *arguments, **options).result()
    finally:
        threading.stack_size(previous_size)


def write_nand_chain(*, feedback):
    """Each NAND reads the previous one, and ``a`` or ``b`` in turn."""
    lines = ["input a, b", "output y", "n0 = delay(y)" if feedback else "n0 = a"]
    lines += [f"n{index + 1} = n{index} + {'ab'[index % 2]} < 2" for index in range(SIZE)]
    Path("chain.net").write_text("\n".join([*lines, f"y = n{SIZE} < 1"]))
    return "chain.net"


def evaluate_nand_chain(value, inputs):
    for index in range(SIZE):
        value = 1 - (value & inputs[index % 2])
    return 1 - value


def test_combinational_chain_simulates_without_changing_interpreter_settings(
    work_directory, monkeypatch
):
    monkeypatch.delattr(sys, "setrecursionlimit")
    monkeypatch.delattr(gc, "disable")
    result = run_on_small_stack(gate, write_nand_chain(feedback=False))
    assert result.neurons == SIZE + 1
    assert result.table == "".join(str(evaluate_nand_chain(row[0], row)) for row in INPUT_ROWS)


def test_chain_with_feedback_predicts_each_cycle(work_directory):
    rows, expected, y = [(1, 1), (1, 1), (1, 0), (1, 1), (0, 1), (1, 1)], [], 0
    for row in rows:
        y = evaluate_nand_chain(y, row)
        expected.append(y)
    result = run_on_small_stack(predict, write_nand_chain(feedback=True), rows)
    assert np.ravel(result.outputs).astype(int).tolist() == expected


def test_chain_with_feedback_writes_a_waveform_and_a_report(work_directory):
    run_on_small_stack(gate, write_nand_chain(feedback=True), vcd="a.vcd", report="a.html")
    assert f" n{SIZE} " in Path("a.vcd").read_text()
    assert f"n{SIZE}" in Path("a.html").read_text("utf-8")


@needs_fpga
def test_exported_chain_is_proved(work_directory):
    design = write_nand_chain(feedback=False)
    exported = run_on_small_stack(export, design, output="out")
    assert run_on_small_stack(verify, design, verilog=exported.verilog).result == "proved"


@pytest.mark.parametrize(
    ("expression", "reference"),
    [
        (
            " + ".join(f"x[{index}]" for index in range(SIZE)) + f" > {SIZE - 2}",
            lambda x: sum(x) > SIZE - 2,
        ),
        (" & ".join(f"x[{index}]" for index in range(SIZE)), all),
        ("(" * SIZE + "x[0]" + " & x[1])" * SIZE, lambda x: x[0] & x[1]),
    ],
    ids=["wide sum", "long expression", "nested parentheses"],
)
def test_large_expression_predicts(work_directory, expression, reference):
    Path("wide.net").write_text(f"input x[{SIZE - 1}:0]\ny = {expression}\n")
    rows = np.ones((3, SIZE), int)
    rows[1, [0, -1]] = rows[2, 5] = 0
    result = run_on_small_stack(predict, "wide.net", rows)
    assert np.ravel(result.outputs).astype(int).tolist() == [*map(reference, rows.tolist())]
