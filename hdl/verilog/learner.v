// Module learner: a perceptron that learns (parallel core), written by perceptron-sim.
//
//   u = b + w1*x1 + w2*x2 + ..., and y = 1 when u > 0
//   then, where y is not the target t: w += 0.1 * (2*t - 1) * x, and likewise b with x = 1
//   After reset the sum is 0
//
// Ports
//   clk, rst: reset is synchronous and active high, and restores the power-up state
//   s_axis_*: AXI4-Stream of samples; tlast ends an epoch
//     tdata: x1, x2, x1 lowest, padded with zeros
//       each is 1 bit
//     tuser: bit 0 is t; bit 1 is 1 to learn, 0 only to classify
//   m_axis_*: AXI4-Stream of results, one a sample, in order; tlast ends an epoch
//     tdata: bit 0 is y; bit 1 is set where y differs from t
//   converged: the last whole epoch made no mistake
//   mistakes: how many since reset, modulo 2^32
//     samples that are only classified move neither
//   saturated: a weight has been stopped at the end of its range since reset
//   misaligned: since reset, tlast has cut a sample short; it was not learned from
//   weight_*: hold valid until ready to read a weight, or with write to replace it;
//     tie its inputs to 0 if unused
//     index: 0 is b, 1 is w1, and so on
//     wdata, rdata: 8 bits, two's complement; the weight is the code * 0.1
//       weights saturate at -12.8 and 12.7
// Combinational paths: rst holds s_axis_tready, m_axis_tvalid and weight_ready low.
//   s_axis_tready also follows m_axis_tready and weight_valid, and weight_rdata may follow
//   weight_index. No other input reaches an output in the same cycle.
// Latency: 1 clock cycle from a sample's first beat to its result.
// Throughput: one sample a cycle.
//   Both hold while no result is stalled and no weight is requested.

`ifndef VERILATOR
`timescale 1ns / 1ns
`endif
/* verilator lint_save */
/* verilator lint_off TIMESCALEMOD */  // other files may have a timescale or none
/* verilator lint_off WIDTH */  // operands extend to the width of their result
/* verilator lint_off UNUSED */  // padding, or bits that cannot change the result
/* verilator lint_off DECLFILENAME */  // the submodules share this file

module learner (
  input  wire clk,
  input  wire rst,
  input  wire s_axis_tvalid,
  output wire s_axis_tready,
  input  wire [7:0] s_axis_tdata,
  input  wire [1:0] s_axis_tuser,
  input  wire s_axis_tlast,
  output wire m_axis_tvalid,
  input  wire m_axis_tready,
  output wire [7:0] m_axis_tdata,
  output wire m_axis_tlast,
  output wire converged,
  output wire [31:0] mistakes,
  output wire saturated,
  input  wire weight_valid,
  output wire weight_ready,
  input  wire [1:0] weight_index,
  input  wire weight_write,
  input  wire [7:0] weight_wdata,
  output wire [7:0] weight_rdata,
  output wire misaligned
);
  wire [4:0] core_samples_payload;
  wire [2:0] core_results_payload;

  learner__parallel_learner core (
    .clk(clk),
    .rst(rst),
    .samples_payload(core_samples_payload),
    .samples_valid(s_axis_tvalid),
    .samples_ready(s_axis_tready),
    .results_payload(core_results_payload),
    .results_valid(m_axis_tvalid),
    .results_ready(m_axis_tready),
    .converged(converged),
    .mistakes(mistakes),
    .saturated(saturated),
    .weight_port_valid(weight_valid),
    .weight_port_ready(weight_ready),
    .weight_port_index(weight_index),
    .weight_port_write(weight_write),
    .weight_port_wdata(weight_wdata),
    .weight_port_rdata(weight_rdata)
  );

  assign core_samples_payload = {s_axis_tlast, s_axis_tuser[1:0], s_axis_tdata[1:0]};
  assign m_axis_tdata = {6'd0, core_results_payload[1:0]};
  assign m_axis_tlast = core_results_payload[2];
  assign misaligned = 1'b0;
endmodule

// One multiplier for each weight.
module learner__parallel_learner (
  input  wire clk,
  input  wire rst,
  input  wire [4:0] samples_payload,
  input  wire samples_valid,
  output wire samples_ready,
  output wire [2:0] results_payload,
  output wire results_valid,
  input  wire results_ready,
  output wire converged,
  output wire [31:0] mistakes,
  output wire saturated,
  input  wire weight_port_valid,
  output wire weight_port_ready,
  input  wire [1:0] weight_port_index,
  input  wire weight_port_write,
  input  wire [7:0] weight_port_wdata,
  output wire [7:0] weight_port_rdata
);
  wire result_stage_clear_converged;
  wire decide;
  wire bank_update_enable;
  wire [9:0] bank_sums_0;
  wire rule_mistake;
  wire rule_y;
  wire rule_learning;
  wire rule_update_enable;
  wire result_stage_ready;

  learner__weight_bank bank (
    .clk(clk),
    .rst(rst),
    .x(samples_payload[1:0]),
    .target(samples_payload[2]),
    .update_enable(bank_update_enable),
    .sums_0(bank_sums_0),
    .saturated(saturated),
    .port_valid(weight_port_valid),
    .port_ready(weight_port_ready),
    .port_index(weight_port_index),
    .port_write(weight_port_write),
    .port_wdata(weight_port_wdata),
    .port_rdata(weight_port_rdata),
    .open(1'b1)
  );

  learner__decision_stage rule (
    .totals_0(bank_sums_0),
    .target(samples_payload[2]),
    .learn(samples_payload[3]),
    .y(rule_y),
    .mistake(rule_mistake),
    .learning(rule_learning),
    .update_enable(rule_update_enable)
  );

  learner__result_stage result_stage (
    .clk(clk),
    .rst(rst),
    .y(rule_y),
    .decide(decide),
    .mistake(rule_mistake),
    .last(samples_payload[4]),
    .learning(rule_learning),
    .clear_converged(result_stage_clear_converged),
    .ready(result_stage_ready),
    .converged(converged),
    .mistakes(mistakes),
    .results_payload(results_payload),
    .results_valid(results_valid),
    .results_ready(results_ready)
  );

  assign result_stage_clear_converged = weight_port_valid & weight_port_ready & weight_port_write;
  assign samples_ready = result_stage_ready & ~weight_port_valid & ~rst;
  assign decide = samples_valid & samples_ready;
  assign bank_update_enable = decide ? rule_update_enable : 1'b0;
endmodule

// Holds a result until it is accepted, counts mistakes and detects convergence.
module learner__result_stage (
  input  wire clk,
  input  wire rst,
  input  wire y,
  input  wire decide,
  input  wire mistake,
  input  wire last,
  input  wire learning,
  input  wire clear_converged,
  output wire ready,
  output reg  converged,
  output reg  [31:0] mistakes,
  output reg  [2:0] results_payload,
  output wire results_valid,
  input  wire results_ready
);
  reg has_result;
  reg epoch_has_mistake;

  assign ready = ~has_result | results_ready;
  assign results_valid = has_result & ~rst;

  initial begin
    has_result = 1'b0;
    results_payload = 3'd0;
    epoch_has_mistake = 1'b0;
    mistakes = 32'd0;
    converged = 1'b0;
  end

  always @(posedge clk) begin
    has_result <= decide | ~ready;
    if (decide) begin
      results_payload <= {last, mistake, y};
    end
    if (decide & learning) begin
      epoch_has_mistake <= ~last & (epoch_has_mistake | mistake);
      if (mistake) begin
        mistakes <= mistakes + 32'd1;
      end
      if (last) begin
        converged <= ~(epoch_has_mistake | mistake);
      end
    end
    if (clear_converged) begin
      converged <= 1'b0;
    end
    if (rst) begin
      has_result <= 1'b0;
      results_payload <= 3'd0;
      epoch_has_mistake <= 1'b0;
      mistakes <= 32'd0;
      converged <= 1'b0;
    end
  end
endmodule

// Decides a sample from its sums, and which neurons must learn from it.
module learner__decision_stage (
  input  wire [9:0] totals_0,
  input  wire target,
  input  wire learn,
  output wire y,
  output wire mistake,
  output wire learning,
  output wire update_enable
);
  assign y = $signed(totals_0) >= 2'sd1;
  assign mistake = y != target;
  assign learning = learn;
  assign update_enable = learning & (mistake | 1'b0);
endmodule

// Each neuron's weights, in blocks of 64. Its last block also holds its bias.
module learner__weight_bank (
  input  wire clk,
  input  wire rst,
  input  wire [1:0] x,
  input  wire target,
  input  wire update_enable,
  output wire [9:0] sums_0,
  output reg  saturated,
  input  wire port_valid,
  output wire port_ready,
  input  wire [1:0] port_index,
  input  wire port_write,
  input  wire [7:0] port_wdata,
  output wire [7:0] port_rdata,
  input  wire open
);
  wire write;
  wire block0_clipped;

  learner__weight_block block0 (
    .clk(clk),
    .rst(rst),
    .x(x),
    .increment(target),
    .update_enable(update_enable),
    .clipped(block0_clipped),
    .number(port_index),
    .write(write),
    .wdata(port_wdata),
    .rdata(port_rdata),
    .u(sums_0)
  );

  assign write = port_valid & open & port_write;
  assign port_ready = open & ~rst;

  initial begin
    saturated = 1'b0;
  end

  always @(posedge clk) begin
    if (update_enable & block0_clipped) begin
      saturated <= 1'b1;
    end
    if (rst) begin
      saturated <= 1'b0;
    end
  end
endmodule

// Up to 64 weights of one neuron, each a register with its own WeightUpdate.
module learner__weight_block (
  input  wire clk,
  input  wire rst,
  input  wire [1:0] x,
  input  wire increment,
  input  wire update_enable,
  output wire clipped,
  input  wire [1:0] number,
  input  wire write,
  input  wire [7:0] wdata,
  output wire [7:0] rdata,
  output wire [9:0] u
);
  wire [7:0] update_b_w_next;
  wire update_b_clipped;
  wire [7:0] update_w1_w_next;
  wire update_w1_clipped;
  wire [7:0] update_w2_w_next;
  wire update_w2_clipped;
  reg [7:0] b;
  reg [7:0] w1;
  reg [7:0] w2;

  learner__weight_update update_b (
    .w(b),
    .x(1'b1),
    .target(increment),
    .w_next(update_b_w_next),
    .clipped(update_b_clipped)
  );

  learner__weight_update update_w1 (
    .w(w1),
    .x(x[0]),
    .target(increment),
    .w_next(update_w1_w_next),
    .clipped(update_w1_clipped)
  );

  learner__weight_update update_w2 (
    .w(w2),
    .x(x[1]),
    .target(increment),
    .w_next(update_w2_w_next),
    .clipped(update_w2_clipped)
  );

  learner__multiply_accumulate mac (
    .x1(x[0]),
    .x2(x[1]),
    .w1(w1),
    .w2(w2),
    .b(b),
    .u(u)
  );

  assign clipped = |{update_w2_clipped, update_w1_clipped, update_b_clipped};
  assign rdata = number[1] ? (number[0] ? 8'd0 : w2) : number[0] ? w1 : b;

  initial begin
    b = 8'd0;
    w1 = 8'd0;
    w2 = 8'd0;
  end

  always @(posedge clk) begin
    if (update_enable) begin
      b <= update_b_w_next;
      w1 <= update_w1_w_next;
      w2 <= update_w2_w_next;
    end
    if (write & (number == 2'd0)) begin
      b <= wdata;
    end
    if (write & (number == 2'd1)) begin
      w1 <= wdata;
    end
    if (write & (number == 2'd2)) begin
      w2 <= wdata;
    end
    if (rst) begin
      b <= 8'd0;
      w1 <= 8'd0;
      w2 <= 8'd0;
    end
  end
endmodule

// The weighted sum u = b·one + x1·w1 + … + xn·wn.
module learner__multiply_accumulate (
  input  wire x1,
  input  wire x2,
  input  wire [7:0] w1,
  input  wire [7:0] w2,
  input  wire [7:0] b,
  output wire [9:0] u
);
  wire [8:0] u_t1 = $signed({1'b0, x1}) * $signed(w1);
  wire [8:0] u_t2 = $signed({1'b0, x2}) * $signed(w2);
  wire [8:0] u_t3 = $signed(u_t1[7:0]) + $signed(u_t2[7:0]);
  assign u = $signed(b) + $signed(u_t3);
endmodule

// Computes a weight's value after an update: w ± step·x, saturated.
module learner__weight_update (
  input  wire [7:0] w,
  input  wire x,
  input  wire target,
  output wire [7:0] w_next,
  output wire clipped
);
  wire [1:0] size;
  wire [8:0] moved;

  assign size = {1'b0, x};
  wire [8:0] moved_t1 = $signed(w) + $signed(target ? size : ~size);
  assign moved = $signed(moved_t1) + $signed({1'b0, ~target});
  assign clipped = $signed(moved[7:0]) != $signed(moved);
  assign w_next = clipped ? (moved[8] ? 8'd128 : 8'd127) : moved[7:0];
endmodule
/* verilator lint_restore */
