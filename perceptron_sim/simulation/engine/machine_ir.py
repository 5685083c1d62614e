"""The engine's intermediate representation: storage, and the expressions of one clock cycle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

from perceptron_hdl import Range

from .expression_graph import Node, compute_register_width, sort_topologically


@dataclass(eq=False)
class Register:
    """A register's current and next value. ``module`` identifies the module that contains it."""

    current: Node
    init: int
    module: int
    next: Node = field(init=False)


@dataclass(eq=False)
class MemoryColumn:
    """A bit slice of every row of a memory, from bit ``start``.

    ``writes`` holds an address and a value for each write port, in the order in which they apply.
    """

    memory: int
    start: int
    range: Range
    init: list[int]
    writes: list[tuple[Node, Node]] = field(default_factory=list)

    @property
    def bits(self) -> int:
        return compute_register_width(self.range)


@dataclass(frozen=True)
class Machine:
    """A lowered bench. Each tap is a condition and its values; ``state`` reads only storage."""

    registers: list[Register]
    columns: list[MemoryColumn]
    taps: list[tuple[Node, list[Node]]]
    stop: Node
    state: list[Node]

    def get_roots(self) -> list[Node]:
        """Return every expression that a cycle must evaluate."""
        return [
            self.stop,
            *(register.next for register in self.registers),
            *(node for column in self.columns for write in column.writes for node in write),
            *(node for condition, values in self.taps for node in (condition, *values)),
        ]

    def compute_read_masks(self, storage_masks: Mapping[Any, int]) -> dict[Node, int]:
        """Return, for each node, the OR of ``storage_masks`` over all the storage that it reads."""
        read_masks: dict[Node, int] = {}
        for node in sort_topologically(self.get_roots()):
            own_mask = storage_masks.get(node.detail if node.op == "row" else node, 0)
            read_masks[node] = reduce(or_, map(read_masks.__getitem__, node.args), own_mask)
        return read_masks
