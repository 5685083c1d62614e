"""Multithreaded passes over a large table, in blocks of rows that fit the CPU cache."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

_BLOCK_CELLS = 1 << 16
_BLOCKS_PER_TASK = 16
_FOLDED_CELLS = 1 << 10


def compute_block_size(column_count: int) -> int:
    """Return the number of rows in a block of a table with ``column_count`` columns."""
    return max(1, _BLOCK_CELLS // max(column_count, 1))


def map_row_blocks[T](function: Callable[[slice], T], row_count: int, block_size: int) -> list[T]:
    """Apply ``function`` to each slice of ``block_size`` rows, and return the results in order.

    If several blocks raise an exception, that of the first block propagates.
    """
    blocks = [slice(start, start + block_size) for start in range(0, row_count, block_size)]
    if len(blocks) <= _BLOCKS_PER_TASK:
        return [*map(function, blocks)]
    tasks = (
        blocks[start : start + _BLOCKS_PER_TASK]
        for start in range(0, len(blocks), _BLOCKS_PER_TASK)
    )
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        task_results = pool.map(lambda task: [*map(function, task)], tasks)
        return [result for task in task_results for result in task]


def compute_column_ranges(cells: NDArray[np.float64]) -> list[tuple[float, float]]:
    """Return the minimum and maximum of each column of ``cells``, ignoring NaN."""
    width = cells.shape[1]
    # NumPy reduces long rows faster, so this many rows are reshaped into one.
    fold_factor = _FOLDED_CELLS // width + 1

    def reduce_block(rows: slice) -> NDArray[np.float64]:
        block = cells[rows]
        if not len(block) % fold_factor:
            block = block.reshape(-1, fold_factor * width)
        return np.array([np.fmin.reduce(block), np.fmax.reduce(block)]).reshape(-1, width)

    extremes = np.vstack(map_row_blocks(reduce_block, len(cells), 64 * fold_factor))
    return list(
        zip(np.fmin.reduce(extremes).tolist(), np.fmax.reduce(extremes).tolist(), strict=True)
    )
