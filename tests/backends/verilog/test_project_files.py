"""Tests the FuseSoC core file and the SDC file. Vivado and Quartus themselves are never run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from icarus import simulate
from perceptron_sim import export, predict, train
from tools import ROOT, needs


def run_fusesoc(*arguments):
    pytest.importorskip("fusesoc")
    command = [sys.executable, "-m", "fusesoc.main", "--cores-root", "rtl", "run", *arguments]
    return subprocess.check_output(command, text=True)


def read_project_script(target, name, *arguments):
    """Set up ``target``, check that its source files exist, and return its Tcl script."""
    run_fusesoc("--setup", "--work-root", target, "--target", target, f"::{name}:0", *arguments)
    script = Path(target, f"{name}_0.tcl").read_text()
    assert all(Path(target, path).is_file() for path in re.findall(r"src/[\w/.]+", script))
    return script


def test_fusesoc_sets_up_both_projects_with_the_constraint(work_directory):
    export("and", pipeline=1, name="on", output="rtl")
    vivado = read_project_script("vivado", "on", "--part", "xc7z020clg400-1")
    assert "read_verilog {src/on_0/on.v}" in vivado
    assert "read_xdc -unmanaged {src/on_0/on.sdc}" in vivado
    assert "set_property top on " in vivado and "set_property part xc7z020clg400-1 " in vivado
    quartus = read_project_script("quartus", "on", "--family", "MAX 10", "--device", "10M50")
    assert "VERILOG_FILE src/on_0/on.v" in quartus and "SDC_FILE src/on_0/on.sdc" in quartus
    assert "TOP_LEVEL_ENTITY on" in quartus and 'FAMILY "MAX 10"' in quartus


@needs("iverilog", "make")
def test_combinational_export_has_core_file_but_no_constraints(shell):
    result = json.loads(shell('export "clk & b" --named-ports --name _2 -o rtl --json').out)
    assert (result["core_file"], result["constraints"]) == ("rtl/_2.core", None)
    assert ".sdc" not in read_project_script("quartus", "_2")
    assert "PASS" in run_fusesoc("--target", "sim", "::_2:0")


@pytest.mark.parametrize(
    ("options", "port", "period"),
    [
        ({"pipeline": 1}, "clk", "10.000"),
        ({"learner": True, "clock_mhz": 150}, "clk", "6.666"),
        ({"learner": True, "bus": "axi4-lite", "clock_mhz": "12.5"}, "aclk", "80.000"),
    ],
)
def test_constraint_has_clock_port_and_period(tmp_path, options, port, period):
    result = export("and", output=tmp_path, **options)
    constraint = Path(result.constraints).read_text().splitlines()[-1]
    assert constraint == f"create_clock -name {port} -period {period} [get_ports {{{port}}}]"
    assert f"input  wire {port}," in Path(result.verilog).read_text()


@pytest.mark.parametrize("clock_mhz", ["0", "-5", "nan", "inf", "fast", "100000000"])
def test_invalid_clock_rate_is_rejected(shell, clock_mhz):
    run = shell(f"export and --pipeline 1 --clock-mhz={clock_mhz} -o rtl")
    assert run.status != 0 and "--clock-mhz" in run.err
    assert not Path("rtl").exists()


@needs("iverilog")
def test_instantiation_in_the_manual_classifies_like_predict(work_directory):
    page = (ROOT / "docs/vendors.md").read_text("utf-8")
    (instantiation,) = re.findall(r"```verilog\n(.*?)```", page, re.S)
    model = train("examples/iris.csv", positive="virginica")
    options = {"input_format": "UQ4.4", "pipeline": 2, "valid": True, "named_ports": True}
    result = export(model, name="iris", output="rtl", **options)
    rows = [[5, 3.5, 1.5, 0.25], [6.5, 3, 5.75, 2.25], [15, 3, 5, 2]]
    words = [bytes(int(16 * value) for value in row).hex() for row in rows]
    ports = "sepal_length, sepal_width, petal_length, petal_width"
    steps = "".join(f"{{{ports}}} = 32'h{word}; sample_valid = 1; #2;" for word in words)
    (work_directory / "top.v").write_text(
        f"module top; reg clk = 0, rst = 0, sample_valid; reg [7:0] {ports};\n{instantiation}"
        "always #1 clk = !clk;"
        'always @(posedge clk) if (result_valid) $display("%b%b", is_virginica, out_of_range);'
        f"initial begin {steps} sample_valid = 0; #10 $finish; end endmodule"
    )
    assert predict(model, rows[:2]).outputs == [0, 1]
    first, second, third = simulate(work_directory, "top.v", result.verilog).stdout.split()[:3]
    assert (first, second, third[1]) == ("00", "10", "1")
