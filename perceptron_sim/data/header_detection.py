"""Detection of a table's header among its titles, its row of units and its rows of values."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from ..support.text_formatting import format_count
from .cell_parsing import BOOLEAN_VALUES, is_missing, normalize_name, parse_number

log = logging.getLogger(__name__)

_LAST_MARK = re.compile(r"([.,])[^.,]*$")
_UNIT = re.compile(r"-*|[(\[].*[)\]]")


@dataclass(frozen=True)
class TextRow:
    """The unquoted ``cells`` of the row that starts on ``line``."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        first = self.cells[0]
        if first == "#":  # Among other cells, it is the name of a column of row numbers.
            return len(self.cells) == 1
        return first.startswith("#") and not is_missing(first)

    @cached_property
    def numeric(self) -> list[bool]:
        """For each cell, whether it is a number."""
        return [parse_number(cell.removesuffix("%"), ".") is not None for cell in self.cells]

    @cached_property
    def words(self) -> dict[int, str]:
        """The normalized cells that are neither numbers nor missing, by column index."""
        return {
            index: normalize_name(cell)
            for index, cell in enumerate(self.cells)
            if not self.numeric[index] and not is_missing(cell)
        }

    @cached_property
    def unambiguous_decimal_marks(self) -> dict[int, str]:
        """The decimal mark of each number that has only one interpretation, by column index."""
        ambiguous = self.ambiguous_decimal_marks
        return {index: mark for index, mark in self._marks.items() if index not in ambiguous}

    @cached_property
    def ambiguous_decimal_marks(self) -> dict[int, str]:
        """The mark of each number such as ``1,234``, which may be a thousands separator."""
        cells = {index: self.cells[index].removesuffix("%") for index in self._marks}
        return {
            index: self._marks[index]
            for index, cell in cells.items()
            if parse_number(cell, ".") != parse_number(cell, ",")
        }

    @cached_property
    def _marks(self) -> dict[int, str]:
        matches = (_LAST_MARK.search(cell) for cell in self.cells)
        return {
            index: match[1]
            for index, match in enumerate(matches)
            if self.numeric[index] and match and self.cells[index].count(match[1]) == 1
        }


class RaggedRowError(ValueError):
    """A row has a different number of cells from the other rows."""

    def __init__(self, line: int, cell_count: int, expected_count: int) -> None:
        super().__init__(
            f"line {line} has {format_count(cell_count, 'cell')} where the other rows have "
            f"{expected_count}; add or remove a separator, or check its quotes"
        )


def find_header(
    rows: list[TextRow], width: int, categories: set[str]
) -> tuple[tuple[str, ...], list[TextRow]]:
    """Return each column's name, or an empty string, and the rows of values.

    Parameters
    ----------
    rows
        The first rows of the file.
    width
        The number of cells in a row of values.
    categories
        Normalized words that are known to be values, not column names.
    """
    # The lower half of the sample is assumed to hold values, and gives the columns' types.
    regular_rows = [row for row in rows if len(row.cells) == width]
    lower_half = regular_rows[len(regular_rows) // 2 :]
    filled_count = len({i for row in lower_half for i, cell in enumerate(row.cells) if cell})
    numeric_columns = {i for row in lower_half for i in range(width) if row.numeric[i]}
    word_counts = Counter(item for row in regular_rows for item in row.words.items())

    def count_recurring_words(row: TextRow) -> int:
        return sum(
            word_counts[index, word] > 1 or word in categories or word in BOOLEAN_VALUES
            for index, word in row.words.items()
        )

    def has_missing_values(row: TextRow) -> bool:
        """Whether a row has a missing-value marker, or only its text cells, as in ``,,ok``."""
        has_only_text = (
            bool(numeric_columns) and not row.cells[0] and numeric_columns.isdisjoint(row.words)
        )
        has_marker = any(cell and is_missing(cell) for cell in row.cells)
        return len(row.cells) == width and (has_marker or has_only_text)

    def has_values(row: TextRow) -> bool:
        if not numeric_columns:
            return count_recurring_words(row) > len(row.words) / 2 or has_missing_values(row)
        words = (row.words[index] for index in numeric_columns & row.words.keys())
        names = {word for word in words if word[:1].isalpha()}
        return sum(row.numeric) >= max(1, len(names)) and not row.is_comment

    def is_header_candidate(row: TextRow) -> bool:
        if len(row.cells) != width:
            return not (row.is_comment or any(row.numeric)) and len(row.words) > max(1, width / 2)
        if numeric_columns and numeric_columns.isdisjoint(row.words):
            return False
        return not has_values(row) and len(row.words) >= min(2, filled_count)

    # A title such as `Rate,100,,` also holds a number, so the values start at a full row.
    full_rows = (row for row in regular_rows if sum(map(bool, row.cells)) >= filled_count)
    first_value_row = next(filter(has_values, full_rows), None)
    preamble = rows[: rows.index(first_value_row)] if first_value_row else rows
    header = max(
        filter(is_header_candidate, preamble),
        key=lambda row: (len(row.cells) == width, not row.is_comment, len(set(row.words.values()))),
        default=None,
    )
    if header is None:
        value_rows = (
            row
            for row in rows
            if has_values(row) or count_recurring_words(row) or has_missing_values(row)
        )
        start = next(value_rows, rows[0])
        if not _is_numbered_header(start, [row for row in regular_rows if row.line > start.line]):
            return ("",) * width, rows[rows.index(start) :]
        header = start
    body = rows[rows.index(header) + 1 :]
    if len(body) > 1 and width > 1 and _is_units_row(body[0], numeric_columns):
        log.info("taking line %d as the columns' units", body.pop(0).line)
    return _extract_column_names(header, body, width), body


def _is_units_row(row: TextRow, numeric_columns: set[int]) -> bool:
    """Whether a row has no number, and has words only in the ``numeric_columns``."""
    other_cells = (cell for index, cell in enumerate(row.cells) if index not in numeric_columns)
    has_unit = not numeric_columns.isdisjoint(row.words)
    return has_unit and not any(row.numeric) and all(map(_UNIT.fullmatch, other_cells))


def _is_numbered_header(row: TextRow, rows_below: list[TextRow]) -> bool:
    """Whether a row such as ``0,1,2,label`` or ``class,400,410`` is a header.

    Its numbers must be increasing integers, and its words must not recur in ``rows_below``.
    """
    cells = [cell for cell, is_numeric in zip(row.cells, row.numeric, strict=True) if is_numeric]
    if len(rows_below) < 4 or len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    numbers = list(map(int, cells))
    if numbers != sorted(set(numbers)) or len(row.cells) != len(rows_below[0].cells):
        return False
    if not row.words:  # pandas numbers unnamed columns from 0.
        cells_below = (cell for other in rows_below for cell in other.cells)
        has_only_integers = all(cell.lstrip("-").isdecimal() for cell in cells_below)
        min_width = 5 if has_only_integers else 3
        return numbers == list(range(len(numbers))) and len(numbers) >= min_width
    values_below = {
        index: {normalize_name(other.cells[index]) for other in rows_below} for index in row.words
    }
    if any(word in values_below[index] for index, word in row.words.items()):
        return False
    # If a short table has one class below, this row may be the other class, as in NOR's table.
    min_classes = 1 if len(rows_below) > 50 else 2
    return any(
        min_classes <= len(values) <= len(rows_below) / 2 for values in values_below.values()
    )


def _extract_column_names(header: TextRow, body: list[TextRow], width: int) -> tuple[str, ...]:
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) < width and not any(any(row.cells[len(names) :]) for row in body):
        names += [""] * (width - len(names))
    if len(names) == width - 1 and [row.cells[0] for row in body[:3]] == ["1", "2", "3"]:
        names.insert(0, "")  # R writes no header cell for its row numbers.
    if len(names) != width:
        raise RaggedRowError(header.line, len(names), width)
    return tuple(names)
