"""Detection of a text table's separator, header, first row and decimal mark."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import TYPE_CHECKING

from .cell_parsing import normalize_name, quote_text, strip_quotes
from .header_detection import TextRow, find_header
from .table_limits import MAX_ROW_BYTES, check_table_size

if TYPE_CHECKING:
    from .input_encoding import Encoding

_SEPARATORS = "\t;|,"  # in order of preference; a comma may also be a decimal mark
_CONVENTIONAL_DECIMAL = {";": ",", ",": "."}
_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 4000


@dataclass(frozen=True)
class TableLayout:
    """The layout of a text table.

    Attributes
    ----------
    decimal
        The decimal mark, or None if it is unknown.
    header
        Each column's name, or an empty string.
    numeric
        For each column, whether the sampled rows hold only numbers and missing values.
    skip
        The number of lines above the first row of values.
    """

    separator: str
    decimal: str | None
    header: tuple[str, ...]
    numeric: tuple[bool, ...]
    skip: int


def detect_layout(data: bytes, source: str, trained: Encoding | None) -> TableLayout:
    """Detect the layout of the UTF-8 text ``data`` from its first rows.

    ``source`` is the file's name in messages. ``trained`` is as in :func:`read_table`.
    """
    separator, rows = _detect_separator(data, trained)
    if not rows:
        raise ValueError(f"{source} is empty; it needs a row of values for each sample")
    width = _find_modal_width(rows)
    check_table_size(source, 0, width)
    categories = trained.categories.values() if trained else ()
    known_values = {normalize_name(name) for names in categories for name in names}
    header, value_rows = find_header(rows, width, known_values)
    if not value_rows:
        raise create_no_rows_error(source)
    body = [row for row in value_rows if len(row.cells) == width]
    text_columns = {index for row in body for index in row.words}
    numeric = tuple(index not in text_columns for index in range(width))

    # Leading rows of empty cells belong to the table, unless they separate it from a title.
    preamble = [line.rstrip(b"\r\n") for line in islice(BytesIO(data), value_rows[0].line - 1)]
    if any(header) or value_rows[0] is rows[0]:
        while preamble and not preamble[-1].strip(f'{separator} "'.encode()):
            preamble.pop()
    if not any(row.unambiguous_decimal_marks for row in body):
        body += _sample_rows_with_marks(data, separator, rows[-1].line, width)
    decimal = _detect_decimal_mark(
        body, separator if width > 1 else "", trained.decimal if trained else None
    )
    return TableLayout(separator, decimal, header, numeric, len(preamble))


def create_no_rows_error(source: str) -> ValueError:
    return ValueError(f"{source} has no rows of values below its header; add one for each sample")


def _detect_separator(data: bytes, trained: Encoding | None) -> tuple[str, list[TextRow]]:
    """Return the separator that gives the most rows of equal width, and the sampled rows."""
    samples = {separator: _sample_rows(data, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda candidate: _count_regular_rows(samples[candidate]))
    if not _count_regular_rows(samples[separator]):
        rows = samples[" "] = _sample_rows(data, " ")
        separator = " " if _count_regular_rows(rows) > max(1, len(rows) / 2) else ","
    is_single_column = trained and trained.decimal == "," and len(trained.columns) == 1
    if is_single_column and separator == "," and all(all(row.numeric) for row in samples[";"][-1:]):
        separator = ";"  # The commas are decimal marks.
    return separator, samples[separator]


def _sample_rows(data: bytes, separator: str, offset: int = 0) -> list[TextRow]:
    """Return the first non-empty rows from byte ``offset`` on. Wide rows give a smaller sample."""
    file = BytesIO(data)
    file.seek(offset)
    lines = (line.decode().rstrip(" \r\n") + "\n" for line in file)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[TextRow] = []
    line = first_line = data.count(b"\n", 0, offset) + 1
    row_count = cell_count = 0
    with suppress(csv.Error):  # For an unclosed quote, the rows above it are a sufficient sample.
        for cells in islice(reader, 100 * _SAMPLE_ROWS):
            row = TextRow(line, [strip_quotes(cell) for cell in cells])
            line = first_line + reader.line_num
            if any(row.cells) and not row.cells[0].startswith(("```", "sep=")):
                rows.append(row)
                cell_count += len(cells)
                if not row.is_comment:
                    row_count += 1
            if row_count >= _SAMPLE_ROWS or cell_count >= max(_SAMPLE_CELLS, 10 * len(cells)):
                break
    return rows


def _sample_rows_with_marks(data: bytes, separator: str, line: int, width: int) -> list[TextRow]:
    """Sample the rows below ``line``, from the first with a point or a comma between digits."""
    start = sum(map(len, islice(BytesIO(data), line)))
    patterns = [rb"\.(?<=\d\.)\d"]
    if separator != ",":
        patterns.append(rb",(?<=\d,)\d")
    matches = (re.compile(pattern).search(data, start) for pattern in patterns)
    offsets = sorted({data.rfind(b"\n", 0, match.start()) + 1 for match in matches if match})
    rows = (row for offset in offsets for row in _sample_rows(data, separator, offset))
    return [row for row in rows if len(row.cells) == width]


def _find_modal_width(rows: list[TextRow]) -> int:
    """Return the most common cell count. Widths above 1 win, as titles can outnumber the rows."""
    uncommented = [row for row in rows if not row.is_comment]
    counts = Counter(len(row.cells) for row in uncommented or rows)
    ranks = {width: (min(width, count) > 1, count, width > 1) for width, count in counts.items()}
    return max(ranks, key=ranks.__getitem__, default=0)


def _count_regular_rows(rows: list[TextRow]) -> int:
    """Count the rows of the modal width, or return 0 if that width is a single cell."""
    width = _find_modal_width(rows)
    return sum(len(row.cells) == width for row in rows) if width > 1 else 0


def _detect_decimal_mark(
    body: list[TextRow], separator: str, trained_mark: str | None
) -> str | None:
    """Return the decimal mark that the numbers in ``body`` use, or else ``trained_mark``.

    ``1,234`` and ``1.234`` are ambiguous, and are rejected where the other evidence conflicts.
    """
    column_marks = {item for row in body for item in row.unambiguous_decimal_marks.items()}
    marks = {mark for _, mark in column_marks}
    if len(marks) == 1:
        return marks.pop()
    conventional_mark = _CONVENTIONAL_DECIMAL.get(separator)
    ambiguous = {item: row for row in body[::-1] for item in row.ambiguous_decimal_marks.items()}
    for (column_index, mark), row in ambiguous.items():
        if marks:
            has_conflict = mark == "." and (column_index, mark) not in column_marks
        elif trained_mark:
            has_conflict = mark == conventional_mark != trained_mark
        else:
            has_integers = any(other.cells[column_index].lstrip("-0").isdecimal() for other in body)
            has_conflict = mark == "." and conventional_mark == "," and has_integers
        if has_conflict:
            raise ValueError(
                f"line {row.line}: {quote_text(row.cells[column_index])} may have a decimal "
                f"{'point' if mark == '.' else 'comma'} or a thousands separator; "
                "save the file without thousands separators, and with more or fewer than 3 decimals"
            )
    if marks:
        return None
    has_only_commas = {mark for _, mark in ambiguous} == {","}
    return trained_mark or ("," if conventional_mark == "," and has_only_commas else None)
