"""Reads the rows that a network is converted with: its inputs in order, and optional labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.array_input import get_frame_header, load_array_labels, load_unlabelled_array
from ...data.categories import Categorical
from ...data.cell_parsing import format_list, quote_text
from ...data.dataset import Dataset, find_columns
from ...data.labels import NO_LABEL, match_classes
from ...data.prediction_input import convert_frame_to_table
from ...data.table import Table
from ...data.table_reader import read_table
from ...options.convert_options import ConvertOptions
from ...support.text_formatting import format_count


def read_network_rows(
    X: Any, y: Any, options: ConvertOptions, input_count: int, input_names: Sequence[str] = ()
) -> tuple[Dataset, Categorical | None]:
    """Return the complete rows of ``X``, a path or a matrix, and their labels if there are any.

    The labels are ``y``, the column ``options.label``, or a last column beyond ``input_count``. If
    the network has ``input_names``, named columns are matched to them.
    """
    labels = None
    if isinstance(X, str | os.PathLike):
        if y is not None:
            raise ValueError("a file holds its own labels; drop y")
        table = read_table(X, options.encoding)
        rows, labels = _read_table_rows(table, options.label, input_count, input_names)
    elif get_frame_header(X):
        table = convert_frame_to_table(X, ".")
        rows, labels = _read_table_rows(table, options.label, input_count, input_names, y is None)
    elif options.label is not None:
        raise ValueError("`label` names a column of a file or a data frame; for an array, give y")
    else:
        rows = load_unlabelled_array(X)
        if len(rows.columns) != input_count:
            raise _create_width_error("X", len(rows.columns), input_count)
    if y is not None:
        labels = load_array_labels(y, len(rows))
        rows = replace(rows, label=getattr(y, "name", None) and str(y.name))
    is_complete = rows.find_complete_rows()
    rows = replace(rows.filter_rows(is_complete), columns=tuple(input_names) or rows.columns)
    return rows, labels and replace(labels, index=labels.index[is_complete])


def _read_table_rows(
    table: Table,
    label: str | None,
    input_count: int,
    input_names: Sequence[str],
    may_have_label: bool = True,
) -> tuple[Dataset, Categorical | None]:
    columns, label_index = table.content_columns, None
    if label is not None:
        [label_index] = find_columns(table.names, [label])
        if label_index is None:
            raise ValueError(
                f"{table.source} has no column {quote_text(label)}; "
                f"give `label` one of {format_list(table.names)}"
            )
        columns = [index for index in columns if index != label_index]
    if input_names and table.has_header:
        matches = find_columns(table.names, input_names)
        if None in matches:
            name = quote_text(input_names[matches.index(None)])
            raise ValueError(f"{table.source} lacks the column {name}, which the network takes")
        matched = [index for index in matches if index is not None]
        columns = matched + [index for index in columns if index not in matched]
    if label is None and may_have_label and len(columns) == input_count + 1:
        *columns, label_index = columns
    if len(columns) != input_count:
        raise _create_width_error(table.source, len(table.content_columns), input_count)
    rows = table.to_dataset(dict.fromkeys(columns))
    if not table.filled.all():
        rows = rows.take(table.filled)
    if label_index is None:
        return rows, None
    labels = table.read_categorical(label_index)
    rows = replace(rows, label=table.names[label_index])
    return rows, replace(labels, index=labels.index[table.filled])


def _create_width_error(source: str, column_count: int, input_count: int) -> ValueError:
    return ValueError(
        f"{source} has {format_count(column_count, 'column')}, but the network takes "
        f"{format_count(input_count, 'input')}; give those in its order, and at most one label"
    )


def assign_classes(
    rows: Dataset, labels: Categorical | None, class_count: int, class_names: tuple[str, ...]
) -> Dataset:
    """Return ``rows`` with the class names, and with ``labels`` as the targets.

    The labels are the source's ``class_names``, or else its output indices, or else
    ``class_count`` names whose sorted order gives those.
    """
    indices = tuple(map(str, range(class_count)))
    if labels is None or not labels.names:
        return replace(rows, classes=class_names or indices)
    sorted_names = labels.names if len(labels.names) == class_count and not class_names else ()
    for classes in filter(None, (class_names, sorted_names, indices)):
        targets = match_classes(labels, classes, ())
        if ((targets == NO_LABEL) == (labels.index < 0)).all():
            return replace(rows, targets=targets, classes=class_names or classes)
    problem = (
        f"the label column {quote_text(rows.label or 'y')} has "
        f"{format_count(len(labels.names), 'distinct value')} ({format_list(labels.names, 3)}), "
        f"but the network has the {class_count} classes {format_list(class_names or indices, 3)}"
    )
    if len(labels.names) > max(2 * class_count, np.sqrt(len(rows))):
        raise ValueError(
            f"{problem}; a regression model cannot be converted, and if another column holds the "
            "classes, name it with `label`"
        )
    raise ValueError(f"{problem}; give its output indices, or one name for each")
