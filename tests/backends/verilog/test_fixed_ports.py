# amaranth: UnusedElaboratable=no
"""Tests the ports, registers and pipeline controls of exported fixed circuits."""

import re
import subprocess
from pathlib import Path

import pytest

from icarus import assert_passes, run_testbench, simulate, write_exports
from perceptron_hdl import Format, Inputs, Network
from perceptron_hdl.circuit import Circuit, Neuron, Register
from perceptron_sim import export, train
from perceptron_sim.backends.verilog.fixed_module import FixedModule
from perceptron_sim.backends.verilog.verilog_conversion import get_ports
from perceptron_sim.data.input_encoding import Encoding
from perceptron_sim.model.layers import DenseLayer
from perceptron_sim.model.model import Model
from perceptron_sim.model_file import Classifier
from tools import ROOT, needs

pytestmark = needs("iverilog")


def list_declared_ports(result):
    heading = Path(result.verilog).read_text("utf-8").split("\nmodule ")[1].split(");")[0]
    return re.findall(r"(?:input|output) +\w+ +(.*\w)", heading)


def simulate_truth_table(result, inputs, directory):
    """Return ``y`` for each row. Ports are connected by name, and the first input is the MSB."""
    pins = "".join(f".{name}(row[{len(inputs) - 1 - i}]), " for i, name in enumerate(inputs))
    (directory / "top.v").write_text(
        f"module top; integer row; wire y; {result.module} dut({pins}.y(y));"
        f'initial for (row = 0; row < {1 << len(inputs)}; row = row + 1) #1 $write("%b", y);'
        "endmodule"
    )
    return simulate(directory, "top.v", result.verilog).stdout


def test_input_named_xn_maps_to_port_xn(tmp_path):
    result = export("x1 & x3 | x2", output=tmp_path)
    assert simulate_truth_table(result, ["x1", "x2", "x3"], tmp_path) == "00110111"


def test_signed_sum_output_is_sign_extended(tmp_path):
    layer = DenseLayer("u", weights=((3, -5),), biases=(0,))
    model = Model.from_inputs(Inputs(2, Format.parse("u4"))).append_layers(layer)
    encoding = Encoding.create_unscaled(["a", "b"], Format.parse("u4"))
    result = export(Classifier(model, encoding), name="difference", output=tmp_path)
    (tmp_path / "top.v").write_text(
        "module top; wire signed [31:0] u; difference dut(4'd1, 4'd2, u);"
        'initial #1 $display("%0d", u); endmodule'
    )
    assert simulate(tmp_path, "top.v", result.verilog).stdout.split()[-1] == "-7"
    assert_passes(tmp_path, result.module)


def test_named_ports_use_expression_variables(tmp_path):
    assert list_declared_ports(export("hot & ~fan", output=tmp_path)) == ["x1", "x2", "y"]
    result = export("hot & ~fan", named_ports=True, output=tmp_path)
    assert simulate_truth_table(result, ["hot", "fan"], tmp_path) == "0010"
    assert "y = 1 when 0 + hot - fan > 0" in Path(result.verilog).read_text()


def test_named_ports_use_columns_of_multiclass_model(tmp_path):
    result = export(train(ROOT / "examples/iris.csv"), named_ports=True, output=tmp_path)
    assert list_declared_ports(result)[::4] == ["[7:0] sepal_length", "[1:0] y"]
    assert "//   2: virginica\n" in Path(result.verilog).read_text()
    assert_passes(tmp_path, result.module)


@pytest.mark.parametrize(("gate", "idle"), [("nor", 0), ("nand", 1)])
def test_two_cross_coupled_gates_settle_and_hold(gate, idle, tmp_path):
    name, active = export(gate, output=tmp_path).module, 1 - idle
    steps = [(active, idle), (idle, idle), (idle, active), (idle, idle)]
    script = "".join(f's = {s}; r = {r}; #1 $write("%b%b ", q, p);' for s, r in steps)
    (tmp_path / "latch.v").write_text(
        f"module latch; reg s, r; wire q, p; {name} a(s, p, q); {name} b(r, q, p);"
        f"initial begin {script} end endmodule"
    )
    first, second = f"{idle}{active}", f"{active}{idle}"
    assert simulate(tmp_path, "latch.v", f"{name}.v").stdout.split() == [first] * 2 + [second] * 2


def test_unconverged_model_is_renamed_and_lists_misclassified_rows(tmp_path, caplog):
    train("xor", output=tmp_path / "xor.json")
    result = export(tmp_path / "xor.json", output=tmp_path)
    text, table = (
        Path(result.verilog).read_text(),
        simulate_truth_table(result, ["x1", "x2"], tmp_path),
    )
    misclassified_rows = [f"{row:02b}" for row in range(4) if table[row] != "0110"[row]]
    assert "xor" not in text and "did not learn" in caplog.text
    assert (
        f"wrong on {len(misclassified_rows)} of the 4 rows:\n"
        f"//   {{x1, x2}} = {', '.join(misclassified_rows)}\n" in text
    )
    train("or", output=tmp_path / "or.json")
    assert export(tmp_path / "or.json", output=tmp_path).module == "or_gate"


CIRCUIT_WITH_INVALID_NAMES = Circuit(
    ("22", "or", "clk", "a[2]", "a[1]", "a[3]", "b[0]", "b[2]", "fa1.t", "fa1_t", "長さ", "switch"),
    (
        Register("q[0]", ("n",)),
        Neuron("n", ("22", "or", "clk", "a[1]", "q[0]"), (1, 1, -1, 2, -2)),
        Neuron("wire", ("a[3]", "b[2]", "fa1.t", "長さ", "switch"), (2, -1, 1, 1, 1), -1),
    ),
    (("q[1]", "wire"), ("q[0]", "q[0]"), ("or", "or"), ("same", "wire"), ("high", "1")),
)


@needs("verilator")
def test_invalid_names_become_valid_port_identifiers(tmp_path):
    module = FixedModule(Network(CIRCUIT_WITH_INVALID_NAMES))
    assert [*get_ports(module)] == [
        *("clk", "rst", "_22", "or_", "clk_in", "a", "b_0", "b_2", "fa1_t_in", "fa1_t", "x11"),
        *("switch", "q", "or__out", "same", "high"),
    ]
    write_exports(tmp_path, {"odd": module})
    assert "input  wire [3:1] a," in (tmp_path / "odd.v").read_text()
    assert_passes(tmp_path, "odd")
    subprocess.run(["verilator", "--lint-only", "-Wall", "odd.v"], cwd=tmp_path, check=True)


def test_exported_counter_increments(tmp_path):
    lines = "output q[0], q[1]; q[0] = delay(~q[0]); q[1] = delay(q[0] ^ q[1])"
    result = export(lines, name="counter", output=tmp_path)
    assert list_declared_ports(result) == ["clk", "rst", "[1:0] q"]
    assert_passes(tmp_path, "counter")
    (tmp_path / "top.v").write_text(
        "module top; reg clk = 0; wire [1:0] q; counter dut(clk, 1'b0, q);"
        'initial repeat (6) begin #1 $write("%0d", q); clk = 1; #1 clk = 0; end endmodule'
    )
    assert simulate(tmp_path, "top.v", "counter.v").stdout == "012301"


@pytest.mark.parametrize(
    ("original", "mutation"),
    [
        ("", ""),
        ("if (enable)", "if (1)"),
        ("if (rst)", "if (0)"),
        ("out_valid = valid_stages[1]", "out_valid = valid_stages[0]"),
    ],
)
def test_testbench_detects_faults_in_valid_and_enable(original, mutation, tmp_path):
    options = {"weights": "3,-2,5", "input_format": "s5", "pipeline": 2, "name": "fast"}
    result = export(**options, valid=True, enable=True, output=tmp_path)
    assert list_declared_ports(result)[:4] == ["clk", "rst", "enable", "in_valid"]
    path = Path(result.verilog)
    path.write_text(path.read_text().replace(original, mutation))
    assert run_testbench(tmp_path, "fast").stdout.startswith("FAIL" if mutation else "PASS")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"valid": True}, "`valid` is for a pipeline; add `pipeline=N`"),
        ({"enable": True, "learner": True}, "`enable` is for fixed weights"),
        ({"named_ports": True, "learner": True}, "`named_ports` is for fixed weights"),
    ],
)
def test_inapplicable_port_options_are_rejected(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        export("and", output=tmp_path, **options)


def test_pipeline_registers_are_named_after_their_signals(tmp_path):
    result = export(weights="13,-21,5,7", input_format="s6", pipeline=3, output=tmp_path)
    registers = re.findall(
        r"^  reg (?:signed )?(?:\S+ )?(\w+);", Path(result.verilog).read_text(), re.M
    )
    assert registers
    assert all(re.match(r"(x\d|sum\d+|y\w*)_stage\d", name) for name in registers), registers


@needs("verilator")
def test_port_name_in_header_is_not_a_verilator_directive(tmp_path):
    export("verilator_ok & b", named_ports=True, name="both", output=tmp_path)
    subprocess.run(["verilator", "--lint-only", "-Wall", "both.v"], cwd=tmp_path, check=True)
