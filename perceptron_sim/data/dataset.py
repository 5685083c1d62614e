"""Unscaled samples with their targets, loaded from a file or from arrays."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.text_formatting import format_count, format_option_value
from .categories import Categorical
from .cell_parsing import (
    create_infinity_error,
    format_list,
    format_number,
    normalize_name,
    quote_text,
)
from .labels import NO_LABEL, encode_labels
from .row_blocks import compute_block_size, map_row_blocks
from .sentinels import find_sentinels

log = logging.getLogger(__name__)

TREATED_AS_MISSING = "It counts as a missing value."
_MAX_REPORTED_COLUMNS = 6


@dataclass(frozen=True, eq=False)
class Dataset:
    """Unscaled samples and their targets.

    Attributes
    ----------
    cells
        A matrix with a row for each sample, and a column for each name in ``columns``.
    targets
        Each row's index into ``classes``, or ``NO_LABEL``.
    lines
        Each row's location in its source, counted from 1.
    categories
        The category names of each text column, by column index. Its cells index into them.
    location_unit
        What ``lines`` counts: ``line`` in a text file, ``record`` in a Parquet file, or ``row`` in
        an array or a data frame.
    label, classes, rest, decimal
        As in ``Encoding``.
    percent_columns
        The indices of the columns that were written with percent signs.
    sentinels
        The numbers that mark a missing value, by column index.
    skipped_lines
        The locations of the rows that were dropped for a missing value.
    """

    columns: tuple[str, ...]
    cells: NDArray[np.float64]
    targets: NDArray[np.uint8]
    lines: NDArray[np.intp]
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    location_unit: str = "line"
    label: str | None = None
    classes: tuple[str, ...] = ("0", "1")
    rest: tuple[str, ...] = ()
    decimal: str | None = None
    percent_columns: frozenset[int] = frozenset()
    sentinels: Mapping[int, tuple[float, ...]] = field(default_factory=dict)
    skipped_lines: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_from_file(self) -> bool:
        return self.location_unit != "row"

    def format_location(self, row: int) -> str:
        """Return the source location of row index ``row``, such as ``line 12``."""
        return f"{self.location_unit} {self.lines[row]}"

    def take(self, indices: ArrayLike) -> Self:
        """Return the rows that ``indices`` selects: a Boolean mask, or row indices in any order."""
        rows = np.asarray(indices)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        targets, cells = self.targets[rows], np.empty((len(rows), self.cells.shape[1]))

        def copy_block(block: slice) -> None:
            # Indexing `targets` checked the bounds. With mode="raise", NumPy would buffer `out`.
            self.cells.take(rows[block], axis=0, out=cells[block], mode="wrap")

        map_row_blocks(copy_block, len(rows), compute_block_size(cells.shape[1]))
        return replace(self, cells=cells, targets=targets, lines=self.lines[rows])

    def subsample_rows(self, max_rows: int) -> Self:
        """Return about ``max_rows`` rows, evenly spaced within each class to keep rare classes."""
        per_class = max(1, max_rows // len(self.classes))
        members = (np.flatnonzero(self.targets == target) for target in range(len(self.classes)))
        return self.take(np.concatenate([rows[:: len(rows) // per_class + 1] for rows in members]))

    def find_missing_cells(self) -> NDArray[np.bool_]:
        """Return a mask of the NaN and sentinel cells. Raise ``ValueError`` for an infinite one."""
        missing = ~np.isfinite(self.cells)
        if missing.any() and (infinite := np.isinf(self.cells)).any():
            row, column_index = divmod(int(infinite.argmax()), len(self.columns))
            raise create_infinity_error(self.format_location(row), self.columns[column_index])
        for column_index, values in self.sentinels.items():
            missing[:, column_index] |= np.isin(self.cells[:, column_index], values)
        return missing

    def find_complete_rows(self) -> NDArray[np.bool_]:
        """Return a mask of the rows that have no missing value."""
        finite_blocks = map_row_blocks(
            lambda block: np.isfinite(self.cells[block]).all(),
            len(self),
            compute_block_size(len(self.columns)),
        )
        if all(finite_blocks) and not self.sentinels:
            return np.ones(len(self), bool)
        return ~np.asarray(self.find_missing_cells().any(axis=1))

    def report_sentinels(self, consequence: str = TREATED_AS_MISSING) -> None:
        """Log a warning that ends in ``consequence`` for each sentinel value that occurs."""
        for column_index, values in self.sentinels.items():
            for value in values:
                if count := int(np.count_nonzero(self.cells[:, column_index] == value)):
                    log.warning(
                        f"Column {quote_text(self.columns[column_index])} holds "
                        f"{format_number(value)} in {format_count(count, 'row')}. {consequence}"
                    )

    def filter_rows(self, mask: NDArray[np.bool_]) -> Self:
        """Return the rows in ``mask``, with the others recorded in ``skipped_lines``."""
        if mask.all():
            return self
        return replace(self.take(mask), skipped_lines=tuple(self.lines[~mask].tolist()))


def build_training_dataset(
    dataset: Dataset,
    labels: Categorical,
    positive: object,
    missing_values: tuple[float, ...] | None = None,
) -> Dataset:
    """Encode ``labels`` as the targets of ``dataset``, and return its usable rows.

    See :func:`encode_labels` for ``positive``, and :func:`select_usable_rows` for
    ``missing_values``.
    """
    targets, classes, rest = encode_labels(
        labels, dataset.label or "y", positive, dataset.format_location
    )
    dataset = replace(dataset, targets=targets, classes=classes, rest=rest)
    return select_usable_rows(dataset, missing_values)


def select_usable_rows(
    dataset: Dataset, missing_values: tuple[float, ...] | None = None
) -> Dataset:
    """Return the rows that have a target and no missing value.

    Parameters
    ----------
    dataset
        All rows, with their targets.
    missing_values
        The sentinel values of every numeric column, or None to detect them. Sentinels that are
        detected in an array are not stored for prediction, because scikit-learn expects a class
        for every row without NaN.
    """
    keeps_sentinels = dataset.is_from_file or missing_values is not None
    if missing_values is None:
        sentinels = find_sentinels(dataset.columns, dataset.cells, dataset.targets)
    else:
        numeric_columns = (i for i in range(len(dataset.columns)) if i not in dataset.categories)
        sentinels = dict.fromkeys(numeric_columns, missing_values) if missing_values else {}
    dataset = replace(dataset, sentinels=sentinels)
    if not keeps_sentinels:
        dataset.report_sentinels("Training skips them; predict needs NaN to do the same.")
    elif missing_values is None:
        dataset.report_sentinels(f"{TREATED_AS_MISSING} If it is a reading, add `missing=none`.")
    else:
        dataset.report_sentinels()
    usable = dataset.filter_rows(dataset.find_complete_rows() & (dataset.targets != NO_LABEL))
    _check_dropped_rows(dataset, usable)
    return usable if keeps_sentinels else replace(usable, sentinels={})


def _check_dropped_rows(dataset: Dataset, usable: Dataset) -> None:
    """Raise if missing values remove a whole class, and warn if they remove over 10% of rows."""
    labelled = dataset.targets != NO_LABEL
    dropped_count = np.count_nonzero(labelled) - len(usable)
    empty_classes = np.flatnonzero(np.bincount(usable.targets, minlength=len(usable.classes)) == 0)
    if not len(empty_classes) and dropped_count <= max(5, len(dataset) / 10):
        return
    missing_counts = dataset.find_missing_cells()[labelled].sum(axis=0)
    worst_columns = [
        dataset.columns[index]
        for index in np.argsort(-missing_counts, kind="stable")[:_MAX_REPORTED_COLUMNS]
        if missing_counts[index] >= missing_counts.max() / 2
    ]
    remedy = "fill in or drop such columns"
    if dataset.is_from_file:
        remedy = f"add {format_ignore_option(worst_columns)}"
    cause = (
        f"a missing value, most often in {format_list(worst_columns)}; to keep more rows, {remedy}"
    )
    if len(empty_classes):
        class_name = quote_text(dataset.classes[empty_classes[0]])
        raise ValueError(f"every row of class {class_name} has {cause}")
    log.warning(f"{dropped_count:,} of {len(dataset):,} rows are skipped for {cause}")


def format_ignore_option(names: Sequence[str]) -> str:
    """Format the ``ignore`` options that exclude the columns ``names``.

    A name that contains a comma needs an option of its own.
    """
    values = [name for name in names if "," in name]
    if plain_names := ",".join(name for name in names if "," not in name):
        values.insert(0, plain_names)
    return " ".join(format_option_value("ignore", value) for value in values)


def make_unique_names(header: Sequence[str]) -> tuple[str, ...]:
    """Name each column uniquely: an unnamed third is ``x3``, and a second ``a`` is ``a_2``."""
    names: dict[str, None] = {}
    for position, header_name in enumerate(header, 1):
        name = header_name or f"x{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return tuple(names)


def find_columns(names: Sequence[str], requested_names: Sequence[str]) -> list[int | None]:
    """Return the index in ``names`` of each requested name, or None where it is absent.

    An exact match takes precedence over a match of normalized names.
    """
    exact = {name: index for index, name in enumerate(names)}
    requested = set(requested_names)
    normalized = {
        normalize_name(name): index for name, index in exact.items() if name not in requested
    }
    return [
        exact[name] if name in exact else normalized.pop(normalize_name(name), None)
        for name in requested_names
    ]
