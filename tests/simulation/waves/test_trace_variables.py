import pytest

from perceptron_sim.simulation.waves.trace_variables import UNBOUNDED_STOP, parse_cycle_range


@pytest.mark.parametrize(
    ("text", "cycles"),
    [
        ("3:7", range(3, 7)),
        (":7", range(7)),
        ("3:", range(3, UNBOUNDED_STOP)),
        (":", range(UNBOUNDED_STOP)),
    ],
)
def test_parse_cycle_range_defaults_omitted_bounds(text, cycles):
    assert parse_cycle_range(text) == cycles


@pytest.mark.parametrize("text", ["", "7", "-1:3", "1:2:3", "a:b", "1.5:2", "9" * 5000 + ":"])
def test_parse_cycle_range_rejects_malformed_text(text):
    with pytest.raises(ValueError, match="must have the form 100:200"):
        parse_cycle_range(text)


@pytest.mark.parametrize("text", ["7:3", "5:5", ":0"])
def test_parse_cycle_range_rejects_empty_range(text):
    with pytest.raises(ValueError, match="is empty"):
        parse_cycle_range(text)
