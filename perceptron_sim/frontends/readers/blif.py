"""Reader for the Berkeley Logic Interchange Format (BLIF): covers, flip-flops and subcircuits.

Yosys reads BLIF too, but it reports no line numbers, and accepts malformed or contradictory rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...data.cell_parsing import quote_text
from ...logic.aig import Aig
from .gate_netlist import GateNetlist, LogicGate, build_cube_literal, make_falling_edge_error
from .source_netlist import MAX_NESTING_DEPTH, LineError
from .yosys_cells import add_yosys_cell, is_yosys_cell

# Annotations and timing constraints, which do not affect the logic.
_IGNORED_PREFIXES = (".attr", ".param", ".cname", ".area", ".delay", ".wire", ".default_", ".cycle")
_IGNORED_SUFFIXES = ("_arrival", "_required", "_drive", "_load", "_event")


@dataclass
class _Command:
    """A dot command, with the line of each argument, and the rows of a ``.names`` cover."""

    line: int
    keyword: str
    arguments: list[str]
    argument_lines: list[int]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)


type _Models = dict[str, list[_Command]]
type _SignalResolver = Callable[[str], str]
"""Converts a signal name within a model instance to its name in the flat netlist."""


def read_blif(text: str) -> GateNetlist:
    """Parse the first model in ``text``, and flatten its subcircuits."""
    models = _parse_models(text)
    netlist = GateNetlist()
    if not models:
        return netlist
    top = next(iter(models))
    for line, name in _iter_arguments(models[top], ".inputs"):
        netlist.add_input(name, line)
    for line, name in _iter_arguments(models[top], ".outputs"):
        netlist.add_output(name, line)
    for line, name in _iter_arguments(models[top], ".clock"):
        if name not in netlist.lines:
            netlist.add_input(name, line)
    _add_model(netlist, models, (top,), lambda name: name)
    return netlist


def iter_statements(text: str) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the line number of each word in a statement, and the words.

    ``#`` starts a comment, and a trailing backslash continues a statement on the next line.
    """
    lines: list[int] = []
    words: list[str] = []
    for line, line_text in enumerate([*text.split("\n"), ""], 1):
        code = line_text.partition("#")[0].rstrip()
        new_words = code.removesuffix("\\").split()
        words += new_words
        lines += [line] * len(new_words)
        if words and not code.endswith("\\"):
            yield lines, words
            lines, words = [], []


def _parse_models(text: str) -> _Models:
    models: _Models = {}
    commands: list[_Command] | None = None
    for (line, *argument_lines), (keyword, *arguments) in iter_statements(text):
        if keyword == ".model" or not models:
            name = " ".join(arguments) if keyword == ".model" else ""
            if name in models:
                described = f"models called {quote_text(name)}" if name else "unnamed models"
                raise LineError(line, f"there are two {described}")
            commands = models[name] = []
        if commands is None:
            raise LineError(line, f"expected .model after .end, not {quote_text(keyword)}")
        if keyword == ".end":
            commands = None
        elif keyword == ".exdc":
            commands = []  # Discard the external don't-cares; the logic is correct without them.
        elif not keyword.startswith("."):
            if not commands or commands[-1].keyword != ".names":
                problem = f"expected a command such as .names, not {quote_text(keyword)}"
                raise LineError(line, problem)
            commands[-1].rows.append((line, [keyword, *arguments]))
        elif not (keyword.startswith(_IGNORED_PREFIXES) or keyword.endswith(_IGNORED_SUFFIXES)):
            commands.append(_Command(line, keyword, arguments, argument_lines))
    return models


def _iter_arguments(commands: Sequence[_Command], *keywords: str) -> Iterator[tuple[int, str]]:
    """Yield the line and text of each argument of the commands that have one of ``keywords``."""
    for command in commands:
        if command.keyword in keywords:
            yield from zip(command.argument_lines, command.arguments, strict=True)


def _add_model(
    netlist: GateNetlist, models: _Models, path: tuple[str, ...], resolve_signal: _SignalResolver
) -> None:
    """Add an instance of the last model in the instantiation ``path``."""
    for command in models[path[-1]]:
        line, keyword, arguments = command.line, command.keyword, command.arguments
        if keyword == ".names" and arguments:
            *inputs, output = map(resolve_signal, arguments)
            netlist.define_signal(output, line, _parse_cover(inputs, command.rows))
        elif keyword == ".conn" and len(arguments) == 2:
            source, target = map(resolve_signal, arguments)
            netlist.define_signal(target, line, LogicGate.from_name("and", [source]))
        elif keyword == ".latch":
            _add_latch(netlist, command, resolve_signal)
        elif keyword in (".subckt", ".gate") and arguments and _is_builtin(arguments[0], models):
            add_yosys_cell(netlist, line, arguments[0], _parse_connections(command, resolve_signal))
        elif keyword == ".subckt" and arguments:
            _add_subcircuit(netlist, models, path, command, resolve_signal)
        elif keyword not in (".model", ".inputs", ".outputs", ".clock"):
            remedy = "write the logic with .names, .latch and .subckt, each with its signals"
            raise LineError(line, f"cannot read this {keyword[:40]}; {remedy}")


def _is_builtin(model: str, models: _Models) -> bool:
    """Whether ``model`` is one of Yosys's cell types, and the file gives it no body."""
    if model in models and all(command.keyword != ".blackbox" for command in models[model]):
        return False
    return is_yosys_cell(model)


def _parse_cover(inputs: list[str], rows: list[tuple[int, list[str]]]) -> LogicGate:
    """Return the gate for a ``.names`` cover, whose ``rows`` list its on-set or its off-set."""
    cubes = []
    listed_value = rows[0][1][-1] if rows else "1"
    for line, words in rows:
        cube, value = "".join(words[:-1]), words[-1]
        if len(cube) != len(inputs) or cube.strip("01-") or value not in ("0", "1"):
            problem = f"a row needs a 0, 1 or - for each of {len(inputs)} inputs, then 0 or 1"
            raise LineError(line, f"{problem}, not {quote_text(' '.join(words))}")
        if value != listed_value:
            problem = f"this row contradicts line {rows[0][0]}: list either the 1s or the 0s"
            raise LineError(line, problem)
        cubes.append(cube)

    def build_cover(aig: Aig, literals: Sequence[int]) -> int:
        matches = aig.or_all(build_cube_literal(aig, cube, literals) for cube in cubes)
        return matches ^ (listed_value == "0")

    return LogicGate(inputs, build_cover)


def _add_latch(netlist: GateNetlist, command: _Command, resolve_signal: _SignalResolver) -> None:
    line, arguments = command.line, command.arguments
    initial_value = arguments[-1] if len(arguments) % 2 else "0"
    latch_type, clock = arguments[2:4] if len(arguments) > 3 else ("re", "NIL")
    if latch_type in ("ah", "al", "as"):
        problem = f"type {latch_type} is a latch; only flip-flops (re) can be registers"
        raise LineError(line, problem)
    if latch_type == "fe":
        raise make_falling_edge_error(line)
    if not 2 <= len(arguments) <= 5 or latch_type != "re" or initial_value not in {*"0123"}:
        raise LineError(line, "expected .latch INPUT OUTPUT [re CLOCK] [0, 1, 2 or 3]")
    netlist.add_flip_flop(
        resolve_signal(arguments[1]),
        line,
        resolve_signal(arguments[0]),
        initial_value=initial_value == "1",
        clock=None if clock == "NIL" else resolve_signal(clock),
    )


def _parse_connections(command: _Command, resolve_signal: _SignalResolver) -> dict[str, str]:
    """Return the netlist signal on each port of a ``.subckt`` command."""
    connections = {}
    for line, pair in zip(command.argument_lines[1:], command.arguments[1:], strict=True):
        port, _, signal = pair.partition("=")
        if not port or not signal or port in connections:
            raise LineError(line, f"expected each port once, as in a=b; got {quote_text(pair)}")
        connections[port] = resolve_signal(signal)
    return connections


def _add_subcircuit(
    netlist: GateNetlist,
    models: _Models,
    path: tuple[str, ...],
    command: _Command,
    resolve_signal: _SignalResolver,
) -> None:
    line, model = command.line, command.arguments[0]
    if model not in models:
        problem = f"this file has no model called {quote_text(model)}"
        if model.startswith("$"):
            problem += "; in Yosys, run synth first, and then write_blif without -icells"
        raise LineError(line, problem)
    if model in path:
        raise LineError(line, f"the model {quote_text(model)} uses itself")
    if len(path) > MAX_NESTING_DEPTH:
        raise LineError(line, f"models are nested past the limit of {MAX_NESTING_DEPTH}")
    ports = {name for _, name in _iter_arguments(models[model], ".inputs", ".outputs", ".clock")}
    connections = _parse_connections(command, resolve_signal)
    for port, port_line in zip(connections, command.argument_lines[1:], strict=True):
        if port not in ports:
            problem = f"the model {quote_text(model)} has no port {quote_text(port)}"
            raise LineError(port_line, problem)
    # A placeholder constant makes even an empty instance count toward the signal limit.
    instance = f"{model} {len(netlist.lines)}"
    netlist.define_signal(instance, line, LogicGate.from_name("0"))
    for _, port in _iter_arguments(models[model], ".inputs"):
        if port not in connections:
            problem = f"the input {quote_text(port)} of {quote_text(model)} is not connected"
            netlist.undefined_errors[f"{instance}.{port}"] = LineError(line, problem)
    _add_model(
        netlist, models, (*path, model), lambda name: connections.get(name, f"{instance}.{name}")
    )
