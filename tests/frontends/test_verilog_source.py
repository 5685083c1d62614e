"""Verilog files as designs: the constructs that are read, and those that are rejected."""

import subprocess

import numpy as np
import pytest

from perceptron_sim import gate, predict
from perceptron_sim.model.evaluation import compute_outputs
from tools import ROOT, needs, needs_fpga

pytestmark = needs_fpga

CASES = ROOT / "tests" / "cases" / "verilog"
INVERTER = [15 - a for a in range(16)]
SEQUENTIAL_DESIGN = """\
module step #(parameter BY = 1) (input [2:0] from, output [2:0] to);
  assign to = from + BY;
endmodule

module top(input clk, input clear_n, input load, input en, input [2:1] d,
           output reg [2:0] q = 3'd5, output reg flag = 1, output [1:0] kept, output reg odd);
  wire [2:0] next;
  reg [1:0] memory [0:1];
  initial begin memory[0] = 2; memory[1] = 1; end
  step #(3) up(q, next);
  always @(posedge clk) if (load) q <= 3'd6; else if (en) q <= next;
  always @(posedge clk or negedge clear_n) if (!clear_n) flag <= 1; else flag <= d[2] ^ flag;
  always @(posedge clk) if (en) memory[q[1:0]] <= d;
  assign kept = memory[load];
  always @* case (d) 0, 3: odd = 0; 1, 2: odd = 1; endcase
endmodule
"""
COMBINATIONAL_DESIGN = """\
`timescale 1ns / 1ps
`define MAJORITY(p, q, r) \\
  ((p) & (q) | (p) & (r) | (q) & (r))
module chain #(parameter N = 1) (input [N-1:0] x, output reg [N:0] parity);
  genvar k;
  always @(x[0]) parity[0] = ~x[0];
  for (k = 0; k < N; k = k + 1) begin : stage
    always @(x[k] or parity[k]) parity[k + 1] = parity[k] ^ x[k];
  end
endmodule

module top(input [1:0] s, input a, b, output [2:0] parity, output majority,
           output reg covered, delayed, selected, ordered, counted, folded);
  localparam ENABLED = 0;
  integer i;
  reg first, second, unused;
  wire constant;
  reg one = 1;
  function both(input p, input q); both = p & q; endfunction
  chain #(2) two({a, b}, parity);
  assign #2 majority = `MAJORITY(a, both(b, one), s[0]);
  always @* begin
    if (s[0]) first = a; else if (!s[0]) first = b;
    if (a) unused = b;
    covered = ~first;
`ifndef SYNTHESIS
    if (s === 2'bzz) begin $display("floating: %b", s); $finish; end
`endif
  end
  always @(a, b, second) begin delayed <= ~second; second <= a | b; end
  always @(s[1] or s[0] or a or b)
    case (s) 0, 3: selected = a; 1, 2: selected = b; default: selected = 1'bz; endcase
  always @* begin ordered = 0; for (i = 0; i < 2; i = i + 1) if (s[i]) ordered = i; end
  always @* begin counted = a; for (i = 0; i < 1; i = i + 1) counted = counted ^ s[i]; end
  always @* if (ENABLED) folded = a; else folded = b;
endmodule
"""


def tabulate_output(design):
    """Return the outputs, read as one binary number, for each input row in counting order."""
    return [int("".join(bits), 2) for bits in zip(*design.tables.values(), strict=True)]


def run_icarus(directory, declarations, steps):
    (directory / "bench.v").write_text(
        f"module bench; {declarations}\ninitial begin {' '.join(steps)} end endmodule\n"
    )
    subprocess.run(["iverilog", "bench.v", "design.v"], check=True)
    return subprocess.check_output(["vvp", "a.out"], text=True).split()


@needs("iverilog")
def test_initial_values_resets_enables_and_memories_match_icarus(read, work_directory):
    design = read("design.v", SEQUENTIAL_DESIGN)
    assert design.inputs == "clear_n load en d[2] d[1]"
    rows = (np.random.default_rng(0).random((200, 5)) < [0.9, 0.15, 0.7, 0.5, 0.5]).astype(int)
    expected = run_icarus(
        work_directory,
        "reg clk = 0; reg [4:0] x; wire [6:0] y;"
        "top top(clk, x[4], x[3], x[2], x[1:0], y[6:4], y[3], y[2:1], y[0]);",
        (
            f'x = \'b{"".join(map(str, row))}; #1 $display("%b", y); clk = 1; #1 clk = 0;'
            for row in rows
        ),
    )
    assert ["".join(map(str, row)) for row in compute_outputs(design.circuit, rows)] == expected


@needs("iverilog")
def test_combinational_idioms_match_icarus(read, work_directory):
    design = read("design.v", COMBINATIONAL_DESIGN)
    expected = run_icarus(
        work_directory,
        "reg [3:0] x; wire [9:0] y;"
        "top top(x[3:2], x[1], x[0], y[9:7], y[6], y[5], y[4], y[3], y[2], y[1], y[0]);",
        (f'#1 x = {row}; #9 $display("%0d", y);' for row in range(16)),
    )
    assert tabulate_output(design) == list(map(int, expected))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unique_case.sv", [14, 13] + [15] * 14),
        ("full_case.v", [[1, 2, 7, 7][a % 4] for a in range(16) for _ in range(16)]),
        ("parallel_case.v", [[4, 2, 1, 1][a // 4] for a in range(16) for _ in range(16)]),
        ("translate_off.v", [*range(16)] * 16),
        ("compare_x.v", [0, 1, 0, 1]),
        ("ifelse.v", [0, 1, 0, 1, 0, 0, 1, 1]),
        ("cmp3.v", [int(a > b) for a in range(4) for b in range(4)]),
        ("rom3.v", [1, 2, 7, 0]),
        ("rom.v", [0, 1, 1, 0]),
        ("inc.v", [0, 0, 0, 1]),
        ("keep_hierarchy.v", INVERTER),
        ("with_testbench.v", INVERTER),
        ("commented_module.v", INVERTER),
        ("escaped_names.v", [0b00, 0b01, 0b11, 0b01]),
    ],
)
def test_case_file_has_its_simulated_truth_table(read, name, expected):
    assert tabulate_output(read(CASES / name)) == expected


def test_testbench_that_yosys_cannot_parse_is_ignored(read):
    text = (
        "module invert(input [3:0] a, output [3:0] y); assign y = ~a; endmodule\n"
        "module bench; reg clk; reg [3:0] a; invert dut(a, ); initial forever #5 clk = ~clk;\n"
        'initial begin repeat (3) @(posedge clk); wait (clk) $display("endmodule"); end endmodule'
    )
    assert tabulate_output(read("a.v", text)) == INVERTER


def test_included_file_finds_its_own_includes_and_memory_files(read, work_directory):
    (work_directory / "rtl dir").mkdir()
    (work_directory / "rtl dir" / "width.vh").write_text("`ifndef W\n`define W 2\n`endif\n")
    (work_directory / "rtl dir" / "words.hex").write_text("3 0 1 2\n")
    (work_directory / "rtl dir" / "rom.v").write_text(
        '`include "width.vh"\n`include "width.vh"\n'
        'module rom #(parameter FILE = "words.hex") (input [`W-1:0] a, output [1:0] y);\n'
        "reg [1:0] words [0:3]; initial $readmemh(FILE, words); assign y = words[a]; endmodule\n"
    )
    text = (
        '`include "rtl dir/rom.v"\nmodule m(input [1:0] a, output [1:0] y); rom r(a, y); endmodule'
    )
    assert tabulate_output(read("a.v", text)) == [3, 0, 1, 2]


def test_error_in_nested_instance_names_its_own_line(assert_rejected):
    text = (
        "module top(input a, b, output y); middle m(a, b, y); endmodule\n"
        "module middle(input a, b, output y); leaf l(a, b, y); endmodule\n"
        "module leaf(input a, b, output reg y); always @(a) y = a & b; endmodule\n"
    )
    assert_rejected("line 3: the sensitivity list omits 'b'", "a.v", text)


def test_array_may_start_above_index_zero(read):
    text = (
        "module m(input [1:0] a, output y); wire words [1:3]; assign y = words[a]; "
        "assign words[1] = 1; assign words[2] = 0; assign words[3] = 1; endmodule"
    )
    assert tabulate_output(read("a.v", text)) == [0, 1, 0, 1]


def test_reset_that_ors_an_input_with_a_register_is_accepted(read):
    text = (
        "module m(input clk, r, d, output reg q); reg t; wire clear = r | t;\n"
        "always @(posedge clk) t <= d;\n"
        "always @(posedge clk or posedge clear) if (clear) q <= 0; else q <= 1; endmodule"
    )
    assert read("a.v", text).run("00 00 10 00 01 00 00 00") == {"q": "01001001"}


def test_adder_takes_at_most_two_neurons_per_bit(read):
    text = "module a(input [3:0] a, b, input c, output [4:0] s); assign s = a + b + c; endmodule"
    assert len(read("a.v", text).neurons) <= 8


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sensitivity.v", "line 1: the sensitivity list omits 'x2'"),
        ("tribus.v", "line 2: tri-state logic (z)"),
        ("decade.v", "line 3: the asynchronous clear of 'y[0]' depends on that register"),
    ],
)
def test_unsupported_case_file_is_rejected_with_its_cause(assert_rejected, name, message):
    assert_rejected(message, CASES / name)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("/* two\nlines */ always @* y = a &;", "line 3: syntax error"),
        ("always @* if (a) y = b;", "line 2: 'y' is a latch"),
        ("reg t; always @* begin if (a) t <= b; y <= t; end", "line 2: 't' is a latch"),
        ("reg t; always @* begin y = t; t = a; end", "line 2: 't' is read before"),
        ("wire [1:0] w = {a, b};\nalways @(w[0]) y = ^w;", "line 3: the sensitivity list omits"),
        ("always @(a | b) y = a & b;", "line 2: the sensitivity list omits"),
        ("function f(input p); f = p & b; endfunction\nalways @* y = f(a);", "line 3: a function"),
        ("always @* y = 1;", "line 2: this always block reads no signal"),
        ("reg t = a & b; assign y = t;", "line 2: the initial value of 't' reads a signal"),
        ("initial y = a;", "line 2: the initial value of 'y' reads a signal"),
        ("n u(a); assign y = u.p; endmodule module n(input p);", "line 2: the hierarchical ref"),
        ("\nn u(.q(a)); endmodule module n(input p);", "line 3: Module `n' referenced"),
        (
            "reg t; wire r = t & b; always @(posedge a) t <= ~t;\n"
            "always @(posedge a or posedge r) if (r) y <= 0; else y <= 1;",
            "line 3: this asynchronous reset combines registers and inputs",
        ),
        (
            "always @* casex (a ? b : 1'bx) 1: y = c; default: y = 0; endcase",
            "line 2: the selector",
        ),
        ("always y = a;", "line 2: this always block has no event control"),
        ("initial #5 y = 1;", "line 2: this delay"),
        ("always @* force y = a;", "line 2: force is a simulation-only statement"),
        (
            "reg q; always @(posedge a) q = b;\nalways @(posedge a) y <= q;",
            "line 2: 'q' is assigned with = and read by the clocked block on line 3",
        ),
        (
            "reg q; always @(posedge a) q <= c;\nalways @(posedge b) y <= q;",
            "line 3: 'b' is a second",
        ),
        ("always @(negedge a) y <= b;", "line 2: a falling edge"),
        ("always @(posedge a or posedge b) if (b) y <= c; else y <= 0;", "line 2: a simulator and"),
        ("always @(posedge a) y <= y === 1'bx;", "line 2: comparing a register"),
        ("always @* y = a & typo;", "line 2: 'typo' is neither an input nor assigned"),
        ("wire w = a & b;\nassign w = a | b; always @* y = w;", "line 3: 'w' is assigned twice"),
        ("assign y = a;\nassign y = b;", "line 3: 'y' is assigned twice, here and on line 2"),
        ("assign a = b; assign y = a;", "line 2: 'a' already has a value, as an input"),
        ("wire p = ~(a | y);\nalways @* y = ~(b | p);", "is a loop with no register"),
        ("always @* y = a ? b : 1'bz;", "line 2: tri-state logic (z)"),
        ("wire w; m again(a, b, c, w); always @* y = w;", "line 2: the module 'm' uses itself"),
        ("\nother o(a, y);", "line 3: there is no module 'other'; add its file with `source`"),
        ("wire [999:0] w = {500{a, b}} * {500{b, c}}; always @* y = ^w;", "the limit"),
        ("endmodule module n(input a, output y);", "several top modules ('m', 'n')"),
        ("endmodule\nmodule m(input a);", "line 3: the module 'm' is already defined on line 1"),
        ('`include "missing.vh"', "line 2: there is no file 'missing.vh' beside a.v"),
        ('`include "a.v"', "line 2: `include is recursive"),
        ("`define LOOP `LOOP\n`LOOP", "line 3: `LOOP is recursive"),
        ("assign y = `MISSING;", "line 2: the macro `MISSING is not defined"),
        ("`ifdef A", "line 2: `ifdef has no matching `endif"),
        ("/* open", "line 2: this comment has no closing */"),
    ],
)
def test_error_names_line_and_cause(assert_rejected, body, message):
    assert_rejected(message, "a.v", f"module m(input a, b, c, output reg y);\n{body}\nendmodule\n")


@pytest.mark.parametrize("bounds", ["0:1", "0:-1"])
def test_renumbered_bus_is_read_and_written_only_whole(work_directory, bounds):
    ports = f"input [{bounds}] a, output [{bounds}] y"
    (work_directory / "m.v").write_text(f"module m({ports}); assign y = a[0]; endmodule")
    (work_directory / "whole.csv").write_text("a\n10\n01\n")
    (work_directory / "bits.csv").write_text("a[0],a[1]\n1,0\n")
    gate("m.v", output="m.json")
    predict("m.json", "whole.csv", output="out.csv")
    assert (work_directory / "out.csv").read_text().split() == ["a,y", "10,01", "01,00"]
    with pytest.raises(ValueError, match=r"a\[0\].* renumbered"):
        predict("m.json", "bits.csv")
