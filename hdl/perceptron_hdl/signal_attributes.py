"""Keys of ``Signal.attrs`` that tell the Verilog writer how to present a signal.

They do not change its value, so Amaranth's simulator and its own backend ignore them.
"""

PARAMETER = "module_parameter"
"""An undriven signal of the top module is a parameter, whose default is its initial value."""

LOCAL_PARAMETER = "local_parameter"
"""An undriven signal is a ``localparam``, where it would otherwise be a literal."""

ARITHMETIC = "signed_arithmetic"
"""The signal is declared with its signedness, and its sum of products is one expression."""
