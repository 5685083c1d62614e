"""Converts a scaled model into a circuit that takes each column's raw value."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from perceptron_hdl import Circuit, Format, Range
from perceptron_hdl.circuit import RangeCheck

from ..data.cell_parsing import format_number, quote_text
from ..data.input_encoding import Encoding, Input
from ..model.code_arrays import Array
from ..model.layers import AffineLayer, RequantizeLayer
from ..model.learner_setup import compute_unclipped_range
from ..model.model import Model

RANGE_FLAG = "out_of_range"
MAX_RELATIVE_STEP = 1 / 4  # the largest step of a raw format, relative to a column's spread
# With narrower codes the weights depend on the exact rounding, so the circuit reproduces it.
MIN_FOLDABLE_INPUT_BITS = 8
# The error of a weight is multiplied by the reading, so far-out readings need a relative bound.
MAX_RELATIVE_WEIGHT_ERROR = 1 / 128


def build_raw_encoding(encoding: Encoding, raw_format: Format) -> Encoding:
    """Return the encoding that passes the columns of ``encoding`` unscaled in ``raw_format``.

    Every input of the result has a ``span``. Where the model recorded none, it is the interval
    that the scaled codes cover.

    Raises
    ------
    ValueError
        If ``raw_format`` lacks the range or the resolution for a column.
    """
    for column in encoding.inputs:
        if mismatch := _describe_format_mismatch(column, encoding.format, raw_format):
            raise ValueError(
                f"{mismatch}; use {_suggest_format(encoding)}, "
                "or drop `input_format` to feed scaled codes"
            )
    inputs = tuple(
        replace(column, centre=0.0, scale=1.0, span=_get_span(column, encoding.format))
        for column in encoding.inputs
    )
    return replace(encoding, inputs=inputs, format=raw_format, bipolar=False, clips=False)


def compute_input_bounds(encoding: Encoding) -> tuple[Range, ...] | None:
    """Return the codes that each input had in training, or None if the inputs are not raw."""
    spans = [column.span for column in encoding.inputs if column.span]
    if encoding.clips or encoding.scaled or not spans or len(spans) < len(encoding.inputs):
        return None
    code_range = encoding.format.code_range
    codes = np.rint(np.array(spans) / float(encoding.format.unit))
    return tuple(Range(*map(int, ends)) for ends in codes.clip(code_range.low, code_range.high))


def append_range_flag(circuit: Circuit, encoding: Encoding) -> Circuit:
    """Return ``circuit`` with the additional output ``out_of_range`` if its inputs are raw."""
    bounds = compute_input_bounds(encoding)
    if bounds is None:
        return circuit
    return replace(
        circuit,
        nodes=(*circuit.nodes, RangeCheck(RANGE_FLAG, circuit.inputs, bounds)),
        outputs=(*circuit.outputs, (RANGE_FLAG, RANGE_FLAG)),
    )


def find_saturated_inputs(model: Model, encoding: Encoding) -> list[bool]:
    """Return, for each input of a scaled model, whether its fixed raw-input circuit saturates it.

    A linear model saturates only the columns that were clipped in training, so it extrapolates
    like its float weights in all others. Any other model saturates every column.
    """
    if not _is_linear(model):
        return [True] * len(encoding.inputs)
    is_imported = model.rate is None  # it was fitted elsewhere, on unclipped values
    return [not is_imported and _was_clipped(column, encoding.format) for column in encoding.inputs]


def build_raw_model(model: Model, encoding: Encoding, raw_format: Format) -> Model:
    """Return the fixed-weight equivalent of a scaled ``model`` for values in ``raw_format``."""
    saturates = find_saturated_inputs(model, encoding)
    if _is_linear(model) and encoding.format.width >= MIN_FOLDABLE_INPUT_BITS:
        return _fold_scaling_into_weights(model, encoding, raw_format, saturates)
    return prepend_scaling_stage(model, encoding, raw_format, saturates)


def prepend_scaling_stage(
    model: Model, encoding: Encoding, raw_format: Format, saturates: Sequence[bool] | None = None
) -> Model:
    """Return ``model`` behind a stage that computes its input codes from ``raw_format`` values.

    Each code is ``(gain·raw + offset) >> shift``. The gain is as wide as a code, and is built from
    adders. ``saturates`` selects the inputs that are clipped to the model's format; by default all.
    """
    stages = _fit_input_stages(encoding, raw_format, saturates)
    return _prepend_stages(model, stages, raw_format, encoding.format.unit, "scaled")


def compute_unclipped_bounds(encoding: Encoding, raw_format: Format) -> tuple[Range, ...]:
    """Return the raw codes of each input that a learner with ``skip_clipped`` learns from.

    :func:`prepend_scaling_stage` maps them to neither end of the format of ``encoding``. An end of
    ``raw_format`` is excluded too, unless the training data reached it.
    """
    scaled, raw = compute_unclipped_range(encoding.format), compute_unclipped_range(raw_format)
    spans = compute_input_bounds(build_raw_encoding(encoding, raw_format))
    assert spans
    bounds = []
    for stage, span in zip(_fit_input_stages(encoding, raw_format), spans, strict=True):
        low, stop = (
            math.ceil(Fraction((code << stage.shift) - stage.offset, stage.gain))
            for code in (scaled.low, scaled.high + 1)
        )
        bounds.append(Range(max(low, (raw | span).low), min(stop - 1, (raw | span).high)))
    return tuple(bounds)


def _fit_input_stages(
    encoding: Encoding, raw_format: Format, saturates: Sequence[bool] | None = None
) -> list[_InputStage]:
    code_format = encoding.format
    gain_bits = max(code_format.width, MIN_FOLDABLE_INPUT_BITS)
    stages = []
    for index, column in enumerate(encoding.inputs):
        slope = raw_format.unit / Fraction(column.scale) / code_format.unit
        shift = max(gain_bits - 1 - math.floor(math.log2(slope)), 1)
        gain = round(slope * 2**shift)
        offset = round(2 ** (shift - 1) - gain * Fraction(column.centre) / raw_format.unit)
        limits = code_format.code_range
        if saturates is not None and not saturates[index]:
            scaled = raw_format.code_range * Range.from_value(gain) + Range.from_value(offset)
            limits = _shift_range(scaled, shift)
        stages.append(_InputStage(gain, offset, shift, limits))
    return stages


class _InputStage(NamedTuple):
    """Computes the code ``(gain·raw + offset) >> shift``, saturated at ``limits``."""

    gain: int
    offset: int
    shift: int
    limits: Range


def _prepend_stages(
    model: Model,
    stages: Sequence[_InputStage],
    raw_format: Format,
    code_unit: Fraction,
    suffix: str,
) -> Model:
    """Return ``model`` behind one stage for each input, whose codes get the unit ``code_unit``."""
    gains, offsets, shifts, limits = zip(*stages, strict=True)
    gain_units = tuple(code_unit / raw_format.unit / 2**shift for shift in shifts)
    lows, highs = tuple(codes.low for codes in limits), tuple(codes.high for codes in limits)
    affine_names = tuple(f"{x}_{suffix}" for x in model.inputs)
    code_names = tuple(f"{x}_code" for x in model.inputs)
    layers = (
        AffineLayer("raw_scaling", gains, offsets, gain_units, signal_names=affine_names),
        RequantizeLayer("raw_codes", shifts, lows, highs, signal_names=code_names),
    )
    return model.prepend_layers(layers, [raw_format] * len(stages))


class _Truncation(NamedTuple):
    """A stage that reduces a raw input to a code, which represents ``origin + code * step``."""

    stage: _InputStage
    origin: float
    step: float


def _fold_scaling_into_weights(
    model: Model, encoding: Encoding, raw_format: Format, saturates: Sequence[bool]
) -> Model:
    """Return a linear model whose inputs are only truncated, with the scales in its weights.

    Truncating the inputs and rounding the weights each add about half the error that the scaled
    model has from rounding its inputs.
    """
    layer = model.output_nodes
    columns = [_match_two_valued_codes(column, encoding.format) for column in encoding.inputs]
    rows = np.array([model.row(node) for node in layer], float)
    centres, scales = np.array([(column.centre, column.scale) for column in columns]).T
    magnitudes = np.abs(rows[:, 1:]).max(axis=0)
    sum_resolution = float(np.sqrt(np.mean(magnitudes**2)) * encoding.format.unit) / 2 or 1.0

    truncations = [
        _build_truncation(
            raw_format,
            resolution=sum_resolution * column.scale / (magnitude or sum_resolution),
            limits=_get_clip_limits(column, encoding.format) if is_saturated else None,
        )
        for column, magnitude, is_saturated in zip(columns, magnitudes, saturates, strict=True)
    ]
    origins, steps = np.array([(item.origin, item.step) for item in truncations]).T
    weights = rows[:, 1:] * steps / scales
    stages = [item.stage for item in truncations]
    code_counts = np.array([stage.limits.high - stage.limits.low + 1 for stage in stages])
    unit = _find_coarsest_unit(weights, scales / steps, code_counts, sum_resolution)
    weights = np.rint(weights / unit) * unit
    biases = rows[:, 0] + weights @ ((origins - centres) / steps)

    raw_rows = {
        node.name: [*map(Fraction, row)]
        for node, row in zip(layer, np.column_stack([biases, weights]).tolist(), strict=True)
    }
    raw_model = _prepend_stages(
        replace(model, rate=None, margin=None), stages, raw_format, Fraction(1), "offset"
    )
    return raw_model.replace_weights(raw_rows, Fraction(str(unit)))


def _build_truncation(
    raw_format: Format, *, resolution: float, limits: tuple[float, float] | None
) -> _Truncation:
    """Drop the input bits that are finer than ``resolution``, and saturate at any ``limits``."""
    raw_unit = float(raw_format.unit)
    shift = min(max(round(math.log2(resolution / raw_unit)), 0), raw_format.width - 1)
    step = raw_unit * 2**shift
    origin = (step - raw_unit) / 2  # the mean of the raw values that truncate to 0
    codes, base = _shift_range(raw_format.code_range, shift), 0
    if limits:
        low, high = (round((limit - origin) / step) for limit in limits)
        # Subtracting a round number near the lower limit costs less logic than the bits it saves.
        alignment = 1 << max((high - low).bit_length() - 2, 0)
        base = max(low, codes.low) // alignment * alignment
        codes = Range(low - base, high - base)
    return _Truncation(_InputStage(1, -base << shift, shift, codes), origin + base * step, step)


def _find_coarsest_unit(
    weights: Array, deviations: Array, code_counts: Array, sum_resolution: float
) -> float:
    """Return the largest three-digit unit to which ``weights`` can be rounded.

    The error of a sum must stay near ``sum_resolution`` on typical rows, whose codes have the
    standard ``deviations``. Over all ``code_counts`` codes of an input, the error of a weight must
    be as small, or else within ``MAX_RELATIVE_WEIGHT_ERROR``.
    """
    max_sum_error = sum_resolution * math.sqrt(len(deviations) / 12)
    max_weight_errors = np.maximum(
        np.abs(weights).max(axis=0) * MAX_RELATIVE_WEIGHT_ERROR, sum_resolution / code_counts
    )
    unit = float(np.abs(weights).max()) or 1.0
    while True:
        unit = float(f"{unit:.3g}")
        errors = np.abs(np.rint(weights / unit) * unit - weights)
        sum_error = np.linalg.norm(errors * deviations, axis=1).max()
        if sum_error <= max_sum_error and (errors <= max_weight_errors).all():
            return unit
        unit *= 0.98


def _match_two_valued_codes(column: Input, code_format: Format) -> Input:
    """Rescale a two-valued input, such as an indicator, so that it maps exactly onto its codes.

    Its rounding error is the same in every row, so the trained weights compensate for it.
    """
    if not (column.whole and column.span and column.span[1] - column.span[0] == 1):
        return column
    codes = _encode_span(column, code_format)
    low, high = (codes * float(code_format.unit)).clip(*code_format.value_limits).tolist()
    scale = 1 / (high - low) if high > low else column.scale
    return replace(column, centre=column.span[0] - low * scale, scale=scale)


def _is_linear(model: Model) -> bool:
    return all(node.inputs == model.circuit.inputs for node in model.output_nodes)


def _was_clipped(column: Input, code_format: Format) -> bool:
    """Return whether a training value of ``column`` is known to lie outside ``code_format``."""
    if column.span is None:
        return False
    return any(code not in code_format.code_range for code in _encode_span(column, code_format))


def _encode_span(column: Input, code_format: Format) -> Array:
    """Return the unclipped codes of the smallest and the largest training value."""
    values = (np.array(column.span) - column.centre) / column.scale
    return np.asarray(np.rint(values / float(code_format.unit)))


def _get_span(column: Input, code_format: Format) -> tuple[float, float]:
    return column.span or _get_clip_limits(column, code_format)


def _get_clip_limits(column: Input, code_format: Format) -> tuple[float, float]:
    """Return the raw values at which the scaled codes saturate."""
    low, high = code_format.value_limits
    return column.centre + low * column.scale, column.centre + high * column.scale


def _get_spread(column: Input, code_format: Format) -> float:
    """Return the scale of ``column``, without any headroom that exceeds its training range.

    In a ``code_format`` without fraction bits, the scale is only the step of one code. There, a
    quarter of the largest magnitude takes its place.
    """
    low, high = column.span or (0, 0)
    typical_value = 1 if code_format.fraction_bits else max(code_format.code_range.magnitude / 4, 1)
    return min(column.scale * typical_value, (high - low) / 2) or column.scale


def _describe_format_mismatch(column: Input, code_format: Format, raw_format: Format) -> str | None:
    """Return why ``raw_format`` cannot represent ``column``, or None if it can."""
    low, high = raw_format.value_limits
    minimum, maximum = column.span or (column.centre, column.centre)
    spread = _get_spread(column, code_format)
    if minimum < low or maximum > high:
        capability = f"holds {format_number(low)} to {format_number(high)}"
        observed = f"ran from {format_number(minimum)} to {format_number(maximum)}"
        if column.span is None:
            observed = f"was centred on {format_number(column.centre)}"
    elif not column.whole and raw_format.unit > spread * MAX_RELATIVE_STEP:
        capability = f"has steps of {format_number(float(raw_format.unit))}"
        observed = f"had a spread of only {format_number(spread)}"
    else:
        return None
    name = quote_text(column.name)
    return f"{raw_format} {capability}, and in training the raw column {name} {observed}"


def _suggest_format(encoding: Encoding) -> str:
    """Return a raw format with the range and the resolution for every column."""
    ends = [end for column in encoding.inputs for end in _get_span(column, encoding.format)]
    spreads = [_get_spread(item, encoding.format) for item in encoding.inputs if not item.whole]
    fraction_bits = max(math.ceil(math.log2(32 / min(spreads))), 0) if spreads else 0
    magnitude_bits = math.ceil(max(map(abs, ends))).bit_length()
    if min(ends) < 0:
        return f"SQ{magnitude_bits + 1}.{fraction_bits}"
    return f"UQ{magnitude_bits}.{fraction_bits}"


def _shift_range(codes: Range, shift: int) -> Range:
    return Range(codes.low >> shift, codes.high >> shift)
