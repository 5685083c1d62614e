"""Checks that each ``always`` block behaves in a simulator as its synthesized logic does.

Requires a module in which each assignment is a buffer, so that no two wires share a net.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ....data.cell_parsing import quote_text
from ..source_netlist import LineError
from .flat_module import (
    BUFFER,
    MULTIPLEXERS,
    Cell,
    FlatModule,
    Net,
    Wire,
    find_combinational_fan_in,
    find_fan_in,
)
from .preprocessor import Token, split_list
from .source_structure import (
    PreparedSource,
    Procedure,
    iter_targets,
    parse_line_numbers,
    skip_brackets,
)
from .taint import TaintLogic
from .yosys_session import YosysSession

_PREVIOUS_VALUE = "previous"
"""A temporary constant for a variable's value from the previous execution of its block."""
_PROCESS = re.compile(
    r'^  attribute \\src "([^"]*)"\n  process .*?^  end$', re.MULTILINE | re.DOTALL
)
_RESULT_WIRE = re.compile(r"(?<= )\S*\$0[\\$]\S+")
_LITERAL_SELECT = re.compile(r"\[(\d+)(?::(\d+))?\]")


@dataclass(eq=False)
class _Process:
    """One instance of a procedure, or of the function calls and array reads in an ``assign``.

    Attributes
    ----------
    results
        The nets that hold the variables' values at the end of the block.
    variables
        For a combinational process, the variable net that each result drives.
    held_variables
        The variable nets that some path through the block does not assign.
    previous_reads
        The variable nets whose previous value each cell reads.
    """

    location: str
    procedure: Procedure | None
    results: list[Net]
    variables: dict[Net, Net] = field(default_factory=dict)
    held_variables: set[Net] = field(default_factory=set)
    previous_reads: dict[Cell, list[Net]] = field(default_factory=dict)


@dataclass(frozen=True)
class _SignalBit:
    """Bit ``offset`` of the ``wire`` whose hierarchical name is ``path``."""

    path: str
    wire: Wire
    offset: int

    @property
    def names(self) -> set[str]:
        """The identifiers that can refer to the wire: ``u.m[1]`` is a word of the array ``m``."""
        parts = self.path.split(".")
        suffixes = {".".join(parts[start:]) for start in range(len(parts))}
        return suffixes | {re.sub(r"(\[\d+\])+$", "", suffix) for suffix in suffixes}

    @property
    def display_name(self) -> str:
        return quote_text(self.path.rpartition(".")[2])


def check_processes(
    module: FlatModule, source: PreparedSource, yosys: YosysSession, process_dump: str
) -> None:
    """Raise ``LineError`` for an incomplete sensitivity list, a latch or a race.

    Also cuts the feedback of variables that every reachable path assigns. ``process_dump`` is the
    RTLIL text of the module's processes.
    """
    checker = _ProcessChecker(module, source)
    processes = list(_iter_processes(module, source, process_dump))
    combinational = [p for p in processes if not (p.procedure and p.procedure.is_clocked)]
    reads = {process: checker.cut_feedback(process) for process in combinational}
    live_nets = module.find_live_nets()
    live_processes = [p for p in combinational if not live_nets.isdisjoint(p.results)]
    for process in live_processes:
        checker.check_initializer(process, reads[process])
    checker.check_previous_values(live_processes, live_nets, yosys)
    for process in live_processes:
        checker.check_sensitivity(process, reads[process])
    checker.check_races([p for p in processes if p.procedure and p.procedure.is_clocked], live_nets)
    module.replace_nets({_PREVIOUS_VALUE: "x"})


def _iter_processes(module: FlatModule, source: PreparedSource, dump: str) -> Iterator[_Process]:
    for match in _PROCESS.finditer(dump):
        numbers = parse_line_numbers(match[1])
        names = dict.fromkeys(_RESULT_WIRE.findall(match[0].partition("\n    sync ")[2]))
        results = [net for name in names if name in module.wires for net in module.wires[name].nets]
        if numbers:
            yield _Process(match[1], source.procedures.get(numbers[-1]), results)


class _ProcessChecker:
    def __init__(self, module: FlatModule, source: PreparedSource) -> None:
        self._module, self._source, self._drivers = module, source, module.map_drivers()
        self._readers = defaultdict[Net, list[Cell]](list)
        for cell in module.cells:
            for net in cell.iter_input_nets():
                self._readers[net].append(cell)
        self._bits = {
            net: _SignalBit(name, wire, offset)
            for name, wire in module.wires.items()
            for offset, net in enumerate(wire.nets)
        }
        self._cones: dict[_Process, list[Cell]] = {}

    def _is_named(self, net: Net) -> bool:
        return net in self._bits and not self._bits[net].wire.is_generated

    def cut_feedback(self, process: _Process) -> list[Net]:
        """Replace reads of previous values by a constant, and return the other nets read."""
        for result in process.results:
            for cell in self._readers[result]:
                if cell.kind == BUFFER and isinstance(result, int):
                    process.variables[result] = cell.outputs[0]
        variables = set(process.variables.values())

        def is_boundary(net: Net) -> bool:
            return net in variables or self._is_named(net) or self._drivers[net].is_register

        fan_in = sorted(
            x
            for x in find_fan_in(process.results, self._drivers, is_boundary)
            if isinstance(x, int)
        )
        cone = dict.fromkeys(
            self._drivers[x] for x in fan_in if x in self._drivers and not is_boundary(x)
        )
        self._cones[process] = list(cone)
        for result, variable in process.variables.items():
            self._cut_hold_paths(process, result, variable, cone)

        # A nonblocking assignment runs the block again, so a later read gets the new value.
        procedure = process.procedure
        blocking_variables = {
            net
            for net in variables
            if not procedure
            or procedure.keyword.text != "always"
            or not self._is_named(net)
            or self._bits[net].names & procedure.blocking_targets
        }
        for cell in cone:
            for nets in cell.inputs.values():
                for index, net in enumerate(nets):
                    if net in blocking_variables:
                        process.previous_reads.setdefault(cell, []).append(net)
                        nets[index] = _PREVIOUS_VALUE
        reads = dict.fromkeys(net for cell in cone for net in cell.iter_input_nets())
        return [net for net in reads if self._is_named(net)]

    def _cut_hold_paths(
        self, process: _Process, result: Net, variable: Net, cone: dict[Cell, None]
    ) -> None:
        """Cut the paths from ``variable`` to its own ``result`` through multiplexer data inputs."""
        pending, visited = [result], set()
        while pending:
            net = pending.pop()
            cell = self._drivers.get(net)
            if net in visited or cell not in cone or cell.kind not in (BUFFER, *MULTIPLEXERS):
                continue
            visited.add(net)
            for nets in (cell.inputs[port] for port in "AB" if port in cell.inputs):
                for index in range(cell.outputs.index(net), len(nets), len(cell.outputs)):
                    if nets[index] == variable:
                        nets[index] = _PREVIOUS_VALUE
                        process.held_variables.add(variable)
                        process.previous_reads.setdefault(cell, []).append(variable)
                    else:
                        pending.append(nets[index])

    def check_initializer(self, process: _Process, reads: Sequence[Net]) -> None:
        """Reject an initial value that reads a signal, which Yosys would assign continuously."""
        if not reads or (process.procedure and process.procedure.is_combinational):
            return
        for bit in (self._bits[net] for net in process.variables.values() if self._is_named(net)):
            if process.procedure or not bit.path.endswith("]"):  # an array word may have an assign
                problem = f"the initial value of {bit.display_name} reads a signal, which a "
                problem += "simulator does only once; use a constant, or assign"
                raise self._source.make_error(process.location, problem)

    def check_previous_values(
        self, processes: Sequence[_Process], live_nets: set[Net], yosys: YosysSession
    ) -> None:
        """Prove that no result that an output reads depends on a previous value."""
        cells = [cell for process in processes for cell in self._cones[process]]
        logic = TaintLogic(self._module, cells, [_PREVIOUS_VALUE])
        results = [(p, net) for p in processes for net in p.results if net in live_nets]
        taints = logic.get_taints(net for _, net in results)
        satisfied = yosys.find_satisfiable_nets([*self._module.cells, *logic.new_cells], taints)
        for process, result in results:
            if logic.get_taint(result) in satisfied:
                raise self._make_previous_value_error(process, result)

    def _make_previous_value_error(self, process: _Process, result: Net) -> ValueError:
        fan_in = find_fan_in([result], self._drivers, self._is_named)
        reads = process.previous_reads
        variables = [
            net for cell in reads if fan_in.intersection(cell.outputs) for net in reads[cell]
        ]
        variable = (
            process.variables[result] if process.variables[result] in variables else variables[0]
        )
        name = self._bits[variable].display_name
        if variable in process.held_variables:
            problem = f"{name} is a latch; assign it on every path, or on the clock's rising edge"
        else:
            problem = f"{name} is read before this block assigns it, so a simulator reads its "
            problem += "previous value; assign it first"
        return self._source.make_error(process.location, problem)

    def check_sensitivity(self, process: _Process, reads: Sequence[Net]) -> None:
        """Check that a change of any net in ``reads`` runs the process in a simulator."""
        procedure = process.procedure
        if procedure and procedure.keyword.text != "always":
            return
        is_explicit = procedure and [[x.text for x in event] for event in procedure.events] != [
            ["*"]
        ]
        if procedure:
            tokens = procedure.body
        else:
            tokens = self._source.get_statement_tokens(parse_line_numbers(process.location)[-1])
        names = {token.name for token in tokens}
        for bit in (self._bits[net] for net in reads):
            if procedure and is_explicit:
                if not _is_in_sensitivity_list(bit, procedure):
                    problem = f"the sensitivity list omits {bit.display_name}, so a simulator "
                    problem += "ignores its changes; use always @*"
                    raise LineError(procedure.keyword.line, problem)
            elif names.isdisjoint(bit.names):
                problem = f"a function or task called here reads {bit.display_name}, whose changes "
                problem += "a simulator ignores; pass it as an argument"
                raise self._source.make_error(process.location, problem)
        if procedure and not is_explicit and not reads:
            problem = "this always block reads no signal, so a simulator never runs it; use assign"
            raise LineError(procedure.keyword.line, f"{problem} or initial")

    def check_races(self, processes: Sequence[_Process], live_nets: set[Net]) -> None:
        """Reject a register that one clocked block assigns with ``=`` and another one reads."""
        writers: dict[Net, _Process] = {}
        for process in processes:
            assert process.procedure
            # With an asynchronous reset, a multiplexer may lie between a result and its register.
            cells = [cell for net in process.results for cell in self._readers[net]]
            multiplexers = {cell for cell in cells if cell.kind == "$mux"}
            cells += [x for cell in multiplexers for x in self._readers[cell.outputs[0]]]
            for cell in dict.fromkeys(cell for cell in cells if cell.is_register):
                if self._bits[cell.outputs[0]].names & process.procedure.blocking_targets:
                    writers |= dict.fromkeys(cell.outputs, process)
        for process in processes if writers else ():
            fan_in = find_combinational_fan_in(
                live_nets.intersection(process.results), self._drivers
            )
            for net, writer in writers.items():
                if writer is not process and net in fan_in:
                    problem = f"{self._bits[net].display_name} is assigned with = and read by the "
                    problem += f"clocked block on line {self._source.find_line(process.location)}, "
                    problem += "which is a race in a simulator; assign it with <="
                    raise self._source.make_error(writer.location, problem)


def _iter_event_items(events: Sequence[Sequence[Token]]) -> Iterator[Sequence[Token]]:
    """Yield the items of a sensitivity list, with parentheses and concatenations expanded."""
    for event in events:
        if event and event[0].text in ("(", "{") and skip_brackets(event, 0) == len(event):
            yield from _iter_event_items(split_list(event[1:-1]))
        elif event:
            yield event


def _is_in_sensitivity_list(bit: _SignalBit, procedure: Procedure) -> bool:
    """Return whether the explicit sensitivity list of ``procedure`` includes ``bit``."""
    names, body = bit.names, procedure.body
    items = _iter_event_items(procedure.events)
    selects = {"".join(x.text for x in item[1:]) for item in items if item[0].name in names}
    if "" in selects:
        return True
    for literal in filter(None, map(_LITERAL_SELECT.fullmatch, selects)):
        low, high = sorted(int(bound or literal[1]) for bound in literal.groups())
        if bit.path.endswith("]"):
            if bit.path.endswith(literal[0]):
                return True
        elif low <= bit.wire.get_declared_index(bit.offset) <= high:
            return True
    # Computed selects, such as a[i] in a generate loop, must be spelled as in the body.
    targets = {id(token) for token, _ in iter_targets(body)}
    uses = [
        "".join(x.text for x in body[index + 1 : skip_brackets(body, index + 1)])
        for index, token in enumerate(body)
        if token.name in names and id(token) not in targets
    ]
    return bool(uses) and all(use.startswith("[") and use in selects for use in uses)
