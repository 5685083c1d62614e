"""Rejects nets with several drivers. Requires a module in which each assignment is a buffer."""

from collections import defaultdict

from ..source_netlist import LineError, make_multiple_drivers_error
from .flat_module import Cell, FlatModule, Net, find_fan_in
from .source_structure import PreparedSource, iter_targets
from .unknown_values import TRI_STATE_MESSAGE


def check_drivers(module: FlatModule, source: PreparedSource) -> None:
    """Raise ``LineError`` for a driven input port, or a net with two drivers that an output reads.

    Other nets are exempt, because blocks often share a loop variable.
    """
    all_drivers = defaultdict[Net, list[Cell]](list)
    for cell in module.cells:
        for net in cell.outputs:
            all_drivers[net].append(cell)
    inputs, live_nets = set(module.get_port_nets("input")), module.find_live_nets()
    for net, cells in all_drivers.items():
        if net in inputs or (len(cells) > 1 and net in live_nets):
            raise _make_conflict_error(module, source, net, cells, is_input=net in inputs)


def _make_conflict_error(
    module: FlatModule, source: PreparedSource, net: Net, cells: list[Cell], *, is_input: bool
) -> ValueError:
    labels = module.map_labels()
    if net not in labels:
        return source.make_error(module.location, "a signal has two drivers")
    label, wire = labels[net]
    declaration_line = source.find_line(wire.location) or source.tokens[0].line
    drivers = module.map_drivers()

    # Buffers have no location, so use that of the statement or instance that computes the value.
    lines, is_tri_state = [], False
    wire_locations = {x: other.location for other in module.wires.values() for x in other.nets}
    for cell in cells:
        fan_in = find_fan_in(cell.iter_input_nets(), drivers, labels.__contains__)
        is_tri_state = is_tri_state or "z" in fan_in
        value = next(cell.iter_input_nets())
        location = cell.location or ("" if value in labels else wire_locations.get(value, ""))
        lines.append(source.find_line(location))
    known_lines = [line for line in lines if line is not None]
    if len(known_lines) < len(cells):
        name = label.partition("[")[0].rpartition(".")[2]
        tokens = source.get_enclosing_module_tokens(declaration_line)
        assignments = [token.line for token, _ in iter_targets(tokens) if token.name == name]
        known_lines = [*known_lines, *(x for x in assignments if x not in known_lines)]
        if len(assignments) == len(cells):
            known_lines = assignments
    first_line, second_line, *_ = *known_lines, declaration_line, declaration_line
    if is_tri_state:
        return LineError(min(first_line, second_line), TRI_STATE_MESSAGE)
    if is_input:
        return make_multiple_drivers_error(label, declaration_line, first_line, False)
    return make_multiple_drivers_error(label, first_line, second_line)
