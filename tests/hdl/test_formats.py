from fractions import Fraction

import pytest

from perceptron_hdl import Format, Range


@pytest.mark.parametrize(
    ("text", "name", "codes", "unit"),
    [
        ("SQ3.5", "SQ3.5", Range(-128, 127), Fraction(1, 32)),
        ("uq1.7", "UQ1.7", Range(0, 255), Fraction(1, 128)),
        ("S8", "SQ8.0", Range(-128, 127), 1),
        ("u1", "UQ1.0", Range(0, 1), 1),
    ],
)
def test_a_format_is_a_range_of_codes_and_a_unit(text, name, codes, unit):
    form = Format.parse(text)
    assert (str(form), form.code_range, form.unit) == (name, codes, unit)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Q4.4", "not a number format"),
        ("SQ4", "not a number format"),
        ("SQ0.8", "no bit for the sign"),
        ("u0", "1 to 128 bits, not 0"),
        ("s999", "1 to 128 bits, not 999"),
    ],
)
def test_a_malformed_format_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        Format.parse(text)


@pytest.mark.parametrize(
    ("low", "high", "width", "signed"),
    [
        (0, 0, 1, False),
        (0, 256, 9, False),
        (-1, 0, 1, True),
        (-128, 127, 8, True),
        (-1, 128, 9, True),
    ],
)
def test_a_range_gets_the_narrowest_shape(low, high, width, signed):
    shape = Range(low, high).shape
    assert (shape.width, shape.signed) == (width, signed)
