"""Validates a netlist's ports, and binds a fixed circuit's inputs and outputs to them."""

from collections.abc import Sequence

from amaranth.lib.wiring import In, Out

from perceptron_hdl import Learner

from ...support.text_formatting import escape_unprintable, format_count
from ..verilog.fixed_module import FixedModule
from ..verilog.verilog_conversion import get_ports
from .cell_netlist import CellNetlist
from .time_frames import TimeFrames
from .word_arithmetic import Word, split_into_chunks


def validate_ports(netlist: CellNetlist, component: FixedModule | Learner) -> None:
    """Raise ``ValueError`` if ``netlist`` lacks a port of ``component``, or has an extra input."""
    expected_ports, module = get_ports(component), f"module {netlist.module}"
    # A circuit with registers may omit rst, as its source file may.
    has_registers = isinstance(component, FixedModule) and component.circuit.registers
    if has_registers and component.has_reset and "rst" not in netlist.inputs:
        del expected_ports["rst"]
    for kind, flow, actual_ports in ("input", In, netlist.inputs), ("output", Out, netlist.outputs):
        for name, width in (
            (port_name, len(port.signal))
            for port_name, port in expected_ports.items()
            if port.flow == flow
        ):
            if name not in actual_ports:
                is_pipeline_clock = name == "clk" and "rst" not in expected_ports
                advice = "drop `pipeline`, or add it" if is_pipeline_clock else "add or rename it"
                raise ValueError(f"{module} has no {kind} {name}; {advice}")
            if len(actual_ports[name]) != width:
                actual_bits = format_count(len(actual_ports[name]), "bit")
                raise ValueError(
                    f"{kind} {name} of {module} has {actual_bits}, and the "
                    f"design's has {width}; give the options that it was exported with"
                )
    for name in netlist.inputs:
        if name not in expected_ports:
            advice = "give its latency with `pipeline=N`" if name == "clk" else "remove it"
            raise ValueError(
                f"{module} has an input {escape_unprintable(name)}, "
                f"which the design lacks; {advice}"
            )


def drive_inputs(
    frames: TimeFrames, module: FixedModule, x: Sequence[Word], cycle: int = 0
) -> None:
    """Drive the data ports in ``cycle`` with ``x``, which has a word for each circuit input."""
    for port, (indices, _) in module.inputs.items():
        frames.drive_input(port, [bit for index in indices for bit in x[index]], cycle)


def read_outputs(frames: TimeFrames, module: FixedModule, cycle: int = 0) -> list[Word]:
    """Return a word for each of the circuit's outputs in ``cycle``."""
    words: dict[int, Word] = {}
    for port, (indices, _) in module.outputs.items():
        bits = frames.read_output(port, cycle)
        words.update(zip(indices, split_into_chunks(bits, len(bits) // len(indices)), strict=True))
    return [words[index] for index in sorted(words)]
