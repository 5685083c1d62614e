"""Reads a Verilog design as a netlist of gates and flip-flops."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ....data.cell_parsing import quote_text
from ....support.external_tools import create_work_directory, prepare_yosys
from ..gate_netlist import GateNetlist, LogicGate, make_falling_edge_error
from ..source_netlist import GATE_LIMIT_MESSAGE, LineError
from .elaboration import ElaboratedDesign, elaborate_verilog
from .flat_module import BUFFER, Cell, FlatModule, Net, Wire
from .yosys_session import YosysSession, replace_unknown_constants

log = logging.getLogger(__name__)

YOSYS_TIMEOUT_SECONDS = 30

_SIZE_CHECKS = """\
select -assert-none t:$mem_v2 r:SIZE>4096 %i
select -assert-none t:$mul t:$div t:$mod t:$pow %u %u %u r:A_WIDTH>64 %i r:B_WIDTH>64 %i
select -assert-none r:Y_WIDTH>65536 r:WIDTH>65536"""
# A ripple carry maps to fewer neurons than Yosys's default, a carry-lookahead.
_RIPPLE_CARRY = """\
(* techmap_celltype = "$lcu" *)
module _10_ripple #(parameter WIDTH = 1) (input [WIDTH-1:0] P, G, input CI, output [WIDTH-1:0] CO);
  wire [WIDTH:0] carry = {CO, CI};
  assign CO = G | P & carry[WIDTH-1:0];
endmodule
"""
_GATES = {
    BUFFER: ("and", "A"),
    "$_NOT_": ("not", "A"),
    "$_AND_": ("and", "AB"),
    "$_OR_": ("or", "AB"),
    "$_XOR_": ("xor", "AB"),
    "$_XNOR_": ("xnor", "AB"),
    "$_MUX_": ("mux", "SAB"),
}


def read_verilog(
    paths: Sequence[Path], *, encoding: str | None = None, top_name: str | None = None
) -> GateNetlist:
    """Read the top module of ``paths``. See :func:`.elaboration.elaborate_verilog`."""
    prepare_yosys()
    with create_work_directory() as work_directory:
        yosys = YosysSession(work_directory, YOSYS_TIMEOUT_SECONDS)
        try:
            design = elaborate_verilog(
                paths, yosys, encoding=encoding, top_name=top_name, size_checks=_SIZE_CHECKS
            )
            _map_to_gates(design.module, yosys)
        except TimeoutError:
            raise ValueError(f"Yosys did not finish within {YOSYS_TIMEOUT_SECONDS} s") from None
        except ValueError as error:
            if "selection is not empty" in str(error):
                raise ValueError(GATE_LIMIT_MESSAGE) from None
            raise
    return _NetlistBuilder(design).build()


def _map_to_gates(module: FlatModule, yosys: YosysSession) -> None:
    """Replace the word-level cells of ``module`` that an output depends on by single-bit cells."""
    live_nets = module.find_live_nets()
    cells = [cell for cell in module.cells if not live_nets.isdisjoint(cell.outputs)]
    word_cells = [cell for cell in cells if not cell.kind.startswith("$_")]
    module.cells = [cell for cell in cells if cell.kind.startswith("$_")]
    if not word_cells:
        return
    word_cells = [replace(cell, inputs=replace_unknown_constants(cell)) for cell in word_cells]
    outputs = [net for cell in word_cells for net in cell.outputs]
    read_nets = dict.fromkeys(net for cell in word_cells for net in cell.iter_input_nets())
    driven = set(outputs)
    inputs = [net for net in read_nets if isinstance(net, int) and net not in driven]
    yosys.write_file("ripple.v", _RIPPLE_CARRY)
    mapped = yosys.transform_cells(
        word_cells,
        [*inputs, *outputs],
        "opt_expr -keepdc -noclkinv; techmap -map ripple.v -map +/techmap.v",
    )

    # Translate Yosys's net numbers back. An output that is another net's alias gets a buffer.
    translation: dict[Net, Net] = {"0": "0", "1": "1", "x": "0", "z": "0"}
    for original, net in zip([*inputs, *outputs], mapped.wires["nets"].nets, strict=True):
        if translation.setdefault(net, original) != original:
            module.cells.append(Cell(BUFFER, {"A": [translation[net]]}, [original]))
    for cell in mapped.cells:
        for nets in (*cell.inputs.values(), cell.outputs):
            for index, net in enumerate(nets):
                if net not in translation:
                    (translation[net],) = module.allocate_nets(1)
                nets[index] = translation[net]
        module.cells.append(cell)


class _NetlistBuilder:
    """Converts the part of a gate-level module that its outputs depend on."""

    def __init__(self, design: ElaboratedDesign) -> None:
        self._module, self._source = design.module, design.source
        self._labels = design.module.map_labels()
        self._netlist = GateNetlist()

    def build(self) -> GateNetlist:
        module, netlist = self._module, self._netlist
        for constant, value in ("0", "0"), ("1", "1"), ("x", "0"), ("z", "0"):
            netlist.define_signal(_get_signal(constant), 0, LogicGate.from_name(value))
        for name, direction in module.port_directions.items():
            self._add_port(name, direction, module.wires[name])

        drivers, visited = module.map_drivers(), set[Net](module.get_port_nets("input"))
        pending = module.get_port_nets("output")
        while pending:
            net = pending.pop()
            if isinstance(net, str) or net in visited:
                continue
            visited.add(net)
            netlist.labels[_get_signal(net)] = self._labels[net][0] if net in self._labels else ""
            if net in drivers:
                self._add_cell(net, drivers[net])
                pending += drivers[net].iter_input_nets()
            elif net not in self._labels:  # such as a multiplexer input past the end of a memory
                netlist.define_signal(_get_signal(net), 0, LogicGate.from_name("0"))
        return netlist

    def _get_line(self, *locations: str) -> int:
        lines = map(self._source.find_line, (*locations, self._module.location))
        return next(filter(None, lines), 1)

    def _add_port(self, name: str, direction: str, wire: Wire) -> None:
        line, netlist = self._get_line(wire.location), self._netlist
        if len(wire.nets) > 1 and wire.is_signed:
            netlist.signed_buses.append(name)
        if len(wire.nets) > 1 and (wire.is_ascending or wire.lowest_index < 0):
            netlist.renumbered_buses.append(name)
            top_index = max(wire.lowest_index, 0) + len(wire.nets) - 1
            new_range = f"[{top_index}:{max(wire.lowest_index, 0)}]"
            log.info(
                f"The bus {quote_text(name)} is renumbered to {new_range}, with the same top bit."
            )
        for label, net in reversed(list(_iter_port_bits(name, wire))):
            if direction == "input":
                netlist.labels[_get_signal(net)] = label
                netlist.add_input(_get_signal(net), line)
            else:
                netlist.add_output(label, line, _get_signal(net))

    def _add_cell(self, net: Net, cell: Cell) -> None:
        declaration = self._labels[net][1].location if net in self._labels else ""
        line, signal = self._get_line(cell.location, declaration), _get_signal(net)
        inputs = {port: _get_signal(nets[0]) for port, nets in cell.inputs.items() if nets}
        if cell.kind in _GATES:
            name, ports = _GATES[cell.kind]
            gate = LogicGate.from_name(name, [inputs[port] for port in ports])
            self._netlist.define_signal(signal, line, gate)
        elif cell.kind == "$_DFF_P_":
            initial_value = self._module.initial_values.get(net, 0)
            self._netlist.add_flip_flop(
                signal, line, inputs["D"], initial_value=initial_value, clock=inputs["C"]
            )
        elif cell.kind == "$_DFF_N_":
            raise make_falling_edge_error(line)
        elif cell.kind == "$pow":
            raise LineError(line, "** on signals is supported only with a base of 2; use *")
        else:
            raise LineError(line, f"Yosys infers a {cell.kind} cell, which is no gate or flip-flop")


def _iter_port_bits(name: str, wire: Wire) -> Iterator[tuple[str, Net]]:
    """Yield the circuit's name and the net of each bit, least significant first."""
    for index, net in enumerate(wire.nets, max(wire.lowest_index, 0)):
        yield (f"{name}[{index}]" if len(wire.nets) > 1 else name), net


def _get_signal(net: Net) -> str:
    return f"={net}" if isinstance(net, str) else str(net)
