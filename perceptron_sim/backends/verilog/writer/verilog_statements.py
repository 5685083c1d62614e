"""Formats assignments and memories as lines of Verilog.

Combinational logic is written as continuous assignments, because an ``always @*`` block stays X in
a simulator until one of its inputs changes.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from amaranth.hdl import Const, MemoryInstance, Value, _ast

from .module_instances import Assignment
from .verilog_expressions import (
    ExpressionFormatter,
    format_concatenation,
    format_literal,
    format_range,
    strip_parentheses,
)

type Cases = dict[int, list[Assignment]]


def format_continuous_assignment(
    formatter: ExpressionFormatter, assignments: Sequence[Assignment]
) -> str:
    """Return one ``assign`` that is equivalent to all ``assignments``, which share a signal."""
    signal = assignments[0].signal
    formatter.target = name = formatter.scope.get_name(signal)
    boundaries = sorted(
        {0, len(signal), *(boundary for w in assignments for boundary in (w.start, w.stop))}
    )
    parts = []
    for low, high in pairwise(boundaries):
        covering = [
            assignment for assignment in assignments if assignment.start <= low < assignment.stop
        ]
        parts.append(
            (_fold_assignments(covering, 0, Const(signal.init >> low), low), 0, high - low)
        )
    if len(parts) == 1:
        return f"assign {name} = {formatter.format_right_hand_side(*parts[0], signal)};"
    concatenation = format_concatenation(formatter.format_bits(*part) for part in parts)
    return f"assign {name} = {strip_parentheses(concatenation)};"


def format_clocked_statements(
    formatter: ExpressionFormatter, assignments: Sequence[Assignment], depth: int = 0
) -> Iterator[str]:
    """Yield the body of an ``always`` block, for ``assignments`` inside ``depth`` switches."""
    for switch, group, cases in _group_by_switch(assignments, depth):
        if switch is None:
            yield from (_format_nonblocking(formatter, assignment) for assignment in group)
            continue
        formatter.target = formatter.scope.get_name(group[0].signal)
        bodies = [
            (
                patterns,
                indent_lines(format_clocked_statements(formatter, cases.get(case, []), depth + 1)),
            )
            for case, (patterns, _, _) in enumerate(switch.cases[: max(cases) + 1])
            if patterns != ()
        ]
        has_no_wildcards = not any(
            "-" in pattern for patterns, _ in bodies for pattern in patterns or ()
        )
        format_switch = (
            _format_case if has_no_wildcards and len(switch.test) > 1 else _format_if_chain
        )
        yield from format_switch(formatter, switch.test, bodies)


def format_memory(
    formatter: ExpressionFormatter, name: str, memory: MemoryInstance
) -> Iterator[str]:
    """Yield a memory and its ports, in the form that synthesis tools infer as block RAM."""
    formatter.target = name = formatter.scope.namespace.allocate(name, "memory")
    formatter.lint_waivers.add("WIDTH")  # an address can be wider than the depth requires
    width, initial_words = len(memory._read_ports[0]._data), list(memory._data.init._raw)
    attributes = "".join(
        f"(* {key} = {_format_attribute(value)} *) " for key, value in memory._attrs.items()
    )
    yield f"{attributes}reg {format_range(width)}{name} [0:{len(initial_words) - 1}];"
    if len(set(initial_words)) == 1:
        i = formatter.scope.namespace.allocate(f"{name}_row", "row")
        yield f"integer {i};"
        yield f"initial for ({i} = 0; {i} < {len(initial_words)}; {i} = {i} + 1)"
        yield f"  {name}[{i}] = {format_literal(initial_words[0], width)};"
    else:
        rows = (
            f"{name}[{row}] = {format_literal(data, width)};"
            for row, data in enumerate(initial_words)
        )
        yield from ("initial begin", *indent_lines(rows), "end")

    def format_word(address: Value) -> str:
        return f"{name}[{strip_parentheses(formatter.format_bits(address))}]"

    def format_stores(index: int, target: str, condition: Value) -> Iterator[str]:
        """Yield the assignments of a write port's enabled data lanes to ``target``."""
        port = memory._write_ports[index]
        for part, enable in enumerate(port._en):
            low, high = part * port._granularity, (part + 1) * port._granularity
            enabled = enable if isinstance(condition, Const) else enable & condition
            data = formatter.format_right_hand_side(port._data, low, high - low)
            destination = formatter.format_bit_select(target, port._data, low, high)
            guard = strip_parentheses(formatter.format_bits(enabled))
            yield f"if ({guard}) {destination} <= {data};"

    for index, port in enumerate(memory._write_ports):
        yield from format_always_block(
            formatter, port._domain, list(format_stores(index, format_word(port._addr), Const(1)))
        )
    for port in memory._read_ports:
        data = formatter.scope.get_name(port._data)
        if port._domain == "comb":
            yield f"assign {data} = {format_word(port._addr)};"
            continue
        lines = [f"{data} <= {format_word(port._addr)};"]
        for index in port._transparent_for:
            lines += format_stores(index, data, memory._write_ports[index]._addr == port._addr)
        yield from format_always_block(
            formatter, port._domain, format_if_statement(formatter, port._en, indent_lines(lines))
        )


def format_always_block(
    formatter: ExpressionFormatter, domain: str, lines: Iterable[str]
) -> list[str]:
    clock = formatter.format_bits(formatter.scope.instance.domains[domain].clk)
    return [f"always @(posedge {clock}) begin", *indent_lines(lines), "end"]


def format_if_statement(
    formatter: ExpressionFormatter, condition: Value, body: list[str]
) -> Iterator[str]:
    return _format_if_chain(formatter, condition, [(("1",), body)])


def indent_lines(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def _group_by_switch(
    assignments: Sequence[Assignment], depth: int
) -> Iterator[tuple[_ast.Switch | None, list[Assignment], Cases]]:
    """Yield each run of ``assignments`` that share a switch at ``depth``, or have none."""
    for _, run in groupby(
        assignments, lambda w: id(w.branches[depth][0]) if len(w.branches) > depth else 0
    ):
        group = list(run)
        cases: Cases = {}
        if len(group[0].branches) == depth:
            yield None, group, cases
            continue
        for assignment in group:
            cases.setdefault(assignment.branches[depth][1], []).append(assignment)
        yield group[0].branches[depth][0], group, cases


def _fold_assignments(
    assignments: Sequence[Assignment], depth: int, value: Value, low: int
) -> Value:
    """Return a signal's bits from ``low`` up after ``assignments``, given its prior ``value``."""
    for switch, group, cases in _group_by_switch(assignments, depth):
        if switch is None:
            last = group[-1]
            shift = last.offset + low - last.start
            value = last.value.shift_right(shift) if shift else last.value
        else:
            choices = [
                (patterns, _fold_assignments(cases.get(case, []), depth + 1, value, low))
                for case, (patterns, _, _) in enumerate(switch.cases[: max(cases) + 1])
            ]
            rest = [] if choices[-1][0] is None else [(None, value)]
            value = _ast.SwitchValue(switch.test, [*choices, *rest])
    return value


def _format_nonblocking(formatter: ExpressionFormatter, assignment: Assignment) -> str:
    formatter.target = name = formatter.scope.get_name(assignment.signal)
    value = formatter.format_right_hand_side(
        assignment.value, assignment.offset, assignment.stop - assignment.start, assignment.signal
    )
    target = formatter.format_bit_select(name, assignment.signal, assignment.start, assignment.stop)
    return f"{target} <= {value};"


type Bodies = Sequence[tuple[Sequence[str] | None, list[str]]]


def _format_if_chain(formatter: ExpressionFormatter, test: Value, bodies: Bodies) -> Iterator[str]:
    for index, (patterns, body) in enumerate(bodies):
        condition = (
            ""
            if patterns is None
            else f"if ({strip_parentheses(formatter.format_match(test, patterns))}) "
        )
        yield f"{'end else ' if index else ''}{condition}begin"
        yield from body
        if patterns is None:
            break
    yield from ["end"] if bodies else []


def _format_case(formatter: ExpressionFormatter, test: Value, bodies: Bodies) -> Iterator[str]:
    test = formatter.scope.resolve(test)
    yield f"case ({strip_parentheses(formatter.format_bits(test))})"
    for patterns, body in (*bodies, (None, [])):
        labels = ", ".join(
            formatter.format_constant(int(pattern, 2), test) for pattern in patterns or ()
        )
        label = labels or "default"
        yield from indent_lines([f"{label}: begin", *body, "end"] if body else [f"{label}: ;"])
        if patterns is None:
            break
    yield "endcase"


def _format_attribute(value: object) -> str:
    return str(int(value)) if isinstance(value, int) else f'"{value}"'
