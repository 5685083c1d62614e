import json
from itertools import product

import numpy as np
import pytest

from perceptron_sim import gate, predict, view
from perceptron_sim.simulation.engine import ENGINES
from tools import ROOT

CASES = json.loads((ROOT / "tests/cases/arithmetic.json").read_text())
TEXTBOOK = [
    ("and", (0.5, 0.5), -0.6, "0001"),
    ("nand", (-0.5, -0.5), 0.6, "1110"),
    ("or", (0.6, 0.6), -0.5, "0111"),
]


def generate_max_width_cases():
    """Yield overflow and signedness cases with 32-bit inputs and 64-bit weights."""
    max_code, low, high = 2**32 - 1, -(2**63), 2**63 - 1
    for name, weights, bias, input_format, rows in [
        ("most negative products", [low] * 4, 1, "u32", [[max_code] * 4, [0] * 4, [0, 0, 0, 1]]),
        ("two negatives", [low, low, 1], low, "s32", [[-(2**31)] * 3, [-1, 0, 0], [-1, 0, 1]]),
        ("sum past 64 bits", [high, high - 1], -1, "u32", [[max_code, max_code], [2, 0], [0, 0]]),
        ("unreachable threshold", [1, 1], low, "u32", [[max_code, max_code], [0, 0]]),
        (
            "unsigned against negative",
            [-1, 1],
            0,
            "u32",
            [[max_code, 0], [max_code, max_code], [max_code - 1, max_code]],
        ),
        ("past float64", [2**53 + 1, -(2**53)], 0, "u1", [[1, 1], [0, 1]]),
        ("huge tie", [high, -high, 1], 0, "s32", [[2**31 - 1] * 2 + [0], [-(2**31)] * 2 + [1]]),
    ]:
        sums = [bias + sum(w * x for w, x in zip(weights, row, strict=True)) for row in rows]
        case = {
            "name": name,
            "weights": weights,
            "bias": bias,
            "input_format": input_format,
            "rows": rows,
        }
        yield case | {"outputs": [int(u > 0) for u in sums]}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "case", [*CASES, *generate_max_width_cases()], ids=lambda case: case["name"]
)
def test_overflow_and_signedness_edge_cases(case, engine):
    circuit = {key: case[key] for key in ("weights", "bias", "input_format")}
    assert predict(None, case["rows"], engine=engine, **circuit).outputs == case["outputs"]


@pytest.mark.parametrize(("name", "weights", "bias", "table"), TEXTBOOK)
def test_named_gates_have_textbook_weights(name, weights, bias, table):
    result = gate(name)
    assert (result.weights, result.bias, result.table) == (weights, bias, table)
    assert (result.separable, result.neurons, result.certificate) == (True, 1, None)
    for bits in (3, 4, 9):
        assert gate(name, weight_format=f"SQ2.{bits}").table == table


@pytest.mark.parametrize(("name", "weights", "bias", "table"), TEXTBOOK)
def test_bipolar_gates_keep_their_tables(name, weights, bias, table):
    result = gate(name, bipolar=True)
    assert (result.table, result.weights) == (table, tuple(w / 2 for w in weights))
    assert result.bias == pytest.approx(bias + sum(weights) / 2)


def test_threshold_is_negated_bias_and_zero_sum_gives_0():
    result = gate(weights=[1, 1], threshold=1)
    assert (result.bias, result.table) == (-1, "0001")


def test_bipolar_option_keeps_explicit_weights():
    assert gate(weights=[1, 1], bias=0).table == "0111"
    assert gate(weights=[1, 1], bias=0, bipolar=True).table == "0001"


def test_x1_is_most_significant_bit_of_row_index():
    assert gate(weights=[1, 0, 0]).table == "00001111"


@pytest.mark.parametrize(("count", "input_format"), [(17, "u1"), (3, "SQ3.5"), (300, "s12")])
def test_stimulus_reaches_sum_extremes_without_truth_table(count, input_format):
    weights = np.random.default_rng(0).integers(-99, 99, count)
    result = gate(weights=weights, bias=1, input_format=input_format)
    circuit, sums = result.classifier.model.circuit, result.run.circuit.sums["y"]
    sum_range = circuit.compute_sum_range(circuit.neurons[0])
    assert (result.table, sums.min(), sums.max()) == (None, sum_range.low, sum_range.high)


@pytest.mark.parametrize(("count", "separable", "largest"), [(1, 4, 1), (2, 14, 1), (3, 104, 2)])
def test_all_functions_of_up_to_three_inputs_simulate_correctly(count, separable, largest):
    tables = ["".join(outputs) for outputs in product("01", repeat=2**count)]
    results = [gate(f"table:{table}") for table in tables]
    assert [result.table for result in results] == tables
    separable_results = [result for result in results if result.separable]
    assert len(separable_results) == separable
    assert max(abs(weight) for result in separable_results for weight in result.weights) == largest
    assert all(result.certificate for result in results if not result.separable)


@pytest.mark.parametrize("bipolar", [False, True])
def test_xor_has_three_neurons_and_certificate(shell, bipolar):
    result = json.loads(shell(f"gate xor --json -o xor.json {'--bipolar' * bipolar}").out)
    assert (result["table"], result["neurons"], result["separable"]) == ("0110", 3, False)
    assert result["certificate"] == {"true_rows": ["01", "10"], "false_rows": ["00", "11"]}
    saved = json.loads(shell("gate xor.json --json").out)
    assert saved | {"name": "xor", "files": ["xor.json"]} == result


def test_expression_is_printed_with_its_input_names(shell):
    words = shell("gate 'a & (b | ~c)'").words
    assert "y = 1 when 2·a + b - c - 1 > 0" in words
    assert "equals the integer model on all 8 rows" in words


def test_user_saved_gtkwave_file_is_not_overwritten(work_directory):
    gate("and", vcd="run.vcd")
    gate("xor", vcd="run.vcd")
    assert "h1" in (work_directory / "run.gtkw").read_text()
    (work_directory / "run.gtkw").write_text(saved_layout := "[*]\n[*] GTKWave Analyzer\ngate.y\n")
    gate("and", vcd="run.vcd")
    assert (work_directory / "run.gtkw").read_text() == saved_layout


def test_sum_output_is_neither_tabulated_nor_traced_modulo_256(shell, work_directory):
    text = (ROOT / "tests/cases/sum_output_model.json").read_text()
    (work_directory / "sum.json").write_text(
        text.replace("SQ8.0", "UQ1.0").replace("[30, 20]", "[300, -200]")
    )
    assert gate("sum.json").tables is None
    assert "1 0 470" in shell("gate sum.json --vcd sum.vcd").words
    (track,) = view("sum.vcd", signals=["gate.y"]).waveform.tracks
    assert (track.variable.width, track.variable.signed) == (10, True)
    assert set(track.values) == {170, -30 % 1024, 470, 270}
