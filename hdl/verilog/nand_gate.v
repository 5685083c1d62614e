// Module nand_gate: a perceptron with fixed weights, written by perceptron-sim.
//
//   y = 1 when 0.0625 * (10 - 8*x1 - 8*x2) > 0, else 0
//
// Ports
//   x1, x2: 1 bit
//   y: 1 bit
// Latency: none. The circuit is combinational.

// Nothing here has a delay. Some simulators want a timescale in every file or in none; Verilator
// is told not to mind instead.
`ifndef VERILATOR
`timescale 1ns / 1ns
`endif

// Lint waivers. WIDTH: operands widen to their result by Verilog's own rules. UNUSED: padding,
// and bits that cannot change the result. CMPCONST, UNSIGNED: a range check that these widths make
// needless. DECLFILENAME: the submodules share this file. SYMRSVDWORD: a name that C++ reserves.
/* verilator lint_save */
/* verilator lint_off TIMESCALEMOD */
/* verilator lint_off WIDTH */
/* verilator lint_off UNUSED */
/* verilator lint_off CMPCONST */
/* verilator lint_off UNSIGNED */
/* verilator lint_off DECLFILENAME */
/* verilator lint_off SYMRSVDWORD */

module nand_gate (
  input  wire x1,
  input  wire x2,
  output wire y
);
  assign y = ~x1 | ~x2;
endmodule
/* verilator lint_restore */
