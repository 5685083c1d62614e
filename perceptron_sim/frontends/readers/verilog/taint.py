"""Logic that computes, for each net, whether an undefined value determines it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from .flat_module import BITWISE_CELLS, BUFFER, MULTIPLEXERS, Cell, FlatModule, Net

_SHIFTS = ("$shl", "$sshl", "$shr", "$sshr", "$shift")
_COMPARISONS = ("$lt", "$le", "$gt", "$ge")
DIVISIONS = ("$div", "$mod")


class TaintLogic:
    """Propagates taint through ``cells`` by Verilog's rules for ``x``, and leaves them unchanged.

    Parameters
    ----------
    module
        Allocates the new nets.
    cells
        The combinational cells to propagate through. They may form cycles.
    sources
        The nets or constants that are always tainted.
    source_cells
        The cells that can produce a tainted output from untainted inputs.

    Attributes
    ----------
    new_cells
        The added logic.
    """

    def __init__(
        self,
        module: FlatModule,
        cells: Iterable[Cell],
        sources: Iterable[Net],
        source_cells: Iterable[Cell] = (),
    ) -> None:
        self.new_cells: list[Cell] = []
        self._module = module
        self._taints: dict[Net, Net] = dict.fromkeys(sources, "1")
        for cell in self._allocate_taints(cells, source_cells):
            for net, taint in zip(cell.outputs, self._build_taints(cell), strict=True):
                if net in self._taints:
                    self.new_cells.append(Cell(BUFFER, {"A": [taint]}, [self._taints[net]]))

    def get_taint(self, net: Net) -> Net:
        """Return the net that is 1 when ``net`` is tainted, which is "0" if it never can be."""
        return self._taints.get(net, "0")

    def get_taints(self, nets: Iterable[Net]) -> list[Net]:
        return [self.get_taint(net) for net in nets]

    def _allocate_taints(self, cells: Iterable[Cell], source_cells: Iterable[Cell]) -> list[Cell]:
        """Allocate a taint net for the structural fan-out of the sources, and return its cells."""
        readers = defaultdict[Net, list[Cell]](list)
        for cell in cells:
            for net in cell.iter_input_nets():
                readers[net].append(cell)
        pending = dict.fromkeys([*source_cells, *(c for net in self._taints for c in readers[net])])
        reached: dict[Cell, None] = {}
        while pending:
            cell, _ = pending.popitem()
            reached[cell] = None
            is_bitwise = cell.kind in BITWISE_CELLS or cell.kind in MULTIPLEXERS
            for index, net in enumerate(cell.outputs):
                if net in self._taints:
                    continue
                if not is_bitwise or any(x in self._taints for x in cell.get_bit_inputs(index)):
                    (self._taints[net],) = self._module.allocate_nets(1)
                    pending.update(dict.fromkeys(readers[net]))
        return list(reached)

    def _build_taints(self, cell: Cell) -> list[Net]:
        """Return the taint of each output of ``cell``."""
        width, kind = len(cell.outputs), cell.kind
        if kind in MULTIPLEXERS:
            return self._build_multiplexer_taints(cell)
        if kind in BITWISE_CELLS or kind.startswith("$_"):
            operation = kind.strip("$_").lower()
            return [self._build_gate_taint(operation, cell.get_bit_inputs(i)) for i in range(width)]
        if kind in (*_SHIFTS, "$shiftx"):
            return self._build_shift_taints(cell)
        taint = self.build_any(self.get_taints(cell.iter_input_nets()))
        if kind in ("$eq", "$ne"):  # a mismatch of untainted bits decides the result
            mismatches = (
                self.build_and(self.build_xor(a, b), self.build_not(self._build_any_taint(a, b)))
                for a, b in self._zip_operands(cell)
            )
            taint = self.build_and(taint, self.build_not(self.build_any(mismatches)))
        elif kind in DIVISIONS:
            taint = self.build_or(taint, self.build_not(self.build_any(cell.inputs["B"])))
        is_boolean = kind in ("$eq", "$ne", "$eqx", "$nex", *_COMPARISONS)
        return [taint, *["0" if is_boolean else taint] * (width - 1)]

    def _build_gate_taint(self, operation: str, inputs: Sequence[Net]) -> Net:
        taint = self._build_any_taint(*inputs)
        if operation in ("and", "or"):  # an untainted controlling value decides the result
            for net in inputs:
                is_neutral = net if operation == "and" else self.build_not(net)
                taint = self.build_and(taint, self.build_or(is_neutral, self.get_taint(net)))
        return taint

    def _build_multiplexer_taints(self, cell: Cell) -> list[Net]:
        """With a tainted select, only a bit on which all data inputs agree is untainted."""
        select_taint = self._build_any_taint(*cell.inputs["S"])
        taints, width = self._build_selected_taints(cell), len(cell.outputs)
        for index, default in enumerate(cell.inputs["A"] if select_taint != "0" else ()):
            choices = cell.inputs["B"][index::width]
            differ = self.build_any(self.build_xor(default, choice) for choice in choices)
            is_ambiguous = self.build_or(differ, self._build_any_taint(default, *choices))
            taints[index] = self.build_or(taints[index], self.build_and(select_taint, is_ambiguous))
        return taints

    def _build_selected_taints(self, cell: Cell) -> list[Net]:
        return self._copy_cell(cell, {port: self.get_taints(cell.inputs[port]) for port in "AB"})

    def _build_shift_taints(self, cell: Cell) -> list[Net]:
        taints = self.get_taints(cell.inputs["A"])
        if cell.kind == "$shiftx":  # a part-select, whose bits are x outside the vector
            shift = replace(cell, kind="$shift", parameters=cell.parameters | {"A_SIGNED": 0})
            is_known = self._copy_cell(shift, {"A": [self.build_not(taint) for taint in taints]})
            shifted = [self.build_not(net) for net in is_known]
        else:
            shifted = self._copy_cell(cell, {"A": taints})
        amount_taint = self._build_any_taint(*cell.inputs["B"])
        return [self.build_or(taint, amount_taint) for taint in shifted]

    def _copy_cell(self, cell: Cell, inputs: dict[str, list[Net]]) -> list[Net]:
        outputs = self._module.allocate_nets(len(cell.outputs))
        all_inputs = {port: list(nets) for port, nets in (cell.inputs | inputs).items()}
        self.new_cells.append(replace(cell, inputs=all_inputs, outputs=outputs, name=""))
        return list(outputs)

    def _zip_operands(self, cell: Cell) -> list[tuple[Net, Net]]:
        width = max(map(len, cell.inputs.values()))
        return list(zip(cell.extend_input("A", width), cell.extend_input("B", width), strict=True))

    def _build_any_taint(self, *nets: Net) -> Net:
        return self.build_any(self.get_taints(nets))

    def build_gate(self, kind: str, **inputs: Net) -> Net:
        outputs = self._module.allocate_nets(1)
        self.new_cells.append(Cell(kind, {port: [net] for port, net in inputs.items()}, outputs))
        return outputs[0]

    def build_not(self, a: Net) -> Net:
        if a in ("0", "1"):
            return "1" if a == "0" else "0"
        return self.build_gate("$_NOT_", A=a)

    def build_and(self, a: Net, b: Net) -> Net:
        if "0" in (a, b):
            return "0"
        if "1" in (a, b):
            return b if a == "1" else a
        return self.build_gate("$_AND_", A=a, B=b)

    def build_or(self, a: Net, b: Net) -> Net:
        if "1" in (a, b):
            return "1"
        if "0" in (a, b):
            return b if a == "0" else a
        return self.build_gate("$_OR_", A=a, B=b)

    def build_xor(self, a: Net, b: Net) -> Net:
        if "0" in (a, b):
            return b if a == "0" else a
        return self.build_gate("$_XOR_", A=a, B=b)

    def build_any(self, nets: Iterable[Net]) -> Net:
        initial: Net = "0"
        return reduce(self.build_or, dict.fromkeys(nets), initial)
