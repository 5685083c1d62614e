"""A Verilog module in the form that the proofs traverse."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from amaranth.lib.wiring import Component

from ...frontends.readers.source_netlist import annotate_errors_with_path
from ...frontends.readers.verilog import flat_module
from ...frontends.readers.verilog.elaboration import elaborate_verilog
from ...frontends.readers.verilog.yosys_session import YosysSession
from ...support.external_tools import create_work_directory
from ...support.graph_traversal import traverse_postorder
from ...support.text_formatting import escape_unprintable
from ..verilog.verilog_conversion import to_verilog
from .abc_solver import Deadline

type Net = flat_module.Net

FLIP_FLOP = "$_DFF_P_"
BITWISE_CELLS = {f"${name}": f"$_{name.upper()}_" for name in ("not", "and", "or", "xor", "xnor")}


class Cell(NamedTuple):
    """A Yosys cell.

    Attributes
    ----------
    signed
        The input ports that are signed.
    is_storage
        Whether the cell is a register other than a ``FLIP_FLOP``.
    """

    kind: str
    inputs: dict[str, list[Net]]
    outputs: list[Net]
    signed: Container[str] = ()
    clock: Net | None = None
    is_storage: bool = False


@dataclass(frozen=True)
class CellNetlist:
    """A flat module, in which flip-flops and bitwise logic are single-bit cells.

    Attributes
    ----------
    drivers
        The cell that drives each net.
    initial_values
        The power-up value of each register that has one.
    wires
        The nets of all wires with each name, whichever submodule declares them.
    asynchronous_resets
        The reset net and its active level, for the output of each flip-flop that has an
        asynchronous reset. Multiplexers before and after the flip-flop implement the reset.
    """

    module: str
    inputs: dict[str, list[Net]]
    outputs: dict[str, list[Net]]
    drivers: dict[Net, Cell]
    initial_values: dict[Net, int]
    wires: dict[str, list[list[Net]]]
    asynchronous_resets: dict[Net, tuple[Net, int]] = field(default_factory=dict)

    def find_observable_registers(self) -> list[Net]:
        """Return the flip-flop outputs in the cone of influence of the module's outputs."""

        def get_sources(net: Net) -> Iterator[Net]:
            if cell := self.drivers.get(net):
                for nets in cell.inputs.values():
                    yield from nets

        roots = (net for nets in self.outputs.values() for net in nets)
        cone = (net for net in traverse_postorder(roots, get_sources) if net in self.drivers)
        return [net for net in cone if self.drivers[net].kind == FLIP_FLOP]


def read_netlist(
    path: Path, deadline: Deadline, name: str | None = None, source_paths: Sequence[Path] = ()
) -> CellNetlist:
    """Read the module ``name``, or else the top module, from ``path`` and ``source_paths``."""
    with create_work_directory() as work_directory, annotate_errors_with_path(path):
        yosys = YosysSession(work_directory, deadline.check_remaining_seconds())
        paths = [path, *source_paths]
        module = elaborate_verilog(
            paths, yosys, top_name=name, top_option="name", expose_unknowns=True
        ).module
    wires: dict[str, list[list[Net]]] = {}
    for wire_name, wire in module.wires.items():
        wires.setdefault(wire_name.rpartition(".")[2], []).append(wire.nets)
    cells = (part for cell in module.cells for part in _split_cell(cell))
    return CellNetlist(
        escape_unprintable(module.name),
        module.get_ports("input"),
        module.get_ports("output"),
        {net: cell for cell in cells for net in cell.outputs},
        module.initial_values,
        wires,
        module.asynchronous_resets,
    )


def read_component(component: Component, deadline: Deadline, name: str = "top") -> CellNetlist:
    """Export ``component`` and read the text back, so that proofs cover the Verilog writer too."""
    with create_work_directory() as work_directory:
        path = work_directory / "export.v"
        path.write_text(to_verilog(component, name), encoding="utf-8")
        return read_netlist(path, deadline, name)


def _split_cell(cell: flat_module.Cell) -> Iterator[Cell]:
    """Yield one cell per bit for flip-flops and bitwise logic, and otherwise the whole cell."""
    if cell.kind == "$dff" and cell.is_set("CLK_POLARITY"):
        (clock,) = cell.inputs["CLK"]
        for d, q in zip(cell.inputs["D"], cell.outputs, strict=True):
            yield Cell(FLIP_FLOP, {"D": [d]}, [q], clock=clock)
    elif cell.kind in BITWISE_CELLS:
        operands = {port: cell.extend_input(port, len(cell.outputs)) for port in cell.inputs}
        for index, net in enumerate(cell.outputs):
            inputs = {port: [nets[index]] for port, nets in operands.items()}
            yield Cell(BITWISE_CELLS[cell.kind], inputs, [net])
    else:
        signed = [port for port in cell.inputs if cell.is_set(f"{port}_SIGNED")]
        yield Cell(cell.kind, cell.inputs, cell.outputs, signed, is_storage=cell.is_register)
