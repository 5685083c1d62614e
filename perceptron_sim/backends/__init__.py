"""Back ends: Verilog export, bus wrappers, formal proofs and synthesis."""
