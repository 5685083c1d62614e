  reg wb_cyc = 0, wb_stb = 0, wb_we = 0;
  reg [7:0] wb_adr = 0;
  reg [31:0] wb_dat_w = 0;
  wire [3:0] wb_sel = 4'hf;
  wire [31:0] wb_dat_r;
  wire wb_ack;

  always @(posedge clk)
    if (!rst) begin
      if (^{wb_ack, irq} === 1'bx) begin
        $display("FAIL: an output is X on vector %0d", i + 1);
        fail;
      end
      if (wb_ack && !wb_stb) begin
        $display("FAIL: wb_ack came without wb_stb on vector %0d", i + 1);
        fail;
      end
    end

  task transfer(input writing);
    begin
      wb_cyc = 1;
      while (stalling && lfsr[0]) @(negedge clk);
      {wb_adr, wb_dat_w, wb_we, wb_stb} = {address, data, writing, 1'b1};
      @(posedge clk) while (!wb_ack) @(posedge clk);
      word = wb_dat_r;
      @(negedge clk) {wb_cyc, wb_stb} = 0;
    end
  endtask

  task write;
    transfer(1);
  endtask

  task read;
    transfer(0);
  endtask

  task stream;
    begin
      $display("FAIL: vector %0d is for DMA, which Wishbone lacks", i + 1);
      fail;
    end
  endtask
