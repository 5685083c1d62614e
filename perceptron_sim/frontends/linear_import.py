"""Quantizes the float weights of a linear classifier that was trained on unclipped values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from perceptron_hdl import Format, Inputs

from ..data.array_input import load_unlabelled_array
from ..data.dataset import Dataset
from ..data.input_encoding import Encoding
from ..data.input_scaling import fit_encoding
from ..model.code_arrays import Array
from ..model.evaluation import classify_rows
from ..model.model import Model
from ..model.quantization import quantize_output_layer
from ..model_file import Classifier

# Candidates for an input's saturation limit, in multiples of the reading that decides the class
# alone. A larger factor orders several far-out readings better, and a smaller one rounds less.
HEADROOM_FACTORS = (4, 3.5, 3, 2.5, 2, 1.75, 1.5, 1.25)
RESOLUTION_BITS = 8  # reserved for typical values; only the remaining bits provide headroom

_TIE_TOLERANCE = 1e-6
_MAX_MIXED_ROWS, _MAX_MIXED_CELLS = 20_000, 1 << 22
_BIAS_OFFSETS = sorted(range(-8, 9), key=abs)


@dataclass(frozen=True, eq=False)
class LinearSource:
    """A float linear classifier on raw columns.

    Attributes
    ----------
    weights, biases
        One row and one entry for two classes, and otherwise one per class.
    classes
        The class names, by index.
    predict_indices
        Returns the source's own class index for each row of raw values.
    """

    weights: Array
    biases: Array
    classes: tuple[str, ...]
    predict_indices: Callable[[Array], Array]


def import_linear_classifier(
    source: LinearSource, rows: Dataset, *, input_bits: int, weight_bits: int
) -> Classifier:
    """Return the quantized classifier that agrees best with ``source`` on ``rows``.

    ``input_bits`` and ``weight_bits`` are the widths of the codes. ``rows`` set the input scaling.
    """
    expected = source.predict_indices(rows.cells)
    tied_cells = _find_tied_rows(source, rows.cells) if len(source.weights) == 1 else rows.cells[:0]
    candidates = []
    for encoding in _generate_encodings(source, rows, input_bits):
        model = _quantize_weights(source, encoding, weight_bits)
        codes = encoding.encode(rows).codes
        if len(tied_cells):
            tied_codes = encoding.encode(load_unlabelled_array(tied_cells)).codes
            ties = tied_codes, source.predict_indices(tied_cells)
            model = _adjust_bias(model, [(codes, expected), ties])
        mismatch_count = count_mismatches(model, codes, expected)
        candidates.append((mismatch_count, Classifier(model, encoding)))
        if not mismatch_count:
            break
    return min(candidates, key=lambda candidate: candidate[0])[1]


def count_mismatches(model: Model, codes: Array, expected: Array) -> int:
    """Return the number of rows of ``codes`` whose class is not the ``expected`` index."""
    return int(np.count_nonzero(classify_rows(model.circuit, codes) != expected))


def _generate_encodings(source: LinearSource, rows: Dataset, input_bits: int) -> Iterator[Encoding]:
    """Yield encodings in which saturating one input cannot change the class, widest range first."""
    encoding = replace(fit_encoding(rows, input_bits=input_bits), classes=source.classes)
    max_growth = 2.0 ** (encoding.format.width - RESOLUTION_BITS)
    if not encoding.scaled or max_growth <= 1:
        yield encoding
        return
    weights, biases = source.weights, source.biases
    if len(weights) == 1:
        weights, biases = np.vstack([np.zeros_like(weights), weights]), np.append(0, biases)
    centres, scales = np.array([(column.centre, column.scale) for column in encoding.inputs]).T
    max_value = encoding.format.value_limits[1]
    max_deviations = scales * max_growth * max_value
    deviations = (rows.cells - centres).clip(-max_deviations, max_deviations)
    extents = np.abs(deviations).max(axis=0)
    limits = extents + _compute_deciding_distances(
        weights, (deviations + centres) @ weights.T + biases
    )

    covering_scales = np.maximum(scales, extents / max_value)
    # No input's step may move a sum more than `max_growth` times the largest step without headroom.
    slopes = np.ptp(weights, axis=0)
    max_sum_step = (slopes * scales).max() * max_growth
    max_scales = np.divide(max_sum_step, slopes, out=np.zeros_like(slopes), where=slopes > 0)
    widest_scales = np.minimum(HEADROOM_FACTORS[0] * limits / max_value, max_scales)
    for factor in HEADROOM_FACTORS:
        new_scales = np.maximum(covering_scales, widest_scales * factor / HEADROOM_FACTORS[0])
        yield _widen_encoding(encoding, new_scales / scales)


def _widen_encoding(encoding: Encoding, growths: Array) -> Encoding:
    """Multiply the range of each input by its entry of ``growths``, at the same width.

    The binary point moves too, so that typical values stay near 1, as a learner expects.
    """
    old_format = encoding.format
    shift = min(round(-np.log2(np.mean(growths**-2)) / 2), old_format.fraction_bits)
    new_format = Format(True, old_format.integer_bits + shift, old_format.fraction_bits - shift)
    inputs = tuple(
        replace(column, scale=column.scale * growth / 2**shift)
        for column, growth in zip(encoding.inputs, growths.tolist(), strict=True)
    )
    return replace(encoding, inputs=inputs, format=new_format)


def _compute_deciding_distances(weights: Array, sums: Array) -> Array:
    """Return how far each input must move until moving it further changes no row's class.

    ``weights`` has a row per class, and ``sums`` a column per class. Beyond that distance, the
    class with the steepest weight in that direction leads on every row.
    """
    # max_deficits[a, b] is the most by which class a trails class b.
    max_deficits = np.array([(sums - column[:, None]).max(axis=0) for column in sums.T])
    distances = np.zeros(weights.shape[1])
    for directed in weights, -weights:
        gains = directed.max(axis=0) - directed
        deficits = max_deficits[directed.argmax(axis=0)].T
        crossovers = np.divide(deficits, gains, out=np.zeros_like(gains), where=gains > 0)
        distances = np.maximum(distances, crossovers.max(axis=0))
    return distances


def _quantize_weights(source: LinearSource, encoding: Encoding, weight_bits: int) -> Model:
    """Move the weights of ``source`` onto the scaled inputs, and round them to ``weight_bits``."""
    centres, scales = np.array([(column.centre, column.scale) for column in encoding.inputs]).T
    rows = np.c_[source.biases + source.weights @ centres, source.weights * scales].tolist()
    features = Model.from_inputs(Inputs(len(centres), encoding.format))
    zero_model = features.append_output_codes([[0] * len(row) for row in rows])
    return quantize_output_layer(zero_model, weight_bits, [[*map(Fraction, row)] for row in rows])


def _find_tied_rows(source: LinearSource, cells: Array) -> Array:
    """Return the rows with a sum of 0 among ``cells`` and random mixtures of their columns."""
    shape = min(_MAX_MIXED_ROWS, _MAX_MIXED_CELLS // cells.shape[1]), cells.shape[1]
    mixed = np.take_along_axis(cells, np.random.default_rng(0).integers(len(cells), size=shape), 0)
    tied_rows = []
    for rows in cells, mixed:
        magnitudes = np.abs(rows @ source.weights[0] + source.biases[0])
        tied_rows.append(rows[magnitudes <= _TIE_TOLERANCE * magnitudes.max()])
    return np.vstack(tied_rows)


def _adjust_bias(model: Model, cases: Sequence[tuple[Array, Array]]) -> Model:
    """Move the bias by up to two input steps, because estimators differ on a sum of 0.

    ``cases`` are pairs of input codes and expected classes, in descending priority.
    """
    [neuron] = model.output_nodes
    (bias, *weights), unit = model.row(neuron), model.units[neuron.name]
    input_step = max(map(abs, weights), default=0) * model.circuit.format.unit
    bias_step = max(input_step / 4, unit)
    candidates = (
        model.replace_weights({neuron.name: (bias + offset * bias_step, *weights)}, unit)
        for offset in _BIAS_OFFSETS
    )
    return min(candidates, key=lambda option: [count_mismatches(option, *case) for case in cases])
