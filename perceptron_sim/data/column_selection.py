"""Selection of a table's label and input columns, and inference of each input's type."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..support.text_formatting import format_option_value
from .categories import Categorical, is_case_sensitive
from .cell_parsing import format_list, parse_number, quote_text
from .column_screening import diagnose_numeric_column, diagnose_text_column, warn_of_typos
from .dataset import Dataset, build_training_dataset, find_columns, format_ignore_option
from .labels import InvalidLabelError, diagnose_labels
from .sentinels import is_all_nines
from .table import NumericColumn, Table
from .table_limits import MAX_CATEGORIES

log = logging.getLogger(__name__)

# A text column may hold this many distinct numbers, and a numeric column this many distinct typos.
_MAX_STRAY_VALUES = 4
_MAX_SUGGESTED_LABELS = 6


def build_training_set(
    table: Table,
    *,
    label: str | None = None,
    positive: object = None,
    ignore: Iterable[str] = (),
    missing_values: tuple[float, ...] | None = None,
) -> Dataset:
    """Return the complete rows of ``table`` as a training set.

    Parameters
    ----------
    label
        The name of the label column. The default is the last column.
    positive
        The label of class 1, for one-versus-rest classification.
    ignore
        The names of the columns to exclude. Each item may be a comma-separated list.
    missing_values
        The numbers that mark a missing value, or None to detect them.
    """
    ignored = {
        _find_column(table, name, "ignore")
        for item in ([ignore] if isinstance(ignore, str) else ignore)
        for name in ([item] if item in table.names else item.split(","))
    }
    used = [index for index in table.content_columns if index not in ignored]
    if label is not None:
        label_index = _find_column(table, label, "label")
    else:
        label_index = used[-1] if used else 0
    input_indices = [index for index in used if index != label_index]
    if not input_indices:
        used_names = format_list(table.names[index] for index in used) or "none"
        raise ValueError(
            f"{table.source} needs a label and at least one input, but the columns in use are: "
            f"{used_names}; check its separators and `ignore`"
        )
    labels = _drop_sentinel_labels(_read_labels(table, label_index), missing_values)
    columns = _read_inputs(table, input_indices, labels)
    if table.content_columns[0] != 0 and not table.is_empty(0):
        log.info("leaving out the first column, a saved index")
    dataset = replace(table.to_dataset(columns), label=table.names[label_index])
    if not table.filled.all():
        dataset = dataset.take(table.filled)
        labels = replace(labels, index=labels.index[table.filled])
    try:
        return build_training_dataset(dataset, labels, positive, missing_values)
    except InvalidLabelError as error:
        raise ValueError(f"{error}; {_suggest_label_columns(table, input_indices)}") from None


def _find_column(table: Table, name: str, option_name: str) -> int:
    [index] = find_columns(table.names, [name])
    if index is None:
        raise ValueError(
            f"{table.source} has no column {quote_text(name)}; "
            f"give `{option_name}` one of {format_list(table.names)}"
        )
    return index


def _read_labels(table: Table, column_index: int) -> Categorical:
    """Read the label column. A single non-numeric cell among numeric labels is an error."""
    labels = table.read_categorical(column_index)
    if not table.is_parsed(column_index):
        words = [i for i, name in enumerate(labels.names) if parse_number(name, ".") is None]
        if len(words) == 1 and len(labels.names) > 2 and labels.counts[words[0]] == 1:
            raise table.create_cell_error(column_index, labels.index == words[0])
    return labels


def _drop_sentinel_labels(
    labels: Categorical, missing_values: tuple[float, ...] | None
) -> Categorical:
    """Mark negative sentinel values as missing, provided that two classes remain.

    Other numbers stay classes, so that ``missing=0`` does not remove class 0.
    """

    def is_sentinel(name: str) -> bool:
        value = parse_number(name)
        if value is None or value >= 0:
            return False
        return is_all_nines(value) if missing_values is None else value in missing_values

    # The names are sorted by value if all are numeric, and negative numbers precede letters.
    while len(labels.names) > 2:
        candidates = labels.names[: 1 if missing_values is None else MAX_CATEGORIES]
        index = next((i for i, name in enumerate(candidates) if is_sentinel(name)), None)
        if index is None:
            break
        log.warning(f"The label {labels.names[index]} counts as a missing value.")
        new_indices = [*range(index), -1, *range(index, len(labels.names) - 1)]
        names = labels.names[:index] + labels.names[index + 1 :]
        labels = Categorical(names, labels.map_values(new_indices))
    return labels


def _suggest_label_columns(table: Table, column_indices: list[int]) -> str:
    """Return a hint that lists the columns which could be the label, text columns first."""
    options: list[str] = []
    for index in sorted(column_indices, key=table.is_parsed):
        if len(options) == _MAX_SUGGESTED_LABELS:
            break
        if len(table.read_spellings(index, max_rows=1000).names) <= MAX_CATEGORIES:
            values = table.read_categorical(index)
            if 1 < len(values.names) <= len(table) / 2 and not diagnose_labels(values):
                options.append(format_option_value("label", table.names[index]))
    return f"to learn another column, add {' or '.join(options) or '`label=NAME`'}"


def _read_inputs(
    table: Table, column_indices: list[int], labels: Categorical
) -> dict[int, Categorical | NumericColumn | None]:
    """Read each input column, with None for one that the parser already converted to numbers.

    Raise one ``ValueError`` that names all the unusable columns.
    """
    columns: dict[int, Categorical | NumericColumn | None] = {}
    names_by_problem: dict[str, list[str]] = {}
    for index in column_indices:
        columns[index] = column = None if table.is_parsed(index) else _infer_column(table, index)
        if table.is_empty(index):
            problem: str | None = "no values"
        elif isinstance(column, Categorical):
            problem = diagnose_text_column(table, column)
            if not problem:
                columns[index] = _resolve_letter_case(table, index, column, labels)
        elif column and _has_identifiers(table, index, column):
            problem = "identifiers or codes"
        else:
            problem = diagnose_numeric_column(
                table, index, column and column.values, is_only_input=len(column_indices) == 1
            )
        if problem:
            names_by_problem.setdefault(problem, []).append(table.names[index])
    if names_by_problem:
        problems = ", ".join(
            f"column {quote_text(names[0])} holds {problem}"
            if len(names) == 1
            else f"columns {format_list(names)} hold {problem}"
            for problem, names in names_by_problem.items()
        )
        unusable = [name for names in names_by_problem.values() for name in names]
        raise ValueError(
            f"{problems}, which a perceptron cannot learn from; "
            f"add {format_ignore_option(unusable)}"
        )
    return columns


def _infer_column(table: Table, column_index: int) -> Categorical | NumericColumn:
    """Read a column as categorical if most cells are words and it has few distinct numbers."""
    column = table.read_numeric(column_index)
    numbers = column.values[~np.isnan(column.values)]
    is_mostly_text = np.count_nonzero(column.unparsed) > len(numbers)
    if is_mostly_text and not table.is_ambiguous(column_index, int(column.unparsed.argmax())):
        categories = table.read_categorical(column_index)
        if len(np.unique(numbers)) <= max(_MAX_STRAY_VALUES, len(categories.names) / 2):
            return categories
    return column


def _has_identifiers(table: Table, column_index: int, column: NumericColumn) -> bool:
    """Whether a column mixes integers with many distinct words, as ``18271`` with ``K84606``."""
    if not column.unparsed.any() or (column.values % 1 > 0).any():
        return False
    spellings = table.read_spellings(column_index)
    words = (spellings.names[index] for index in np.unique(spellings.index[column.unparsed]))
    return sum(parse_number(word, ",") is None for word in words) > _MAX_STRAY_VALUES


def _resolve_letter_case(
    table: Table, column_index: int, case_insensitive: Categorical, labels: Categorical
) -> Categorical:
    """Return the column's categories, distinguished by letter case where that is significant."""
    case_sensitive = table.read_spellings(column_index).merge_spellings(keep_case=True)
    if is_case_sensitive(case_insensitive, case_sensitive, labels):
        name = quote_text(table.names[column_index])
        log.info(f"Letter case counts in column {name}: {format_list(case_sensitive.names)}.")
        return case_sensitive
    warn_of_typos(table, column_index, case_insensitive)
    return case_insensitive
