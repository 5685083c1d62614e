"""Detection of identifier columns, date columns and misspelled categories."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from .arrow_conversion import to_float_array
from .categories import Categorical
from .cell_parsing import quote_text
from .dataset import format_ignore_option
from .table import Table
from .table_limits import MAX_CATEGORIES

log = logging.getLogger(__name__)

_MONTH = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t?(.mber)?|ober)"
)
_DATE = re.compile(
    r"\d{1,4}([-/.])(\d\d?|[a-z]{3})\1\d{2,4}(\b|t)|\d\d?:\d\d\b"
    rf"|([a-z]+,? )?({_MONTH}?\W+\d|\d\d?(st|nd|rd|th)?\W*{_MONTH}?(\b|\d))",
    re.I,
)
# These are matched against a column's name in lower case, with spaces between its words.
_IDENTIFIER_NAME = re.compile(
    r"\b(id|index|idx|timestamp)$|^(#|no|nr|row|date)$|(^serial|\bserial (number|num|no|nr))$"
)
_TIME_NAME = re.compile(r"\b(time|timestamp|date|datetime|epoch|unix|utc)\b|^(day|t|ts)$|ed at$")
_COUNTER_NAME = re.compile(
    r"^((sample|record|row|line|seq|sequence|frame|trial|run) ?)?(number|num|no|nr|#)?$"
)
_MIN_COUNTER_ROWS = 20  # a shorter increasing column may be a small example


def diagnose_text_column(table: Table, column: Categorical) -> str | None:
    """Return a description of a text ``column`` that is not categorical, or None if it is."""
    if all(_DATE.match(name) for name in column.names[:100]):
        return "dates or times"
    count, row_count = len(column.names), np.count_nonzero(column.index >= 0)
    if count > min(MAX_CATEGORIES, max(4, row_count / 2)) or count == row_count > 2:
        return f"identifiers or free text ({count:,} values such as {quote_text(column.names[0])})"
    if (total := np.count_nonzero(table.filled)) > 2 * row_count:
        return f"notes (text in only {row_count:,} of {total:,} rows)"
    return None


def diagnose_numeric_column(
    table: Table, column_index: int, values: NDArray[np.float64] | None, *, is_only_input: bool
) -> str | None:
    """Return a description of a numeric column that is not a measurement, or None if it may be.

    Both the name and the values must indicate that. An uncertain column causes a warning.

    Parameters
    ----------
    values
        The column's numbers, or None if the parser has already converted the column.
    is_only_input
        Whether it is the table's only input, which is never taken for row numbers.
    """
    name = re.sub(r"[\W_](?<!#)|(?<=[a-z])(?=[A-Z])", " ", table.names[column_index])
    name = " ".join(name.lower().split())
    has_id_name, has_time_name, has_counter_name = (
        pattern.search(name) for pattern in (_IDENTIFIER_NAME, _TIME_NAME, _COUNTER_NAME)
    )
    head = (
        to_float_array(table.columns[column_index][:_MIN_COUNTER_ROWS])
        if values is None
        else values[:_MIN_COUNTER_ROWS]
    )
    if not (
        has_id_name or has_time_name or has_counter_name or _is_increasing(head[np.isfinite(head)])
    ):
        return None
    values = to_float_array(table.columns[column_index]) if values is None else values
    if not len(values := values[np.isfinite(values)]):
        return None
    # Durations in small units can look like Unix times: one second is 10⁹ ns.
    is_duration = name.endswith((" ms", " us", " ns")) and values.max() < 1e11
    if has_time_name and not is_duration and _are_dates(values):
        return "dates or times"
    distinct = np.unique(values)
    are_unique_integers = (
        len(distinct) > max(2, 0.9 * len(values)) and (distinct == np.rint(distinct)).all()
    )
    if has_id_name and are_unique_integers:
        return "identifiers"
    if is_only_input or len(values) < _MIN_COUNTER_ROWS:
        return None
    are_consecutive = are_unique_integers and distinct[-1] < distinct[0] + 1.1 * len(distinct)
    if has_counter_name and are_consecutive:
        return "row numbers"
    if _is_increasing(values) and (
        has_id_name or has_time_name or has_counter_name or are_consecutive or _are_dates(values)
    ):
        column_name = table.names[column_index]
        log.warning(
            f"column {quote_text(column_name)} never decreases, like a timestamp or a row number; "
            f"if it is one, add {format_ignore_option([column_name])}"
        )
    return None


def _is_increasing(values: NDArray[np.float64]) -> bool:
    return bool(len(values) and values[0] < values[-1] and (values[:-1] <= values[1:]).all())


def _are_dates(values: NDArray[np.float64]) -> bool:
    """Whether ``values`` are Unix times (s to ns) within ten years, or dates such as 20240301."""
    low, high = float(values.min()), float(values.max())
    if any(
        low / unit > 9e8 and high / unit < min(2.2e9, low / unit + 3e8)
        for unit in (1, 1e3, 1e6, 1e9)
    ):
        return True
    for unit in (1, 1e4, 1e6):  # the time of day may follow
        if low / unit > 1900e4 and high / unit < 2100e4:
            month, day = np.divmod(values // unit % 1e4, 100)
            return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
    return False


def warn_of_typos(table: Table, column_index: int, column: Categorical) -> None:
    """Log a warning for each category of ``column`` that is probably misspelled."""
    for row, name, common_name in column.find_typos():
        log.warning(
            f"{table.format_location(row)}, column {quote_text(table.names[column_index])}: "
            f"{quote_text(name)} occurs only here, and becomes an input of its own; "
            f"correct it if it means {quote_text(common_name)}"
        )
