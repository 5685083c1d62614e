"""Rounds a float graph to given widths, and evaluates the result in NumPy.

Every unit is a power of two, and the elements of a tensor share one. So float64 arithmetic on the
real values equals the integer arithmetic of the circuit.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from perceptron_hdl.circuit import MAX_TABLE_ENTRIES
from perceptron_hdl.feature_maps import MAX_SAMPLE_BITS

from ...data.cell_parsing import quote_text
from ...data.dataset import Dataset
from ...data.input_encoding import Encoding
from ...model.code_arrays import Array
from .float_graph import (
    ClipActivation,
    DenseStage,
    FloatGraph,
    ProductStage,
    TableActivation,
    densify_if_faster,
)
from .input_quantization import fit_network_encoding
from .neuron_equalization import equalize_neurons
from .range_statistics import RangeStatistics

MIN_BITS, MAX_BITS = 2, 20
MAX_CIRCUIT_WEIGHTS = 40_000  # simulation takes about 3 ms and 50 kB for each
_MAX_TABLE_INPUT_BITS = MAX_TABLE_ENTRIES.bit_length() - 1
_FLAT_TOLERANCE = 1e-5  # relative to the range of an activation
_TABLE_BITS_PER_CELL = 12
_STAGE_TENSORS = "weights", "outputs", "table entries"
_CACHED_STAGE_COUNT = 4


class TensorKey(NamedTuple):
    """A tensor that has a width of its own. The inputs have the ``stage_index`` −1."""

    stage_index: int
    kind: str  # "inputs", or one of `_STAGE_TENSORS`


INPUTS = TensorKey(-1, "inputs")

type Widths = Mapping[TensorKey, int]


@dataclass(frozen=True, eq=False)
class QuantizedStage:
    """The codes of one stage.

    Attributes
    ----------
    weights, weight_unit
        The weight codes of a dense stage, and the value of code 1.
    offsets, sum_units
        What is added to each sum or product, in codes of ``sum_units``. It is the bias plus half
        of ``unit``, which makes the requantization round to nearest.
    lows, highs, unit
        The saturation limits of each requantized sum, and the value of its code 1. The last stage
        has no limits.
    entries, entry_unit
        The lookup table for the codes from ``lows`` to ``highs``, and the value of entry code 1.
    """

    weights: csr_array | None
    weight_unit: float
    offsets: Array
    sum_units: Array
    unit: float = 1.0
    lows: Array | None = None
    highs: Array | None = None
    entries: Array | None = None
    entry_unit: float = 1.0

    @property
    def output_unit(self) -> float:
        return self.unit if self.entries is None else self.entry_unit

    @cached_property
    def requantized_bits(self) -> Array:
        """The width of each requantized sum, which is 0 in the last stage."""
        if self.lows is None or self.highs is None:
            return np.zeros(len(self.offsets), int)
        return _count_bits(self.lows, self.highs)

    @cached_property
    def output_bits(self) -> Array:
        """The width of each output."""
        if self.entries is None:
            return self.requantized_bits
        return np.full(len(self.offsets), _count_bits(self.entries.min(), self.entries.max()))

    @cached_property
    def real_weights(self) -> Array | csr_array:
        """The weights of a dense stage, scaled to give sums in multiples of ``unit``."""
        assert self.weights is not None
        return densify_if_faster(self.weights * (self.weight_unit / self.unit))

    def estimate_area(self, input_bits: Array) -> float:
        """Return a rough number of logic cells, given the width of each input."""
        if self.weights is None:
            area = 2.0 * input_bits.prod(axis=0).sum()
        else:  # an adder as wide as its input for each digit of a weight
            area = _count_signed_digits(self.weights.data) @ input_bits[self.weights.indices]
        if self.entries is not None:
            area += len(self.entries) * self.output_bits.sum() / _TABLE_BITS_PER_CELL
        return float(area + self.requantized_bits.sum())


@dataclass(frozen=True, eq=False)
class QuantizedGraph:
    """A graph in fixed point. ``area`` is a rough estimate of its logic cells."""

    graph: FloatGraph
    widths: Widths
    encoding: Encoding
    stages: tuple[QuantizedStage, ...]
    area: float

    def compute_scores(self, rows: Array) -> Array:
        """Return the real scores that the circuit computes for ``rows`` of raw values."""
        graph, code_format = self.graph, self.encoding.format
        centres, scales = _get_scaling(self.encoding)
        values, unit = np.empty((graph.signal_count, len(rows))), float(code_format.unit)
        inputs = np.rint((rows - centres) / scales / unit) * unit
        values[: graph.input_count] = inputs.clip(*code_format.value_limits).T
        for stage, codes, outputs in zip(
            graph.stages, self.stages, graph.signal_slices, strict=True
        ):
            operands = values[stage.inputs]
            if codes.weights is None:
                result = operands[0] * operands[1] / codes.unit
            else:
                result = codes.real_weights @ operands
            result += (codes.offsets * codes.sum_units / codes.unit)[:, None]
            if codes.lows is not None and codes.highs is not None:
                np.floor(result, out=result).clip(codes.lows[:, None], codes.highs[:, None], result)
                if codes.entries is not None:
                    indices = (result - codes.lows[0]).astype(np.intp)
                    values[outputs] = (codes.entries * codes.entry_unit)[indices]
                    continue
            np.multiply(result, codes.unit, out=values[outputs])
        return values[graph.signal_slices[-1]].T


class GraphQuantizer:
    """Quantizes ``graph`` with the ranges that its signals have on ``rows``.

    Attributes
    ----------
    max_widths
        Every tensor that has a width, with the largest that it may have.
    """

    def __init__(self, graph: FloatGraph, rows: Dataset) -> None:
        weight_count = sum(x.weights.nnz for x in graph.stages if isinstance(x, DenseStage))
        if weight_count > MAX_CIRCUIT_WEIGHTS:
            raise ValueError(
                f"the network has {weight_count:,} weights, and a circuit that keeps them all has "
                f"at most {MAX_CIRCUIT_WEIGHTS:,}; prune it, or train a smaller one"
            )
        graph = equalize_neurons(graph, rows.cells)
        self.graph, self._rows = graph, rows
        batches = [[*map(RangeStatistics.from_values, x)] for x in graph.iter_values(rows.cells)]
        with np.errstate(all="ignore"):
            sums, values = (reduce(RangeStatistics.merge, x) for x in zip(*batches, strict=True))
            self._sum_lows, self._sum_highs = sums.estimate_limits()
            self._lows, self._highs = values.estimate_limits()
        self._means = values.means
        self._encodings: dict[int, Encoding] = {}
        self._stage_caches: list[dict[object, QuantizedStage]] = [{} for _ in graph.stages]
        self._table_domains: dict[int, tuple[float, float]] = {}
        self.max_widths = {INPUTS: min(MAX_BITS, MAX_SAMPLE_BITS // graph.input_count)}
        for index, (stage, outputs) in enumerate(
            zip(graph.stages, graph.signal_slices, strict=True)
        ):
            if not np.isfinite([sums.variances[outputs], values.variances[outputs]]).all():
                raise ValueError(
                    f"layer {quote_text(stage.name)} gives NaN or infinity on the data"
                )
            if isinstance(stage, DenseStage):
                self.max_widths[TensorKey(index, "weights")] = MAX_BITS
            if stage is not graph.stages[-1]:
                self.max_widths[TensorKey(index, "outputs")] = MAX_BITS
            if isinstance(stage, DenseStage) and isinstance(stage.activation, TableActivation):
                self.max_widths[TensorKey(index, "outputs")] = _MAX_TABLE_INPUT_BITS
                self.max_widths[TensorKey(index, "table entries")] = MAX_BITS
                self._table_domains[index] = self._find_table_domain(stage.activation, outputs)

    def limit_widths(self, bit_width: int) -> dict[TensorKey, int]:
        """Return ``bit_width`` for every tensor, or its maximum width if that is less."""
        return {key: min(bit_width, limit) for key, limit in self.max_widths.items()}

    def quantize_graph(self, widths: Widths) -> QuantizedGraph:
        """Return the graph at ``widths``, which has the keys of ``max_widths``."""
        graph, input_bits = self.graph, widths[INPUTS]
        if input_bits not in self._encodings:
            self._encodings[input_bits] = fit_network_encoding(self._rows, input_bits)
        encoding = self._encodings[input_bits]
        units = np.full(graph.signal_count, float(encoding.format.unit))
        bit_counts = np.full(graph.signal_count, encoding.format.width)
        stages, area = [], 0.0
        for index, outputs in enumerate(graph.signal_slices):
            inputs = graph.stages[index].inputs
            own_widths = tuple(widths.get(TensorKey(index, kind), 0) for kind in _STAGE_TENSORS)
            # A search changes one width at a time, so most stages recur.
            key = input_bits, own_widths, units[inputs].tobytes(), bit_counts[inputs].tobytes()
            cache = self._stage_caches[index]
            codes = cache.pop(key, None) or self._quantize_stage(
                index, widths, units[inputs], bit_counts[inputs]
            )
            cache[key] = codes
            if len(cache) > _CACHED_STAGE_COUNT:
                del cache[next(iter(cache))]
            area += codes.estimate_area(bit_counts[inputs])
            units[outputs], bit_counts[outputs] = codes.output_unit, codes.output_bits
            stages.append(codes)
        return QuantizedGraph(graph, widths, encoding, tuple(stages), area)

    def _quantize_stage(
        self, index: int, widths: Widths, input_units: Array, input_bits: Array
    ) -> QuantizedStage:
        """Return the codes of a stage whose inputs have ``input_units`` and ``input_bits``."""
        stage = self.graph.stages[index]
        if isinstance(stage, ProductStage):
            codes = QuantizedStage(None, 1.0, np.zeros(stage.size), input_units.prod(axis=0))
            return self._requantize_stage(index, codes, widths)
        # The source's value of a signal is `centre + scale * value`.
        scaling = np.repeat([[0.0], [1.0]], self.graph.signal_count, axis=1)
        scaling[:, : self.graph.input_count] = _get_scaling(self._encodings[widths[INPUTS]])
        (centres, scales), means = scaling[:, stage.inputs], self._means[stage.inputs]
        gains = np.where(input_bits > 0, scales, 0.0)  # an input without bits is always 0
        weight_bits = widths[TensorKey(index, "weights")]
        weights, weight_unit = _round_weights(stage.weights, gains, weight_bits)
        # The bias absorbs the mean of the error that rounding the weights causes.
        sum_means = stage.weights @ means + stage.biases
        biases = sum_means - weights @ ((means - centres) / scales) * weight_unit
        sum_units = np.full(stage.size, weight_unit * min(input_units.tolist(), default=1.0))
        codes = QuantizedStage(weights, weight_unit, np.rint(biases / sum_units), sum_units)
        is_last = stage is self.graph.stages[-1]
        return codes if is_last else self._requantize_stage(index, codes, widths)

    def _find_table_domain(self, table: TableActivation, outputs: slice) -> tuple[float, float]:
        """Return the range of a table's input, without the ends at which the table is constant."""
        low, high = self._sum_lows[outputs].min(), self._sum_highs[outputs].max()
        grid = np.linspace(low, high, 4 * MAX_TABLE_ENTRIES)
        values = self._sample_table(table, outputs, grid)
        first, last = _find_varying_interval(values, _FLAT_TOLERANCE * np.ptp(values))
        return float(grid[first]), float(grid[last])

    def _sample_table(self, table: TableActivation, outputs: slice, x: Array) -> Array:
        """Return ``table(x)`` within its observed range. NaN is interpolated."""
        values = table(x).clip(self._lows[outputs].min(), self._highs[outputs].max())
        is_defined = ~np.isnan(values)
        if not is_defined.any():
            return np.full(len(x), self._means[outputs].mean())
        return np.asarray(np.interp(x, x[is_defined], values[is_defined]))

    def _requantize_stage(
        self, index: int, codes: QuantizedStage, widths: Widths
    ) -> QuantizedStage:
        """Return ``codes`` with the unit, the limits and the table of the stage's outputs."""
        stage, outputs = self.graph.stages[index], self.graph.signal_slices[index]
        activation = stage.activation if isinstance(stage, DenseStage) else None
        lows, highs = self._sum_lows[outputs], self._sum_highs[outputs]
        if isinstance(activation, ClipActivation):
            lows, highs = activation(lows), activation(highs)
        elif activation:
            lows, highs = (np.full(stage.size, end) for end in self._table_domains[index])
        unit = _choose_unit(lows.min(), highs.max(), widths[TensorKey(index, "outputs")])
        unit = max(unit, float(codes.sum_units.max()))
        codes = replace(codes, unit=unit, offsets=codes.offsets + unit // (2 * codes.sum_units))
        lows, highs = np.rint(lows / unit), np.rint(highs / unit)
        if isinstance(activation, TableActivation):
            values = self._sample_table(
                activation, outputs, np.arange(lows[0], highs[0] + 1) * unit
            )
            entry_bits = widths[TensorKey(index, "table entries")]
            entry_unit = _choose_unit(values.min(), values.max(), entry_bits)
            entries = np.rint(values / entry_unit)
            first, last = _find_varying_interval(entries, 0)
            codes = replace(codes, entries=entries[first : last + 1], entry_unit=entry_unit)
            return replace(codes, lows=lows + first, highs=lows + last)
        # The rest of each element's width is free headroom, and is simpler to saturate at.
        sizes = 2.0 ** (_count_bits(lows, highs) - (lows < 0))
        lows, highs = np.where(lows < 0, -sizes, 0), sizes - 1
        if activation:
            bounds = np.rint([activation.low / unit, activation.high / unit])
            lows, highs = lows.clip(*bounds), highs.clip(*bounds)
        if codes.weights is not None:  # a constant output needs no weights
            codes = replace(codes, weights=csr_array(codes.weights * (lows < highs)[:, None]))
        return replace(codes, lows=lows, highs=highs)


def _get_scaling(encoding: Encoding) -> Array:
    """Return a row of the inputs' centres, and a row of their scales."""
    return np.array([(column.centre, column.scale) for column in encoding.inputs]).T


def _choose_unit(low: float, high: float, bit_width: int) -> float:
    """Return the least power of two for which ``low`` and ``high`` fit ``bit_width`` bits."""
    max_code = 2 ** (bit_width - 1 if low < 0 else bit_width) - 1
    return 2.0 ** math.ceil(math.log2((max(high, -low) or 1.0) / max_code))


def _round_weights(weights: csr_array, gains: Array, bit_width: int) -> tuple[csr_array, float]:
    """Return the codes and the unit of ``weights``, with each column multiplied by its gain."""
    values = weights.data * gains[weights.indices]
    magnitude = np.abs(values).max(initial=0)
    unit = _choose_unit(-magnitude, magnitude, bit_width)
    structure = np.rint(values / unit), weights.indices, weights.indptr
    return csr_array(structure, shape=weights.shape), unit


def _find_varying_interval(values: Array, tolerance: float) -> tuple[int, int]:
    """Return the indices outside which ``values`` are within ``tolerance`` of their end values."""
    first = max(int((np.abs(values - values[0]) > tolerance).argmax()) - 1, 0)
    trailing_count = max(int((np.abs(values[::-1] - values[-1]) > tolerance).argmax()) - 1, 0)
    return first, len(values) - 1 - trailing_count


def _count_bits(lows: Array, highs: Array) -> Array:
    """Return the width that holds the codes from each of ``lows`` to each of ``highs``."""
    return np.asarray(np.frexp(np.maximum(highs, -lows - 1).clip(0))[1] + (lows < 0))


def _count_signed_digits(codes: Array) -> Array:
    """Return the number of nonzero digits in the non-adjacent form of each of ``codes``."""
    magnitudes = np.abs(codes).astype(np.int64)
    return np.bitwise_count(magnitudes ^ 3 * magnitudes).astype(np.int64)
