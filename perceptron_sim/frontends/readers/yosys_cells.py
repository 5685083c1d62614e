"""Yosys's single-bit flip-flop cells, which its ``write_blif`` emits as undefined subcircuits.

A type such as ``$_SDFFE_PP0P_`` is a family followed by a letter for each control pin: its
polarity, P or N. A digit is the reset value. Yosys's simcells.v defines the behaviour.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...data.cell_parsing import quote_text
from ...logic.aig import Aig
from .gate_netlist import GateNetlist, LogicGate, make_falling_edge_error
from .source_netlist import LineError

_CELL_TYPE = re.compile(r"\$_([A-Z]+)_(?:([NP01]+)_)?")
_UNSUPPORTED_FAMILIES = {
    **dict.fromkeys(("DLATCH", "DLATCHSR", "SR"), "a latch; only flip-flops can be registers"),
    "TBUF": "a tri-state buffer, and a neuron cannot drive z; use a multiplexer",
}


class _FlipFlopFamily(NamedTuple):
    """The pins and behaviour of a family of cells.

    Attributes
    ----------
    suffix_pins
        The pin that each character of the type's suffix describes. V is the reset value.
    synchronous, asynchronous
        The control pins of each kind, from the lowest priority to the highest.
    """

    suffix_pins: str
    synchronous: str = ""
    asynchronous: str = ""


_FLIP_FLOP_FAMILIES = {
    "FF": [_FlipFlopFamily("")],
    "DFF": [_FlipFlopFamily("C"), _FlipFlopFamily("CRV", "", "R")],
    "DFFE": [_FlipFlopFamily("CE", "E"), _FlipFlopFamily("CRVE", "E", "R")],
    "SDFF": [_FlipFlopFamily("CRV", "R")],
    "SDFFE": [_FlipFlopFamily("CRVE", "ER")],
    "SDFFCE": [_FlipFlopFamily("CRVE", "RE")],
    "DFFSR": [_FlipFlopFamily("CSR", "", "SR")],
    "DFFSRE": [_FlipFlopFamily("CSRE", "E", "SR")],
    "ALDFF": [_FlipFlopFamily("CL", "", "L")],
    "ALDFFE": [_FlipFlopFamily("CLE", "E", "L")],
}


def is_yosys_cell(cell_type: str) -> bool:
    """Whether ``cell_type`` names one of Yosys's storage or tri-state cells."""
    match = _CELL_TYPE.fullmatch(cell_type)
    return bool(match and match[1] in _FLIP_FLOP_FAMILIES | _UNSUPPORTED_FAMILIES)


def add_yosys_cell(
    netlist: GateNetlist, line: int, cell_type: str, connections: Mapping[str, str]
) -> None:
    """Add a flip-flop cell to ``netlist`` as a plain register and multiplexers.

    ``connections`` gives the signal on each pin. An asynchronous control overrides both the output
    and the next state, as in Yosys's ``async2sync`` pass.
    """
    family, settings = _parse_cell_type(cell_type, line)
    pins = {"D", "Q", *settings} - {"V"}
    if "L" in pins:
        pins.add("AD")
    if pins != connections.keys():
        expected, actual = " ".join(sorted(pins)), " ".join(sorted(connections)) or "none"
        raise LineError(line, f"{cell_type} needs the pins {expected}; got {actual[:80]}")
    if settings.get("C") == "N":
        raise make_falling_edge_error(line)

    # BLIF names cannot contain a space, so these internal names are unique.
    output = connections["Q"]
    state = f"{output} state" if family.asynchronous else output
    next_state = f"{output} next"
    signals = {**connections, "state": state}
    if family.asynchronous:
        gate = _build_priority_mux(signals, settings, "state", family.asynchronous)
        netlist.define_signal(output, line, gate)
        netlist.labels[state] = f"{output}.state"
        netlist.loop_errors[output] = LineError(
            line,
            f"the asynchronous clear, set or load of {quote_text(output)} depends on that "
            "register; make it synchronous",
        )
    netlist.add_flip_flop(state, line, next_state, clock=connections.get("C"))
    gate = _build_priority_mux(signals, settings, "D", family.synchronous + family.asynchronous)
    netlist.define_signal(next_state, line, gate)


def _parse_cell_type(cell_type: str, line: int) -> tuple[_FlipFlopFamily, dict[str, str]]:
    """Return the family of ``cell_type``, and the suffix character of each of its pins."""
    match = _CELL_TYPE.fullmatch(cell_type)
    assert match
    name, suffix = match[1], match[2] or ""
    if name in _UNSUPPORTED_FAMILIES:
        raise LineError(line, f"{cell_type[:40]} is {_UNSUPPORTED_FAMILIES[name]}")
    for family in _FLIP_FLOP_FAMILIES[name]:
        pattern = "".join("[01]" if pin == "V" else "[NP]" for pin in family.suffix_pins)
        if re.fullmatch(pattern, suffix):
            return family, dict(zip(family.suffix_pins, suffix, strict=True))
    raise LineError(line, f"Yosys has no cell type {quote_text(cell_type)}")


def _build_priority_mux(
    signals: Mapping[str, str], settings: Mapping[str, str], default_pin: str, control_pins: str
) -> LogicGate:
    """Return a gate that passes ``default_pin``, unless one of ``control_pins`` overrides it."""
    pins = [default_pin, "state", *control_pins]
    if "L" in control_pins:
        pins.append("AD")

    def build_mux(aig: Aig, literals: Sequence[int]) -> int:
        literal_of_pin = dict(zip(pins, literals, strict=True))
        value = literal_of_pin[default_pin]
        for pin in control_pins:
            is_active = literal_of_pin[pin] ^ (settings[pin] == "N")
            match pin:
                case "E":
                    value = aig.mux(is_active, value, literal_of_pin["state"])
                case "L":
                    value = aig.mux(is_active, literal_of_pin["AD"], value)
                case "S":
                    value = aig.or_(is_active, value)
                case _:
                    value = aig.mux(is_active, int(settings.get("V", "0")), value)
        return value

    return LogicGate([signals[pin] for pin in pins], build_mux)
