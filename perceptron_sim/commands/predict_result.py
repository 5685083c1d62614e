"""Scores the simulated outputs of ``predict``, and formats them as table columns."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..data.dataset import Dataset
from ..data.input_encoding import EncodedRows
from ..frontends.design import Design
from ..frontends.input_rows import InputRows
from ..frontends.port_columns import format_bus_values
from ..frontends.raw_inputs import RANGE_FLAG, append_range_flag
from ..model.bus_names import group_bus_bits
from ..model.code_arrays import Array
from ..model.evaluation import evaluate_float
from ..model.model import Model
from ..simulation.command_results import PredictResult
from ..simulation.fixed_circuit import simulate_outputs
from ..support.text_formatting import format_count

if TYPE_CHECKING:
    from ..data.prediction_writer import ResultColumn

log = logging.getLogger(__name__)


def build_result_columns(design: Design, rows: InputRows, y: Array) -> dict[str, ResultColumn]:
    """Return the columns to append to the table, for the outputs ``y`` of its complete ``rows``.

    A single output becomes the column ``prediction``. The bits of an output bus share one column
    if the input buses did.
    """
    circuit = design.model.circuit
    names = [name for name, _ in circuit.outputs]
    if len(names) == 1:
        codes, classes = circuit.ranges[circuit.drivers[0]], design.encoding.classes
        is_class = codes.low >= 0 and codes.high < len(classes)
        column = (classes, y[:, 0]) if is_class else _format_numbers(y[:, 0])
        return {"prediction": _insert_missing_rows(*column, rows.is_complete)}
    columns = {}
    output_indices = {name: index for index, name in enumerate(names)}
    groups = group_bus_bits(names) if rows.bus_base else {name: [name] for name in names}
    for name, bits in groups.items():
        values = y[:, [output_indices[bit] for bit in bits]]
        if len(bits) == 1:
            column = _format_numbers(values[:, 0])
        else:
            column = format_bus_values(
                values, rows.bus_base, is_signed=name in design.encoding.signed
            )
        columns[name] = _insert_missing_rows(*column, rows.is_complete)
    return columns


def build_predict_result(
    design: Design, rows: InputRows, y: Array, files: tuple[str, ...], engine: str
) -> PredictResult:
    """Align the outputs ``y`` with all given ``rows``, and score those that have labels."""
    circuit = design.model.circuit
    if rows.encoded.clipped:
        _warn_about_clipping(design.model, rows.encoded, rows.dataset, y[:, 0])

    outputs = iter(y.tolist() if y.shape[1] > 1 else y[:, 0].tolist())
    has_label = ~np.isnan(rows.expected)
    is_correct = ((y == rows.expected) | ~has_label).all(axis=1)[has_label.any(axis=1)]
    # With registers, only a blank row is incomplete, and it is not a clock cycle.
    row_count = len(y) if circuit.registers else len(rows.is_complete)
    return PredictResult(
        outputs=[next(outputs) if complete else None for complete in rows.is_complete.tolist()],
        accuracy=float(is_correct.mean()) if len(is_correct) else None,
        clipped=rows.encoded.clipped,
        rounded=rows.encoded.rounded,
        unseen=rows.encoded.unseen,
        out_of_range=_count_out_of_range_rows(design, rows.encoded, engine),
        classes=design.encoding.classes,
        files=files,
        output_names=tuple(name for name, _ in circuit.outputs),
        signed_buses=design.encoding.signed,
        clocked=bool(circuit.registers),
        unscored=row_count - len(is_correct) if len(is_correct) else 0,
    )


def _count_out_of_range_rows(design: Design, rows: EncodedRows, engine: str) -> int | None:
    """Count the rows with an input outside its training range; None if that range is unknown.

    For a raw-input circuit, the count comes from simulating its ``out_of_range`` output.
    """
    flagged = append_range_flag(design.model.circuit, design.encoding)
    if flagged is not design.model.circuit:
        return int(simulate_outputs(flagged.extract_cone([RANGE_FLAG]), rows.codes, engine).sum())
    inputs = design.encoding.inputs
    if not any(column.span for column in inputs):
        return None
    spans = np.array([column.span or (-np.inf, np.inf) for column in inputs]).T
    centres, scales = np.array([(column.centre, column.scale) for column in inputs]).T
    lows, highs = (spans - centres) / scales
    return int(((rows.values < lows) | (rows.values > highs)).any(axis=1).sum())


def _format_numbers(values: Array) -> ResultColumn:
    distinct, indices = np.unique(values, return_inverse=True)
    return [*map(str, distinct.tolist())], indices


def _insert_missing_rows(cells: Sequence[str], indices: Array, is_complete: Array) -> ResultColumn:
    """Spread ``indices`` over all rows, with −1 where ``is_complete`` is false."""
    all_indices = np.full(len(is_complete), -1, np.int32)
    all_indices[is_complete] = indices
    return cells, all_indices


def _warn_about_clipping(model: Model, encoded: EncodedRows, rows: Dataset, y: Array) -> None:
    """Warn if the same weights would classify a row differently without clipping."""
    low, high = model.circuit.format.value_limits
    clipped_rows = np.flatnonzero(((encoded.values < low) | (encoded.values > high)).any(axis=1))
    signals = evaluate_float(model, encoded.values[clipped_rows], keep=()).signals
    changed_rows = clipped_rows[signals[model.circuit.drivers[0]] != y[clipped_rows]]
    if len(changed_rows):
        log.warning(
            f"Clipping decided the class of {format_count(len(changed_rows), 'row')} with a value "
            f"past the input range, the first on {rows.format_location(changed_rows[0])}."
        )
