"""Reader for the BENCH format of the ISCAS circuits, with ABC's extensions."""

import re
from collections.abc import Sequence

from ...data.cell_parsing import quote_text
from ...logic.aig import Aig
from ...support.text_formatting import format_count
from .gate_netlist import GateNetlist, LogicGate
from .source_netlist import LineError

MAX_LUT_INPUTS = 16

_NAME = r"[^\s(),=]+"
_PORT = re.compile(rf"(?i)(input|output)\s*\(\s*({_NAME})\s*\)")
_GATE = re.compile(
    rf"(?P<output>{_NAME})\s*=\s*(?:(?i:lut)\s+(?P<mask>\w+)|(?P<type>\w+))"
    r"\s*(?:\((?P<inputs>[^()]*)\))?"
)
# Each gate's function and its number of inputs, or None for any number from 1 up.
_GATE_TYPES: dict[str, tuple[str, int | None]] = {
    **{name: (name, None) for name in ("and", "nand", "or", "nor", "xor", "xnor")},
    "nxor": ("xnor", None),
    "not": ("not", 1),
    "buf": ("and", 1),
    "buff": ("and", 1),
    "gnd": ("0", 0),
    "vdd": ("1", 0),
    "dff": ("dff", 1),
    "dffrse": ("dff", 5),
}


def read_bench(text: str) -> GateNetlist:
    """Parse statements such as ``INPUT(a)``, ``OUTPUT(y)`` and ``y = NAND(a, b)``."""
    netlist = GateNetlist()
    for line, line_text in enumerate(text.split("\n"), 1):
        statement = line_text.partition("#")[0].strip()
        if port := _PORT.fullmatch(statement):
            add_port = netlist.add_input if port[1].lower() == "input" else netlist.add_output
            add_port(port[2], line)
        elif gate := _GATE.fullmatch(statement):
            inputs = _parse_inputs(gate["inputs"] or "", line)
            if gate["mask"]:
                netlist.define_signal(gate["output"], line, _build_lut(gate["mask"], inputs, line))
            else:
                _add_gate(netlist, line, gate["output"], gate["type"], inputs)
        elif statement:
            problem = f"expected INPUT(a), OUTPUT(y) or y = NAND(a, b), not {quote_text(statement)}"
            raise LineError(line, problem)
    for name, value in (("gnd", "0"), ("vdd", "1")):  # ABC defines these implicitly.
        if name not in netlist.lines:
            netlist.define_signal(name, 0, LogicGate.from_name(value))
    return netlist


def _parse_inputs(text: str, line: int) -> list[str]:
    names = [name.strip() for name in text.split(",")] if text.strip() else []
    if "" in names:
        raise LineError(line, f"input {names.index('') + 1} of this gate has no name")
    return names


def _add_gate(
    netlist: GateNetlist, line: int, output: str, gate_type: str, inputs: list[str]
) -> None:
    if gate_type.lower() == "lut":
        raise LineError(line, "LUT needs its truth table, as in y = LUT 0x8 (a, b)")
    if gate_type.lower() not in _GATE_TYPES:
        known = ", ".join((*_GATE_TYPES, "lut")).upper()
        raise LineError(line, f"unknown gate {quote_text(gate_type)}; the gates are {known}")
    function, input_count = _GATE_TYPES[gate_type.lower()]
    if len(inputs) != (max(len(inputs), 1) if input_count is None else input_count):
        raise LineError(line, f"{gate_type} cannot have {format_count(len(inputs), 'input')}")
    if function != "dff":
        netlist.define_signal(output, line, LogicGate.from_name(function, inputs))
        return
    # ABC always writes gnd on the other pins of DFFRSE, and its reader ignores them.
    if any(name != "gnd" for name in inputs[1:]):
        problem = "the last four pins of DFFRSE must be gnd; write resets and enables as logic"
        raise LineError(line, problem)
    netlist.add_flip_flop(output, line, inputs[0])


def _build_lut(mask_text: str, inputs: list[str], line: int) -> LogicGate:
    """Return the gate whose output is bit ``i`` of the mask. The first input is bit 0 of ``i``."""
    if len(inputs) > MAX_LUT_INPUTS:
        raise LineError(line, f"a LUT has at most {MAX_LUT_INPUTS} inputs; got {len(inputs):,}")
    row_count = 1 << len(inputs)
    if not re.fullmatch("0[xX][0-9a-fA-F]+", mask_text) or int(mask_text, 16) >> row_count:
        raise LineError(
            line,
            f"a LUT of {format_count(len(inputs), 'input')} needs a hexadecimal truth table of "
            f"{format_count(row_count, 'bit')}, with the prefix 0x; got {quote_text(mask_text)}",
        )

    def build_table(aig: Aig, literals: Sequence[int]) -> int:
        bits = reversed(f"{int(mask_text, 16):0{row_count}b}")
        return aig.add_truth_table(literals[::-1], (bit == "1" for bit in bits))

    return LogicGate(inputs, build_table)
