// A self-checking testbench for @NAME@. It prints PASS, or stops with a failing status.
//
//   iverilog -g2005 -o @NAME@.vvp @NAME@.v @NAME@_tb.v && vvp @NAME@.vvp
//
// From another directory, add +vectors=PATH. To write the waveform, add +vcd=FILE.
// The expected values come from the integer model.

`timescale 1ns / 1ns

module @NAME@_tb;
  localparam VECTORS = @VECTORS@, BITS = 75, TIMEOUT_CYCLES = @TIMEOUT_CYCLES@;

  // From the top: a 1, a step of 4 bits, an address of 8, a mask of 32, and 32 of data.
  //   WRITE         write the data to the address
  //   READ, POLL    the masked word there must equal the data: immediately, or after polling
  //   IRQ           irq must equal the data
  //   SEND, EXPECT  a word for the DMA stream, and a result from it; the mask is tlast
  localparam WRITE = 0, READ = 1, POLL = 2, IRQ = 3, SEND = 4, EXPECT = 5;
  reg [BITS+1:0] vectors[0:VECTORS-1];
  reg [3:0] step;
  reg [7:0] address;
  reg [31:0] mask, data, word;

  reg clk = 0, rst = 1;
  reg [15:0] lfsr = 1;
  integer i = 0, last_vector = 0, stall_cycles = 0;
  wire irq;
  wire stalling = i[5];  // 32 vectors at full speed, then 32 with gaps and back-pressure

  always #5 clk = !clk;
  always @(posedge clk) begin
    lfsr <= {lfsr[14:0], lfsr[15] ^ lfsr[13] ^ lfsr[12] ^ lfsr[10]};
    last_vector <= i;
    stall_cycles <= last_vector == i ? stall_cycles + 1 : 0;
    if (stall_cycles > TIMEOUT_CYCLES) begin
      $display("FAIL: timeout on vector %0d", i + 1);
      fail;
    end
  end

  // Inputs change on the falling edge, and outputs are read on the rising one.
@BUS@
  @NAME@ dut (
@PORTS@
  );

@LOAD@
  initial begin
    load;
    @(posedge clk) @(negedge clk) rst = 0;
    for (i = 0; i < VECTORS; i = i + 1) begin
      {step, address, mask, data} = vectors[i][BITS:0];
      case (step)
        WRITE: write;
        READ, POLL: begin
          read;
          while (step == POLL && (word & mask) !== data) read;
          if ((word & mask) !== data) begin
            $display("FAIL: offset %h reads %h on vector %0d, and should read %h",
                     address, word & mask, i + 1, data);
            fail;
          end
        end
        IRQ: begin
          repeat (2) @(negedge clk);
          if (irq !== data[0]) begin
            $display("FAIL: irq is %b on vector %0d", irq, i + 1);
            fail;
          end
        end
        SEND, EXPECT: stream;
        default: begin
          $display("FAIL: vector %0d is missing or corrupt", i + 1);
          fail;
        end
      endcase
    end
    $display("PASS: @SAMPLES@ samples");
    $finish;
  end
endmodule
