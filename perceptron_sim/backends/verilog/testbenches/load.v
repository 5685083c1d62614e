  // Verilog-2005 cannot set the exit status, so this uses what each simulator provides.
  task fail;
    begin
`ifdef __ICARUS__
      $finish_and_return(1);
`else
      $stop;
      $finish;
`endif
    end
  endtask

  task load;
    reg [8*1024-1:0] path;
    integer file, line;
    begin
      if (!$value$plusargs("vectors=%s", path)) path = "@NAME@_tb.hex";
      file = $fopen(path, "r");
      if (file == 0) begin
        $display("FAIL: cannot open the vector file %0s", path);
        fail;
      end
      $fclose(file);
      $readmemh(path, vectors);
      for (line = 0; line < VECTORS; line = line + 1)
        if (vectors[line][BITS+1] !== 1'b1 || ^vectors[line] === 1'bx) begin
          $display("FAIL: vector %0d is missing or corrupt", line + 1);
          fail;
        end
    end
  endtask

  initial begin : dump
    reg [8*1024-1:0] path;
    integer file;
    if ($value$plusargs("vcd=%s", path)) begin
      file = $fopen(path, "w");
      if (file == 0) begin
        $display("FAIL: cannot write the waveform file %0s", path);
        fail;
      end else begin
        $fclose(file);
        $dumpfile(path);
        $dumpvars(@DUMP_LEVELS@, clk, dut);
      end
    end
  end
