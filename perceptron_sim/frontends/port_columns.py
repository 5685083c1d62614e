"""Table columns as the ports of a logic circuit, where one column may hold a whole bus."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.arrow_conversion import dictionary_encode, from_numpy
from ..data.cell_parsing import is_missing, quote_text, strip_quotes
from ..data.dataset import find_columns
from ..data.table import Table
from ..model.bus_names import group_bus_bits
from ..model.code_arrays import Array

_BIT_PATTERN = re.compile(r"(?i)0x[0-9a-f]+|0b[01]+")
_DECIMAL = re.compile(r"([-+−]?[0-9]{1,1300})(?:\.0)?")


@dataclass(frozen=True)
class PortColumns:
    """The port bits that a table holds.

    Attributes
    ----------
    values
        The column of each bit, with NaN for a missing value.
    bases
        The base, 2 or 10, of each bus that the table holds as one column.
    """

    values: dict[str, Array]
    bases: dict[str, int]


def read_port_columns(
    table: Table, bit_names: Sequence[str], signed_buses: Container[str], *, lenient: bool = False
) -> PortColumns:
    """Find ``bit_names``, or their buses, in ``table``. If ``lenient``, invalid cells are NaN."""
    values, bases = {}, {}
    if not table.has_header:
        return PortColumns({}, {})
    for bit, column in zip(bit_names, find_columns(table.names, bit_names), strict=True):
        if column is not None:
            values[bit] = table.read_numeric(column).values
    buses = {name: bits for name, bits in group_bus_bits(bit_names).items() if bits != [name]}
    decimal_columns = []
    for name, column in zip(buses, find_columns(table.names, [*buses]), strict=True):
        if column is not None and values.keys().isdisjoint(buses[name]):
            bit_columns, bases[name] = _split_bus_column(
                table, column, len(buses[name]), is_signed=name in signed_buses, lenient=lenient
            )
            values |= zip(buses[name], bit_columns, strict=True)
            if bases[name] == 10:
                decimal_columns.append(column)
    if not lenient and table.location_unit == "line":  # only text has an ambiguous base
        _reject_ambiguous_base(table, decimal_columns)
    return PortColumns(values, bases)


def _encode_cells(table: Table, column: int) -> tuple[list[str], Array]:
    """Return the distinct cells, with "" for a missing one, and each row's index into them."""
    cells, indices = dictionary_encode(table.text()[column].cast(pa.string()).fill_null(""))
    return ["" if is_missing(cell) else strip_quotes(cell) for cell in cells], indices


def _reject_ambiguous_base(table: Table, columns: list[int]) -> None:
    """Reject decimal ``columns`` that may be binary, as a spreadsheet saves 0011 as 11."""
    cells = {column: _encode_cells(table, column)[0] for column in columns}
    ambiguous_columns = [column for column in columns if not "".join(cells[column]).strip("01")]
    for column in ambiguous_columns:
        for cell in cells[column]:
            is_padded = cell.startswith("0")
            if len(cell.lstrip("0")) > 1 and (is_padded or ambiguous_columns == columns):
                raise ValueError(
                    f"column {quote_text(table.names[column])}: {quote_text(cell)} may be binary "
                    f"or decimal; write 0b{cell} or {int(cell):#x}, or a binary digit for each bit "
                    "in every row"
                )


def _split_bus_column(
    table: Table, column: int, width: int, *, is_signed: bool, lenient: bool
) -> tuple[Array, int]:
    """Return the column of each bit, and the base: 2 if every cell has ``width`` binary digits."""
    cells, indices = _encode_cells(table, column)
    is_binary = all(re.fullmatch(f"[01xX]{{{width}}}", cell) for cell in cells if cell)
    low = -(1 << width - 1) if is_signed else 0
    rows = np.full((len(cells), width), np.nan)
    for index, cell in enumerate(cells):
        if digits := (cell if is_binary else _convert_to_binary(cell, width, low)):
            rows[index] = [float(digit) if digit in "01" else np.nan for digit in digits]
        elif cell and not lenient:
            location = table.format_location(int((indices == index).argmax()))
            raise ValueError(
                f"{location}, column {quote_text(table.names[column])}: {quote_text(cell)} is not "
                f"a {'signed ' if is_signed else ''}number of {width} bits; write whole numbers "
                f"from {low:,} to {low + (1 << width) - 1:,}, or {width} binary digits in every row"
            )
    return rows[indices].T, 2 if is_binary else 10


def _convert_to_binary(cell: str, width: int, low: int) -> str | None:
    """Return the ``width`` bits of a decimal number from ``low`` up, or of a 0x or 0b pattern."""
    if decimal := _DECIMAL.fullmatch(cell):
        number = int(decimal[1].replace("−", "-"))
    elif _BIT_PATTERN.fullmatch(cell):
        number, low = int(cell, 0), 0
    else:
        return None
    return f"{number % (1 << width):0{width}b}" if 0 <= number - low < 1 << width else None


def expand_bus_columns(table: Table, ports: PortColumns) -> Table:
    """Return ``table`` with an added column for each bit of the buses that it holds whole."""
    names = [name for name in ports.values if name.rpartition("[")[0] in ports.bases]
    added = [pa.chunked_array([from_numpy(np.ascontiguousarray(ports.values[x]))]) for x in names]
    header, numeric = (*table.layout.header, *names), (*table.layout.numeric, *[True] * len(names))
    layout = replace(table.layout, header=header, numeric=numeric)
    return replace(table, layout=layout, columns=[*table.columns, *added])


def format_bus_values(bits: Array, base: int, *, is_signed: bool) -> tuple[list[str], Any]:
    """Return the distinct rows of ``bits`` as numbers in ``base``, and each row's index into them.

    The first column of ``bits`` is the most significant.
    """
    rows, indices = np.unique(bits, axis=0, return_inverse=True)
    patterns = ["".join(map(str, row)) for row in rows.tolist()]
    if base == 2:
        return patterns, indices.ravel()
    sign_correction = 1 << bits.shape[1] if is_signed else 0
    numbers = (int(pattern, 2) - int(pattern[0]) * sign_correction for pattern in patterns)
    return list(map(str, numbers)), indices.ravel()
