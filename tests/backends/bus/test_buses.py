"""The exported wrappers against bus masters that this project did not write."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest

from perceptron_hdl import Format, Inputs, LearnerParameters, stream_core
from perceptron_hdl.bus import BUSES
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from tools import needs

get_results = pytest.importorskip("cocotb_tools.check_results").get_results
get_runner = pytest.importorskip("cocotb_tools.runner").get_runner


@needs("iverilog")
@pytest.mark.parametrize(
    ("bus", "core", "lanes", "input_format", "classes", "weight_bits"),
    [
        ("axi4-lite", "folded", 2, "s8", 2, 12),
        ("axi4-lite", "pipelined", None, "s6", 2, 10),
        ("wishbone", "folded", 1, "u12", 2, 40),
        ("wishbone", "parallel", None, "s8", 3, 10),
    ],
)
def test_wrapper_passes_cocotb_tests_under_stalls(
    bus, core, lanes, input_format, classes, weight_bits, tmp_path, monkeypatch
):
    base_parameters = LearnerParameters.from_zero(
        Inputs(5, Format.parse(input_format)), weight_bits, classes=classes
    )
    parameters = replace(base_parameters, margin=500, margin_port=True)
    (tmp_path / "parameters.pickle").write_bytes(pickle.dumps(parameters))
    wrapped = BUSES[bus](stream_core(parameters, core, lanes))
    (tmp_path / "learner.v").write_text(to_verilog(wrapped, "learner"))

    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("COCOTB_REWRITE_ASSERTION_FILES", "bus_client.py")  # not every import
    runner = get_runner("icarus")
    runner.build(
        sources=[tmp_path / "learner.v"],
        hdl_toplevel="learner",
        build_dir=tmp_path,
        timescale=("1ns", "1ns"),
    )
    assert get_results(runner.test(test_module="bus_client", hdl_toplevel="learner")) == (4, 0)
