"""Parser for the statements of a circuit file: ports, blocks and assignments."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ....data.cell_parsing import quote_text
from ....logic.expression_syntax import (
    GATES,
    REFERENCE,
    ExpressionSyntaxError,
    Token,
    create_reference_token,
    create_syntax_error,
)
from ..format_detection import ASSIGNMENT_PATTERN, DELAY_KEYWORD, is_circuit_text
from ..source_netlist import LineError, annotate_errors_with_line, check_port_count

MAX_ASSIGNED_SIGNALS = 20_000
MAX_CHARACTERS = 1_000_000

_RESERVED_WORDS = ("and", "or", "xor", "not", "true", "false")
_CONTINUATION_CHARACTERS = tuple(",+-*|&^(")
_PORT_DECLARATION = re.compile(r"(?i)(input|output)s?\b\s*+:?([^=]*+)")
_BLOCK_HEADER = re.compile(r"(?i)block\s+(\w+)\s*\(([^()]*)\)\s*(?:->|→)\s*+\(?([^()]*+)\)?")
_FUNCTION_HEADER = re.compile(r"([^(),]+)\(([^()]*)\)\s*")
_LIST_ITEM = re.compile(rf"\s*+{REFERENCE}\s*+(?:,|$|(?<=\s))")

type PortList = list[tuple[int, Token]]
"""The line and the name of each port."""


@dataclass(frozen=True)
class Statement:
    """The ``text`` of a statement that starts on ``line``, with its continuation lines joined.

    ``continuations`` holds the offset in ``text`` and the line number of each continuation line.
    """

    line: int
    text: str
    continuations: tuple[tuple[int, int], ...] = ()

    def find_line(self, offset: int) -> int:
        """Return the source line of the character at ``offset`` in ``text``."""
        count = bisect_right(self.continuations, offset, key=lambda item: item[0])
        return self.continuations[count - 1][1] if count else self.line

    @contextmanager
    def annotate_errors(self) -> Iterator[None]:
        """Add a line to each ``ValueError``: that of a syntax error's offset, or else the first."""
        with annotate_errors_with_line(self.line):
            try:
                yield
            except ExpressionSyntaxError as error:
                raise LineError(self.find_line(error.offset), str(error)) from None


@dataclass(frozen=True)
class Assignment:
    """``targets = statement.text[start:]``. The form ``F(A, B) = …`` also lists ``variables``."""

    statement: Statement
    start: int
    targets: list[Token]
    variables: list[Token]

    @property
    def text(self) -> str:
        return self.statement.text


@dataclass
class Block:
    """A block, or the top-level circuit. Its ports are None if no statement declares them."""

    name: str = ""
    line: int = 1
    inputs: PortList | None = None
    outputs: PortList | None = None
    assignments: list[Assignment] = field(default_factory=list)


def parse_blocks(text: str) -> tuple[Block, dict[str, Block]]:
    """Return the top-level circuit in ``text``, and the blocks by name."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a circuit file has at most {MAX_CHARACTERS:,} characters")
    circuit = block = Block()
    blocks: dict[str, Block] = {}
    statements = list(_split_statements(text))
    for statement in statements:
        with statement.annotate_errors():
            if declaration := _PORT_DECLARATION.fullmatch(statement.text):
                if block is not circuit:
                    raise ValueError(f"{block.name} has its ports on line {block.line}; add `end`")
                ports = _parse_ports(statement, *declaration.span(2))
                if declaration[1].lower() == "input":
                    circuit.inputs = _append_ports(circuit.inputs, ports)
                else:
                    circuit.outputs = _append_ports(circuit.outputs, ports)
            elif equals := ASSIGNMENT_PATTERN.search(statement.text):
                block.assignments.append(_parse_assignment(statement, equals.start()))
                check_assigned_signal_count(len(block.assignments))
            elif statement.text.split()[0].lower() == "block":
                if block is not circuit:
                    raise ValueError(f"the block {block.name} on line {block.line} has no `end`")
                block = _parse_block_header(statement, blocks)
                blocks[block.name] = block
            elif statement.text.lower() == "end" and block is not circuit:
                block = circuit
            elif len(statements) == 1 and is_circuit_text(statement.text):
                circuit.assignments.append(Assignment(statement, 0, [Token("name", "y", 0)], []))
            else:
                expected = "expected input, output, block or a line such as y = nand(a, b)"
                raise ValueError(f"{expected}, not {quote_text(statement.text)}")
    if block is not circuit:
        raise LineError(block.line, f"the block {block.name} has no `end`")
    if not circuit.assignments and not circuit.outputs:
        hint = f"; use a block, as in y = {next(iter(blocks))}(a, b)" if blocks else ""
        raise ValueError(f"the circuit assigns nothing{hint}")
    return circuit, blocks


def check_assigned_signal_count(count: int) -> None:
    if count > MAX_ASSIGNED_SIGNALS:
        raise ValueError(
            f"the circuit passes the limit of {MAX_ASSIGNED_SIGNALS:,} assigned signals"
        )


def _split_statements(text: str) -> Iterator[Statement]:
    """Split ``text`` at semicolons, and at line breaks that follow no comma or operator."""
    fragments: list[tuple[int, str]] = []
    for line, line_text in enumerate([*text.split("\n"), ";"], 1):
        code = re.split("#|//", line_text, maxsplit=1)[0]
        for index, fragment in enumerate(map(str.strip, code.split(";"))):
            if index and fragments:
                yield _join_fragments(fragments)
                fragments = []
            if fragment:
                fragments.append((line, fragment))
        if fragments and not fragments[-1][1].endswith(_CONTINUATION_CHARACTERS):
            yield _join_fragments(fragments)
            fragments = []


def _join_fragments(fragments: list[tuple[int, str]]) -> Statement:
    starts, offset = [], 0
    for line, fragment in fragments:
        starts.append((offset, line))
        offset += len(fragment) + 1
    text = " ".join(fragment for _, fragment in fragments)
    return Statement(fragments[0][0], text, tuple(starts[1:]))


def _append_ports(ports: PortList | None, new_ports: PortList) -> PortList:
    ports = [*(ports or ()), *new_ports]
    if new_ports:
        check_port_count(len(ports), new_ports[0][0])
    return ports


def _parse_assignment(statement: Statement, equals_offset: int) -> Assignment:
    text = statement.text
    if header := _FUNCTION_HEADER.fullmatch(text, 0, equals_offset):
        targets = _parse_names(text, *header.span(1))
        variables = _parse_names(text, *header.span(2))
    else:
        targets, variables = _parse_names(text, 0, equals_offset), []
    if not targets:
        raise create_syntax_error(text, 0, "expected a name")
    if len(targets) > 1 and "," not in text[:equals_offset]:
        raise create_syntax_error(text, targets[1].offset, "expected = after one name")
    return Assignment(statement, equals_offset + 1, targets, variables)


def _parse_block_header(statement: Statement, blocks: dict[str, Block]) -> Block:
    header = _BLOCK_HEADER.fullmatch(statement.text.removesuffix(":").rstrip())
    if not header or not header[1].isidentifier() or not header[3].strip():
        raise ValueError("a block starts like this: block half_adder(a, b) -> sum, carry")
    name = header[1]
    if name.lower() in (*GATES, DELAY_KEYWORD):
        raise ValueError(f"{name} is built in; give the block another name")
    if name in blocks:
        raise ValueError(f"the block {name} is defined twice, here and on line {blocks[name].line}")
    inputs, outputs = (_parse_ports(statement, *header.span(group)) for group in (2, 3))
    return Block(name, statement.line, inputs, outputs)


def _parse_ports(statement: Statement, start: int, end: int) -> PortList:
    names = _parse_names(statement.text, start, end)
    ports = [(statement.find_line(name.offset), name) for name in names]
    for line, name in ports:
        if len(name.bits) == 2 and name.bits[0] < name.bits[1]:
            descending = name._replace(bits=name.bits[::-1])
            raise LineError(line, f"list a bus with its top bit first: {descending.source_text}")
    return ports


def _parse_names(text: str, start: int, end: int) -> list[Token]:
    """Parse the names and buses in ``text[start:end]``, separated by commas or spaces."""
    names = []
    offset, end = start, start + len(text[start:end].rstrip())
    while offset < end:
        item = _LIST_ITEM.match(text, offset, end)
        if not item or not item["name"].isidentifier():
            offset = end - len(text[offset:end].lstrip())
            raise create_syntax_error(text, offset, "expected a name such as a, a[0] or a[3:0]")
        if item["name"].lower() in _RESERVED_WORDS:
            raise create_syntax_error(text, item.start("name"), f"{item['name']} cannot be a name")
        names.append(create_reference_token(item))
        offset = item.end()
    return names
