"""Helpers that simulate exported Verilog in Icarus."""

import subprocess

from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.backends.verilog.verilog_testbench import render_testbench_files


def simulate(directory, *sources, flags=("-g2005",), plusargs=()):
    """Compile ``sources`` in ``directory``, run them, and return the completed process."""
    subprocess.run(["iverilog", *flags, "-o", "sim.vvp", *sources], cwd=directory, check=True)
    return subprocess.run(
        ["vvp", "sim.vvp", *plusargs], cwd=directory, capture_output=True, text=True, timeout=120
    )


def write_exports(directory, circuits):
    """Write the Verilog, testbench and vectors of each of ``circuits`` into ``directory``."""
    for name, circuit in circuits.items():
        verilog, (testbench, vectors) = (
            to_verilog(circuit, name),
            render_testbench_files(circuit, name),
        )
        for suffix, text in (".v", verilog), ("_tb.v", testbench), ("_tb.hex", vectors):
            (directory / f"{name}{suffix}").write_text(text)


def run_testbench(directory, name, **options):
    return simulate(directory, f"{name}.v", f"{name}_tb.v", **options)


def assert_passes(directory, name):
    run = run_testbench(directory, name)
    assert (run.returncode, run.stdout[:4]) == (0, "PASS"), run.stdout
