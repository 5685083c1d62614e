"""Writes a circuit as Verilog, with its header and its testbench."""
