"""Size limits of a table."""

MAX_ROWS = 10_000_000
MAX_COLUMNS = 4097  # a label, and a circuit's maximum number of inputs
MAX_CELLS = 250_000_000
MAX_BYTES = 4 << 30
MAX_ROW_BYTES = 16 << 20
MAX_CATEGORIES = MAX_CLASSES = 64  # as in perceptron_hdl, which the reader does not import


def create_file_size_error(source: str, max_bytes: int = MAX_BYTES) -> ValueError:
    limit = f"{max_bytes >> 30} GiB" if max_bytes >> 30 else f"{max_bytes >> 20} MiB"
    return ValueError(f"{source} is past the limit of {limit}; use a part of it")


def create_row_length_error(source: str) -> ValueError:
    return ValueError(
        f"{source} has a row past the limit of {MAX_ROW_BYTES >> 20} MiB; "
        "shorten it, or look for a quote that is never closed"
    )


def check_table_size(source: str, row_count: int, column_count: int) -> None:
    """Raise ``ValueError`` if the table named ``source`` exceeds a limit."""
    for count, limit, unit in [
        (column_count, MAX_COLUMNS, "columns"),
        (row_count, MAX_ROWS, "rows"),
        (row_count * column_count, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise ValueError(
                f"{source} has {count:,} {unit}, past the limit of {limit:,}; use a part of it"
            )
