"""Assembles the Verilog text of a design's modules."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache
from inspect import cleandoc
from textwrap import wrap
from typing import NamedTuple

from amaranth.hdl import Const, Fragment, Signal
from amaranth.lib.wiring import Flow, In, Out

from perceptron_hdl.signal_attributes import LOCAL_PARAMETER, PARAMETER

from ..identifiers import Namespace
from . import verilog_statements
from .lint_waivers import add_lint_waivers, has_cpp_word, has_unused_bits
from .module_hierarchy import ModuleHierarchy
from .module_instances import Assignment, ModuleInstance, to_snake_case
from .module_scope import ModuleScope
from .signed_arithmetic import NO_BREAK_SPACE, ArithmeticFormatter
from .verilog_expressions import (
    format_literal,
    format_range,
    format_signed_literal,
    strip_parentheses,
)

MAX_LINE_LENGTH = 100


class Port(NamedTuple):
    """A port of the top module, whose bits are numbered from ``lsb_index`` up.

    ``is_signed`` affects only the declaration, so the logic must use such a port bit by bit.
    """

    flow: Flow
    signal: Signal
    lsb_index: int = 0
    is_signed: bool = False


class ModuleDefinition(NamedTuple):
    """A module's name, its ports, and the register that each parameter initializes."""

    name: str
    ports: Mapping[str, Port]
    parameters: Mapping[str, Signal]


def write_modules(fragment: Fragment, name: str, ports: Mapping[str, Port]) -> str:
    """Return ``fragment`` as the module ``name`` with ``ports``, followed by its submodules.

    Identical submodules share one definition. Lint waivers enclose the modules.
    """
    inputs, outputs = ([p.signal for p in ports.values() if p.flow == flow] for flow in (In, Out))
    hierarchy = ModuleHierarchy(fragment, inputs, outputs)
    names: dict[tuple[str, str, str], str] = {}  # by a module's kind, heading and text
    namespace = Namespace([name])
    waivers = {"TIMESCALEMOD", "SYMRSVDWORD"} if has_cpp_word(ports) else {"TIMESCALEMOD"}

    def render_instance(
        instance: ModuleInstance, ports: Mapping[str, Port]
    ) -> tuple[ModuleWriter, str]:
        module = ModuleWriter(hierarchy, instance, ports, name)
        text = module.render({c: define_module(c.prototype or c) for c in instance.children})
        waivers.update(module.formatter.lint_waivers)
        if "UNUSED" not in waivers and has_unused_bits(text):
            waivers.add("UNUSED")
        return module, text

    @cache
    def define_module(instance: ModuleInstance) -> ModuleDefinition:
        module, text = render_instance(instance, {})
        kind = to_snake_case(type(instance.source).__name__) if instance.source else instance.name
        if (key := (kind, _format_heading(instance), text)) not in names:
            names[key] = namespace.allocate(f"{name}__{kind}", name)
        return ModuleDefinition(names[key], module.ports, module.parameters)

    texts = [f"module {name} {render_instance(hierarchy.top, ports)[1]}"]
    for (_, heading, text), module in reversed(names.items()):
        texts.append(f"{heading}module {module} {text}")
        waivers.add("DECLFILENAME")
    return add_lint_waivers("\n".join(texts), waivers)


class ModuleWriter:
    """Renders one instance as a Verilog module.

    A submodule's ``ports`` are the signals that cross its boundary. It has ``parameters`` for the
    registers whose initial values differ among its repeats.
    """

    def __init__(
        self,
        hierarchy: ModuleHierarchy,
        instance: ModuleInstance,
        ports: Mapping[str, Port],
        top: str,
    ) -> None:
        self.instance = instance
        self.scope = scope = ModuleScope(
            instance, {id(p.signal): n for n, p in ports.items()}, [top]
        )
        boundary_ports = [Port(In, signal) for signal in instance.inputs.values()]
        boundary_ports += [Port(Out, signal) for signal in instance.outputs.values()]
        boundary_ports.sort(
            key=lambda port: (port.signal.name not in ("clk", "rst"), port.signal.duid)
        )
        self.ports = ports or {scope.get_name(port.signal): port for port in boundary_ports}
        self.parameters: dict[str, Signal] = {}
        self._init_parameters: dict[int, Signal] = {}  # each parameter, by the id of its register
        for signal in instance.prototype_signals:
            initial_values = {
                sibling.get_counterpart(signal).init for sibling in (instance, *instance.repeats)
            }
            if len(initial_values) > 1 and id(signal) in scope.driven:
                parameter = Signal.like(signal, name=f"{scope.get_name(signal)}_start".upper())
                self.parameters[scope.get_name(parameter)] = signal
                self._init_parameters[id(signal)] = parameter
                scope.driven.add(id(parameter))
        for assignment in instance.assignments:
            if assignment.is_reset and id(assignment.signal) in self._init_parameters:
                assignment.value, assignment.offset = (
                    self._init_parameters[id(assignment.signal)],
                    assignment.start,
                )
        lsb_indices = {id(port.signal): port.lsb_index for port in ports.values()}
        self.formatter = ArithmeticFormatter(scope, hierarchy.use_counts, lsb_indices)

    def render(self, children: Mapping[ModuleInstance, ModuleDefinition]) -> str:
        """Return the text after the module's name, given the definitions of its ``children``."""
        scope, formatter = self.scope, self.formatter
        domains: defaultdict[str, list[Assignment]] = defaultdict(list)
        for assignment in scope.assignments:
            domains[assignment.domain].append(assignment)
        wires = _group_by_signal(domains.pop("comb", []))
        registers = {
            domain: _group_by_signal(assignments) for domain, assignments in domains.items()
        }

        # Each declared signal by name, and whether it is a register.
        declared_signals = {scope.get_name(w[0].signal): (w[0].signal, False) for w in wires}
        for child in children:
            declared_signals |= {scope.get_name(s): (s, False) for s in child.outputs.values()}
        for port in (p for memory in self.instance.memories.values() for p in memory._read_ports):
            declared_signals[scope.get_name(port._data)] = port._data, port._domain != "comb"
        register_signals = [
            assignments[0].signal for group in registers.values() for assignments in group
        ]
        declared_signals |= {scope.get_name(signal): (signal, True) for signal in register_signals}

        continuous_assignments = []
        for assignments in wires:
            continuous_assignments += self._prepend_wires(
                [verilog_statements.format_continuous_assignment(formatter, assignments)]
            )
        for name, port in self.ports.items():
            if port.flow == Out and id(port.signal) not in scope.driven:
                continuous_assignments.append(
                    f"assign {name} = {formatter.format_bits(port.signal)};"
                )
        initializers = list(self._format_initializers(register_signals, "="))
        sections = [
            *(self._prepend_wires(self._format_instance(*child)) for child in children.items()),
            *(
                self._prepend_wires(verilog_statements.format_memory(formatter, *memory))
                for memory in self.instance.memories.items()
            ),
            continuous_assignments,
            ["initial begin", *initializers, "end"] if initializers else [],
            *(
                self._prepend_wires(self._format_domain(d, domains[d], registers[d]))
                for d in domains
            ),
        ]
        localparams = [f"localparam {name} = {value};" for name, value in formatter.states.values()]
        localparams += [f"localparam {text};" for text in self._format_constants(LOCAL_PARAMETER)]
        declarations = [
            f"{'reg' if is_register else 'wire'} {self._format_type(signal)}{name};"
            for name, (signal, is_register) in declared_signals.items()
            if name not in self.ports
        ]
        body = (
            "\n".join(map(_wrap_line, lines)).replace(NO_BREAK_SPACE, " ")
            for lines in (localparams, formatter.format_functions(), declarations, *sections)
            if lines
        )
        register_names = {
            name for name, (_, is_register) in declared_signals.items() if is_register
        }
        return self._format_interface(register_names) + "\n\n".join(body) + "\nendmodule\n"

    def _format_interface(self, registers: Container[str]) -> str:
        """Return the parameter and port lists. Ports in ``registers`` are declared as ``reg``."""
        defaults = [
            f"{format_range(len(register))}{name} = {format_literal(0, len(register))}"
            for name, register in self.parameters.items()
        ]
        defaults += self._format_constants(PARAMETER)
        parameters = ",\n".join(f"  parameter {default}" for default in defaults)
        ports = ",\n".join(
            f"  {'input ' if flow == In else 'output'} {'reg ' if name in registers else 'wire'} "
            f"{'signed ' if is_signed else ''}{format_range(len(signal), lsb_index)}{name}"
            for name, (flow, signal, lsb_index, is_signed) in self.ports.items()
        )
        return (f"#(\n{parameters}\n) " if parameters else "") + f"(\n{ports}\n);\n"

    def _format_type(self, signal: Signal) -> str:
        signedness = "signed " if self.scope.is_declared_signed(signal) else ""
        return signedness + format_range(len(signal))

    def _format_constants(self, attribute: str) -> Iterator[str]:
        """Yield the type, name and value of each named constant in use that has ``attribute``."""
        for signal in sorted(self.scope.constants.values(), key=lambda signal: signal.duid):
            if attribute in signal.attrs:
                value = format_signed_literal(signal.init)
                yield f"{self._format_type(signal)}{self.scope.get_name(signal)} = {value}"

    def _prepend_wires(self, lines: Iterable[str]) -> list[str]:
        """Return ``lines`` after the declarations of the intermediate wires that they use."""
        lines = list(lines)
        wires, self.formatter.wires = self.formatter.wires, []
        return [*wires, *lines]

    def _format_instance(self, child: ModuleInstance, module: ModuleDefinition) -> Iterator[str]:
        formatter = self.formatter
        formatter.target = name = self.scope.namespace.allocate(child.name, "part", suffix="_unit")
        values = ", ".join(
            f".{parameter}({format_literal(child.get_counterpart(register).init, len(register))})"
            for parameter, register in module.parameters.items()
        )
        pins = []
        for pin, port in module.ports.items():
            connection = formatter.format_bits(child.get_counterpart(port.signal))
            pins.append(f"  .{pin}({strip_parentheses(connection)})")
        yield f"{module.name} #({values}) {name} (" if values else f"{module.name} {name} ("
        yield from (*(f"{pin}," for pin in pins[:-1]), pins[-1], ");")

    def _format_initializers(self, registers: Iterable[Signal], operator: str) -> Iterator[str]:
        """Yield an indented assignment of its initial value to each of ``registers``."""
        for register in registers:
            initial_value = self._init_parameters.get(
                id(register), Const(register.init, register.shape())
            )
            value = self.formatter.format_right_hand_side(initial_value, 0, len(register), register)
            yield f"  {self.scope.get_name(register)} {operator} {value};"

    def _format_domain(
        self, domain: str, assignments: list[Assignment], registers: list[list[Assignment]]
    ) -> list[str]:
        """Return the ``always`` block of ``domain``. The reset is last, so it takes priority."""
        lines = list(verilog_statements.format_clocked_statements(self.formatter, assignments))
        reset = self.instance.domains[domain].rst
        reset_registers = [group[0].signal for group in registers if not group[0].signal.reset_less]
        if (
            reset_registers
            and reset is not None
            and not isinstance(self.scope.resolve(reset), Const)
        ):
            lines += verilog_statements.format_if_statement(
                self.formatter, reset, list(self._format_initializers(reset_registers, "<="))
            )
        return verilog_statements.format_always_block(self.formatter, domain, lines)


def _group_by_signal(assignments: Iterable[Assignment]) -> list[list[Assignment]]:
    groups: defaultdict[int, list[Assignment]] = defaultdict(list)
    for assignment in assignments:
        groups[id(assignment.signal)].append(assignment)
    return list(groups.values())


def _format_heading(instance: ModuleInstance) -> str:
    """Return the first paragraph of the component's docstring, and any module attribute."""
    docstring = type(instance.source).__doc__ if instance.source else None
    summary = re.sub(r":\w+:(?=`)|`", "", cleandoc(docstring or "").split("\n\n")[0])
    # Amaranth has no attributes for modules, so this one on a signal marks its module.
    keeps_hierarchy = any(
        "keep_hierarchy" in assignment.signal.attrs for assignment in instance.assignments
    )
    lines = [f"// {line}" for line in wrap(summary, MAX_LINE_LENGTH - 3)]
    if keeps_hierarchy:
        lines.append("(* keep_hierarchy *)")
    return "".join(f"{line}\n" for line in lines)


def _wrap_line(line: str) -> str:
    if len(line) <= MAX_LINE_LENGTH - 2:
        return f"  {line}"
    indent = " " * (len(line) - len(line.lstrip()) + 6)
    lines = wrap(
        f"  {line}",
        MAX_LINE_LENGTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines)
