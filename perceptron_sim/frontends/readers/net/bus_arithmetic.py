"""Unsigned ``+``, ``-`` and ``*`` on buses, modulo the width of the assigned bus.

A chain of operators accumulates its bits by column, and one tree of full adders reduces them. A
full adder maps to two neurons.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....logic.aig import FALSE, TRUE, Aig, Literal
from ....logic.expression_syntax import Token, create_syntax_error
from ..source_netlist import check_gate_count

MAX_ARITHMETIC_BITS = 256

type Bus = list[Literal]
"""A value of one or more bits, most significant first."""


@dataclass(frozen=True)
class ColumnSum:
    """The number ``constant + Σ 2**position · literal`` over the pairs in ``terms``."""

    terms: Sequence[tuple[int, Literal]]
    constant: int = 0

    @classmethod
    def from_bus(cls, bus: Bus) -> ColumnSum:
        return cls(list(enumerate(reversed(bus))))


def find_arithmetic_steps(
    text: str,
    steps: Sequence[Token],
    target_width: int,
    compute_width: Callable[[Token, list[int]], int],
) -> set[int]:
    """Return the indices of the arithmetic operators and numbers among the postfix ``steps``.

    ``+`` and ``*`` are arithmetic if they have a bus operand, are the outermost operator, or are an
    operand of arithmetic. Otherwise they are the OR and the AND of two bits.

    Parameters
    ----------
    text
        The statement, for error messages.
    target_width
        The width of the assigned bus. A statement that assigns one bit has no arithmetic.
    compute_width
        Returns the width of a step that is not arithmetic, given the widths of its operands.
    """
    if target_width == 1:
        return set()
    arithmetic: set[int] = set()
    parents: dict[int, int] = {}
    stack: list[tuple[int, int]] = []
    for index, step in enumerate(steps):
        operands = [stack.pop() for _ in range(step.operand_count)][::-1]
        parents |= {operand_index: index for operand_index, _ in operands}
        widths = [width for _, width in operands]
        needs_bus = step.text in ("+", "*") and (max(widths) > 1 or index == len(steps) - 1)
        if needs_bus or step.kind in ("-", "negate", "number"):
            arithmetic.add(index)
        stack.append((index, target_width if index in arithmetic else compute_width(step, widths)))
    for index in sorted(parents, reverse=True):
        if parents[index] in arithmetic and steps[index].text in ("+", "*"):
            arithmetic.add(index)

    if arithmetic and target_width > MAX_ARITHMETIC_BITS:
        raise ValueError(
            f"arithmetic assigns at most {MAX_ARITHMETIC_BITS} bits; got {target_width:,}"
        )
    for index in range(len(steps)):
        _check_operand(text, steps, index, parents.get(index), arithmetic)
    return arithmetic


def _check_operand(
    text: str, steps: Sequence[Token], index: int, parent_index: int | None, arithmetic: set[int]
) -> None:
    """Reject the step at ``index`` if its meaning as an operand of its parent is ambiguous."""
    step, is_arithmetic_operand = steps[index], parent_index in arithmetic
    if step.kind == "number" and not is_arithmetic_operand:
        problem = f"a number must be an operand of +, - or *; write ({step.text[:40]} + 0),"
        raise create_syntax_error(text, step.offset, problem)
    if is_arithmetic_operand and step.kind == "~" and steps[index - 1].kind in ("0", "1"):
        problem = "in arithmetic, an inverted constant has no width; write -1 for all ones,"
        raise create_syntax_error(text, step.offset, problem)
    if parent_index is None or step.is_parenthesized:
        return
    parent = steps[parent_index]
    are_infix = all(token.operand_count == 2 and token.kind != "call" for token in (step, parent))
    if are_infix and (index in arithmetic) != is_arithmetic_operand:
        first, second = sorted((step, parent), key=lambda token: token.offset)
        problem = (
            f"{first.text or '&'} next to {second.text or '&'} mixes arithmetic with logic; "
            "add brackets,"
        )
        raise create_syntax_error(text, second.offset, problem)


def apply_operator(aig: Aig, step: Token, operands: Sequence[ColumnSum], width: int) -> ColumnSum:
    """Return the value of the arithmetic ``step`` on ``operands``, modulo ``2**width``."""
    if step.kind == "number":
        return ColumnSum([], int(step.text, 0))
    if step.kind == "negate":
        return _negate(operands[0])
    left, right = operands
    if step.text == "*":
        return _multiply(aig, left, right, width)
    if step.kind == "-":
        right = _negate(right)
    return ColumnSum([*left.terms, *right.terms], left.constant + right.constant)


def reduce_to_bus(aig: Aig, value: ColumnSum, width: int) -> Bus:
    """Build the adders for ``value`` in ``aig``, and return its ``width`` low bits."""
    columns: list[deque[Literal]] = [deque() for _ in range(width + 1)]
    constant = value.constant
    for position, literal in value.terms:
        if literal == TRUE:
            constant += 1 << position
        elif literal != FALSE and position < width:
            columns[position].append(literal)
    for position, column in enumerate(columns[:width]):
        if constant >> position & 1:
            column.appendleft(TRUE)
        while len(column) > 1:
            a, b = column.popleft(), column.popleft()
            c = column.popleft() if column else FALSE
            difference = aig.xor(a, b)
            column.append(aig.xor(difference, c))
            columns[position + 1].append(aig.or_(aig.and_(a, b), aig.and_(difference, c)))
        check_gate_count(aig)
    return [column[0] if column else FALSE for column in reversed(columns[:width])]


def _negate(value: ColumnSum) -> ColumnSum:
    """Negate each bit by the identity ``-x = ~x - 1``."""
    offset = sum(1 << position for position, _ in value.terms)
    terms = [(position, literal ^ 1) for position, literal in value.terms]
    return ColumnSum(terms, -value.constant - offset)


def _multiply(aig: Aig, left: ColumnSum, right: ColumnSum, width: int) -> ColumnSum:
    left_bits, right_bits = (reduce_to_bus(aig, value, width)[::-1] for value in (left, right))
    partial_products = [
        (i + j, aig.and_(a, b))
        for i, a in enumerate(left_bits)
        for j, b in enumerate(right_bits[: width - i])
        if FALSE not in (a, b)
    ]
    check_gate_count(aig)
    return ColumnSum(partial_products)
