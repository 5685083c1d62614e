"""Selection of the input format, and of each input's centre and scale."""

import math
import sys
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from perceptron_hdl import LOGIC, Format
from perceptron_hdl.feature_maps import MAX_INPUT_BITS

from .dataset import Dataset
from .input_encoding import Encoding, Input
from .robust_statistics import Column, compute_robust_statistics
from .row_blocks import compute_column_ranges

_SAMPLE_ROWS = 8192
# If fewer sampled values than this differ from the median, the whole column is measured.
_MIN_SAMPLE_VALUES = 32


def choose_input_format(bits: int) -> Format:
    """Return the format of ``bits`` bits for standardized values.

    Below five bits, resolution matters more than range, so it has one integer bit fewer.
    """
    if not 1 <= bits <= MAX_INPUT_BITS:
        raise ValueError(f"`input_bits` must be 1 to {MAX_INPUT_BITS}, not {bits}")
    if bits == 1:
        return LOGIC
    integer_bits = 2 if bits < 5 else 3
    return Format(True, integer_bits, bits - integer_bits)


def fit_encoding(
    dataset: Dataset,
    *,
    input_bits: int = 8,
    input_format: Format | str | None = None,
    bipolar: bool = False,
) -> Encoding:
    """Fit an encoding to the rows of ``dataset``.

    A text column gives an indicator input for each category. A table of only 0, 1 and constant
    columns gives logic inputs.

    Parameters
    ----------
    input_bits
        The width of the standardized inputs.
    input_format
        The format of unscaled inputs. It disables standardization.
    bipolar
        Whether -1 may denote the low level of a logic input.
    """
    format = choose_input_format(input_bits) if input_format is None else Format.parse(input_format)
    rows = np.random.default_rng(0).choice(len(dataset), min(len(dataset), _SAMPLE_ROWS), False)
    sample = dataset.take(np.union1d(rows, _select_rare_class_rows(dataset.targets, rows)))
    is_logic = input_format is None and all(
        _is_logic_table(part, bipolar) for part in (sample, dataset)
    )
    format = LOGIC if is_logic else format
    is_scaled = input_format is None and not is_logic

    def fit_input(
        model_input: Input, sampled_values: Column, column: Column, span: tuple[float, float]
    ) -> Input:
        model_input = replace(
            model_input, span=span, whole=bool((sampled_values == np.rint(sampled_values)).all())
        )
        if (
            np.count_nonzero(sampled_values != np.sort(sampled_values)[len(sampled_values) // 2])
            < _MIN_SAMPLE_VALUES
        ):
            return _apply_scaling(
                model_input, *compute_robust_statistics(column, dataset.targets), format
            )
        return _apply_scaling(
            model_input, *compute_robust_statistics(sampled_values, sample.targets), format
        )

    inputs = []
    spans = compute_column_ranges(dataset.cells)
    for index, (name, sampled_values) in enumerate(
        zip(dataset.columns, sample.cells.T.copy(), strict=True)
    ):
        column = dataset.cells[:, index]
        model_input = Input(
            name, percent=index in dataset.percent_columns, missing=dataset.sentinels.get(index, ())
        )
        if index not in dataset.categories:
            is_constant = is_logic and not _is_logic_level(sampled_values, bipolar).all()
            inputs.append(
                fit_input(model_input, sampled_values, column, spans[index])
                if is_scaled or is_constant
                else model_input
            )
            continue
        for cell in np.unique(column):
            model_input = Input(name, dataset.categories[index][int(cell)])
            if is_scaled:
                model_input = fit_input(
                    model_input, (sampled_values == cell) * 1.0, (column == cell) * 1.0, (0.0, 1.0)
                )
            inputs.append(model_input)
    return Encoding(
        tuple(inputs),
        format,
        bipolar=bipolar and format == LOGIC,
        clips=input_format is None,
        label=dataset.label,
        classes=dataset.classes,
        rest=dataset.rest,
        decimal=dataset.decimal,
    )


def _select_rare_class_rows(
    targets: NDArray[np.uint8], sample: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Return extra row indices for each class that has too few rows in ``sample``."""
    sizes = np.bincount(targets)
    sampled = np.bincount(targets[sample], minlength=len(sizes))
    rare = np.flatnonzero(sampled < sizes.clip(max=_MIN_SAMPLE_VALUES))
    return np.concatenate(
        [sample[:0], *(np.flatnonzero(targets == t)[:_MIN_SAMPLE_VALUES] for t in rare)]
    )


def _is_logic_level(cells: NDArray[np.float64], bipolar: bool) -> NDArray[np.bool_]:
    return np.asarray((cells == 0) | (cells == 1) | (bipolar and cells == -1))


def _is_logic_table(dataset: Dataset, bipolar: bool) -> bool:
    cells = dataset.cells
    is_binary = np.asarray(_is_logic_level(cells, bipolar).all(axis=0))
    if bipolar:  # A logic input has two levels, so a column cannot use both -1 and 0.
        is_binary &= ~((cells == -1).any(axis=0) & (cells == 0).any(axis=0))
    is_binary[list(dataset.categories)] = True
    return bool(is_binary.any() and (cells[:, ~is_binary] == cells[0, ~is_binary]).all())


def _apply_scaling(
    model_input: Input, centre: float, deviation: float, half_range: float, format: Format
) -> Input:
    if not half_range:
        return replace(model_input, centre=centre, scale=abs(centre) or 1.0)
    if format == LOGIC:  # The code changes from 0 to 1 at the centre.
        scale = 2 * deviation
        centre -= deviation
    else:  # A rare value is many standard deviations out, but must stay in range.
        scale = max(deviation, half_range / (0.75 * 2 ** (format.integer_bits - 1)))
    scale = max(scale, sys.float_info.min)  # the spread of subnormal values can round to 0
    # Four significant digits are sufficient, and are easy to copy into firmware.
    digits = 3 - math.floor(math.log10(scale))
    return replace(model_input, centre=round(centre, digits) + 0.0, scale=round(scale, digits))
