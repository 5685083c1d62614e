"""In Verilog a memory's output starts as X, and a source may leave X on an idle bus."""

import subprocess

import pytest

from perceptron_hdl import Format, Inputs, learning_core
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from sample_cores import build_small_core
from sample_networks import make_backprop_parameters
from tools import needs

TESTBENCH = """
module testbench;
  reg clk = 0, rst = 1, valid = 0, take = 0, request = 0;
  reg [15:0] sample = 0;
  reg [9:0] access = 0;
  integer results = 0, accesses = 0, unknowns = 0;
  wire [17:0] out;
  wire [31:0] mistakes;
  core core(
    .clk(clk), .rst(rst),
    .s_axis_tvalid(valid), .s_axis_tready(out[0]), .s_axis_tdata(valid ? sample : 16'bx),
    .s_axis_tuser(valid ? USER : 'bx), .s_axis_tlast(valid ? &sample[2:0] : 1'bx),
    .m_axis_tvalid(out[1]), .m_axis_tready(take), .m_axis_tdata(out[9:2]), .m_axis_tlast(out[10]),
    .converged(out[11]), .saturated(out[12]), .mistakes(mistakes),
    .weight_valid(request), .weight_ready(out[13]), .weight_index(access[4:0]),
    .weight_write(access[5]), .weight_wdata(access[9:6]), .weight_rdata(out[17:14]));

  always #1 clk = ~clk;
  always @(posedge clk) begin
    rst <= $random % 200 == 0;
    take <= $random;
    if (rst || !valid || out[0]) {valid, sample} <= $random;
    if (rst || !request || out[13]) {request, access} <= {$random % 16 == 0, sample[9:0]};
    if (!rst) begin
      results <= results + ({out[1], take} === 2'b11);
      accesses <= accesses + ({out[13], request} === 2'b11);
      unknowns <= unknowns + (^{out, mistakes} === 1'bx);
    end
  end
  initial #4000 begin
    $display("%0d %0d %0d", results, accesses, unknowns);
    $finish;
  end
endmodule
"""


def run_x_testbench(core, testbench, directory):
    """How many results, weight accesses and cycles with an unknown output there were."""
    testbench = testbench.replace("USER", "3'd6" if core.parameters.class_count > 2 else "2'd3")
    (directory / "all.v").write_text(to_verilog(core, "core") + testbench)
    subprocess.run(["iverilog", "all.v"], cwd=directory, check=True, capture_output=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=directory, text=True)
    return [int(count) for count in printed.split()[:3]]


@needs("iverilog")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pipelined", {}),
        ("pipelined", {"neurons": 3, "margin": 5}),
        ("folded", {"lanes": 1}),
        ("folded", {"lanes": 3}),
        ("folded", {"neurons": 3, "margin": 5, "layer": 5, "scale": True}),
    ],
)
def test_no_output_is_unknown_after_reset(name, options, tmp_path):
    results, accesses, unknowns = run_x_testbench(
        build_small_core(name, 4, **options), TESTBENCH, tmp_path
    )
    assert min(results, accesses) > 20
    assert unknowns == 0


@needs("iverilog")
@pytest.mark.parametrize(("sizes", "multipliers"), [((3, 2, 1), 1), ((2, 3, 2, 3), 2)])
def test_no_output_of_backprop_core_is_unknown(sizes, multipliers, tmp_path):
    inputs = Inputs(sizes[0], Format.parse("s4"))
    core = learning_core(make_backprop_parameters(sizes, inputs), None, 1, multipliers)
    testbench = TESTBENCH.replace("#4000", "#12000").replace("% 200", "% 900")
    results, accesses, unknowns = run_x_testbench(core, testbench, tmp_path)
    assert min(results, accesses) > 20
    assert unknowns == 0


@needs("iverilog")
def test_testbench_detects_unknown_sample(tmp_path):
    spoiled = TESTBENCH.replace("valid ? sample : 16'bx", "16'bx")
    *_, unknowns = run_x_testbench(build_small_core("folded", 4), spoiled, tmp_path)
    assert unknowns > 0
