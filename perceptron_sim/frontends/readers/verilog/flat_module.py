"""A flattened module of Yosys cells, convertible to and from Yosys's JSON netlist format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

type Net = int | str
"""A net number, or one of the constants "0", "1", "x" and "z"."""
type Json = dict[str, Any]

BUFFER = "$_BUF_"
MULTIPLEXERS = ("$mux", "$_MUX_", "$pmux")
BITWISE_CELLS = ("$not", "$and", "$or", "$xor", "$xnor", "$pos")


@dataclass(eq=False, slots=True)
class Cell:
    """A Yosys cell with one output port."""

    kind: str
    inputs: dict[str, list[Net]]
    outputs: list[Net]
    output_port: str = "Y"
    parameters: Json = field(default_factory=dict)
    attributes: Json = field(default_factory=dict)
    name: str = ""

    @property
    def location(self) -> str:
        return str(self.attributes.get("src", ""))

    @property
    def is_register(self) -> bool:
        return self.output_port == "Q"

    @property
    def is_procedural(self) -> bool:
        """Whether the cell implements an ``if`` or ``case`` statement."""
        return "$procmux$" in self.name

    def is_set(self, parameter: str) -> bool:
        """Return whether the Boolean ``parameter`` is present and nonzero."""
        return "1" in str(self.parameters.get(parameter, ""))

    def extend_input(self, port: str, width: int) -> list[Net]:
        """Return an operand resized to ``width``, sign-extended if all operands are signed."""
        nets = self.inputs[port]
        is_signed = all(self.is_set(f"{name}_SIGNED") for name in self.inputs)
        return (nets + [nets[-1] if is_signed else "0"] * (width - len(nets)))[:width]

    def get_bit_inputs(self, index: int) -> list[Net]:
        """Return the nets that ``outputs[index]`` depends on."""
        width = len(self.outputs)
        if self.kind in BITWISE_CELLS:
            return [self.extend_input(port, width)[index] for port in self.inputs]
        if self.kind in MULTIPLEXERS:
            return [self.inputs["A"][index], *self.inputs["B"][index::width], *self.inputs["S"]]
        return list(self.iter_input_nets())

    def iter_input_nets(self) -> Iterator[Net]:
        for nets in self.inputs.values():
            yield from nets


@dataclass(eq=False, slots=True)
class Wire:
    """A named vector of nets, least significant bit first.

    Attributes
    ----------
    lowest_index
        The lower bound of the declared range.
    is_ascending
        Whether the range is declared as in ``[0:3]``.
    is_generated
        Whether Yosys created the wire, so that its name is not in the source.
    """

    nets: list[Net]
    location: str = ""
    lowest_index: int = 0
    is_ascending: bool = False
    is_signed: bool = False
    is_generated: bool = False

    def get_declared_index(self, offset: int) -> int:
        """Return the index that selects ``nets[offset]`` in the source."""
        return self.lowest_index + (len(self.nets) - 1 - offset if self.is_ascending else offset)


@dataclass
class FlatModule:
    """A module without instances, processes or memories.

    Attributes
    ----------
    port_directions
        "input", "output" or "inout" for each port, in declaration order. Ports are ``wires`` too.
    initial_values
        The power-up value of each net that has one.
    asynchronous_resets
        The reset net and its active level, for each flip-flop output whose reset was lowered.
    """

    name: str
    port_directions: dict[str, str]
    wires: dict[str, Wire]
    cells: list[Cell]
    initial_values: dict[Net, int]
    net_count: int
    location: str = ""
    asynchronous_resets: dict[Net, tuple[Net, int]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, name: str, module: Json) -> Self:
        """Convert a module of ``write_json``. Cells without an output, such as assertions, drop."""
        wires, net_count = {}, 2
        initial_values: dict[Net, int] = {}
        for wire_name, wire in module["netnames"].items():
            nets, attributes = wire["bits"], wire["attributes"]
            wires[wire_name] = Wire(
                nets,
                attributes.get("src", ""),
                lowest_index=wire.get("offset", 0),
                is_ascending=bool(wire.get("upto")),
                is_signed=bool(wire.get("signed")),
                is_generated=bool(wire["hide_name"]) or "$func$" in wire_name,
            )
            net_count = max([net_count, *(net + 1 for net in nets if isinstance(net, int))])
            for net, bit in zip(nets, attributes.get("init", "")[::-1], strict=False):
                if bit in "01" and isinstance(net, int):
                    initial_values[net] = int(bit)
        cells = []
        for cell_name, cell in module["cells"].items():
            inputs, directions = cell["connections"], cell.get("port_directions", {})
            if port := next((port for port in directions if directions[port] == "output"), None):
                outputs = inputs.pop(port)
                details = cell["parameters"], cell["attributes"], cell_name
                cells.append(Cell(cell["type"], inputs, outputs, port, *details))
        ports = {port_name: port["direction"] for port_name, port in module["ports"].items()}
        location = module["attributes"].get("src", "")
        return cls(name, ports, wires, cells, initial_values, net_count, location)

    def get_ports(self, direction: str) -> dict[str, list[Net]]:
        """Return the nets of each port that has this ``direction``."""
        names = (name for name, actual in self.port_directions.items() if actual == direction)
        return {name: self.wires[name].nets for name in names}

    def get_port_nets(self, direction: str) -> list[Net]:
        return [net for nets in self.get_ports(direction).values() for net in nets]

    def map_drivers(self) -> dict[Net, Cell]:
        """Return the cell that drives each net."""
        return {net: cell for cell in self.cells for net in cell.outputs}

    def map_labels(self) -> dict[Net, tuple[str, Wire]]:
        """Return the name, such as ``q[2]``, and the wire of each net that the source names."""
        labels: dict[Net, tuple[str, Wire]] = {}
        for name, wire in sorted(self.wires.items(), key=lambda item: "." in item[0]):
            for offset, net in enumerate(() if wire.is_generated else wire.nets):
                select = f"[{wire.get_declared_index(offset)}]" if len(wire.nets) > 1 else ""
                labels.setdefault(net, (name + select, wire))
        return labels

    def find_live_nets(self) -> set[Net]:
        """Return the nets that the output ports depend on."""
        return find_fan_in(self.get_port_nets("output"), self.map_drivers())

    def allocate_nets(self, count: int) -> list[Net]:
        self.net_count += count
        return list(range(self.net_count - count, self.net_count))

    def replace_nets(self, replacements: Mapping[Net, Net]) -> None:
        """Substitute nets in all cell inputs and wires."""
        for cell in self.cells:
            for nets in cell.inputs.values():
                nets[:] = [replacements.get(net, net) for net in nets]
        for wire in self.wires.values():
            wire.nets = [replacements.get(net, net) for net in wire.nets]
        for output, (net, level) in self.asynchronous_resets.items():
            self.asynchronous_resets[output] = replacements.get(net, net), level


def find_fan_in(
    roots: Iterable[Net],
    drivers: Mapping[Net, Cell],
    is_boundary: Callable[[Net], bool] = lambda _: False,
) -> set[Net]:
    """Return ``roots`` and their transitive fan-in, not looking past a boundary net."""
    visited, expanded_cells, pending = set[Net](), set[Cell](), list(roots)
    while pending:
        if (net := pending.pop()) not in visited:
            visited.add(net)
            cell = drivers.get(net)
            if cell and cell not in expanded_cells and not is_boundary(net):
                expanded_cells.add(cell)
                pending += cell.iter_input_nets()
    return visited


def find_combinational_fan_in(roots: Iterable[Net], drivers: Mapping[Net, Cell]) -> set[Net]:
    """Return ``roots`` and their fan-in, up to and including the outputs of registers."""
    return find_fan_in(roots, drivers, lambda net: drivers[net].is_register)


def to_json_design(cells: Iterable[Cell], outputs: Mapping[str, Sequence[Net]]) -> Json:
    """Return a design for ``read_json``: one module of ``cells`` with these output ports."""
    cell_objects = {
        f"$cell{index}": {
            "type": cell.kind,
            "parameters": cell.parameters,
            "attributes": {"src": cell.location},
            "connections": {**cell.inputs, cell.output_port: cell.outputs},
        }
        for index, cell in enumerate(cells)
    }
    ports = {name: {"direction": "output", "bits": nets} for name, nets in outputs.items()}
    return {"modules": {"top": {"ports": ports, "cells": cell_objects}}}
