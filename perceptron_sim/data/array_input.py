"""Datasets from in-memory data: arrays, lists, sparse matrices and data frames."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .categories import Categorical
from .dataset import Dataset, build_training_dataset, make_unique_names
from .labels import NO_LABEL
from .table_limits import check_table_size


def load_training_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    positive: object = None,
    missing_values: tuple[float, ...] | None = None,
) -> Dataset:
    """Return the complete rows of the matrix ``X``, with the labels ``y``, as a training set.

    NaN, None and masked values are missing. ``positive`` and ``missing_values`` are as in
    :func:`build_training_set`.
    """
    dataset = load_unlabelled_array(X)
    labels = load_array_labels(y, len(dataset))
    label_name = getattr(y, "name", None)
    dataset = replace(dataset, label=None if label_name is None else str(label_name))
    return build_training_dataset(dataset, labels, positive, missing_values)


def load_array_labels(y: ArrayLike, row_count: int) -> Categorical:
    """Return ``y``, which must hold ``row_count`` labels, as sorted categories."""
    label_values = to_dense_array(y)
    if label_values.shape not in [(row_count,), (row_count, 1)]:
        raise ValueError(
            f"y must hold one label for each of the {row_count:,} rows of X, "
            f"but its shape is {label_values.shape}"
        )
    if label_values.dtype.kind in "iuf":
        return Categorical.from_numbers(label_values.ravel().astype(np.float64))
    spellings, index = np.unique(to_text_cells(label_values.ravel()), return_inverse=True)
    return Categorical(tuple(spellings.tolist()), index).merge_spellings()


def to_dense_array(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Convert ``values`` to a dense NumPy array, with NaN or None for masked elements."""
    if hasattr(values, "toarray"):
        check_table_size("X", values.shape[0], math.prod(values.shape[1:]))
        values = values.toarray()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "mask"):
        values = np.ma.array(values)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        fill_value: Any = np.nan if values.dtype.kind in "biuf" else None
        values = np.where(np.ma.getmaskarray(values), fill_value, np.asarray(values))
    return np.asarray(values, dtype, order="C")


def load_unlabelled_array(X: ArrayLike) -> Dataset:
    """Return every row of the numeric matrix ``X``, including rows with missing values."""
    try:
        if np.iscomplexobj(X):
            raise TypeError("it holds complex numbers")
        # Only a data frame's own `astype` converts pandas.NA to NaN.
        astype = getattr(X, "astype", None) if hasattr(X, "columns") else None
        cells = to_dense_array(astype(np.float64) if astype else X, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"X must be a matrix of real numbers ({str(error).splitlines()[0]}); "
            "turn text into 0/1 columns, or give a CSV file"
        ) from None
    if cells.ndim != 2 or not cells.size:
        raise ValueError(
            f"X must have a row for each sample and a column for each input, "
            f"but its shape is {cells.shape}"
        )
    check_table_size("X", *cells.shape)
    names = make_unique_names(get_frame_header(X) or [""] * cells.shape[1])
    targets = np.full(len(cells), NO_LABEL, np.uint8)
    return Dataset(names, cells, targets, np.arange(1, len(cells) + 1), location_unit="row")


def get_frame_header(frame: object) -> list[str]:
    """Return the column names of a data frame as text, or an empty list for an array."""
    return [str(name) for name in getattr(frame, "columns", ())]


def to_text_cells(values: NDArray[Any]) -> NDArray[np.str_]:
    """Convert ``values`` to strings, with an empty string for None and ``pandas.NA``."""
    if values.dtype != object:
        return values.astype(str)
    cells = ["" if value is None or str(value) == "<NA>" else str(value) for value in values]
    return np.array(cells, str)
