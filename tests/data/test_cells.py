import pytest

from perceptron_sim.data.cell_parsing import normalize_name, parse_number


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        (" +1.5e3 ", None, 1500),
        ("−２.５", None, -2.5),
        ("12,5", None, 12.5),
        ("0,125", None, 0.125),
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1 234 567", None, 1234567),
        ("1.234", None, 1.234),
        ("1.234", ",", 1234),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1,234", None, None),
        ("1_000", None, None),
        ("1..5", None, None),
        ("2O.5", None, None),
        ("1,23,4", ".", None),
    ],
)
def test_parse_number_accepts_common_notations(text, decimal, value):
    assert parse_number(text, decimal) == value


def test_normalize_name_merges_equivalent_spellings():
    assert {normalize_name(text) for text in ["ok", " OK ", "Ok.", "ｏｋ", '"ok"']} == {"ok"}
    assert {normalize_name(text) for text in ["1", "+1", "1.0", "1,0"]} == {"1"}
    assert normalize_name("caf\u00e9") == normalize_name("cafe\u0301") != normalize_name("cafe")
