"""Saturation in hardware. Nodes, input scaling and weight updates all use this module."""

from amaranth.hdl import Const, Mux, Shape, Value

from .ranges import Range


def saturate(
    value: Value, value_range: Range, low: Value | int | None, high: Value | int | None
) -> Value:
    """Return ``min(max(value, low), high)``.

    Parameters
    ----------
    value, value_range
        The operand, and a range that contains it. A constant limit that it cannot exceed costs no
        logic.
    low, high
        The limits, as constants or as run-time values. None is no limit.
    """
    result = value
    if low is not None and (isinstance(low, Value) or value_range.low < low):
        result = Mux(_detect_below(value, low), low, result)
    if high is not None and (isinstance(high, Value) or value_range.high > high):
        result = Mux(_detect_above(value, high), high, result)
    return result


def _detect_below(value: Value, limit: Value | int) -> Value:
    """Return ``value < limit``, without a carry chain if ``limit`` is ``−2**k``."""
    if isinstance(limit, int) and limit < 0 and limit.bit_count() == 1:
        return value[-1] & ~value[limit.bit_length() - 1 : -1].all()
    return value < limit


def _detect_above(value: Value, limit: Value | int) -> Value:
    """Return ``value > limit``, without a carry chain if ``limit`` is ``2**k − 1``."""
    if isinstance(limit, int) and limit >= 0 and (limit + 1).bit_count() == 1:
        top_bits = value[limit.bit_length() :]
        return top_bits[:-1].any() & ~top_bits[-1] if value.shape().signed else top_bits.any()
    return value > limit


def detect_overflow(value: Value, shape: Shape) -> Value:
    """Return whether the signed ``value`` is outside the signed ``shape``, from its top bits."""
    return value[: shape.width].as_signed() != value


def saturate_on_overflow(value: Value, shape: Shape, overflow: Value) -> Value:
    """Return ``value`` saturated to ``shape``, given ``overflow`` from :func:`detect_overflow`.

    This is :func:`saturate` for the limits of a signed shape, and needs no comparator.
    """
    limits = Range.from_shape(shape)
    limit = Mux(value[-1], Const(limits.low, shape), Const(limits.high, shape))
    return Mux(overflow, limit, value[: shape.width].as_signed())


def saturate_unsigned(value: Value, width: int) -> Value:
    """Return the signed ``value`` saturated to ``width`` unsigned bits, without a comparator."""
    return Mux(value[-1], 0, Mux(value[width:].any(), (1 << width) - 1, value[:width]))
