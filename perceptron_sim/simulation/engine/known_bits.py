"""Known-bits analysis: propagates the known bits of some nodes through one cycle's expressions."""

from typing import NamedTuple

from ...support.graph_traversal import StackSafeCache
from .expression_graph import BINARY_OPERATIONS, Node, compute_integer_range


class KnownBits(NamedTuple):
    """A partially known integer. The bits in ``unknown`` are undetermined, and 0 in ``ones``."""

    ones: int
    unknown: int = 0


ALL_UNKNOWN = KnownBits(0, -1)


class KnownBitsAnalysis:
    """Propagates ``given``: known bits of registers and of their comparisons with constants."""

    def __init__(self, given: dict[Node, KnownBits]) -> None:
        self._bits, self._has_no_assumptions = StackSafeCache(self._compute_bits), not given
        self._bits.update(given)
        self._equality_tests = {
            (node.args[0], node.args[1].value): bits
            for node, bits in given.items()
            if node.op == "eq"
        }

    def get_constant(self, node: Node) -> int | None:
        """Return the value of ``node`` if all its bits are known, and otherwise None."""
        if self._has_no_assumptions:  # the expression graph has already folded all constants
            return node.value
        ones, unknown = self.get_known_bits(node)
        return None if unknown else ones

    def resolve_selects(self, node: Node) -> Node:
        """Return the operand that ``node`` equals after bypassing selects with known conditions."""
        while node.op == "select" and (condition := self.get_constant(node.args[0])) is not None:
            node = node.args[1 if condition else 2]
        return node

    def get_known_bits(self, node: Node) -> KnownBits:
        return self._bits[node]

    def _compute_bits(self, node: Node) -> KnownBits:
        ones, unknown = self._propagate_bits(node)
        range_mask = -1 if node.range.low < 0 else (1 << node.range.high.bit_length()) - 1
        return KnownBits(ones & ~unknown, unknown & range_mask)

    def _propagate_bits(self, node: Node) -> KnownBits:
        op = node.op
        if op == "const":
            return KnownBits(node.range.low)
        if op in ("register", "row", "feed", "cycle"):
            return ALL_UNKNOWN
        if (selected := self.resolve_selects(node)) is not node:
            return self.get_known_bits(selected)
        if op == "wrap":
            value_range = compute_integer_range(*node.detail)
            size = value_range.high - value_range.low + 1
            return KnownBits(
                *(
                    (n - value_range.low) % size + value_range.low
                    for n in self.get_known_bits(node.args[0])
                )
            )

        a, b = map(self.get_known_bits, node.args[-2:])
        any_unknown = a.unknown | b.unknown
        match op:
            case "select":
                return KnownBits(a.ones, any_unknown | a.ones ^ b.ones)
            case "and":
                return KnownBits(
                    a.ones & b.ones, any_unknown & (a.ones | a.unknown) & (b.ones | b.unknown)
                )
            case "or":
                return KnownBits(a.ones | b.ones, any_unknown & ~(a.ones | b.ones))
            case "xor":
                return KnownBits(a.ones ^ b.ones, any_unknown)
            case "shl" if not b.unknown:
                return KnownBits(a.ones << b.ones, a.unknown << b.ones)
            case "ashr" if not b.unknown:
                return KnownBits(a.ones >> b.ones, a.unknown >> b.ones)
            case "eq" if (a.ones ^ b.ones) & ~any_unknown:
                return KnownBits(0)
            case "eq" if any_unknown and not b.unknown:
                return self._equality_tests.get(
                    (self.resolve_selects(node.args[0]), b.ones), ALL_UNKNOWN
                )
        return ALL_UNKNOWN if any_unknown else KnownBits(int(BINARY_OPERATIONS[op](a.ones, b.ones)))
