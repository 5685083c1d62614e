"""A parsed table, whose columns are converted to numbers or categories on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrow_conversion import dictionary_encode, from_numpy, to_float_array
from .categories import Categorical
from .cell_parsing import (
    BOOLEAN_VALUES,
    is_missing,
    normalize_name,
    parse_number,
    quote_text,
    strip_quotes,
)
from .dataset import Dataset, make_unique_names
from .labels import NO_LABEL
from .row_blocks import compute_block_size, map_row_blocks
from .table_layout import TableLayout

_MIN_BLOCK_ROWS = 8192  # amortizes the microseconds that each slice of an Arrow column costs


class NumericColumn(NamedTuple):
    """A column converted to numbers.

    Attributes
    ----------
    values
        The numbers, with NaN for missing and unparsed cells.
    unparsed
        A mask of the cells that are neither numbers nor missing.
    percent
        Whether the cells have percent signs.
    """

    values: NDArray[np.float64]
    unparsed: NDArray[np.bool_]
    percent: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a table file or a data frame.

    Attributes
    ----------
    source
        The table's name in messages.
    columns
        Arrow columns: float64 where the parser converted every cell, and otherwise text.
    lines, location_unit
        As in ``Dataset``.
    text
        Returns every column as its original text.
    blank
        A mask of the rows that have only empty cells, as a spreadsheet saves a blank row.
    gaps
        The number of empty lines and comment lines directly above each row.
    """

    source: str
    layout: TableLayout
    columns: Sequence[Any]
    lines: NDArray[np.intp]
    text: Callable[[], Sequence[Any]]
    location_unit: str = "line"
    blank: NDArray[np.bool_] | None = None
    gaps: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A unique name for each column."""
        return make_unique_names(self.layout.header)

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        """A mask of the rows that are not blank."""
        return np.ones(len(self), bool) if self.blank is None else ~self.blank

    @property
    def has_header(self) -> bool:
        return any(self.layout.header)

    @cached_property
    def content_columns(self) -> list[int]:
        """The column indices, excluding a saved row index and unnamed empty columns."""
        header = self.layout.header
        has_row_index = self.has_header and header[0] in ("", "Unnamed: 0")
        return [
            index
            for index in range(1 if has_row_index else 0, len(header))
            if header[index] or not self.is_empty(index)
        ]

    def drop_text(self) -> Self:
        """Return the table without ``text``, so that the file's bytes can be freed."""
        return replace(self, text=tuple)

    def is_parsed(self, column_index: int) -> bool:
        """Whether the parser has already converted a column to numbers."""
        return bool(self.columns[column_index].type == pa.float64())

    def is_empty(self, column_index: int) -> bool:
        """Whether every cell of a column is missing. Most columns are decided by the first cell."""
        column = self.columns[column_index]
        if self.is_parsed(column_index):
            return all(np.isnan(to_float_array(cells)).all() for cells in (column[:1], column))
        return is_missing(column[0].as_py()) and all(map(is_missing, dictionary_encode(column)[0]))

    def format_location(self, row: int) -> str:
        """Return the source location of row index ``row``, such as ``line 12``."""
        return f"{self.location_unit} {self.lines[row]}"

    def read_spellings(self, column_index: int, max_rows: int | None = None) -> Categorical:
        """Read the first ``max_rows`` cells of a column, with a category for each distinct text."""
        column = self.columns[column_index][:max_rows]
        if self.is_parsed(column_index):
            return Categorical.from_numbers(to_float_array(column))
        names, index = dictionary_encode(column)
        return Categorical(tuple(names), index.astype(np.intp))

    def read_categorical(self, column_index: int) -> Categorical:
        """Read a column as sorted categories, with the spellings of each name merged."""
        spellings = self.read_spellings(column_index)
        return spellings if self.is_parsed(column_index) else spellings.merge_spellings()

    def read_numeric(self, column_index: int) -> NumericColumn:
        """Read a column as numbers. True/false and yes/no are 1/0, and ``12%`` is 12."""
        column, decimal = self.columns[column_index], self.layout.decimal
        unparsed = np.zeros(len(self), bool)
        if self.is_parsed(column_index):
            return NumericColumn(to_float_array(column), unparsed)
        values = to_float_array(_cast_plain_numbers(column, decimal))
        remaining = np.isnan(values)
        if not remaining.any():
            return NumericColumn(values, unparsed)

        spellings, index = dictionary_encode(column.filter(from_numpy(remaining)))
        cells = [strip_quotes(cell) for cell in spellings]
        missing = np.array([is_missing(cell) for cell in cells])
        words = (normalize_name(cell) for cell in cells if not is_missing(cell))
        numbers: list[float | None]
        if (
            all(word in BOOLEAN_VALUES for word in words)
            and np.isin(values[~remaining], (0, 1)).all()
        ):
            numbers = [BOOLEAN_VALUES.get(normalize_name(cell)) for cell in cells]
        else:
            numbers = [parse_number(cell.removesuffix("%"), decimal) for cell in cells]
        values[remaining] = np.array(numbers, np.float64)[index]
        unparsed[remaining] = np.isnan(values[remaining]) & ~missing[index]

        # Among percentages, a bare 0.5 could mean 50% or 0.5%, so the minority form is rejected.
        with_sign = np.zeros(len(self), bool)
        with_sign[remaining] = np.array([cell.endswith("%") for cell in cells])[index]
        without_sign = ~with_sign & ~np.isnan(values)
        is_percent = bool(with_sign.sum() > without_sign.sum())
        unparsed |= without_sign if is_percent else with_sign
        return NumericColumn(np.where(unparsed, np.nan, values), unparsed, is_percent)

    def create_cell_error(self, column_index: int, unparsed: NDArray[np.bool_]) -> ValueError:
        """Return the error for a column's first cell in the mask ``unparsed``."""
        row = int(unparsed.argmax())
        cell = self.columns[column_index][row].as_py().strip()
        cause = "is not a number; correct it, or leave the cell empty"
        if parse_number(cell, self.layout.decimal) is not None:
            cause = "lacks the % of the column's other cells; add it"
        elif self.is_ambiguous(column_index, row):
            cause = "may have a decimal comma or a thousands separator; write it without the comma"
        location = f"{self.format_location(row)}, column {quote_text(self.names[column_index])}"
        return ValueError(f"{location}: {quote_text(cell)} {cause}")

    def is_ambiguous(self, column_index: int, row: int) -> bool:
        """Whether an unparsed cell is a number with an ambiguous comma, such as ``1,234``."""
        return parse_number(self.columns[column_index][row].as_py(), ",") is not None

    def to_dataset(self, columns: Mapping[int, Categorical | NumericColumn | None]) -> Dataset:
        """Return all rows as an unlabelled dataset.

        ``columns`` maps each column index to its converted values, or to None for numeric input.
        """
        cells = np.empty((len(self), len(columns)))
        sources, categories, percent_columns = [], {}, set()
        for position, (column_index, converted) in enumerate(columns.items()):
            if isinstance(converted, Categorical):
                categories[position] = converted.names
                sources.append(np.where(converted.index < 0, np.nan, converted.index))
            elif self.is_parsed(column_index):
                sources.append(self.columns[column_index])
            else:
                column = converted or self.read_numeric(column_index)
                if column.unparsed.any():
                    raise self.create_cell_error(column_index, column.unparsed)
                sources.append(column.values)
                if column.percent:
                    percent_columns.add(position)

        def transpose_block(rows: slice) -> None:
            parts = (source[rows] for source in sources)
            block = [p if isinstance(p, np.ndarray) else to_float_array(p) for p in parts]
            cells[rows] = np.array(block).T

        block_size = max(_MIN_BLOCK_ROWS, compute_block_size(len(columns)))
        map_row_blocks(transpose_block, len(self), block_size)
        return Dataset(
            tuple(self.names[column_index] for column_index in columns),
            cells,
            np.full(len(self), NO_LABEL, np.uint8),
            self.lines,
            categories,
            self.location_unit,
            decimal=self.layout.decimal,
            percent_columns=frozenset(percent_columns),
        )


def _cast_plain_numbers(column: Any, decimal: str | None) -> Any:
    """Cast a text column to float64, with null for the cells that Arrow cannot parse."""
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        is_plain = pc.match_substring_regex(text, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
        return pc.if_else(is_plain, text, pa.nulls(len(text), pa.string())).cast(pa.float64())
