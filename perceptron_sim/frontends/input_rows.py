"""Encodes the rows of a table, a data frame or an array as the input codes of a design."""

import re
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from perceptron_hdl import LOGIC

from ..data.array_input import get_frame_header
from ..data.cell_parsing import quote_text
from ..data.dataset import Dataset
from ..data.input_encoding import EncodedRows
from ..data.labels import NO_LABEL
from ..data.prediction_input import MatchedRows, convert_frame_to_table, load_prediction_rows
from ..data.table import Table
from ..model.code_arrays import Array
from .design import Design
from .port_columns import expand_bus_columns, read_port_columns
from .readers.truth_table_csv import convert_letter_levels


@dataclass(frozen=True, eq=False)
class InputRows:
    """The complete rows of the source, which are those without a missing input.

    Attributes
    ----------
    is_complete
        For each row of the source, whether it is complete.
    expected
        For each complete row and each output, the label in the source, or NaN.
    bus_base
        The base, 2 or 10, in which to write each output bus as one column; 0 for a column per bit.
    """

    dataset: Dataset
    encoded: EncodedRows
    is_complete: Array
    expected: Array
    bus_base: int = 0


def read_input_rows(source: Any, design: Design) -> InputRows:
    """Match the columns of ``source`` to the inputs of ``design``, and encode its rows.

    For a logic circuit, levels may be letters, and one column may hold a whole bus.
    """
    circuit, encoding = design.model.circuit, design.encoding
    output_names = [name for name, _ in circuit.outputs]
    is_logic = circuit.format == LOGIC and encoding.label is None
    if is_logic and not isinstance(source, Table) and get_frame_header(source):
        source = convert_frame_to_table(source, None)
    table = None
    if is_logic and isinstance(source, Table):
        source = table = source if encoding.categories else convert_letter_levels(source)
        _reject_renumbered_bits(table, encoding.renumbered)
    bases: dict[str, int] = {}
    if table is not None and any("[" in name for name in encoding.names):
        ports = read_port_columns(table, encoding.names, encoding.signed)
        source, bases = expand_bus_columns(table, ports), ports.bases

    rows, encoded = _encode_rows(source, design)
    if circuit.registers:
        _reject_incomplete_cycles(rows.complete, table)
    expected = np.full((len(rows.dataset), len(output_names)), np.nan)
    if len(output_names) == 1:
        expected[rows.labelled, 0] = rows.dataset.targets[rows.labelled]
    if table is not None and output_names != ["y"]:
        label_names = [name for name in output_names if name not in encoding.names]
        labels = read_port_columns(table, label_names, encoding.signed, lenient=True).values
        for index, name in enumerate(output_names):
            if name in labels:
                expected[:, index] = labels[name][rows.complete]
    bus_base = max(bases.values(), default=2 if encoding.renumbered else 0)
    return InputRows(rows.dataset, encoded, rows.complete, expected, bus_base)


def _reject_renumbered_bits(table: Table, renumbered: tuple[str, ...]) -> None:
    """Raise ``ValueError`` for a single bit of a ``renumbered`` bus, whose index is ambiguous."""
    for bus in renumbered:
        for name in table.names:
            if name.casefold().startswith(f"{bus}[".casefold()):
                raise ValueError(
                    f"column {quote_text(name)} can be read two ways, "
                    f"as {quote_text(bus)} is renumbered; "
                    f"give the whole bus in one column, {quote_text(bus)}"
                )


def _encode_rows(source: Any, design: Design) -> tuple[MatchedRows, EncodedRows]:
    """Match and encode the rows. An unused port, such as ``x2`` in ``x1 & x3``, needs no column."""
    circuit, encoding = design.model.circuit, design.encoding
    if not circuit.inputs:
        return _create_empty_rows(len(source))
    try:
        rows = load_prediction_rows(source, encoding)
    except ValueError:
        read_signals = {*circuit.drivers, *(register.inputs[0] for register in circuit.registers)}
        read_signals.update(
            *(circuit.inline_affine_inputs(node).inputs for node in design.model.weighted_nodes)
        )
        names = zip(circuit.inputs, encoding.names, strict=True)
        is_used = [x in read_signals or not re.fullmatch(r"x\d+", name) for x, name in names]
        if design.table is None or all(is_used) or not any(is_used):
            raise
        reduced_encoding = replace(encoding, inputs=tuple(compress(encoding.inputs, is_used)))
        rows = load_prediction_rows(source, reduced_encoding)
        cells = np.zeros((len(rows.dataset), len(is_used)))
        cells[:, is_used] = rows.dataset.cells
        rows = replace(rows, dataset=replace(rows.dataset, columns=encoding.columns, cells=cells))
    return rows, encoding.encode(rows.dataset)


def _create_empty_rows(row_count: int) -> tuple[MatchedRows, EncodedRows]:
    """Return ``row_count`` rows without columns: the clock cycles of a circuit without inputs."""
    cells, targets = np.zeros((row_count, 0)), np.full(row_count, NO_LABEL, np.uint8)
    dataset = Dataset((), cells, targets, np.arange(1, row_count + 1))
    encoded = EncodedRows(cells, cells.astype(np.uint8), clipped=0, rounded=0)
    return MatchedRows(dataset, np.ones(row_count, bool)), encoded


def _reject_incomplete_cycles(is_complete: Array, table: Table | None) -> None:
    """Raise ``ValueError`` for a non-blank row with a missing value: later cycles need it."""
    is_missing = ~is_complete if table is None else ~is_complete & table.filled
    if is_missing.any():
        row = int(is_missing.argmax())
        location = f"row {row + 1}" if table is None else table.format_location(row)
        raise ValueError(
            f"{location} has a missing value; "
            "with registers each row is a clock cycle, and needs all its inputs"
        )
