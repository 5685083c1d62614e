// A PicoRV32 with 16 KiB of RAM at 0, the module `iris` at 0x1000_0000 and a console at
// 0x2000_0000. The module is on AXI4-Lite, or on Wishbone if WISHBONE is defined.
`timescale 1ns / 1ps

module system;
  localparam WORDS = 4096, MOST_CYCLES = 50_000_000;

  reg clk = 0, resetn = 0;
  always #5 clk = !clk;
  initial #40 resetn = 1;

  wire trap, valid, chip_ready;
  wire [31:0] address, wdata, chip_rdata;
  wire [3:0] wstrb;
  wire to_ram = valid && address[29:28] == 0;
  wire to_chip = valid && address[29:28] == 1;
  wire to_console = valid && address[29:28] == 2;

  reg [31:0] ram[0:WORDS-1];
  wire [31:0] word = ram[address[13:2]];
  wire [31:0] mask = {{8{wstrb[3]}}, {8{wstrb[2]}}, {8{wstrb[1]}}, {8{wstrb[0]}}};
  initial $readmemh("program.hex", ram);

  picorv32 #(
      .BARREL_SHIFTER(1), .ENABLE_COUNTERS(0), .REGS_INIT_ZERO(1), .STACKADDR(4 * WORDS)
  ) cpu (
      .clk(clk), .resetn(resetn), .trap(trap),
      .mem_valid(valid), .mem_addr(address), .mem_wdata(wdata), .mem_wstrb(wstrb),
      .mem_ready(to_chip ? chip_ready : valid), .mem_rdata(to_chip ? chip_rdata : word)
  );

  integer cycles = 0;
  always @(posedge clk) begin
    cycles <= cycles + 1;
    if (to_ram && wstrb) ram[address[13:2]] <= wdata & mask | word & ~mask;
    if (to_console) $write("%c", wdata[7:0]);
    if (resetn && trap || cycles == MOST_CYCLES) begin
      $display("cycles: %0d", cycles);
      $finish;
    end
  end

`ifdef WISHBONE
  iris chip (
      .clk(clk), .rst(!resetn), .irq(),
      .wb_cyc(to_chip), .wb_stb(to_chip), .wb_we(|wstrb), .wb_sel(wstrb), .wb_ack(chip_ready),
      .wb_adr(address[7:0]), .wb_dat_w(wdata), .wb_dat_r(chip_rdata)
  );
`else
  wire awvalid, awready, wvalid, wready, bvalid, bready, arvalid, arready, rvalid, rready;
  wire [31:0] awaddr, araddr, axi_wdata, axi_rdata;
  wire [3:0] axi_wstrb;

  picorv32_axi_adapter adapter (
      .clk(clk), .resetn(resetn),
      .mem_valid(to_chip), .mem_instr(1'b0), .mem_ready(chip_ready),
      .mem_addr(address), .mem_wdata(wdata), .mem_wstrb(wstrb), .mem_rdata(chip_rdata),
      .mem_axi_awvalid(awvalid), .mem_axi_awready(awready), .mem_axi_awaddr(awaddr),
      .mem_axi_wvalid(wvalid), .mem_axi_wready(wready),
      .mem_axi_wdata(axi_wdata), .mem_axi_wstrb(axi_wstrb),
      .mem_axi_bvalid(bvalid), .mem_axi_bready(bready),
      .mem_axi_arvalid(arvalid), .mem_axi_arready(arready), .mem_axi_araddr(araddr),
      .mem_axi_rvalid(rvalid), .mem_axi_rready(rready), .mem_axi_rdata(axi_rdata)
  );

  iris chip (
      .aclk(clk), .aresetn(resetn), .irq(),
      .s_axi_awvalid(awvalid), .s_axi_awready(awready),
      .s_axi_awaddr(awaddr[7:0]), .s_axi_awprot(3'b0),
      .s_axi_wvalid(wvalid), .s_axi_wready(wready), .s_axi_wdata(axi_wdata), .s_axi_wstrb(axi_wstrb),
      .s_axi_bvalid(bvalid), .s_axi_bready(bready), .s_axi_bresp(),
      .s_axi_arvalid(arvalid), .s_axi_arready(arready),
      .s_axi_araddr(araddr[7:0]), .s_axi_arprot(3'b0),
      .s_axi_rvalid(rvalid), .s_axi_rready(rready), .s_axi_rdata(axi_rdata), .s_axi_rresp(),
      // There is no DMA engine.
      .s_axis_tvalid(1'b0), .s_axis_tdata(32'b0), .s_axis_tlast(1'b0), .s_axis_tready(),
      .m_axis_tready(1'b0), .m_axis_tvalid(), .m_axis_tdata(), .m_axis_tlast()
  );
`endif
endmodule
