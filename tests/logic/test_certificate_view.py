from rich.console import Console

from perceptron_hdl import LOGIC
from perceptron_sim.data.input_encoding import Encoding
from perceptron_sim.logic import NAMED_FUNCTIONS, Certificate, parse_function, refute
from perceptron_sim.logic.certificates import CountedCertificate
from perceptron_sim.views.certificate_view import show_certificate


def render_certificate(certificate, names, bipolar=False, **options):
    console = Console(width=80, markup=False, highlight=False, color_system=None)
    with console.capture() as capture:
        show_certificate(
            console, certificate, Encoding.create_unscaled(names, LOGIC, bipolar=bipolar), **options
        )
    return " ".join(capture.get().split())


def test_xor_certificate_shows_four_inequalities_and_two_sums():
    text = render_certificate(refute(NAMED_FUNCTIONS["xor"]), ("x1", "x2"))
    assert "01 1 b + w2 > 0 10 1 b + w1 > 0 00 0 b ≤ 0 11 0 b + w1 + w2 ≤ 0" in text
    assert "y = 1: 2b + w1 + w2 > 0" in text
    assert "y = 0: 2b + w1 + w2 ≤ 0" in text


def test_bipolar_sums_contain_only_bias():
    text = render_certificate(refute(NAMED_FUNCTIONS["xor"]), ("x1", "x2"), bipolar=True)
    assert "01 1 b − w1 + w2 > 0" in text
    assert "y = 1: 2b > 0" in text
    assert "y = 0: 2b ≤ 0" in text


def test_pair_features_have_separate_weights():
    text = render_certificate(refute(parse_function("a ^ b ^ c"), pairs=True), "abc", pairs=True)
    assert "011 0 w0 + w2 + w3 + w2,3 ≤ 0" in text
    assert text.count("4w0 + 2w1 + 2w2 + 2w3 + w1,2 + w1,3 + w2,3") == 2


def test_repeated_row_is_listed_once_with_count():
    text = render_certificate(Certificate(("01", "01", "10", "10"), ("00", "00", "11", "11")), "pq")
    assert "01 1 b + w2 > 0 2 10" in text
    assert text.count("4b + 2w1 + 2w2") == 2


def test_sixteen_input_rows_are_not_truncated():
    true, false = ("0" + "1" * 15, "10" + "1" * 14), ("00" + "1" * 14, "1" * 16)
    text = render_certificate(
        Certificate(true, false), [f"x{i}" for i in range(1, 17)], bipolar=True
    )
    assert text.count("w9") == 6


def test_long_certificate_is_truncated():
    rows = tuple(f"{row:016b}" for row in range(65_436, 65_536))
    certificate = CountedCertificate(rows[:50], rows[50:], (10**30,) * 50, (10**30,) * 50)
    text = render_certificate(certificate, "abcdefghijklmnop", pairs=True)
    assert "38 more" in text
    assert len(text) < 5000


def test_control_characters_in_names_are_escaped():
    assert "\x1b" not in render_certificate(refute(NAMED_FUNCTIONS["xor"]), ("\x1b[2J", "b"))
