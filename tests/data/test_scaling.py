import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from perceptron_hdl import LOGIC
from perceptron_sim.data.array_input import load_training_arrays
from perceptron_sim.data.column_selection import build_training_set
from perceptron_sim.data.input_scaling import fit_encoding


def build_dataset(*columns):
    return load_training_arrays(np.column_stack(columns), np.arange(len(columns[0])) % 2)


def encode_columns(*columns, **options):
    rows = build_dataset(*columns)
    return fit_encoding(rows, **options).encode(rows)


def test_columns_are_standardized():
    values = encode_columns(np.random.default_rng(0).normal(500, 20, 2000)).values
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.01)


@pytest.mark.parametrize(
    ("rows", "glitches"), [(10, 1), (12, 3), (1000, 1), (1000, 50), (50_000, 500)]
)
def test_glitches_are_clipped_without_affecting_scale(rows, glitches):
    readings = np.random.default_rng(0).uniform(20, 40, rows)
    readings[:glitches] = 65535
    result = encode_columns(readings)
    assert result.clipped == glitches
    assert np.ptp(result.codes[glitches:].astype(int)) > 80


@pytest.mark.parametrize("rows", [200, 100_000])
def test_sparse_column_keeps_distinct_codes(rows):
    column = np.zeros(rows)
    column[:6] = [0.001, 0.002, 0.003, 0.004, 0.005, 900]
    result = encode_columns(column)
    assert (len(np.unique(result.codes)), result.clipped) == (7, 1)


def test_constant_column_encodes_to_zero():
    assert not encode_columns(np.full(5, 7.25), np.arange(5)).codes[:, 0].any()


def test_only_binary_table_gets_logic_format():
    bits = np.arange(20_000) % 2
    assert fit_encoding(build_dataset(bits, 1 - bits)).format == LOGIC
    assert str(fit_encoding(build_dataset(bits, np.r_[bits[1:], 2])).format) == "SQ3.5"


def test_bipolar_accepts_zero_or_minus_one():
    result = encode_columns([-1, 1], [1, 0], bipolar=True)
    assert result.codes.tolist() == [[0, 1], [1, 0]]
    assert result.values.tolist() == [[0, 1], [1, 0]]
    assert not fit_encoding(build_dataset([0.5, 3]), bipolar=True).bipolar


def test_quantization_is_monotonic_and_improves_with_width():
    column = np.sort(np.random.default_rng(0).normal(size=500))
    errors = []
    for bits in [1, 2, 3, 4, 5, 6, 8, 12, 32]:
        codes = encode_columns(column, input_bits=bits).codes[:, 0].astype(float)
        assert (np.diff(codes) >= 0).all()
        errors.append(1 - np.corrcoef(codes, column)[0, 1])
    assert errors == sorted(errors, reverse=True) and errors[0] < 0.25
    with pytest.raises(ValueError, match="`input_bits` must be 1 to 32, not 33"):
        encode_columns(column, input_bits=33)


@pytest.mark.parametrize("bits", [1, 2, 8])
def test_indicators_are_distinct_at_any_width(table, bits):
    rows = build_training_set(
        table("x,colour,y\n" + "1.5,red,0\n2,Blue,1\n3,RED,0\n" * 9 + "3,tan,0")
    )
    encoding = fit_encoding(rows, input_bits=bits)
    assert encoding.names == ("x", "colour=Blue", "colour=red", "colour=tan")
    codes = encoding.encode(rows).codes[[1, 0, -1], 1:]
    assert (codes > codes.min(axis=0)).tolist() == np.eye(3).tolist()


def test_scale_depends_only_on_fitted_rows(table):
    rows = build_training_set(table("x,c,y\n1,a,0\n3,a,1\n1000,b,1\n1000,b,0\n"))
    encoding = fit_encoding(rows.take([0, 1]))
    assert (encoding.names, encoding.inputs[0].centre) == (("x", "c=a"), 2)
    assert encoding.encode(rows).unseen == 2


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=12),
    st.integers(1, 32),
)
@example([0.0, 1.0, 22.0, 2.225073858507e-311], 1)
@example([0.0, 5e-324], 8)
def test_any_finite_column_can_be_encoded(column, bits):
    assert np.isfinite(encode_columns(column, input_bits=bits).values ** 2).all()


@pytest.mark.parametrize(("low", "bipolar"), [(0, False), (-1, True)])
def test_constant_column_keeps_logic_format(low, bipolar):
    assert fit_encoding(build_dataset([low, 1], [5, 5]), bipolar=bipolar).format == LOGIC
    result = encode_columns([low, 1], [5, 5], bipolar=bipolar)
    assert (result.codes.tolist(), result.clipped) == ([[0, 0], [1, 0]], 0)
    assert result.values[:, 0].tolist() == [0, 1]
