"""Port registers for a synthesized module, so that it needs two pins and all paths are timed."""

from itertools import count, pairwise
from typing import Any

from .targets import DeviceFamily


def add_port_registers(module: Any, family: DeviceFamily) -> int:
    """Register the ports of the Yosys JSON ``module`` in place, and return the flip-flop count.

    The inputs become one shift register, and each output bit ends in a flip-flop. Adding them after
    synthesis leaves the module's logic unchanged, and needs no logic to prevent its removal.
    """
    used_nets = (bit for net in module["netnames"].values() for bit in net["bits"])
    new_nets = count(1 + max(bit for bit in used_nets if isinstance(bit, int)))
    ports = module["ports"]
    clock = "aclk" if "s_axi_awaddr" in ports else "clk"
    clk = ports.pop(clock)["bits"][0] if clock in ports else next(new_nets)

    def list_port_nets(direction: str) -> list[int]:
        wires = (
            bit for port in ports.values() if port["direction"] == direction for bit in port["bits"]
        )
        return list(dict.fromkeys(bit for bit in wires if isinstance(bit, int)))

    shift_register = [next(new_nets), *list_port_nets("input")]
    registers = [
        *pairwise(shift_register),
        *((bit, next(new_nets)) for bit in list_port_nets("output")),
    ]
    pins = family.flip_flop_pins
    for index, (d, q) in enumerate(registers):
        module["cells"][f"wrapper${index}"] = {
            "type": family.flip_flop,
            "port_directions": dict(zip(pins, ("input", "input", "output"), strict=True)),
            "connections": dict(zip(pins, ([clk], [d], [q]), strict=True)),
        }
    module["ports"] = {
        "wrapper_clk": {"direction": "input", "bits": [clk]},
        "wrapper_in": {"direction": "input", "bits": [shift_register[0]]},
    }
    return len(registers)
