"""The ``predict`` command: runs raw rows through the simulated fixed-weight circuit."""

import os
from dataclasses import replace
from typing import Any

from ..data.table_reader import read_table
from ..frontends.design import DesignLike, resolve_design
from ..frontends.input_rows import read_input_rows
from ..options.command_options import PredictOptions
from ..options.declaration import accept_options
from ..simulation.command_results import PredictResult
from ..simulation.inference import predict_outputs
from ..support.output_files import OutputTransaction
from ..support.threads import run_in_background
from .predict_result import build_predict_result, build_result_columns


@accept_options(PredictOptions)
def predict(design: DesignLike | None, data: Any, *, options: PredictOptions) -> PredictResult:
    """Classify rows on the simulated circuit. With registers, each row is one clock cycle.

    Parameters
    ----------
    design : str, path, Classifier, result of gate or train, or fitted estimator
        A gate's name, a truth table, an expression, a circuit or a model.
    data : str, path, array or data frame
        The rows of raw values, or the path of a table.
    {options}
    """
    resolved = resolve_design(design, options.circuit)
    is_file = isinstance(data, str | os.PathLike)
    source = read_table(data, options.encoding, resolved.encoding) if is_file else data
    if options.output is not None and not is_file:
        raise ValueError("`output` requires the data as a file; use the result's outputs")
    output_name = str(options.output or "").lower()
    if output_name.endswith(".parquet"):
        raise ValueError("`output` is written as CSV; give a name that ends in .csv or .csv.gz")
    rows = read_input_rows(source, resolved)
    with OutputTransaction([design, data, *options.circuit.source]) as files:
        table_path = None if options.output is None else files.create_temporary_file(options.output)
        # The output repeats each cell's original text, which is parsed during the simulation.
        cell_text = run_in_background(source.text) if table_path else None
        y = predict_outputs(resolved.model, resolved.encoding, rows.encoded, options.engine)
        if table_path and cell_text:
            from ..data.prediction_writer import write_predictions

            table = replace(source, text=cell_text.result)
            columns = build_result_columns(resolved, rows, y)
            write_predictions(table_path, table, columns, compress=output_name.endswith(".gz"))
    return build_predict_result(resolved, rows, y, files.targets, options.engine)
