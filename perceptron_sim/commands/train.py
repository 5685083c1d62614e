"""The ``train`` command: trains on the simulated learning core."""

from dataclasses import replace
from typing import Any

from ..options.command_options import TrainOptions
from ..options.declaration import accept_options
from ..simulation.command_results import TrainResult
from ..simulation.trace_recording import Recording
from ..simulation.waves.trace_variables import parse_cycle_range
from ..support.output_files import OutputTransaction
from ..support.text_formatting import replace_keywords_with_flags
from ..training.data_sources import read_source
from ..training.fitting import fit_split
from ..training.splitting import split_dataset


@accept_options(TrainOptions)
def train(source: Any, y: Any = None, *, options: TrainOptions) -> TrainResult:
    """Train the simulated learning core on a Boolean function, a table, or ``train(X, y)``.

    Parameters
    ----------
    source : str, path, array, data frame or design
        The path of a table, or a matrix with one row per sample. Any design with one output
        gives its truth table.
    y : array, default: None
        The label of each row, if ``source`` is a matrix.
    {options}
    """
    keep_trace = options.keep_trace or options.report is not None
    cycles = parse_cycle_range(":" if options.trace_cycles is None else options.trace_cycles)
    with (
        OutputTransaction([source]) as files,
        Recording(files, options.vcd, keep_in_memory=keep_trace, cycles=cycles) as recording,
    ):
        model_path = None if options.output is None else files.create_temporary_file(options.output)
        page_path = None if options.report is None else files.create_temporary_file(options.report)
        name, dataset, truth_table = read_source(source, y, options.table)
        split = split_dataset(dataset, options.training, truth_table)
        del dataset  # the split holds a shuffled copy
        result = fit_split(
            split, options.training, name=name, recording=recording, progress=options.progress
        )
        recording.validate_cycle_range(result.cycles)
        if model_path:
            model_path.write_bytes(result.classifier.to_text().encode())
        if page_path and result.story:
            from ..views.pages.report_page import render_report_page

            page_path.write_bytes(render_report_page([result]).encode())
    option_names = TrainOptions.get_specs()
    advice = tuple(replace_keywords_with_flags(line, option_names) for line in result.advice)
    return replace(result, advice=advice, files=files.targets)
