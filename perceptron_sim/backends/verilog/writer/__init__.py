"""Writes an Amaranth design as Verilog-2005 that keeps the names and structure of its source.

``module_instances`` lists each module's assignments, ``module_hierarchy`` infers the ports,
``module_scope`` names the signals, ``verilog_expressions``, ``signed_arithmetic`` and
``verilog_statements`` format them, and ``module_writer`` assembles the text, with the
``lint_waivers`` that it needs. Only this package uses Amaranth's private syntax tree.
Amaranth's own backend emits a netlist of numbered wires, which can remain X in a simulator.
"""
