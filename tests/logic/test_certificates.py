from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptron_sim.logic import NAMED_FUNCTIONS, Certificate, TruthTable, parse_function, refute
from perceptron_sim.logic.certificates import CountedCertificate, check_certificate
from perceptron_sim.logic.input_ranking import RankedFunction, find_boundary_rows, rank_inputs
from perceptron_sim.support.errors import CheckFailed


def count_certificate_rows(table, pairs=False):
    """Check the certificate of ``table`` on binary features, and return its rows per side."""
    factors = [
        c for size in range(3 if pairs else 2) for c in combinations(range(table.input_count), size)
    ]
    sums = []
    for side, output in zip(refute(table, pairs=pairs).row_counts, "10", strict=True):
        assert {table.outputs[int(row, 2)] for row in side} == {output}
        sums.append(
            [sum(n for row, n in side.items() if all(row[i] == "1" for i in f)) for f in factors]
        )
    assert sums[0] == sums[1]
    return sums[0][0]


def test_xor_certificate_uses_all_four_rows():
    assert refute(NAMED_FUNCTIONS["xor"]) == Certificate(("01", "10"), ("00", "11"))


@given(st.text("01", min_size=32, max_size=32))
def test_five_input_certificates_have_two_rows_per_side(outputs):
    table = TruthTable.from_outputs(outputs)
    assert refute(table) is None or count_certificate_rows(table) == 2


def test_unate_function_with_incomparable_inputs_has_certificate():
    assert count_certificate_rows(parse_function("a & b | c & ~d")) == 2


def test_two_row_certificate_is_found_for_ranked_function(tabulate):
    weights = np.random.default_rng(0).integers(1, 10**6, 12)
    values = rank_inputs(tabulate(12, lambda x: 2 * x @ weights > weights.sum()).values).values
    lengths = []
    for row in find_boundary_rows(values)[::4]:
        table = tabulate(12, lambda _, row=row: (values ^ (np.arange(4096) == row))[::-1])
        if refute(table) and isinstance(rank_inputs(table.values), RankedFunction):
            lengths.append(count_certificate_rows(table))
    assert len(lengths) > 3
    assert set(lengths) == {2}


@pytest.mark.parametrize("side", [3, 4])
def test_magic_square_certificate_length_equals_side(magic_square, side):
    assert count_certificate_rows(magic_square(side)) == side


@pytest.mark.parametrize("text", ["and", "xor", "a & b | c & d", "a & b & c | d & e & f"])
def test_pair_features_separate_function(text):
    assert refute(parse_function(text), pairs=True) is None


def test_pair_features_do_not_separate_parity(tabulate):
    assert count_certificate_rows(parse_function("a ^ b ^ c"), pairs=True) == 4
    assert count_certificate_rows(tabulate(16, lambda x: x.sum(axis=1) % 2), pairs=True) == 4


def test_conflict_in_small_cofactor_gives_short_certificate(tabulate):
    assert count_certificate_rows(tabulate(12, lambda x: x.sum(axis=1) % 4 < 2), pairs=True) == 4


def test_long_certificate_stores_repeat_counts(tabulate):
    form = np.random.default_rng(0).integers(-999, 999, (13, 13))

    def evaluate_quadratic(x):
        return ((2 * x - 1) @ form * (2 * x - 1)).sum(axis=1) + x[:, 0]

    assert refute(tabulate(13, lambda x: evaluate_quadratic(x) > 0), pairs=True) is None
    perturbed = tabulate(13, lambda x: evaluate_quadratic(x) + 2000 * x[:, :3].prod(axis=1) > 0)
    assert isinstance(refute(perturbed, pairs=True), CountedCertificate)
    assert count_certificate_rows(perturbed, pairs=True) > 10_000


@pytest.mark.parametrize(
    ("certificate", "pairs"),
    [
        (Certificate((), ()), False),
        (Certificate(("00", "11"), ("01", "10")), False),
        (Certificate(("01", "10"), ("11",)), False),
        (Certificate(("01", "01"), ("00", "11")), False),
        (Certificate(("01", "10"), ("00", "11")), True),
        (CountedCertificate(("01", "10"), ("00", "11"), (0, 0), (0, 0)), False),
    ],
)
def test_check_certificate_rejects_invalid_certificate(certificate, pairs):
    with pytest.raises(CheckFailed):
        check_certificate(NAMED_FUNCTIONS["xor"], certificate, pairs=pairs)
