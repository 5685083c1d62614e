"""Tests the exported learners against a third-party AXI4-Stream client."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from perceptron_hdl import CORES, Format, Inputs, LearnerParameters, learning_core
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.model.software_learners import IntegerLearner
from tools import needs

get_runner = pytest.importorskip("cocotb_tools.runner").get_runner


@needs("iverilog")
@pytest.mark.parametrize("kind", CORES)
def test_cocotbext_axi_trains_each_core_under_gaps_and_back_pressure(kind, tmp_path, monkeypatch):
    parameters = LearnerParameters.from_zero(Inputs(3, Format.parse("s8")), weight_bits=10)
    core = learning_core(parameters, kind, 2 if kind == "folded" else None)
    model, rng = IntegerLearner(parameters), np.random.default_rng(0)
    epochs, expected = [], []
    for idle, back_pressure in product((0, 0.5), (0, 0.3, 0.8)):
        tdata, tuser, results = [], [], []
        for codes in rng.integers(-128, 128, (30, 3)).tolist():
            target, learn = int(codes[0] - codes[2] > 20), int(rng.random() < 0.8)
            _, y = model.run_step(codes, target, learn)
            sample = [code % 256 for code in codes] + [0] * (core.beats * core.lanes - 3)
            tdata += sample
            tuser += [target | learn << 1] * len(sample)
            results.append(y | (y != target) << 1)
        epochs.append(
            {"idle": idle, "back_pressure": back_pressure, "tdata": tdata, "tuser": tuser}
        )
        expected.append(results)
    (tmp_path / "epochs.json").write_text(json.dumps(epochs))
    (tmp_path / "learner.v").write_text(to_verilog(core, "learner"))

    monkeypatch.syspath_prepend(Path(__file__).parent)
    runner = get_runner("icarus")
    runner.build(
        sources=[tmp_path / "learner.v"],
        hdl_toplevel="learner",
        build_dir=tmp_path,
        timescale=("1ns", "1ns"),
    )
    runner.test(test_module="axi_client", hdl_toplevel="learner")

    assert json.loads((tmp_path / "results.json").read_text()) == expected
    assert {result for results in expected for result in results} == {0, 1, 2, 3}
