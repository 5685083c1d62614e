// Module and_gate: a perceptron with fixed weights, written by perceptron-sim.
//
//   y = 1 when 0.0625 * (-10 + 8*x1 + 8*x2) > 0, else 0
//
// Parameters
//   W1, W2, BIAS: the weights and the bias, in codes; BIAS and u are in units of 0.0625
//   u does not overflow for any values of their declared width.
// Ports
//   x1, x2: 1 bit
//   y: 1 bit
// Latency: none. The circuit is combinational.

`ifndef VERILATOR
`timescale 1ns / 1ns
`endif
/* verilator lint_save */
/* verilator lint_off TIMESCALEMOD */  // other files may have a timescale or none
/* verilator lint_off WIDTH */  // operands extend to the width of their result

module and_gate #(
  parameter signed [7:0] W1 = 8,
  parameter signed [7:0] W2 = 8,
  parameter signed [7:0] BIAS = -10
) (
  input  wire x1,
  input  wire x2,
  output wire y
);
  // weight * x. An unknown x counts as 0, so that cross-coupled gates settle.
  function signed [7:0] multiply(input signed [7:0] weight, input x);
    if (x) multiply = weight;
    else multiply = 0;
  endfunction

  wire signed [9:0] u;

  assign u = BIAS + multiply(W1, x1) + multiply(W2, x2);
  assign y = u > 0;
endmodule
/* verilator lint_restore */
