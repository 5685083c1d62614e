// A self-checking testbench for @NAME@. It prints PASS, or stops with a failing status.
//
//   iverilog -g2005 -o @NAME@.vvp @NAME@.v @NAME@_tb.v && vvp @NAME@.vvp
//
// From another directory, add +vectors=PATH. To write the waveform, add +vcd=FILE.
// The expected values come from the integer model.

`timescale 1ns / 1ns

module @NAME@_tb;
  localparam BEAT_BITS = @BEAT_BITS@, CLASS_BITS = @CLASS_BITS@;
  localparam WEIGHT_BITS = @WEIGHT_BITS@, INDEX_BITS = @INDEX_BITS@, DATA_BITS = @DATA_BITS@;
  localparam SAMPLES = @SAMPLES@, VECTORS = @VECTORS@, TIMEOUT_CYCLES = @TIMEOUT_CYCLES@;
  localparam BITS = DATA_BITS + 26;

  // From the MSB: a 1, a step of 3 bits, 8 flags, a label and a result of 8 bits each, and data.
  //   BEAT         data: tdata; label: tuser; flags: tlast
  //   LAST_BEAT    the same; result: m_axis_tdata; more flags: converged, out_of_range, and
  //                "ignore the result"
  //   PART         data: higher bits of a tdata that is too wide for one line, the highest first
  //   READ, WRITE  data: the index, and below it the weight
  //   STATUS       data: mistakes; flags: converged, saturated, misaligned
  localparam BEAT = 0, LAST_BEAT = 1, READ = 2, WRITE = 3, STATUS = 4, RESET = 5, PART = 6;
  reg [BITS+1:0] vectors[0:VECTORS-1];
  reg [2:0] step;
  reg [7:0] flags, label, result;
  reg [DATA_BITS-1:0] data;
  reg [BEAT_BITS+DATA_BITS-1:0] beat = 0;

  reg clk = 0, rst = 1;
  reg s_axis_tvalid = 0, s_axis_tlast = 0, m_axis_tready = 0, weight_valid = 0, weight_write = 0;
  reg [BEAT_BITS-1:0] s_axis_tdata = 0;
  reg [CLASS_BITS:0] s_axis_tuser = 0;
  reg [INDEX_BITS-1:0] weight_index = 0;
  reg [WEIGHT_BITS-1:0] weight_wdata = 0;
  wire s_axis_tready, m_axis_tvalid, m_axis_tlast, converged, saturated, misaligned, weight_ready;
  wire out_of_range@OUT_OF_RANGE_DEFAULT@;  // a port of a learner with raw inputs
  wire [7:0] m_axis_tdata;
  wire [31:0] mistakes;
  wire [WEIGHT_BITS-1:0] weight_rdata;

  @NAME@ dut (
@PORTS@
  );

  integer i = 0, sent = 0, received = 0, previous_i = 0, wait_cycles = 0;
  reg [11:0] expected[0:SAMPLES-1];  // ignore, out_of_range, converged, m_axis_tlast, m_axis_tdata
  wire [11:0] next = expected[received];
  wire [10:0] actual = next[11] ? {next[10], converged, m_axis_tlast, next[7:0]}
                                 : {out_of_range, converged, m_axis_tlast, m_axis_tdata};
  reg [15:0] lfsr = 1;
  reg stalling = 0;

  always #5 clk = !clk;
  always @(posedge clk) lfsr <= {lfsr[14:0], lfsr[15] ^ lfsr[13] ^ lfsr[12] ^ lfsr[10]};
  always @(negedge clk) m_axis_tready = !stalling || lfsr[7];

  always @(posedge clk) begin
    previous_i <= i;
    wait_cycles <= previous_i == i ? wait_cycles + 1 : 0;
    if (wait_cycles > TIMEOUT_CYCLES) begin
      $display("FAIL: timeout on vector %0d", i + 1);
      fail;
    end else if (rst) begin
      if ({s_axis_tready, m_axis_tvalid, weight_ready} !== 0) begin
        $display("FAIL: a valid or ready output is high during reset on vector %0d", i + 1);
        fail;
      end
    end else if (^{s_axis_tready, m_axis_tvalid, m_axis_tdata, m_axis_tlast, converged, mistakes,
                   saturated, misaligned, weight_ready, weight_rdata} === 1'bx) begin
      $display("FAIL: an output is X on vector %0d", i + 1);
      fail;
    end else if (m_axis_tvalid) begin
      if (received == sent) begin
        $display("FAIL: a result is valid without a sample");
        fail;
      end else if (actual !== next[10:0]) begin
        $display("FAIL: {out_of_range, converged, tlast, tdata} is %b for sample %0d, expected %b",
                 actual, received + 1, next[10:0]);
        fail;
      end
      if (m_axis_tready) received <= received + 1;
    end
  end

@LOAD@
  // Inputs change on the falling edge, and outputs are read on the rising one.
  task send_beat;
    begin
      if (step == LAST_BEAT) begin
        expected[sent] = {flags[3:0], result};
        sent = sent + 1;
      end
      while (stalling && lfsr[0] && lfsr[3]) @(negedge clk);
      s_axis_tdata  = beat[BEAT_BITS-1:0];
      s_axis_tuser  = label[CLASS_BITS:0];
      s_axis_tlast  = flags[0];
      s_axis_tvalid = 1;
      @(posedge clk) while (!s_axis_tready) @(posedge clk);
      @(negedge clk) s_axis_tvalid = 0;
    end
  endtask

  task access_weight;
    reg signed [WEIGHT_BITS-1:0] weight;
    begin
      {weight_index, weight} = data[INDEX_BITS+WEIGHT_BITS-1:0];
      weight_write = step == WRITE;
      weight_wdata = weight_write ? weight : 0;
      weight_valid = 1;
      @(posedge clk) while (!weight_ready) @(posedge clk);
      if (!weight_write && weight_rdata !== weight) begin
        $display("FAIL: weight %0d is %0d on vector %0d, expected %0d", weight_index,
                 $signed(weight_rdata), i + 1, weight);
        fail;
      end
      @(negedge clk) weight_valid = 0;
    end
  endtask

  initial begin
    load;
    for (i = 0; i < VECTORS; i = i + 1) begin
      {step, flags, label, result, data} = vectors[i][BITS:0];
      stalling = sent[3];  // eight samples at full speed, then eight with gaps and back-pressure
      if (step <= LAST_BEAT || step == PART) beat = {beat[BEAT_BITS-1:0], data};
      if (step > READ && step != PART) while (received != sent) @(negedge clk);
      case (step)
        BEAT, LAST_BEAT: send_beat;
        PART: ;
        READ, WRITE: access_weight;
        STATUS:
        if ({misaligned, saturated, converged, mistakes} !== {flags[2:0], data[31:0]}) begin
          $display("FAIL: misaligned, saturated and converged are %b, with %0d mistakes, %s %0d",
                   {misaligned, saturated, converged}, mistakes, "on vector", i + 1);
          fail;
        end
        default: begin  // RESET, during which no transfer may be accepted
          {rst, s_axis_tvalid, weight_valid} = 3'b111;
          @(posedge clk) @(negedge clk) {rst, s_axis_tvalid, weight_valid} = 3'b000;
        end
      endcase
    end
    $display("PASS: %0d samples", received);
    $finish;
  end
endmodule
