"""Header comments for a bus wrapper's Verilog and its C driver."""

from perceptron_hdl.bus import BusLearner
from perceptron_hdl.bus.registers import ADDRESS_BITS
from perceptron_hdl.feature_maps import make_input_names

from ...data.input_encoding import Encoding
from ...model.learner_setup import LearnerSetup
from ..verilog.header_comment import (
    describe_columns,
    describe_input_format,
    describe_learning_rule,
    describe_outlier_handling,
    describe_weight_format,
    format_comment,
)
from ..verilog.header_equations import format_exact

PORT_DESCRIPTIONS = {
    "AXI4-Lite": [
        "  aclk, aresetn: reset is synchronous and active low",
        f"  s_axi_*: AXI4-Lite, 32-bit words in {1 << ADDRESS_BITS} bytes",
        "    a write to part of a word is refused with SLVERR; every other response is OKAY",
        "  s_axis_*: AXI4-Stream of samples from a DMA engine; tlast ends an epoch",
        "  m_axis_*: AXI4-Stream of their results, a word {mistake, y} for each",
        "    with no DMA engine, tie the inputs of both streams to 0",
        "  irq: high while an enabled event is set",
        "Combinational paths: aresetn holds s_axis_tready and every valid output low. No others.",
    ],
    "Wishbone": [
        "  clk, rst: reset is synchronous and active high",
        f"  wb_*: Wishbone B4 classic cycles, 32-bit words in {1 << ADDRESS_BITS} bytes",
        "    wb_adr counts bytes, and its two lowest bits are ignored",
        "  irq: high while an enabled event is set",
        "Combinational paths: wb_ack falls with wb_cyc or wb_stb. No others.",
    ],
}


def render_bus_header(
    name: str, wrapper: BusLearner, setup: LearnerSetup, encoding: Encoding
) -> str:
    """Return the header of module ``name``. ``setup`` and ``encoding`` define its codes."""
    kind = f"({wrapper.core.kind} core) on {wrapper.title}"
    lines = [
        f"Module {name}: a perceptron that learns {kind}, written by perceptron-sim.",
        "",
        *describe_learning_rule(setup),
        "",
        "Ports",
        *PORT_DESCRIPTIONS[wrapper.title],
        f"{name}_registers.md lists the registers, and {name}.h is the driver.",
        "",
    ]
    return format_comment(lines).removesuffix("\n") + render_code_notes(setup, encoding)


def render_code_notes(setup: LearnerSetup, encoding: Encoding) -> str:
    """Return Verilog or C comments that define the codes of ``setup`` and ``encoding``."""
    lines = [
        f"Inputs: {describe_input_format(encoding, setup.initial_model)}",
        *describe_weight_format(setup, "Weights"),
        f"Margin: the code * {format_exact(setup.sum_unit)}; reset restores the code "
        f"{setup.parameters.margin}",
        *describe_columns(make_input_names(setup.parameters.input_count), encoding),
        *describe_outlier_handling(setup, encoding),
    ]
    return format_comment(lines)
