// A self-checking testbench for @NAME@. It prints PASS, or stops with a failing status.
//
//   iverilog -g2005 -o @NAME@.vvp @NAME@.v @NAME@_tb.v && vvp @NAME@.vvp
//
// From another directory, add +vectors=PATH. To write the waveform, add +vcd=FILE.
// The expected values come from the integer model.

`timescale 1ns / 1ns

module @NAME@_tb;
  localparam X_BITS = @X_BITS@, Y_BITS = @Y_BITS@, VECTORS = @VECTORS@;
  localparam BITS = X_BITS + 2 * Y_BITS - 1;

  // One vector for each clock cycle. From the MSB: a 1, which output bits to check, their
  // expected values, and the inputs. The first port is lowest.
  reg [BITS+1:0] vectors[0:VECTORS-1];
  reg [X_BITS-1:0] x;
  reg [Y_BITS-1:0] expected, checked;
  wire [Y_BITS-1:0] y;
  reg clk = 0;
  integer i;

  @NAME@ dut (
@PORTS@
  );

@LOAD@
  initial begin
    load;
    for (i = 0; i < VECTORS; i = i + 1) begin
      {checked, expected, x} = vectors[i][BITS:0];
      #4;
      if ((y & checked) !== expected) begin
        $display("FAIL: y is %b on vector %0d, expected %b", y, i + 1, expected);
        fail;
      end
      #1 clk = 1;
      #5 clk = 0;
    end
    $display("PASS: %0d vectors", VECTORS);
    $finish;
  end
endmodule
