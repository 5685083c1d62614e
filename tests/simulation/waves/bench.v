// A small design that uses what a VCD can hold: signs, reals, X, Z, wide buses, and two scopes.
`timescale 1ns / 1ps

module counter (input wire clk, output reg signed [7:0] count);
  initial count = 2;
  always @(posedge clk) count <= count - 1;
endmodule

module bench;
  reg clk = 0;
  wire signed [7:0] count;
  reg [3:0] late;
  reg drive = 0;
  wire pad = drive ? 1'b1 : 1'bz;
  reg [99:0] wide = 100'h8_0000_0000_0000_0000_0000_0001;
  real level = 0.0;

  counter inner (.clk(clk), .count(count));

  always #5 clk = ~clk;
  always @(posedge clk) level <= level + 0.25;

  initial begin
    $dumpfile("bench.vcd");
    $dumpvars;
    #20 late = 4'b01x0;
    #20 late = 5;
    drive = 1;
    #40 $finish;
  end
endmodule
