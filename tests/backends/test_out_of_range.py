"""The output ``out_of_range`` of exported raw-input circuits."""

import subprocess
from pathlib import Path

import pytest

from hardware_builders import build_learner, build_module
from perceptron_hdl.cores.range_monitor import RangeMonitor
from perceptron_sim import export, gate, train, verify
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_component
from perceptron_sim.backends.formal.learner_proof import prove_learner
from perceptron_sim.backends.formal.reduced_cores import reduce_for_induction
from perceptron_sim.backends.synthesis.measurement import measure_module
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from tools import ROOT, needs, needs_fpga

LEARNER = {"learner": True, "core": "parallel"}


@pytest.fixture(scope="module")
def adc_model():
    return train(ROOT / "tests/cases/tables/adc.csv", epochs=20)


@pytest.fixture(scope="module")
def small_model():
    rows = [[628, 10], [3305, 30], [1000, 20], [3000, 15]]
    return train(rows, [0, 1, 0, 1], epochs=2, input_bits=4)


def export_raw(model, directory, **options):
    return Path(export(model, input_format="u12", name="raw", output=directory, **options).verilog)


def run_testbench(directory):
    subprocess.run(["iverilog", "raw.v", "raw_tb.v"], check=True, cwd=directory)
    return subprocess.run(["vvp", "a.out"], capture_output=True, text=True, cwd=directory).stdout


def widen_first_bound(verilog):
    """Plant a fault: accept the code 3306, one above the training maximum of ``x1``."""
    text = verilog.read_text()
    assert text.count("'hce9") == 1
    verilog.write_text(text.replace("'hce9", "'hcea"))


@pytest.mark.parametrize("options", [{}, LEARNER])
def test_header_documents_flag_and_bounds(adc_model, options):
    header = build_module(adc_model, input_format="u12", **options).header
    assert "//   out_of_range: " in header
    assert "//   x1: 628..3305\n" in header
    assert "out_of_range" not in build_module(adc_model, **options).header


def test_saved_raw_circuit_keeps_flag(adc_model, tmp_path):
    gate(adc_model, input_format="u12", output=tmp_path / "raw.json")
    assert list(build_module(tmp_path / "raw.json").component.outputs) == ["y", "out_of_range"]


@needs("iverilog")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pipeline": 2, "valid": True, "enable": True},
        LEARNER,
        {"learner": True, "core": "pipelined"},
    ],
)
def test_testbench_checks_flag(small_model, tmp_path, options):
    verilog = export_raw(small_model, tmp_path, **options)
    assert run_testbench(tmp_path).startswith("PASS")
    widen_first_bound(verilog)
    assert run_testbench(tmp_path).startswith("FAIL")


@needs("iverilog")
@pytest.mark.parametrize("options", [{"lanes": 4}, {"bus": "wishbone"}, {"bus": "axi4-lite"}])
def test_folded_core_and_bus_wrappers_pass_testbench(adc_model, tmp_path, options):
    export_raw(adc_model, tmp_path, learner=True, **options)
    assert run_testbench(tmp_path).startswith("PASS")


@needs_fpga
@pytest.mark.parametrize("options", [{"pipeline": 2}, LEARNER])
def test_proof_covers_flag(small_model, tmp_path, options):
    verilog = export_raw(small_model, tmp_path, **options)
    assert verify(small_model, input_format="u12", verilog=verilog, **options).result == "proved"
    widen_first_bound(verilog)
    assert verify(small_model, input_format="u12", verilog=verilog, **options).result == "refuted"


@needs_fpga
def test_reduced_core_proof_detects_missing_queue(small_model, monkeypatch):
    monkeypatch.setattr(RangeMonitor, "_add_queue", lambda self, m, push, flag: flag)
    learner = build_learner(small_model, input_format="u12", learner=True, core="pipelined")
    core, deadline = reduce_for_induction(learner.core), Deadline(120)
    result = prove_learner(read_component(core, deadline, "raw"), core, deadline)
    assert result.result == "refuted"
    assert "out_of_range" in result.reason


@needs_fpga
def test_six_sensor_circuit_fits_350_luts(adc_model):
    verilog = to_verilog(build_module(adc_model, input_format="u12").component, "raw")
    assert measure_module(verilog, "raw", "ice40-hx8k", seeds=()).luts <= 350
