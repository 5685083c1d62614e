"""Simulation semantics for ``x`` and ``z``.

Synthesis treats ``x`` as a don't-care. In a simulator it is a value: ``if (x)`` takes the else
branch, ``case (x)`` the default, and ``===`` distinguishes it from 0 and 1.
"""

from .flat_module import (
    BUFFER,
    MULTIPLEXERS,
    Cell,
    FlatModule,
    Net,
    find_combinational_fan_in,
)
from .source_structure import PreparedSource, parse_line_numbers
from .taint import DIVISIONS, TaintLogic
from .yosys_session import YosysSession

TRI_STATE_MESSAGE = "tri-state logic (z) is unsupported; select among the drivers with ?: instead"

_CASE_EQUALITIES = ("$eqx", "$nex")


def check_high_impedance(module: FlatModule, source: PreparedSource, yosys: YosysSession) -> None:
    """Raise ``LineError`` if a signal can be ``z``. A ``z`` in an unreachable branch is allowed."""
    live_nets = module.find_live_nets()
    cells = [cell for cell in module.cells if not live_nets.isdisjoint(cell.outputs)]
    multiplexers = [cell for cell in cells if cell.kind in MULTIPLEXERS]
    logic = TaintLogic(module, multiplexers, ["z"])
    locations: dict[Net, str] = {}
    for cell in cells:
        if cell.kind not in MULTIPLEXERS:
            locations |= {net: cell.location for net in cell.iter_input_nets() if net != "z"}
    for port, nets in module.get_ports("output").items():
        locations |= dict.fromkeys(nets, module.wires[port].location)
    locations |= {net: x.location for x in multiplexers for net in x.outputs if net in locations}
    by_taint = {logic.get_taint(net): location for net, location in locations.items()}
    for taint in yosys.find_satisfiable_nets([*cells, *logic.new_cells], list(by_taint)):
        raise source.make_error(by_taint[taint], TRI_STATE_MESSAGE)


def resolve_unknown_values(
    module: FlatModule, source: PreparedSource, yosys: YosysSession, *, expose_unknowns: bool
) -> None:
    """Rewrite the conditions that can read an ``x``, so that they decide as in a simulator.

    Afterwards, a net that the simulator gives a value has that value for any choice of each ``x``.
    With ``expose_unknowns``, an output or register input is the constant ``x`` otherwise.
    """
    drivers, live_nets = module.map_drivers(), module.find_live_nets()
    inputs = set(module.get_port_nets("input"))
    undriven = live_nets - inputs - drivers.keys() - {"0", "1", "x", "z"}
    live_cells = [cell for cell in module.cells if not live_nets.isdisjoint(cell.outputs)]
    for cell in live_cells:
        if cell.kind in _CASE_EQUALITIES and not {"x", "z"}.isdisjoint(cell.iter_input_nets()):
            fan_in = find_combinational_fan_in(cell.outputs, drivers)
            reads_register = any(drivers[net].is_register for net in fan_in if net in drivers)
            if reads_register or not module.map_labels().keys().isdisjoint(fan_in & undriven):
                problem = "comparing a register or an undriven signal with x or z is unsupported"
                raise source.make_error(
                    cell.location, f"{problem}; use an initial value or a reset"
                )

    casex_operands = {
        net: cell.location
        for cell in live_cells
        if cell.is_procedural and source.casex_lines.intersection(parse_line_numbers(cell.location))
        for net in (cell.inputs["S"] if cell.kind in MULTIPLEXERS else cell.iter_input_nets())
    }
    logic = _UnknownLogic(module, live_cells, undriven)
    for cell in live_cells:
        if cell.kind in _CASE_EQUALITIES:  # no operand can be x
            cell.kind = cell.kind.removesuffix("x")
    if expose_unknowns:
        sinks = [cell.inputs["D"] for cell in live_cells if cell.is_register and "D" in cell.inputs]
        for nets in (*sinks, *module.get_ports("output").values()):
            nets[:] = map(logic.mask_unknown, nets)
    module.cells = [cell for cell in module.cells if cell not in logic.replaced_cells]
    module.cells += logic.new_cells
    # An x matches every item of a casex, whereas Yosys assumes that distinct items are exclusive.
    locations = {logic.get_taint(net): location for net, location in casex_operands.items()}
    for taint in yosys.find_satisfiable_nets(module.cells, list(locations)):
        problem = "the selector of this casex can be x, which matches any item; use casez"
        raise source.make_error(locations[taint], problem)


class _UnknownLogic(TaintLogic):
    """Taint logic for ``x``, which also rewrites the cells that turn an ``x`` into 0 or 1."""

    def __init__(self, module: FlatModule, cells: list[Cell], undriven: set[Net]) -> None:
        self.replaced_cells: set[Cell] = set()
        super().__init__(
            module,
            [cell for cell in cells if not cell.is_register],
            ["x", "z", *sorted(undriven)],
            [cell for cell in cells if cell.kind in ("$shiftx", *DIVISIONS)],
        )

    def mask_unknown(self, net: Net) -> Net:
        taint = self.get_taint(net)
        return net if taint in ("0", "1") else self.build_gate("$_MUX_", A=net, B="x", S=taint)

    def _build_taints(self, cell: Cell) -> list[Net]:
        if cell.kind in _CASE_EQUALITIES or (cell.is_procedural and cell.kind == "$eq"):
            self._replace_case_equality(cell)
            return ["0"] * len(cell.outputs)
        if cell.is_procedural and cell.kind in MULTIPLEXERS:
            cell.inputs["S"] = [self._build_bit_match(net, "1") for net in cell.inputs["S"]]
            return self._build_selected_taints(cell)
        if cell.kind == "$shift":  # the mask or data of v[i] = ..., which an unknown i disables
            is_index_known = self.build_not(self._build_any_taint(*cell.inputs["B"]))
            taints = [self.build_and(x, is_index_known) for x in self.get_taints(cell.inputs["A"])]
            cell.inputs["A"] = [self.build_and(net, is_index_known) for net in cell.inputs["A"]]
            return self._copy_cell(cell, {"A": taints})
        return super()._build_taints(cell)

    def _replace_case_equality(self, cell: Cell) -> None:
        result: Net = "1"
        for a, b in self._zip_operands(cell):
            result = self.build_and(result, self._build_bit_match(a, b))
        result = self.build_not(result) if cell.kind == "$nex" else result
        self.replaced_cells.add(cell)
        for index, net in enumerate(cell.outputs):
            self.new_cells.append(Cell(BUFFER, {"A": ["0" if index else result]}, [net]))

    def _build_bit_match(self, a: Net, b: Net) -> Net:
        """Return ``a === b``."""
        either_unknown = self._build_any_taint(a, b)
        are_equal = a if b == "1" else self.build_not(self.build_xor(a, b))
        if "z" in (a, b):  # only a constant can be z
            return "1" if a == b else "0"
        both_unknown = self.build_and(self.get_taint(a), self.get_taint(b))
        return self.build_or(
            both_unknown, self.build_and(self.build_not(either_unknown), are_equal)
        )
