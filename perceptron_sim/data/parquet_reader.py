"""Reader for Parquet files."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..support.text_formatting import escape_unprintable
from .table import Table
from .table_layout import TableLayout, create_no_rows_error
from .table_limits import MAX_BYTES, check_table_size, create_file_size_error


def parse_parquet(data: bytes, source: str) -> Table:
    """Parse the bytes ``data`` of the file ``source`` into the table that its CSV form gives."""
    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        _check_size(file, source)
        arrow_table = file.read()
        index_names = (arrow_table.schema.pandas_metadata or {}).get("index_columns", [])
    except (pa.ArrowException, OSError) as error:
        cause = escape_unprintable(str(error).partition("\n")[0])
        raise ValueError(f"{source} is not a valid Parquet file: {cause}") from None

    # pandas stores its index last, where it would be taken for the label. In CSV it comes first.
    named_columns = sorted(
        zip(arrow_table.column_names, arrow_table.columns, strict=True),
        key=lambda item: item[0] not in index_names,
    )
    header = tuple("" if name == "__index_level_0__" else name for name, _ in named_columns)
    originals = [column for _, column in named_columns]
    numeric = tuple(_is_numeric(column.type) for column in originals)
    columns = [
        _convert_to_float(column) if is_numeric else _convert_to_text(column)
        for column, is_numeric in zip(originals, numeric, strict=True)
    ]
    return Table(
        source,
        TableLayout(",", ".", header, numeric, skip=0),
        columns,
        lines=np.arange(1, len(arrow_table) + 1),
        text=cache(lambda: [_convert_to_text(column) for column in originals]),
        location_unit="record",
    )


def _check_size(file: Any, source: str) -> None:
    """Check the limits against the file's metadata, before any column is decompressed."""
    metadata = file.metadata
    if not metadata.num_rows or not metadata.num_columns:
        raise create_no_rows_error(source)
    check_table_size(source, metadata.num_rows, metadata.num_columns)
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    if sum(group.total_byte_size for group in row_groups) > MAX_BYTES:
        raise create_file_size_error(source)


def _is_numeric(data_type: Any) -> bool:
    types = pa.types
    return bool(
        types.is_integer(data_type) or types.is_floating(data_type) or types.is_decimal(data_type)
    )


def _convert_to_float(column: Any) -> Any:
    if not pa.types.is_integer(column.type) and column.type != pa.float64():
        # Convert through decimal text, so that a float32 of 999.9 does not become 999.9000244.
        column = column.cast(pa.string())
    return column.cast(pa.float64(), safe=False)


def _convert_to_text(column: Any) -> Any:
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:  # Arrow has no cast for lists, structs or bytes that are not UTF-8.
        values = [None if value is None else str(value) for value in column.to_pylist()]
        text = pa.chunked_array([values], pa.string())
    return pc.fill_null(text, "")
