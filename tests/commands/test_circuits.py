"""Circuits with several outputs or with registers, through ``gate`` and ``predict``."""

import json
import pickle
from itertools import product

import pandas as pd
import pytest

from perceptron_sim import export, gate, load, predict, train

FREE_COUNTER = "q[0] = delay(~q[0]); q[1] = delay(q[1] ^ q[0])"


def compute_truth_tables(report):
    """Return each output's truth table, computed only from the JSON ``report``."""
    rows = []
    for bits in product((0, 1), repeat=len(report["input_names"])):
        values = {"0": 0, "1": 1} | dict(zip(report["input_names"], bits, strict=True))
        for neuron in report["network"]:
            terms = zip(neuron["weights"], neuron["inputs"], strict=True)
            values[neuron["name"]] = int(sum(w * values[x] for w, x in terms) + neuron["bias"] > 0)
        rows.append([str(values[name]) for name in report["outputs"]])
    return ["".join(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize(
    ("arguments", "tables", "neurons", "depth"),
    [
        ("examples/full_adder.net", ["01101001", "00010111"], 2, 2),
        ("'p = a; q = 0; r = ~a'", ["01", "00", "10"], 1, 1),
        ("'y = 1'", ["1"], 0, 0),
        ("xor", ["0110"], 3, 2),
        ("xor --deep", ["0110"], 2, 2),
        ("'y ^ h1'", ["0110"], 3, 2),
        ("'a & b & c & d' --fan-in 2", ["0" * 15 + "1"], 3, 2),
        ("table:01-x", ["0101"], 1, 1),
        ("--weights=1,1 --threshold=2 --tie 1", ["0001"], 1, 1),
    ],
)
def test_json_network_reproduces_simulated_tables(shell, arguments, tables, neurons, depth):
    report = json.loads(shell(f"gate {arguments} --json").out)
    assert report["tables"] == compute_truth_tables(report) == tables
    assert (report["neurons"], len(report["network"]), report["depth"]) == (neurons, neurons, depth)


def test_certificate_excludes_dont_care_rows():
    certificate = gate("table:0110xxxx").certificate
    assert (certificate.true_rows, certificate.false_rows) == (("001", "010"), ("000", "011"))


def test_expression_with_over_16_inputs_has_no_table():
    result = gate(" & ".join(f"x{n}" for n in range(1, 21)))
    assert (result.inputs, result.tables, result.neurons) == (20, None, 2)
    assert predict(result, [[1] * 20, [1] * 19 + [0]]).outputs == [1, 0]


def test_tie_is_suggested_and_cannot_change_named_function(shell, caplog):
    caplog.set_level("INFO")
    assert gate(weights=[1, 1], threshold=2).table == "0000"
    assert "With `tie=1` it gives 1" in caplog.text
    assert gate("and", tie=1).table == "0001"
    assert "--tie would change what xor computes" in shell("gate xor --tie 1").err


def test_counter_is_printed_saved_and_traced(shell, work_directory):
    output = shell("gate examples/counter.net -o counter.json --vcd counter.vcd").words
    assert "8 neurons and 4 registers" in output
    assert "count[0] = delay(next[0])" in output
    assert "cycle enable count 0 1 0000 1 1 0001 2 1 0010" in output
    assert load("counter.json").model == gate("examples/counter.net").classifier.model
    assert " count [3:0] $end" in (work_directory / "counter.vcd").read_text()


def test_float_tie_at_register_input_is_diagnosed():
    divergence = gate("t = 0.1*a + 0.2*b > 0.3; q = delay(t); output q").divergence
    assert divergence.cause == "float-tie"


def test_train_learns_single_output_circuit_and_skips_dont_cares(work_directory):
    (work_directory / "or.csv").write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,x\n")
    for design in ("or.csv", "F(a, b) = Σm(1, 2) + d(3)"):
        run = train(design)
        assert (run.converged, run.rows, gate(run).table) == (True, 3, "0111")
    assert train("examples/xor.net", epochs=3).certificate
    with pytest.raises(ValueError, match="one output and no registers"):
        train("examples/full_adder.net")


def test_input_format_is_rejected_for_inputs_mixed_with_logic_signals(work_directory):
    with pytest.raises(ValueError, match="uses its inputs as logic wires"):
        gate("examples/full_adder.net", input_format="SQ3.5")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y = a - b >= 0", [0, 1, 1, 0]),
        ("y = a <= b", [1, 1, 0, 1]),
        ("y = a + b >= 1.5", [0, 0, 1, 1]),
        ("p = a >= 0.5; q = b <= 0.5; y = and(p, q); output y", [0, 1, 1, 0]),
    ],
)
def test_comparison_is_exact_on_fractional_inputs(text, expected):
    rows = [[0.46875, 0.5], [0.5, 0.5], [1, 0.5], [1, 1.03125]]
    assert predict(text, rows, input_format="SQ3.5").outputs == expected


def test_large_circuit_is_summarized(shell):
    output = shell("gate 'input a[199:0]; y[199:0] = not(a)'").out
    assert "200 neurons on 200 logic inputs, 200 outputs" in output
    assert len(output.splitlines()) < 25


def test_predict_writes_each_output_and_scores_labelled_ones(work_directory):
    (work_directory / "rows.csv").write_text("cin,b,a,cout\n0,1,1,1\n1,,1,1\n1,0,0,1\n1,1,1,x\n")
    result = predict("examples/full_adder.net", "rows.csv", output="out.csv")
    assert (result.outputs, result.accuracy) == ([[0, 1], None, [1, 0], [1, 1]], 0.5)
    assert (work_directory / "out.csv").read_text().split()[:3] == [
        "cin,b,a,cout,sum,cout_6",
        "0,1,1,1,0,1",
        "1,,1,1,,",
    ]


@pytest.mark.parametrize(
    ("rows", "expected_lines"),
    [
        ("0,3,10\n1,0x3,10", ["13,0,0", "9,0,0"]),
        ("00,0011,1010\n01,0011,1010", ["1101,0,0", "1001,0,0"]),
    ],
)
def test_bus_is_read_from_one_column(work_directory, rows, expected_lines):
    (work_directory / "rows.csv").write_text(f"op,a,b\n{rows}\n")
    predict("examples/alu.net", "rows.csv", output="out.csv")
    lines = [line.split(",", 3)[3] for line in (work_directory / "out.csv").read_text().split()]
    assert lines == ["y,carry,zero", *expected_lines]


@pytest.mark.parametrize("rows", ["0,11,10\n1,10,1", "2,011,7"])
def test_bus_with_ambiguous_base_is_rejected(work_directory, rows):
    (work_directory / "rows.csv").write_text(f"op,a,b\n{rows}\n")
    with pytest.raises(ValueError, match=r"'a': '0?11' may be binary or decimal; write .* or 0xb"):
        predict("examples/alu.net", "rows.csv")


def test_bus_value_out_of_range_is_rejected(work_directory):
    with pytest.raises(ValueError, match="row 2, column 'a': '16' is not a number of 4 bits"):
        predict("examples/alu.net", pd.DataFrame({"op": [0, 0], "a": [1, 16], "b": [1, 1]}))


def test_each_row_is_one_cycle_of_sequential_circuit(shell, work_directory):
    (work_directory / "rows.csv").write_text("clk,enable\n1,1\n1,0\n1,1\n1,1\n")
    output = shell("predict examples/counter.net rows.csv").words
    assert output == "4 clock cycles through the circuit. cycle count 0 0000 1 0001 2 0001 3 0010"
    (work_directory / "rows.csv").write_text("clk,enable\n1,1\n1,\n1,1\n")
    assert "line 3 has a missing value" in shell("predict examples/counter.net rows.csv").err
    assert predict(FREE_COUNTER, [[]] * 4).outputs == [[0, 0], [1, 0], [0, 1], [1, 1]]


def test_unused_port_needs_no_column():
    assert predict("x1 & ~x3", pd.DataFrame({"x3": [0, 1], "x1": [1, 1]})).outputs == [1, 0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("net.onnx", b"\x08\x07\x12\x07pytorch", "is an ONNX model"),
        ("model.json", b"\x08\x07\x12\x07pytorch", "is an ONNX model"),
        ("model.bin", pickle.dumps({}), "is a Python pickle"),
        ("adder.txt", b"# by hand\n.model adder\n", "is a BLIF file"),
        ("notes.txt", b"hello", "its name does not end as a circuit's does"),
        ("model.json", b'{"format": ', "is damaged"),
    ],
)
def test_error_names_unsupported_file_type(shell, work_directory, name, content, message):
    (work_directory / name).write_bytes(content)
    assert message in shell(f"gate {name}").err


def test_model_with_circuit_suffix_loads(work_directory):
    gate("xor", output="xor.net")
    assert gate("xor.net").table == "0110"


@pytest.mark.parametrize("text", ["A.B", "A.B + 0", "y = 0.5*a + 1/2*b > 0.6"])
def test_expression_with_dot_or_slash_is_not_treated_as_path(text):
    assert gate(text).table == "0001"


def test_blank_row_is_not_counted_as_cycle(shell, work_directory):
    (work_directory / "rows.csv").write_text("enable\n1\n1\n\n1\n")
    output = shell("predict examples/counter.net rows.csv").words
    assert output == "3 clock cycles through the circuit. cycle count 0 0000 1 0001 2 0010"


@pytest.mark.parametrize(
    ("rows", "learned"),
    [
        ("L,L,L\nL,H,H\nH,L,H\nH,H,L", False),
        ("T,T,F\nT,F,T\nF,T,T\nF,F,T", True),
        ("0,x,0\n1,0,0\n1,1,1", True),
    ],
)
def test_train_reads_complete_letter_table_as_truth_table(work_directory, rows, learned):
    (work_directory / "t.csv").write_text(f"A,B,Q\n{rows}\n")
    result = train("t.csv", epochs=20)
    assert (result.rows, len(result.weights), result.margin) == (4, 2, 0)
    assert (result.converged, result.certificate is None) == (learned, learned)
    assert (gate(result).table == gate("t.csv").table) == learned


def test_letters_in_repeated_rows_are_categories(work_directory):
    (work_directory / "t.csv").write_text("A,B,Q\n" + "T,T,F\nF,F,T\n" * 2)
    assert len(train("t.csv", epochs=2).weights) == 4


def test_predict_reads_letter_levels(work_directory):
    (work_directory / "t.csv").write_text("A,B,Q\nL,L,L\nl,H,H\nH,,H\nH,H,H\n")
    result = predict("Q = A ^ B", "t.csv", output="out.csv")
    assert (result.outputs, result.accuracy) == ([0, 1, None, 0], 2 / 3)
    assert (work_directory / "out.csv").read_text().split()[2] == "l,H,H,1"


def test_column_named_x2_maps_to_port_x2(work_directory):
    (work_directory / "t.csv").write_text("x2,x1,y\n0,0,0\n0,1,1\n1,0,0\n1,1,0\n")
    export(train("t.csv"), name="only_x1", style="optimized", output="rtl")
    assert "assign y = ~x2 & x1;" in (work_directory / "rtl/only_x1.v").read_text()


def test_zero_based_columns_keep_default_ports_and_warn(work_directory, caplog):
    (work_directory / "t.csv").write_text("x0,x1,y\n0,0,0\n0,1,1\n1,0,0\n1,1,0\n")
    export(train("t.csv"), name="second", style="optimized", output="rtl")
    assert "assign y = ~x1 & x2;" in (work_directory / "rtl/second.v").read_text()
    assert "The input x1 is port x2" in caplog.text
