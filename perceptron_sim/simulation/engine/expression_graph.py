"""An expression graph over unbounded integers, with the value range of each node.

Hardware has arbitrary widths, and a CPU has a few fast ones. Range analysis lets each value live in
a machine word, and removes every truncation and extension that cannot change it.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from perceptron_hdl import Range

from ...support.graph_traversal import traverse_postorder

BINARY_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "eq": operator.eq,
    "slt": operator.lt,
    "smin": min,
    "smax": max,
}


@dataclass(eq=False, slots=True)
class Node:
    """The operation ``op`` applied to ``args``.

    ``op`` is one of ``BINARY_OPERATIONS``, ``const``, ``ashr``, ``select``, ``wrap`` (to the width
    and signedness in ``detail``), ``cycle`` (the index within a batch), or a read of a
    ``register``, a memory ``row`` or a ``feed``.

    ``bits`` is the width of the machine integer that holds the value, signed unless it is 1.
    """

    op: str
    args: tuple[Node, ...]
    range: Range
    detail: Any = None
    bits: int = field(init=False)

    def __post_init__(self) -> None:
        self.bits = compute_register_width(self.range)

    @property
    def value(self) -> int | None:
        return self.range.low if self.op == "const" else None

    def is_within(self, limits: Range) -> bool:
        return limits.low <= self.range.low and self.range.high <= limits.high


def compute_register_width(values: Range) -> int:
    """Return the width of the machine integer that holds a node with the range ``values``."""
    return 1 if values.low >= 0 and values.high <= 1 else round_up_to_word_width(values.signed_bits)


def round_up_to_word_width(bit_count: int) -> int:
    """Return 32, or the smallest multiple of 64 that is at least ``bit_count``."""
    return 32 if bit_count <= 32 else -(-bit_count // 64) * 64


def sort_topologically(roots: Iterable[Node]) -> list[Node]:
    """Return ``roots`` and all nodes that they depend on, each after its arguments."""
    return traverse_postorder(roots, operator.attrgetter("args"))


def compute_integer_range(width: int, signed: bool) -> Range:
    low = -(1 << width - 1) if signed else 0
    return Range(low, low + (1 << width) - 1)


class ExpressionGraph:
    """Creates nodes, with constant folding, peephole simplification and hash consing."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def intern_node(
        self, op: str, args: tuple[Node, ...], values: Range, detail: Any = None
    ) -> Node:
        if values.low == values.high:
            op, args, detail = "const", (), values.low
        key = (op, args, detail)
        if key not in self._nodes:
            self._nodes[key] = Node(op, args, values, detail)
        return self._nodes[key]

    def make_constant(self, value: int) -> Node:
        return self.intern_node("const", (), Range.from_value(int(value)))

    def apply(self, op: str, a: Node, b: Node | int) -> Node:
        b = self.make_constant(b) if isinstance(b, int) else b
        if a.value is not None and b.value is not None:
            return self.make_constant(BINARY_OPERATIONS[op](a.value, b.value))
        if a.value is not None and op in ("add", "mul", "and", "or", "xor", "eq"):
            a, b = b, a
        return self._simplify(op, a, b) or self.intern_node(
            op, (a, b), _compute_result_range(op, a.range, b.range)
        )

    def _simplify(self, op: str, a: Node, b: Node) -> Node | None:
        if b.value == 0 and op in ("add", "sub", "or", "xor", "shl"):
            return a
        if b.value == 1 and (op == "mul" or (a.bits == 1 and op in ("and", "eq"))):
            return a
        if b.value == 1 and op == "or" and a.bits == 1:
            return b
        if op == "eq" and a is b:
            return self.make_constant(1)
        if op == "mul" and 1 in (a.bits, b.bits):
            bit, other = (a, b) if a.bits == 1 else (b, a)
            return self.select(bit, other, self.make_constant(0))
        return self._match_add_subtract(a, b) if op == "add" else None

    def _match_add_subtract(self, total: Node, carry: Node) -> Node | None:
        """Rewrite an adder-subtractor, ``w + (x or ~x) + carry``, as ``w + x * sign``."""
        if total.op != "add" or total.args[1].op != "select":
            return None
        w, (is_addition, x, complement) = total.args[0], total.args[1].args
        if carry is not self.invert(is_addition) or complement is not self.apply("xor", x, -1):
            return None
        return self.apply(
            "add",
            w,
            self._multiply_by_sign(
                x, self.select(is_addition, self.make_constant(1), self.make_constant(-1))
            ),
        )

    def _make_sign(self, negative: Node, nonzero: Node) -> Node:
        """Return −1, 1 or 0. If both flags are bits of a 2-bit ``x``, use ``max(x, -1)``."""
        if negative.op == "slt" and negative.args[1].value == 0:
            x = negative.args[0]
            if x.is_within(compute_integer_range(2, True)) and nonzero is self.wrap(x, 1, False):
                return self.apply("smax", x, -1)
        return self.select(negative, self.make_constant(-1), nonzero)

    def _multiply_by_sign(self, x: Node, sign: Node) -> Node:
        """Return ``x * sign``, with any select moved into the sign, which lanes can often share."""
        if x.op == "select" and x.args[2].value == 0:
            x, sign = x.args[1], self.select(x.args[0], sign, x.args[2])
        return self.apply("mul", x, sign)

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        if condition.value is not None or a is b:
            return b if condition.value == 0 else a
        negated = a.op == "sub" and a.args[0].value == 0
        if negated and b.op == "select" and b.args[1:] == a.args[::-1]:  # one of −x, x and 0
            return self._multiply_by_sign(a.args[1], self._make_sign(condition, b.args[0]))
        return self._match_saturation(condition, a, b) or self.intern_node(
            "select", (condition, a, b), a.range | b.range
        )

    def _match_saturation(self, overflow: Node, bound: Node, truncated: Node) -> Node | None:
        """Match a select that saturates on overflow, and rewrite it with ``smin`` and ``smax``."""
        if truncated.op != "wrap" or bound.op != "select":
            return None
        (untruncated,), low, high = (
            truncated.args,
            self.make_constant(truncated.range.low),
            self.make_constant(truncated.range.high),
        )
        if overflow is not self.invert(self.apply("eq", truncated, untruncated)):
            return None
        if bound.args != (self.apply("slt", untruncated, 0), low, high):
            return None
        return self.apply("smin", self.apply("smax", untruncated, low), high)

    def invert(self, bit: Node) -> Node:
        return self.apply("xor", bit, 1)

    def shift_right(self, a: Node, amount: Node | int) -> Node:
        """Return ``a >> amount``. The amount is capped: oversized shifts are undefined."""
        amount = self.make_constant(amount) if isinstance(amount, int) else amount
        max_shift = self.make_constant(a.range.signed_bits - 1)
        capped = self.select(self.apply("slt", max_shift, amount), max_shift, amount)
        bounds = Range(
            min(amount.range.low, max_shift.range.low), min(capped.range.high, max_shift.range.low)
        )
        if capped.value == 0:
            return a
        return self.intern_node("ashr", (a, capped), _compute_result_range("ashr", a.range, bounds))

    def extract_bit(self, a: Node, bit_index: int) -> Node:
        """Return one bit of ``a``. A register's bits all get one form, to vectorize."""
        if a.op != "register" or a.bits == 1 or a.range.low < 0:
            return self.wrap(self.shift_right(a, bit_index), 1, False)
        shifted = self.intern_node("ashr", (a, self.make_constant(bit_index)), a.range)
        return self.intern_node("wrap", (shifted,), Range(0, 1), (1, False))

    def reduce_balanced(self, op: str, nodes: list[Node], empty: int = 0) -> Node:
        """Return ``op`` applied to all ``nodes`` as a balanced tree, or ``empty`` without nodes."""
        if len(nodes) <= 1:
            return nodes[0] if nodes else self.make_constant(empty)
        half = len(nodes) // 2
        return self.apply(
            op, self.reduce_balanced(op, nodes[:half]), self.reduce_balanced(op, nodes[half:])
        )

    def wrap(self, a: Node, width: int, signed: bool) -> Node:
        """Return the low ``width`` bits of ``a``, interpreted as a signed or unsigned integer."""
        limits = compute_integer_range(width, signed)
        if a.is_within(limits):
            return a
        if a.value is not None:
            return self.make_constant((a.value - limits.low) % (1 << width) + limits.low)
        if a.op == "wrap" and a.detail[0] >= width:
            return self.wrap(a.args[0], width, signed)
        if (width, signed) == (1, False) and a.op == "ashr" and a.range == Range(-1, 0):
            return self.apply("slt", a.args[0], 0)
        return self.intern_node("wrap", (a,), limits, (width, signed))


def _compute_result_range(op: str, a: Range, b: Range) -> Range:
    match op:
        case "add":
            return a + b
        case "sub":
            return a - b
        case "mul":
            return a * b
        case "shl":
            return a * Range(1 << b.low, 1 << b.high)
        case "ashr":
            return Range(a.low >> b.low, a.high >> b.low) | Range(a.low >> b.high, a.high >> b.high)
        case "smin" | "smax":
            return Range(BINARY_OPERATIONS[op](a.low, b.low), BINARY_OPERATIONS[op](a.high, b.high))
        case "eq":
            return Range(0, int(a.low <= b.high and b.low <= a.high))
        case "slt":
            return Range(int(a.high < b.low), int(a.low < b.high))
        case "and" if max(a.low, b.low) >= 0:
            return Range(0, min(side.high for side in (a, b) if side.low >= 0))
    shape = (a | b).shape
    return compute_integer_range(shape.width, shape.signed)
