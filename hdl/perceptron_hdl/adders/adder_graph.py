"""Adders, and the wires between them.

A carry chain cannot invert its operands, but the LUT that computes a sum bit can invert it at no
cost, and an adder whose operands are all inverted gives the inverted sum. So each adder takes bits
of one polarity, and subtraction costs no logic.
"""

from bisect import bisect
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

Bit = int
"""Twice a wire's index, plus 1 for its complement. Wire 0 is the constant 0."""
ZERO, ONE = 0, 1


class Adder(NamedTuple):
    """``a + b + carry``, on ``len(a) + 1`` wires from index ``first``. It cannot overflow."""

    a: list[Bit]
    b: list[Bit]
    carry: Bit
    first: int
    inverted: bool
    stage: int

    @property
    def chained(self) -> bool:
        """Whether it takes a carry chain. One column is two plain LUTs, which invert for free."""
        return len(self.a) > 1


@dataclass
class AdderGraph:
    """Adders in topological order.

    Attributes
    ----------
    cuts
        The adder levels that are followed by pipeline registers, in ascending order.
    levels
        For each wire, the adders on its longest path.
    flipped
        For each wire, whether it is stored inverted, or None while its polarity is unassigned.
    uses
        For each wire, how many copies of it the heaps have.
    carries
        The wires that are the carry into a chain, or that feed a standalone full adder.
    """

    cuts: tuple[int, ...] = ()
    adders: list[Adder] = field(default_factory=list)
    levels: list[int] = field(default_factory=lambda: [0])
    flipped: list[bool | None] = field(default_factory=lambda: [None])
    uses: Counter[int] = field(default_factory=Counter)
    carries: set[int] = field(default_factory=set)

    @property
    def depth(self) -> int:
        """The levels of adders, but at least 1."""
        return max(*self.levels, 1)

    @property
    def last_stage(self) -> int:
        """The stage of the deepest adder. Cuts beyond it have no effect."""
        return bisect(self.cuts, self.depth - 1)

    def copy(self) -> AdderGraph:
        lists = [*self.adders], [*self.levels], [*self.flipped]
        return AdderGraph(self.cuts, *lists, self.uses.copy(), {*self.carries})

    def allocate_wires(self, count: int, level: int = 0, flipped: bool | None = False) -> range:
        first = len(self.levels)
        self.levels += [level] * count
        self.flipped += [flipped] * count
        return range(2 * first, 2 * (first + count), 2)

    def get_carry_penalty(self, bit: Bit) -> tuple[bool, bool]:
        """nextpnr wastes a cell on a chain whose carry input another LUT has on the same pin."""
        return bit >> 1 in self.carries, self.uses[bit >> 1] > 1

    def add_adder(self, a: list[Bit], b: list[Bit], carry: Bit, inverted: bool) -> range:
        """Append the adder ``a + b + carry``, and return the bits of its sum."""
        level = max([self.levels[bit >> 1] for bit in (*a, *b, carry)])
        self.adders.append(Adder(a, b, carry, len(self.levels), inverted, bisect(self.cuts, level)))
        self.carries.update((carry >> 1,) if len(a) > 1 else (carry >> 1, a[0] >> 1, b[0] >> 1))
        bits = self.allocate_wires(len(a) + 1, level + 1, None)
        if len(a) > 1 and level + 1 in self.cuts:
            # A flip-flop shares a cell only with a LUT, and a carry has one only if it is inverted.
            self.flipped[-1] = not inverted
        return bits
