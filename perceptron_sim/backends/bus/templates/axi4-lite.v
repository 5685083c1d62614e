  wire aclk = clk, aresetn = !rst;
  reg s_axi_awvalid = 0, s_axi_wvalid = 0, s_axi_bready = 0, s_axi_arvalid = 0, s_axi_rready = 0;
  reg s_axis_tvalid = 0, s_axis_tlast = 0, m_axis_tready = 0;
  reg [7:0] s_axi_awaddr = 0, s_axi_araddr = 0;
  reg [31:0] s_axi_wdata = 0, s_axis_tdata = 0;
  wire [2:0] s_axi_awprot = 0, s_axi_arprot = 0;
  wire [3:0] s_axi_wstrb = 4'hf;
  wire s_axi_awready, s_axi_wready, s_axi_bvalid, s_axi_arready, s_axi_rvalid;
  wire s_axis_tready, m_axis_tvalid, m_axis_tlast;
  wire [1:0] s_axi_bresp, s_axi_rresp;
  wire [31:0] s_axi_rdata, m_axis_tdata;

  reg [32:0] expected[0:255];  // m_axis_tlast, m_axis_tdata
  reg [7:0] sent = 0, received = 0;

  always @(negedge clk) {s_axi_bready, s_axi_rready, m_axis_tready} = stalling ? lfsr[9:7] : 3'b111;
  always @(posedge clk)
    if (!rst) begin
      if (^{s_axi_awready, s_axi_wready, s_axi_bvalid, s_axi_arready, s_axi_rvalid, s_axis_tready,
            m_axis_tvalid, irq} === 1'bx) begin
        $display("FAIL: an output is X on vector %0d", i + 1);
        fail;
      end
      if (s_axi_bvalid && s_axi_bresp !== 0 || s_axi_rvalid && s_axi_rresp !== 0) begin
        $display("FAIL: a response is not OKAY on vector %0d", i + 1);
        fail;
      end
      if (m_axis_tvalid) begin
        if (received == sent) begin
          $display("FAIL: a result came without a sample");
          fail;
        end
        if ({m_axis_tlast, m_axis_tdata} !== expected[received]) begin
          $display("FAIL: {tlast, tdata} is %h near vector %0d, and should be %h",
                   {m_axis_tlast, m_axis_tdata}, i + 1, expected[received]);
          fail;
        end
        if (m_axis_tready) received <= received + 1;
      end
    end

  task write;
    reg address_taken, data_taken;
    begin
      while (received != sent) @(negedge clk);
      {s_axi_awaddr, s_axi_wdata, address_taken, data_taken} = {address, data, 2'b00};
      while (!address_taken || !data_taken) begin
        s_axi_awvalid = !address_taken && (s_axi_awvalid || !stalling || lfsr[0]);
        s_axi_wvalid  = !data_taken && (s_axi_wvalid || !stalling || lfsr[3]);
        @(posedge clk);
        address_taken = address_taken || s_axi_awvalid && s_axi_awready;
        data_taken = data_taken || s_axi_wvalid && s_axi_wready;
        @(negedge clk);
      end
      {s_axi_awvalid, s_axi_wvalid} = 0;
      @(posedge clk) while (!(s_axi_bvalid && s_axi_bready)) @(posedge clk);
      @(negedge clk);
    end
  endtask

  task read;
    begin
      while (received != sent) @(negedge clk);
      {s_axi_araddr, s_axi_arvalid} = {address, 1'b1};
      @(posedge clk) while (!s_axi_arready) @(posedge clk);
      @(negedge clk) s_axi_arvalid = 0;
      @(posedge clk) while (!(s_axi_rvalid && s_axi_rready)) @(posedge clk);
      word = s_axi_rdata;
      @(negedge clk);
    end
  endtask

  task stream;
    if (step == EXPECT) begin
      expected[sent] = {mask[0], data};
      sent = sent + 1;
    end else begin
      while (stalling && lfsr[0] && lfsr[3]) @(negedge clk);
      {s_axis_tlast, s_axis_tdata, s_axis_tvalid} = {mask[0], data, 1'b1};
      @(posedge clk) while (!s_axis_tready) @(posedge clk);
      @(negedge clk) s_axis_tvalid = 0;
    end
  endtask
