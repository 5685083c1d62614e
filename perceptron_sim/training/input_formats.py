"""Selects the input encoding of the first training run."""

import logging
from dataclasses import replace

from perceptron_hdl import LOGIC

from ..data.input_encoding import Encoding
from ..data.input_scaling import fit_encoding
from ..options.option_groups import TrainingOptions
from .splitting import DataSplit

log = logging.getLogger(__name__)

DEFAULT_INPUT_BITS = 8


def fit_initial_encoding(split: DataSplit, options: TrainingOptions) -> Encoding:
    """Return the scaling and format for the training rows. A truth table is not scaled."""
    rows, input_format, bipolar = split.rows, options.input_format, options.bipolar
    if not split.table:
        width = DEFAULT_INPUT_BITS if options.input_bits is None else options.input_bits
        encoding = fit_encoding(rows, input_bits=width, input_format=input_format, bipolar=bipolar)
    elif options.input_bits in (None, 1):
        encoding = Encoding.create_unscaled(
            split.table.names, input_format or LOGIC, bipolar=bipolar
        )
        encoding = replace(encoding, label=rows.label, classes=rows.classes, rest=rows.rest)
    else:
        raise ValueError("`input_bits` scales data, and a truth table has 1-bit inputs; drop it")
    if bipolar and not encoding.bipolar:
        log.info("`bipolar` has no effect: these inputs are numbers, not logic levels.")
    return encoding
