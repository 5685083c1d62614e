"""The ``sweep`` command: finds the input and weight widths that a dataset needs."""

from dataclasses import replace
from typing import Any

from perceptron_hdl.number_format import MAX_BITS

from ..data.input_scaling import choose_input_format
from ..options.command_options import SweepOptions
from ..options.declaration import accept_options
from ..simulation.command_results import SweepResult
from ..support.output_files import OutputTransaction
from ..training.advice import describe_low_recall_classes
from ..training.data_sources import read_source
from ..training.width_sweep import compare_widths, fit_sweep_point


@accept_options(SweepOptions)
def sweep(source: Any, y: Any = None, *, options: SweepOptions) -> SweepResult:
    """Score each pair of input width and weight width on held-out rows.

    Without ``holdout``, a quarter of the rows is held out. A small table is cross-validated.

    Parameters
    ----------
    source : str, path, array, data frame or design
        The path of a table, or a matrix with one row per sample.
    y : array, default: None
        The label of each row, if ``source`` is a matrix.
    {options}
    """
    input_widths, weight_widths = sorted(set(options.input_bits)), sorted(set(options.weight_bits))
    if not input_widths or not weight_widths:
        raise ValueError("`input_bits` and `weight_bits` must each list at least one width")
    if weight_widths[0] < 2 or weight_widths[-1] > MAX_BITS:
        raise ValueError(f"`weight_bits` must be from 2 to {MAX_BITS}; got {weight_widths}")
    for bit_width in input_widths:
        choose_input_format(bit_width)  # validates the width before the table is read
    with OutputTransaction([source]) as files:
        model_path = None if options.output is None else files.create_temporary_file(options.output)
        _, dataset, truth_table = read_source(source, y, options.table)
        options = replace(options, input_bits=tuple(input_widths), weight_bits=tuple(weight_widths))
        result = compare_widths(dataset, truth_table, options)
        if model_path:
            if not result.narrowest:
                raise ValueError("every pair loses too much accuracy; try wider `weight_bits`")
            classifier, score = fit_sweep_point(dataset, options.training, result.narrowest)
            model_path.write_bytes(classifier.to_text().encode())
            advice = tuple(describe_low_recall_classes(dataset.classes, score.confusion))
            result = replace(result, accuracy=score.accuracy, advice=advice)
    return replace(result, files=files.targets, skipped=dataset.skipped_lines)
