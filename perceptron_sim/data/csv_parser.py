"""Parsing of CSV rows into Arrow columns, with the source line of each row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from .arrow_conversion import (
    dictionary_encode,
    from_numpy,
    release_memory,
    to_float_array,
    to_numpy,
)
from .header_detection import RaggedRowError
from .table import Table
from .table_layout import TableLayout, create_no_rows_error
from .table_limits import MAX_ROW_BYTES, create_row_length_error

_NULL_VALUES = ["", "NA", "N/A", "na", "n/a", "?"]  # any other marker makes the typed pass fail
# A line of the wrong width is skipped if it is blank, a comment or a code fence.
_IGNORABLE_LINE = re.compile(r'[\s,;|"\0\x1a]*$|\s*(#(?!N/A)|```)')


@dataclass(frozen=True)
class CsvBody:
    """The UTF-8 ``data`` of the file ``source``, from its first row of values on."""

    source: str
    layout: TableLayout
    data: memoryview
    has_quotes: bool

    def parse(self) -> Table:
        """Parse numeric columns directly if the rows are regular, or else all cells as text."""
        return self._parse_typed() or self._parse_as_text()

    def _parse_typed(self) -> Table | None:
        dictionary_type = pa.dictionary(pa.int32(), pa.string())
        try:
            columns = self._read_columns(
                [
                    pa.float64() if is_numeric else dictionary_type
                    for is_numeric in self.layout.numeric
                ]
            )
        except pa.ArrowInvalid:
            return None
        if _has_all_null_rows(columns):  # Once parsed, these equal rows of NA.
            return None
        lines = self._compute_start_lines(columns, np.arange(len(columns[0])))
        text = cache(lambda: self._parse_as_text().columns)
        return Table(self.source, self.layout, columns, lines, text)

    def _parse_as_text(self) -> Table:
        ragged_rows = []

        def handle_ragged_row(row: Any) -> str:
            ragged_rows.append(row)
            return "skip" if _IGNORABLE_LINE.match(row.text) else "error"

        try:
            columns = self._read_columns([pa.string()] * len(self.layout.header), handle_ragged_row)
        except pa.ArrowInvalid:
            if not ragged_rows or _IGNORABLE_LINE.match((row := ragged_rows[-1]).text):
                raise create_row_length_error(self.source) from None
            line = self._find_record_line(row.number, row.text)
            raise RaggedRowError(line, row.actual_columns, row.expected_columns) from None
        records = np.arange(len(columns[0]) + len(ragged_rows))
        records = np.delete(records, [row.number - 1 for row in ragged_rows])
        lines = self._compute_start_lines(columns, records)
        blank = _find_blank_rows(columns)
        if blank.all():
            raise create_no_rows_error(self.source)
        keep_mask = ~blank
        if blank.any():
            # Rows of empty cells are kept, except as padding at the end of the table.
            keep_mask[blank] = len(columns) == 1 or self._find_nonempty_lines(lines[blank])
            keep_mask[np.flatnonzero(~blank)[-1] + 1 :] = False
            for index in range(len(columns)):  # In place, so that memory does not double.
                columns[index] = columns[index].filter(from_numpy(keep_mask))
        table = Table(self.source, self.layout, columns, lines[keep_mask], lambda: columns)
        return replace(
            table, blank=blank[keep_mask], gaps=np.diff(records[keep_mask], prepend=-1) - 1
        )

    def _find_nonempty_lines(self, lines: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return a mask of the non-empty ``lines``. Arrow parses an empty line as empty cells."""
        data = np.frombuffer(self.data, np.uint8)
        starts = np.r_[0, np.flatnonzero(data[:-1] == ord("\n")) + 1]
        first_bytes = data[starts.take(lines - self.layout.skip - 1, mode="clip")]
        return ~np.isin(first_bytes, list(b"\r\n"))

    def _read_columns(
        self, types: list[Any], handle_ragged_row: Callable[[Any], str] | None = None
    ) -> list[Any]:
        names = [str(index) for index in range(len(types))]
        # A row must fit in a block, but small blocks are faster, so the typed pass uses those.
        block_size = max(MAX_ROW_BYTES if handle_ragged_row else 1 << 20, len(types) << 14)
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.data)),
            # Arrow reports a ragged row's number only when single-threaded.
            csv.ReadOptions(
                column_names=names, block_size=block_size, use_threads=not handle_ragged_row
            ),
            csv.ParseOptions(
                delimiter=self.layout.separator,
                newlines_in_values=self.has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=handle_ragged_row,
            ),
            csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=_NULL_VALUES,
                decimal_point=self.layout.decimal or ".",
            ),
        )
        release_memory()
        return list(table.columns)

    def _find_record_line(self, record: int, text: str) -> int:
        """Return the line of a ragged record. Multiline cells make it exceed the record number."""
        lines = re.finditer(rb"[^\r\n]*(?:\r\n?|\n|$)", self.data) if self.has_quotes else ()
        first_line = text.encode().splitlines()[:1]
        candidates = (
            line_number
            for line_number, line in enumerate(lines, 1)
            if line_number >= record and line[0].splitlines() == first_line
        )
        return self.layout.skip + next(candidates, record)

    def _compute_start_lines(
        self, columns: list[Any], records: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """Return the first line of each of the zero-based ``records``."""
        lines = records + self.layout.skip + 1
        if not self.has_quotes:
            return lines
        break_counts = sum(map(_count_line_breaks, columns), np.zeros(len(lines), np.intp))
        lines += np.cumsum(break_counts) - break_counts
        # With an unclosed quote, the last cell extends to the end of the file.
        if _count_line_breaks(columns[-1][-1:]).any() and b'"' not in bytes(self.data[-4:]):
            raise ValueError(f"line {lines[-1]} opens a quote that is never closed; remove it")
        return lines


def _has_all_null_rows(columns: list[Any]) -> bool:
    numeric = [column for column in columns if column.type == pa.float64()]
    if not all(column.null_count for column in numeric):
        return False
    blank = np.ones(len(columns[0]), bool)
    for column in numeric:
        blank &= np.isnan(to_float_array(column))
    return bool(blank.any())


def _find_blank_rows(columns: list[Any]) -> NDArray[np.bool_]:
    import pyarrow.compute as pc  # slow to import, and unused for a regular file

    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if blank.any():
            lengths = pc.utf8_length(pc.utf8_trim_whitespace(column)).combine_chunks()
            blank &= to_numpy(lengths, np.int32) == 0
    return blank


def _count_line_breaks(column: Any) -> NDArray[np.intp]:
    if column.type != pa.float64():
        texts = (getattr(chunk, "dictionary", chunk).buffers()[2] for chunk in column.chunks)
        if any(b"\n" in text.to_pybytes() for text in texts if text):
            spellings, index = dictionary_encode(column)
            return np.array([cell.count("\n") for cell in spellings])[index]
    return np.zeros(len(column), np.intp)
