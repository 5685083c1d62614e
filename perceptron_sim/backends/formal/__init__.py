"""Formal verification of Verilog text. ``proof_dispatch`` selects the proof.

``cell_netlist`` reads the file with Yosys, and ``time_frames`` unrolls its cells into an
and-inverter graph while ``word_arithmetic`` records a linear equation for each adder.
``node_matching`` uses those equations to find a circuit's nodes in the graph, for
``feedforward_proof`` and ``sequential_proof``. ``learner_proof`` checks a learning core against a
``learner_monitor`` and the ``rule_specification``.
"""
