"""Emits a clock edge, at which every register and memory takes its next value.

Hardware updates them simultaneously. The generated code updates them sequentially, each after its
readers, which minimizes the number of old values that stay live in CPU registers.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import NamedTuple

from ...support.graph_traversal import traverse_postorder
from .clock_enables import group_packs_by_enable
from .expression_graph import Node
from .llvm_expressions import LlvmExpressionWriter
from .llvm_instructions import Operand
from .machine_ir import Machine, MemoryColumn, Register
from .state_layout import SCRATCH_ROW


class _UpdateStep(NamedTuple):
    """Updates ``stores`` if ``enable`` is high. ``reads`` masks the stores that it reads."""

    stores: list[int]
    enable: Node | None
    reads: int


class ClockEdgeWriter:
    """Orders and emits the updates. A *store* indexes the packs followed by the stripes."""

    def __init__(self, machine: Machine, writer: LlvmExpressionWriter) -> None:
        self._writer, self._packs, self._stripes = writer, writer.plan.packs, writer.plan.stripes
        store_masks: dict[Node | MemoryColumn, int] = {
            current: 1 << pack_index
            for current, (pack_index, _) in writer.plan.pack_position.items()
        }
        for store, stripe in enumerate(self._stripes, len(self._packs)):
            store_masks.update(dict.fromkeys(stripe, 1 << store))
        reads = machine.compute_read_masks(store_masks)
        self._reads = [
            _merge_masks(reads[register.next] for register in pack) for pack in self._packs
        ] + [
            _merge_masks(
                reads[node] for column in stripe for write in column.writes for node in write
            )
            for stripe in self._stripes
        ]

    def write(self, packs: list[int]) -> None:
        """Emit the updates of ``packs`` and of every memory."""
        packs = [pack for pack in packs if not all(map(self._is_unchanged, self._packs[pack]))]
        stripes = range(len(self._packs), len(self._reads))
        self._emit_steps(packs, [self._create_step([stripe]) for stripe in stripes], frozenset())

    def _is_unchanged(self, register: Register) -> bool:
        known = self._writer.known
        current, next_value = (
            known.get_constant(node) for node in (register.current, register.next)
        )
        return known.resolve_selects(register.next) is register.current or (
            current is not None and current == next_value
        )

    def _create_step(self, stores: list[int], enable: Node | None = None) -> _UpdateStep:
        return _UpdateStep(stores, enable, _merge_masks(self._reads[store] for store in stores))

    def _emit_steps(
        self, packs: list[int], steps: list[_UpdateStep], active_enables: frozenset[Node]
    ) -> None:
        """Emit ``steps`` and the updates of ``packs``, given that ``active_enables`` are high."""
        writer = self._writer
        branches, unguarded = group_packs_by_enable(writer, packs, active_enables)
        unguarded.sort(
            key=lambda pack: -len(self._packs[pack])
        )  # short packs tend to read long ones
        steps += [self._create_step([pack]) for pack in unguarded]
        steps += [self._create_step(members, enable) for enable, members in branches]

        deferred_writes = []
        for (stores, enable, _), read_later in _schedule_steps(steps):
            first = stores[0]
            if first >= len(self._packs):
                writes = self._prepare_row_writes(self._stripes[first - len(self._packs)])
                if read_later >> first & 1:
                    deferred_writes += writes
                else:
                    self._emit_stores(writes)
                continue
            for pack in stores:
                if read_later >> pack & 1:
                    writer.preserve_pack(pack)
            if enable:
                with writer.emit_branch(enable):
                    self._emit_steps(stores, [], active_enables | {enable})
            else:
                writer.store_pack(
                    first,
                    writer.emit_value(tuple(register.next for register in self._packs[first])),
                )
        self._emit_stores(deferred_writes)

    def _emit_stores(self, writes: list[tuple[Operand, str]]) -> None:
        for value, address in writes:
            self._writer.store(value, address)

    def _prepare_row_writes(self, stripe: list[MemoryColumn]) -> list[tuple[Operand, str]]:
        """Return the value and the address that each write port of ``stripe`` stores."""
        writer, writes = self._writer, []
        for port, (address, _) in enumerate(stripe[0].writes):
            values = tuple(
                writer.known.resolve_selects(column.writes[port][1]) for column in stripe
            )
            if all(_is_row(*pair, address) for pair in zip(values, stripe, strict=True)):
                continue
            enables = {
                _find_write_enable(*pair, address) for pair in zip(values, stripe, strict=True)
            }
            row, enable = writer.emit_value((address,), 64), enables.pop()
            if enable and not enables:  # a disabled write goes to the scratch row
                values = tuple(value.args[1] for value in values)
                row = writer.emit(
                    f"select {writer.emit_value((enable,), 1)}, {row}, i64 {SCRATCH_ROW}"
                )
            value = writer.emit_value(values, writer.layout.bits[stripe[0]])
            writes.append((value, writer.emit_row_address(stripe[0], row)))
        return writes


def _is_row(node: Node, column: MemoryColumn, address: Node) -> bool:
    return node.op == "row" and node.detail is column and node.args[0] is address


def _find_write_enable(value: Node, column: MemoryColumn, address: Node) -> Node | None:
    """Return the write enable, if ``value`` selects between new data and the row's old value."""
    return (
        value.args[0] if value.op == "select" and _is_row(value.args[2], column, address) else None
    )


def _schedule_steps(steps: list[_UpdateStep]) -> list[tuple[_UpdateStep, int]]:
    """Order ``steps`` so that readers precede writers, except within dependency cycles.

    Each step is paired with the bit mask of the stores that later steps read.
    """
    unvisited = dict(enumerate(steps))

    def find_readers(index: int) -> list[int]:
        changed = _merge_masks(1 << store for store in unvisited.pop(index).stores)
        return [other for other, step in unvisited.items() if step.reads & changed]

    order = [steps[index] for index in traverse_postorder(range(len(steps)), find_readers)]
    later_reads, pairs = 0, []
    for step in reversed(order):
        pairs.append((step, later_reads))
        later_reads |= step.reads
    return pairs[::-1]


def _merge_masks(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
