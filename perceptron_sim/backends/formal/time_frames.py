"""Lazy unrolling of a netlist over clock cycles into an and-inverter graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ...logic.aig import Literal
from ...support.text_formatting import escape_unprintable
from .abc_solver import Deadline
from .cell_netlist import FLIP_FLOP, Cell, CellNetlist, Net
from .cell_semantics import build_cell_output
from .word_arithmetic import Word, WordArithmetic


class TimeFrames:
    """The literals of the nets of ``netlist`` in each cycle, built on demand.

    Each undefined or undriven bit is a new variable, so a proof holds for either value.
    ``get_initial_literal`` is called once for each register whose value in cycle 0 is needed.
    """

    def __init__(
        self,
        netlist: CellNetlist,
        arithmetic: WordArithmetic,
        deadline: Deadline,
        get_initial_literal: Callable[[Net], Literal],
    ) -> None:
        self.netlist, self.arithmetic = netlist, arithmetic
        self.deadline, self.get_initial_literal = deadline, get_initial_literal
        self._cycles: defaultdict[int, dict[Net, Literal]] = defaultdict(lambda: {"0": 0, "1": 1})

    def drive_input(self, port: str, word: Word, cycle: int = 0) -> None:
        self._cycles[cycle].update(zip(self.netlist.inputs[port], word, strict=True))

    def read_output(self, port: str, cycle: int = 0) -> Word:
        return [self.read_net(net, cycle) for net in self.netlist.outputs[port]]

    def iter_built_wires(self, names: Iterable[str] | None = None) -> Iterator[Word]:
        """Yield the wires with ``names``, or all wires, for each cycle in which they are built."""
        wires = self.netlist.wires
        for nets in (nets for name in names or wires for nets in wires.get(name, ())):
            for literals in self._cycles.values():
                if all(net in literals for net in nets):
                    yield [literals[net] for net in nets]

    def complete_wires(self, name: str) -> None:
        """Build the unread bits of each wire ``name``, in the cycle in which most are built."""
        for nets in self.netlist.wires.get(name, ()):
            driven_nets = [net for net in nets if net in self.netlist.drivers]
            built_count, cycle = max(
                (sum(net in literals for net in driven_nets), cycle)
                for cycle, literals in self._cycles.items()
            )
            for net in driven_nets if built_count else ():
                self.read_net(net, cycle)

    def read_net(self, net: Net, cycle: int) -> Literal:
        # Iterative, as a chain of adders can exceed the recursion limit.
        stack, in_progress, drivers = [(net, cycle)], set(), self.netlist.drivers
        while stack:
            current_net, current_cycle = key = stack[-1]
            if current_net in self._cycles[current_cycle] or current_net not in drivers:
                stack.pop()
                continue
            cell = drivers[current_net]
            input_cycle = current_cycle - (cell.kind == FLIP_FLOP)
            sources = cell.inputs if input_cycle >= 0 and not cell.is_storage else {}
            literals = self._cycles[max(input_cycle, 0)]
            missing = [
                source
                for nets in sources.values()
                for source in nets
                if source not in literals and source in drivers
            ]
            if not missing:
                ports = {
                    port: self._get_literals(nets, input_cycle) for port, nets in sources.items()
                }
                self._build_cell(cell, current_cycle, ports)
            elif key in in_progress:
                raise self._create_unsupported_error("a combinational loop", "break it")
            else:
                in_progress.add(key)
                stack += [(source, input_cycle) for source in missing]
        return self._get_literals([net], cycle)[0]

    def _get_literals(self, nets: list[Net], cycle: int) -> Word:
        literals = self._cycles[cycle]
        return [
            literals[net] if net in literals else self.arithmetic.aig.add_variable() for net in nets
        ]

    def _build_cell(self, cell: Cell, cycle: int, ports: dict[str, Word]) -> None:
        self.deadline.check_remaining_seconds()
        if cell.kind == FLIP_FLOP:
            if [cell.clock] != self.netlist.inputs.get("clk"):
                construct = "a register that the input clk does not clock"
                raise self._create_unsupported_error(construct, "clock it from clk")
            word = ports["D"] if cycle else [self.get_initial_literal(cell.outputs[0])]
        elif (output := build_cell_output(self.arithmetic, cell, ports)) is not None:
            word = output
        elif cell.is_storage:
            construct = "a latch or a falling clock edge"
            advice = "use only `always @(posedge clk)`, and assign in every branch"
            raise self._create_unsupported_error(construct, advice)
        else:
            construct = f"a {escape_unprintable(cell.kind)} cell"
            raise self._create_unsupported_error(
                construct, "write it with logic, shifts, +, -, * and comparisons"
            )
        self._cycles[cycle].update(zip(cell.outputs, word, strict=True))

    def _create_unsupported_error(self, construct: str, advice: str) -> ValueError:
        return ValueError(f"module {self.netlist.module} has {construct}; for a proof, {advice}")
