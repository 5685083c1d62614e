"""The files of `export --bus`, each tested with the tool that consumes it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from perceptron_sim import export, train
from perceptron_sim.backends.synthesis.port_registers import add_port_registers
from perceptron_sim.backends.synthesis.targets import DEVICES
from tools import ROOT, needs

STRICT_C = ["gcc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-I."]


def run_testbench(directory, verilog):
    (directory / "mutant.v").write_text(verilog)
    subprocess.run(["iverilog", "-g2005", "mutant.v", "chip_tb.v"], cwd=directory, check=True)
    return subprocess.run(
        ["vvp", "a.out"], cwd=directory, capture_output=True, text=True, timeout=120
    )


@needs("iverilog")
@pytest.mark.parametrize(
    ("options", "faults"),
    [
        (
            {"bus": "axi4-lite", "design": "and"},
            {"s_axi_rresp = 2'd0": "s_axi_rresp = 2'd2", "{s_axis_tlast,": "{1'b0,"},
        ),
        (
            {"bus": "wishbone", "inputs": 1, "core": "pipelined", "weight_bits": 33},
            {".margin(margin)": ".margin(0)", ".irq(irq)": ".irq()", "updates + ": "updates - "},
        ),
    ],
)
def test_testbench_passes_and_detects_injected_faults(tmp_path, options, faults):
    result = export(learner=True, name="chip", output=tmp_path, **options)
    verilog = Path(result.verilog).read_text()
    run = run_testbench(tmp_path, verilog)
    assert (run.returncode, run.stdout[:4]) == (0, "PASS")
    for original, mutated in faults.items():
        assert original in verilog
        run = run_testbench(tmp_path, verilog.replace(original, mutated))
        assert (run.returncode, run.stdout[:4]) == (1, "FAIL"), mutated


@needs("iverilog")
def test_testbench_passes_with_raw_inputs_and_hidden_neurons(tmp_path):
    model = train(ROOT / "examples/iris.csv", hidden=4, epochs=1)
    options = {"bus": "axi4-lite", "lanes": 2, "input_format": "UQ3.5"}
    result = export(model, learner=True, name="chip", output=tmp_path, **options)
    verilog = Path(result.verilog).read_text()
    assert "module chip__input_scaling_stage " in verilog
    assert "module chip__hidden_layer " in verilog
    assert run_testbench(tmp_path, verilog).stdout.startswith("PASS")


@needs("iverilog", "verilator", "make")
def test_fusesoc_simulates_and_lints_the_core(shell):
    pytest.importorskip("fusesoc")
    result = json.loads(shell("export and --learner --bus axi4-lite --name on -o rtl --json").out)
    files = [result[key] for key in ("driver", "register_map", "core_file")]
    assert files == ["rtl/on.h", "rtl/on_registers.md", "rtl/on.core"]
    assert "| 0x1C | RESULT | read |" in Path(result["register_map"]).read_text()
    fusesoc = [sys.executable, "-m", "fusesoc.main", "--cores-root", "rtl", "run", "--target"]
    assert "PASS" in subprocess.check_output([*fusesoc, "sim", "::on:0"], text=True)
    subprocess.run([*fusesoc, "lint", "::on:0"], check=True)


@needs("gcc")
def test_driver_packs_clips_and_validates_arguments(shell):
    sizes = "--inputs 3 --classes 3 --input-format s12 --weight-bits 40"
    assert shell(f"export --learner {sizes} --bus wishbone --name chip -o .").status == 0
    subprocess.run([*STRICT_C, Path(__file__).with_name("driver_test.c")], check=True)
    subprocess.run(["./a.out"], check=True)


@needs("gcc")
def test_driver_compiles_with_widest_weights_and_special_column_names(shell, work_directory):
    (work_directory / "odd.csv").write_text("a*/ ??/,b\\,kind??/\n1,2,no\n5,7,yes??/\n2,1,no\n")
    assert shell("train odd.csv -o odd.json").status == 0
    assert shell("export odd.json --learner --weight-bits 128 --bus wishbone -o .").status == 0
    (work_directory / "use.c").write_text(
        '#include "odd_learner.h"\nodd_learner_weight w = {{1, 2, 3, 4}};\n'
    )
    subprocess.run([*STRICT_C, "-fsyntax-only", "use.c"], check=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export and --bus wishbone -o rtl", "add --learner"),
        ("export and --learner --bus apb -o rtl", "--bus must be axi4-lite or wishbone"),
        ("verify and --learner --bus wishbone", "drop --bus to prove the core"),
    ],
)
def test_invalid_bus_option_is_rejected(shell, work_directory, line, cause):
    run = shell(line)
    assert (run.status, run.err.count("\n"), (work_directory / "rtl").exists()) == (2, 1, False)
    assert cause in run.err


def test_port_registers_use_axi_clock():
    inputs = {"aclk": 2, "s_axi_awaddr": 3}
    ports = {name: {"direction": "input", "bits": [bit]} for name, bit in inputs.items()}
    module = {"ports": dict(ports), "netnames": ports, "cells": {}}
    assert add_port_registers(module, DEVICES["ice40-hx8k"].family) == 1
    assert module["ports"]["wrapper_clk"]["bits"] == [2]
