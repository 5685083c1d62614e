"""Truth tables as Logisim-evolution exports them, in its CSV and text formats.

Both formats put ``|`` between the inputs and the outputs, and name a bus as ``q[3..0]``. They are
converted to CSV with a column for each bit and an empty divider column, which is Digital's format.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import islice, pairwise

from .cell_parsing import quote_text
from .csv_parser import CsvBody
from .table import Table
from .table_layout import TableLayout, create_no_rows_error
from .table_limits import check_table_size

_DIVIDER = "|"
_MAX_FILE_BYTES = 16 << 20
_MAX_PREAMBLE_LINES = 100
_BUS_NAME = re.compile(r"(.+)\[([0-9]{1,4})\.\.([0-9]{1,4})\]")
_TEXT_HEADER = re.compile(r"[^|,;]+\|[^|,;]+")
_RULER = re.compile(r"\s*[-~_=]*[~_=+][-~_=+| ]*")
_COMMENT_START = re.compile(r"#(?!N/A|[A-Z/0]{3,6}[!?])")  # excludes spreadsheet errors: #DIV/0!
_DONT_CARES = "xX-"

type _RowParser = Callable[[str], list[str]]


@dataclass(frozen=True)
class _Header:
    """The header's line number, each column's name, and the parser for the rows below it."""

    line: int
    names: list[str]
    parse_row: _RowParser


def parse_logisim_table(data: bytes, source: str) -> Table | None:
    """Parse the UTF-8 text ``data`` of the file ``source``, or return None for another format."""
    if len(data) > _MAX_FILE_BYTES or _DIVIDER.encode() not in data:
        return None
    header = _find_header(data)
    if header is None:
        return None
    check_table_size(source, data.count(b"\n"), len(header.names))
    body = StringIO()
    writer = csv.writer(body, lineterminator="\n")
    # Ignored lines become empty ones, which preserves the line numbers.
    for line, text in islice(_iter_lines(data), header.line, None):
        try:
            writer.writerow(header.parse_row(text) if _has_content(text) else [])
        except ValueError as error:
            raise ValueError(f"{source}, line {line}: {error}") from None
    rows = body.getvalue().rstrip("\n").encode()
    if not rows:
        raise create_no_rows_error(source)
    layout = TableLayout(",", ".", tuple(header.names), (False,) * len(header.names), header.line)
    return CsvBody(source, layout, memoryview(rows + b"\n"), has_quotes=b'"' in rows).parse()


def _iter_lines(data: bytes) -> Iterator[tuple[int, str]]:
    """Yield the number of each line, and its text without the comment."""
    for line, text in enumerate(StringIO(data.decode()), 1):
        yield line, _COMMENT_START.split(text, maxsplit=1)[0].rstrip()


def _has_content(text: str) -> bool:
    return bool(text.strip(',;"` \t\0\x1a')) and not _RULER.fullmatch(text)


def _find_header(data: bytes) -> _Header | None:
    """Return the first line that is a header, as confirmed by the line below it."""
    head = islice(_iter_lines(data), _MAX_PREAMBLE_LINES)
    for (line, text), (_, next_text) in pairwise(item for item in head if item[1]):
        if text.count(_DIVIDER) == 1:
            header = _match_csv_header(line, text, next_text)
            if header := header or _match_text_header(line, text, next_text):
                return header
    return None


def _match_csv_header(line: int, text: str, next_text: str) -> _Header | None:
    """Match a header such as ``"p","q[1..0]",,"|","r"``, where a bus spans a cell for each bit."""
    match = re.search(r'([,;\t]) *"?\|"? *\1', text)
    if not match:
        return None

    def split_cells(row: str) -> list[str]:
        cells = next(csv.reader([row], delimiter=match[1], skipinitialspace=True))
        return [cell.strip() for cell in cells]

    cells = split_cells(text)
    if _DIVIDER not in cells or _DIVIDER not in split_cells(next_text):
        return None
    names = [bit for cell in cells if cell for bit in _expand_bus(cell)]
    if not any(character.isalpha() for name in names for character in name):
        return None
    divider = names.index(_DIVIDER)
    names[divider] = ""

    def parse_row(row: str) -> list[str]:
        values = split_cells(row)
        while len(values) > len(names) and not values[-1]:
            values.pop()
        if len(values) != len(names) or values[divider] not in (_DIVIDER, ""):
            raise _create_row_error(divider, len(names) - divider - 1, row)
        values[divider] = ""
        return values

    return _Header(line, names, parse_row)


def _match_text_header(line: int, text: str, next_text: str) -> _Header | None:
    """Match a header such as ``p q[1..0] | r``, where a bus is one field of several digits."""
    if not _TEXT_HEADER.fullmatch(text):
        return None
    inputs, outputs = ([_expand_bus(name) for name in side.split()] for side in text.split("|"))
    if not inputs or not outputs or not any(character.isalpha() for character in text):
        return None

    def parse_row(row: str) -> list[str]:
        input_text, _, output_text = row.partition(_DIVIDER)
        input_fields, output_fields = input_text.split(), output_text.split()
        if (len(input_fields), len(output_fields)) != (len(inputs), len(outputs)):
            raise _create_row_error(len(inputs), len(outputs), row)
        return [*_parse_fields(input_fields, inputs), "", *_parse_fields(output_fields, outputs)]

    names = [bit for port in (*inputs, [""], *outputs) for bit in port]
    if "~" not in next_text or not _RULER.fullmatch(next_text):
        # Without Logisim's ruler, `x | y` may be a two-column table with `|` as its separator.
        if len(names) <= 3:
            return None
        try:
            parse_row(next_text)
        except ValueError:
            if not _RULER.fullmatch(next_text):
                return None
    return _Header(line, names, parse_row)


def _expand_bus(name: str) -> list[str]:
    """Return the bit names of a column, such as ``q[1]`` and ``q[0]`` for ``q[1..0]``."""
    match = _BUS_NAME.fullmatch(name)
    if not match:
        return [name]
    first, last = int(match[2]), int(match[3])
    step = -1 if first >= last else 1
    return [f"{match[1]}[{index}]" for index in range(first, last + step, step)]


def _parse_fields(fields: list[str], ports: list[list[str]]) -> Iterator[str]:
    """Yield the bits of each field, which has a binary or hexadecimal digit count for its port."""
    for field, bits in zip(fields, ports, strict=True):
        width = len(bits)
        if len(field) == width and not field.strip("01" + _DONT_CARES):
            yield from field
            continue
        if len(field) == (width + 3) // 4 and re.fullmatch("[-xX0-9a-fA-F]+", field):
            digits = "".join("----" if c in _DONT_CARES else f"{int(c, 16):04b}" for c in field)
            if "1" not in digits[:-width]:
                yield from digits[-width:]
                continue
        expected = "0, 1 or x" if width == 1 else f"{width} bits, in binary or hexadecimal"
        name = bits[0] if width == 1 else bits[0].rpartition("[")[0]
        raise ValueError(f"column {quote_text(name)} must be {expected}; got {quote_text(field)}")


def _create_row_error(input_count: int, output_count: int, row: str) -> ValueError:
    return ValueError(
        f"a row needs {input_count} input and {output_count} output values, with | between them; "
        f"got {quote_text(row)}"
    )
