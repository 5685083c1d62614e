"""Models asynchronous resets in whole clock cycles, and rejects those that cannot be."""

from collections.abc import Mapping
from dataclasses import replace

from ....data.cell_parsing import quote_text
from .flat_module import Cell, FlatModule, Net, Wire, find_combinational_fan_in
from .source_structure import PreparedSource
from .taint import TaintLogic
from .yosys_session import YosysSession


def lower_asynchronous_resets(module: FlatModule, source: PreparedSource) -> None:
    """Replace each asynchronous reset by multiplexers before and after a plain flip-flop."""
    live_nets, labels = module.find_live_nets(), module.map_labels()
    resets: list[tuple[Net, Net, str]] = []
    for cell in [cell for cell in module.cells if cell.kind in ("$adff", "$aldff", "$dffsr")]:
        if live_nets.isdisjoint(cell.outputs):
            continue
        port = "ARST" if cell.kind == "$adff" else "ALOAD"
        values = cell.inputs.get("AD") or [*cell.parameters.get("ARST_VALUE", "")[::-1]]
        if cell.kind == "$dffsr" or not all(isinstance(value, str) for value in values):
            problem = "a simulator and synthesis differ on this asynchronous control; use one "
            problem += "reset to a constant, tested first and at the level that its edge gives"
            raise source.make_error(cell.location, problem)
        (reset,), outputs = cell.inputs[port], cell.outputs
        stored, next_values = module.allocate_nets(len(outputs)), module.allocate_nets(len(outputs))
        active_level = 1 if cell.is_set(f"{port}_POLARITY") else 0
        data_port, reset_port = ("A", "B") if active_level else ("B", "A")
        for data, results in (cell.inputs["D"], next_values), (stored, outputs):
            inputs = {data_port: list(data), reset_port: list(values), "S": [reset]}
            module.cells.append(
                Cell("$mux", inputs, results, "Y", {"WIDTH": len(data)}, cell.attributes)
            )
        for output, net in zip(outputs, stored, strict=True):
            if output in module.initial_values:
                module.initial_values[net] = module.initial_values.pop(output)
            if output in labels:
                module.wires.setdefault(f"held_{labels[output][0]}", Wire([net], cell.location))
            module.asynchronous_resets[net] = reset, active_level
            resets.append((reset, output, cell.location))
        cell.kind, cell.outputs = "$dff", stored
        cell.inputs = {"CLK": cell.inputs["CLK"], "D": list(next_values)}
        cell.parameters = {name: cell.parameters[name] for name in ("CLK_POLARITY", "WIDTH")}

    drivers = module.map_drivers()
    fan_ins = {net: find_combinational_fan_in([net], drivers) for net in {x for x, _, _ in resets}}
    for reset, output, location in resets:
        if output in fan_ins[reset]:
            name = quote_text(labels[output][0]) if output in labels else "a register"
            problem = f"the asynchronous clear of {name} depends on that register; "
            raise source.make_error(location, f"{problem}clear it synchronously, on the clock edge")


def check_reset_glitches(module: FlatModule, source: PreparedSource, yosys: YosysSession) -> None:
    """Reject a reset that can be active only between a clock edge and the next input change.

    A simulator clears the register in that interval, which a model of whole cycles omits.
    """
    drivers, input_ports = module.map_drivers(), set(module.get_port_nets("input"))
    registers_by_reset = {reset: net for net, reset in module.asynchronous_resets.items()}
    for (reset, level), register in registers_by_reset.items():
        fan_in = find_combinational_fan_in([reset], drivers)
        states = {net for net in fan_in if net in drivers and drivers[net].is_register}
        inputs = fan_in & input_ports
        if not (states and inputs):
            continue
        gates = TaintLogic(module, (), ())
        cone = {drivers[net] for net in fan_in - states if net in drivers}
        # `reset` itself is the value after the edge: the new state with the old inputs.
        glitch = reset if level else gates.build_not(reset)
        for changed in states, inputs:
            outputs = [net for cell in cone for net in cell.outputs]
            originals = [*changed, *outputs]
            copies = dict(zip(originals, module.allocate_nets(len(originals)), strict=True))
            gates.new_cells += [_rename_nets(cell, copies) for cell in cone]
            is_inactive = gates.build_not(copies[reset]) if level else copies[reset]
            glitch = gates.build_and(glitch, is_inactive)
        if yosys.find_satisfiable_nets([*cone, *gates.new_cells], [glitch]):
            problem = "this asynchronous reset combines registers and inputs, so it can glitch "
            problem += "after a clock edge; reset synchronously"
            raise source.make_error(drivers[register].location, problem)


def _rename_nets(cell: Cell, new_nets: Mapping[Net, Net]) -> Cell:
    inputs = {port: [new_nets.get(net, net) for net in nets] for port, nets in cell.inputs.items()}
    return replace(cell, inputs=inputs, outputs=[new_nets[net] for net in cell.outputs])
