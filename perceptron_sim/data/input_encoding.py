"""Encoding of a row of raw values as the codes on a circuit's inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from perceptron_hdl import LOGIC, Format, Inputs

from ..model.code_arrays import select_code_dtype
from ..support.text_formatting import escape_unprintable
from .cell_parsing import format_number, quote_text
from .dataset import Dataset
from .row_blocks import compute_block_size, map_row_blocks
from .table_limits import check_table_size

_MAX_MAGNITUDE = 1e100  # the float reference multiplies two values, and must not overflow


@dataclass(frozen=True)
class Input:
    """One input of a circuit, with the value ``(raw − centre) / scale``.

    ``raw`` is the number in ``column``. For an indicator it is 1 where the column holds
    ``category``, and 0 elsewhere.

    Attributes
    ----------
    percent
        Whether the column had percent signs in training, where that is known.
    missing
        The numbers, such as −9999, that mark a missing value in the column.
    span, whole
        The minimum and maximum ``raw`` in training, and whether all were integers. They
        are known for a scaled input.
    """

    column: str
    category: str | None = None
    centre: float = 0.0
    scale: float = 1.0
    percent: bool | None = None
    missing: tuple[float, ...] = ()
    span: tuple[float, float] | None = None
    whole: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.centre) and 0 < self.scale < math.inf):
            raise ValueError(
                f"column {quote_text(self.column)} needs a finite centre and a scale above 0, "
                f"not {self.centre} and {self.scale}"
            )

    @property
    def name(self) -> str:
        return self.column if self.category is None else f"{self.column}={self.category}"

    @property
    def scaled(self) -> bool:
        return (self.centre, self.scale) != (0, 1)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Encoded samples.

    Attributes
    ----------
    values
        The scaled values, for the float reference.
    codes
        The quantized values, for the circuit.
    clipped
        The number of values that were clipped to the format's range.
    rounded
        The number of unscaled values that were rounded.
    unseen
        The number of cells with a category that did not occur in training.
    """

    values: NDArray[np.float64]
    codes: NDArray[np.integer]
    clipped: int
    rounded: int
    unseen: int = 0


@dataclass(frozen=True)
class Encoding:
    """A circuit's ``inputs``, their ``format``, and the names of the classes.

    A value outside the format's range is clipped if ``clips`` is set, and refused otherwise.

    Attributes
    ----------
    bipolar
        Whether a logic input's low level is written −1. Its code is still 0, and the circuit
        interprets that as −1.
    label
        The name of the column that holds the classes.
    classes
        The class name for each value of the output.
    rest
        Where class 0 is ``not X``, the training labels that it merges, if they are known.
    decimal
        The decimal mark of the training file, where its numbers showed one.
    renumbered
        The buses whose bits had other indices in the source. Each must be one column of a table.
    signed
        The input and output buses that hold two's-complement numbers.
    """

    inputs: tuple[Input, ...]
    format: Format
    bipolar: bool = False
    clips: bool = False
    label: str | None = None
    classes: tuple[str, ...] = ("0", "1")
    rest: tuple[str, ...] = ()
    decimal: str | None = None
    renumbered: tuple[str, ...] = ()
    signed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Inputs(len(self.inputs) or 1, self.format, self.bipolar)  # checks the hardware's limits
        if len({(item.column, item.category) for item in self.inputs}) < len(self.inputs):
            raise ValueError("two inputs have the same name; rename one")
        if len({(item.column, item.category is None) for item in self.inputs}) > len(self.columns):
            raise ValueError("a column cannot hold both numbers and categories")
        if len(self.classes) < 2 or self.decimal not in (None, ".", ","):
            raise ValueError("a model needs two classes or more, and . or , as its decimal mark")

    @classmethod
    def create_unscaled(
        cls, names: Sequence[str], format: Format, *, bipolar: bool = False
    ) -> Self:
        """Return the encoding of the inputs ``names`` that passes raw values through."""
        return cls(tuple(map(Input, names)), format, bipolar and format == LOGIC)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.inputs)

    @property
    def scaled(self) -> bool:
        return any(item.scaled for item in self.inputs)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that a row must have, in order."""
        return tuple(dict.fromkeys(item.column for item in self.inputs))

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The values that each text column had in training."""
        categories: dict[str, tuple[str, ...]] = {}
        for item in self.inputs:
            if item.category is not None:
                categories[item.column] = (*categories.get(item.column, ()), item.category)
        return categories

    def describe_inputs(self) -> list[str]:
        """Return, for each input, the formula that converts a raw value to its code."""
        return [escape_unprintable(self._describe_input(item)) for item in self.inputs]

    def _describe_input(self, item: Input) -> str:
        codes_per_unit, codes = 1 << self.format.fraction_bits, self.format.code_range
        if item.category is not None:
            levels = (np.array([0, 1]) - item.centre) / item.scale * codes_per_unit
            absent_code, present_code = np.rint(levels).clip(codes.low, codes.high).astype(int)
            return f"{present_code} if {item.column} is {item.category}, else {absent_code}"
        value = item.column
        if item.scaled:
            sign = "+" if item.centre < 0 else "-"
            value = (
                f"({value} {sign} {format_number(abs(item.centre))}) / {format_number(item.scale)}"
            )
        elif self.format == LOGIC:
            return f"{value}, with 0 for -1" if self.bipolar else value
        value = f"round({value} * {codes_per_unit})" if codes_per_unit > 1 else f"round({value})"
        return f"{value}, {'clipped to' if self.clips else 'within'} {codes.low}..{codes.high}"

    def encode(self, dataset: Dataset) -> EncodedRows:
        """Scale and quantize ``dataset``, which must hold ``columns`` in that order."""
        check_table_size("the table, with its indicator inputs,", len(dataset), len(self.inputs))
        sources, indicator_cells, unseen = self._map_inputs_to_columns(dataset)
        indicators = np.flatnonzero(~np.isnan(indicator_cells))
        # NumPy is faster on two equal blocks than when it broadcasts one short row.
        block_size = compute_block_size(len(self.inputs))
        scaling = [(item.centre, item.scale) for item in self.inputs]
        centres, scales = np.array(scaling).T[:, None].repeat(min(block_size, len(dataset)), axis=1)
        # Logic inputs count as unscaled even if a constant column among them is shifted to 0.
        is_unscaled = (any if self.format == LOGIC else all)(not i.scaled for i in self.inputs)
        codes_per_unit = 2.0**self.format.fraction_bits
        low, high = self.format.code_range.low, self.format.code_range.high

        values = np.empty((len(dataset), len(self.inputs)))
        codes = np.empty(values.shape, select_code_dtype(self.format))

        def encode_block(rows: slice) -> tuple[int, int]:
            """Encode ``rows``, and return the numbers of clipped and of rounded values."""
            raw, block = dataset.cells[rows], values[rows]
            if len(indicators):
                raw = raw[:, sources]
                raw[:, indicators] = raw[:, indicators] == indicator_cells[indicators]
            if self.bipolar and is_unscaled:
                raw = np.where(raw == -1, 0, raw)
            with np.errstate(over="ignore"):
                np.subtract(raw, centres[: len(raw)], out=block)
                np.divide(block, scales[: len(raw)], out=block)
            exact = block.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE, out=block) * codes_per_unit
            if not self.clips and (outside := (exact < low) | (exact > high)).any():
                row, index = divmod(int(outside.argmax()), len(self.inputs))
                location = dataset.format_location(rows.start + row)
                raise ValueError(
                    self._format_range_error(location, self.inputs[index], raw[row, index])
                )
            nearest = np.rint(exact, out=None if is_unscaled else exact)
            codes[rows] = saturated = nearest.clip(low, high)
            rounded = is_unscaled and np.count_nonzero((exact != nearest) & (saturated == nearest))
            return int(np.count_nonzero(saturated != nearest)), int(rounded)

        try:
            counts = map_row_blocks(encode_block, len(dataset), block_size)
        except ValueError:
            if (np.diff(dataset.lines) < 0).any():  # If shuffled, report the first bad line.
                self.encode(dataset.take(np.argsort(dataset.lines)))
            raise
        clipped, rounded = (sum(pair[index] for pair in counts) for index in (0, 1))
        return EncodedRows(values, codes, clipped, rounded, unseen)

    def _map_inputs_to_columns(
        self, dataset: Dataset
    ) -> tuple[list[int], NDArray[np.float64], int]:
        """Return each input's column index, each indicator's cell value, and the unseen count."""
        if len(dataset.columns) != len(self.columns):
            raise ValueError(f"a row needs {len(self.columns)} values, not {len(dataset.columns)}")
        position = {name: index for index, name in enumerate(self.columns)}
        sources = [position[item.column] for item in self.inputs]
        cell_of_category = {
            (index, name): cell
            for index, names in dataset.categories.items()
            for cell, name in enumerate(names)
        }
        indicator_cells = np.array(
            [
                np.nan
                if item.category is None
                else cell_of_category.get((index, item.category), -1)
                for index, item in zip(sources, self.inputs, strict=True)
            ],
            np.float64,
        )
        known_masks = (
            np.isin(dataset.cells[:, index], indicator_cells[np.equal(sources, index)])
            for index in dataset.categories
        )
        return sources, indicator_cells, sum(int(np.count_nonzero(~rows)) for rows in known_masks)

    def _format_range_error(self, location: str, item: Input, value: float) -> str:
        low, high = map(format_number, self.format.value_limits)
        return (
            f"{location}, column {quote_text(item.column)}: {format_number(value)} is outside "
            f"{self.format}, which holds {'-1' if self.bipolar else low} to {high}; "
            "correct it, or build the circuit with a wider `input_format`"
        )
