"""Netlist rewrites that remove buffers and correct array accesses."""

from .flat_module import (
    BUFFER,
    MULTIPLEXERS,
    Cell,
    FlatModule,
    Net,
)
from .source_structure import ARRAY_INDEX_ATTRIBUTE


def remove_buffers(module: FlatModule) -> None:
    """Merge the nets that buffers connect, and replace unassigned variables by initial values."""
    sources: dict[Net, Net] = {}
    for cell in module.cells:
        if cell.kind == BUFFER:
            sources[cell.outputs[0]] = cell.inputs["A"][0]
    module.cells = [cell for cell in module.cells if cell.kind != BUFFER]
    driven = {*sources, *module.map_drivers(), *module.get_port_nets("input")}
    for net in module.initial_values.keys() - driven:
        sources[net] = str(module.initial_values.pop(net))

    replacements: dict[Net, Net] = {}
    for start in sources:
        net, path = start, set[Net]()
        while net in sources and net not in replacements and net not in path:
            path.add(net)
            net = sources[net]
        if net in path:  # keep one buffer of a loop, for the error message
            module.cells.append(Cell(BUFFER, {"A": [net]}, [net]))
        replacements |= dict.fromkeys(path, replacements.get(net, net))
    if replacements:
        module.replace_nets(replacements)


def restore_array_indices(module: FlatModule) -> None:
    """Compare whole indices where Yosys, converting an array to registers, truncated them.

    An out-of-range write is then ignored and an out-of-range read is ``x``, as in a simulator.
    """
    indices: dict[Net, list[Net]] = {}
    identity_cells = [cell for cell in module.cells if cell.kind == "$pos"]
    module.cells = [cell for cell in module.cells if cell.kind != "$pos"]
    for cell in identity_cells:
        if ARRAY_INDEX_ATTRIBUTE in cell.attributes:
            indices[cell.outputs[0]] = cell.outputs
        pairs = zip(cell.extend_input("A", len(cell.outputs)), cell.outputs, strict=True)
        module.cells += [Cell(BUFFER, {"A": [net]}, [output]) for net, output in pairs]
    # Yosys also creates the words below an array's lowest index, and leaves them undriven.
    words = {net for name, wire in module.wires.items() if name.endswith("]") for net in wire.nets}
    undriven_words = words - {"0", "1", "z", *module.map_drivers(), *module.get_port_nets("input")}
    for cell in [cell for cell in module.cells if cell.is_procedural]:
        if cell.kind in MULTIPLEXERS:
            cell.inputs["B"] = ["x" if net in undriven_words else net for net in cell.inputs["B"]]
        if cell.kind == "$eq" and (index := indices.get(cell.inputs["A"][0])):
            cell.inputs["A"], cell.parameters["A_WIDTH"] = list(index), len(index)
        for offset, select in enumerate(cell.inputs["S"] if cell.kind in MULTIPLEXERS else ()):
            if index := indices.get(select):  # Yosys uses a one-bit index as the select for word 1
                widths = {"A_WIDTH": len(index), "B_WIDTH": 1, "Y_WIDTH": 1}
                parameters = widths | {"A_SIGNED": 0, "B_SIGNED": 0}
                outputs = module.allocate_nets(1)
                module.cells.append(
                    Cell("$eq", {"A": list(index), "B": ["1"]}, outputs, "Y", parameters)
                )
                cell.inputs["S"][offset] = outputs[0]
