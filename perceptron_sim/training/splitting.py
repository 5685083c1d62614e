"""Shuffles a dataset and splits it into training rows and held-out rows."""

from dataclasses import dataclass

import numpy as np

from ..data.dataset import Dataset
from ..logic import TruthTable
from ..model.code_arrays import Array
from ..model.input_vectors import MAX_TABLE_INPUTS
from ..options.option_groups import TrainingOptions


@dataclass(frozen=True)
class DataSplit:
    """The ``rows`` in training order, and those that are ``held_out``.

    ``table`` is set if the rows are those of a truth table.
    """

    rows: Dataset
    held_out: Dataset | None = None
    table: TruthTable | None = None


def split_dataset(
    rows: Dataset, options: TrainingOptions, table: TruthTable | None, fold: int = 0
) -> DataSplit:
    """Return a stratified split. Each ``fold`` holds out different rows."""
    holdout = options.holdout
    if table := table or _detect_truth_table(rows, options):
        if holdout is not None:
            raise ValueError(
                "`holdout` requires a table of data, as a truth table is learned in full"
            )
        return DataSplit(rows, table=table)
    order = np.random.default_rng(options.seed).permutation(len(rows))
    if holdout is None:
        return DataSplit(rows.take(order) if options.shuffle else rows)

    is_held_out = np.zeros(len(rows), bool)
    for target in range(len(rows.classes)):
        class_indices = order[rows.targets[order] == target]
        start, stop = (
            round(boundary * holdout * len(class_indices)) for boundary in (fold, fold + 1)
        )
        is_held_out[class_indices[start:stop][: len(class_indices) - 1]] = True
    if not is_held_out.any():
        raise ValueError(
            f"{len(rows)} rows are too few to hold out a fraction of {float(holdout):g}; "
            "give more rows, or a larger `holdout`"
        )
    return DataSplit(
        rows.take(order[~is_held_out[order]] if options.shuffle else ~is_held_out),
        rows.take(is_held_out),
    )


def compute_truth_table_indices(rows: Dataset) -> Array:
    """Return the truth-table index of each row of logic levels. The first column is the MSB."""
    return np.asarray((rows.cells == 1) @ (1 << np.arange(len(rows.columns))[::-1]))


def _detect_truth_table(rows: Dataset, options: TrainingOptions) -> TruthTable | None:
    """Return the truth table that ``rows`` enumerate, unless ``options`` treat them as data."""
    input_count, cells = len(rows.columns), rows.cells
    is_data = options.holdout is not None or options.input_bits not in (None, 1)
    if is_data or input_count > MAX_TABLE_INPUTS or len(rows) != 1 << input_count:
        return None
    low_level = -1 if options.bipolar and cells.min() < 0 else 0
    if len(rows.classes) > 2 or rows.categories or not ((cells == 1) | (cells == low_level)).all():
        return None
    indices = compute_truth_table_indices(rows)
    if len(np.unique(indices)) < len(rows):
        return None
    return TruthTable(rows.columns, "".join(map(str, rows.targets[indices.argsort()].tolist())))
