"""The Verilog front end, shared by Verilog designs and by ``verify``.

A design has the behaviour that a simulator gives it. Where Yosys would synthesize something else,
the source or the netlist is corrected, or a ``LineError`` is raised. The stages, in order:

``preprocessor``
    Expands includes and macros into tokens, and drops comments and attributes.
``source_structure``
    Finds modules and procedural blocks, and rewrites the tokens for Yosys.
``elaboration``
    Selects the top module, runs Yosys, and applies the following stages to the ``flat_module``.
``driver_checks``, ``process_checks``
    Check drivers, sensitivity lists, latches and races.
``normalization``
    Removes buffers and restores truncated array indices.
``asynchronous_resets``
    Replaces asynchronous resets by multiplexers.
``unknown_values``
    Gives ``x`` and ``z`` their simulation semantics.
``gate_lowering``
    Converts the result to a ``GateNetlist`` for the mapper.
"""
