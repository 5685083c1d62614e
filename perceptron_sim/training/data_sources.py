"""Reads the training rows from a design, a table file or arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data.array_input import load_training_arrays
from ..data.dataset import Dataset
from ..frontends.boolean_functions import normalize_function_name
from ..frontends.design import Estimator, is_design_file, resolve_design
from ..frontends.readers import is_circuit_file, is_circuit_text, is_table_file
from ..logic import TruthTable, parse_function
from ..model.input_vectors import compute_truth_table, has_truth_table
from ..model_file import Classifier
from ..options.option_groups import TableOptions
from ..simulation.command_results import GateResult, TrainResult


def read_source(
    source: Any, y: Any, options: TableOptions
) -> tuple[str, Dataset, TruthTable | None]:
    """Return the source's name, its rows, and its truth table if it is a design.

    ``source`` is a design, the path of a table, or the matrix of samples for the labels ``y``.
    """
    label, positive, ignore = options.label, options.positive, options.ignore
    is_circuit = _is_model_or_circuit(source)
    if is_design_file(source) and not is_circuit and y is None:
        # Only files need the CSV parser, which is slow to import.
        from ..data.arrow_conversion import release_memory
        from ..data.column_selection import build_training_set
        from ..data.table_reader import read_table
        from ..frontends.readers.truth_table_csv import detect_truth_table

        file_table = read_table(source, options.encoding)
        may_be_design = positive is None and not ignore and not options.missing
        if may_be_design and (truth_table := detect_truth_table(file_table, label)):
            return Path(source).name, _enumerate_rows(truth_table), truth_table
        # Free each large object as soon as possible, so that the next one can reuse its memory.
        file_table = file_table.drop_text()
        rows = build_training_set(
            file_table,
            label=label,
            positive=positive,
            ignore=ignore,
            missing_values=options.missing,
        )
        del file_table
        release_memory()
        return Path(source).name, rows, None
    if label is not None or ignore:
        raise ValueError(
            "`label` and `ignore` select columns of a file; for arrays, use train(X, y)"
        )
    if not is_circuit and not isinstance(source, str):
        if y is None:
            raise ValueError("an array of samples requires its labels: train(X, y)")
        rows = load_training_arrays(source, y, positive=positive, missing_values=options.missing)
        return "arrays", rows, None
    if options.missing:
        raise ValueError("`missing` applies to a table of data, not to a design; drop it")
    if positive is not None or y is not None:
        raise ValueError("a truth table or a file has its own labels; drop `positive` or y")
    name, truth_table = (
        _compute_design_table(source)
        if is_circuit
        else (normalize_function_name(source), parse_function(source))
    )
    return name, _enumerate_rows(truth_table), truth_table


def _is_model_or_circuit(source: Any) -> bool:
    """Return whether ``source`` is a model or a circuit, whose truth table must be computed."""
    if isinstance(source, Classifier | GateResult | TrainResult | Estimator):
        return True
    if not is_design_file(source):
        return isinstance(source, str) and is_circuit_text(source)
    is_model = Path(source).suffix.lower() == ".json"
    return is_model or (is_circuit_file(source) and not is_table_file(source))


def _enumerate_rows(truth_table: TruthTable) -> Dataset:
    row_numbers = np.arange(1, len(truth_table.outputs) + 1)
    cells, targets = truth_table.rows.astype(float), truth_table.values.astype(np.uint8)
    return Dataset(truth_table.names, cells, targets, row_numbers, location_unit="row").take(
        truth_table.cares
    )


def _compute_design_table(source: Any) -> tuple[str, TruthTable]:
    design = resolve_design(source)
    circuit = design.model.circuit
    if design.table:
        return design.name, TruthTable(design.encoding.names, design.table.outputs)
    if len(circuit.outputs) > 1 or circuit.registers or not circuit.inputs:
        raise ValueError(
            f"a learner takes one function of its inputs, and {design.name} is not one; "
            "give a design with one output and no registers"
        )
    if not has_truth_table(circuit) or circuit.ranges[circuit.drivers[0]].high > 1:
        raise ValueError(
            f"{design.name} has no truth table to learn, which requires at most 16 logic inputs "
            "and two classes; train on the data instead"
        )
    return design.name, TruthTable(design.encoding.names, compute_truth_table(circuit))
