# amaranth: UnusedElaboratable=no
"""The combinational components, on every input that small widths allow."""

from fractions import Fraction
from itertools import product

import pytest
from amaranth.hdl import Module, Signal, signed, unsigned
from amaranth.sim import Simulator

from perceptron_hdl import (
    FeatureMap,
    Format,
    Inputs,
    MultiplyAccumulate,
    Range,
    Threshold,
    WeightUpdate,
)
from perceptron_hdl.cores.shift_add_multiplier import build_shift_add_product
from perceptron_hdl.multiply_accumulate import Term, build_pipelined_tree, count_tree_stages
from perceptron_hdl.weight_update import multiply_and_round


def list_codes(shape):
    span = Range.from_shape(shape)
    return range(span.low, span.high + 1)


def tabulate(design, inputs, outputs, rows=None, cycles=0):
    """The outputs for each row of inputs, ``cycles`` after it is applied. By default, all rows."""
    table = {}

    async def testbench(ctx):
        for row in rows or product(*(list_codes(port.shape()) for port in inputs)):
            for port, value in zip(inputs, row, strict=True):
                ctx.set(port, value)
            if cycles:
                await ctx.tick().repeat(cycles)
            table[row] = tuple(ctx.get(port) for port in outputs)

    simulator = Simulator(design)
    simulator.add_clock(1e-6, if_exists=True)
    simulator.add_testbench(testbench)
    simulator.run()
    assert table
    return table


@pytest.mark.parametrize("shape", [signed(1), signed(4), unsigned(3)], ids=str)
@pytest.mark.parametrize("level", [-9, -1, 0, 2, 7])
def test_the_threshold_fires_above_its_level_and_not_on_it(shape, level):
    threshold = Threshold(shape=shape, level=level)
    for (u,), (y,) in tabulate(threshold, [threshold.u], [threshold.y]).items():
        assert y == (u > level)


@pytest.mark.parametrize("x_shape", [unsigned(1), unsigned(2), signed(2)], ids=str)
@pytest.mark.parametrize("one", [1, 4])
def test_the_weighted_sum_never_overflows(x_shape, one):
    mac = MultiplyAccumulate(
        count=2, x_range=Range.from_shape(x_shape), w_range=Range.from_shape(signed(2)), one=one
    )
    for (x1, x2, w1, w2, b), (u,) in tabulate(mac, [*mac.x, *mac.w, mac.b], [mac.u]).items():
        assert u == b * one + x1 * w1 + x2 * w2


def test_the_bias_input_must_be_a_power_of_two():
    with pytest.raises(ValueError, match="one must be a power of two, not 3"):
        MultiplyAccumulate(count=1, x_range=Range(0, 1), w_range=Range(-2, 1), one=3)


@pytest.mark.parametrize(("count", "stages"), [(2, 1), (5, 1), (6, 2), (25, 2), (26, 3)])
def test_a_pipelined_tree_has_its_sum_after_its_stages(count, stages):
    m, ports = Module(), [Signal(signed(6)) for _ in range(count)]
    assert count_tree_stages(count) == stages
    total = build_pipelined_tree(m, [Term(port, Range(-32, 31)) for port in ports], stages, "sum")
    rows = [(-32,) * count, (31,) * count, tuple(range(count))]
    for row, (got,) in tabulate(m, ports, [total.value], rows, cycles=stages).items():
        assert got == sum(row)


@pytest.mark.parametrize("kind", [signed, unsigned])
@pytest.mark.parametrize(("x_bits", "w_bits"), [(1, 4), (3, 4), (4, 4), (5, 3), (8, 2), (9, 2)])
def test_shifting_and_adding_multiplies(kind, x_bits, w_bits):
    m, ports = Module(), [Signal(kind(x_bits)), Signal(signed(w_bits))]
    result = build_shift_add_product(
        m, *(Term(port, Range.from_shape(port.shape())) for port in ports)
    )
    m.d.comb += (p := Signal.like(result.value)).eq(result.value)
    for (x, w), (got,) in tabulate(m, ports, [p]).items():
        assert got == x * w


FACTORS = [
    Fraction(text)
    for text in ["1", "3", "1/2", "3/8", "1/3", "1/6", "1/10", "7/10", "25/6", "1/127", "1/1000"]
]


@pytest.mark.parametrize("shape", [unsigned(1), signed(1), signed(7), unsigned(7)], ids=str)
def test_scaling_rounds_to_nearest_with_ties_to_even(shape):
    x = Signal(shape)
    for (code,), got in tabulate(
        Module(), [x], [multiply_and_round(x, f) for f in FACTORS]
    ).items():
        assert got == tuple(round(code * factor) for factor in FACTORS)


def test_scaling_finds_ties_at_the_ends_of_a_wide_input():
    x = Signal(signed(32))
    rows = [(end + offset,) for end in (-(2**31), 2**31 - 30) for offset in range(30)]
    for (code,), got in tabulate(
        Module(), [x], [multiply_and_round(x, f) for f in FACTORS], rows
    ).items():
        assert got == tuple(round(code * factor) for factor in FACTORS)


@pytest.mark.parametrize("pipelined", [False, True])
@pytest.mark.parametrize("x_shape", [unsigned(1), unsigned(3), signed(4)], ids=str)
@pytest.mark.parametrize("step", ["1", "5", "3/10", "1/100"])
def test_an_update_saturates_and_says_so(pipelined, x_shape, step):
    step = Fraction(step)
    rule = WeightUpdate(
        shape=signed(3), x_range=Range.from_shape(x_shape), step=step, pipelined=pipelined
    )
    table = tabulate(
        rule, [rule.w, rule.x, rule.target], [rule.w_next, rule.clipped], cycles=2 * pipelined
    )
    for (w, x, target), got in table.items():
        moved = w + round(step * x) * (1 if target else -1)
        assert got == (min(max(moved, -4), 3), not -4 <= moved <= 3)


def test_pair_features_share_one_unit_with_the_inputs():
    features = FeatureMap(inputs=Inputs(2, Format.parse("SQ2.1"), pairs=True))
    for (x1, x2), phi in tabulate(features, features.x, features.phi).items():
        assert phi == (2 * x1, 2 * x2, x1 * x2)


def test_a_bipolar_zero_is_minus_one():
    features = FeatureMap(inputs=Inputs(2, bipolar=True, pairs=True))
    assert tabulate(features, features.x, features.phi) == {
        (0, 0): (-1, -1, 1),
        (0, 1): (-1, 1, -1),
        (1, 0): (1, -1, -1),
        (1, 1): (1, 1, 1),
    }
