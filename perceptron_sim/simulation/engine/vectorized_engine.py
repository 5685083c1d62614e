"""The engine for stateless designs, which evaluates many cycles at once in NumPy.

Without state, cycles are independent. One NumPy call per node is then faster than compiling: LLVM
takes seconds on a wide gate, which is usually longer than the simulation.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from amaranth.hdl import Value

from .bit_parallel import BitParallelEvaluator, supports_bit_parallel
from .expression_graph import BINARY_OPERATIONS, Node, sort_topologically
from .machine_ir import Machine
from .simulation_bench import Array, BatchResult, BenchModule, fits_int64

UFUNCS: dict[str, Any] = {
    **BINARY_OPERATIONS,
    "ashr": np.right_shift,
    "smin": np.minimum,
    "smax": np.maximum,
}
# Each dtype keeps one spare bit for `wrap`.
DTYPE_BY_MAX_BITS = ((15, np.int16), (31, np.int32), (63, np.int64))


def _select_dtype(node: Node) -> type:
    operands = node.args if node.op != "feed" else ()
    bits = max(operand.range.signed_bits for operand in (node, *operands))
    return next((dtype for max_bits, dtype in DTYPE_BY_MAX_BITS if bits <= max_bits), object)


class ArrayEvaluator:
    """Evaluates ``roots`` with one NumPy call per node."""

    block_size = 1 << 13  # cycles; small enough for the live columns to stay in the CPU cache

    def __init__(self, roots: Sequence[Node]) -> None:
        self._roots, order = roots, sort_topologically(roots)
        last_use = {arg: node for node in order for arg in node.args}
        dead_after: dict[Node, list[Node]] = {node: [] for node in order}
        for arg in last_use.keys() - set(roots):
            dead_after[last_use[arg]].append(arg)
        self._steps = [(node, _select_dtype(node), dead_after[node]) for node in order]

    def evaluate(self, read_leaf: Callable[[Node], Array]) -> list[Array]:
        """Return a column for each root. ``read_leaf`` returns that of a storage or feed node."""
        values: dict[Node, Array] = {}
        for node, dtype, dead_after in self._steps:
            args: list[Array] = [values[arg].astype(dtype, copy=False) for arg in node.args]
            match node.op:
                case "const":
                    values[node] = np.array([node.value], dtype)
                case "select":
                    values[node] = np.where(*args)
                case "wrap":
                    low, mask = node.range.low, node.range.high - node.range.low
                    values[node] = (args[0] - low & mask) + low if low else args[0] & mask
                case op if op in UFUNCS:
                    values[node] = UFUNCS[op](*args).astype(dtype, copy=False)
                case _:
                    values[node] = read_leaf(node)
            for arg in dead_after:
                del values[arg]
        return [values[root] for root in self._roots]

    def evaluate_rows(self, feeds: list[Array]) -> list[Array]:
        """Return a column for each root. ``feeds`` holds the byte rows of each feed."""
        return self.evaluate(partial(_read_feed, feeds))


def is_stateless(machine: Machine, bench_module: BenchModule) -> bool:
    """Return whether ``machine`` has no storage, and maps one input row to one record per cycle."""
    conditions = [machine.stop.value == 0, *(condition.value == 1 for condition, _ in machine.taps)]
    storage = machine.registers or machine.columns or machine.state
    return all(conditions) and not storage and all(index is None for index in bench_module.indices)


class VectorizedEngine:
    def __init__(self, bench_module: BenchModule, machine: Machine) -> None:
        roots = [node for _, nodes in machine.taps for node in nodes]
        self._bench_module = bench_module
        self._evaluator = (
            BitParallelEvaluator(roots) if supports_bit_parallel(roots) else ArrayEvaluator(roots)
        )

    def run(self, stimulus: Sequence[Array], limits: Sequence[int], cycles: int) -> BatchResult:
        feeds, cycles = self._bench_module.to_byte_rows(stimulus, cycles), min([cycles, *limits])
        records: list[list[Array]] = [
            [np.empty(cycles, _select_record_dtype(value)) for value in values]
            for _, values in self._bench_module.taps
        ]
        columns = [column for record in records for column in record]
        for start in range(0, cycles, self._evaluator.block_size):
            block = slice(start, min(start + self._evaluator.block_size, cycles))
            values = self._evaluator.evaluate_rows([rows[block] for rows in feeds])
            for column, value in zip(columns, values, strict=True):
                column[block] = value.astype(column.dtype, copy=False)
        return BatchResult(cycles, False, records)

    def reset(self) -> None:
        pass

    def read_state(self) -> list[int]:
        return []


def _select_record_dtype(value: Value) -> type:
    if len(value) == 1:
        return np.int8
    return np.int64 if fits_int64(value) else object


def _read_feed(feeds: list[Array], node: Node) -> Array:
    if node.op == "cycle":  # the feed's rows are already aligned with the cycles
        return np.zeros(1, int)
    feed, byte, size, signed = node.detail
    *low_bytes, high_byte = feeds[feed][:, byte : byte + size].T
    dtype = _select_dtype(node)
    value = high_byte.view(np.int8 if signed else np.uint8).astype(dtype)
    for part in reversed(low_bytes):
        value = value << 8 | part.astype(dtype)
    return np.asarray(value)
