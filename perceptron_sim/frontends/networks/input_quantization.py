"""Chooses the encoding of a network's inputs from the range of each column."""

import math
from dataclasses import replace

import numpy as np

from perceptron_hdl import Format, Range

from ...data.dataset import Dataset
from ...data.input_encoding import Encoding, Input
from ...data.input_scaling import choose_input_format
from .range_statistics import RangeStatistics

MAX_UNSCALED_BITS = 8


def fit_network_encoding(rows: Dataset, bit_width: int) -> Encoding:
    """Return an encoding of ``rows`` with codes of at most ``bit_width`` bits, which is 2 or more.

    Integers that fit stay unscaled. Otherwise the range of each column fills the format.
    """
    statistics = RangeStatistics.from_values(rows.cells.T)
    spans = np.c_[statistics.lows, statistics.highs].tolist()
    is_whole = (rows.cells == np.rint(rows.cells)).all(axis=0).tolist()
    inputs = [
        Input(name, percent=index in rows.percent_columns, span=(*spans[index],), whole=whole)
        for index, (name, whole) in enumerate(zip(rows.columns, is_whole, strict=True))
    ]
    shape = Range(int(statistics.lows.min()), max(int(statistics.highs.max()), 1)).shape
    if all(is_whole) and shape.width <= min(bit_width, MAX_UNSCALED_BITS):
        code_format = Format(shape.signed, shape.width, 0)
    else:
        code_format, limits = choose_input_format(bit_width), statistics.estimate_limits().T
        inputs = [
            _scale_input(column, low, high, code_format)
            for column, (low, high) in zip(inputs, limits.tolist(), strict=True)
        ]
    return Encoding(
        tuple(inputs),
        code_format,
        clips=True,
        label=rows.label,
        classes=rows.classes,
        decimal=rows.decimal,
    )


def _scale_input(column: Input, low: float, high: float, code_format: Format) -> Input:
    """Return ``column`` with the scaling that maps ``low`` to ``high`` onto ``code_format``."""
    centre = (low + high) / 2
    step = (high - low or abs(centre) or 1.0) / (2**code_format.width - 1)
    if column.whole and step <= 1:  # every integer gets a code of its own
        scale = 2.0 ** math.ceil(math.log2(step)) / float(code_format.unit)
        return replace(column, centre=float(math.ceil(centre)), scale=scale)
    scale = float(f"{step / code_format.unit:.4g}")  # short enough to copy into firmware
    centre = round(centre + step / 2, 3 - math.floor(math.log10(scale)))
    return replace(column, centre=centre + 0.0, scale=scale)
