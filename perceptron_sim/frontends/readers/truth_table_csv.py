"""Reader for truth tables in table files, with any number of outputs and with don't-cares."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise, product

import numpy as np
import pyarrow as pa

from ...data.arrow_conversion import from_numpy
from ...data.cell_parsing import (
    BOOLEAN_VALUES,
    MISSING_MARKERS,
    format_list,
    normalize_name,
    quote_text,
)
from ...data.dataset import find_columns
from ...data.table import Table
from ...logic.truth_tables import TruthTable
from ...model.input_vectors import MAX_TABLE_INPUTS
from ...support.text_formatting import format_count
from .cube_table import CubeRow, CubeTable
from .source_netlist import MAX_SIGNALS, LineError, check_port_count

log = logging.getLogger(__name__)

_LETTER_LEVELS = {"t": "1", "f": "0", "h": "1", "l": "0"}
_LEVELS = {word: str(bit) for word, bit in BOOLEAN_VALUES.items()} | _LETTER_LEVELS
_DONT_CARES = ("x", "-", "–", "×", "?", "*", "d")


def read_truth_table(table: Table, label: str | None) -> CubeTable:
    """Parse ``table`` as a truth table.

    ``label`` is a comma-separated list of the outputs. The default is the columns to the right of
    an empty divider column, or else the last column.
    """
    if len(table) > MAX_SIGNALS:
        raise ValueError(
            f"a truth table has at most {MAX_SIGNALS:,} rows; {_format_training_hint(table)}"
        )
    check_port_count(len(table.content_columns), table.layout.skip or table.lines[0])
    input_columns, output_columns = _select_port_columns(table, label)
    if not input_columns:
        raise ValueError("a truth table needs a column for each input, as well as its outputs")

    inputs = [_parse_column(table, index, is_output=False) for index in input_columns]
    outputs = [_parse_column(table, index, is_output=True) for index in output_columns]
    _check_header(table)
    cubes, values = (map("".join, zip(*side, strict=True)) for side in (inputs, outputs))
    output_names = [table.names[index] for index in output_columns]
    cube_table = CubeTable(
        [table.names[index] for index in input_columns],
        output_names if table.has_header or len(output_names) > 1 else ["y"],
        list(map(CubeRow, table.lines[table.filled].tolist(), cubes, values, strict=True)),
        _choose_default_outputs(outputs),
        table.location_unit,
    )
    _report_missing_rows(cube_table, suggests_outputs=label is None and len(outputs) == 1)
    return cube_table


def detect_truth_table(table: Table, label: str | None) -> TruthTable | None:
    """Return the function in ``table`` if it is a truth table that cannot be learned as data.

    That is so if its label has don't-cares; if its inputs have letter levels or don't-cares and
    cover each input vector once; or if it is a logic simulator's export.
    """
    if len(table) > MAX_SIGNALS:
        return None
    is_export = _is_simulator_export(table)
    if not is_export and not _has_truth_table_symbols(table, label):
        return None
    try:
        cube_table = read_truth_table(table, label)
        truth_table = cube_table.to_truth_tables()[0] if cube_table.fits_truth_tables else None
    except ValueError:
        return None  # The inputs are not binary, or rows contradict each other, so it is data.
    if len(cube_table.outputs) > 1:
        raise ValueError(
            f"{table.source} is a truth table with the outputs {format_list(cube_table.outputs)}, "
            "and a learner has one; choose it with `label`"
        )
    return truth_table and replace(truth_table, names=tuple(cube_table.inputs))


def convert_letter_levels(table: Table) -> Table:
    """Return ``table`` with 0 and 1 in the columns that hold F and T, or L and H."""
    columns = list(table.columns)
    for index in table.content_columns:
        words = set() if table.is_parsed(index) else _read_words(table, index) - MISSING_MARKERS
        if words and words <= _LETTER_LEVELS.keys():
            cells = table.read_spellings(index)
            levels = [float(_LETTER_LEVELS.get(normalize_name(c), "nan")) for c in cells.names]
            values = np.array([*levels, np.nan])[cells.index]
            columns[index] = pa.chunked_array([from_numpy(values)])
    return replace(table, columns=columns)


def _read_words(table: Table, column_index: int) -> set[str]:
    return {normalize_name(cell) for cell in table.read_spellings(column_index).names}


def _count_divided_inputs(table: Table) -> int | None:
    """Count the columns left of the empty column that divides inputs from outputs, if any.

    An empty column is only spacing if there are several, or if the columns up to the last one
    enumerate all their combinations.
    """
    columns = table.content_columns
    counts = [n for n, (left, right) in enumerate(pairwise(columns), 1) if right > left + 1]
    if len(counts) != 1:
        return None
    if counts[0] < len(columns) - 1 and table.filled.sum() == 1 << (len(columns) - 1):
        cells = [table.read_categorical(index).index[table.filled] for index in columns[:-1]]
        if len(np.unique(cells, axis=1).T) == table.filled.sum():
            return None
    return counts[0]


def _select_port_columns(table: Table, label: str | None) -> tuple[list[int], list[int]]:
    """Return the column indices of the inputs and of the outputs."""
    columns, input_count = table.content_columns, _count_divided_inputs(table)
    if label is None:
        return columns[: input_count or -1], columns[input_count or -1 :]
    outputs = _find_labelled_columns(table, label)
    if input_count and {*outputs} <= {*columns[input_count:]}:
        return columns[:input_count], outputs
    return [index for index in columns if index not in outputs], outputs


def _find_labelled_columns(table: Table, label: str) -> list[int]:
    """Return the indices of the columns that ``label`` lists. A bus name selects all its bits."""
    names = [table.names[index] for index in table.content_columns]
    is_single_name = find_columns(names, [label]) != [None]
    selected: list[int] = []
    for name in [label] if is_single_name else filter(None, map(str.strip, label.split(","))):
        matches = [index for index in find_columns(names, [name]) if index is not None]
        matches = matches or [i for i, other in enumerate(names) if other.startswith(f"{name}[")]
        if not matches:
            raise ValueError(
                f"there is no column {quote_text(name)}; the columns are {format_list(names)}"
            )
        selected += matches
    if not selected:
        raise ValueError("`label` needs the names of the outputs, such as sum,carry")
    return [table.content_columns[index] for index in dict.fromkeys(selected)]


def _is_simulator_export(table: Table) -> bool:
    """Whether ``table`` has a divider column, and inputs that are complete or have don't-cares."""
    input_count = _count_divided_inputs(table)
    if input_count is None or input_count > MAX_TABLE_INPUTS:
        return False
    return table.filled.sum() == 1 << input_count or any(
        not table.is_parsed(index) and not _read_words(table, index).isdisjoint("x-")
        for index in table.content_columns[:input_count]
    )


def _has_truth_table_symbols(table: Table, label: str | None) -> bool:
    """Whether the label has don't-cares, or the inputs have letters and cover each vector once."""
    columns = table.content_columns
    (label_index,) = find_columns(table.names, [label]) if label is not None else columns[-1:]
    if label_index is None or len(columns) > MAX_TABLE_INPUTS + 1:
        return False
    input_columns = [index for index in columns if index != label_index]
    if not all(map(table.is_parsed, input_columns)):
        return _is_complete_in_letters(table, input_columns)
    if table.is_parsed(label_index):
        return False
    labels = _read_words(table, label_index) - {"", "?"}
    return labels <= {"0", "1", "x", "-"} and not labels <= {"0", "1"}


def _is_complete_in_letters(table: Table, input_columns: list[int]) -> bool:
    """Whether the inputs have letter levels or don't-cares, and cover each vector exactly once."""
    vector_count = 1 << len(input_columns)
    if table.filled.sum() > vector_count:
        return False
    text_columns = (index for index in input_columns if not table.is_parsed(index))
    words = {word for index in text_columns for word in _read_words(table, index)}
    if words.isdisjoint((*_LETTER_LEVELS, "x", "-")):
        return False
    levels_of_word = _LEVELS | dict.fromkeys(_DONT_CARES, "01")
    columns = [table.text()[index].to_pylist() for index in input_columns]
    covered: set[tuple[str, ...]] = set()
    for cells in compress(zip(*columns, strict=True), table.filled):
        vectors = set(product(*(levels_of_word.get(normalize_name(c or ""), "") for c in cells)))
        if not vectors or not covered.isdisjoint(vectors):
            return False
        covered |= vectors
    return len(covered) == vector_count


def _parse_column(table: Table, column_index: int, *, is_output: bool) -> str:
    """Return a :class:`CubeRow` character for each non-blank row.

    In an output, an empty cell is a don't-care too, and another row may override a don't-care.
    """
    if is_output:
        symbols = _LEVELS | dict.fromkeys(("", *_DONT_CARES), "?")
    else:
        symbols = _LEVELS | dict.fromkeys(_DONT_CARES, "-")
    name = quote_text(table.names[column_index])
    cells = [cell or "" for cell in compress(table.text()[column_index].to_pylist(), table.filled)]
    symbol_of_cell = {cell: symbols.get(normalize_name(cell), "") for cell in set(cells)}
    if is_output and not any(map(str.strip, symbol_of_cell)):
        raise ValueError(f"the output {name} has no value in any row")
    column = [symbol_of_cell[cell] for cell in cells]
    if "" in column:
        row = column.index("")
        raise LineError(
            table.lines[table.filled][row],
            f"{quote_text(cells[row])} in column {name} is not 0, 1 or x; "
            + _format_training_hint(table),
            unit=table.location_unit,
        )
    return "".join(column)


def _choose_default_outputs(output_columns: Sequence[str]) -> str:
    """Return the value of each output on the input vectors that the table does not list.

    An output that is never 0 is a list of minterms, and a table that has no 1 in any output is a
    list of maxterms. As don't-cares, their missing rows would make the output constant.
    """
    if not any("1" in column for column in output_columns):
        return "".join("1" if "0" in column else "x" for column in output_columns)
    return "".join("0" if "1" in column and "0" not in column else "x" for column in output_columns)


def _check_header(table: Table) -> None:
    """Reject a header that could be a row of values in a table with letter levels."""
    symbols = {"", *_LEVELS, *_DONT_CARES}
    if table.layout.skip and all(normalize_name(name) in symbols for name in table.layout.header):
        cells = (c for index in table.content_columns for c in table.read_spellings(index).names)
        if any(cell.isalpha() and cell.lower() in _LEVELS for cell in map(str.strip, cells)):
            problem = "this could be a header or a row of values; start with the columns' names"
            raise LineError(table.layout.skip, problem)


def _format_training_hint(table: Table) -> str:
    return f"if this is data, not a design, make one with `train {table.source} -o model.json`"


def _report_missing_rows(table: CubeTable, *, suggests_outputs: bool) -> None:
    """Log how the input vectors that ``table`` does not list are treated."""
    vector_count = 1 << len(table.inputs)
    if table.fits_truth_tables:
        if not (missing_count := table.count_missing_rows()):
            return
        subject = f"{format_count(missing_count, 'missing row')} of {vector_count:,}"
    elif sum(1 << row.cube.count("-") for row in table.rows) < vector_count:
        subject = "the missing rows"
    else:
        return
    notices = [f"Taking {subject} as don't-cares."] if "x" in table.default_outputs else []
    for value in "01":
        if names := list(compress(table.outputs, (d == value for d in table.default_outputs))):
            notices.append(
                f"Taking {subject} as {value} for {format_list(names)}: no row is {value}."
            )
    # If the leading columns alone enumerate all their combinations, the others may be outputs.
    prefix_length = len(table.rows).bit_length() - 1
    prefixes = {row.cube[:prefix_length] for row in table.rows}
    is_enumeration = prefix_length and len(prefixes) == len(table.rows) == 1 << prefix_length
    if suggests_outputs and is_enumeration and table.fits_truth_tables:
        outputs = quote_text(",".join([*table.inputs[prefix_length:], *table.outputs]))
        notices.append(f"If the outputs are {outputs}, name them with `label`.")
    log.info(" ".join(notices))
