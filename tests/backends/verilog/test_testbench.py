"""Tests that the testbench passes a correct design, and detects each documented kind of fault."""

import re
import shutil

import pytest

from icarus import assert_passes, run_testbench, write_exports
from perceptron_hdl import (
    Format,
    Gate,
    GateParameters,
    Inputs,
    LearnerParameters,
    learning_core,
)
from perceptron_sim import export
from perceptron_sim.backends.verilog import verilog_testbench
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from tools import needs

pytestmark = needs("iverilog")

WIDE_INPUTS = Inputs(4, Format.parse("s8"))
WEIGHTS = (5, -77, 3, 100)


@pytest.fixture(scope="module")
def exported_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exports")
    learner = learning_core(LearnerParameters.from_zero(Inputs(2, Format.parse("s4")), 6))
    write_exports(
        directory, {"gate": Gate(GateParameters(WIDE_INPUTS, WEIGHTS, -6)), "learner": learner}
    )
    return directory


@pytest.fixture
def directory(exported_directory, tmp_path):
    return shutil.copytree(exported_directory, tmp_path / "copy")


def inject_statement(directory, name, statement):
    """Add a statement to the design's top module."""
    path = directory / f"{name}.v"
    path.write_text(path.read_text().replace("endmodule", f"{statement}\nendmodule", 1))


def assert_fails(directory, name, reason):
    run = run_testbench(directory, name)
    assert run.returncode != 0
    assert re.search(f"FAIL: .*{reason}", run.stdout), run.stdout
    assert "PASS" not in run.stdout


@pytest.mark.parametrize("name", ["gate", "learner"])
class TestFixedAndLearnerTestbenches:
    def test_passes_the_exported_design(self, directory, name):
        assert_passes(directory, name)

    def test_fails_without_its_vector_file(self, directory, name):
        (directory / f"{name}_tb.hex").unlink()
        assert_fails(directory, name, f"cannot open the vector file {name}_tb.hex")

    @pytest.mark.parametrize("kept_length", [0, 0.5, -2])
    def test_fails_on_truncated_vector_file(self, directory, name, kept_length):
        path = directory / f"{name}_tb.hex"
        text = path.read_text()
        path.write_text(text[: int(len(text) * kept_length) if kept_length >= 0 else kept_length])
        assert_fails(directory, name, "missing or corrupt")

    def test_reads_vectors_from_plusarg_path(self, directory, name):
        moved = (directory / f"{name}_tb.hex").rename(directory.parent / "elsewhere.hex")
        assert run_testbench(directory, name, plusargs=[f"+vectors={moved}"]).stdout.startswith(
            "PASS"
        )


@pytest.mark.parametrize(
    ("weights", "bias"), [(WEIGHTS, -5), (WEIGHTS, -7), ((6, -77, 3, 100), -6)]
)
def test_off_by_one_weight_or_bias_is_detected(directory, weights, bias):
    (directory / "gate.v").write_text(
        to_verilog(Gate(GateParameters(WIDE_INPUTS, weights, bias)), "gate")
    )
    assert_fails(directory, "gate", "expected")


@pytest.mark.parametrize(
    ("name", "statement", "reason"),
    [
        ("gate", "initial #55 force y = 1'bx;", "y is x"),
        ("gate", "initial force y = 1'bz;", "y is z"),
        ("learner", "initial #500 force saturated = 1'bx;", "an output is X"),
        ("learner", "initial force m_axis_tdata = 0;", "for sample"),
        ("learner", "initial force m_axis_tlast = 0;", "for sample 24"),
        ("learner", "initial force converged = 0;", "for sample 72"),
        ("learner", "initial force saturated = 0;", "saturated"),
        ("learner", "initial force mistakes = 0;", "mistakes"),
        ("learner", "initial force weight_rdata = 1;", "weight . is 1 "),
        ("learner", "initial #20 force m_axis_tvalid = 1;", "(without a sample|for sample)"),
        ("learner", "initial force s_axis_tready = 1;", "high during reset"),
        ("learner", "initial force misaligned = 1;", "misaligned"),
        ("learner", "initial force s_axis_tready = 0;", "timeout"),
        ("learner", "initial force m_axis_tvalid = 0;", "timeout"),
        ("learner", "initial force weight_ready = 0;", "timeout"),
    ],
)
def test_stuck_port_is_detected(directory, name, statement, reason):
    inject_statement(directory, name, statement)
    assert_fails(directory, name, reason)


def test_ignored_back_pressure_is_detected(directory):
    path = directory / "learner.v"
    path.write_text(path.read_text().replace("(m_axis_tready)", "(1'b1)"))
    assert_fails(directory, "learner", "(timeout|for sample)")


def test_wide_beat_spans_several_vector_lines(tmp_path, monkeypatch):
    # The data field shrinks to the 32 bits of the mistake count.
    monkeypatch.setattr(verilog_testbench, "MAX_BEAT_BITS", 0)
    learner = learning_core(LearnerParameters.from_zero(Inputs(3, Format.parse("s23")), 26))
    write_exports(tmp_path, {"wide": learner})
    assert max(map(len, (tmp_path / "wide_tb.hex").read_text().split())) == (32 + 28) // 4
    assert_passes(tmp_path, "wide")


@pytest.mark.parametrize(
    ("name", "options", "signal"),
    [
        ("fixed", {}, "u"),
        ("core", {"learner": True}, "s_axis_tdata"),
        ("wishbone", {"learner": True, "bus": "wishbone"}, "irq"),
        ("axi", {"learner": True, "bus": "axi4-lite"}, "irq"),
    ],
)
def test_vcd_plusarg_writes_waveform(tmp_path, name, options, signal):
    export("and", name=name, output=tmp_path, **options)
    assert "PASS" in run_testbench(tmp_path, name, plusargs=["+vcd=my wave.vcd"]).stdout
    variables = re.findall(r"\$var \w+ \d+ \S+ (\w+)", (tmp_path / "my wave.vcd").read_text())
    assert {"clk", signal} <= set(variables)


def test_unwritable_vcd_path_fails(directory):
    run = run_testbench(directory, "gate", plusargs=["+vcd=missing/wave.vcd"])
    assert run.returncode != 0
    assert run.stdout.startswith("FAIL: cannot write the waveform file missing/wave.vcd")
