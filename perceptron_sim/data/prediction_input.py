"""Matching of prediction data to a saved model's columns and classes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ..support.text_formatting import format_count
from .array_input import get_frame_header, load_unlabelled_array, to_dense_array, to_text_cells
from .arrow_conversion import from_numpy, to_string_array
from .cell_parsing import format_list, quote_text
from .dataset import Dataset, find_columns
from .input_encoding import Encoding, Input
from .labels import NO_LABEL, check_finite_labels, match_classes
from .table import Table
from .table_layout import TableLayout

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MatchedRows:
    """Rows to classify.

    Attributes
    ----------
    dataset
        The complete rows. A row with a missing or unknown label has the target ``NO_LABEL``.
    complete
        A mask of the source rows that are in ``dataset``.
    """

    dataset: Dataset
    complete: NDArray[np.bool_]

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """A mask of the rows of ``dataset`` that have a target."""
        return np.asarray(self.dataset.targets != NO_LABEL)


def load_prediction_rows(source: Table | ArrayLike, encoding: Encoding) -> MatchedRows:
    """Extract the columns that ``encoding`` needs from ``source``, converted as in training."""
    inputs = list({model_input.column: model_input for model_input in encoding.inputs}.values())
    if not isinstance(source, Table) and not encoding.categories and not get_frame_header(source):
        dataset = load_unlabelled_array(source)
        if len(dataset.columns) != len(inputs):
            raise _create_width_error("X", len(dataset.columns), encoding)
    else:
        table = (
            source
            if isinstance(source, Table)
            else convert_frame_to_table(source, encoding.decimal)
        )
        positions, label_index = _match_columns(table, encoding)
        categories_by_column = dict(
            zip(positions, map(encoding.categories.get, encoding.columns), strict=True)
        )
        dataset = table.to_dataset(
            {
                index: table.read_spellings(index).match_categories(names) if names else None
                for index, names in categories_by_column.items()
            }
        )
        _check_percent_signs(dataset, inputs)
        if label_index is not None:
            dataset = replace(
                dataset,
                label=table.names[label_index],
                targets=_read_targets(table, label_index, encoding),
            )
    dataset = replace(
        dataset,
        sentinels={index: item.missing for index, item in enumerate(inputs) if item.missing},
    )
    dataset.report_sentinels()
    complete = dataset.find_complete_rows()
    return MatchedRows(dataset.filter_rows(complete), complete)


def _check_percent_signs(dataset: Dataset, inputs: list[Input]) -> None:
    """Reject a column whose use of percent signs differs from that in training."""
    for index, model_input in enumerate(inputs):
        column = quote_text(model_input.column)
        if model_input.percent is False and index in dataset.percent_columns:
            raise ValueError(
                f"column {column} has percent signs, and the model's column had none; "
                "write its values as they were in training"
            )
        # In-memory numbers cannot have a percent sign, so they are accepted as they are.
        lacks_signs = (
            model_input.percent and index not in dataset.percent_columns and dataset.is_from_file
        )
        if lacks_signs and not np.isnan(dataset.cells[:, index]).all():
            raise ValueError(
                f"column {column} has no percent signs, and the model's column had them; "
                "write its values as percentages, such as 90%"
            )


def convert_frame_to_table(frame: Any, decimal: str | None) -> Table:
    """Wrap a data frame or an array with text as a table that has the mark ``decimal``."""
    if hasattr(frame, "columns"):
        arrays = [np.asarray(frame[name]) for name in frame.columns]
    else:
        arrays = list(np.atleast_1d(to_dense_array(frame, object)).T)
    header = get_frame_header(frame)
    if not arrays or any(np.ndim(array) != 1 or not len(array) for array in arrays):
        raise ValueError(
            "X must be a 2-D array or a data frame, with at least one row and no two columns of "
            "one name; for a single row, give [row] or frame.iloc[[0]]"
        )
    columns = [
        pa.chunked_array(
            [from_numpy(array.astype(np.float64))]
            if array.dtype.kind in "iuf"
            else [to_string_array(to_text_cells(array).tolist())]
        )
        for array in arrays
    ]
    layout = TableLayout(
        ",", decimal, tuple(header or [""] * len(arrays)), (False,) * len(arrays), 0
    )
    return Table("X", layout, columns, np.arange(1, len(arrays[0]) + 1), lambda: columns, "row")


def _match_columns(table: Table, encoding: Encoding) -> tuple[list[int], int | None]:
    """Return the table's column index for each model column, and that of the label or None."""
    required, content = encoding.columns, table.content_columns
    names = [table.names[index] for index in content]
    *matches, label = find_columns(names, [*required, encoding.label or ""])
    label = None if label is None else content[label]
    matched_by_name = [content[index] for index in matches if index is not None]

    def has_known_classes(index: int) -> bool:
        labels = table.read_categorical(index)
        known = match_classes(labels, encoding.classes, encoding.rest) != NO_LABEL
        return bool((known == (labels.index >= 0)).all())

    if len(matched_by_name) == len(required):
        extra_columns = sorted(set(content) - set(matched_by_name))
        if table.has_header:
            # A gate stores no label name, so a single extra last column is its label.
            if (
                encoding.label is None
                and extra_columns == content[-1:]
                and has_known_classes(extra_columns[0])
            ):
                label = extra_columns[0]
            return matched_by_name, label
        if label is not None and has_known_classes(label):  # the layout of the training file
            return matched_by_name, label
        if label is None and encoding.label and matched_by_name[-1] == content[-1]:
            return matched_by_name, None
    elif table.has_header and (
        matched_by_name or not (_are_generated_names(required) or _are_pandas_default_names(names))
    ):
        missing = [name for name, index in zip(required, matches, strict=True) if index is None]
        raise ValueError(
            f"{table.source} has no column {format_list(missing)}, which the circuit needs; "
            f"its columns are {format_list(names)}"
        )
    # The table or the model has no column names, so columns are matched by position.
    width = len(table.names)
    has_expected_width = width == len(required) or (
        width == len(required) + 1 and has_known_classes(width - 1)
    )
    if (
        has_expected_width and not table.has_header
    ):  # An empty column is an input with missing values.
        content = list(range(width))
    if len(content) == len(required):
        return content, None
    if len(content) != len(required) + 1:
        raise _create_width_error(table.source, len(content), encoding)
    if not has_known_classes(content[-1]):
        cause = f", and the last column holds no known class ({format_list(encoding.classes, 3)})"
        raise _create_width_error(table.source, len(content), encoding, cause)
    return content[:-1], content[-1]


def _are_pandas_default_names(names: Sequence[str]) -> bool:
    """Whether ``names`` are 0, 1, 2, …, as pandas names columns by default."""
    return list(names) == list(map(str, range(len(names))))


def _are_generated_names(names: Sequence[str]) -> bool:
    return _are_pandas_default_names(names) or all(re.fullmatch(r"x\d+", name) for name in names)


def _create_width_error(source: str, width: int, encoding: Encoding, cause: str = "") -> ValueError:
    return ValueError(
        f"{source} has {format_count(width, 'column')}, but the circuit takes "
        f"{len(encoding.columns)}{cause}; give {format_list(encoding.columns)} in this order, "
        "or by name in a header"
    )


def _read_targets(table: Table, label_index: int, encoding: Encoding) -> NDArray[np.uint8]:
    labels = table.read_categorical(label_index)
    check_finite_labels(labels, table.names[label_index], table.format_location)
    targets = match_classes(labels, encoding.classes, encoding.rest)
    if len(unknown := np.flatnonzero((targets == NO_LABEL) & (labels.index >= 0))):
        names = (labels.names[index] for index in np.unique(labels.index[unknown]))
        known = (*encoding.rest, encoding.classes[1]) if encoding.rest else encoding.classes
        outcome = (
            "There is no accuracy"
            if (targets == NO_LABEL).all()
            else f"The accuracy leaves out {format_count(len(unknown), 'row')}"
        )
        log.warning(
            f"{outcome}, as the model does not know {format_list(names, 6)} "
            f"(first on {table.format_location(unknown[0])}). "
            f"Its labels are {format_list(known, 6)}."
        )
    return targets
