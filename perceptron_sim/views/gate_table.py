"""The table of a circuit's simulated rows, reduced to fit the terminal."""

from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from perceptron_hdl import LOGIC
from perceptron_hdl.circuit import BIT

from ..data.input_encoding import Encoding
from ..model.bus_names import group_bus_bits
from ..model.code_arrays import Array
from ..simulation.command_results import GateResult
from ..simulation.gate_run import compute_input_levels, get_output_sums
from ..simulation.gate_stimulus import CONSTANT_INPUT_CYCLES
from .terminal_formatting import build_table, format_number, select_visible_rows

MAX_TRUTH_TABLE_ROWS = 32
MAX_SAMPLE_ROWS = 9
MAX_COLUMNS = 8  # for each of inputs, internal signals and outputs
MAX_CELL_BITS = 32
INVERSE_GOLDEN_RATIO = 0.618


class _TableColumn(NamedTuple):
    header: str
    format_cell: Callable[[int], str | Text]


_ELLIPSIS_COLUMN = _TableColumn("…", lambda row: "…")


def show_gate_table(console: Console, result: GateResult) -> None:
    """Print the inputs, internal signals, sums and outputs of a selection of ``result``'s rows."""
    inputs, outputs = _build_input_columns(result), _build_output_columns(result)
    internal, sums = _build_internal_columns(result), _build_sum_columns(result)
    if result.registers:
        inputs.insert(0, _TableColumn("cycle", str))
    row_indices = _select_rows(result)

    # To fit the width, drop the internal signals, then the class sums, then the last inputs.
    required = outputs if len(result.classifier.encoding.classes) > 2 else sums + outputs
    layouts = [inputs + internal + sums + outputs, inputs + sums + outputs, inputs + required]
    layouts += [
        [*inputs[:count], _ELLIPSIS_COLUMN, *required] for count in range(len(inputs) - 1, 0, -1)
    ]
    columns = next(
        (layout for layout in layouts if _measure_width(layout, row_indices) <= console.width),
        layouts[-1],
    )
    rows = (
        ["…"] if row is None else [column.format_cell(row) for column in columns]
        for row in row_indices
    )
    console.print(build_table([column.header for column in columns], rows))


def _select_rows(result: GateResult) -> list[int | None]:
    """Return the indices of the rows to print, with None where rows are omitted."""
    if result.registers:
        return [*range(CONSTANT_INPUT_CYCLES), None]
    max_rows = MAX_TRUTH_TABLE_ROWS if result.tables else MAX_SAMPLE_ROWS
    if result.rows <= max_rows or len(result.outputs) == 1:
        return select_visible_rows(result.rows, max_rows)
    # The first and last rows share most input bits, so sample the whole table with an odd stride.
    sample_count = 2 * MAX_SAMPLE_ROWS if result.tables else MAX_SAMPLE_ROWS
    stride = round(result.rows * INVERSE_GOLDEN_RATIO) | 1
    return [*sorted({index * stride % result.rows for index in range(sample_count)}), None]


def _measure_width(columns: list[_TableColumn], row_indices: list[int | None]) -> int:
    rows = [row for row in row_indices if row is not None]
    return sum(
        2 + max(len(column.header), *(len(column.format_cell(row)) for row in rows))
        for column in columns
    )


def _build_input_columns(result: GateResult) -> list[_TableColumn]:
    model, encoding = result.classifier.model, result.classifier.encoding
    if encoding.format == LOGIC:
        signals = dict(zip(encoding.names, result.run.codes.T, strict=True))
        return _build_bit_columns(signals, encoding)
    levels = compute_input_levels(result.run, model, MAX_COLUMNS)
    columns = [
        _build_number_column(name, values, digits=10)
        for name, values in zip(encoding.names[:MAX_COLUMNS], levels, strict=True)
    ]
    return [*columns, _ELLIPSIS_COLUMN] if result.inputs > MAX_COLUMNS else columns


def _build_internal_columns(result: GateResult) -> list[_TableColumn]:
    """Return columns for the registers or hidden neurons, unless they exceed ``MAX_COLUMNS``."""
    model, signals = result.classifier.model, result.run.circuit.signals
    circuit, drivers = model.circuit, set(model.circuit.drivers)
    nodes = circuit.registers or model.hidden_neurons
    names = [node.name for node in nodes if node.name not in drivers]
    if len(group_bus_bits(names)) > MAX_COLUMNS:
        return []
    recorded = {name: signals[name] for name in names if name in signals}
    bits = {name: codes for name, codes in recorded.items() if circuit.ranges[name] == BIT}
    return _build_bit_columns(bits, result.classifier.encoding) + [
        _build_number_column(name, codes.astype(object), unit=model.signal_units[name])
        for name, codes in recorded.items()
        if name not in bits
    ]


def _build_sum_columns(result: GateResult) -> list[_TableColumn]:
    model, run = result.classifier.model, result.run
    nodes = get_output_sums(model)
    columns = [
        _build_number_column(
            node.name, run.circuit.sums[node.name].astype(object), unit=model.get_sum_unit(node)
        )
        for node in nodes
    ]
    if len(nodes) == 1:
        float_column = _build_number_column("float u", run.reference.sums[nodes[0].name])
        return [float_column, columns[0]._replace(header="circuit u")]
    return columns if len(nodes) <= MAX_COLUMNS // 2 else []


def _build_output_columns(result: GateResult) -> list[_TableColumn]:
    model, encoding = result.classifier.model, result.classifier.encoding
    outputs = {name: result.run.circuit.signals[driver] for name, driver in model.circuit.outputs}
    if len(encoding.classes) > 2:
        ((name, y),) = outputs.items()
        return [
            _build_number_column(name, y),
            _TableColumn("class", lambda row: encoding.classes[y[row]]),
        ]
    return [
        column if column.header in encoding.signed else _highlight_ones(column)
        for column in _build_bit_columns(outputs, encoding)
    ]


def _build_number_column(
    header: str, values: Array, *, digits: int = 6, unit: Fraction | int = 1
) -> _TableColumn:
    return _TableColumn(header, lambda row: format_number(values[row] * unit, digits))


def _build_bit_columns(signals: Mapping[str, Array], encoding: Encoding) -> list[_TableColumn]:
    def build_column(header: str, members: list[str]) -> _TableColumn:
        if encoding.bipolar and len(members) == 1:
            return _TableColumn(header, lambda row: "+1" if signals[members[0]][row] else "-1")
        is_signed = header in encoding.signed
        return _TableColumn(
            header,
            lambda row: format_bits([signals[name][row] for name in members], is_signed=is_signed),
        )

    groups = group_bit_columns(list(signals), encoding.signed)
    return [build_column(header, members) for header, members in groups.items()]


def group_bit_columns(names: Sequence[str], signed_buses: Collection[str]) -> dict[str, list[str]]:
    """Map each column header to its bits among ``names``: one column per signal or bus.

    If there are more than ``MAX_COLUMNS``, all but the ``signed_buses`` share a single column.
    """
    groups = group_bus_bits(names)
    signed = {name: bits for name, bits in groups.items() if name in signed_buses}
    if len(groups) - len(signed) <= MAX_COLUMNS:
        return groups
    signed_bits = {bit for bits in signed.values() for bit in bits}
    packed = [name for name in names if name not in signed_bits]
    return {**signed, f"{packed[0]} … {packed[-1]}": packed}


def format_bits(bits: Sequence[int], *, is_signed: bool) -> str:
    """Format ``bits``, most significant first, in binary or as a two's complement decimal."""
    digits = "".join(map(str, bits))
    if is_signed:
        return str(int(digits, 2) - (int(bits[0]) << len(bits)))
    return digits if len(bits) <= MAX_CELL_BITS else f"{digits[:MAX_CELL_BITS]}…"


def _highlight_ones(column: _TableColumn) -> _TableColumn:
    def format_cell(row: int) -> Text:
        text = Text(str(column.format_cell(row)))
        text.highlight_regex(r"\+1|(?<!-)1", "bold green")
        return text

    return column._replace(format_cell=format_cell)
