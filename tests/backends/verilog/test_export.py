import io
import re
import subprocess
from pathlib import Path

import pytest
from amaranth.sim import Simulator
from rich.console import Console

from hardware_builders import build_module
from icarus import assert_passes, simulate
from perceptron_hdl import CORES, Format, Inputs
from perceptron_sim import Classifier, export, train
from perceptron_sim.backends.module_builder import derive_module_name
from perceptron_sim.data.input_encoding import Encoding
from perceptron_sim.frontends.design import build_neuron_model
from perceptron_sim.model.model import Model
from perceptron_sim.views.export_view import show_export
from tools import ROOT, needs

IRIS = ROOT / "examples" / "iris.csv"


@needs("iverilog")
def test_printed_commands_run_testbench(tmp_path):
    result = export("xor", output=tmp_path / "my designs")
    assert (result.module, Path(result.verilog).name) == ("xor_gate", "xor_gate.v")
    console = Console(file=io.StringIO(), width=40)
    show_export(console, result)
    commands = console.file.getvalue().split("Verilog:\n")[-1]
    run = subprocess.run(commands, shell=True, capture_output=True, text=True)
    assert run.stdout.startswith("PASS: 4 vectors")


@needs("iverilog")
def test_header_formulas_encode_raw_rows(tmp_path):
    train(IRIS, positive="setosa", output=tmp_path / "iris.json")
    result = export(tmp_path / "iris.json", output=tmp_path)
    header = Path(result.verilog).read_text().split("\n\n")[0]
    assert "y = 1 means species is setosa" in header
    assert "x1 .. x4: SQ3.5, 8 bits, two's complement; the value is the code / 32" in header
    rules = re.findall(r"x\d = (round.*), clipped to -128\.\.127", header)

    column_names, *rows = (line.split(",") for line in IRIS.read_text().split())
    steps = ""
    for row in rows:
        measurements = dict(zip(column_names[:4], map(float, row[:4]), strict=True))
        codes = ", ".join(f"8'd{eval(rule, measurements) % 256}" for rule in rules)
        steps += f'{{a, b, c, d}} = {{{codes}}}; #1 $write("%b", y);\n'
    (tmp_path / "top.v").write_text(
        f"module top; reg [7:0] a, b, c, d; wire y; {result.module} dut(a, b, c, d, y);"
        f"initial begin {steps} end endmodule"
    )
    assert simulate(tmp_path, "top.v", result.verilog).stdout == "1" * 50 + "0" * 100


@needs("iverilog")
def test_learner_initial_weights_come_from_design(tmp_path):
    result = export("nand", learner=True, core="folded", name="chip", output=tmp_path)
    assert "After reset the sum is 0.1 * (6 - 5*x1 - 5*x2)" in Path(result.verilog).read_text()
    assert_passes(tmp_path, "chip")


def test_header_equation_is_exact():
    assert "y = 1 when 0.1 * (-6 + 5*x1 + 5*x2) > 0" in build_module("and").header
    thirds = build_module(None, weights="1/3,0,-2/3", threshold=1, pipeline=2).header
    assert "y = 1 when 1/3 * (-3 + x1 - 2*x3) > 0" in thirds
    assert "Latency: 2 clock cycles" in thirds


@pytest.mark.parametrize("kind", CORES)
def test_header_latency_matches_simulation(kind):
    module = build_module(None, learner=True, inputs=5, input_format="u2", core=kind)
    core, cycles = module.component, []

    async def record_handshakes(ctx):
        await ctx.tick().repeat(30)
        ctx.set(core.s_axis_tvalid, 1)
        for _ in range(30):
            cycles.append((ctx.get(core.s_axis_tready), ctx.get(core.m_axis_tvalid)))
            await ctx.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(record_handshakes)
    simulator.run()
    accept_cycle, result_cycle = (levels.index(1) for levels in zip(*cycles, strict=True))
    assert f"Latency: {result_cycle - accept_cycle} clock cycle" in module.header


@needs("iverilog", "verilator")
def test_column_names_are_escaped_in_header(tmp_path):
    names = [
        "a\nmodule stray; endmodule",
        "b\r*/ stray /*",
        "`include <stray>",
        "// synthesis translate_off",
        "verilator lint_off STRAY",
        "\x1b[2J\x00\u2028長さ",
        "ends in \\",
    ]
    inputs = Inputs(len(names), Format.parse("u1"))
    model = build_neuron_model(Model.from_inputs(inputs), [1] * len(names), -3)
    classifier = Classifier(model, Encoding.create_unscaled(names, inputs.format))
    text = Path(export(classifier, output=tmp_path, name="m").verilog).read_text("utf-8")

    header = text.split("\n\n")[0]
    assert all(line.startswith("//") and line.isprintable() for line in header.splitlines())
    assert not re.search(r"\*/|/\*|`|translate_off|lint_off|\\$", header, re.M)
    assert "長さ" in header
    assert_passes(tmp_path, "m")
    subprocess.run(["verilator", "--lint-only", "-Wall", "m.v"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("design", "module"),
    [
        ("and", "and_gate"),
        ("a & ~b", "a_and_not_b_perceptron"),
        ("a + b'", "a_or_b_bar_perceptron"),
        ("!a && b", "not_a_and_b_perceptron"),
        ("2024 run-1", "_2024_run_1_perceptron"),
        ("花", "perceptron"),
    ],
)
def test_derived_module_name_is_valid_identifier(design, module):
    assert derive_module_name(design) == module


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "../and"}, "cannot name a Verilog module"),
        ({"name": "y"}, "'y' is a signal inside the module"),
        ({"core": "folded"}, "`core` is for a learning core; add `learner`"),
        ({"learner": True, "pipeline": 2}, "a learner has `core=pipelined`"),
        ({"output": IRIS}, "is a file; give `output` a"),
    ],
)
def test_invalid_options_are_rejected_without_output(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        export("and", **{"output": tmp_path / "out", **options})
    assert not list(tmp_path.iterdir())
