"""Name resolution within one block: its ports, its buses, and each assignment's operands."""

import difflib
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import chain

from perceptron_hdl.feature_maps import make_input_names

from ....data.cell_parsing import quote_text
from ....logic import TruthTable
from ....logic.expression_syntax import Token, tokenize
from ....logic.implicit_products import ImplicitProducts
from ....logic.minterms import is_minterm_list, parse_minterms
from ..format_detection import COMPARISON_PATTERN
from ..source_netlist import (
    MAX_PORTS,
    LineError,
    annotate_errors_with_line,
    check_signal_count,
    make_multiple_drivers_error,
)
from .inequality_parser import Inequality, parse_inequality
from .statement_parser import Assignment, Block, Statement

type Bits = list[str]
"""The names of a signal's bits, most significant first."""


@dataclass(frozen=True)
class ParsedAssignment:
    """An assignment with a parsed right side. An expression is a list of steps in postfix order."""

    statement: Statement
    targets: list[Bits]
    value: list[Token] | Inequality | TruthTable


class BlockScope:
    """A block in which every name is resolved, and is assigned exactly once.

    Attributes
    ----------
    inputs, outputs
        The bits of each port.
    definition_lines
        For each bit, the line that assigns it or declares it as an input.
    assignments
        The parsed assignments, in source order.
    """

    def __init__(self, block: Block, callables: Container[str]) -> None:
        self.block = block
        self._buses: dict[str, set[int]] = {}
        self._bus_bit_count = 0
        self.definition_lines: dict[str, int] = {}
        self._declared: set[str] = set()
        for line, name in self._iter_declarations():
            self._declare_name(line, name)

        self.inputs: list[Bits] = []
        for line, name in block.inputs or ():
            self.inputs.append(self._define_bits(line, name))
        targets = [
            [
                self._define_bits(assignment.statement.find_line(name.offset), name)
                for name in assignment.targets
            ]
            for assignment in block.assignments
        ]
        values = self._parse_values(callables, targets)
        self.assignments = [
            ParsedAssignment(assignment.statement, bits, value)
            for assignment, bits, value in zip(block.assignments, targets, values, strict=True)
        ]
        if block.inputs is None:
            self._infer_inputs()
        for line, name in self._iter_references():
            with annotate_errors_with_line(line):
                if unknown := [
                    bit for bit in self.resolve_bits(name) if bit not in self.definition_lines
                ]:
                    raise self._make_unknown_name_error(unknown[0])
        self.outputs = list(chain(*targets))
        if block.outputs is not None:
            self.outputs = [self._resolve_output(line, name) for line, name in block.outputs]

    def resolve_bits(self, name: Token) -> Bits:
        """Return the bits that a signal name or a bus slice refers to."""
        if name.bits:
            return [f"{name.text}[{index}]" for index in _get_bit_indices(name)]
        indices = sorted(self._buses.get(name.text, ()), reverse=True)
        return [f"{name.text}[{index}]" for index in indices] or [name.text]

    def _iter_declarations(self) -> Iterator[tuple[int, Token]]:
        yield from (*(self.block.inputs or ()), *(self.block.outputs or ()))
        for assignment in self.block.assignments:
            for name in (*assignment.targets, *assignment.variables):
                yield assignment.statement.find_line(name.offset), name

    def _declare_name(self, line: int, name: Token) -> None:
        self._declared.add(name.text)
        if name.bits:
            bus = self._buses.setdefault(name.text, set())
            self._bus_bit_count -= len(bus)
            with annotate_errors_with_line(line):
                bus.update(_get_bit_indices(name))
            self._bus_bit_count += len(bus)
            check_signal_count(self._bus_bit_count, line)

    def _define_bits(self, line: int, name: Token) -> Bits:
        bits = self.resolve_bits(name)
        for bit in bits:
            if bit in self.definition_lines:
                assigned = bit not in chain(*self.inputs)
                raise make_multiple_drivers_error(bit, self.definition_lines[bit], line, assigned)
            self.definition_lines[bit] = line
        check_signal_count(len(self.definition_lines), line)
        return bits

    def _parse_values(
        self, callables: Container[str], targets: list[list[Bits]]
    ) -> list[list[Token] | Inequality | TruthTable]:
        assignments = self.block.assignments
        minterm_lists = [
            assignment
            for assignment in assignments
            if is_minterm_list(assignment.text, assignment.start)
        ]
        expressions = {
            index: tokenize(
                assignment.text, assignment.start, callables, arithmetic=len(targets[index][0]) > 1
            )
            for index, assignment in enumerate(assignments)
            if not COMPARISON_PATTERN.search(assignment.text, assignment.start)
            and not is_minterm_list(assignment.text, assignment.start)
        }
        closed = self.block.inputs is not None
        products = ImplicitProducts(expressions.values(), self._declared, closed=closed)
        default_variables = [bit for bits in self.inputs for bit in bits]
        if not closed:  # Minterm lists share the inputs that the widest of them needs.
            tables = (
                self._parse_minterm_list(assignment, [])
                for assignment in minterm_lists
                if not assignment.variables
            )
            default_variables = list(
                make_input_names(max((table.input_count for table in tables), default=0))
            )

        values: list[list[Token] | Inequality | TruthTable] = []
        for index, assignment in enumerate(assignments):
            with assignment.statement.annotate_errors():
                if index in expressions:
                    values.append(products.parse_tokens(assignment.text, expressions[index]))
                elif is_minterm_list(assignment.text, assignment.start):
                    values.append(self._parse_minterm_list(assignment, default_variables))
                else:
                    values.append(parse_inequality(assignment.text, assignment.start))
        return values

    def _parse_minterm_list(self, assignment: Assignment, inputs: Bits) -> TruthTable:
        with assignment.statement.annotate_errors():
            names = [
                bit for name in assignment.variables for bit in self.resolve_bits(name)
            ] or inputs
            if len(set(names)) < len(names):
                raise ValueError("a variable is listed twice")
            return parse_minterms(assignment.text, assignment.start, names)

    def _iter_references(self) -> Iterator[tuple[int, Token]]:
        """Yield each name or slice that is read, with the first line that reads it."""
        seen = set()
        for parsed, assignment in zip(self.assignments, self.block.assignments, strict=True):
            for name in (*assignment.variables, *_get_referenced_names(parsed.value)):
                if name.source_text not in seen:
                    seen.add(name.source_text)
                    yield parsed.statement.find_line(name.offset), name

    def _infer_inputs(self) -> None:
        """Make the names that are read but never assigned the inputs, in order of first use."""
        assigned = {bit.partition("[")[0] for bit in self.definition_lines}
        first_use_lines: dict[str, int] = {}
        for line, name in self._iter_references():
            if (stem := name.text.partition("[")[0]) not in assigned:
                first_use_lines.setdefault(stem, line)
                self._declare_name(line, name)
        names = list(first_use_lines)
        if all(re.fullmatch(r"x[0-9]{1,9}", name) for name in names):
            names.sort(key=lambda name: int(name[1:]))
        self.inputs = [
            self._define_bits(first_use_lines[name], Token("name", name, 0)) for name in names
        ]

    def _resolve_output(self, line: int, name: Token) -> Bits:
        for bit in (bits := self.resolve_bits(name)):
            if bit not in self.definition_lines:
                raise LineError(line, f"the output {quote_text(bit)} is never assigned")
        return bits

    def _make_unknown_name_error(self, bit: str) -> ValueError:
        nearest = difflib.get_close_matches(bit, list(self.definition_lines)[:2000], n=1)
        hint = f"; did you mean {nearest[0]}?" if nearest and "[" not in bit else ""
        scope_text = f" in the block {self.block.name}" if self.block.name else ""
        return ValueError(
            f"unknown name {quote_text(bit)}: no input or line{scope_text} gives it{hint}"
        )


def _get_bit_indices(name: Token) -> range:
    first, last = name.bits[0], name.bits[-1]
    if abs(first - last) >= MAX_PORTS:
        raise ValueError(f"{name.source_text} passes the limit of {MAX_PORTS:,} bits")
    return range(first, last - 1, -1) if first >= last else range(first, last + 1)


def _get_referenced_names(value: list[Token] | Inequality | TruthTable) -> list[Token]:
    if isinstance(value, Inequality):
        return [signal for _, signal in value.terms]
    if isinstance(value, TruthTable):
        return [Token("name", name, 0) for name in value.names]
    return [step for step in value if step.kind == "name"]
