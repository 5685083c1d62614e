"""``+``, ``-`` and ``*`` on the buses of a circuit file."""

from itertools import product

import pytest

PORTS = "input a[2:0], b[1:0], c; "


def decode_numbers(bit_columns):
    return [int("".join(bits), 2) for bits in zip(*bit_columns.values(), strict=True)]


@pytest.mark.parametrize(
    ("width", "expression", "reference"),
    [
        (4, "a + b + c", None),
        (2, "a + b", None),
        (4, "a - b - c", None),
        (4, "-a - (b - 3)", None),
        (5, "a * b", None),
        (5, "a*a - 3*b*c + 0xA - 0b11", None),
        (4, "(a - b) * (c + 1)", None),
        (4, "(a & c) + (b ^ c)", "a*c + (b ^ 3*c)"),
        (4, "a + ~b + 1", "a + (3 - b) + 1"),
        (3, "(a + b) ^ a", None),
        (4, "mux(c, a + b, a - b)", "a - b if c else a + b"),
        (2, "a[0] + b[0] + c", "a % 2 + b % 2 + c"),
        (3, "a & (b[0] + c)", "a * (b % 2 | c)"),
        (2, "1 + 0", None),
    ],
)
def test_expression_matches_integer_arithmetic(read, width, expression, reference):
    design = read(f"{PORTS}y[{width - 1}:0] = {expression}")
    expected = [
        eval(reference or expression, {"a": a, "b": b, "c": c}) % 2**width
        for a, b, c in product(range(8), range(4), range(2))
    ]
    assert decode_numbers(design.tables) == expected


def test_register_may_store_arithmetic(read):
    counter = read("input up; q[1:0] = delay(q + up)")
    assert decode_numbers(counter.run("1 1 0 1 1 1")) == [0, 1, 2, 2, 3, 0]


def test_single_bit_block_output_keeps_plus_as_or(read):
    block = "block both(v[1:0]) -> z; z = v[0] & v[1]; end; "
    tables = read(f"{block}input b[1:0], c; y[1:0] = b & (both(b) + c)").tables
    assert decode_numbers(tables) == [0, 0, 0, 1, 0, 2, 3, 3]


def test_adder_takes_at_most_two_neurons_per_bit(read):
    assert len(read("input a[7:0], b[7:0], c; y[8:0] = a + b + c").neurons) <= 16


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("y = a + a", "a bus of 3 bits meets 1 bit"),
        ("y = mux(c, a + a, c)", "or assign the sum to a bus first"),
        ("y[2:0] = a + a & c", "+ next to & mixes arithmetic with logic; add brackets"),
        ("y[2:0] = a * b ^ a", "* next to ^ mixes arithmetic with logic"),
        ("y[2:0] = c a + a", "& next to + mixes arithmetic with logic"),
        ("y[2:0] = a & 5", "a number must be an operand of +, - or *"),
        ("y[2:0] = a + ~0", "write -1 for all ones"),
        ("y[2:0] = a + 010", "expected a variable"),
        ("y[256:0] = a + b", "arithmetic assigns at most 256 bits; got 257"),
    ],
)
def test_ambiguous_or_oversized_arithmetic_is_rejected(assert_rejected, statement, message):
    assert_rejected(message, PORTS + statement)
