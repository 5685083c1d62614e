"""Multi-output Boolean functions listed as cubes, as in a truth table or a PLA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data.cell_parsing import quote_text
from ...logic import Aig, TruthTable
from ...logic.mapping import map_logic, map_tables
from ...model.input_vectors import MAX_TABLE_INPUTS
from ...options.option_groups import MappingOptions
from .circuit_builder import SourceCircuit, build_named_circuit
from .gate_netlist import build_cube_literal
from .source_netlist import LineError

MAX_TABLE_CELLS = 1 << 22  # rows times outputs; a larger function is mapped from gates

# Each table cell accumulates a flag bit for every kind of output value that a row assigns to it.
_ZERO, _ONE, _DONT_CARE, _WEAK_DONT_CARE = 1, 2, 4, 8
_FLAG_OF_VALUE = bytes.maketrans(b"~01x?", bytes([0, _ZERO, _ONE, _DONT_CARE, _WEAK_DONT_CARE]))
_VALUE_OF_FLAGS = np.frombuffer(b"~01!xxxxx01!xxxx", np.uint8)  # ! is a contradiction


class CubeRow(NamedTuple):
    """The output values for the input vectors that match ``cube``.

    Attributes
    ----------
    cube
        A ``0``, ``1`` or ``-`` for each input.
    outputs
        For each output: ``0``; ``1``; ``x``, a don't-care that overrides other rows; ``?``, a
        don't-care that other rows override; or ``~``, no value.
    """

    line: int
    cube: str
    outputs: str


@dataclass(frozen=True)
class CubeTable:
    """A list of cubes, with the names of the ``inputs`` and ``outputs``.

    Attributes
    ----------
    default_outputs
        For each output, its value where no row assigns one: ``0``, ``1`` or the don't-care ``x``.
    location_unit
        What each row's ``line`` counts, for error messages.
    """

    inputs: Sequence[str]
    outputs: Sequence[str]
    rows: Sequence[CubeRow]
    default_outputs: str
    location_unit: str = "line"

    @property
    def fits_truth_tables(self) -> bool:
        """Whether the function is small enough to expand to a truth table for each output."""
        input_count = len(self.inputs)
        return (
            input_count <= MAX_TABLE_INPUTS and len(self.outputs) << input_count <= MAX_TABLE_CELLS
        )

    def map_to_neurons(self, options: MappingOptions) -> SourceCircuit:
        """Map the function to neurons according to ``options``."""
        single_table = None
        if self.fits_truth_tables:
            tables = self.to_truth_tables()
            mapped = map_tables(
                {f"o{i}": table for i, table in enumerate(tables)},
                fan_in=options.fan_in,
                objective=options.objective,
            )
            single_table = tables[0] if len(tables) == 1 else None
        else:
            mapped = map_logic(
                self._build_aig(), fan_in=options.fan_in, objective=options.objective
            )
        return replace(build_named_circuit(mapped, self.inputs, self.outputs), table=single_table)

    def count_missing_rows(self) -> int:
        """Count the input vectors that match no row. Requires ``fits_truth_tables``."""
        covered = np.zeros((2,) * len(self.inputs), bool)
        for row in self.rows:
            covered[_to_array_index(row.cube)] = True
        return int(np.count_nonzero(~covered))

    def to_truth_tables(self) -> list[TruthTable]:
        """Return a truth table for each output, on inputs named ``x1`` to ``xn``."""
        flags = np.zeros((2,) * len(self.inputs) + (len(self.outputs),), np.uint8)
        for row in self.rows:
            cells = flags[_to_array_index(row.cube)]
            cells |= np.frombuffer(row.outputs.encode().translate(_FLAG_OF_VALUE), np.uint8)
        contradictions = flags & (_ZERO | _ONE) == _ZERO | _ONE
        if contradictions.any():
            *bits, output_index = np.argwhere(contradictions)[0].tolist()
            raise self._create_contradiction_error("".join(map(str, bits)), output_index)
        columns = _VALUE_OF_FLAGS[flags].reshape(-1, len(self.outputs)).T
        return [
            TruthTable.from_outputs(column.tobytes().decode().replace("~", default))
            for column, default in zip(columns, self.default_outputs, strict=True)
        ]

    def _build_aig(self) -> Aig:
        """Build each output as the OR of its on-set, or the NOR of its off-set if its default is 1.

        Don't-cares are not passed on, as a care set would cost more gates than it can save.
        """
        self._check_contradictions()
        aig = Aig(f"i{index}" for index in range(len(self.inputs)))
        input_literals = list(aig.inputs.values())
        listed_values = ["0" if default == "1" else "1" for default in self.default_outputs]
        terms: list[list[int]] = [[] for _ in self.outputs]
        for row in self.rows:
            if indices := [i for i, value in enumerate(row.outputs) if value == listed_values[i]]:
                cube_literal = build_cube_literal(aig, row.cube, input_literals)
                for index in indices:
                    terms[index].append(cube_literal)
        for index, value in enumerate(listed_values):
            aig.outputs[f"o{index}"] = aig.or_all(terms[index]) ^ (value == "0")
        return aig

    def _check_contradictions(self) -> None:
        """Raise if two overlapping cubes assign 0 and 1 to the same output."""
        # A bit mask holds one bit for each row, so a row is compared with all others at once.
        input_masks = _build_opposite_masks([row.cube for row in self.rows])
        output_masks = _build_opposite_masks([row.outputs for row in self.rows])
        for row in self.rows:
            disjoint_rows = 0
            for bit, masks in zip(row.cube, input_masks, strict=True):
                disjoint_rows |= masks.get(bit, 0)
            for output_index, (bit, masks) in enumerate(
                zip(row.outputs, output_masks, strict=True)
            ):
                if conflicting_rows := masks.get(bit, 0) & ~disjoint_rows:
                    other = self.rows[-conflicting_rows.bit_length()]
                    overlap = "".join(map(max, row.cube, other.cube, strict=True))
                    raise self._create_contradiction_error(overlap.replace("-", "0"), output_index)

    def _create_contradiction_error(self, input_vector: str, output_index: int) -> LineError:
        line_of_value: dict[str, int] = {}
        for row in self.rows:
            if all(bit in ("-", x) for bit, x in zip(row.cube, input_vector, strict=True)):
                line_of_value.setdefault(row.outputs[output_index], row.line)
        first, second = sorted("01", key=line_of_value.__getitem__)
        return LineError(
            line_of_value[second],
            f"this row contradicts {self.location_unit} {line_of_value[first]}: for the inputs "
            f"{input_vector[:64]}, {quote_text(self.outputs[output_index])} is {second} here and "
            f"{first} there",
            unit=self.location_unit,
        )


def _to_array_index(cube: str) -> tuple[int | slice, ...]:
    return tuple(slice(None) if bit == "-" else int(bit) for bit in cube)


def _build_opposite_masks(patterns: Sequence[str]) -> list[dict[str, int]]:
    """For each column of ``patterns``, map 0 and 1 to a mask of the rows with the opposite value.

    The first row is the most significant bit.
    """
    return [
        {
            bit: int("".join("1" if cell == opposite else "0" for cell in column), 2)
            for bit, opposite in ("01", "10")
        }
        for column in zip(*patterns, strict=True)
    ]
