"""CSV output of a table with its predictions, escaped against spreadsheet formula injection."""

import gzip
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..support.output_files import PathLike
from .arrow_conversion import from_numpy, to_string_array
from .dataset import make_unique_names
from .table import Table

_BATCH_CELLS = 1 << 20
_FORMULA = r"^[\s\x00\x{a0}\x{3000}]*[=+\-@＝＋－＠]"
_NUMBER = r"^ *[+-]?([0-9][0-9., ]*|[.,][0-9]+)([eE][+-]?[0-9]+)? *$"

type ResultColumn = tuple[Sequence[str], NDArray[Any]]
"""A column to append: its distinct cells, and each row's index into them, or −1 for no value."""


def write_predictions(
    path: PathLike, table: Table, results: Mapping[str, ResultColumn], *, compress: bool = False
) -> None:
    """Write the original text of ``table`` to ``path`` as UTF-8, with ``results`` appended.

    ``compress`` selects gzip compression.
    """
    separator = table.layout.separator.replace(" ", ",")
    columns = list(table.text())
    for cells, index in results.values():
        indices = from_numpy(np.where(index < 0, len(cells), index).astype(np.int32))
        columns.append(pa.chunked_array([to_string_array([*cells, ""]).take(indices)]))
    result_names = make_unique_names([*table.names, *results])[len(table.names) :]
    batch_size = max(1, _BATCH_CELLS // len(columns))
    with ExitStack() as stack:
        file: Any = stack.enter_context(Path(path).open("wb"))
        if compress:
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if table.has_header:
            header = to_string_array([*table.layout.header, *result_names])
            file.write(f"{separator.join(_escape_cells(header, separator).to_pylist())}\n".encode())
        for start in range(0, len(table), batch_size):
            rows = slice(start, start + batch_size)
            batch = [column[rows].combine_chunks() for column in columns]
            gaps = None if table.gaps is None else table.gaps[rows]
            file.write(_format_rows(batch, separator, gaps))


def _format_rows(columns: list[Any], separator: str, gaps: NDArray[np.intp] | None) -> bytes:
    """Join Arrow text ``columns`` into CSV lines, each preceded by ``gaps[row]`` empty lines."""
    delimiter, empty, newline = to_string_array([separator, "", "\n"])
    escaped_columns = (_escape_cells(column, separator) for column in columns)
    rows = pc.binary_join_element_wise(*escaped_columns, delimiter)
    if gaps is not None:
        rows = pc.binary_join_element_wise(pc.binary_repeat(newline, from_numpy(gaps)), rows, empty)
    return _concatenate_cells(pc.binary_join_element_wise(rows, empty, newline))


def _escape_cells(cells: Any, separator: str) -> Any:
    """Quote ``cells`` where needed, and prefix ``'`` to any that a spreadsheet would evaluate."""
    has_only_number_characters = not _concatenate_cells(cells).translate(None, b"0123456789.-")
    if has_only_number_characters and not _has_inner_minus(cells):
        return cells
    empty, apostrophe, quote = to_string_array(["", "'", '"'])
    is_number = pc.match_substring_regex(cells, _NUMBER)
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), is_number)
    cells = pc.if_else(is_formula, pc.binary_join_element_wise(apostrophe, cells, empty), cells)
    # A spreadsheet may assume a different separator, so text that holds any of them is quoted.
    needs_quotes = pc.and_not(pc.match_substring_regex(cells, '[,;\t|"\r\n]'), is_number)
    needs_quotes = pc.or_(needs_quotes, pc.match_substring(cells, separator))
    quoted = pc.binary_join_element_wise(
        quote, pc.replace_substring(cells, '"', '""'), quote, empty
    )
    return pc.if_else(needs_quotes, quoted, cells)


def _has_inner_minus(cells: Any) -> bool:
    return bool(_concatenate_cells(cells).count(b"-") != pc.starts_with(cells, "-").true_count)


def _concatenate_cells(cells: Any) -> bytes:
    offsets = np.frombuffer(cells.buffers()[1], np.int32)
    start, end = offsets[[cells.offset, cells.offset + len(cells)]].tolist()
    return bytes(cells.buffers()[2][start:end]) if end > start else b""
