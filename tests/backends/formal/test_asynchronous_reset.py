"""``verify`` on hand-written designs with an asynchronous reset."""

import pytest

from perceptron_sim import verify
from perceptron_sim.cli import run
from tools import ROOT, needs_fpga

pytestmark = needs_fpga

COUNTER_DESIGN = ROOT / "examples" / "counter.net"
COUNTER = """
module counter(input clk, input rst, input enable, output reg [3:0] count);
  always @(posedge clk or posedge rst)
    if (rst) count <= 0;
    else if (enable) count <= count + 1;
endmodule
"""
ACTIVE_LOW_SHIFTER = """
module shifter(input clk, input rst_n, input d, output reg [2:0] q);
  always @(posedge clk or negedge rst_n)
    if (!rst_n) q <= 3'b101;
    else q <= {q[1:0], d};
endmodule
"""
PIPELINED_AND = """
module stage(input clk, rst, in_valid, x1, x2, output reg y, out_valid);
  always @(posedge clk or posedge rst)
    if (rst) {y, out_valid} <= 0;
    else {y, out_valid} <= {x1 & x2, in_valid};
endmodule
"""
POWER_UP_ASSUMPTION = "rst is 1 in the first cycle, whose outputs are not compared"
MASKING_ASSUMPTION = "rst is asynchronous, so outputs are not compared while it is high"


@pytest.fixture
def write_source(tmp_path):
    def write(text, name="design.v"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_uninitialized_counter_is_proved_from_its_power_on_reset(write_source, capsys):
    assert run(["verify", str(COUNTER_DESIGN), "--verilog", str(write_source(COUNTER))]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert output.startswith("Proved under the assumptions below. counter equals the model")
    assert f"Assumptions: - {POWER_UP_ASSUMPTION} - {MASKING_ASSUMPTION}" in output


def test_uninitialized_counter_is_refuted_with_no_assume_reset(write_source, capsys):
    path = str(write_source(COUNTER))
    assert run(["verify", str(COUNTER_DESIGN), "--verilog", path, "--no-assume-reset"]) == 1
    assert "no initial value for 4 flip-flops" in " ".join(capsys.readouterr().out.split())


def test_initialized_counter_is_proved_from_power_up(write_source):
    path = write_source(COUNTER.replace("count);", "count = 0);"))
    result = verify(COUNTER_DESIGN, verilog=path)
    assert (result.result, result.assumptions) == ("proved", (MASKING_ASSUMPTION,))


@pytest.mark.parametrize(
    "edits",
    [
        {"count <= 0": "count <= 1"},
        {"count + 1": "count == 14 ? 0 : count + 1"},
        {"posedge rst": "negedge rst", "if (rst)": "if (!rst)"},
    ],
    ids=["reset value", "early wrap", "reset polarity"],
)
def test_faulty_counter_is_refuted_with_a_trace(edits, write_source):
    text = COUNTER
    for old, new in edits.items():
        text = text.replace(old, new)
    result = verify(COUNTER_DESIGN, verilog=write_source(text))
    assert result.result == "refuted"
    assert result.trace[0].keys() == {"rst", "enable", "count"}


def test_design_with_active_low_reset_is_proved_against_itself(write_source):
    path = write_source(ACTIVE_LOW_SHIFTER)
    result = verify(path, verilog=path)
    assert result.result == "proved"
    assert result.assumptions == ("rst_n is 0 in the first cycle, whose outputs are not compared",)


def test_synchronous_reset_is_refuted_where_the_design_has_an_asynchronous_one(write_source):
    text = ACTIVE_LOW_SHIFTER.replace("q);", "q = 0);")
    synchronous = write_source(text.replace(" or negedge rst_n", ""), "synchronous.v")
    result = verify(write_source(text), verilog=synchronous)
    assert (result.result, result.trace[-1]["rst_n"]) == ("refuted", 0)


@pytest.mark.parametrize(("operator", "expected"), [("&", "proved"), ("|", "refuted")])
def test_pipeline_with_asynchronous_reset_is_checked(operator, expected, write_source):
    path = write_source(PIPELINED_AND.replace("&", operator))
    assert verify("and", pipeline=1, valid=True, verilog=path).result == expected


def test_asynchronous_reset_from_internal_logic_is_refused(write_source):
    text = COUNTER.replace("  always", "wire clear = rst & enable; always")
    text = text.replace("posedge rst", "posedge clear").replace("if (rst)", "if (clear)")
    with pytest.raises(ValueError, match=r"asynchronous reset .* comes from internal logic"):
        verify(COUNTER_DESIGN, verilog=write_source(text))
