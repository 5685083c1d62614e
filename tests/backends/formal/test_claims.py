"""An edit of an export that breaks a claim of its header, or of ``verify``, is not proved."""

import re
from pathlib import Path

import pytest

from perceptron_sim import export, verify
from perceptron_sim.backends.formal import proof_dispatch
from perceptron_sim.backends.formal.learner_monitor import LearnerMonitor
from tools import ROOT, needs_fpga

pytestmark = needs_fpga

COUNTER = {"design": ROOT / "examples" / "counter.net"}
PIPELINE = {"design": "xor", "pipeline": 2, "valid": True, "enable": True}
PARALLEL = {"learner": True, "inputs": 2, "input_format": "s2", "weight_bits": 3}
PIPELINED = {"learner": True, "inputs": 2, "input_format": "u1", "weight_bits": 2, "margin": 0}
PIPELINED |= {"core": "pipelined"}
FOLDED = PIPELINED | {"core": "folded"}

INITIAL_BLOCK = r"(?s)  initial begin.*?  end\n"


@pytest.fixture
def verify_edit(tmp_path):
    def run(options, pattern, replacement, **verify_options):
        path = Path(export(**options, output=tmp_path).verilog)
        text, edit_count = re.subn(pattern, replacement, path.read_text())
        assert edit_count
        path.write_text(text)
        return verify(**options, verilog=path, **verify_options)

    return run


def wrap_output(port, expression, declarations=""):
    """Return an edit that drives the learner's ``port`` from ``expression`` of ``inner``."""
    pattern = rf"(?ms)\A(.*?^\);\n)(.*?\.\w+\(){port}\)"
    return pattern, rf"\1 wire inner; {declarations} assign {port} = {expression};\n\2inner)"


GATED_SATURATED = wrap_output("saturated", "inner & weight_valid")
DELAY = "reg delayed = 0; always @(posedge clk) delayed <= inner & ~rst;"
READY_IGNORES_RESULTS_READY = (r"(= ~\w+) \| results_ready;", r"\1;")
EDITS = {
    "saturated needs weight_valid": (PARALLEL, *GATED_SATURATED, "saturated or misaligned"),
    "saturated is late": (
        PARALLEL,
        *wrap_output("saturated", "delayed & inner", DELAY),
        "saturated",
    ),
    "half throughput": (
        PARALLEL,
        r"(assign samples_ready = .*);",
        r"\1 & ~results_valid;",
        "stated throughput",
    ),
    "ready ignores results_ready": (PARALLEL, *READY_IGNORES_RESULTS_READY, "throughput"),
    "initial weight": (PARALLEL, r"    w1 = 3'd0;", "    w1 = 3'd1;", "in cycle 0, a weight is"),
    "no initial weight": (PARALLEL, r"    w1 = 3'd0;", "", "no initial value for 3 flip-flops"),
    "result not reset": (PARALLEL, r"results_payload <= 3'd0;", "", "hold the last result"),
    "padding is read": (PARALLEL, r"s_axis_tlast, ", "s_axis_tlast | s_axis_tdata[7], ", "tlast"),
    "false combinational path": (
        PARALLEL,
        *wrap_output("saturated", "inner & s_axis_tlast | inner & ~s_axis_tlast"),
        "path from s_axis_tlast to saturated",
    ),
    "pipelined saturated": (PIPELINED, *GATED_SATURATED, "saturated or misaligned"),
    "folded saturated": (FOLDED, *GATED_SATURATED, "saturated or misaligned"),
    "folded idle result": (FOLDED, r"results_payload <= 3'd0;", "", "of a fresh export"),
    "counter without initial block": (COUNTER, INITIAL_BLOCK, "", "give --assume-reset"),
    "counter output masked by reset": (
        COUNTER,
        r"assign count = (.*);",
        r"assign count = rst ? 0 : \1;",
        "is not what the model gives",
    ),
    "counter fault outside ifdef YOSYS": (
        COUNTER,
        r"(assign count = .*);",
        r"\n`ifdef YOSYS\n\1;\n`else\n\1 ^ 1;\n`endif\n",
        "is not what the model gives",
    ),
    "valid at power-up": (PIPELINE, r"valid_stages = 2'd0", "valid_stages = 2'd1", "power-up"),
    "reset enables the data": (PIPELINE, r"if \(enable\)", "if (enable | rst)", "than the valid"),
}


def test_pipeline_with_enable_is_proved():
    assert verify(**PIPELINE).result == "proved"


@pytest.mark.parametrize("name", EDITS)
def test_edit_that_breaks_a_claim_is_refuted(name, verify_edit):
    options, pattern, replacement, expected_reason = EDITS[name]
    result = verify_edit(options, pattern, replacement)
    assert result.result == "refuted"
    assert expected_reason in result.reason


@pytest.mark.parametrize("options", [PIPELINED, FOLDED], ids=["pipelined", "folded"])
@pytest.mark.parametrize(("attribute", "claim"), [("latency", "latency"), ("period", "throughput")])
def test_timing_claim_that_is_off_by_one_is_refuted(options, attribute, claim, monkeypatch):
    initialize = LearnerMonitor.__init__

    def initialize_with_wrong_timing(monitor, *arguments, **keywords):
        initialize(monitor, *arguments, **keywords)
        setattr(monitor, attribute, getattr(monitor, attribute) + 1)

    monkeypatch.setattr(LearnerMonitor, "__init__", initialize_with_wrong_timing)
    monkeypatch.setattr(proof_dispatch, "check_bounded_steps", lambda *_: None)
    result = verify(**options)
    assert result.result == "refuted"
    assert f"stated {claim}" in result.reason


@pytest.mark.parametrize("options", [COUNTER, PIPELINE, PARALLEL], ids=["counter", "valid", "core"])
def test_module_without_initial_values_is_proved_with_assume_reset(options, verify_edit):
    result = verify_edit(options, INITIAL_BLOCK, "", assume_reset=True)
    assert result.result == "proved"
    assert result.assumptions == ("rst is 1 in the first cycle, whose outputs are not compared",)


def test_assume_reset_is_refused_for_a_module_without_reset():
    with pytest.raises(ValueError, match="`assume_reset` requires an input rst"):
        verify("and", assume_reset=True)


def test_pipelined_file_is_proved_with_its_timing_and_equal_to_the_export(verify_edit, tmp_path):
    result = verify_edit(PIPELINED, r"\bresults_payload\b", "results_word")
    assert (result.result, result.assumptions) == ("proved", ())
    header = next(tmp_path.glob("*learner.v")).read_text()
    assert "Latency: 4 clock cycles" in header
    assert any("the latency is 4 cycles" in claim for claim in result.properties)
    assert "equals that of a fresh export" in result.properties[-1]
