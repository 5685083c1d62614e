"""Bit-parallel evaluation of combinational logic, with 64 cycles in each machine word.

Every value is bit-blasted into a list of literals, and every operation into gates. Shifts, slices
and concatenations then cost nothing, and one NumPy call evaluates a gate for a block of cycles.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .expression_graph import Node, sort_topologically
from .simulation_bench import Array

type BitLiterals = list[int]
"""A two's complement number, least significant bit first. The last bit is the sign.

Each literal is twice the index of a gate, plus 1 if it is inverted. Gate 0 is the constant 0.
"""

MAX_MEAN_WIDTH = 5  # bits; above this, one NumPy call per multi-bit operation is faster
_SUPPORTED_OPS = {
    "const",
    "cycle",
    "feed",
    "wrap",
    "select",
    "add",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
}
_SUPPORTED_OPS |= {"eq", "slt"}
_LOW_BITS = np.uint64(0x0101_0101_0101_0101)
_BIT_INDICES = np.arange(8, dtype=np.uint64)[:, None]


def supports_bit_parallel(roots: Sequence[Node]) -> bool:
    """Return whether ``roots`` are narrow enough, and use only supported operations."""
    order = [
        node for node in sort_topologically(roots) if node.op not in ("const", "cycle", "feed")
    ]
    is_supported = all(
        node.op in _SUPPORTED_OPS or (node.op in ("shl", "ashr") and node.args[1].op == "const")
        for node in order
    )
    width = sum(node.range.signed_bits for node in order if node.op not in ("shl", "ashr"))
    return (
        is_supported and width <= MAX_MEAN_WIDTH * len(order) and all(n.bits <= 64 for n in roots)
    )


def _sign_extend(bits: BitLiterals, width: int) -> BitLiterals:
    return bits[:width] + bits[-1:] * (width - len(bits))


class _GateNetwork:
    """A structurally hashed gate network. A gate is a NumPy ufunc and two earlier gates."""

    def __init__(self) -> None:
        self.indices: dict[tuple[Any, ...], int] = {("zeros",): 0, ("ones",): 1}

    def intern_gate(self, *key: Any) -> int:
        """Return the literal of the gate ``key``, which is added if it is new."""
        return 2 * self.indices.setdefault(key, len(self.indices))

    def materialize(self, bit: int) -> int:
        """Return the index of a gate whose uninverted output equals the literal ``bit``."""
        return self.intern_gate(np.bitwise_xor, bit >> 1, 1) >> 1 if bit & 1 else bit >> 1

    def and_(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a <= 1 or a >> 1 == b >> 1:
            return b if a in (1, b) else 0
        if a & b & 1:
            return self.intern_gate(np.bitwise_or, a >> 1, b >> 1) ^ 1
        return self.intern_gate(np.bitwise_and, self.materialize(a), self.materialize(b))

    def or_(self, a: int, b: int) -> int:
        return self.and_(a ^ 1, b ^ 1) ^ 1

    def xor(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a <= 1 or a >> 1 == b >> 1:
            return a ^ b
        return self.intern_gate(np.bitwise_xor, a >> 1, b >> 1) ^ (a ^ b) & 1

    def add(
        self, a: BitLiterals, b: BitLiterals, width: int, *, subtract: bool = False
    ) -> BitLiterals:
        total, carry = [], int(subtract)
        for x, y in zip(_sign_extend(a, width), _sign_extend(b, width), strict=True):
            difference = self.xor(x, y ^ subtract)
            total.append(self.xor(difference, carry))
            carry = self.or_(self.and_(x, y ^ subtract), self.and_(difference, carry))
        return total

    def bit_blast(self, node: Node, args: list[BitLiterals]) -> BitLiterals:
        """Return at least the low bits of ``node`` that its range requires."""
        width = node.range.signed_bits
        match node.op, args:
            case "and" | "or" | "xor", [a, b]:
                combine = {"and": self.and_, "or": self.or_, "xor": self.xor}[node.op]
                return list(
                    map(combine, _sign_extend(a, width), _sign_extend(b, width), strict=True)
                )
            case "const", _:
                return [node.range.low >> bit_index & 1 for bit_index in range(width)]
            case "feed", _:
                feed, byte, size, _ = node.detail
                return [
                    self.intern_gate("feed", feed, byte + i // 8, i % 8) for i in range(8 * size)
                ]
            case "wrap", [a]:
                return a
            case "shl", [a, _]:
                return [0] * node.args[1].range.low + a
            case "ashr", [a, _]:
                return a[node.args[1].range.low :] or a[-1:]
            case "add" | "sub", [a, b]:
                return self.add(a, b, width, subtract=node.op == "sub")
            case "mul", [a, b]:
                product = [0]
                for bit_index, y in enumerate(_sign_extend(b, width)):
                    product = self.add(
                        product, [0] * bit_index + [self.and_(x, y) for x in a], width
                    )
                return product
            case "slt", [a, b]:
                return self.add(a, b, max(len(a), len(b)) + 1, subtract=True)[-1:]
            case "eq", [a, b]:
                equal, width = 1, max(len(a), len(b))
                for difference in map(
                    self.xor, _sign_extend(a, width), _sign_extend(b, width), strict=True
                ):
                    equal = self.and_(equal, difference ^ 1)
                return [equal]
            case "select", [[test, *_], a, b]:
                pairs = zip(_sign_extend(a, width), _sign_extend(b, width), strict=True)
                return [self.xor(y, self.and_(test, self.xor(x, y))) for x, y in pairs]
        return [0]  # a `cycle` node, which only selects the row that a feed reads


class BitParallelEvaluator:
    """Evaluates ``roots`` on up to ``block_size`` rows of the feeds at a time.

    Byte ``i`` of a gate's ``n`` bytes holds rows ``i``, ``n + i``, … ``7n + i``. Packing and
    unpacking this layout needs only shifts of whole words.
    """

    block_size = 1 << 16

    def __init__(self, roots: Sequence[Node]) -> None:
        gates, bits = _GateNetwork(), dict[Node, BitLiterals]()
        for node in sort_topologically(roots):
            low, width = (
                gates.bit_blast(node, [bits[arg] for arg in node.args]),
                node.range.signed_bits,
            )
            signed = node.range.low < 0
            bits[node] = _sign_extend(low, width) if signed else [*_sign_extend(low, width - 1), 0]
        results = [[gates.materialize(bit) for bit in bits[root]] for root in roots]

        # Slots are allocated in reverse order: a gate acquires one at its last use and releases it
        # at its definition. Feeds are loaded before any gate runs, so their slots are never reused
        # ones.
        loads = {gate: key[1:] for key, gate in gates.indices.items() if key[0] == "feed"}
        pinned = dict.fromkeys([0, 1, *(gate for result in results for gate in result)])
        slots = {gate: slot for slot, gate in enumerate(pinned)}
        self._slot_count, free_slots = len(slots), list[int]()
        self._steps: list[tuple[Callable[..., Any], int, int, int]] = []
        for (op, *args), gate in reversed(gates.indices.items()):
            if gate in slots and callable(op):
                for arg in (arg for arg in args if arg not in slots):
                    if free_slots and arg not in loads:
                        slots[arg] = free_slots.pop()
                    else:
                        slots[arg] = self._slot_count
                        self._slot_count += 1
                self._steps.append((op, slots[args[0]], slots[args[1]], slots[gate]))
                free_slots.append(slots[gate])
        self._steps.reverse()
        self._loads = [(slots[gate], *source) for gate, source in loads.items() if gate in slots]
        self._results = [[slots[gate] for gate in result] for result in results]
        self._word_count = 0

    def evaluate_rows(self, feeds: list[Array]) -> list[Array]:
        """Return a column for each root. ``feeds`` holds the byte rows of each feed."""
        row_count = len(feeds[0]) if feeds else 1
        if self._word_count != (word_count := -(-row_count // 64)):
            self._word_count, self._slot_values = (
                word_count,
                np.zeros((self._slot_count, word_count), np.uint64),
            )
            self._slot_values[1] = ~self._slot_values[0]
            slots = list(self._slot_values)
            self._calls = [(op, slots[a], slots[b], slots[out]) for op, a, b, out in self._steps]

        planes: dict[tuple[int, int], Array] = {}
        for slot, feed, byte, bit in self._loads:
            if (feed, bit) not in planes:
                planes[feed, bit] = _pack_bit_plane(feeds[feed], bit, word_count)
            self._slot_values[slot].view(np.uint8)[:] = planes[feed, bit][:, byte]
        for op, a, b, out in self._calls:
            op(a, b, out)
        return [self._unpack_integer(slots)[:row_count] for slots in self._results]

    def _unpack_integer(self, slots: list[int]) -> Array:
        def unpack_bit(slot: int) -> Array:
            return np.ravel(self._slot_values[slot] >> _BIT_INDICES & _LOW_BITS).view(np.int8)

        *low, sign = slots
        if len(low) == 1 and not sign:
            return unpack_bit(low[0])
        value = -unpack_bit(sign).astype(np.int64)
        for slot in reversed(low):
            value = value << 1 | unpack_bit(slot)
        return value


def _pack_bit_plane(rows: Array, bit: int, word_count: int) -> Array:
    """Return bit ``bit`` of every byte of ``rows``, packed with eight rows per byte."""
    if len(rows) < 64 * word_count:
        rows = np.pad(rows, ((0, 64 * word_count - len(rows)), (0, 0)))
    packed = np.zeros(word_count * rows.shape[1], np.uint64)
    for bit_index, row_group in enumerate(rows.reshape(8, -1).view(np.uint64)):
        packed |= (row_group >> bit & _LOW_BITS) << bit_index
    return packed.view(np.uint8).reshape(8 * word_count, -1)
